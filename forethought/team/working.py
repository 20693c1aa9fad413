"""A worker for a whole team: queued runs, schedules and deliveries."""

import asyncio
import logging
from contextlib import closing
from functools import partial

from forethought.agent.schedules import post_for
from forethought.background.worker import Post, Worker, end, repeat
from forethought.errors import ForethoughtError, ThreadBusy
from forethought.storage.duties import Duties
from forethought.system.threads import in_thread
from forethought.team.team import Team

_LOGGER = logging.getLogger("forethought.worker")


async def work(team: Team, stop: asyncio.Event) -> None:
    """After `stop`, runs get `pool.drain_seconds` to end. Those that do not are left for another worker."""

    async def post_of(user: str) -> Post:
        return await post_for((await team.member(user)).schedules)

    with closing(await in_thread(team.operator)) as operator:
        background = Worker(await post_for(operator.schedules), operator.setup.settings, post_of)
        sweeping = asyncio.create_task(repeat("sweep", partial(_sweep, team), team.database.beat_seconds))
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(background.work(stop))
                group.create_task(team.queue.work(partial(_advance, team), team.settings.pool, stop))
        finally:
            await end([sweeping])


async def _advance(team: Team, user: str, thread: str) -> None:
    """Whatever is left undone, the sweep finds."""
    try:
        await (await team.member(user)).advance(thread)
    except ThreadBusy as error:
        _LOGGER.info("%s", error)
    except Exception as error:
        _LOGGER.warning("%s: %s", thread, error, exc_info=not isinstance(error, ForethoughtError))


async def _sweep(team: Team) -> None:
    """Queues the runs whose jobs were lost, with a worker or between two writes."""
    queued = await team.queue.threads()
    for user, thread in await in_thread(Duties(team.database).unattended_runs):
        if thread not in queued:
            await team.queue.put(user, thread, is_under_way=True)
