"""Writes a home for a release to keep: `python -m tests.stored_home.writing tests/stored_home/release_N`."""

import asyncio
import multiprocessing
import os
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from forethought import Agent, Decision, ScriptedModel, tool

plan, answer = ScriptedModel.plan, ScriptedModel.answer

# A run stores its workspace, and this one is on every machine.
WORKSPACE = "/"
HOST = "elsewhere"
CONFIG = "limits:\n  parallel_steps: 3\nmemory:\n  by_meaning: false\n"
POLICY = "rules:\n  - action: deny\n    tool: shell\n"


def bank(paid, on_pay=lambda: None):
    @tool(effect="read")
    def get_bill(bill_id: str) -> dict:
        """A bill's amount."""
        return {"amount": int(bill_id[1:])}

    @tool(effect="write")
    def pay(bill_id: str, amount: int) -> dict:
        """Pay a bill."""
        paid.append((bill_id, amount))
        on_pay()
        return {"receipt": f"R-{bill_id}"}

    return [get_bill, pay]


def paying(bill):
    return plan(("bill", "get_bill", {"bill_id": bill}), ("pay", "pay", {"bill_id": bill, "amount": "${bill.amount}"}))


def agent_in(home, model, on_pay=lambda: None):
    socket.gethostname = lambda: HOST
    return Agent(model, bank([], on_pay), WORKSPACE, home=home, builtins=False)


def die_while_paying(home, thread, bill):
    def run():
        agent = agent_in(home, ScriptedModel([paying(bill)]), on_pay=lambda: os._exit(0))
        agent.run_sync(f"Pay bill {bill}.", thread=thread, yes=True)

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()


async def fill(home):
    notes = ScriptedModel([ScriptedModel.facts(("I", "lives in", "Ghent"))])
    looking = plan(("bill", "get_bill", {"bill_id": "B10"}))
    replies = [answer("Noted."), looking, "Bill B10 is for 10.", paying("B20"), "I paid 20.", paying("B30")]
    async with agent_in(home, ScriptedModel(replies, note_taker=notes)) as agent:
        await agent.memory.add("The spare key is under the blue pot.")
        await agent.memory.set_preference("language", "Dutch")
        await agent.run("I live in Ghent.", "told")
        await agent.memory.settle()
        await agent.run("How much is bill B10?", "finished")
        await agent.feedback.give("finished", rating="up")
        await agent.run("Pay bill B20.", "granted")
        await agent.resume("granted", Decision(action="allow"))
        await agent.run("Settle bill B30 today.", "waiting")
        await agent.resume("in-doubt")
    async with Agent(ScriptedModel([answer("Good morning.")]), workspace=WORKSPACE, home=home) as agent:
        await agent.schedules.add("morning", "Greet me.", cron="0 7 * * mon-fri", timezone="Europe/Brussels")
        await agent.schedules.run_now("morning")


def write(home):
    home.mkdir()
    (home / "config.yaml").write_text(CONFIG)
    (home / "policy.yaml").write_text(POLICY)
    die_while_paying(home, "in-doubt", "B40")
    die_while_paying(home, "crashed", "B50")
    asyncio.run(fill(home))
    with closing(sqlite3.connect(home / "forethought.db")) as database:
        database.execute("VACUUM")
    for lock in home.rglob("*.lock"):
        lock.unlink()


if __name__ == "__main__":
    write(Path(sys.argv[1]).resolve())
