"""Three workers do runs while they are killed and paused at random, and while PostgreSQL restarts once.

Takes the URL of an empty database, the command that restarts its server, and perhaps the number of runs.
"""

import asyncio
import random
import shlex
import sys
import time
from collections import Counter
from dataclasses import dataclass, field

import psutil

from forethought.evals.benchmarks.team.rig import Rig, Run, rig

WORKERS = 3
TAKEOVER_SECONDS = 5
# One run in so many has two sub-tasks.
PARENTS = 10


@dataclass
class Tally:
    blows: Counter[str] = field(default_factory=Counter)
    endings: Counter[str] = field(default_factory=Counter)
    doubts: Counter[str] = field(default_factory=Counter)
    # How many tickets were ordered how often.
    orders: Counter[int] = field(default_factory=Counter)
    taken_over: int = 0


async def measure(database_url: str, restart: list[str], count: int, calm_seconds: float = 6, seed: int = 1) -> Tally:
    tally, tickets = Tally(), [[f"T{n}a", f"T{n}b"] if n % PARENTS == 0 else [f"T{n}"] for n in range(count)]
    async with rig(database_url, 0.2, {"runs": 8, "takeover_seconds": TAKEOVER_SECONDS}) as team:
        workers = [team.start("worker") for _ in range(WORKERS)]
        supervising = asyncio.create_task(_supervise(team, workers))
        async with asyncio.TaskGroup() as group:
            striking = group.create_task(_strike(team, workers, tally, random.Random(seed), calm_seconds))
            group.create_task(_restart(team, restart, count // 3, tally))
            runs = [await team.submit(n, _request_for(own)) for n, own in enumerate(tickets)]
            runs = [await team.rested(n, run) for n, run in enumerate(runs)]
            striking.cancel()
        # A worker that was paused just before its call still makes it, so doubts are settled once all are awake.
        await asyncio.sleep(2)
        for number, run in enumerate(runs):
            tally.endings[(await _settled(team, number, run, tally))["status"]] += 1
        supervising.cancel()
        for member in range(len(team.members)):
            events = await team.ask(member, "GET", "/v1/events?types=run.resumed&follow=false")
            tally.taken_over += events.text.count("taken_over")
        tally.orders.update(team.outside.orders[ticket] for own in tickets for ticket in own)
    return tally


def _request_for(tickets: list[str]) -> str:
    return f"Order {' and '.join(tickets)}." + (" Use sub-tasks." if tickets[1:] else "")


async def _supervise(team: Rig, workers: list[psutil.Popen]) -> None:
    """As systemd would. A worker that starts while the database is away ends too."""
    while True:
        await asyncio.sleep(0.2)
        workers[:] = [worker if worker.poll() is None else team.start("worker") for worker in workers]


async def _strike(team: Rig, workers: list[psutil.Popen], tally: Tally, chance: random.Random, calm: float) -> None:
    async def pause(worker: psutil.Popen, seconds: float) -> None:
        worker.suspend()
        try:
            await asyncio.sleep(seconds)
        finally:
            if worker.poll() is None:
                worker.resume()

    while not team.outside.orders:
        await asyncio.sleep(0.1)
    async with asyncio.TaskGroup() as pauses:
        while True:
            await asyncio.sleep(chance.uniform(0, 2 * calm))
            place, blow = chance.randrange(WORKERS), chance.choice(["killed", "paused", "paused past a takeover"])
            if workers[place].poll() is not None:
                continue
            tally.blows[blow] += 1
            if blow == "killed":
                workers[place].kill()
            else:
                pauses.create_task(pause(workers[place], TAKEOVER_SECONDS * (0.4 if blow == "paused" else 2)))


async def _restart(team: Rig, command: list[str], after_orders: int, tally: Tally) -> None:
    while len(team.outside.orders) < after_orders:
        await asyncio.sleep(0.05)
    if await (await asyncio.create_subprocess_exec(*command)).wait():
        raise RuntimeError("PostgreSQL did not restart.")
    tally.blows["PostgreSQL restarted"] += 1


async def _settled(team: Rig, member: int, run: Run, tally: Tally) -> Run:
    """As a person would, by asking the shop."""
    while run["status"] == "waiting":
        decisions = []
        for ask in run["pending"]:
            if ask["kind"] != "in_doubt":
                return run
            has_happened = team.outside.orders[ask["args"]["ticket"]] > 0
            tally.doubts["had happened" if has_happened else "had not"] += 1
            decisions.append({"step": ask["step"], "action": "answer" if has_happened else "approve", "text": "placed"})
        body = {"decisions": decisions, "as_of": run["as_of"]}
        reply = await team.ask(member, "POST", f"/v1/threads/{run['thread_id']}/resume", json=body)
        run = await team.rested(member, reply.json())
    return run


if __name__ == "__main__":
    started = time.monotonic()
    found = asyncio.run(measure(sys.argv[1], shlex.split(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 1000))
    print(f"In {time.monotonic() - started:.0f} s: {dict(found.blows)}. Runs taken over: {found.taken_over}.")
    print(f"Doubts: {dict(found.doubts)}. Runs: {dict(found.endings)}.")
    print(f"Tickets, by how often the shop got them: {dict(found.orders)}.")
    sys.exit(set(found.endings) != {"done"} or set(found.orders) != {1})
