"""An OpenAI-compatible endpoint on a loopback port, which gives scripted replies and faults.

    with Stub([Fault(429, retry_after=0), "Hi"]) as stub:
        ...  # OPENAI_BASE_URL=stub.url; stub.requests has the body of each chat request

A reply is text, a dict (JSON, or tool calls if the request offers tools), one of the classes here, or a function
from the request's body to one of those.
"""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Fault:
    status: int
    message: str = "Something went wrong."
    type: str = "error"
    retry_after: float | str | None = None
    code: str | None = None
    headers: dict | None = None


@dataclass
class CutOff:
    """The reply ends with finish_reason "length"."""

    text: str


@dataclass
class Broken:
    """The reply stops halfway: the connection drops, or with `cleanly` the stream ends without a finish reason."""

    text: str
    cleanly: bool = False


@dataclass
class WithOdds:
    """Each word has this log-probability, if the request asks for them."""

    text: str
    logprob: float


@dataclass
class Raw:
    """The whole JSON body of a successful response."""

    body: object


class Hang:
    """No reply until the stub closes."""


def as_doctor_wants(request):
    last = request["messages"][-1]
    return last["content"] if last["role"] == "tool" else {"calls": [{"name": "get_code", "arguments": {"door": "n"}}]}


class Stub:
    def __init__(self, replies=(), *, rejects=(), streams=True, usage=True, pages=None):
        """`rejects` names request fields that get a 400, and `pages` maps GET paths to JSON."""
        self.replies = list(replies)
        self.rejects = rejects
        self.streams = streams
        self.usage = usage
        self.pages = pages or {}
        self.requests = []
        self.headers = []
        self.gets = []
        self.closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, request):
        if rejected := [field for field in self.rejects if field in request]:
            return Fault(400, f"{rejected[0]} is not supported")
        if not self.replies:
            return Fault(418, "The stub has no reply left.")
        reply = self.replies.pop(0)
        return reply(request) if callable(reply) else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        stub = self.server.stub
        stub.gets.append(self.path)
        self._send(200 if self.path in stub.pages else 404, stub.pages.get(self.path, {}))

    def do_POST(self):
        stub = self.server.stub
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        stub.requests.append(request)
        stub.headers.append(self.headers)
        reply = stub.reply_to(request)
        if isinstance(reply, Hang):
            stub.closed.wait()
            self.close_connection = True
        elif isinstance(reply, Raw):
            self._send(200, reply.body)
        elif isinstance(reply, Fault):
            headers = {} if reply.retry_after is None else {"Retry-After": str(reply.retry_after)}
            error = {"message": reply.message, "type": reply.type, "code": reply.code}
            self._send(reply.status, {"error": error}, headers | (reply.headers or {}))
        elif request.get("stream") and stub.streams:
            self._stream(request, reply)
        else:
            self._complete(request, reply)

    def _complete(self, request, reply):
        message = {"role": "assistant", "content": _text(reply)}
        if calls := _calls(request, reply):
            message |= {"content": reply.get("thought"), "tool_calls": calls}
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply)}
        choice |= _odds(request, reply, _text(reply))
        body = _envelope(request, "chat.completion", [choice]) | self._usage()
        self._send(200, body, whole=not isinstance(reply, Broken))

    def _stream(self, request, reply):
        def event(choices, **more):
            return json.dumps(_envelope(request, "chat.completion.chunk", choices) | more)

        words = re.findall(r"\S+\s*|\s+", _text(reply))
        deltas = [{"delta": {"role": "assistant", "content": word}} | _odds(request, reply, word) for word in words]
        if calls := _calls(request, reply):
            deltas = [{"delta": {"role": "assistant", "content": reply.get("thought"), "tool_calls": calls}}]
        events = [event([{"index": 0, **delta}]) for delta in deltas]
        if not isinstance(reply, Broken):
            events.append(event([{"index": 0, "delta": {}, "finish_reason": _finish_reason(reply)}]))
            events += [event([], **self._usage()), "[DONE]"]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for data in events:
            line = f"data: {data}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
        if isinstance(reply, Broken) and not reply.cleanly:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _usage(self):
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        return {"usage": usage} if self.server.stub.usage else {}

    def _send(self, status, body, headers=None, whole=True):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data if whole else data[: len(data) // 2])
        self.close_connection |= not whole

    def log_message(self, *args):
        pass


def _calls(request, reply):
    """A forced call has the whole dict as its arguments."""
    if not (isinstance(reply, dict) and request.get("tools")):
        return []
    forced = [{"name": request["tools"][0]["function"]["name"], "arguments": reply}]
    listed = forced if request.get("tool_choice") else reply.get("calls", [])
    return [
        {"index": n, "id": f"call_{len(request['messages'])}_{n}", "type": "function"}
        | {"function": {"name": call["name"], "arguments": _text(call["arguments"])}}
        for n, call in enumerate(listed)
    ]


def _envelope(request, kind, choices):
    return {"id": "stub", "object": kind, "created": 0, "model": request["model"], "choices": choices}


def _odds(request, reply, token):
    if not (isinstance(reply, WithOdds) and request.get("logprobs")):
        return {}
    return {"logprobs": {"content": [{"token": token, "logprob": reply.logprob, "top_logprobs": []}]}}


def _text(reply):
    return json.dumps(reply) if isinstance(reply, dict) else getattr(reply, "text", reply)


def _finish_reason(reply):
    return "length" if isinstance(reply, CutOff) else "stop"
