"""What one worker holds, what a second adds, and what a run costs the database.

Takes the name of a measure and the URL of an empty database, on a PostgreSQL on this machine that nothing else uses.
"""

import asyncio
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from sqlalchemy import NullPool, create_engine, make_url

from forethought.evals.benchmarks.harness import show_ratio
from forethought.evals.benchmarks.team.rig import MEMBERS, rig

# PostgreSQL's counters lag by up to so long.
REPORTING_SECONDS = 11
_COUNTERS = """
    SELECT xact_commit + xact_rollback AS transactions, tup_inserted + tup_updated + tup_deleted AS "rows written",
        (pg_current_wal_lsn() - '0/0') / 1000 AS "kB of WAL", pg_database_size(datname) / 1000 AS "kB stored"
    FROM pg_stat_database WHERE datname = current_database()
"""


async def concurrency(database_url: str, count: int = 200, model_seconds: float = 30) -> None:
    async with rig(database_url, 0, {"runs": count}) as team:
        worker = team.start("worker")
        await team.run_all("W", MEMBERS)
        idle = peak = worker.memory_info().rss / 1e6
        team.outside.model_seconds, team.outside.most_calls_at_once = model_seconds, 0
        running, started, spent = asyncio.create_task(team.run_all("T", count)), time.monotonic(), _seconds_of(worker)
        while not (await asyncio.wait([running], timeout=0.5))[0]:
            peak = max(peak, worker.memory_info().rss / 1e6)
        running.result()
        seconds = time.monotonic() - started
        print(f"model calls at once: {team.outside.most_calls_at_once} (target {count})")
        print(f"memory: {(peak - idle) / count:.2f} MB a run ({peak:.0f} MB at the peak, {idle:.0f} MB idle)")
        print(f"all done in {seconds:.0f} s, with {(_seconds_of(worker) - spent) / seconds:.2f} of a core")


async def scaling(database_url: str, count: int = 96, model_seconds: float = 2, slots: int = 4) -> None:
    rates = []
    async with rig(database_url, model_seconds, {"runs": slots}) as team:
        for workers in (1, 2):
            team.start("worker")
            await team.until_workers(workers)
            await team.run_all(f"W{workers}x", 2 * MEMBERS)
            started = time.monotonic()
            await team.run_all(f"T{workers}x", count)
            rates.append(count / (time.monotonic() - started))
    show_ratio("two workers / one", rates[1], rates[0], "runs a second", 1.8)


async def load(database_url: str, count: int = 300, idle_seconds: float = 30) -> None:
    async with rig(database_url, 0.2, {"runs": 8}) as team:
        worker = team.start("worker")
        await team.run_all("W", MEMBERS)
        await asyncio.sleep(REPORTING_SECONDS)
        processes = {"the worker": worker, "the server": team.server}
        with _used(database_url, processes) as resting:
            await asyncio.sleep(idle_seconds)
        with _used(database_url, processes) as working:
            await team.run_all("T", count)
            await asyncio.sleep(REPORTING_SECONDS)
    for name in (name for name in working if name != "seconds"):
        idle = resting[name] / resting["seconds"]
        print(f"{name}: {(working[name] - idle * working['seconds']) / count:.1f} a run, {idle:.1f} an idle second")


@contextmanager
def _used(database_url: str, processes: Mapping[str, psutil.Process]) -> Iterator[dict[str, float]]:
    engine = create_engine(make_url(database_url).set(drivername="postgresql+psycopg"), poolclass=NullPool)

    def read() -> dict[str, float]:
        with engine.connect() as connection:
            counters = {
                name: float(value) for name, value in connection.exec_driver_sql(_COUNTERS).mappings().one().items()
            }
            folder = Path(connection.exec_driver_sql("SHOW data_directory").scalar_one())
        server = psutil.Process(int((folder / "postmaster.pid").read_text(encoding="utf-8").split()[0]))
        spent = {"PostgreSQL": sum(map(_seconds_of, [server, *server.children()]))}
        spent |= {name: _seconds_of(process) for name, process in processes.items()}
        return (
            counters | {f"ms of CPU in {name}": 1000 * s for name, s in spent.items()} | {"seconds": time.monotonic()}
        )

    before, used = read(), dict[str, float]()
    yield used
    used.update((name, value - before[name]) for name, value in read().items())


def _seconds_of(process: psutil.Process) -> float:
    """With those of its children that have ended."""
    with suppress(psutil.NoSuchProcess):
        return float(sum(process.cpu_times()[:4]))
    return 0


if __name__ == "__main__":
    measures = {"concurrency": concurrency, "scaling": scaling, "load": load}
    asyncio.run(measures[sys.argv[1]](sys.argv[2]))
