"""Ollama's own API."""

import json

from tests.models.providers.stand_in import JSON, OWN, PROMPT, Heard, StandIn, require, signature, words


class Ollama(StandIn):
    too_long = "the input length exceeds the context length"
    tells_wait = False
    cached = 0, 0

    def page(self, request):
        shown = {"capabilities": ["completion", "tools", "thinking"], "model_info": {"qwen3.context_length": 40_960}}
        return (200, shown, JSON) if request.path == "/api/show" else None

    def hear(self, request, body):
        require(body["options"]["num_ctx"] and body.get("truncate") is False, "A long prompt would be cut in silence")
        calls = [call for message in body["messages"] for call in message.get("tool_calls", [])]
        require(all(isinstance(call["function"]["arguments"], dict) for call in calls), "cannot unmarshal arguments")
        return Heard(
            tools={tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", [])},
            results=[message["content"] for message in body["messages"] if message["role"] == "tool"],
            reasoning=[signature(message["thinking"]) for message in body["messages"] if message.get("thinking")],
            is_streamed=body.get("stream", True),
            cache_points=0,
            body=body,
        )

    def stream(self, reply, calls, body):
        parts = [*({"thinking": word} for word in words(reply.reasoning)), *({"content": w} for w in words(reply.text))]
        parts += [{"tool_calls": [{"function": {"name": name, "arguments": args}}]} for name, args in reply.calls]
        lines = [{"message": {"role": "assistant", "content": "", **part}, "done": False} for part in [*parts, {}]]
        lines[-1] |= {"done": True, "done_reason": reply.stop or "stop", "prompt_eval_count": PROMPT, "eval_count": OWN}
        data = "".join(json.dumps(line | {"model": body["model"]}) + "\n" for line in lines)
        return 200, data.encode(), {"Content-Type": "application/x-ndjson"}

    def error(self, status, message):
        return status, {"error": message}, JSON
