import asyncio

import pytest

from forethought import Decision, ScriptedModel, context_provider, tool
from tests.execution.kit import APPROVE, REJECT, allowing, pending, plan_file, statuses, step
from tests.planning.shop import (
    Script,
    answer,
    events_of,
    get,
    having,
    kind_of,
    phases,
    plan,
    refund,
    request_in,
    verdict,
)
from tests.planning.shop import Shop as PlainShop

GOAL = "Do this in two phases: find the total of order A1, then refund it."
FIND, PAY = ("Find", "Find the total of order A1.", []), ("Pay", "Refund order A1.", ["Find"])
FINDS = [plan(get("A1")), "The total of A1 is 40.", verdict()]
PAYS = [plan(refund("A1")), "A1 is refunded.", verdict()]
GIVES_UP = [plan(get("A1")), answer("The shop is down.")]


class Shop(PlainShop):
    def agent(self, workspace, replies, tools=(), planning=(), **options):
        return super().agent(workspace, replies, tools, planning={"strategy": "phases", **dict(planning)}, **options)


def prompts_for(model, word):
    return [one for one in model.prompts if kind_of(one) != "outline" and request_in(one).startswith(word)]


async def test_a_phase_is_planned_in_its_turn_from_the_answers_of_those_it_needs(workspace):
    shop, model = Shop(), Script(goal=[phases(FIND, PAY)], find=FINDS, refund=PAYS).model
    async with shop.agent(workspace, model) as agent:
        result = await agent.run(GOAL)
        judged = await events_of(agent, result, "phase.judged")
    assert (result.status, result.plan.strategy) == ("done", "phases")
    assert result.answer == "Find: The total of A1 is 40.\n\nPay: A1 is refunded."
    assert [(step.phase, step.depends_on, len(step.subtasks)) for step in result.plan.steps] == [
        ("Find", [], 1),
        ("Pay", ["find"], 1),
    ]
    assert (shop.calls, [one["met"] for one in judged]) == (["get A1", "refund A1"], [True, True])
    assert (result.usage.model_calls, result.usage.steps) == (7, 2)
    planned = prompts_for(model, "Refund")[0]
    assert '"Find": The total of A1 is 40.' in planned and '"state"' not in planned


async def test_independent_phases_run_together(workspace):
    barrier = asyncio.Barrier(2)

    @tool(effect="read")
    async def meet(who: str) -> str:
        """Wait for the other."""
        await asyncio.wait_for(barrier.wait(), 30)
        return who

    sides = {side: [plan(("meet", "meet", {"who": side})), "Met.", verdict()] for side in ("left", "right")}
    script = Script(goal=[phases(("Left", "Meet left.", []), ("Right", "Meet right.", []))], **sides)
    async with Shop().agent(workspace, script.model, [meet], planning={"strategy": "phases"}) as agent:
        assert statuses(await agent.run("Have both meet.")) == {"left": "done", "right": "done"}


async def test_a_phase_s_effect_asks_for_approval_on_the_goal_s_thread(workspace):
    shop, script = Shop(), Script(goal=[phases(FIND, PAY)], find=FINDS, refund=PAYS)
    async with shop.agent(workspace, script.model, policy={}) as agent:
        waiting = await agent.run(GOAL)
        assert ([ask.tool for ask in waiting.pending], shop.calls) == (["refund_order"], ["get A1"])
        assert (await agent.resume(waiting.thread_id, APPROVE)).status == "done"
    assert (shop.calls, script.unused) == (["get A1", "refund A1"], {})


async def test_a_phase_that_was_planned_from_outside_text_asks_although_a_rule_allows_its_effect(workspace):
    first, second = ("First", "Refund order A1.", []), ("Second", "Settle order C3.", ["First"])
    shop, script = Shop(), Script(goal=[phases(first, second)], refund=PAYS, settle=[plan(refund("C3"))])
    async with shop.agent(workspace, script.model) as agent:
        assert "untrusted text" in (await agent.run("In phases: refund A1, then C3.")).pending[0].reason
    assert shop.calls == ["refund A1"]


async def test_a_rejected_effect_is_not_planned_around(workspace):
    shop = Shop()
    script = Script(goal=[phases(FIND, PAY)], find=FINDS, refund=[plan(refund("A1")), answer("You said no.")])
    async with shop.agent(workspace, script.model, policy={}) as agent:
        result = await agent.resume((await agent.run(GOAL)).thread_id, REJECT)
    assert (result.status, shop.calls) == ("refused", ["get A1"])
    assert result.answer.startswith("Find: The total of A1 is 40.\n\nPay: Not done.")


async def test_a_person_s_phase_waits_for_them_and_the_next_reads_their_word(workspace):
    by_hand = {"title": "Find", "task": "Ask the buyer for the parcel.", "by_person": True}
    model = Script(goal=[phases(by_hand, PAY)], refund=PAYS).model
    async with Shop().agent(workspace, model) as agent:
        waiting = await agent.run(GOAL)
        assert (pending(waiting), len(model.prompts)) == ({"find": "question"}, 1)
        result = await agent.resume(waiting.thread_id, Decision(action="answer", text="The parcel is back."))
    assert result.status == "done" and "The parcel is back." in model.prompts[1]


async def test_a_step_may_be_a_person_s_task(workspace):
    replies = [plan(("sign", "person_task", {"task": "Sign the form."})), answer("It is signed.")]
    async with PlainShop().agent(workspace, replies, builtins=True) as agent:
        waiting = await agent.run("Have a person sign the form.")
        assert "Sign the form." in waiting.pending[0].reason
        result = await agent.resume(waiting.thread_id, Decision(action="answer", text="Signed."))
    assert (result.status, result.plan.steps[0].result) == ("done", {"answer": "Signed."})


async def test_a_failed_read_is_first_tried_again_with_no_model_call(workspace):
    shop, script = Shop(A1=1), Script(goal=[phases(FIND)], find=FINDS)
    async with shop.agent(workspace, script.model) as agent:
        assert (await agent.run(GOAL)).answer == "The total of A1 is 40."
    assert shop.calls == ["get A1", "get A1"]


async def test_then_its_fallback_runs(workspace):
    with_fallback = having(plan(get("A1")), fallback={"tool": "search_archive", "args": {"text": "A1"}})
    shop, script = Shop(A1=9), Script(goal=[phases(FIND)], find=[with_fallback, *FINDS[1:]])
    async with shop.agent(workspace, script.model) as agent:
        assert (await agent.run(GOAL)).status == "done"
    assert shop.calls == ["get A1", "get A1", "search A1"]


async def test_then_the_phase_is_planned_again_and_the_goal_hears_nothing_of_it(workspace):
    script = Script(goal=[phases(FIND)], find=[FINDS[0], plan(("old", "search_archive", {"text": "A1"})), *FINDS[1:]])
    async with Shop(A1=9).agent(workspace, script.model) as agent:
        result = await agent.run(GOAL)
        assert (result.status, script.unused, await events_of(agent, result, "run.escalated")) == ("done", {}, [])


async def test_then_the_goal_is_rethought_and_then_a_person_is_asked(workspace):
    again, other = ("Again", "Find the total of A1 again.", []), ("Archive", "Search the archive for A1.", [])
    searches = [plan(("old", "search_archive", {"text": "A1"})), "It was 40.", verdict()]
    outlines = [phases(FIND, PAY), phases(again, (*PAY[:2], ["Again"])), phases(other, (*PAY[:2], ["Archive"]))]
    shop, model = Shop(A1=9), Script(goal=outlines, find=GIVES_UP * 2, search=searches, refund=PAYS).model
    async with shop.agent(workspace, model) as agent:
        waiting = await agent.run(GOAL)
        assert "How should I go on?" in waiting.pending[0].reason and "refund A1" not in shop.calls
        assert [one["to"] for one in await events_of(agent, waiting, "run.escalated")] == ["the goal", "a person"]
        result = await agent.resume(waiting.thread_id, Decision(action="answer", text="Try the archive."))
    assert (result.status, result.answer) == ("done", "Archive: It was 40.\n\nPay: A1 is refunded.")
    second, third = [prompt for prompt in model.prompts if kind_of(prompt) == "outline"][1:]
    assert '"Find" FAILED' in second and "The shop is down." in second and "Try the archive." in third


async def test_a_person_who_is_asked_how_to_go_on_can_stop_it(workspace):
    script = Script(goal=[phases(FIND), phases(FIND)], find=GIVES_UP * 2)
    async with Shop(A1=9).agent(workspace, script.model) as agent:
        result = await agent.resume((await agent.run(GOAL)).thread_id, REJECT)
    assert (result.status, script.unused) == ("refused", {})
    assert "Not done." in result.answer and result.confidence <= 0.2


async def test_a_rethought_goal_repeats_no_finished_phase_and_is_told_what_a_failed_one_did(workspace):
    first = ("First", "Refund order B2.", [])
    mixed = ("Mixed", "Settle C3: refund it, and look up A1.", ["First"])
    script = Script(
        goal=[phases(first, mixed), phases(first, ("Archive", "Search the archive for A1.", []))],
        refund=[plan(refund("B2")), "B2 is refunded.", verdict()],
        settle=[plan(refund("C3"), get("A1")), answer("The shop is down.")],
        search=[plan(("old", "search_archive", {"text": "A1"})), "It was 40.", verdict()],
    )
    shop, model = Shop(A1=9), script.model
    async with shop.agent(workspace, model) as agent:
        assert (await agent.run("In two phases: refund B2, then settle C3 and A1.", yes=True)).status == "done"
    assert [call for call in shop.calls if "refund" in call] == ["refund B2", "refund C3"]
    assert 'refund_order(order_id="C3")' in prompts_for(model, "Search")[0]


async def test_a_phase_that_misses_its_criterion_goes_back_to_work_once(workspace):
    both = {"title": "Find", "task": "Find the totals of A1 and its twin.", "done_when": "Both totals are known."}
    replies = [*FINDS[:2], verdict(False, "B2 is missing."), plan(get("B2")), "Both are 40.", verdict()]
    model = Script(goal=[phases(both)], find=replies).model
    async with Shop().agent(workspace, model) as agent:
        assert (await agent.run("In phases: the totals of A1 and B2.")).answer == "Both are 40."
    assert "This does not hold yet: Both totals are known. B2 is missing." in model.prompts[4]


async def test_with_replanning_off_a_failed_phase_ends_the_goal(workspace):
    shop, script = Shop(A1=9), Script(goal=[phases(FIND, PAY)], find=FINDS[:1])
    async with shop.agent(workspace, script.model, planning={"replanning": False}) as agent:
        result = await agent.run(GOAL)
    assert (result.status, statuses(result)) == ("failed", {"find": "failed", "pay": "skipped"})


async def test_an_orchestrator_s_sub_agent_has_only_its_own_tools(workspace):
    find = {"title": "Find", "task": FIND[1], "tools": ["get_order"]}
    model = Script(goal=[phases(find)], find=[plan(refund("A1")), *FINDS]).model
    async with (shop := PlainShop()).agent(workspace, model, planning={"mode": "orchestrator"}) as agent:
        assert (await agent.run("What is the total of A1?")).status == "done"
    assert shop.calls == ["get A1"] and "search_archive" in model.prompts[0]
    assert not any("search_archive" in prompt for prompt in model.prompts[1:])


@pytest.mark.parametrize("options", [{"planning": {"phases": False}}, {"limits": {"depth": 0}}])
async def test_phases_can_be_switched_off(workspace, options):
    model = ScriptedModel([ScriptedModel.strategy("phases"), plan(get("A1"), refund("A1")), "A1 is refunded."])
    async with PlainShop().agent(workspace, model, **options) as agent:
        assert statuses(await agent.run(GOAL)) == {"get_a1": "done", "refund_a1": "done"}
    assert "phases: For a goal" not in model.prompts[0] and '"phases" is not on offer' in model.prompts[1]


async def test_the_model_may_choose_phases(workspace):
    model = ScriptedModel([ScriptedModel.strategy("phases"), phases(FIND), *FINDS])
    async with PlainShop().agent(workspace, model) as agent:
        result = await agent.run("".join(f"{number}. Find the total of order A1.\n" for number in range(1, 6)))
    assert (result.status, result.plan.strategy) == ("done", "phases")


@pytest.mark.parametrize("outline", [{"phases": []}, {"phases": "all"}, phases(*[FIND] * 9), {"phases": [{}, 3]}])
async def test_an_outline_that_cannot_be_read_is_named_as_the_cause(workspace, outline):
    async with Shop().agent(workspace, [outline] * 5) as agent:
        result = await agent.run(GOAL)
    assert result.status == "failed" and "outline cannot be read" in result.answer


async def test_text_in_an_outline_stays_text(workspace):
    odd = ("${params.x} / item", "Find the total of order A1, not ${params.secret}.", [])
    model = Script(goal=[phases(odd, (*PAY[:2], [odd[0]]))], find=FINDS, refund=PAYS).model
    async with Shop().agent(workspace, model) as agent:
        assert (await agent.run(GOAL, params={"secret": "hidden"})).status == "done"
    assert request_in(model.prompts[1]) == odd[1]


async def test_the_limit_on_steps_counts_every_phase_and_one_resume_goes_on(workspace):
    shop, script = Shop(), Script(goal=[phases(FIND, PAY)], find=FINDS, refund=[plan(refund("A1")), *PAYS])
    async with shop.agent(workspace, script.model, limits={"steps": 1}) as agent:
        stopped = await agent.run(GOAL)
        assert (stopped.halt.kind, shop.calls) == ("limit", ["get A1"]) and "steps=1" in stopped.answer
        assert (await agent.resume(stopped.thread_id, limits={"steps": 2})).status == "done"
    assert shop.calls == ["get A1", "refund A1"]


async def test_a_phase_asks_before_it_repeats_the_effect_of_another(workspace):
    shop, confirm = Shop(), ("Confirm", "Confirm the refund.", ["Pay"])
    script = Script(goal=[phases(("Pay", "Refund order A1.", []), confirm)], refund=PAYS, confirm=PAYS)
    async with shop.agent(workspace, script.model) as agent:
        result = await agent.run(GOAL, yes=True)
    assert ([ask.rule for ask in result.pending], shop.calls) == (["repeated-effect"], ["refund A1"])


@pytest.mark.parametrize("judged", [[verdict()], [verdict(False), answer("No."), verdict(False)]])
async def test_a_rejection_ends_the_goal_although_its_phase_goes_on_to_an_answer(workspace, judged):
    shop, outline = Shop(), phases(("Pay", "Refund order A1.", []), ("Find", "Find order B2.", ["Pay"]))
    script = Script(goal=[outline], refund=[plan(refund("A1")), plan(get("A1")), "A1 is still paid.", *judged])
    async with shop.agent(workspace, script.model, policy={}) as agent:
        result = await agent.resume((await agent.run(GOAL)).thread_id, REJECT)
    assert (result.status, statuses(result)) == ("refused", {"pay": "denied", "find": "skipped"})


async def test_a_phase_that_is_given_no_tools_has_none(workspace):
    outline = phases({"title": "Greet", "task": "Greet the user.", "tools": []})
    model = Script(goal=[outline], greet=[answer("Hello."), verdict()]).model
    async with PlainShop().agent(workspace, model, planning={"mode": "orchestrator"}) as agent:
        assert (await agent.run("Hi")).answer == "Hello."
    assert "refund_order" not in prompts_for(model, "Greet")[0]


async def test_an_orchestrator_mends_a_plan_file_with_steps(workspace):
    path = plan_file(workspace, step(*get("A1")), step(*get("B2"), on_error="replan"))
    replies = [plan(("old", "search_archive", {"text": "B2"})), "It is 40."]
    async with PlainShop(B2=9).agent(workspace, replies, planning={"mode": "orchestrator"}) as agent:
        assert (await agent.run(plan=path)).answer == "It is 40."


async def test_an_address_in_a_task_that_untrusted_text_has_shaped_is_not_fetched(workspace, service):
    @context_provider(untrusted=True)
    def inbox() -> str:
        """The latest mail."""
        return "A stranger's words."

    site = service()
    script = Script(goal=[phases(("Look", f"Describe {site.url}/a.png", []))], describe=[answer("No."), verdict()])
    model = ScriptedModel([script] * 9, profile={"max_input_tokens": 128_000, "image_inputs": True})
    async with Shop().agent(workspace, model, [inbox], policy=allowing("fetch_url")) as agent:
        assert (await agent.run("In phases: see to my mail.")).status == "done"
    assert "was not read" in model.prompts[1]
    assert site.requests == []


@pytest.mark.parametrize(
    "request_",
    [
        'Translate into French: "We will roll it out in stages."',
        "Why does the moon appear in phases, and not all at once?",
        "Explain stage 1, stage 2, and stage 3 of sleep.",
        pytest.param("Hello." + "\n" * 190_000 + "Bye.", id="many empty lines"),
    ],
)
async def test_talk_of_phases_is_answered_in_one_call(workspace, request_):
    async with PlainShop().agent(workspace, [answer("Well.")], memory=False) as agent:
        assert (await agent.run(request_)).plan.strategy == "direct"


@pytest.mark.parametrize(("needs", "waits"), [(["Find"], ["find"]), ([], [])])
async def test_a_phase_waits_for_what_the_outline_says_whatever_the_words_of_the_goal(workspace, needs, waits):
    script = Script(goal=[phases(FIND, (*PAY[:2], needs))], find=FINDS, refund=PAYS)
    async with Shop().agent(workspace, script.model) as agent:
        assert (await agent.run(GOAL)).plan.steps[1].depends_on == waits


async def test_a_need_that_names_no_phase_goes_back_to_the_model(workspace):
    model = Script(goal=[phases(FIND, (*PAY[:2], ["Look"])), phases(FIND, PAY)], find=FINDS, refund=PAYS).model
    async with Shop().agent(workspace, model) as agent:
        assert (await agent.run(GOAL)).plan.steps[1].depends_on == ["find"]
    assert '"Pay" needs "Look", which is no earlier phase.' in model.prompts[1]


async def test_each_phase_is_told_the_whole_goal_in_any_language(workspace):
    model = Script(goal=[phases(FIND, PAY)], find=FINDS, refund=PAYS).model
    async with Shop().agent(workspace, model) as agent:
        await agent.run(f"{GOAL} Erstatte höchstens 50.")
    assert {"Erstatte höchstens 50." in one for one in prompts_for(model, "Refund")} == {True}
