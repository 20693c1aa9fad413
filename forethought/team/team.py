"""`Team`: one process's agents for all the users of a database."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from forethought.agent.agent import Agent
from forethought.config.loading import load_settings
from forethought.config.settings import LOCAL_USER, Settings
from forethought.errors import InputError
from forethought.runtime.records import Records
from forethought.storage.database import locate, open_database
from forethought.storage.keys import Keys, is_a_user_name
from forethought.storage.servers import Postgres
from forethought.system.threads import in_thread
from forethought.team.member import Member
from forethought.team.queues import LocalQueue, Queue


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
        self.keys = Keys(self.database)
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
        return Member(self, user, queued=False, **options)

    def operator(self) -> Agent:
        """The agent of whoever has the home, on the same connections."""
        return _Operator(self)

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
                self._members[user] = Member(self, user)
            return self._members[user]


class _Operator(Agent):
    def __init__(self, team: Team) -> None:
        super().__init__(**team.options)
        self._team = team

    def _new_records(self) -> Records:
        return Records(self.settings, LOCAL_USER, self._team.database)
