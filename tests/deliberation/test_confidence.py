import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import Agent, Decision, ScriptedModel
from forethought.deliberation.claims import Claims
from forethought.deliberation.confidence import weigh
from forethought.deliberation.endings import UNSURE
from forethought.deliberation.findings import Findings
from forethought.state.graph import AgentState
from forethought.state.ledger import Entry
from forethought.tools.functions import as_tool
from tests.deliberation.kit import Shop, answer, events_of, get, plan, refund, verdict
from tests.models.stub import Stub, WithOdds

TOTAL = "What is the total of order A1?"
TOOLS = {one.name: one for one in map(as_tool, Shop().tools)}
INVENTS = [plan(get("A1")), "It is 975.", answer("It is 975.")]


async def result_of(workspace, replies, request=TOTAL, **confidence):
    async with Shop().agent(workspace, replies, confidence=confidence) as agent:
        return await agent.run(request)


async def test_a_figure_or_a_name_that_no_result_holds_lowers_the_score_and_is_its_reason(workspace):
    sound = await result_of(workspace, [plan(get("A1")), "It is 40."])
    named = await result_of(workspace, [plan(get("A1")), "It is 40, paid by Zebedee Quill."])
    invented = await result_of(workspace, INVENTS)
    assert sound.confidence > named.confidence > 0.5 > invented.confidence
    assert "No result names Zebedee" in " ".join(named.confidence_reasons)
    assert (sound.answer, invented.answer) == ("It is 40.", f"It is 975.\n\n{UNSURE} No result holds 975.")


async def test_a_low_score_can_be_left_unsaid(workspace):
    assert (await result_of(workspace, INVENTS, when_low="nothing")).answer == "It is 975."


async def test_a_low_score_can_send_it_to_verify_once(workspace):
    checks = [plan(("old", "search_archive", {"text": "A1"})), "It is 40."]
    mended = await result_of(workspace, [*INVENTS, *checks], when_low="verify")
    stubborn = await result_of(workspace, [*INVENTS, answer("It is 975.")], when_low="verify")
    assert mended.answer == "It is 40." and UNSURE in stubborn.answer


async def test_a_low_score_can_ask_a_person(workspace):
    async with Shop().agent(workspace, [*INVENTS, answer("It is 40.")], confidence={"when_low": "ask"}) as agent:
        waiting = await agent.run(TOTAL)
        assert "I am unsure of my answer: It is 975." in waiting.pending[0].reason
        result = await agent.resume(waiting.thread_id, Decision(action="answer", text="Read it again."))
    assert (result.status, result.answer) == ("done", "It is 40.")


async def test_the_model_s_own_estimate_moves_the_score_and_one_that_cannot_be_read_does_not(workspace):
    looks = [plan(get("A1")), "It is 40."]
    plain = await result_of(workspace, looks, estimate="doubtful")
    yes, no, lost = [
        await result_of(workspace, [*looks, *more], estimate="always")
        for more in ([verdict()], [verdict(False, "Wrong order.")], ["?"] * 9)
    ]
    assert yes.confidence > plain.confidence == lost.confidence > no.confidence
    assert plain.usage.model_calls == 2 and "Wrong order." in no.confidence_reasons[-1]


@pytest.mark.parametrize("streams", [True, False])
async def test_log_probabilities_move_the_score(workspace, monkeypatch, streams):
    async def score(chance, **options):
        def reply(request):
            text = json.dumps(plan(get("A1"))) if "response_format" in request else "It is 40."
            return WithOdds(text, math.log(chance))

        with Stub([reply] * 4, streams=streams) as stub:
            monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
            given = {"builtins": False, "memory": False, "learning": False, **options}
            async with Agent("openai:stub", Shop().tools, workspace, **given) as agent:
                return (await agent.run(TOTAL)).confidence

    assert await score(0.99) > await score(0.5, confidence={"logprobs": False}) > await score(0.5)


async def test_a_claimed_action_is_sent_back_and_then_done(workspace):
    shop, claim = Shop(), "I have refunded order A1."
    async with shop.agent(workspace, [plan(get("A1")), claim, plan(refund("A1")), claim]) as agent:
        result = await agent.run("I want my money for order A1 back.")
    assert (result.status, result.answer, shop.calls) == ("done", claim, ["get A1", "refund A1"])


async def test_a_claim_that_the_model_sticks_to_is_cut_from_the_answer(workspace):
    text = "It is 40. I have emailed you the receipt."
    model = ScriptedModel([plan(get("A1")), text, answer(text), answer(text)])
    async with Shop().agent(workspace, model) as agent:
        result = await agent.run(TOTAL)
        [weighed] = await events_of(agent, result, "answer.weighed")
    assert result.answer.startswith("It is 40.\n\nMy answer told of an action") and "emailed" not in result.answer
    assert (result.status, weighed["score"]) == ("failed", result.confidence) and result.confidence <= 0.2


@pytest.mark.parametrize(
    ("request_", "said", "is_claim"),
    [
        ("Refund A1.", "I've refunded A1.", True),
        ("Refund A1.", "Order A1 has been successfully refunded.", True),
        ("Refund A1.", "Refunded A1.", True),
        ("Save a note.", "I saved it to notes.txt.", True),
        (TOTAL, "I looked it up and sent it to you.", True),
        ("Refund A1.", "I have not refunded A1.", False),
        ("Refund A1.", "Should I have refunded A1?", False),
        (TOTAL, "Order A1 was refunded in May.", False),
        (TOTAL, 'The note says "I have sent it".', False),
        ("Refund A1.", "We have refunded A1.", True),
        ("How much did we pay for A1?", "We paid 40 for order A1.", False),
        ("Sort 3, 1, 2.", "I have ordered them by size: 1, 2, 3.", False),
        ("Write a poem.", "I wrote you a poem.", False),
        ("Draft a letter to the shop.", "I ordered a lamp in May.", False),
        ("Sort these and email them.", "I have emailed them.", True),
        ("Sort these and email them.", "I have ordered them by size.", False),
        ("Sort 3, 1, 2.", "I have emailed them.", True),
        ("Rank the lamps and order the best.", "I have ordered the best.", True),
        ("Draft a letter and email it.", "I have sent it.", True),
        ("Draft a letter and email it.", "I ordered a lamp in May.", False),
        ("Write a poem and save it.", "I saved it to poem.txt.", True),
    ],
)
def test_a_claim_is_told_from_a_report_a_quotation_and_a_denial(request_, said, is_claim):
    assert Claims(request_, TOOLS, [], "", "").unfounded(said) == [said] * is_claim


@pytest.mark.parametrize("status", ["done", "failed", "denied", "skipped"])
def test_only_a_step_that_is_done_stands_behind_a_claim(status):
    row = Entry(key="it", step_id="it", tool="refund_order", effect="external", status=status)
    assert bool(Claims("Refund A1.", TOOLS, [row], "", "").unfounded("I refunded A1.")) == (status != "done")


@given(
    st.lists(st.floats(0, 1)),
    st.sets(st.sampled_from(["figures", "names", "claims"])),
    st.sampled_from(["figures", "names", "claims"]),
    st.booleans(),
)
def test_one_more_doubt_never_raises_the_score(certainties, doubts, more, is_met):
    def score(names):
        found = Findings(**{name: ["x"] for name in names})
        return weigh(AgentState(certainties=certainties), {}, found, is_met).score

    assert 0 <= score({*doubts, more}) <= score(doubts) <= (1 if is_met else 0.2)
