"""Counts and transcribes the model calls of one attempt, in the same way for every agent."""

import json
from typing import Any
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult

from forethought.errors import LimitReached
from forethought.evals.records import Entry, ModelCall, Note, ToolCall
from forethought.models.prompt import CHARACTERS_A_TOKEN

RESULT_CHARACTERS = 2000


def is_passing(error: Exception) -> bool:
    """Not 500, with which llama.cpp answers a malformed tool call: at temperature 0 a retry writes the same one."""
    return getattr(error, "status_code", None) in (408, 429, 502, 503, 504, 529) or "Connect" in type(error).__name__


class Meter(AsyncCallbackHandler):
    raise_error = True

    def __init__(self, max_calls: int) -> None:
        self.max_calls = max_calls
        self.transcript: list[Entry] = []
        self.errors: list[Exception] = []
        self._calls: dict[UUID, ModelCall] = {}
        self._prompt_bytes: dict[UUID, int] = {}

    @property
    def model_calls(self) -> list[ModelCall]:
        return list(self._calls.values())

    @property
    def calls_made(self) -> int:
        """A call that a busy or absent server turned away is not held against the agent."""
        return len(self._calls) - sum(map(is_passing, self.errors))

    def check_cap(self) -> None:
        if self.calls_made >= self.max_calls:
            raise LimitReached(f"It used all of its {self.max_calls} model calls.")

    def note(self, source: str, text: str) -> None:
        self.transcript.append(Note(source=source, text=text))

    def tool_called(self, name: str, args: dict[str, Any], result: Any = "", error: str | None = None) -> None:
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
        self.transcript.append(ToolCall(name=name, args=args, result=text[:RESULT_CHARACTERS], error=error))

    async def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **details: Any) -> None:
        self.check_cap()
        self._calls[run_id] = ModelCall(error="no reply came")
        self._prompt_bytes[run_id] = sum(len(message.text.encode()) for message in messages[0])
        self.transcript.append(self._calls[run_id])

    async def on_llm_new_token(self, token: Any, *, run_id: UUID, **details: Any) -> None:
        """A stream that the agent ends early never gives its usage, so an estimate stands until that comes."""
        call = self._calls[run_id]
        call.error, call.text = None, call.text + str(token)
        call.input_tokens = self._prompt_bytes[run_id] // CHARACTERS_A_TOKEN
        call.output_tokens = len(call.text.encode()) // CHARACTERS_A_TOKEN

    async def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        message: AIMessage = vars(response.generations[0][0])["message"]
        call = self._calls[run_id]
        call.error, call.text = None, str(message.text)
        made: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        call.tool_calls = [{key: one[key] for key in ("name", "args", "id")} for one in made]
        reasons = {message.response_metadata.get(key) for key in ("finish_reason", "stop_reason")}
        call.cut_off = bool(reasons & {"length", "max_tokens"})
        if usage := message.usage_metadata:
            call.input_tokens, call.output_tokens = usage["input_tokens"], usage["output_tokens"]
        elif counted := message.response_metadata.get("token_usage"):
            call.input_tokens, call.output_tokens = counted["prompt_tokens"], counted["completion_tokens"]

    async def on_llm_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        call = self._calls[run_id]
        # Given a schema, OpenAI's client raises on a reply that is cut off. Its tokens were still spent.
        if completion := getattr(error, "completion", None):
            call.error, call.text, call.cut_off = None, completion.choices[0].message.content or "", True
            if usage := completion.usage:
                call.input_tokens, call.output_tokens = usage.prompt_tokens, usage.completion_tokens
        elif isinstance(error, Exception):
            # A provider's message may quote a key, so only the kind of error is kept.
            call.error = type(error).__name__
            self.errors.append(error)
