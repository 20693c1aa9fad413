"""Kills real processes in the middle of plans that append to a file, and resumes until each plan is done."""

import asyncio
import random
import signal
import time

from forethought import Decision, InputError, tool
from forethought.state.ledger import Entry
from tests.execution.kit import agent_for, allowing, plan_file, step, written
from tests.execution.processes import PATIENCE, forks, start, wait_for, working_in


def survive_kills(folder, kills, protected=True):
    """Raises AssertionError unless every effect of every plan happened exactly once. Gives the doubts settled."""
    seed = 0
    doubts = []
    while kills > 0:
        chance = random.Random(seed := seed + 1)
        workspace = folder / str(seed) / "workspace"
        workspace.mkdir(parents=True)
        (workspace / "log").touch()
        steps, lines = _random_plan(chance)
        how = {"steps": steps, "by_model": seed % 4 == 0, "asks": seed % 3 == 0, "protected": protected}
        for _ in range(min(chance.randint(1, 3), kills)):
            kills -= _attempt(workspace, how, doubts, chance.randint(1, 12 + 4 * len(lines)), chance.random() / 100)
        _attempt(workspace, how, doubts)
        found = (workspace / "log").read_text().split()
        assert sorted(found) == sorted(lines), f"Seed {seed}: not every effect happened exactly once."
    return doubts


def _random_plan(chance):
    items = [f"item{number}" for number in range(chance.randint(3, 8))]
    steps = [step("items", "numbered", {"count": len(items)})]
    steps.append(step("each", "append", {"line": "${item}"}, for_each="${items}"))
    for number in range(chance.randint(3, 6)):
        after = chance.sample([earlier["id"] for earlier in steps], chance.randint(0, 2))
        line = f"line{number}"
        call = ("shell", {"command": f"echo {line} >> log"}) if chance.random() < 0.25 else ("append", {"line": line})
        steps.append(step(line, *call, after=after))
    return steps, [*items, *(one["id"] for one in steps[2:])]


def _attempt(workspace, how, doubts, kill_at=None, delay=0):
    """The kill comes `delay` after the process's `kill_at`th sign of life. Gives whether it landed."""
    signs, sender = forks.Pipe(duplex=False)
    process = start(_drive, workspace, how, sender)
    sender.close()
    seen = 0
    try:
        while seen != kill_at and signs.poll(PATIENCE):
            seen += 1
            if (sign := signs.recv()) in ("happened", "run again"):
                doubts.append(sign)
        time.sleep(delay)
        process.kill()
    except EOFError:
        pass
    process.join(PATIENCE)
    assert process.exitcode in (0, -signal.SIGKILL if kill_at else 0), "The run did not finish."
    # A person, too, would let a command end before looking at what it did.
    wait_for(lambda: not working_in(workspace))
    return process.exitcode != 0


def _drive(workspace, how, signs):
    if not how["protected"]:
        Entry.cut_short = lambda entry, cause, at: entry.change(status="pending")
    asyncio.run(_finish(workspace, how, signs))


async def _finish(workspace, how, signs):
    log = workspace / "log"

    @tool(effect="write")
    async def append(line: str) -> str:
        await asyncio.sleep(0.01)
        with log.open("a") as file:
            file.write(f"{line}\n")
        signs.send("appended")
        await asyncio.sleep(0.01)
        return line

    @tool(effect="read")
    def numbered(count: int) -> list[str]:
        return [f"item{number}" for number in range(count)]

    def reply(prompt):
        steps = [dict(one) for one in how["steps"]]
        steps[1]["inputs"] = steps[1].pop("args")
        return "Done." if "items gave: " in prompt else written(*steps, independent=len(steps) % 2 == 0)

    def decide(ask):
        if ask.kind == "approval":
            return Decision(action="approve", steps=[ask.step])
        happened = ask.args.get("line", ask.step) in log.read_text().split()
        signs.send("happened" if happened else "run again")
        return Decision(action="answer" if happened else "approve", steps=[ask.step])

    options = {"policy": None if how["asks"] else allowing("append", "shell"), "limits": {"parallel_steps": 3}}
    # Each seed has the same request, and a plan of its own.
    options["learning"] = {"plans": False}
    watch = {"on_event": lambda event: signs.send(event.type)}
    async with agent_for(workspace, [append, numbered], [reply] * 2, **options) as agent:
        thread = workspace.parent.name
        try:
            result = await agent.threads.result(thread)
        except InputError:
            work = {"request": "Fill the log."} if how["by_model"] else {"plan": plan_file(workspace, *how["steps"])}
            result = await agent.run(thread=thread, **work, **watch)
        while result.status in ("interrupted", "waiting"):
            result = await agent.resume(thread, *map(decide, result.pending), **watch)
    assert result.status == "done", result
