"""Records how an effect's call ended, where the ledger cannot: it outlived its step, or its run lost the thread."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from inspect import isasyncgen, isawaitable
from typing import Any, Self

from sqlalchemy.exc import DatabaseError

from forethought.errors import ForethoughtError
from forethought.execution.dispatch import describe, kept_of_effect
from forethought.state.event import new_id
from forethought.state.ledger import Entry, Underway
from forethought.state.limits import Limits
from forethought.storage.elsewhere import LateOutcome, note_outcome
from forethought.storage.threads import Lease
from forethought.system.processes import SILENCE_SECONDS, this_process
from forethought.system.threads import in_thread


class Leftovers:
    """Spans one try. Until a call has an outcome on record, it counts as running for as long as its process lives."""

    def __init__(self, lease: Lease, limits: Limits, mask: Callable[[Any], Any]) -> None:
        self._lease = lease
        self._limits = limits
        self._mask = mask
        self._underway: Underway | None = None
        self._work: Future[Any] | None = None
        self._outcome = LateOutcome(error="It was stopped.")

    def begin(self) -> Underway:
        self._underway = Underway(call_id=new_id(), process=this_process(SILENCE_SECONDS))
        return self._underway

    def runs_on(self, work: Future[Any]) -> None:
        self._work = work

    def ending(self, entry: Entry) -> Entry:
        """The row as it is to be stored."""
        if entry.status == "done":
            self._outcome = LateOutcome(result=entry.result, cut=entry.cut)
        return entry if self._work else entry.change(underway=None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if self._underway and self._work:
            # If it has ended by now, the callback runs at once, and blocks.
            await in_thread(self._work.add_done_callback, lambda work: self._note(self._outcome_of(work)))
        elif self._underway and kind:
            await in_thread(self._note, self._outcome)

    def _outcome_of(self, work: Future[Any]) -> LateOutcome:
        if error := work.exception():
            return LateOutcome(error=self._mask(describe(error)))
        if isawaitable(work.result()) or isasyncgen(work.result()):
            return self._outcome
        given = kept_of_effect(work.result(), self._limits)
        return LateOutcome(result=given.result, cut=given.cut)

    def _note(self, outcome: LateOutcome) -> None:
        assert self._underway
        # The step then stays in doubt, for a person to settle.
        with suppress(ForethoughtError, DatabaseError):
            note_outcome(self._lease, self._underway.call_id, outcome)
