"""Anthropic's Messages API, and Bedrock's Converse API."""

import json
import re
import struct
from itertools import pairwise
from urllib.parse import unquote
from zlib import crc32

from tests.models.providers.openai_like import text_of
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


def check_turns(turns):
    """Each is a role, the ids of its calls, and the ids of the calls that it answers."""
    require(turns[0][0] == "user" and turns[-1][0] == "user", "A conversation starts and ends with a user message")
    for (role, calls, _), (next_role, _, answered) in pairwise(turns):
        require(role != next_role, "Roles must alternate")
        require(calls == answered, "Each tool_use must have its tool_result in the next message")


class Anthropic(StandIn):
    too_long = "prompt is too long: 1200000 tokens > 1000000 maximum"
    cached = READ, WRITTEN

    def __init__(self, replies):
        super().__init__(replies)
        # The tools and instructions that each thinking block is bound to.
        self.bound = {}

    def hear(self, request, body):
        key = request.headers["x-api-key"] or request.headers["Authorization"].removeprefix("Bearer ")
        require(key == "the-key" and request.headers["anthropic-version"], "No key or version")
        require(0 < body.get("max_tokens", 0) <= 128_000, "max_tokens: Field required")
        require("temperature" not in body, "`temperature` is deprecated for this model.")
        require(body.get("tool_choice", {}).get("type", "auto") == "auto", "tool_choice: forced use is not supported")
        require((points := json.dumps(body).count('"cache_control"')) <= 4, "A maximum of 4 blocks with cache_control")
        for tool in body.get("tools", []):
            require(re.fullmatch(r"[\w-]{1,128}", tool["name"]), "tools.name: String should match pattern")
            require(not {"anyOf", "oneOf", "allOf"} & set(tool["input_schema"]), "No union at the top level")
        content = [
            [{"type": "text", "text": c}] if isinstance(c := one["content"], str) else c for one in body["messages"]
        ]

        def blocks(kind, among=content):
            return [block for message in among for block in message if block["type"] == kind]

        check_turns(
            [
                (
                    one["role"],
                    [b["id"] for b in blocks("tool_use", [own])],
                    [b["tool_use_id"] for b in blocks("tool_result", [own])],
                )
                for one, own in zip(body["messages"], content, strict=True)
            ]
        )
        require(all(block["text"].strip() for block in blocks("text")), "text content blocks must be non-empty")
        for block in blocks("thinking"):
            require(block["signature"] == signature(block["thinking"]), "Invalid `signature` in `thinking` block")
            is_bound = self.bound[block["thinking"]] == self.prefix(body)
            require(
                is_bound, "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
            )
        return Heard(
            tools={tool["name"]: tool["input_schema"] for tool in body.get("tools", [])},
            results=[text_of(block["content"]) for block in blocks("tool_result")],
            reasoning=[block["signature"] for block in blocks("thinking")],
            is_streamed=bool(body.get("stream")),
            cache_points=points,
            body=body,
        )

    def prefix(self, body):
        return text_of(body.get("system", "")), [tool["name"] for tool in body.get("tools", [])]

    def message(self, reply, calls, body):
        self.bound[reply.reasoning] = self.prefix(body)
        thinking = {"type": "thinking", "thinking": reply.reasoning, "signature": signature(reply.reasoning)}
        content = [thinking] * bool(reply.reasoning) + [{"type": "text", "text": reply.text}] * bool(reply.text)
        content += [{"type": "tool_use", "id": id, "name": name, "input": args} for id, name, args in calls]
        stops = {
            "length": "max_tokens",
            "malformed": "schema_enforcement_failed",
            "": "tool_use" if calls else "end_turn",
        }
        usage = {"input_tokens": PROMPT - READ - WRITTEN, "output_tokens": OWN, "cache_read_input_tokens": READ}
        usage |= {"cache_creation_input_tokens": WRITTEN}
        usage |= {"cache_creation": {"ephemeral_5m_input_tokens": WRITTEN, "ephemeral_1h_input_tokens": 0}}
        fixed = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "stop_sequence": None}
        return fixed | {"content": content, "stop_reason": stops[reply.stop], "usage": usage}

    def whole(self, reply, calls, body):
        return 200, self.message(reply, calls, body), JSON

    def stream(self, reply, calls, body):
        message = self.message(reply, calls, body)
        start = message | {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
        sent = [{"type": "message_start", "message": start}]
        for index, block in enumerate(message["content"]):
            if block["type"] == "thinking":
                empty = {"thinking": "", "signature": ""}
                deltas = [{"type": "thinking_delta", "thinking": word} for word in words(block["thinking"])]
                deltas += [{"type": "signature_delta", "signature": block["signature"]}]
            elif block["type"] == "text":
                empty, deltas = {"text": ""}, [{"type": "text_delta", "text": word} for word in words(block["text"])]
            else:
                empty = {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": part} for part in halves(block["input"])]
            sent.append({"type": "content_block_start", "index": index, "content_block": block | empty})
            sent += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            sent.append({"type": "content_block_stop", "index": index})
        usage = {name: count for name, count in message["usage"].items() if name != "cache_creation"}
        sent.append({"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": usage})
        return events([*sent, {"type": "message_stop"}], named=True)

    def error(self, status, message):
        kind = "rate_limit_error" if status == 429 else "invalid_request_error"
        return status, {"type": "error", "error": {"type": kind, "message": message}}, JSON


def frame(kind, payload):
    """One message of AWS's event stream."""
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(k)]) + k.encode() + struct.pack(">BH", 7, len(v)) + v.encode() for k, v in named.items()
    )
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + data
    return message + struct.pack(">I", crc32(message))


class Bedrock(StandIn):
    too_long = "Input is too long for requested model."
    tells_wait = False
    cached = READ, WRITTEN

    def hear(self, request, body):
        model, action = re.fullmatch(r"/model/(.+)/(converse|converse-stream)", unquote(request.path)).groups()
        require(request.headers["Authorization"].startswith("AWS4-HMAC-SHA256"), "The request is not signed")
        points, config = json.dumps(body).count('"cachePoint"'), body.get("toolConfig", {})
        require(points <= (4 if "claude" in model else 0), "Your request did not allow prompt caching.")
        require(
            "claude" in model or "any" not in config.get("toolChoice", {}), "This model doesn't support toolChoice.any"
        )
        specs = [tool["toolSpec"] for tool in config.get("tools", []) if "toolSpec" in tool]

        def blocks(kind, among=body["messages"]):
            return [block[kind] for message in among for block in message["content"] if kind in block]

        check_turns(
            [
                (
                    one["role"],
                    *([block["toolUseId"] for block in blocks(kind, [one])] for kind in ("toolUse", "toolResult")),
                )
                for one in body["messages"]
            ]
        )
        require(specs or not blocks("toolUse"), "The toolConfig field must be defined when using toolUse")
        require(all(text.strip() for text in blocks("text")), "The text field in the ContentBlock object is blank.")
        thoughts = [block["reasoningText"] for block in blocks("reasoningContent")]
        require(
            all(one["signature"] == signature(one["text"]) for one in thoughts), "Invalid signature in thinking block"
        )
        return Heard(
            tools={spec["name"]: spec["inputSchema"]["json"] for spec in specs},
            results=[text_of(block["content"]) for block in blocks("toolResult")],
            reasoning=[one["signature"] for one in thoughts],
            is_streamed=action == "converse-stream",
            cache_points=points,
            body=body,
        )

    def first_half(self, data):
        return data[: data.index(frame("contentBlockStop", {"contentBlockIndex": 0}))]

    def ending(self, reply):
        stops = {
            "length": "max_tokens",
            "malformed": "malformed_tool_use",
            "": "tool_use" if reply.calls else "end_turn",
        }
        usage = {"inputTokens": PROMPT - READ - WRITTEN, "outputTokens": OWN, "totalTokens": PROMPT + OWN}
        usage |= {"cacheReadInputTokens": READ, "cacheWriteInputTokens": WRITTEN}
        usage |= {"cacheDetails": [{"ttl": "5m", "inputTokens": WRITTEN}]}
        return {"stopReason": stops[reply.stop]}, {"usage": usage, "metrics": {"latencyMs": 1}}

    def whole(self, reply, calls, body):
        thought = {"reasoningText": {"text": reply.reasoning, "signature": signature(reply.reasoning)}}
        content = [{"reasoningContent": thought}] * bool(reply.reasoning) + [{"text": reply.text}] * bool(reply.text)
        content += [{"toolUse": {"toolUseId": id, "name": name, "input": args}} for id, name, args in calls]
        stop, counts = self.ending(reply)
        return 200, {"output": {"message": {"role": "assistant", "content": content}}, **stop, **counts}, JSON

    def stream(self, reply, calls, body):
        thought = [*({"text": word} for word in words(reply.reasoning)), {"signature": signature(reply.reasoning)}]
        blocks = [(None, [{"reasoningContent": part} for part in thought])] * bool(reply.reasoning)
        blocks += [(None, [{"text": word} for word in words(reply.text)])] * bool(reply.text)
        for id, name, args in calls:
            blocks.append(
                ({"toolUse": {"toolUseId": id, "name": name}}, [{"toolUse": {"input": h}} for h in halves(args)])
            )
        sent = [frame("messageStart", {"role": "assistant"})]
        for index, (start, deltas) in enumerate(blocks):
            place = {"contentBlockIndex": index}
            sent += [frame("contentBlockStart", place | {"start": start})] * bool(start)
            sent += [
                *(frame("contentBlockDelta", place | {"delta": one}) for one in deltas),
                frame("contentBlockStop", place),
            ]
        stop, counts = self.ending(reply)
        data = b"".join([*sent, frame("messageStop", stop), frame("metadata", counts)])
        return 200, data, {"Content-Type": "application/vnd.amazon.eventstream"}

    def error(self, status, message):
        kind = "ThrottlingException" if status == 429 else "ValidationException"
        return status, {"message": message}, JSON | {"x-amzn-ErrorType": kind}
