"""`Team`: one process's agents for all the users of a database, and a worker for them all."""

import asyncio
import hashlib
import logging
import re
import threading
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Self

from forethought.background.worker import UserWork, Worker, end, repeat
from forethought.config.loading import load_settings
from forethought.config.settings import LOCAL_USER, Settings
from forethought.errors import ForethoughtError, InputError, ThreadBusy
from forethought.storage.backends import Postgres
from forethought.storage.database import locate, open_database
from forethought.storage.pending_work import PendingWork
from forethought.system.threads import in_thread
from forethought.team.keys import Keys, is_a_user_name
from forethought.team.member import Member, TeamAgent
from forethought.team.queues import LocalQueue, Queue

_LOGGER = logging.getLogger("forethought.worker")


def is_on_postgres() -> bool:
    settings = _team_settings(None)
    location = locate(settings.home, settings.database_url)
    return not isinstance(location, Path) and location.get_backend_name().startswith("postgres")


def _team_settings(home: str | Path | None) -> Settings:
    """The folder that a server happens to be started in has no say."""
    return load_settings(Path("/"), Path(home) if home else None, {"confined": True})


class Team:
    """`options` are those of `Agent`, and hold for every member. It blocks."""

    def __init__(
        self, model: Any = None, tools: Iterable[Any] = (), notify: Callable[[str], None] | None = None, **options: Any
    ) -> None:
        self.settings = _team_settings(options.pop("home", None))
        self.database = open_database(self.settings)
        self.keys, self.pending = Keys(self.database), PendingWork(self.database)
        self.queue: Queue = LocalQueue()
        if isinstance(self.database.backend, Postgres):
            from forethought.team.postgres_queue import PostgresQueue

            self.queue = PostgresQueue(self.database, self.database.backend)
        self.options = {"model": model, "tools": list(tools), "home": self.settings.home, "notify": notify, **options}
        self._members: dict[str, Member] = {}
        self._joining = threading.Lock()

    @property
    def has_shared_queue(self) -> bool:
        return not isinstance(self.queue, LocalQueue)

    async def check(self) -> None:
        """So that a faulty tool file is reported now, and not at a member's first request."""
        with closing(await in_thread(self.operator)) as operator:
            await operator.tools.list()

    async def member(self, user: str) -> Member:
        return self._members.get(user) or await in_thread(self._join, user)

    def agent_for(self, user: str, **options: Any) -> Member:
        """A member's agent that runs in this process, and not on the workers. The caller closes it. It blocks."""
        return self._new_member(user, None, options)

    def operator(self) -> TeamAgent:
        """The agent of whoever has the home, on the same connections."""
        return TeamAgent(self.database, **self.options)

    def workspace_of(self, user: str) -> Path:
        """Creates it."""
        if user == LOCAL_USER or not is_a_user_name(user):
            raise InputError(f'A member\'s name has 1 to 200 printable characters, and is not "{LOCAL_USER}".')
        # Two names must not share a folder, even where the file system ignores letter case.
        is_plain = re.fullmatch(r"[a-z0-9][a-z0-9_@-]*(\.[a-z0-9_@-]+)*", user)
        readable = re.sub(r"[^a-z0-9]+", "-", user.lower())[:40]
        name = user if is_plain else f"{readable}+{hashlib.sha256(user.encode()).hexdigest()[:16]}".lstrip("-")
        folder = self.settings.home / Path(self.settings.team.workspaces or "workspaces").expanduser() / name
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        except OSError as error:
            raise InputError(f"A workspace cannot be made: {error.strerror}. Check team.workspaces.") from None
        return folder

    def close(self) -> None:
        for member in self._members.values():
            member.close()
        self.database.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.queue.close()
        await in_thread(self.close)

    def _join(self, user: str) -> Member:
        with self._joining:
            if user not in self._members:
                self._members[user] = self._new_member(user, self.queue, {})
            return self._members[user]

    def _new_member(self, user: str, queue: Queue | None, options: dict[str, Any]) -> Member:
        return Member(self.database, user, queue, workspace=self.workspace_of(user), **self.options | options)


async def work(team: Team, stop: asyncio.Event) -> None:
    """After `stop`, runs get `pool.drain_seconds` to end. Those that do not are left for another worker."""

    async def work_of(user: str) -> UserWork:
        return await (await team.member(user)).user_work()

    with closing(await in_thread(team.operator)) as operator:
        background = Worker(await operator.user_work(), operator.setup.settings, work_of)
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
    for user, thread in await in_thread(team.pending.unattended_runs):
        if thread not in queued:
            await team.queue.put(user, thread, is_under_way=True)
