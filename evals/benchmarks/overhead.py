"""Own time and peak memory beside `create_agent`: python -m forethought.evals.benchmarks.overhead

Both agents get an instant model and one chain of dependent reads, and have every step in SQLite when they answer.
Forethought stores what it has learned after that, so a run is timed twice: to its answer, and with all its work done.
"""

import asyncio
import resource
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from uuid import uuid4

from typing_extensions import TypedDict

from forethought.evals.benchmarks.harness import leave_servers_alone, show_ratio

# Steps in the chain: timed runs, and the target.
CHAINS = {5: (40, 1.5), 50: (10, 0.25)}
MEMORY_TARGET = 1.5
MEASURES = ("clock", "processor", "clock with all work done", "processor with all work done")
REQUEST = "Follow the links from page 0, and say where they end."


class Contender(NamedTuple):
    # Runs the chain in a new thread, and gives the last page that was reached.
    run: Callable[[], Awaitable[int]]
    # Waits for whatever follows the answer.
    settle: Callable[[], Awaitable[None]] = lambda: asyncio.sleep(0)


class Link(TypedDict):
    page: int


async def follow(page: int) -> Link:
    """The page that a page links to."""
    return {"page": page + 1}


# Each agent imports only its own libraries, since they count towards its memory.
@asynccontextmanager
async def forethought(folder: Path, steps: int) -> AsyncIterator[Contender]:
    from forethought import Agent, ScriptedModel, tool

    chain = [(f"s{n}", "follow", {"page": f"${{s{n - 1}.page}}" if n else 0}) for n in range(steps)]
    model, tools = ScriptedModel([]), [tool(effect="read")(follow)]

    async def run() -> int:
        model.replies, model.prompts = [ScriptedModel.plan(*chain), f"They end at page {steps}."], []
        # Worded anew each time, or the plan would be reused and planning left out of the time.
        result = await agent.run(REQUEST.replace("links", f"{uuid4().hex[:8]} links"))
        assert (result.status, result.usage.model_calls) == ("done", 2), result.answer
        return int(result.plan.steps[-1].result["page"])

    async with Agent(model, tools, folder, builtins=False, limits={"plan_steps": steps}, home=folder / "home") as agent:
        yield Contender(run, agent.memory.settle)


@asynccontextmanager
async def create_agent(folder: Path, steps: int) -> AsyncIterator[Contender]:
    import json
    from typing import Any

    from langchain import agents
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    class InstantModel(GenericFakeChatModel):
        def bind_tools(self, *tools: Any, **options: Any) -> Any:
            return self

    model = InstantModel(messages=iter([]))

    async def run() -> int:
        calls = [{"name": "follow", "args": {"page": n}, "id": f"s{n}"} for n in range(steps)]
        model.messages = iter([*(AIMessage("", tool_calls=[call]) for call in calls), f"They end at page {steps}."])
        config: Any = {"configurable": {"thread_id": uuid4().hex}, "recursion_limit": 4 * steps}
        state = await graph.ainvoke({"messages": [{"role": "user", "content": REQUEST}]}, config, durability="sync")
        return int(json.loads(state["messages"][-2].text)["page"])

    async with AsyncSqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        # As Forethought stores a read: it outlives a killed process, and waits for no disk.
        await saver.conn.execute("PRAGMA synchronous=NORMAL")
        graph = agents.create_agent(model, [follow], checkpointer=saver)
        yield Contender(run)


AGENTS = {"forethought": forethought, "create_agent": create_agent}


def _now() -> list[float]:
    return [time.perf_counter(), time.process_time()]


async def timings(folder: Path, steps: int, runs: int) -> dict[str, list[float]]:
    """Each agent's median milliseconds, for each of `MEASURES`."""
    times: dict[str, list[list[float]]] = {name: [] for name in AGENTS}
    async with forethought(folder, steps) as ours, create_agent(folder, steps) as theirs:
        # By turns, so that the machine's load falls on both alike. The first of each loads code, and is left out.
        for _ in range(runs + 1):
            for name, agent in zip(AGENTS, (ours, theirs), strict=True):
                start = _now()
                assert await agent.run() == steps
                answered = _now()
                await agent.settle()
                times[name].append([end - begin for end, begin in zip(answered + _now(), start * 2, strict=True)])
    return {name: [1000 * median(column) for column in zip(*rows[1:], strict=True)] for name, rows in times.items()}


def peak_megabytes(name: str) -> float:
    child = subprocess.run([sys.executable, "-m", __spec__.name, name], check=True, capture_output=True)
    return float(child.stdout)


async def _work_alone(name: str) -> float:
    for steps in CHAINS:
        with TemporaryDirectory() as folder:
            async with AGENTS[name](Path(folder), steps) as agent:
                for _ in range(3):
                    assert await agent.run() == steps
                    await agent.settle()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    # First, because a child's peak starts from the size of its parent.
    show_ratio("peak memory", peak_megabytes("forethought"), peak_megabytes("create_agent"), "MB", MEMORY_TARGET)
    for steps, (runs, target) in CHAINS.items():
        with TemporaryDirectory() as folder:
            medians = asyncio.run(timings(Path(folder), steps, runs))
        for kind, ours, theirs in zip(MEASURES, *medians.values(), strict=True):
            show_ratio(f"chain of {steps}, {kind}", ours, theirs, "ms", target)


if __name__ == "__main__":
    leave_servers_alone()
    if len(sys.argv) > 1:
        print(asyncio.run(_work_alone(sys.argv[1])))
    else:
        main()
