import pytest

from forethought import OutcomeUnknown, ToolError
from forethought.connections.delegation import hold_vote
from forethought.tools.outcome import outcome_is_unknown


async def vote(**agents):
    async def ask(name, task):
        if isinstance(reply := agents[name].pop(0), Exception):
            raise reply
        return reply

    tally = await hold_vote("Which city?", list(agents), ask, ask)
    assert not any(agents.values())
    return tally


async def test_a_majority_needs_no_ballot():
    tally = await vote(a=["Lyon"], b=["Ghent."], c=["ghent"], d=[ToolError("d is down.")])
    assert (tally["answer"], tally["tied"], tally["absent"]) == ("Ghent.", False, ["d is down."])
    assert [(one["agent"], one["votes"]) for one in tally["proposals"]] == [("a", 1), ("b", 2)]


async def test_otherwise_each_picks_a_proposal_and_a_spoiled_ballot_counts_for_none():
    tally = await vote(
        a=["Lyon", "2"], b=["Ghent", "Proposal 2, for 3 reasons."], c=["Oslo", "1"], d=["Rome", "1 or 3"]
    )
    assert (tally["answer"], [one["votes"] for one in tally["proposals"]]) == ("Ghent", [1, 2, 0, 0])


async def test_a_tie_is_not_passed_off_as_a_result():
    tally = await vote(a=["Lyon", "1"], b=["Ghent", "2"])
    assert tally["tied"] and tally["answer"] == "The vote is tied. a: Lyon b: Ghent"


async def test_one_reply_is_no_vote():
    with pytest.raises(ToolError, match="two agents") as raised:
        await vote(a=["Lyon"], b=[OutcomeUnknown("b went silent.")])
    assert outcome_is_unknown(raised.value)
