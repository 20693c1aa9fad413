"""Delivers the journal to webhooks, notifications and brokers: in order, at least once, and apart from any run."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial

from forethought.background.brokers import publish
from forethought.background.notifications import TYPES, notify
from forethought.config.services import Webhook
from forethought.config.settings import Settings
from forethought.config.sources import credential
from forethought.errors import ForethoughtError, InputError
from forethought.runtime.records import Records
from forethought.state.event import Event, types_matching
from forethought.storage.feed import Receiver
from forethought.system.threads import in_thread

BATCH = 100
SEND_SECONDS = 15

Send = Callable[[list[Event]], Awaitable[None]]

_LOGGER = logging.getLogger("forethought.worker")

REPLY_SECONDS = 10


class Deliveries:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._tasks: dict[str, asyncio.Task[None]] = {}

    @property
    def under_way(self) -> list[asyncio.Task[None]]:
        return [task for task in self._tasks.values() if not task.done()]

    async def start(self, settings: Settings) -> None:
        """One task for each receiver that is behind, so that a dead one holds up no other."""
        receivers = await in_thread(self._records.receivers.enrol, settings)
        end = await in_thread(self._records.feed.end) if receivers else 0
        for receiver in receivers:
            is_free = receiver.name not in self._tasks or self._tasks[receiver.name].done()
            if is_free and receiver.position < end and receiver.not_before <= time.time():
                self._tasks[receiver.name] = asyncio.create_task(self._deliver(receiver, settings))

    async def catch_up(self, settings: Settings) -> None:
        """Until each receiver has had all that is stored now, or has failed. Another process may be at one."""
        end = await in_thread(self._records.feed.end)
        while True:
            await self.start(settings)
            await asyncio.gather(*self.under_way)
            receivers = await in_thread(self._records.receivers.enrol, settings)
            if all(one.failures or one.position >= end for one in receivers):
                return
            await asyncio.sleep(0.2)

    def prune(self, settings: Settings) -> int:
        """Applies the retention setting, sparing what a webhook or a broker has not had yet. It blocks."""
        if (days := settings.events.retention_days) is None:
            return 0
        receivers = self._records.receivers.enrol(settings)
        behind = [one.position for one in receivers if not one.name.startswith("notifications.")]
        self._records.firings.prune(before := time.time() - days * 86_400)
        return self._records.feed.prune(before, min([self._records.feed.end(), *behind]))

    async def _deliver(self, receiver: Receiver, settings: Settings) -> None:
        store, more = self._records.receivers, True
        if not await in_thread(store.hold, receiver):
            return
        try:
            types, at_once, send = self._route(receiver.name, settings)
            while more:
                events, end = await in_thread(self._records.feed.page, receiver.position, BATCH, types)
                events = [event.model_copy(update={"user": self._records.user}) for event in events]
                for start in range(0, len(events), at_once):
                    async with asyncio.timeout(SEND_SECONDS):
                        await send(some := events[start : start + at_once])
                    if not await in_thread(store.advance, receiver, some[-1].offset, more=True):
                        return
                await in_thread(store.advance, receiver, end, more := len(events) == BATCH)
        except asyncio.CancelledError:
            await in_thread(store.fail, receiver, "The process stopped before it had an answer.")
            raise
        except Exception as error:
            # A library's own message may hold the address, and with it a token.
            cause = str(error) if isinstance(error, ForethoughtError) else f"It failed with {type(error).__name__}."
            await in_thread(store.fail, receiver, cause)
            _LOGGER.warning("%s: %s", receiver.name, cause)

    def _route(self, receiver: str, settings: Settings) -> tuple[list[str], int, Send]:
        """Its types of event, how many it takes at once, and how it is sent them."""
        kind, _, name = receiver.partition(".")
        if kind == "webhooks":
            hook = settings.webhooks[name]
            return types_matching(hook.types), 1, lambda events: post(hook, settings, *events)
        if kind == "brokers":
            return (
                types_matching(settings.brokers[name].types),
                BATCH,
                partial(publish, settings.brokers[name], settings),
            )
        return TYPES, 1, lambda events: notify(settings.notifications[name], settings, self._records, *events)


async def post(webhook: Webhook, settings: Settings, event: Event) -> None:
    import httpx

    body, now = event.model_dump_json(), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        # The same on every try, so that the receiver can drop a repeat.
        "webhook-id": event.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": _signature(await credential(settings, webhook.secret_variable), webhook, event, now, body),
    }
    # Making a client loads the certificates, which would hold up the runs on this loop.
    client = await in_thread(httpx.AsyncClient, timeout=REPLY_SECONDS)
    async with client, client.stream("POST", webhook.url, content=body, headers=headers) as reply:
        if not reply.is_success:
            raise ForethoughtError(f"It answered {reply.status_code}.")


def _signature(secret: str, webhook: Webhook, event: Event, now: datetime, body: str) -> str:
    from base64 import b64decode

    from standardwebhooks import Webhook as Signer

    try:
        # The library would pass over what is not base64, and sign with a key that the receiver does not have.
        key = b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise InputError(f"{webhook.secret_variable} should be base64. Make one with: openssl rand -base64 32")
    return Signer(key).sign(event.id, now, body)
