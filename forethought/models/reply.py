"""One request to a chat model, and what came back."""

import base64
import json
import math
import re
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from forethought.models.profile import Tokens
from forethought.prompts import CHARACTERS_A_TOKEN, Prompt

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import RunnableConfig

_CUT_OFF = {"length", "max_tokens", "context_exceeded"}
_REFUSED = {"refusal", "content_filter"}
# The classes and codes of errors that a content filter causes. One that stops the prompt comes as an HTTP 400.
_FILTERED = {
    *("ContentFilterFinishReasonError", "ContentPolicyViolationError"),
    *("content_filter", "content_policy_violation", "cyber_policy", "misalignment_policy_violation"),
}

# Each token of a reply, with the probability that the model gave it.
Odds = list[tuple[str, float]]


@dataclass(frozen=True)
class Request:
    format: str
    prompt: Prompt
    response_format: dict[str, Any] | None = None
    # A function that the model must call.
    tool: dict[str, Any] | None = None
    # Makes the reply stream. It gets the text so far, and returns True to end the reply there.
    on_text: Callable[[str], bool | None] | None = None
    # Asks for log-probabilities, and is given them with a reply that could be read.
    on_odds: Callable[[Odds], None] | None = None


@dataclass
class Reply:
    """Filled in as it arrives, so that a broken stream is still traced and charged."""

    raw: str = ""
    tokens: Tokens | None = None
    finish_reasons: set[str] = field(default_factory=set)
    odds: Odds = field(default_factory=list)

    @property
    def text(self) -> str:
        return re.sub(r"\A\s*<think>.*?(</think>|\Z)", "", self.raw, flags=re.DOTALL).strip()

    @property
    def cut_off(self) -> bool:
        return bool(self.finish_reasons & _CUT_OFF)

    @property
    def refused(self) -> bool:
        return bool(self.finish_reasons & _REFUSED)

    def tokens_used(self, prompt: Prompt) -> Tokens:
        if self.tokens:
            return self.tokens
        if not self.raw and not self.finish_reasons:
            return Tokens()
        return Tokens(prompt.tokens, len(self.raw.encode()) // CHARACTERS_A_TOKEN + 1)


class ListenerFailed(Exception):
    """Carries an error of `on_text` past the code that blames errors on the model."""

    def __init__(self, error: Exception) -> None:
        self.error = error


async def send(chat: "BaseChatModel", request: Request, reply: Reply) -> None:
    # "any" forces the only tool. Naming it would too, but llama.cpp ignores a name.
    model = chat.bind_tools([request.tool], tool_choice="any") if request.tool else chat
    # Inside a graph, LangGraph would otherwise show a plan's JSON as a chat message.
    is_chat = request.on_text and request.format == "text"
    config: RunnableConfig = {"run_name": request.prompt.name, "tags": [] if is_chat else ["nostream"]}
    options: dict[str, Any] = {"response_format": request.response_format} if request.response_format else {}
    # llama.cpp gives none unless it is asked for an alternative too.
    options |= {"logprobs": True, "top_logprobs": 1} if request.on_odds else {}
    try:
        if request.on_text:
            await _stream(chat.astream(_messages(request.prompt), config, **options), request.on_text, reply)
        else:
            message = await model.ainvoke(_messages(request.prompt), config, stream=False, **options)
            reply.odds = _odds(message)
            _take(message, reply)
    except Exception as error:
        if _FILTERED & {type(error).__name__, str(getattr(error, "code", ""))}:
            reply.finish_reasons.add("content_filter")
        elif type(error).__name__ == "LengthFinishReasonError":
            # Given a schema, OpenAI's client raises where it would otherwise return an unfinished reply.
            _take_cut_off(vars(error)["completion"], reply)
        else:
            raise


def _messages(prompt: Prompt) -> list[Any]:
    if not prompt.images:
        return prompt.messages
    *earlier, (role, text) = prompt.messages
    blocks: list[dict[str, str]] = []
    for image in prompt.images:
        data = base64.b64encode(image.content).decode()
        blocks += [
            {"type": "text", "text": image.name},
            {"type": "image", "base64": data, "mime_type": image.media_type},
        ]
    return [*earlier, (role, [*blocks, {"type": "text", "text": text}])]


async def _stream(chunks: Any, on_text: Callable[[str], bool | None], reply: Reply) -> None:
    whole, shown = None, ""
    async with aclosing(chunks):
        async for chunk in chunks:
            reply.odds += _odds(chunk)
            whole = chunk if whole is None else whole + chunk
            _take(whole, reply)
            # Merging joins the reasons of several chunks into one word, so each chunk's own is kept too.
            reply.finish_reasons |= _finish_reasons(chunk)
            if reply.text != shown and not "<think>".startswith(reply.text):
                shown = reply.text
                try:
                    if on_text(shown) is True:
                        return
                except Exception as error:
                    raise ListenerFailed(error) from error


def _take(message: "AIMessage", reply: Reply) -> None:
    if message.tool_calls:
        reply.raw = json.dumps(message.tool_calls[0]["args"], ensure_ascii=False)
    elif message.invalid_tool_calls:
        reply.raw = message.invalid_tool_calls[0].get("args") or ""
    else:
        reply.raw = str(message.text)
    reply.finish_reasons |= _finish_reasons(message)
    usage = message.usage_metadata
    if usage and usage["total_tokens"]:
        cache = usage.get("input_token_details", {})
        read, written = cache.get("cache_read") or 0, cache.get("cache_creation") or 0
        reply.tokens = Tokens(usage["input_tokens"], usage["output_tokens"], read, written)
    elif (counted := dict(message.response_metadata.get("token_usage") or {})).get("total_tokens"):
        # ChatOpenAI leaves it only here when a server names the role in every chunk of a streamed schema reply.
        reply.tokens = Tokens(counted.get("prompt_tokens") or 0, counted.get("completion_tokens") or 0)


def _odds(message: "AIMessage") -> Odds:
    tokens = (message.response_metadata.get("logprobs") or {}).get("content") or []
    return [(one["token"], math.exp(min(one["logprob"], 0))) for one in tokens if one.get("logprob") is not None]


def _take_cut_off(completion: Any, reply: Reply) -> None:
    reply.raw = completion.choices[0].message.content or ""
    reply.finish_reasons.add("length")
    if completion.usage:
        reply.tokens = Tokens(completion.usage.prompt_tokens or 0, completion.usage.completion_tokens or 0)


def _finish_reasons(message: "AIMessage") -> set[str]:
    # Not every provider's package sets the normalized reason.
    keys = ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason", "done_reason")
    return {str(reason).lower() for key in keys if (reason := message.response_metadata.get(key))}
