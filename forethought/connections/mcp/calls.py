"""The calls that are under way on one connection. One whose server asks a question stays open until it is answered."""

import asyncio
from collections import Counter
from collections.abc import Coroutine, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import mcp_types

from forethought.connections.mcp.forms import question_for, reply_with
from forethought.errors import InputError, NeedsAnswer
from forethought.state.ledger import fingerprint


@dataclass(eq=False)
class _Question:
    params: mcp_types.ElicitRequestParams
    reply: asyncio.Future[mcp_types.ElicitResult] = field(default_factory=asyncio.Future)
    key: str = ""


@dataclass(eq=False)
class _Call:
    task: asyncio.Task[Any] = field(init=False)
    questions: list[_Question] = field(default_factory=list)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    asked: Counter[str] = field(default_factory=Counter)

    @property
    def open_questions(self) -> list[_Question]:
        return [one for one in self.questions if not one.reply.done()]

    def add(self, question: _Question) -> None:
        """An answer is kept by its question's key, so it fits no other, even if the call is made again."""
        digest = fingerprint("", question.params.model_dump(include={"message", "requested_schema", "url"}))
        self.asked[digest] += 1
        question.key = f"{digest}/{self.asked[digest]}"
        self.questions.append(question)
        self.changed.set()


_ASKING: ContextVar[_Call | None] = ContextVar("asking", default=None)


class OpenCalls:
    def __init__(self, server: str) -> None:
        self._server = server
        self._calls: dict[str, _Call] = {}
        self._unclaimed: list[_Question] = []

    @property
    def any_unfinished(self) -> bool:
        return any(not call.task.done() for call in self._calls.values())

    def has(self, key: str, even_ended: bool) -> bool:
        return key in self._calls and (even_ended or not self._calls[key].task.done())

    def start(self, key: str, work: Coroutine[Any, Any, Any]) -> None:
        async def own() -> Any:
            _ASKING.set(call)
            return await work

        def ended(task: asyncio.Task[Any]) -> None:
            if not task.cancelled():
                # Nobody may come back for it.
                task.exception()
            call.changed.set()
            self._claim()

        call = self._calls[key] = _Call()
        call.task = asyncio.create_task(own())
        call.task.add_done_callback(ended)

    async def outcome(self, key: str, answers: Mapping[str, str | None]) -> Any:
        """Raises NeedsAnswer, and keeps the call, at a question that has no fitting answer."""
        call, waits = self._calls[key], False
        try:
            while not call.task.done():
                call.changed.clear()
                for question in call.open_questions:
                    waits = True
                    question.reply.set_result(self._reply(question, answers))
                    waits = False
                await call.changed.wait()
            return call.task.result()
        finally:
            if not waits:
                self._calls.pop(key, call).task.cancel()

    async def ask(self, params: mcp_types.ElicitRequestParams) -> mcp_types.ElicitResult:
        question, call = _Question(params), _ASKING.get()
        if call and not call.task.done():
            call.add(question)
        else:
            self._unclaimed.append(question)
            self._claim()
        return await question.reply

    def cancel(self) -> None:
        for call in self._calls.values():
            call.task.cancel()
        self._calls.clear()

    def _claim(self) -> None:
        """Over stdio a question names no call. Once there are as many as there are calls at work, each has one."""
        working = [call for call in self._calls.values() if not (call.task.done() or call.open_questions)]
        self._unclaimed = [one for one in self._unclaimed if not one.reply.done()]
        if len(self._unclaimed) >= len(working):
            for call in working:
                call.add(self._unclaimed.pop(0))
            while self._unclaimed and not self.any_unfinished:
                self._unclaimed.pop().reply.set_result(mcp_types.ElicitResult(action="cancel"))

    def _reply(self, question: _Question, answers: Mapping[str, str | None]) -> mcp_types.ElicitResult:
        text = question_for(self._server, question.params)
        if question.key not in answers:
            raise NeedsAnswer(text, question.key)
        try:
            return reply_with(answers[question.key], question.params)
        except InputError as error:
            raise NeedsAnswer(f"{error} {text}", question.key) from None
