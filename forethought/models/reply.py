"""Sends one request to a chat model, and reads what came back."""

import json
import math
import re
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python

from forethought.models.profile import Tokens
from forethought.models.prompt import Prompt, tokens_in
from forethought.models.request import Request, TokenProbabilities, bound, messages_of, options_of, unstreamed
from forethought.state.references import as_text
from forethought.state.transcript import ToolCall, new_call_id

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, AIMessageChunk
    from langchain_core.runnables import RunnableConfig


_CUT_OFF = {"length", "max_tokens", "context_exceeded"}
# What tells a LangChain package that the blocks of a message are its own.
_ORIGIN = ("model_provider", "output_version")
# The provider itself has found the reply faulty, though it may hold calls.
_MALFORMED = {"error", "schema_enforcement_failed", "unexpected_tool_call"}
_REFUSED = {"refusal", "content_filter"}
# The classes and codes of errors that a content filter causes. One that stops the prompt comes as an HTTP 400.
_FILTERED = {
    *("ContentFilterFinishReasonError", "ContentPolicyViolationError"),
    *("content_filter", "content_policy_violation", "cyber_policy", "misalignment_policy_violation"),
}

_OPENED = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)
_ON_ITS_OWN = re.compile(r"(?m)^</think>[ \t\r]*$")
# In code or in quotes, or on one line with its opening tag, the tag is something that the reply speaks of.
_OUTSIDE_FENCES = r"""`[^`\n]*`|["'][^\s"']*</think>[^\s"']*["']|<think>.*?</think>|(?P<lone></think>)"""


@dataclass
class Reply:
    """Filled in as it arrives, so that a broken stream is still traced and charged."""

    raw: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    # The provider's own form of it, if that has more than text and calls.
    blocks: dict[str, Any] | None = None
    tokens: Tokens | None = None
    finish_reasons: set[str] = field(default_factory=set)
    probabilities: TokenProbabilities = field(default_factory=list)
    # The parts of the prompt that hold a closing tag of reasoning as data.
    quotable: str = ""

    @property
    def text(self) -> str:
        return without_reasoning(self.raw, self.quotable)

    @property
    def whole(self) -> str:
        """With its calls, a line each."""
        calls = (f"{call.name}({call.unreadable or as_text(call.args)})" for call in self.calls)
        return "\n".join(filter(None, [self.raw, *calls]))

    @property
    def cut_off(self) -> bool:
        return bool(self.finish_reasons & _CUT_OFF)

    @property
    def malformed(self) -> bool:
        return bool(self.finish_reasons & _MALFORMED)

    @property
    def refused(self) -> bool:
        return bool(self.finish_reasons & _REFUSED)

    def tokens_used(self, prompt: Prompt) -> Tokens:
        if self.tokens:
            return self.tokens
        if not self.whole and not self.finish_reasons:
            return Tokens()
        return Tokens(prompt.tokens, tokens_in(self.whole) + 1)


class ListenerFailed(Exception):
    """Carries an error of `on_text` past the code that blames errors on the model."""

    def __init__(self, error: Exception) -> None:
        self.error = error


async def send(chat: "BaseChatModel", request: Request, reply: Reply) -> None:
    reply.quotable = "\n".join(one.text for one in request.prompt.messages if "</think>" in one.text)
    model, messages, options = bound(chat, request), messages_of(request), options_of(request)
    config: RunnableConfig = {"run_name": request.prompt.name}
    try:
        with unstreamed():
            if request.on_text:
                await _stream(model.astream(messages, config, **options), request.on_text, reply)
            else:
                message = await model.ainvoke(messages, config, **options)
                reply.probabilities = _probabilities(message)
                _take(message, reply)
        if request.call_is_reply and reply.calls:
            reply.raw, reply.calls = reply.calls[0].unreadable or as_text(reply.calls[0].args), []
    except Exception as error:
        is_azures = isinstance(error, ValueError) and "content filter" in str(error)
        if is_azures or _FILTERED & {type(error).__name__, str(getattr(error, "code", ""))}:
            reply.finish_reasons.add("content_filter")
        elif type(error).__name__ == "LengthFinishReasonError":
            # Given a schema, OpenAI's client raises where it would otherwise return an unfinished reply.
            _take_cut_off(vars(error)["completion"], reply)
        else:
            raise


def tool_call(name: str, arguments: Any, id: str | None = None) -> ToolCall:
    """`arguments` is an object, or its JSON. What is broken is kept as text, and never repaired."""
    call = ToolCall(id=id or new_call_id(), name=name.encode(errors="replace").decode())
    with suppress(ValueError, RecursionError):
        args = json.loads(arguments, strict=False) if arguments and isinstance(arguments, str) else arguments or {}
        # Neither NaN nor half of a surrogate pair can be stored.
        json.dumps(args, allow_nan=False, ensure_ascii=False).encode()
        if isinstance(args, dict):
            return call.model_copy(update={"args": args})
    return call.model_copy(update={"unreadable": as_text(arguments).encode(errors="backslashreplace").decode()})


async def _stream(stream: Any, on_text: Callable[[str], None], reply: Reply) -> None:
    chunks: list[AIMessageChunk] = []
    shown = ""
    try:
        async with aclosing(stream):
            async for chunk in stream:
                chunks.append(chunk)
                reply.raw += chunk.text
                reply.probabilities += _probabilities(chunk)
                # Merging joins the reasons of several chunks into one word, so each chunk's own is kept too.
                reply.finish_reasons |= _finish_reasons(chunk)
                if reply.text != shown and not "<think>".startswith(reply.text):
                    try:
                        on_text(shown := reply.text)
                    except Exception as error:
                        raise ListenerFailed(error) from error
    finally:
        # At once, since each merge parses the calls' arguments again.
        if chunks:
            _take(chunks[0] + chunks[1:] if chunks[1:] else chunks[0], reply)


def _calls(message: "AIMessage") -> list[ToolCall]:
    # LangChain completes the JSON of a streamed call that is broken, so the pieces themselves are read.
    written: list[Any] = getattr(message, "tool_call_chunks", None) or [
        *message.tool_calls,
        *message.invalid_tool_calls,
    ]
    calls: list[ToolCall] = []
    for call in written:
        is_taken = any(other.id == call.get("id") for other in calls)
        calls.append(tool_call(call.get("name") or "", call.get("args"), None if is_taken else call.get("id")))
    return calls


def _blocks(message: "AIMessage") -> dict[str, Any] | None:
    """Providers want their reasoning back, with its signatures, beside the calls that it led to."""
    extras = {key: value for key, value in message.additional_kwargs.items() if value and key != "tool_calls"}
    if isinstance(message.content, str) and not extras:
        return None
    origin = {key: value for key, value in message.response_metadata.items() if key in _ORIGIN}
    kept = {"content": message.content, "additional_kwargs": extras, "response_metadata": origin}
    return dict(to_jsonable_python(kept, bytes_mode="base64", serialize_unknown=True))


def _take(message: "AIMessage", reply: Reply) -> None:
    reply.raw, reply.calls = str(message.text).encode(errors="replace").decode(), _calls(message)
    reply.blocks = None if any(call.unreadable for call in reply.calls) else _blocks(message)
    reply.finish_reasons |= _finish_reasons(message)
    usage = message.usage_metadata
    if usage and usage["total_tokens"]:
        parts: dict[str, Any] = dict(usage.get("input_token_details", {}))
        # A key may start with a service tier, and writes may be split by how long they are kept.
        read = sum(count or 0 for name, count in parts.items() if name.endswith("cache_read"))
        written = sum(count or 0 for name, count in parts.items() if re.search("cache_creation$|^ephemeral_", name))
        reply.tokens = Tokens(usage["input_tokens"], usage["output_tokens"], read, written)
    elif (counted := dict(message.response_metadata.get("token_usage") or {})).get("total_tokens"):
        # ChatOpenAI leaves it only here when a server names the role in every chunk of a streamed schema reply.
        reply.tokens = Tokens(counted.get("prompt_tokens") or 0, counted.get("completion_tokens") or 0)


def _probabilities(message: "AIMessage") -> TokenProbabilities:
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


def certainty_of(probabilities: TokenProbabilities) -> float:
    return geometric_mean(max(chance, 1e-9) for _, chance in probabilities)


def without_reasoning(raw: str, prompt: str = "") -> str:
    """A chat template may end with the opening tag, so that the reply has only the closing one."""
    if opened := _OPENED.match(raw):
        return raw[opened.end() :].strip()
    text = raw.strip()
    while "</think>" in text and not _is_one_piece(text) and (end := _end_of_reasoning(text, prompt)):
        text = text[end:].strip()
    return text


def _end_of_reasoning(text: str, prompt: str) -> int | None:
    if "</think>" in prompt:
        # The reply may be copying it, so only the way that templates write it counts, if the prompt has it otherwise.
        found = None if _ON_ITS_OWN.search(prompt) else _ON_ITS_OWN.search(text)
        return found.end() if found else None
    fences = "" if text.count("```") % 2 else "(?s:```.*?```)|"
    return next((found.end() for found in re.finditer(fences + _OUTSIDE_FENCES, text) if found["lone"]), None)


def _is_one_piece(text: str) -> bool:
    """Whether it is all one JSON value or one <reply>, in which the tag can only be data."""
    with suppress(ValueError, RecursionError):
        json.loads(text, strict=False)
        return True
    return text.startswith("<reply>") and text.endswith("</reply>") and text.count("</reply>") == 1
