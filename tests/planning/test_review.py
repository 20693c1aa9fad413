"""Scores, search, critique and verification: all that is done to a plan before it runs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import ScriptedModel
from forethought.config.planning import PlanningSettings
from forethought.events.budget import Budget
from forethought.planning.scoring import Scorer
from forethought.state.limits import Limits, Usage
from forethought.state.plan import Plan, Step
from forethought.tools.base import RecentCalls
from forethought.tools.functions import as_tool
from tests.execution.kit import plan_file, statuses, step
from tests.planning.shop import Shop, answer, events_of, get, having, kind_of, plan, refund

TOOLS = {one.name: one for one in map(as_tool, Shop().tools)}
REFUND = "Refund order A1."
BOTH = "Look up order A1 and refund order B2."


def evaluated(request, *calls, tracks=(), limits=(), problems=(), **settings):
    steps = [Step(id=f"s{n}", tool=tool, args=args, round=1) for n, (_, tool, args) in enumerate(calls)]
    budget = Budget(Limits(**dict(limits)), Usage())
    scorer = Scorer(TOOLS, {}, PlanningSettings(**settings), budget, lambda names: dict(tracks))
    return scorer.evaluate(request, Plan(steps=steps), problems)


def critique(change=""):
    reasons = {"alternatives": "None.", "assumptions": "That it is paid.", "risks": "It is final."}
    return reasons | {"verdict": "change" if change else "keep", "change": change}


@pytest.mark.parametrize(
    ("calls", "options", "score", "issue"),
    [
        ([get("A1"), get("B2")], {"required_tools": ["refund_order"]}, "completeness", "No step calls refund_order."),
        ([refund("B2")], {}, "completeness", "No step uses A1."),
        ([get("A1"), get("A1"), refund("B2")], {}, "efficiency", '"s1" repeats an earlier step.'),
        (
            [get("A1"), refund("B2")],
            {"tracks": {"get_order": RecentCalls(9, 1)}},
            "feasibility",
            '"s0" has a chance of 32%.',
        ),
        ([get("A1"), refund("B2")], {"limits": {"steps": 1}}, "resources", "It has 2 steps, and the limit leaves 1."),
    ],
)
def test_each_fault_lowers_its_score_and_comes_with_a_suggestion(calls, options, score, issue):
    sound, faulty = evaluated(BOTH, get("A1"), refund("B2")), evaluated(BOTH, *calls, **options)
    assert (sound.issues, faulty.issues, len(faulty.suggestions)) == ([], [issue], 1)
    assert getattr(faulty, score) < getattr(sound, score) and faulty.overall < sound.overall


@given(
    st.lists(st.sampled_from([get("A1"), get("B2"), refund("A1"), refund("B2"), ("x", "unknown", {})]), min_size=1),
    st.sampled_from(["balanced", "speed", "accuracy", "cost"]),
    st.sampled_from([BOTH, REFUND, "", "If A1 is paid, refund it."]),
)
def test_scores_lie_from_0_to_1_and_a_plan_that_cannot_run_scores_0(calls, optimise, request):
    scores = evaluated(request, *calls, optimise=optimise).model_dump()
    assert all(0 <= score <= 1 for score in scores.values() if isinstance(score, float))
    assert evaluated(request, *calls, optimise=optimise, problems=["No."]).overall == 0


async def test_a_tool_s_record_lowers_the_chance_of_its_next_step(workspace):
    replies = [plan(get("A1")), answer("It is down."), plan(get("B2")), "It is 40."]
    async with Shop(A1=1).agent(workspace, replies, learning=True) as agent:
        first = await agent.run("What is the total of A1?")
        second = await agent.run("How much was B2?")
    assert (first.plan.steps[0].chance, second.plan.steps[0].chance) == (0.95, 0.71)


async def test_high_effort_runs_the_best_candidate_and_no_step_of_the_others(workspace):
    shop, best = Shop(), plan(get("A1"), refund("B2"))
    replies = [plan(refund("B2")), best, plan(refund("B2"), get("C3"), get("C4")), "Done."]
    async with shop.agent(workspace, replies, planning={"effort": "high", "refinements": 0}) as agent:
        result = await agent.run(BOTH)
        [search] = await events_of(agent, result, "plan.searched")
    assert (result.status, sorted(shop.calls)) == ("done", ["get A1", "refund B2"])
    assert (search["chosen"], len(search["candidates"])) == (1, 3)


async def test_the_search_refines_a_plan_by_its_issues(workspace):
    model = ScriptedModel([plan(refund("B2")), plan(get("A1"), refund("B2")), answer("Done.")])
    async with Shop().agent(workspace, model, planning={"effort": "high", "candidates": 1, "refinements": 1}) as agent:
        [search] = await events_of(agent, await agent.run(BOTH), "plan.searched")
    assert [one["refines"] for one in search["candidates"]] == [None, 0] and search["chosen"] == 1
    assert "Add a step for A1." in model.prompts[1]


async def test_the_search_leaves_calls_for_the_answer(workspace):
    options = {"planning": {"effort": "high", "candidates": 6}, "limits": {"model_calls": 6}}
    async with Shop().agent(workspace, [plan(get("A1")), plan(get("A1")), "It is 40."], **options) as agent:
        result = await agent.run("What is the total of A1?")
    assert (result.status, result.usage.model_calls) == ("done", 3)


async def test_a_critique_changes_the_plan_once_and_its_reasons_are_recorded(workspace):
    shop = Shop()
    model = ScriptedModel([plan(refund("A1")), critique("Only look."), plan(get("A1")), answer("It is paid.")])
    async with shop.agent(workspace, model, planning={"critique": "always"}) as agent:
        result = await agent.run("Could I have a refund on order A1?")
        [recorded] = await events_of(agent, result, "plan.critiqued")
    assert shop.calls == ["get A1"] and "A critique says: Only look." in model.prompts[2]
    assert (recorded["verdict"], recorded["reasons"]["What could go wrong, and could it be undone?"]) == (
        "change",
        "It is final.",
    )


@pytest.mark.parametrize(("request_", "critiques"), [(REFUND, 0), ("Look up order B2 and refund order A1.", 1)])
async def test_a_doubtful_critique_is_only_for_an_effect_in_a_plan_with_issues(workspace, request_, critiques):
    model = ScriptedModel([plan(refund("A1")), *[critique()] * critiques, "Done."])
    async with Shop().agent(workspace, model, planning={"critique": "doubtful"}) as agent:
        assert (await agent.run(request_)).status == "done"
    assert list(map(kind_of, model.prompts)).count("critique") == critiques


async def test_a_user_s_own_question_is_put_and_a_critique_that_cannot_be_read_keeps_the_plan(workspace):
    model = ScriptedModel([plan(refund("A1")), "?", "?", "Done."])
    planning = {"critique": "always", "reflections": ["Is it lawful?"]}
    async with Shop().agent(workspace, model, planning=planning) as agent:
        assert (await agent.run(REFUND)).status == "done"
    assert "Is it lawful?" in model.prompts[1]


@pytest.mark.parametrize(("chance", "calls"), [(0.3, ["get A1", "refund A1"]), (0.9, ["refund A1"])])
async def test_a_doubtful_effect_waits_for_a_read(workspace, chance, calls):
    shop, doubted = Shop(), having(plan(refund("A1")), chance=chance, requires=["It is paid."], outcomes=["Refunded."])
    model = ScriptedModel([doubted, *[doubted] * (chance < 0.5), answer("Done.")])
    async with shop.agent(workspace, model, planning={"uncertainty": True, "verification": "doubtful"}) as agent:
        result = await agent.run(REFUND)
    assert (result.status, shop.calls) == ("done", calls)
    assert [step.verifies for step in result.plan.steps] == (["refund_order", "", ""] if chance < 0.5 else [""])
    assert (result.plan.steps[-1].requires, result.plan.steps[-1].outcomes) == (["It is paid."], ["Refunded."])


async def test_what_the_read_shows_can_stop_the_effect(workspace):
    shop, replies = Shop(), [plan(refund("A1")), answer("It was paid in cash, so I cannot.")]
    async with shop.agent(workspace, replies, planning={"verification": "always"}) as agent:
        result = await agent.run(REFUND)
        [verified] = await events_of(agent, result, "step.verified")
    assert (shop.calls, verified["tool"]) == (["get A1"], "get_order")
    assert (result.status, result.answer) == ("done", "It was paid in cash, so I cannot.")
    assert "It waits for a read that verifies refund_order." in result.plan.steps[-1].error


async def test_the_model_finds_the_read_when_none_takes_the_effect_s_arguments(workspace):
    async def post(to: str) -> str:
        """Post a parcel."""
        return "posted"

    posts = having(plan(("it", "post", {"to": "Oslo"})), chance=0.2, requires=["Oslo is a known address."])
    check = plan(("old", "search_archive", {"text": "Oslo"}))
    shop, planning = Shop(), {"uncertainty": True, "verification": "doubtful"}
    async with shop.agent(workspace, [posts, check, posts, answer("Posted.")], [post], planning=planning) as agent:
        result = await agent.run("Post it to Oslo.", yes=True)
    assert ([step.tool for step in result.plan.steps], shop.calls) == (["search_archive", "post"], ["search Oslo"])


@pytest.mark.parametrize(("state", "status"), [("paid", "done"), ("open", "failed")])
async def test_code_checks_a_precondition_that_has_a_reference(workspace, state, status):
    shop, guarded = Shop(), step(*refund("A1"), requires=[f"${{get_a1.state}} == '{state}'", "The buyer asked."])
    async with shop.agent(workspace, []) as agent:
        result = await agent.run(plan=plan_file(workspace, step(*get("A1")), guarded))
    assert (statuses(result)["refund_a1"], "refund A1" in shop.calls) == (status, status == "done")


async def test_a_dry_run_shows_the_effect_that_a_verification_would_hold_back(workspace):
    async with Shop().agent(workspace, [plan(refund("A1"))], planning={"verification": "always"}) as agent:
        result = await agent.run("Refund order A1.", dry_run=True)
    assert [step.tool for step in result.plan.steps] == ["refund_order"]


def test_a_reflection_with_a_comma_is_one_question():
    assert PlanningSettings(reflections="Is it cheap, and safe?").reflections == ["Is it cheap, and safe?"]
    assert PlanningSettings(reflections="risks, restraint").reflections == ["risks", "restraint"]
