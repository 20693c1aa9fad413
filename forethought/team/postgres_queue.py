"""The queue on PostgreSQL, which is Procrastinate's."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import inspect, text

from forethought.background.worker import drain, end, repeat
from forethought.config.settings import PoolSettings
from forethought.errors import StorageUnavailable, needing
from forethought.storage.backends import CONNECT_SECONDS, Postgres
from forethought.storage.checkpoint_stores import driver_of
from forethought.storage.database import Database
from forethought.system.threads import in_thread
from forethought.team.queues import Advance

with needing("postgres", "PostgreSQL"):
    from procrastinate import App, JobContext, PsycopgConnector
    from procrastinate.exceptions import AlreadyEnqueued, ConnectorException
    from procrastinate.jobs import Status
    from procrastinate.manager import JobManager
    from psycopg import AsyncConnection
    from psycopg.errors import RaiseException

CONNECTIONS = 3
# A job that waits for its thread's lock is announced by nothing when that is free.
POLL_SECONDS = 0.5

_THREADS = text("SELECT lock FROM procrastinate_jobs WHERE status IN ('todo', 'doing')")


class PostgresQueue:
    def __init__(self, database: Database, server: Postgres) -> None:
        """It blocks."""
        self._database = database
        connector = PsycopgConnector(
            conninfo=server.dsn, configure=_commit_at_once, timeout=CONNECT_SECONDS, min_size=1, max_size=CONNECTIONS
        )
        self._app = App(connector=connector)
        self._app.job_manager = _Jobs(connector)
        self._task = self._app.task(name="advance", pass_context=True)(self._do)
        self._opening = asyncio.Lock()
        self._jobs: set[asyncio.Task[None]] = set()
        self._done: set[int | None] = set()
        self._done_earlier: set[int | None] = set()
        with server.setting_up(), database.read() as connection:
            if not inspect(connection).has_table("procrastinate_jobs"):
                driver_of(connection).execute(self._app.schema_manager.get_schema())

    async def put(self, user: str, thread: str, is_under_way: bool = False) -> None:
        job = self._task.configure(lock=thread, queueing_lock=thread, priority=int(is_under_way))
        with _as_an_outage(), suppress(AlreadyEnqueued):
            await self._open()
            await job.defer_async(user=user, thread=thread)

    async def threads(self) -> set[str]:
        def read() -> set[str]:
            with self._database.read() as connection:
                return set(connection.scalars(_THREADS))

        return await in_thread(read)

    async def work(self, advance: Advance, pool: PoolSettings, stop: asyncio.Event) -> None:
        self._advance, self._room = advance, asyncio.Semaphore(pool.runs)
        beat = self._database.beat_seconds
        freeing = asyncio.create_task(repeat("free stalled jobs", lambda: self._free(pool.takeover_seconds), beat))
        taking = asyncio.create_task(repeat("take jobs", lambda: self._take_jobs(pool, beat), POLL_SECONDS))
        try:
            await stop.wait()
            await end([taking])
            await drain(self._jobs, pool.drain_seconds)
        finally:
            await end([taking, freeing, *self._jobs])

    async def close(self) -> None:
        await self._app.close_async()

    async def _open(self) -> None:
        async with self._opening:
            try:
                await self._app.open_async()
            except BaseException:
                # A pool that failed to open would be kept, and never work.
                await self._app.close_async()
                raise

    async def _take_jobs(self, pool: PoolSettings, beat: float) -> None:
        """Procrastinate's worker stops at its first error, such as a restart of the database."""
        with _as_an_outage():
            await self._open()
            await self._app.run_worker_async(
                concurrency=pool.runs,
                delete_jobs="always",
                fetch_job_polling_interval=POLL_SECONDS,
                install_signal_handlers=False,
                shutdown_graceful_timeout=0,
                stalled_worker_timeout=pool.takeover_seconds,
                update_heartbeat_interval=beat,
            )

    async def _do(self, context: JobContext, user: str, thread: str) -> None:
        """The run outlives a worker that stops, since to cut it short would put its effects in doubt."""
        try:
            await self._room.acquire()
            self._jobs.add(job := asyncio.ensure_future(self._advance(user, thread)))
            job.add_done_callback(self._jobs.discard)
            job.add_done_callback(lambda _: self._room.release())
            await asyncio.shield(job)
        finally:
            self._done.add(context.job.id)

    async def _free(self, silence: float) -> None:
        """Unlocks the threads of silent workers, and those of our own jobs whose end could not be stored."""
        jobs = self._app.job_manager
        with _as_an_outage():
            await self._open()
            stalled = [*await jobs.get_stalled_jobs(seconds_since_heartbeat=silence)]
            if self._done_earlier:
                stalled += [job for job in await jobs.list_jobs_async(status="doing") if job.id in self._done_earlier]
            for job in stalled:
                await jobs.finish_job(job, Status.FAILED, delete_job=True)
        self._done_earlier, self._done = self._done, set()


class _Jobs(JobManager):
    async def finish_job_by_id_async(self, job_id: int, status: Status, delete_job: bool) -> None:
        """A job may be gone: any worker deletes those of one that is silent."""
        try:
            await super().finish_job_by_id_async(job_id, status, delete_job)
        except ConnectorException as error:
            if not isinstance(error.__cause__, RaiseException):
                raise


async def _commit_at_once(connection: AsyncConnection) -> None:
    """So that a process that is paused holds no row of the queue."""
    await connection.set_autocommit(True)


@contextmanager
def _as_an_outage() -> Iterator[None]:
    try:
        yield
    except ConnectorException as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise StorageUnavailable(f"The queue cannot be used: {cause}.") from error
