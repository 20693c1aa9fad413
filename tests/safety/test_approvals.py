"""What a person can say at the gate. Each `forethought` call is a process of its own."""

import json

import pytest

from forethought import Decision, InputError, ScriptedModel, tool
from tests.execution.kit import ALLOW, APPROVE, Bank, agent_for, pending, plan, plan_file, statuses, step
from tests.execution.processes import forethought

PAY = ("pay", "pay", {"to": "ann"})


def write(name, **fields):
    return step(name, "write_file", {"path": name, "content": "planned"}, **fields)


def run(workspace, *steps, thread="t"):
    path = plan_file(workspace, *steps)
    return forethought(workspace, "run", "--plan", path, "--workspace", workspace, "--thread", thread, "--json")


def files_in(workspace):
    return {file.name: file.read_text() for file in workspace.iterdir()}


def test_of_two_parallel_steps_one_is_approved_and_the_other_rejected(workspace):
    asked = run(workspace, write("a"), write("b"), step("then", "read_file", {"path": "${b.path}"}))
    assert (asked.code, [ask["step"] for ask in asked.json["pending"]], files_in(workspace)) == (3, ["a", "b"], {})
    assert forethought(workspace, "resume", "t", "--approve", "--step", "a").code == 3
    ended = forethought(workspace, "resume", "t", "--reject", "--step", "b", "--reason", "Not b.", "--json")
    assert (ended.code, ended.json["status"], files_in(workspace)) == (1, "refused", {"a": "planned"})
    assert [one["status"] for one in ended.json["plan"]["steps"]] == ["done", "denied", "skipped"]
    assert "Not b." in ended.json["answer"]


def test_edited_arguments_run_in_place_of_the_planned_ones_once_they_fit_the_tool(workspace):
    run(workspace, write("a"))
    misspelt = forethought(workspace, "resume", "t", "--edit", json.dumps({"contents": "mine"}))
    assert (misspelt.code, files_in(workspace)) == (2, {})
    assert "contents" in misspelt.stderr
    assert forethought(workspace, "resume", "t", "--edit", json.dumps({"content": "mine ${a}"})).code == 0
    assert files_in(workspace) == {"a": "mine ${a}"}


def test_allowing_covers_later_turns_of_that_thread_and_no_other_thread_or_tool(workspace):
    run(workspace, write("a"))
    assert forethought(workspace, "resume", "t", "--allow").code == 0
    assert run(workspace, write("b")).code == 0
    assert run(workspace, write("c"), thread="other").code == 3
    assert run(workspace, step("d", "shell", {"command": "touch d"})).code == 3
    assert set(files_in(workspace)) == {"a", "b"}


async def test_the_replanner_reads_why_a_step_was_rejected_and_its_new_step_asks(workspace):
    bank = Bank()
    async with agent_for(workspace, bank.tools, [plan(PAY)]) as agent:
        await agent.run("Pay the plumber.", "t")
    model = ScriptedModel([plan(("other", "pay", {"to": "bob"})), "Paid Bob."])
    async with agent_for(workspace, bank.tools, model) as agent:
        result = await agent.resume("t", Decision(action="reject", text="The plumber is Bob."))
        assert "The plumber is Bob." in model.prompts[0]
        assert (pending(result), bank.paid) == ({"other": "approval"}, [])
        result = await agent.resume("t", APPROVE)
    assert (result.status, bank.paid) == ("done", ["bob"])


async def test_a_sibling_that_finished_while_a_step_waited_does_not_run_again(workspace):
    bank = Bank()
    steps = [step(*PAY), step("who", "look", {"at": "bob"}), step("late", "pay", {"to": "${who}"})]
    async with agent_for(workspace, bank.tools) as agent:
        assert pending(await agent.run(thread="t", plan=plan_file(workspace, *steps))) == {"pay": "approval"}
        assert bank.looked == []
        assert statuses(await agent.resume("t", APPROVE)) == {"pay": "done", "who": "done", "late": "waiting"}
    async with agent_for(workspace, bank.tools) as agent:
        assert (await agent.resume("t", APPROVE)).status == "done"
    assert (bank.paid, bank.looked) == (["ann", "bob"], ["bob"])


async def test_an_approval_covers_neither_another_item_nor_the_fallback_nor_the_next_turn(workspace):
    steps = [step("each", "shell", {"command": "test ${item} = a"}, for_each=["a", "b"])]
    steps[0]["fallback"] = {"tool": "shell", "args": {"command": "touch fallen"}}
    path = plan_file(workspace, *steps)
    async with agent_for(workspace) as agent:
        await agent.run(thread="t", plan=path)
        assert list(pending(await agent.resume("t", Decision(action="approve", steps=["each[0]"])))) == ["each[1]"]
        assert list(pending(await agent.resume("t", APPROVE))) == ["each[1]/fallback"]
        await agent.cancel("t")
        assert list(pending(await agent.run(thread="t", plan=path))) == ["each[0]", "each[1]"]
    assert files_in(workspace) == {}


async def test_an_edit_cannot_reach_what_is_denied(workspace):
    async with agent_for(workspace) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, write("a")))
        result = await agent.resume("t", Decision(action="approve", args={"path": "../outside"}))
    assert (result.status, (workspace.parent / "outside").exists()) == ("refused", False)


async def test_a_referenced_value_stays_data_when_another_argument_of_its_command_is_edited(workspace):
    (workspace / "note").write_text(text := 'it\'s "$(touch ran)"; `touch ran`')
    steps = [step("note", "read_file", {"path": "note"}), step("say", "shell", {"command": 'echo "${note.text}"'})]
    async with agent_for(workspace) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, *steps))
        result = await agent.resume("t", Decision(action="approve", args={"check": False}))
    assert (result.plan.steps[1].result["stdout"], list(files_in(workspace))) == (f"{text}\n", ["note"])


async def test_a_ban_that_is_written_while_a_run_waits_beats_the_approval(workspace, home):
    bank = Bank()
    async with agent_for(workspace, bank.tools) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, step(*PAY)))
        (home / "policy.yaml").write_text("rules: [{action: deny, tool: pay}]")
        assert ((await agent.resume("t", ALLOW)).status, bank.paid) == ("refused", [])


async def test_one_faulty_decision_undoes_those_given_with_it(workspace):
    async with agent_for(workspace) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, write("a"), write("b")))
        with pytest.raises(InputError, match='"c" is not waiting'):
            await agent.resume("t", Decision(action="allow", steps=["a"]), Decision(action="reject", steps=["c"]))
        assert list(pending(await agent.resume("t"))) == ["a", "b"]


async def test_yes_covers_marked_effects_and_lasts_through_a_resume_but_not_into_the_next_turn(workspace):
    (workspace / "payee").write_text("ann")
    bank, ask = Bank(), step("ask", "ask_user", {"question": "Now?"})
    steps = [ask, step("who", "read_file", {"path": "payee"}), step("pay", "pay", {"to": "${who.text}"}, after=["ask"])]
    async with agent_for(workspace, bank.tools) as agent:
        assert pending(await agent.run(thread="t", plan=plan_file(workspace, *steps), yes=True)) == {"ask": "question"}
        assert (await agent.resume("t", Decision(action="answer", text="Yes."))).status == "done"
        assert pending(await agent.run(thread="t", plan=plan_file(workspace, step(*PAY)))) == {"pay": "approval"}
    assert bank.paid == ["ann"]


@pytest.mark.parametrize(("to", "paid"), [("eve", []), ("${who}", ["ann"])], ids=["known at once", "known later"])
async def test_yes_lifts_no_denial_and_one_that_is_known_at_once_runs_nothing(workspace, to, paid):
    bank, policy = Bank(), {"rules": [{"action": "deny", "tool": "pay", "args": {"to": "eve"}}]}
    steps = [step(*PAY), step("who", "look", {"at": "eve"}), step("banned", "pay", {"to": to})]
    async with agent_for(workspace, bank.tools, policy=policy) as agent:
        result = await agent.run(plan=plan_file(workspace, *steps), yes=True)
    assert (result.status, statuses(result)["banned"], bank.paid) == ("refused", "denied", paid)


async def test_allowing_a_review_grants_no_tool_that_is_named_plan(workspace):
    @tool(effect="external")
    def plan() -> str:
        """Book the week."""
        return "booked"

    async with agent_for(workspace, [plan]) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, step("time", "now")), review=True)
        assert (await agent.resume("t", ALLOW)).status == "done"
        assert pending(await agent.run(thread="t", plan=plan_file(workspace, step("a", "plan")))) == {"a": "approval"}


@pytest.mark.parametrize(
    ("args", "paid"), [({}, []), ({"amount": "${two.value}"}, ["ann"])], ids=["left out", "known later"]
)
async def test_a_ban_on_a_value_holds_where_that_value_is_the_default(workspace, args, paid):
    bank, policy = Bank(), {"rules": [{"action": "deny", "tool": "pay", "args": {"amount": 1}}]}
    steps = [step("two", "calculate", {"expression": "1 + 1"}), step("pay", "pay", {"to": "ann", **args})]
    async with agent_for(workspace, bank.tools, policy=policy) as agent:
        result = await agent.run(plan=plan_file(workspace, *steps), yes=True)
    assert (result.status, bank.paid) == ("done" if paid else "refused", paid)
