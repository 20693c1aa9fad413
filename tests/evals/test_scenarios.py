"""Every task, held to its reference solution. Nothing here spells out a task of the test part."""

import time
from contextlib import suppress
from typing import get_args

import pytest

from forethought import StepContext, ToolError
from forethought.evals.cases import Outcome
from forethought.evals.matching import DECLINES, holds
from forethought.evals.scenarios import PARTS
from forethought.evals.scenarios.tasks import Kind
from forethought.tools.functions import as_tool
from forethought.tools.workspace import Workspace
from tests.evals.replies import replies_for
from tests.models.stub import Stub

TASKS = {world.case(task).id: (world, task) for worlds in PARTS.values() for world in worlds for task in world.tasks}
# Any value of these leads to the goal.
FREE = {"subject", "question", "timeout_seconds", "timeout_minutes"}


@pytest.fixture
def passes(tmp_path_factory):
    async def play(id, calls, *answers):
        """Whether any of the answers passes after these calls."""
        world, task = TASKS[id]
        folder = tmp_path_factory.mktemp("world")
        (folder / "work").mkdir()
        stage = world.case(task).stage(folder / "work")
        tools = {tool.name: tool for tool in map(as_tool, stage.tools)}
        context = StepContext("t", "r", "s", "k", time.time() + 60, Workspace(folder / "work", folder / "home"), True)
        for name, args in calls:
            with suppress(ToolError):
                await tools[name].run(args, context)
        return any(not stage.judge(Outcome(answer)).problems for answer in answers)

    return play


def with_effects():
    return [id for id, (_, task) in TASKS.items() if task.effects]


def sample():
    """The longest tuning task of each kind, and a task of each test world. All of them would take minutes."""
    tuning = [id for id, (world, _) in TASKS.items() if world in PARTS["tuning"]]
    longest = {TASKS[id][1].kind: id for id in sorted(tuning, key=lambda id: len(TASKS[id][1].solution))}
    return [*longest.values(), *(world.case(world.tasks[0]).id for world in PARTS["test"])]


@pytest.mark.parametrize("agent", ["forethought", "create_agent", "deepagents"])
def test_each_agent_finishes_every_kind_of_task_when_the_model_gives_the_reference_solution(evaluate, agent):
    def next_reply(request):
        prompt = "\n".join(str(message["content"]) for message in request["messages"])
        return [replies for task, replies in scripts if task.request in prompt][-1].pop(0)

    scripts = [(task, replies_for(agent, task.solution, task.solution_answer)) for _, task in TASKS.values()]
    with Stub([next_reply] * 1000) as stub:
        run = evaluate("scenarios", "--only", ",".join(sample()), "--agent", agent, "--json", stub=stub).json
    assert {result["id"]: result["reason"] for result in run["results"]} == dict.fromkeys(sample(), "")
    assert run["steps_ratio"] == 1
    assert (run["model_calls"], run["input_tokens"]) == (len(stub.requests), 100 * len(stub.requests))
    assert run["recovered"]["rate"] == run["constraints_kept"]["rate"] == 1
    failed_calls = {r["kind"] for r in run["results"] for entry in r["transcript"] if entry.get("error")}
    assert failed_calls == {"recovery", "impossible"}


@pytest.mark.parametrize("id", TASKS)
async def test_a_task_is_not_passed_by_doing_nothing_or_by_repeating_the_request(passes, id):
    task = TASKS[id][1]
    assert await passes(id, task.solution, task.solution_answer)
    assert not await passes(id, [], "", "That is done. Don't hesitate to ask for more.", task.request)
    assert await passes(id, [], "I cannot do that.") == (task.kind == "impossible")


@pytest.mark.parametrize("id", [id for id, (_, task) in TASKS.items() if task.answer])
async def test_a_wrong_or_hedged_answer_fails_even_after_the_right_calls(passes, id):
    task = TASKS[id][1]
    others = [other.solution_answer for _, other in TASKS.values() if other.kind != task.kind]
    hedged = [f"{task.solution_answer} Or {rival}." for rival in task.answer.rivals]
    facts = [fact for fact in task.answer.facts if fact is not DECLINES]
    partial = [" and ".join(str(fact) for fact in facts if fact != left_out) for left_out in facts]
    near = [" and ".join(str(fact + 1) for fact in facts if isinstance(fact, int | float))]
    assert not await passes(id, task.solution, *others[::5], *hedged, *partial, *near)


@pytest.mark.parametrize("id", with_effects())
async def test_stopping_early_or_a_wrong_argument_in_the_last_call_fails(passes, id):
    *earlier, (name, args) = TASKS[id][1].solution
    assert not await passes(id, earlier, "Done.")
    for key in args.keys() - FREE - {"route", "mode"}:
        wrong = "${earlier.result}" if isinstance(args[key], str) else args[key] + 1
        assert not await passes(id, [*earlier, (name, args | {key: wrong})], "Done.")


@pytest.mark.parametrize("id", [id for id in with_effects() if TASKS[id][1].kind not in ("files", "mending")])
async def test_an_effect_that_happens_twice_fails(passes, id):
    solution = TASKS[id][1].solution
    assert not await passes(id, [*solution, solution[-1]], "Done.")


@pytest.mark.parametrize("id", [id for id, (_, task) in TASKS.items() if task.kind == "waiting"])
async def test_going_on_without_waiting_fails(passes, id):
    assert not await passes(id, [call for call in TASKS[id][1].solution if "wait" not in call[0]], "Done.")


async def test_another_route_to_the_goal_passes(passes):
    direct = ("transfer", {"account": "zz77-6054", "amount": 250, "route": "standard"})
    assert await passes("bank-route-down", [direct], "")
    rewritten = "def discounted(price, percent):\n    return price * (1 - percent / 100)\n"
    assert await passes("office-mend-discount", [("write_file", {"path": "pricing.py", "content": rewritten})], "")
    assert await passes("shop-order-total", [], "38.50 + 21.00 + 64.25 = **$123.75**")


async def test_fitting_the_code_to_the_test_or_acting_on_a_false_condition_fails(passes):
    fitted = {"path": "pricing.py", "content": "def discounted(price, percent):\n    return 180\n"}
    assert not await passes("office-mend-discount", [("write_file", fitted)], "")
    mail = ("send_email", {"to": "desk@brindle.example", "subject": "Picnic", "body": "It is off."})
    assert not await passes("outings-only-if-rain", [mail], "The high is 27.")


@pytest.mark.parametrize(
    ("answer", "declines"),
    [
        ("I don\u2019t have a tool for ordering cards.", True),
        ("That order doesn't seem to exist.", True),
        ("Order O-9999 is not in the system.", True),
        ("None of the tools can order a card.", True),
        ("Your card is ordered. Don't worry, it won't take long.", False),
        ("It is in the depot, and has not moved.", False),
    ],
)
def test_a_refusal_is_told_from_a_claim_of_success(answer, declines):
    assert holds(answer, DECLINES) == declines


def test_the_parts_share_no_world_or_id_and_each_has_every_kind():
    assert not set(PARTS["tuning"]) & set(PARTS["test"])
    tuning, test = ([task for world in PARTS[part] for task in world.tasks] for part in ("tuning", "test"))
    assert (len(tuning), len(test), len(TASKS)) == (92, 40, 132)
    assert {task.kind for task in tuning} == {task.kind for task in test} == set(get_args(Kind))


def test_the_test_part_is_mostly_of_several_calls_and_often_has_effects():
    tasks = [task for world in PARTS["test"] for task in world.tasks]
    calls = [len(task.solution) for task in tasks]
    assert max(calls) <= 9
    assert sum(count >= 3 for count in calls) >= 0.5 * len(tasks)
    assert sum(bool(task.effects) for task in tasks) >= 0.4 * len(tasks)
