"""Google's generateContent API."""

import json
from base64 import b64encode, urlsafe_b64decode

from tests.models.providers.stand_in import JSON, OWN, PROMPT, READ, Heard, StandIn, events, require, signature, words


def check_schema(schema):
    """Of the older field `parameters`."""
    require(
        schema.get("type") != "OBJECT" or schema.get("properties"), "properties: should be non-empty for OBJECT type"
    )
    for part in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        check_schema(part)


class Gemini(StandIn):
    too_long = "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576)."

    def hear(self, request, body):
        require(request.headers["x-goog-api-key"] == "the-key", "API key not valid. API_KEY_INVALID")
        declared = [one for tool in body.get("tools", []) for one in tool["functionDeclarations"]]
        for function in declared:
            check_schema(function.get("parameters", {}))
        turns = body["contents"]

        def parts(kind, among=turns):
            return [part for turn in among for part in turn["parts"] if kind in part]

        for turn, following in zip(turns, [*turns[1:], {"parts": []}], strict=True):
            if calls := parts("functionCall", [turn]):
                require("thoughtSignature" in calls[0], "Function call is missing a thought_signature")
                require(len(calls) == len(parts("functionResponse", [following])), "Each call needs its response part")
        signed = (urlsafe_b64decode(part["thoughtSignature"]) for part in parts("thoughtSignature"))
        return Heard(
            tools={
                one["name"]: one.get("parameters_json_schema")
                or one.get("parametersJsonSchema")
                or one.get("parameters")
                for one in declared
            },
            results=[json.dumps(part["functionResponse"]["response"]) for part in parts("functionResponse")],
            reasoning=[text.decode() for text in signed if text.startswith(b"signed")],
            is_streamed="streamGenerateContent" in request.path,
            cache_points=0,
            body=body,
        )

    def response(self, parts, reply=None):
        stops = {"length": "MAX_TOKENS", "malformed": "MALFORMED_FUNCTION_CALL", "": "STOP"}
        usage = {"promptTokenCount": PROMPT, "candidatesTokenCount": OWN, "cachedContentTokenCount": READ}
        candidate = {"content": {"role": "model", "parts": parts}} | (
            {"finishReason": stops[reply.stop]} if reply else {}
        )
        return {"candidates": [candidate]} | (
            {"usageMetadata": usage | {"totalTokenCount": PROMPT + OWN}} if reply else {}
        )

    def calls(self, reply):
        parts = [{"functionCall": {"name": name, "args": args}} for name, args in reply.calls]
        signed = (
            {"thoughtSignature": b64encode(signature(reply.reasoning).encode()).decode()} if reply.reasoning else {}
        )
        return [parts[0] | signed, *parts[1:]] if parts else []

    def whole(self, reply, calls, body):
        return 200, self.response([{"text": reply.text}] * bool(reply.text) + self.calls(reply), reply), JSON

    def stream(self, reply, calls, body):
        texts = [self.response([{"text": word}]) for word in words(reply.text)]
        return events([*texts, self.response(self.calls(reply) or [{"text": ""}], reply)])

    def error(self, status, message, **more):
        kind = "RESOURCE_EXHAUSTED" if status == 429 else "INVALID_ARGUMENT"
        return status, {"error": {"code": status, "message": message, "status": kind, **more}}, JSON

    def busy(self):
        details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7s"}]
        return self.error(429, "Quota exceeded: the input token limit of each minute.", details=details)
