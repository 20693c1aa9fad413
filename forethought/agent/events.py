"""`agent.events`: the journal of every thread and process, live or replayed."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from forethought.agent.core import Core
from forethought.errors import InputError
from forethought.state.event import Event, types_matching
from forethought.storage.feed import Receiver, receiver_names
from forethought.system.threads import in_thread

PAGE = 500


@dataclass(frozen=True)
class Events:
    _core: Core

    async def subscribe(
        self, thread: str | None = None, *, types: Iterable[str] = (), after: int | None = 0, follow: bool = True
    ) -> AsyncIterator[Event]:
        """The events past the offset `after`, or with None, from now on. A thread's include its sub-tasks'.

        `types` are names or globs. Without `follow`, it ends at the last event that is stored.
        """
        records, patterns = await self._core.records(), [types] if isinstance(types, str) else list(types)
        wanted = types_matching(patterns) if patterns else None
        if after is not None and not 0 <= after < 2**63:
            raise InputError("An offset is 0 or more: the `offset` of the last event that you have.")
        if thread is not None and not follow:
            await in_thread(records.threads.title, thread)
        position = await in_thread(records.feed.end) if after is None else after
        while True:
            page, position = await in_thread(records.feed.page, position, PAGE, wanted, thread)
            for event in page:
                yield event
            if len(page) < PAGE:
                if not follow:
                    return
                await asyncio.sleep(records.database.backend.poll_seconds)

    async def receivers(self) -> list[Receiver]:
        """How each webhook, notification and broker is doing."""
        return await in_thread((await self._core.records()).receivers.enrol, await self._core.settings())

    async def need_delivery(self) -> bool:
        """Whether there are receivers, and no worker to serve them."""
        has_receivers = bool(receiver_names(await self._core.settings()))
        return has_receivers and not await in_thread((await self._core.records()).schedules.has_worker)

    async def deliver(self) -> None:
        """What a worker does all the time, once: for a process that has run something with no worker alive."""
        from forethought.background.deliveries import Deliveries

        if await self.need_delivery():
            await Deliveries(await self._core.records()).catch_up(await self._core.settings())

    async def prune(self) -> int:
        """Applies `events.retention_days` now, as a worker does every hour. Gives the number of events deleted."""
        from forethought.background.deliveries import Deliveries

        return await in_thread(Deliveries(await self._core.records()).prune, await self._core.settings())
