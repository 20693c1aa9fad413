"""LangChain's OpenAI model, for other servers: it keeps the reasoning that they want back beside the calls."""

from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI

# vLLM's, that of llama.cpp and DeepSeek, OpenRouter's and LiteLLM's.
_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks")
# Under a name of our own, since LangChain gives `reasoning` another meaning.
_KEPT = "server_reasoning"
# Gemini signs each call.
_SIGNED = "extra_content"


class CompatibleChat(ChatOpenAI):
    def _create_chat_result(self, response: Any, generation_info: dict[str, Any] | None = None) -> ChatResult:
        result = super()._create_chat_result(response, generation_info)
        written = response if isinstance(response, dict) else response.model_dump(warnings=False)
        for generation, choice in zip(result.generations, written["choices"], strict=True):
            _keep(choice["message"], generation.message)
        return result

    def _convert_chunk_to_generation_chunk(self, chunk: dict[str, Any], *more: Any) -> ChatGenerationChunk | None:
        generation = super()._convert_chunk_to_generation_chunk(chunk, *more)
        if generation and (choices := chunk.get("choices") or chunk.get("chunk", {}).get("choices")):
            _keep(choices[0]["delta"], generation.message)
        return generation

    def _get_request_payload(self, input_: LanguageModelInput, **options: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **options)
        for message, sent in zip(self._convert_input(input_).to_messages(), payload.get("messages", []), strict=False):
            if calls := sent.get("tool_calls"):
                kept = dict(message.additional_kwargs.get(_KEPT, {}))
                signed = kept.pop(_SIGNED, {})
                sent |= kept
                for call in (call for call in calls if call["id"] in signed):
                    call[_SIGNED] = signed[call["id"]]
        return payload


def _keep(written: dict[str, Any], message: BaseMessage) -> None:
    kept = {name: written[name] for name in _FIELDS if written.get(name)}
    if signed := {call.get("id"): call[_SIGNED] for call in written.get("tool_calls") or [] if call.get(_SIGNED)}:
        kept[_SIGNED] = signed
    if kept:
        message.additional_kwargs[_KEPT] = kept
