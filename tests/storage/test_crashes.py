"""A crash is stood in for by failing every write from some point on, and each point is tried in turn."""

import itertools
import re

import pytest

from forethought import Decision, InputError, ThreadBusy
from forethought.storage.threads import Lease
from tests.execution.kit import Bank, agent_for, plan, statuses


@pytest.fixture
def writes_left(monkeypatch):
    left, verify = [float("inf")], Lease.verify

    def counted(lease, rows):
        left[0] -= 1
        verify(lease, rows if left[0] >= 0 else 0)

    monkeypatch.setattr(Lease, "verify", counted)
    return left


def reply(prompt):
    return (
        "Paid."
        if re.search("gave: (paid|It is done)", prompt)
        else plan(("who", "look", {"at": "ann"}), ("pay", "pay", {"to": "${who}"}))
    )


async def finish(agent, bank, thread):
    """Through an approval and a limit. A limit of one call stops the run before its answer."""
    try:
        result = await agent.threads.result(thread)
    except InputError:
        result = await agent.run("Pay Ann.", thread)
    for _ in range(4):
        action = "answer" if bank.paid else "approve"
        decisions = [Decision(action=action, steps=[ask.step]) for ask in result.pending]
        result = await agent.resume(thread, *decisions, limits={"model_calls": 9} if result.halt else None)
        assert result.status != "running"
    return result


async def test_a_run_finishes_with_one_effect_whichever_write_was_its_last(workspace, writes_left):
    bank = Bank()
    async with agent_for(workspace, bank.tools, [reply] * 999, builtins=False, limits={"model_calls": 1}) as agent:
        for writes in itertools.count():
            bank.paid.clear()
            writes_left[0] = writes
            try:
                await finish(agent, bank, f"t{writes}")
                break
            except ThreadBusy:
                writes_left[0] = float("inf")
            result = await finish(agent, bank, f"t{writes}")
            assert (result.status, result.answer, bank.paid) == ("done", "Paid.", ["ann"]), writes
            assert statuses(result) == {"who": "done", "pay": "done"}
    assert writes > 10
