"""A run of 500 rounds in a small context, killed three times: python -m forethought.evals.benchmarks.long_run

The model is a script that knows only its prompt, so a compaction that lost its place would repeat or skip an effect.
"""

import asyncio
import json
import multiprocessing
import os
import re
import signal
import sys
import time
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from forethought import Agent, Decision, ScriptedModel, tool
from forethought.evals.benchmarks.harness import leave_servers_alone, show_ratio

CONSTRAINT = "Never touch the parcels of bay 7."
CONTEXT_TOKENS = 32_000
MB = 1_000_000


def _append(file: Path, row: Any) -> None:
    with file.open("a", encoding="utf-8") as out:
        print(json.dumps(row), file=out)


def _rows(file: Path) -> list[Any]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def _work(folder: Path, rounds: int, kill: tuple[str, int] | None, context_tokens: int = CONTEXT_TOKENS) -> None:
    """`kill` is where this process dies, and from which round on."""
    process = psutil.Process()

    def die_if(place: str, number: int) -> None:
        if kill and place == kill[0] and number >= kill[1]:
            os.kill(os.getpid(), signal.SIGKILL)

    @tool(effect="external")
    def ship(parcel: int) -> str:
        """Ship a parcel."""
        _append(folder / "effects", parcel)
        die_if("effect", parcel)
        return f"Shipped {parcel}.\n" + "".join(f"Scan {scan} of parcel {parcel}: in transit.\n" for scan in range(60))

    def reply(prompt: str) -> Any:
        shipped = max(map(int, re.findall(r"Shipped (\d+)\.", prompt)), default=0)
        is_summary = prompt.endswith("The notes, brought up to date:")
        seen = {"shipped": shipped, "is_summary": is_summary, "holds": CONSTRAINT in prompt, "size": len(prompt)}
        now = {"process": process.pid, "at": time.perf_counter(), "memory": process.memory_info().rss / MB}
        _append(folder / "prompts", seen | now)
        die_if("summary" if is_summary else "reply", shipped)
        # It keeps every prompt, which a real model does not.
        model.prompts.clear()
        model.replies.append(reply)
        if is_summary:
            return f"Done: Shipped {shipped}."
        return ScriptedModel.calls(("ship", {"parcel": shipped + 1})) if shipped < rounds else "All are shipped."

    async def run() -> None:
        settings = {"context_tokens": context_tokens}
        async with Agent(model, [ship], folder, home=folder / "home", model_settings=settings, memory=False) as agent:
            if not await agent.threads.find():
                result = await agent.run(f"Ship parcels 1 to {rounds}, one at a time. {CONSTRAINT}", "t", yes=True)
            elif (result := await agent.resume("t")).pending:
                # What a person does with a step in doubt: look, and say that it has happened.
                happened = Decision(action="answer", text=f"Shipped {_rows(folder / 'effects')[-1]}.")
                result = await agent.resume("t", happened)
            handles = Counter(
                bool(event.data["summarised"])
                for event in await agent.threads.events("t")
                if event.type == "context.compacted"
            )
            _append(folder / "end", {"status": result.status, "summaries": handles[True], "handles": handles[False]})

    model = ScriptedModel([reply])
    asyncio.run(run())


def measure(rounds: int, kills: Sequence[tuple[str, int]], context_tokens: int = CONTEXT_TOKENS) -> dict[str, Any]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        codes = []
        for kill in [*kills, None]:
            child = multiprocessing.get_context("spawn").Process(
                target=_work, args=(folder, rounds, kill, context_tokens)
            )
            child.start()
            child.join()
            codes.append(child.exitcode)
        found = {"prompts": _rows(folder / "prompts"), "effects": _rows(folder / "effects")}
        home = sum(file.stat().st_size for file in (folder / "home").rglob("*") if file.is_file()) / MB
        return {**found, **_rows(folder / "end")[-1], "kills": codes.count(-signal.SIGKILL), "home": home}


def _cost(prompts: list[dict[str, Any]], first: int, last: int) -> tuple[float, float]:
    """The mean milliseconds of these rounds, compactions included, and the most memory."""
    own = [one for one in prompts if first <= one["shipped"] <= last and not one["is_summary"]]
    pairs = pairwise(own)
    seconds = [after["at"] - before["at"] for before, after in pairs if before["process"] == after["process"]]
    return 1000 * mean(seconds), max(one["memory"] for one in own)


def main(rounds: int) -> None:
    span, once = rounds // 5, list(range(1, rounds + 1))
    killed = [("effect", rounds * 3 // 10), ("summary", rounds * 4 // 10), ("reply", rounds * 3 // 4)]
    # A new process starts with less memory, so a run that is never killed is measured too.
    for name, kills in {"killed": killed, "never killed": []}.items():
        run = measure(rounds, kills)
        prompts = run["prompts"]
        print(
            f"{name}: {run['status']} after {run['kills']} kills; "
            f"each effect once and in order: {run['effects'] == once}; "
            f"the constraint is in {sum(one['holds'] for one in prompts)} of {len(prompts)} prompts, the longest of "
            f"{max(one['size'] for one in prompts):,} characters; {run['handles']} compactions by handles and "
            f"{run['summaries']} by a summary; the home has {run['home']:.0f} MB"
        )
        first, last = _cost(prompts, 1, span), _cost(prompts, rounds - span + 1, rounds)
        show_ratio(f"{name}, time of the last {span} rounds to the first", last[0], first[0], "ms", 1.5)
        show_ratio(f"{name}, memory", last[1], first[1], "MB", 1.5)


if __name__ == "__main__":
    leave_servers_alone()
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
