"""The calls that are under way on one connection. One whose server asks a question stays open until it is answered."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import mcp_types

from forethought.connections.mcp.forms import question_for, reply_with
from forethought.errors import InputError, NeedsAnswer
from forethought.state.ledger import fingerprint

# How long a question that names no call waits for the other calls to end.
GRACE_SECONDS = 2
_UNSURE = "Several calls are open, and the server does not say which one this is about. "


@dataclass(eq=False)
class _Question:
    params: mcp_types.ElicitRequestParams
    reply: asyncio.Future[mcp_types.ElicitResult] = field(default_factory=asyncio.Future)
    # Whether it is known which call has asked it.
    is_placed: bool = True

    def dismiss(self) -> None:
        self.reply.set_result(mcp_types.ElicitResult(action="cancel"))


@dataclass(eq=False)
class _Call:
    thread_id: str
    task: asyncio.Task[Any] = field(init=False)
    # By the key under which an answer is kept, so that it fits no other question, even if the call is made again.
    questions: dict[str, _Question] = field(default_factory=dict)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    waits_since: float | None = None
    _asked: Counter[str] = field(default_factory=Counter)

    @property
    def open_questions(self) -> dict[str, _Question]:
        return {key: one for key, one in self.questions.items() if not one.reply.done()}

    def add(self, question: _Question) -> None:
        digest = fingerprint("", question.params.model_dump(include={"message", "requested_schema", "url"}))
        self._asked[digest] += 1
        self.questions[f"{digest}/{self._asked[digest]}"] = question
        self.changed.set()


_ASKING: ContextVar[_Call | None] = ContextVar("asking", default=None)


class OpenCalls:
    def __init__(self, server: str) -> None:
        self._server = server
        self._calls: dict[str, _Call] = {}
        # In the older protocol, a question over stdio names no call.
        self._unplaced: list[_Question] = []

    @property
    def any_unfinished(self) -> bool:
        return any(not call.task.done() for call in self._calls.values())

    def has(self, key: str, even_ended: bool) -> bool:
        return key in self._calls and (even_ended or not self._calls[key].task.done())

    def start(self, key: str, thread_id: str, work: Coroutine[Any, Any, Any]) -> None:
        async def own() -> Any:
            _ASKING.set(call)
            return await work

        def ended(task: asyncio.Task[Any]) -> None:
            if not task.cancelled():
                # Nobody may come back for it.
                task.exception()
            call.changed.set()
            self._place()
            # What it still shows was another call's question. Its step may be on its way with the answer.
            asyncio.get_running_loop().call_later(GRACE_SECONDS, pass_on)

        def pass_on() -> None:
            self._unplaced += [one for one in call.open_questions.values() if not one.is_placed]
            self._place()

        call = self._calls[key] = _Call(thread_id)
        call.task = asyncio.create_task(own())
        call.task.add_done_callback(ended)

    async def outcome(self, key: str, answers: Mapping[str, str | None]) -> Any:
        """Raises NeedsAnswer, and keeps the call, at a question that has no fitting answer."""
        call = self._calls[key]
        call.waits_since = None
        try:
            while True:
                call.changed.clear()
                for name, question in call.open_questions.items():
                    if name in answers or not call.task.done():
                        question.reply.set_result(self._reply(name, question, answers))
                if call.task.done():
                    return call.task.result()
                self._place()
                await call.changed.wait()
        except NeedsAnswer:
            call.waits_since = time.monotonic()
            raise
        finally:
            if call.waits_since is None and key in self._calls:
                self._drop(key)

    async def ask(self, params: mcp_types.ElicitRequestParams) -> mcp_types.ElicitResult:
        question, call = _Question(params), _ASKING.get()
        if call and not call.task.done():
            call.add(question)
        else:
            self._unplaced.append(question)
            self._place()
            await asyncio.wait([question.reply], timeout=GRACE_SECONDS)
            self._place(is_late=True)
        return await question.reply

    def end(self, is_over: Callable[[str, float], bool]) -> None:
        """`is_over` is given a call's thread, and the seconds for which it has waited for an answer."""
        for key, call in list(self._calls.items()):
            if is_over(call.thread_id, time.monotonic() - call.waits_since if call.waits_since else 0):
                self._drop(key)

    def _drop(self, key: str) -> None:
        call = self._calls.pop(key)
        for question in (one for one in call.open_questions.values() if one.is_placed):
            question.dismiss()
        call.task.cancel()

    def _place(self, is_late: bool = False) -> None:
        """Where several calls may have asked, each is held with a question, since each may be stuck behind it."""
        working = [call for call in self._calls.values() if not (call.task.done() or call.open_questions)]
        questions = self._unplaced = [one for one in self._unplaced if not one.reply.done()]
        if not questions or (len(working) > len(questions) and not is_late) or (not working and self.any_unfinished):
            return
        if len({call.thread_id for call in working}) != 1:
            # No thread is shown what may be another's question.
            for question in questions:
                question.dismiss()
            return
        for call, question in zip(working, cycle(questions)):
            question.is_placed = len(working) == 1
            call.add(question)
        self._unplaced = questions[len(working) :]

    def _reply(self, key: str, question: _Question, answers: Mapping[str, str | None]) -> mcp_types.ElicitResult:
        text = ("" if question.is_placed else _UNSURE) + question_for(self._server, question.params)
        if key not in answers:
            raise NeedsAnswer(text, key)
        try:
            return reply_with(answers[key], question.params)
        except InputError as error:
            raise NeedsAnswer(f"{error} {text}", key) from None
