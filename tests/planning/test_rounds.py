"""A small model's slips over tools with no declared results, and what code makes of each."""

from typing import Literal

import pytest

from forethought import Agent, ScriptedModel, ToolError, tool

answer, decision = ScriptedModel.answer, ScriptedModel.decision


def calls(*steps):
    return ScriptedModel.plan(*((name, name, args) for name, args in steps))


@pytest.fixture
def run(workspace):
    made = []

    @tool(effect="read")
    def get_ticket(ticket_id: str) -> dict:
        """A ticket's hours and owner_id."""
        made.append(ticket_id)
        return {"owner_id": f"owner of {ticket_id}", "hours": {"T1": 1.1, "T2": 2.2, "T3": 4}[ticket_id]}

    @tool(effect="read")
    def get_owner(owner_id: str) -> dict:
        """A person's name and team_id."""
        made.append(owner_id)
        return {"name": "Kim", "team_id": "blue"}

    @tool(effect="read")
    def get_team(team_id: str) -> dict:
        """A team's floor."""
        made.append(team_id)
        return {"floor": 7}

    def page_owner(owner_id: str, via: Literal["pager", "phone"] = "pager") -> None:
        """Call someone in."""
        made.append(f"{via} to {owner_id}")
        if via == "pager" and run.pager_is_down:
            raise ToolError("The pager is down.")

    async def run(request, *replies):
        run.model = ScriptedModel(replies)
        async with Agent(run.model, [get_ticket, get_owner, get_team, page_owner], workspace, builtins=False) as agent:
            result = await agent.run(request, yes=True)
        assert not run.model.replies, result.answer
        return result

    run.made, run.pager_is_down = made, False
    return run


T1 = ("get_ticket", {"ticket_id": "T1"})
PAGE = ("page_owner", {"owner_id": "owner of T1"})


@pytest.mark.parametrize(
    "written",
    [
        [T1, ("get_team", {"team_id": "${get_ticket.team_id}"})],
        [T1, ("get_team", {"team_id": "${get_ticket.owner_id}"})],
        [T1, ("get_team", {"team_id": "guessed"})],
        [("get_team", {"team_id": "T1"})],
        [T1],
    ],
    ids=[
        "a field of a later result",
        "an id of another kind",
        "a made-up id",
        "the request's id",
        "a stop at the start",
    ],
)
async def test_skipped_look_ups_are_added_with_no_further_call(run, written):
    result = await run("On which floor is the team for ticket T1?", calls(*written), "On 7.")
    assert (result.status, run.made) == ("done", ["T1", "owner of T1", "blue"])


async def test_every_listed_entity_is_looked_up_and_code_adds_the_figures(run):
    await run("The total hours of T1, T2 and T3?", calls(T1), "7.3.")
    assert sorted(run.made) == ["T1", "T2", "T3"]
    assert "sum 7.3," in run.model.prompts[1]


async def test_an_effect_is_never_copied_to_another_entity(run):
    await run("Page owner P1 or P2.", calls(("page_owner", {"owner_id": "P1"})), "Paged.")
    assert run.made == ["pager to P1"]


@pytest.mark.parametrize(
    ("replies", "paged"),
    [
        ([decision("Tell me the hours."), "1.1 hours."], []),
        ([decision("Page the owner of T1.", "page_owner"), calls(PAGE), "Paged."], ["pager to owner of T1"]),
    ],
)
async def test_a_condition_is_settled_before_its_effect_is_planned(run, replies, paged):
    first = calls(T1, ("page_owner", {"owner_id": "${get_ticket.owner_id}"}))
    result = await run("Page the owner of T1 if its hours are over 1.", first, *replies)
    assert (result.status, [call for call in run.made if " to " in call]) == ("done", paged)


async def test_an_action_that_no_step_took_is_reported_whatever_the_answer_says(run):
    result = await run("Page the owner of T1.", calls(T1), *[answer("I have paged Kim.")] * 3)
    assert result.status == "failed" and result.answer.startswith("Not done: page_owner.")
    assert "paged" not in result.answer


@pytest.mark.parametrize("value", ["<owner>", "owner_123", "${get_ticket.owners[?(@.on_call)].id}"])
async def test_a_placeholder_a_made_up_id_or_an_unreadable_reference_is_never_sent(run, value):
    result = await run("Page someone.", calls(("page_owner", {"owner_id": value})), answer("Whom?"))
    assert (result.answer, run.made) == ("Whom?", [])
    assert 'Nobody has given the "owner_id"' in run.model.prompts[1]


async def test_a_call_that_failed_by_its_own_argument_is_not_made_again(run):
    run.pager_is_down = True
    by_pager, by_phone = (calls(("page_owner", {"owner_id": "P1"} | via)) for via in ({}, {"via": "phone"}))
    result = await run("Page owner P1.", by_pager, by_pager, by_phone, "Phoned.")
    assert (result.status, run.made) == ("done", ["pager to P1", "phone to P1"])


async def test_a_reference_to_nothing_in_the_first_step_is_a_value_that_nobody_gave(run):
    result = await run("Look my case up.", calls(("get_ticket", {"ticket_id": "${needs.case}"})), answer("Which one?"))
    assert (result.answer, run.made) == ("Which one?", [])
    assert 'Nobody has given the "ticket_id"' in run.model.prompts[1]
