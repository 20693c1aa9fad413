"""A person changes a plan before approving it, or runs a turn again."""

import json
import random
import re
from contextlib import closing

import pytest

from forethought import Agent, Decision, InputError, ScriptedModel, ThreadBusy, tool

plan, answer = ScriptedModel.plan, ScriptedModel.answer
APPROVE = Decision(action="approve")


@pytest.fixture
def sent():
    return []


@pytest.fixture
def start(workspace, sent):
    @tool(effect="read")
    def order(id: str) -> dict:
        """Look up an order."""
        return {"day": f"day of {id}", "items": ["a", "b"]}

    def send(to: str, body: str = "", copies: int = 1) -> str:
        """Send a letter."""
        sent.append((to, body))
        return "sent"

    agents = []

    def make(*replies, **options):
        agents.append(Agent(model := ScriptedModel(replies), [order, send], workspace, **options))
        agents[-1].prompts = model.prompts
        return agents[-1]

    yield make
    for agent in agents:
        agent.close()


LETTERS = plan(
    ("look", "order", {"id": "A17"}),
    ("tell", "send", {"to": "ann", "body": "It comes on ${look.day}."}),
    ("thank", "send", {"to": "bob"}),
)


def edit(step, **args):
    return Decision(action="edit", steps=[step], args=args or None)


def remove(step):
    return Decision(action="remove", steps=[step])


async def approved(agent):
    while (result := await agent.resume("t", APPROVE)).status == "waiting":
        pass
    return result


def statuses(result):
    return {step.id: step.status for step in result.plan.steps}


async def test_a_removed_step_skips_what_needs_it_and_nothing_else(start, sent):
    agent = start(LETTERS, "Done.")
    await agent.run("Write", "t", review=True)
    result = await agent.resume("t", remove("look"))
    assert (result.status, statuses(result)) == ("waiting", {"look": "skipped", "tell": "skipped", "thank": "waiting"})
    assert [step.removed for step in result.plan.steps] == [True, False, False]
    await approved(agent)
    assert sent == [("bob", "")]
    assert "The user removed it" in str(agent.prompts[-1])
    assert await agent.learning.plans() == []


async def test_a_step_is_put_back_with_what_needs_it(start, sent):
    agent = start(LETTERS, "Done.")
    await agent.run("Write", "t", review=True)
    await agent.resume("t", remove("look"))
    await agent.resume("t", edit("look"))
    await approved(agent)
    assert sent == [("ann", "It comes on day of A17."), ("bob", "")]


async def test_an_edit_keeps_references_and_a_literal_stays_literal(start, sent):
    agent = start(LETTERS, "Done.")
    await agent.run("Write", "t", review=True)
    edits = edit("look", id="B52"), edit("tell", body="Due: ${look.day}"), edit("thank", body="${look.day}")
    result = await agent.resume("t", *edits)
    assert sent == [] and [one.args for one in result.pending if one.step == "thank"] == [
        {"to": "bob", "body": "${look.day}"}
    ]
    await approved(agent)
    assert sent == [("ann", "Due: day of B52"), ("bob", "${look.day}")]
    assert "The user changed the call" in str(agent.prompts[-1]) and "B52" in await agent.outputs.plan_file("t")


async def test_without_a_review_a_change_holds_the_plan_and_takes_back_the_steps_approval(start, sent):
    agent = start(plan(("one", "send", {"to": "ann"}), ("two", "send", {"to": "bob"})), "Done.")
    await agent.run("Write", "t")
    await agent.resume("t", Decision(action="approve", steps=["two"]))
    result = await agent.resume("t", remove("one"), edit("two", to="cy"))
    assert ({one.step for one in result.pending}, sent) == ({"plan/1", "two"}, [])
    await approved(agent)
    assert sent == [("cy", "")]


async def test_an_edit_reaches_every_item_of_a_loop(start, sent, tmp_path):
    steps = [{"id": "all", "tool": "send", "for_each": ["ann", "bob"], "args": {"to": "${item}", "body": "Hi"}}]
    (tmp_path / "plan.json").write_text(json.dumps({"steps": steps}))
    agent = start()
    await agent.run(thread="t", plan=tmp_path / "plan.json")
    result = await agent.resume("t", edit("all", body="Dear ${item}"))
    assert [one.args["body"] for one in result.pending if one.tool == "send"] == ["Dear ann", "Dear bob"]
    assert (await approved(agent)).status == "done"
    assert sorted(sent) == [("ann", "Dear ann"), ("bob", "Dear bob")]


@pytest.mark.parametrize(
    ("decisions", "said"),
    [
        ([edit("thank", copies="many")], "not of type 'integer'"),
        ([edit("thank", colour="red")], "colour"),
        ([edit("tell", body="${thank}")], "nothing that this step reads"),
        ([edit("tell", body="${lok.day}")], "nothing that this step reads"),
        ([edit("tell", body="${params.whoo}")], "nothing that this step reads"),
        ([remove("look"), edit("thank", to="eve")], "Denied by the rule"),
        ([remove("thnk")], 'Did you mean "thank"'),
        ([remove("look"), APPROVE], "Change the plan first"),
    ],
)
async def test_a_change_that_is_refused_changes_nothing(start, decisions, said):
    agent = start(LETTERS, policy={"rules": [{"action": "deny", "tool": "send", "args": {"to": "eve"}}]})
    before = await agent.run("Write", "t", review=True)
    with pytest.raises(InputError, match=said):
        await agent.resume("t", *decisions)
    assert (await agent.threads.result("t")).plan == before.plan


async def test_an_approval_from_before_a_change_does_not_reach_the_new_plan_and_what_has_run_is_fixed(start, sent):
    agent = start(LETTERS, "Done.")
    seen = max(one.asked_at for one in (await agent.run("Write", "t", review=True)).pending)
    await agent.resume("t", edit("thank", to="cy"))
    for decision in (Decision(action="approve", steps=["plan/1"]), remove("look")):
        with pytest.raises(InputError):
            await agent.resume("t", decision, as_of=seen)
    await agent.resume("t", APPROVE)
    with pytest.raises(InputError, match="has begun"):
        await agent.resume("t", remove("look"))


@pytest.mark.parametrize("seed", range(6))
async def test_after_any_removals_what_was_shown_as_skipped_is_what_does_not_run(start, sent, tmp_path, seed):
    chance, names = random.Random(seed), [f"s{number}" for number in range(7)]
    needs = {name: chance.sample(names[:place], min(place, chance.randint(0, 2))) for place, name in enumerate(names)}
    steps = [{"id": name, "tool": "send", "args": {"to": name}, "after": needs[name]} for name in names]
    (tmp_path / "plan.json").write_text(json.dumps({"steps": chance.sample(steps, len(steps))}))
    agent, out = start(), set()
    await agent.run(thread="t", plan=tmp_path / "plan.json", review=True, yes=True)
    for name in chance.choices(names, k=5):
        result = await agent.resume("t", edit(name) if name in out else remove(name))
        out ^= {name}
    for name in names:
        out |= {name} if out & set(needs[name]) else set()
    assert {name for name, status in statuses(result).items() if status == "skipped"} == out
    await approved(agent)
    assert {to for to, _ in sent} == set(names) - out


async def test_an_edited_turn_runs_on_a_new_thread_that_sees_only_what_came_before(start):
    agent = start(answer("One."), answer("Two."), answer("Three."), answer("Other."))
    for request in ("First", "Second", "Third"):
        await agent.run(request, "t")
    result = await agent.rerun("t", 2, "Another")
    assert [turn.answer for turn in await agent.history(result.thread_id)] == ["One.", "Other."]
    assert "First" in (told := str(agent.prompts[-1])) and "Second" not in told and "Third" not in told
    assert len(await agent.history("t")) == 3


async def test_a_first_turn_that_is_tried_again_is_planned_anew_and_asks_before_it_repeats_an_effect(start, sent):
    letter, look = plan(("one", "send", {"to": "ann"})), plan(("look", "order", {"id": "A17"}))
    agent = start(letter, "Sent.", letter, look, "Seen.", answer("No need."), policy={"rules": [{"action": "allow"}]})
    await agent.run("Write to ann", "t")
    [asked] = (await agent.rerun("t")).pending
    assert (asked.rule, sent) == ("done-in-a-fork", [("ann", "")])
    await agent.run("Look up A17", "read")
    again = await agent.rerun("read")
    assert (again.answer, again.plan.steps) == ("No need.", [])


async def test_a_masked_secret_is_still_there_when_its_turn_is_tried_again(start, sent):
    policy = {"text": [{"name": "pin", "pattern": r"PIN\d+", "action": "mask"}]}
    agent = start(answer("One."), answer("Two."), policy=policy)
    await agent.run("Keep PIN1234", "t")
    again = await agent.rerun("t")
    assert (await agent._core.records()).turn(again.thread_id).masked == ["PIN1234"]
    with pytest.raises(InputError, match="stands for text"):
        await agent.rerun("t", request="Drop [masked]")


async def test_a_turn_is_not_run_again_while_its_thread_waits_and_a_refusal_leaves_no_thread(start, workspace):
    agent = start(answer("One."), plan(("one", "send", {"to": "ann"})))
    await agent.run("First", "t")
    with pytest.raises(InputError, match="empty"):
        await agent.rerun("t", request=" ")
    await agent.run("Second", "t")
    with pytest.raises(ThreadBusy):
        await agent.rerun("t", 1)
    with closing(Agent(workspace=workspace)) as other:
        assert [one.thread_id for one in await other.threads.find()] == ["t"]


ALLOW = {"rules": [{"action": "allow"}]}
LETTER = plan(("one", "send", {"to": "ann"}))


async def test_one_try_asks_before_it_repeats_what_another_try_has_done(start, sent):
    agent = start(answer("No need."), LETTER, "Sent.", LETTER, policy=ALLOW)
    await agent.run("Write to ann", "t")
    await agent.rerun("t")
    assert ([one.rule for one in (await agent.rerun("t")).pending], sent) == (["done-in-a-fork"], [("ann", "")])


async def test_a_turn_is_run_again_under_the_caller_s_policy_and_only_in_its_own_workspace(start, sent, tmp_path):
    await start(answer("No need."), policy=ALLOW).run("Write to ann", "t")
    assert ((await start(LETTER).rerun("t")).status, sent) == ("waiting", [])
    (tmp_path / "other").mkdir()
    other = Agent(ScriptedModel([]), workspace=tmp_path / "other")
    with closing(other), pytest.raises(InputError, match="Run it again from there"):
        await other.rerun("t")


async def test_a_dry_run_stays_one_when_it_is_run_again(start, sent):
    agent = start(LETTER, LETTER, "Sent.", policy=ALLOW)
    first = await agent.run("Write to ann", "t", dry_run=True)
    assert ((await agent.rerun("t")).status, sent) == (first.status, [])


async def test_a_turn_whose_step_was_removed_is_reviewed_when_it_is_run_again(start, sent):
    agent = start(LETTERS, "Done.", LETTERS)
    await agent.run("Write", "t")
    await agent.resume("t", remove("thank"))
    await approved(agent)
    assert "plan/1" in [one.step for one in (await start(LETTERS, policy=ALLOW).rerun("t")).pending]
    assert [to for to, _ in sent] == ["ann"]


async def test_a_step_still_needs_what_it_no_longer_refers_to(start, sent):
    agent = start(LETTERS, "Done.")
    await agent.run("Write", "t", review=True)
    await agent.resume("t", edit("tell", body="Soon."))
    assert statuses(await agent.resume("t", remove("look")))["tell"] == "skipped"
    await approved(agent)
    assert sent == [("bob", "")]


async def test_a_removed_step_that_the_model_plans_again_asks_whatever_the_policy_allows(start, sent):
    agent = start(LETTERS, plan(("again", "send", {"to": "bob", "body": "Thanks"})), policy=ALLOW)
    await agent.run("Write", "t", review=True)
    result = await agent.resume("t", remove("thank"))
    while "again" not in (asked := {one.step: one.rule for one in result.pending}):
        result = await agent.resume("t", APPROVE)
    assert (asked["again"], [to for to, _ in sent]) == ("removed-step", ["ann"])


async def test_the_fallback_of_a_changed_step_asks(start, sent, tmp_path):
    spare = {"tool": "send", "args": {"to": "ann"}}
    steps = [{"id": "read", "tool": "read_file", "args": {"path": "a.txt"}, "fallback": spare}]
    (tmp_path / "plan.json").write_text(json.dumps({"steps": steps}))
    agent = start()
    await agent.run(thread="t", plan=tmp_path / "plan.json", review=True, yes=True)
    await agent.resume("t", edit("read", path="b.txt"))
    assert ([one.rule for one in (await agent.resume("t", APPROVE)).pending], sent) == (["changed-step"], [])


async def test_a_plan_file_lacks_a_removed_step_and_what_needs_it(start, tmp_path):
    steps = [{"id": name, "tool": "send", "args": {"to": name}, "after": ["a"] * (name == "b")} for name in "abc"]
    (tmp_path / "plan.json").write_text(json.dumps({"steps": steps}))
    agent = start()
    await agent.run(thread="t", plan=tmp_path / "plan.json", review=True)
    await agent.resume("t", remove("a"))
    assert re.findall(r"id\W+(\w)", await agent.outputs.plan_file("t")) == ["c"]


async def test_a_reference_gives_way_to_a_number_that_is_typed_as_text(start):
    agent = start(plan(("look", "order", {"id": "A17"}), ("tell", "send", {"to": "ann", "copies": "${look.n}"})))
    await agent.run("Write", "t", review=True)
    assert (await agent.resume("t", edit("tell", copies="5"))).plan.steps[1].args["copies"] == 5


@pytest.mark.parametrize("number", [2**64, -(2**63) - 1, 10**40 + 1])
async def test_a_whole_number_of_any_size_goes_through_a_pause_and_an_edit(workspace, number):
    def pay(account: int) -> dict:
        """Pay into an account."""
        return {"paid": account}

    with closing(Agent(ScriptedModel([plan(("p", "pay", {"account": number}))]), [pay], workspace)) as agent:
        assert [one.args for one in (await agent.run("Pay", "t")).pending] == [{"account": number}]
    with closing(Agent(ScriptedModel(["Paid."]), [pay], workspace)) as agent:
        assert (await agent.threads.result("t")).plan.steps[0].args == {"account": number}
        result = await agent.resume("t", Decision(action="approve", steps=["p"], args={"account": number + 7}))
    assert (result.status, result.plan.steps[0].result) == ("done", {"paid": number + 7})
