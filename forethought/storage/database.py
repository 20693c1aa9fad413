"""One SQLite file that many threads and processes share."""

import asyncio
import sqlite3
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ParamSpec, TypeVar

from filelock import FileLock
from sqlalchemy import Connection, create_engine, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DatabaseError

from forethought.errors import InputError
from forethought.storage.tables import REVISION

BUSY_SECONDS = 60
# Alembic keeps the migration under way in globals, so two databases of one process take turns.
_ALEMBIC = threading.Lock()

P = ParamSpec("P")
T = TypeVar("T")


async def in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run blocking work to its end even when cancelled, so that no write lands after the clean-up."""
    return await to_the_end(asyncio.to_thread(work, *args, **kwargs))


async def to_the_end(work: Awaitable[T]) -> T:
    """However often the caller is cancelled, it learns of that only once the work has ended."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        await asyncio.gather(task, return_exceptions=True)
        raise


def database_path(home: Path, url: str | None) -> Path:
    if url is None:
        return home / "forethought.db"
    try:
        parsed = make_url(url)
    except ArgumentError:
        parsed = None
    if not parsed or parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise InputError("FORETHOUGHT_DATABASE_URL must name a SQLite file, as in sqlite:////data/forethought.db.")
    return Path(str(parsed.database))


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Writers of one process queue here, since SQLite's own wait is a series of sleeps.
        self.write_lock = threading.Lock()
        self._engine = create_engine(f"sqlite:///{path}", creator=self.connect, max_overflow=-1)
        try:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._migrate()
        except (OSError, DatabaseError) as error:
            cause = getattr(error, "orig", error)
            raise InputError(f"The database {path} cannot be opened: {cause}. Check FORETHOUGHT_HOME.") from error

    def connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA synchronous=NORMAL")
        # SQLite's own knows only ASCII, so a search would tell "École" from "école".
        connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)
        return connection

    def read(self) -> Connection:
        return self._engine.connect()

    @contextmanager
    def write(self, durable: bool = False) -> Iterator[Connection]:
        """Every commit outlives a killed process. A `durable` one outlives a power cut too."""
        with self.write_lock, self._engine.connect() as connection:
            driver = connection.connection.driver_connection
            assert driver is not None
            driver.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
            # Take the lock first: a read that later turns into a write fails without waiting.
            driver.execute("BEGIN IMMEDIATE")
            with connection.begin():
                yield connection

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        with FileLock(f"{self.path}.lock"):
            with self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                versioned = inspect(connection).has_table("alembic_version")
                revision = connection.scalar(text("SELECT version_num FROM alembic_version")) if versioned else ""
            if revision > REVISION:
                raise InputError(f"{self.path} was written by a newer Forethought. Upgrade to open it.")
            if revision == REVISION:
                return
            from alembic import command
            from alembic.config import Config

            with _ALEMBIC, self.write() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", "forethought.storage:migrations")
                command.upgrade(config, "head")
