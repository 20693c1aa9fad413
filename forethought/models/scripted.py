"""A chat model that says what a test tells it to."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from forethought.errors import ModelMisconfigured
from forethought.state.references import apart, as_text
from forethought.state.transcript import new_call_id

_Step = tuple[str, str, dict[str, Any]]


class _Plan(dict[str, Any]):
    """Keeps the steps as they were given, since only the model knows the ids of its earlier plans."""

    def __init__(
        self, steps: Sequence[_Step], flags: dict[str, bool], earlier: Collection[str] = (), name: str = "plan"
    ) -> None:
        self.steps, self.flags, ids = steps, flags, {*earlier, *(step[0] for step in steps)}
        listed = [{"id": id, "tool": tool, **apart(args, ids)} for id, tool, args in steps]
        super().__init__(ScriptedModel.calls((name, {"steps": listed} | {key: True for key in flags if flags[key]})))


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
    def calls(*calls: tuple[str, dict[str, Any]]) -> dict[str, Any]:
        """A reply of these (tool, args) calls, whose arguments are all literal."""
        return {"calls": [{"name": tool, "arguments": args} for tool, args in calls]}

    @staticmethod
    def plan(*steps: tuple[str, str, dict[str, Any]], open: bool = False, independent: bool = False) -> dict[str, Any]:
        """A call of `plan` for these (id, tool, args) steps, with references as a plan file has them.

        An `open` plan is one whose results may call for more steps.
        """
        return _Plan(steps, {"independent": independent, "complete": not open})

    @staticmethod
    def answer(text: str) -> str:
        """The answer."""
        return text

    @staticmethod
    def strategy(name: str) -> dict[str, Any]:
        """The reply that chooses one of the strategies on offer."""
        return ScriptedModel.calls(("plan", {"strategy": name}))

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
        # A call that is forced stands for a structured reply, which this model gives as text.
        return self if kwargs.get("tool_choice") else self.bind(tools=list(map(convert_to_openai_tool, tools)))

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._next_reply(messages, kwargs.get("tools", [])))])

    def _stream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        reply = self._next_reply(messages, kwargs.get("tools", []))
        for word in [reply.text] if reply.text.startswith("{") else re.findall(r"\S+\s*|\s+", reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        last = AIMessageChunk(content="", tool_calls=reply.tool_calls, usage_metadata=reply.usage_metadata)
        yield ChatGenerationChunk(message=last)

    async def _astream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        # A reply's function may block. The default would go to a thread for each word.
        for chunk in await asyncio.to_thread(list, self._stream(messages, **kwargs)):
            yield chunk

    def _next_reply(self, messages: list[BaseMessage], tools: list[dict[str, Any]]) -> AIMessage:
        offered = [tool["function"] for tool in tools]
        prompt = "\n\n".join([*map(as_text, offered), *map(_text_of, messages)])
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
        if isinstance(reply, _Plan):
            names = [tool["name"] for tool in offered if re.fullmatch(r"plan(_\d+)?", tool["name"])]
            reply = _Plan(reply.steps, reply.flags, _step_ids(messages), max(names, default="plan"))
        text = reply if isinstance(reply, str) else json.dumps(reply)
        read, written = len(prompt.split()), len(text.split())
        usage = UsageMetadata(input_tokens=read, output_tokens=written, total_tokens=read + written)
        if tools and isinstance(reply, dict) and "calls" in reply:
            calls = [{"name": call["name"], "args": call["arguments"], "id": new_call_id()} for call in reply["calls"]]
            return AIMessage(reply.get("thought", ""), tool_calls=calls, usage_metadata=usage)
        return AIMessage(text, usage_metadata=usage)


def _text_of(message: BaseMessage) -> str:
    calls = [f"{call['name']}({as_text(call['args'])})" for call in getattr(message, "tool_calls", [])]
    return "\n".join(filter(None, [message.text, *calls]))


def _step_ids(messages: list[BaseMessage]) -> set[str]:
    """Those that results are labelled with."""
    return {id for message in messages for id in re.findall(r"(?m)^([\w-]+)(?: = .*?\))? gave: ", message.text)}
