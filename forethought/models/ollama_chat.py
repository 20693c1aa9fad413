"""LangChain's Ollama model, with what its client library loses on the way."""

import json
from collections.abc import AsyncIterator
from typing import Any

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.messages import BaseMessage
from langchain_ollama import ChatOllama
from ollama import ChatResponse


class OllamaChat(ChatOllama):
    async def _acreate_chat_stream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        # The client's `chat` strips the tools' schemas of unions and nested fields, and cannot pass these two
        # switches. Without them, Ollama drops the start of a long prompt and says nothing.
        body = self._chat_params(messages, stop, **kwargs) | {"stream": True, "truncate": False, "shift": False}
        body = {name: value for name, value in body.items() if value is not None}
        reply: dict[str, Any] = {}
        async for part in await self._async_client._request(ChatResponse, "POST", "/api/chat", json=body, stream=True):
            reply = part.model_dump()
            for call in reply["message"]["tool_calls"] or []:
                # Of an object, LangChain parses each text that looks like JSON, such as a file's content.
                call["function"]["arguments"] = json.dumps(call["function"]["arguments"])
            yield reply
        if not reply.get("done"):
            raise IncompleteStreamError("The stream ended early.")
