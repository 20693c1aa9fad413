"""Collects a run's events, tells listeners at once, and hands them to storage in batches."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from forethought.state.event import Detail, Event, at_detail
from forethought.state.ledger import CRASHED, Entry
from forethought.state.references import as_text, map_texts

Listener = Callable[[Event], None]

# The whole of a longer one is in the transcript or the ledger.
LONGEST_TEXT = 50_000

_LOGGER = logging.getLogger("forethought.events")

EVENT_EXCERPT = 2000


class Journal:
    def __init__(
        self,
        thread_id: str,
        run_id: str,
        mask: Callable[[Any], Any] = lambda data: data,
        listener: Listener | None = None,
        detail: Detail = "full",
        parent_id: str | None = None,
    ) -> None:
        """`parent_id` is the event of the step that a sub-task runs for."""
        self.thread_id = thread_id
        self.run_id = run_id
        self.round: int | None = None
        # The node that is running: the parent of whatever names no other.
        self.node_id: str | None = None
        self.mask = mask
        self._listener = listener
        self._detail = detail
        self._parent_id = parent_id
        self._unsaved: list[Event] = []

    @property
    def has_listener(self) -> bool:
        return self._listener is not None

    def record(self, type: str, *, step: str | None = None, **data: Any) -> None:
        self._keep(self._event(type, step, None, data))

    def record_lost(self, rows: Iterable[Entry]) -> None:
        """A call's event is written at its end, which a crash has kept these from."""
        for row in rows:
            if row.status == "in_doubt" and row.started_at and row.lost_at:
                event = self._event("tool.call", row.key, None, {"tool": row.tool, "args": row.args, "error": CRASHED})
                event.at, event.seconds = row.started_at, min(row.lost_at, time.time()) - row.started_at
                self._keep(event)

    def announce(self, type: str, *, step: str | None = None, **data: Any) -> None:
        """Tell the listener without storing anything: for streamed text, and a tool's progress."""
        if self._listener:
            self._listener(self._event(type, step, None, data))

    def pass_on(self, event: Event) -> None:
        """Tell the listener of a sub-task's event, which its own journal stores."""
        if self._listener and event.type != "draft":
            self._listener(event)

    @contextmanager
    def span(self, type: str, *, step: str | None = None, parent: str | None = None, **data: Any) -> Iterator[Event]:
        """Time a piece of work. The caller may add to the event's data until the block ends."""
        event = self._event(type, step, parent, data)
        try:
            yield event
        finally:
            event.seconds = time.time() - event.at
            self._keep(event)

    def brief(self, value: Any, size: int = EVENT_EXCERPT) -> Any:
        """Big values are stored once, in the ledger. Masking comes first, since half a secret is not recognised."""
        text = as_text(value)
        if len(text) <= size:
            return value
        return f"{self.mask(text[: size + EVENT_EXCERPT])[:size]} ... ({len(text)} characters in all)"

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def take_unsaved(self) -> list[Event]:
        events, self._unsaved = self._unsaved, []
        return events

    def _event(self, type: str, step: str | None, parent: str | None, data: dict[str, Any]) -> Event:
        return Event(
            type=type,
            thread_id=self.thread_id,
            run_id=self.run_id,
            round=self.round,
            step_id=step,
            parent_id=parent or self.node_id or self._parent_id,
            data=data,
        )

    def _keep(self, event: Event) -> None:
        # Half a secret is not recognised, so masking comes first.
        event.data = {name: value and map_texts(self.mask(value), _shortened) for name, value in event.data.items()}
        if stored := at_detail(event, self._detail):
            self._unsaved.append(stored)
        _log(event)
        if self._listener:
            self._listener(event)


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]} ... ({len(text)} characters in all)"


def _log(event: Event) -> None:
    """Ids only, since a log is often kept where the journal's contents should not be."""
    level = logging.INFO if event.type.startswith("run.") else logging.DEBUG
    if _LOGGER.isEnabledFor(level):
        ids = {"event_id": event.id, "thread_id": event.thread_id, "run_id": event.run_id, "step_id": event.step_id}
        told = ids | {"status": event.data.get("status")}
        _LOGGER.log(level, "%s %s", event.type, " ".join(f"{k}={v}" for k, v in told.items() if v), extra=ids)
