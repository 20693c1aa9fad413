"""Tells a person, through Apprise, that a run waits, has failed or is done."""

import time
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlencode

from forethought.config.services import Notification
from forethought.config.settings import Settings
from forethought.config.sources import credential
from forethought.errors import ForethoughtError, InputError
from forethought.runtime.records import Records
from forethought.state.event import Event
from forethought.state.outcomes import note_lines
from forethought.state.results import ways_on
from forethought.system.threads import in_thread, run_in_daemon_thread
from forethought.text.display import cut, cut_line, printable

TYPES = ["run.waiting", "run.ended", "schedule.failed", "schedule.expired", "proposal"]
# After an outage, older news would only bury the new.
STALE_SECONDS = 86_400
TEXT_CHARACTERS = 1000


@dataclass(frozen=True)
class Message:
    # Which of a notification's `on` it falls under.
    kind: str
    title: str
    lines: list[str]


async def notify(notification: Notification, settings: Settings, records: Records, event: Event) -> None:
    message = await in_thread(_message, event, records, settings.app_url.rstrip("/"))
    if message and message.kind in notification.on and time.time() - event.at < STALE_SECONDS:
        url = notification.url or await credential(settings, notification.url_variable or "")
        await run_in_daemon_thread(partial(_send, url, message))


def _message(event: Event, records: Records, app: str) -> Message | None:
    data, link = event.data, f"{app}/?{urlencode({'thread': event.thread_id})}"
    if event.type == "proposal":
        lines = [
            cut(data["goal"], TEXT_CHARACTERS),
            f"{app}/inbox",
            f"To run it: forethought inbox accept {data['proposal']}",
        ]
        return Message("waiting", f"{data['watcher']} has a proposal", lines)
    run = records.runs.get(event.run_id)
    if event.type.startswith("schedule."):
        way_on = (
            ways_on(records.result(run)) if run else [f"To see more: forethought schedule history {data['schedule']}"]
        )
        title = f"{data['schedule']} {event.type.removeprefix('schedule.')}"
        return Message("failed", title, [data["detail"], link if run else f"{app}/schedules", *way_on])
    if run is None or run.recipe.parent:
        return None
    subject = cut_line(records.masked(run.recipe.schedule or run.recipe.title or run.recipe.request), 80)
    result = records.result(run)
    if event.type == "run.waiting":
        # It may have been answered since, or asked again with nothing new.
        if not result.pending or [ask["step"] for ask in data["pending"]] != [ask.step for ask in result.pending]:
            return None
        asks = [f"{ask['step']} ({ask['tool']}): {cut_line(ask['reason'], 300)}" for ask in data["pending"][:10]]
        return Message("waiting", f"Waiting for you: {subject}", [*asks, link, *ways_on(result)[:10]])
    kind = {"done": "done", "failed": "failed", "refused": "failed"}.get(data["status"])
    # A schedule tells of a failure itself, once its retries are used up.
    if kind is None or (run.recipe.schedule and data["status"] == "failed"):
        return None
    notes = cut("\n".join(note_lines(result.notes)), TEXT_CHARACTERS)
    lines = [cut(data.get("answer", ""), TEXT_CHARACTERS), notes, link, *ways_on(result)]
    return Message(kind, f"{data['status'].capitalize()}: {subject}", lines)


def _send(url: str, message: Message) -> None:
    from apprise import Apprise, NotifyFormat, NotifyType

    service = Apprise()
    if not service.add(url):
        raise InputError("Apprise does not know this address. Write one such as mailto://... or ntfy://...")
    if len(service) > 1:
        # Else each would get the message again whenever another failed.
        raise InputError("It has several addresses. Give each a notification of its own.")
    tone = {"waiting": NotifyType.WARNING, "failed": NotifyType.FAILURE, "done": NotifyType.SUCCESS}[message.kind]
    body = printable("\n".join(filter(None, message.lines)))
    if not service.notify(body, printable(message.title), tone, body_format=NotifyFormat.TEXT):
        raise ForethoughtError("The service did not take the message.")
