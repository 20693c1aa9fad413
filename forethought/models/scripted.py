"""A chat model that says what a test tells it to."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from pydantic import Field

from forethought.errors import ModelMisconfigured

_NO_REASONS = {"needs": "", "do": "", "thought": ""}


class ScriptedModel(BaseChatModel):
    """Gives its replies in order.

    A reply is text, a dict (sent as JSON), an exception (raised), or a function from the prompt's text to one of those.
    The calls that follow an answer, for facts and summaries, go to `note_taker`. Without one, they are not made.
    """

    replies: list[Any] = Field(repr=False)
    prompts: list[str] = Field(default_factory=list, repr=False)
    note_taker: "ScriptedModel | None" = Field(default=None, repr=False)

    def __init__(self, replies: Iterable[Any], **fields: Any) -> None:
        super().__init__(**{"replies": list(replies), "profile": {"max_input_tokens": 128_000}, **fields})

    @staticmethod
    def plan(*steps: tuple[str, str, dict[str, Any]], open: bool = False) -> dict[str, Any]:
        """The planner's reply for these (id, tool, args) steps."""
        listed = [{"id": id, "tool": tool, "args": args} for id, tool, args in steps]
        return {**_NO_REASONS, "next": {"tools": [step[1] for step in steps], "steps": listed, "open": open}}

    @staticmethod
    def answer(text: str) -> dict[str, Any]:
        """The planner's reply when no tool is needed."""
        return {**_NO_REASONS, "next": {"answer": text}}

    @staticmethod
    def decision(request: str, action: str = "none") -> dict[str, Any]:
        """The planner's reply once a condition's facts are in: what is left of the request, and the tool for it."""
        return {"check": "", "therefore": request, "action": action}

    @staticmethod
    def strategy(name: str) -> dict[str, Any]:
        """The planner's reply when it chooses one of the strategies on offer."""
        return {**_NO_REASONS, "next": {"strategy": name}}

    @staticmethod
    def phases(*phases: tuple[str, str, list[str]] | dict[str, Any]) -> dict[str, Any]:
        """The outline of a goal. Each phase is (title, task, the titles that it needs), or its fields."""
        fields = [
            one if isinstance(one, dict) else dict(zip(("title", "task", "needs"), one, strict=True)) for one in phases
        ]
        return {"phases": [{"done_when": "It is done.", "needs": [], **one} for one in fields]}

    @staticmethod
    def verdict(yes: bool = True, reason: str = "") -> dict[str, Any]:
        """The reply on whether a phase has met its criterion, or whether an answer is right."""
        return {"reason": reason, "yes": yes}

    @staticmethod
    def facts(*facts: tuple[str, str, str], only_one: bool = True) -> dict[str, Any]:
        """The note taker's reply for these (subject, relation, object) facts."""
        return {"facts": [{"subject": s, "relation": r, "object": o, "only_one": only_one} for s, r, o in facts]}

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        return self

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        text, usage = self._next_reply(messages)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text, usage_metadata=usage))])

    def _stream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        text, usage = self._next_reply(messages)
        for word in [text] if text.startswith("{") else re.findall(r"\S+\s*|\s+", text):
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        yield ChatGenerationChunk(message=AIMessageChunk(content="", usage_metadata=usage))

    async def _astream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        # A reply's function may block. The default would go to a thread for each word.
        for chunk in await asyncio.to_thread(list, self._stream(messages)):
            yield chunk

    def _next_reply(self, messages: list[BaseMessage]) -> tuple[str, UsageMetadata]:
        prompt = "\n\n".join(message.text for message in messages)
        self.prompts.append(prompt)
        try:
            reply = self.replies.pop(0)
        except IndexError:
            raise ModelMisconfigured(
                f"The ScriptedModel has no reply left for call {len(self.prompts)}. "
                f"Add one for the prompt that ends {prompt[-200:]!r}."
            ) from None
        if callable(reply):
            reply = reply(prompt)
        if isinstance(reply, Exception):
            raise reply
        text = reply if isinstance(reply, str) else json.dumps(reply)
        read, written = len(prompt.split()), len(text.split())
        return text, UsageMetadata(input_tokens=read, output_tokens=written, total_tokens=read + written)
