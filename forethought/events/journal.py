"""Collects a run's events, tells listeners at once, and hands them to storage in batches."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from forethought.state.event import Event

Listener = Callable[[Event], None]


class Journal:
    def __init__(
        self,
        thread_id: str,
        run_id: str,
        mask: Callable[[Any], Any] = lambda data: data,
        listener: Listener | None = None,
    ) -> None:
        self.thread_id = thread_id
        self.run_id = run_id
        self.round: int | None = None
        # The node that is running: the parent of whatever names no other.
        self.node_id: str | None = None
        self._mask = mask
        self._listener = listener
        self._unsaved: list[Event] = []

    @property
    def has_listener(self) -> bool:
        return self._listener is not None

    def record(self, type: str, *, step: str | None = None, **data: Any) -> None:
        self._keep(self._event(type, step, None, data))

    def announce(self, type: str, **data: Any) -> None:
        """Tell the listener without storing anything: for streamed text."""
        if self._listener:
            self._listener(self._event(type, None, None, data))

    @contextmanager
    def span(self, type: str, *, step: str | None = None, parent: str | None = None, **data: Any) -> Iterator[Event]:
        """Time a piece of work. The caller may add to the event's data until the block ends."""
        event = self._event(type, step, parent, data)
        try:
            yield event
        finally:
            event.seconds = time.time() - event.at
            self._keep(event)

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
            parent_id=parent or self.node_id,
            data=data,
        )

    def _keep(self, event: Event) -> None:
        event.data = self._mask(event.data)
        self._unsaved.append(event)
        if self._listener:
            self._listener(event)
