import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import Agent, Decision
from forethought.planning.confidence import Findings, weigh
from forethought.state.graph import AgentState
from forethought.state.ledger import Entry
from forethought.state.run import UNSURE
from tests.models.stub import Stub, WithOdds
from tests.planning.shop import Shop, answer, get, plan, verdict

TOTAL = "What is the total of order A1?"
INVENTS = [plan(get("A1")), "It is 975."]
# Between the scores of a sound answer and of one with a figure from nowhere.
STRICT = {"threshold": 0.88}


async def result_of(workspace, replies, request=TOTAL, **confidence):
    async with Shop().agent(workspace, replies, confidence=confidence) as agent:
        return await agent.run(request)


async def test_a_low_score_can_send_it_to_verify_once(workspace):
    checks = [plan(("old", "search_archive", {"text": "A1"})), "It is 40."]
    mended = await result_of(workspace, [*INVENTS, *checks], when_low="verify", **STRICT)
    stubborn = await result_of(workspace, [*INVENTS, answer("It is 975.")], when_low="verify", **STRICT)
    assert mended.answer == "It is 40." and UNSURE in stubborn.answer


async def test_a_low_score_can_ask_a_person(workspace):
    async with Shop().agent(
        workspace, [*INVENTS, answer("It is 40.")], confidence={"when_low": "ask", **STRICT}
    ) as agent:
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
            text = json.dumps(plan(get("A1")) if len(request["messages"]) == 2 else {"answer": "It is 40."})
            return WithOdds(text, math.log(chance))

        with Stub([reply] * 4, streams=streams) as stub:
            monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
            given = {"builtins": False, "memory": False, "learning": False, **options}
            given["model_settings"] = {"format": "json_schema"}
            async with Agent("openai:stub", Shop().tools, workspace, **given) as agent:
                return (await agent.run(TOTAL)).confidence

    assert await score(0.99) > await score(0.5, confidence={"logprobs": False}) > await score(0.5)


async def test_a_figure_that_no_result_holds_lowers_the_score_and_leaves_the_answer_alone(workspace):
    sound = await result_of(workspace, [plan(get("A1")), "It is 40."])
    invented = await result_of(workspace, INVENTS)
    assert sound.confidence > invented.confidence > 0.5
    assert (invented.answer, invented.usage.model_calls) == ("It is 975.", 2)
    assert "No result holds 975." in invented.confidence_reasons


async def test_a_low_score_is_said_in_the_answer_only_if_that_is_asked_for(workspace):
    said = await result_of(workspace, INVENTS, when_low="say", **STRICT)
    assert said.answer == f"It is 975.\n\n{UNSURE} No result holds 975."
    assert (await result_of(workspace, INVENTS, **STRICT)).answer == "It is 975."


@given(
    st.lists(st.floats(0, 1)),
    st.sets(st.sampled_from(Findings._fields)),
    st.sampled_from(Findings._fields),
    st.booleans(),
)
def test_one_more_doubt_never_raises_the_score(certainties, doubts, more, is_met):
    one = {"figures": "975", "unresolved": Entry(key="a", step_id="a", tool="t", status="failed"), "unread": "No."}

    def score(names):
        found = Findings(**{name: [value] * (name in names) for name, value in one.items()})
        return weigh(AgentState(certainties=certainties), {}, found, is_met).score

    assert 0 <= score({*doubts, more}) <= score(doubts) <= (1 if is_met else 0.2)
