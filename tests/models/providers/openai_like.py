"""OpenAI's two APIs, and the services that speak the older one."""

import json
import re

from tests.models.providers.stand_in import (
    JSON,
    OWN,
    PROMPT,
    READ,
    WRITTEN,
    Heard,
    StandIn,
    events,
    halves,
    require,
    signature,
    words,
)


def check_strict(schema):
    if "properties" in schema:
        require(schema.get("additionalProperties") is False, "'additionalProperties' is required to be false")
        require(set(schema["required"]) == set(schema["properties"]), "'required' must include every key")
    for part in [
        *schema.get("properties", {}).values(),
        *schema.get("anyOf", []),
        *filter(None, [schema.get("items")]),
    ]:
        check_strict(part)


def check_function(function):
    require(re.fullmatch(r"[\w-]{1,64}", function["name"], re.ASCII), "Invalid function name")
    require(function["parameters"].get("type") == "object", "The parameters must be of type object")
    if function.get("strict"):
        check_strict(function["parameters"])


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class Chat(StandIn):
    too_long = "This model's maximum context length is 128000 tokens. However, your messages resulted in more."
    # It keeps its reasoning to itself.
    field = None

    def admit(self, request, body):
        require(request.headers["Authorization"] == "Bearer the-key", "No key")
        require(request.path.endswith("/chat/completions"), "No such path")
        self.check_reasoner(body)

    def check_reasoner(self, body):
        require("max_tokens" not in body, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        require("cache_control" not in json.dumps(body), "Unknown parameter: 'cache_control'.")

    def hear(self, request, body):
        self.admit(request, body)
        require(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
        functions = [tool["function"] for tool in body.get("tools", [])]
        for function in functions:
            check_function(function)
        if (wanted := body.get("response_format", {}).get("json_schema", {})).get("strict"):
            check_strict(wanted["schema"])
        waiting = []
        for message in body["messages"]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, "A tool message must answer a preceding call")
                waiting.remove(message["tool_call_id"])
            else:
                require(not waiting, "Each call must be followed by its tool message")
                waiting = [call["id"] for call in message.get("tool_calls") or []]
        return Heard(
            tools={function["name"]: function["parameters"] for function in functions},
            results=[text_of(message["content"]) for message in body["messages"] if message["role"] == "tool"],
            reasoning=[self.returned(message) for message in body["messages"] if message.get(self.field)],
            is_streamed=bool(body.get("stream")),
            cache_points=json.dumps(body).count('"cache_control"'),
            body=body,
        )

    def returned(self, message):
        return signature(message[self.field])

    def thought(self, reasoning):
        return [{self.field: word} for word in words(reasoning)] if self.field else []

    def whole(self, reply, calls, body):
        message = {"role": "assistant", "content": reply.text or None} | self.whole_thought(reply.reasoning)
        if calls:
            message["tool_calls"] = [self.call(id, name, json.dumps(args)) for id, name, args in calls]
        choice = {"index": 0, "message": message, "finish_reason": self.finish(reply)}
        return 200, self.envelope(body, "chat.completion", [choice]) | {"usage": self.usage()}, JSON

    def whole_thought(self, reasoning):
        return {self.field: reasoning} if self.field and reasoning else {}

    def stream(self, reply, calls, body):
        deltas = [{"role": "assistant", "content": ""}, *self.thought(reply.reasoning)]
        deltas += [{"content": word} for word in words(reply.text)]
        for index, (id, name, args) in enumerate(calls):
            first, rest = halves(args)
            deltas += [{"tool_calls": [{"index": index, **self.call(id, name, first)}]}]
            deltas += [{"tool_calls": [{"index": index, "function": {"arguments": rest}}]}]
        choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
        choices += [[{"index": 0, "delta": {}, "finish_reason": self.finish(reply)}]]
        chunks = [self.envelope(body, "chat.completion.chunk", one) for one in choices]
        if self.counts_a_stream(body):
            chunks.append(self.envelope(body, "chat.completion.chunk", []) | {"usage": self.usage()})
        return events([*chunks, "[DONE]"])

    def counts_a_stream(self, body):
        return body.get("stream_options", {}).get("include_usage")

    def call(self, id, name, arguments):
        return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}

    def finish(self, reply):
        return reply.stop or ("tool_calls" if reply.calls else "stop")

    def envelope(self, body, kind, choices):
        return {
            "id": "c",
            "object": kind,
            "created": 1,
            "model": body["model"],
            "system_fingerprint": "f",
            "choices": choices,
        }

    def usage(self):
        details = {"cached_tokens": self.cached[0], "cache_write_tokens": self.cached[1]}
        counts = {"prompt_tokens": PROMPT, "completion_tokens": OWN, "total_tokens": PROMPT + OWN}
        return counts | {"prompt_tokens_details": details}

    def error(self, status, message):
        return status, {"error": {"message": message, "type": "invalid_request_error", "code": status}}, JSON


class Azure(Chat):
    def admit(self, request, body):
        require(request.headers["api-key"] == "the-key", "No key")
        require(re.fullmatch(r"/openai/deployments/mine/chat/completions\?api-version=[\w-]+", request.path), "No path")
        self.check_reasoner(body)


class Vllm(Chat):
    field = "reasoning"
    tells_wait = False

    def admit(self, request, body):
        require(0 < body["max_tokens"] < 40_000, "max_tokens is too large")

    def page(self, request):
        listed = {"data": [{"id": "Qwen/Qwen3-32B", "max_model_len": 40_000}]}
        return (200, listed, JSON) if request.path == "/v1/models" else super().page(request)


class OpenRouter(Chat):
    """With Claude behind it."""

    too_long = "This endpoint's maximum context length is 200000 tokens. However, you requested about 300000 tokens."
    field = "reasoning_details"
    cached = READ, WRITTEN

    def admit(self, request, body):
        require(request.headers["Authorization"] == "Bearer the-key", "No key")

    def returned(self, message):
        text = "".join(part.get("text") or "" for part in message[self.field])
        require(
            [part.get("signature") for part in message[self.field]] == [signature(text)],
            "Invalid signature in thinking",
        )
        return signature(text)

    def thought(self, reasoning):
        parts = [
            *({"text": word} for word in words(reasoning)),
            *[{"signature": signature(reasoning)}] * bool(reasoning),
        ]
        return [{self.field: [self.detail(part)]} for part in parts]

    def whole_thought(self, reasoning):
        return {self.field: [self.detail({"text": reasoning, "signature": signature(reasoning)})]} if reasoning else {}

    def detail(self, part):
        return {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0, **part}

    def counts_a_stream(self, body):
        return True


class Responses(StandIn):
    too_long = "Your input exceeds the context window of this model. Please adjust your input and try again."
    error = Chat.error

    def hear(self, request, body):
        require(request.path == "/v1/responses", "No such path")
        require("temperature" not in body, "Unsupported parameter: 'temperature' is not supported with this model.")
        for function in body.get("tools", []):
            check_function(function)
        if (wanted := body.get("text", {}).get("format", {})).get("strict"):
            check_strict(wanted["schema"])

        def items(kind):
            return [item for item in body["input"] if item.get("type") == kind]

        called, reasoning = (
            [item["call_id"] for item in items("function_call")],
            [item["id"] for item in items("reasoning")],
        )
        require(
            called == [item["call_id"] for item in items("function_call_output")], "No tool output found for a call"
        )
        for call in (call for call in items("function_call") if call.get("id") and self.issued[call["call_id"]]):
            require(f"rs_{signature(self.issued[call['call_id']])}" in reasoning, "A call came without its reasoning")
        return Heard(
            tools={tool["name"]: tool["parameters"] for tool in body.get("tools", [])},
            results=[text_of(item["output"]) for item in items("function_call_output")],
            reasoning=[id.removeprefix("rs_") for id in reasoning],
            is_streamed=bool(body.get("stream")),
            cache_points=0,
            body=body,
        )

    def output(self, reply, calls):
        items = [{"type": "reasoning", "id": f"rs_{signature(reply.reasoning)}", "summary": []}] * bool(reply.reasoning)
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        said = {"type": "message", "id": f"msg_{len(self.heard)}", "role": "assistant", "status": "completed"}
        items += [said | {"content": content}] * bool(reply.text)
        return items + [
            {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": json.dumps(args)}
            for id, name, args in calls
        ]

    def response(self, reply, calls, body):
        usage = {"input_tokens": PROMPT, "output_tokens": OWN, "total_tokens": PROMPT + OWN}
        usage |= {"input_tokens_details": {"cached_tokens": READ}, "output_tokens_details": {"reasoning_tokens": 0}}
        ending = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        fixed = {"id": f"resp_{len(self.heard)}", "object": "response", "created_at": 1, "model": body["model"]}
        fixed |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "usage": usage}
        return fixed | {"output": self.output(reply, calls)} | (ending if reply.stop else {"status": "completed"})

    def whole(self, reply, calls, body):
        return 200, self.response(reply, calls, body), JSON

    def stream(self, reply, calls, body):
        response = self.response(reply, calls, body)
        sent = [
            {"type": "response.created", "response": response | {"output": [], "status": "in_progress", "usage": None}}
        ]
        for index, item in enumerate(response["output"]):
            place = {"output_index": index, "item_id": item["id"]}
            empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
            sent.append({"type": "response.output_item.added", "item": item | empty, **place})
            if item["type"] == "message":
                place |= {"content_index": 0}
                sent.append({"type": "response.content_part.added", "part": item["content"][0] | {"text": ""}, **place})
                sent += [{"type": "response.output_text.delta", "delta": word, **place} for word in words(reply.text)]
            elif item["type"] == "function_call":
                parts = halves(json.loads(item["arguments"]))
                sent += [{"type": "response.function_call_arguments.delta", "delta": part, **place} for part in parts]
            sent.append({"type": "response.output_item.done", "item": item, **place})
        sent.append({"type": f"response.{response['status']}", "response": response})
        return events([event | {"sequence_number": number} for number, event in enumerate(sent)], named=True)
