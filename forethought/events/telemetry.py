"""Sends the journal's events as OpenTelemetry spans, if the standard variables ask for that."""

import logging
import os
from collections.abc import Callable, Sequence
from functools import cache

from forethought.state.event import Event
from forethought.state.run import Run

_ASKING = ("OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")


def export(run: Run, events: Sequence[Event]) -> None:
    """For events that have just been stored, and so are masked. The first call blocks."""
    if events and any(map(os.environ.get, _ASKING)) and (send := _sender()):
        for event in events:
            send(run, event)


@cache
def _sender() -> Callable[[Run, Event], None] | None:
    """One for the process, as its variables are. No fault of it stops a run."""
    try:
        from forethought.events.spans import SpanSender

        return SpanSender().send
    except ImportError as error:
        cause = f"It needs an extra: pip install 'forethought[otel]' ({error})"
    except Exception as error:
        cause = str(error)
    logging.getLogger("forethought").warning("No spans are sent to OpenTelemetry. %s", cause)
    return None
