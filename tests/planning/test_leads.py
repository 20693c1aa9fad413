"""Keys that a small model puts in the wrong place, and how the run still gets there."""

import pytest

from forethought import Agent, ScriptedModel, ToolError, tool
from forethought.planning import planner
from forethought.planning.keys import untried_keys
from forethought.planning.leads import Leads
from forethought.planning.naming import is_of_the_kind
from forethought.planning.offers import offered
from forethought.planning.wiring import Wiring
from forethought.state.ledger import Entry
from forethought.state.plan import Plan, Step
from forethought.tools.functions import as_tool

answer = ScriptedModel.answer


def calls(*steps):
    return ScriptedModel.plan(*((name, name, args) for name, args in steps))


@pytest.fixture
def run(workspace):
    made = []

    def found(key, records):
        made.append(key)
        if key not in records:
            raise ToolError(f"No such record: {key}")
        return records[key]

    @tool(effect="read")
    def find_patient(name: str) -> dict:
        """Returns patient_id and doctor."""
        return found(name, {"Ada Moss": {"patient_id": "PT-7", "doctor": "DR-2"}})

    @tool(effect="read")
    def get_booking(id: str) -> dict:
        """Returns day and doctor."""
        return found(id, {"BK-17": {"day": "Monday", "doctor": "DR-2"}})

    @tool(effect="read")
    def get_doctor(doctor_id: str) -> dict:
        """Returns surname and room."""
        return found(doctor_id, {"DR-2": {"surname": "Okoro", "room": 12}})

    def discharge(patient_id: str) -> None:
        """Send a patient home."""
        made.append(f"discharged {patient_id}")

    async def run(request, *replies):
        run.model = ScriptedModel(replies)
        tools = [find_patient, get_booking, get_doctor, discharge]
        async with Agent(run.model, tools, workspace, builtins=False) as agent:
            result = await agent.run(request, yes=True)
        assert not run.model.replies, result.answer
        return result

    run.made = made
    return run


BOOKING, DOCTOR = ("get_booking", {"id": "BK-17"}), ("get_doctor", {"doctor_id": "DR-2"})


@pytest.mark.parametrize(
    "written",
    [
        [BOOKING, ("get_doctor", {"doctor_id": "${get_booking.doctor_id}"})],
        [BOOKING, ("get_doctor", {"doctor_id": '{get_booking("BK-17")["doctor"]}'})],
        [("get_booking", {"id": "BK"}), ("get_doctor", {"doctor_id": "${get_booking.doctor}"})],
        [("get_doctor", {"doctor_id": "BK-17"})],
    ],
    ids=["a field named for the subject", "a call in a reference", "a code cut at its hyphen", "a bare id"],
)
async def test_a_chain_is_wired_with_no_further_call(run, written):
    result = await run("In which room is the doctor of booking BK-17?", calls(*written), "In room 12.")
    assert (result.status, run.made) == ("done", ["BK-17", "DR-2"])


async def test_a_name_in_place_of_an_id_is_looked_up_first(run):
    result = await run("Discharge Ada Moss.", calls(("discharge", {"patient_id": "Ada Moss"})), "She has gone home.")
    assert (result.status, run.made) == ("done", ["Ada Moss", "discharged PT-7"])
    assert "past tense" in run.model.prompts[-1]


async def test_a_key_that_missed_goes_to_the_tool_of_its_kind_with_no_call(run):
    first = calls(("get_doctor", {"doctor_id": "BK-17"}))
    result = await run("In which room is BK-17?", first, calls(DOCTOR), "In room 12.")
    assert (result.status, run.made) == ("done", ["BK-17", "BK-17", "DR-2"])


async def test_a_key_of_the_right_kind_that_is_not_there_ends_the_search(run):
    first = calls(("get_doctor", {"doctor_id": "DR-9"}))
    result = await run("In which room is DR-9?", first, answer("There is no such doctor."))
    assert run.made == ["DR-9"] and result.answer.startswith("There is no such doctor.")


async def test_a_direct_answer_is_not_taken_where_a_look_up_has_the_facts(run):
    result = await run("When is BK-17?", answer("On Friday."), calls(BOOKING), "On Monday.")
    assert (result.answer, run.made) == ("On Monday.", ["BK-17"])


async def test_a_search_for_a_code_closes_the_plan_where_no_other_tool_takes_a_key(workspace):
    @tool(effect="read")
    def find_part(name: str) -> str:
        """Say where a part is."""
        return "shelf 4"

    model = ScriptedModel([calls(("find_part", {"name": "BK-17"})), "On shelf 4."])
    async with Agent(model, [find_part], workspace, builtins=False) as agent:
        assert (await agent.run("Where is BK-17?")).answer == "On shelf 4."


async def test_an_action_for_a_name_that_is_not_found_leaves_only_asking(workspace, monkeypatch):
    @tool(effect="read")
    def find_patient(name: str) -> dict:
        """Returns patient_id."""
        raise ToolError(f"Nobody is called {name}.")

    def discharge(patient_id: str) -> None:
        """Send a patient home."""

    offers, schema = [], planner.later_schema
    monkeypatch.setattr(planner, "later_schema", lambda offer, *rest: offers.append(offer) or schema(offer, *rest))
    search = calls(("find_patient", {"name": "my uncle"}))
    model = ScriptedModel([search, search, calls(("ask_user", {"question": "What is his name?"}))])
    async with Agent(model, [find_patient, discharge], workspace) as agent:
        assert (await agent.run("Discharge my uncle.")).status == "waiting"
    assert len(offers[0]) > 2 and [one.name for one in offers[1]] == ["ask_user"]


def test_a_person_s_reply_ends_the_search_for_a_look_up():
    def get_room(room_id: str) -> dict:
        """Returns floor."""

    wiring = Wiring({"get_room": as_tool(tool(effect="read")(get_room))}, {})
    reply = Entry(key="ask", step_id="ask", tool="ask_user", status="done")
    sought = [Leads(wiring, entries, "", Plan(sought=["get_room"])).sought for entries in ({}, {"ask": reply})]
    assert sought == [["get_room"], []]


def test_a_faulty_effect_that_nobody_asked_for_is_not_offered_again():
    def save_report(text: str) -> None:
        """Save a report."""

    def store_metric(value: float) -> None:
        """Store a figure."""

    tools = {one.__name__: as_tool(one) for one in (save_report, store_metric)}
    request, faulty = "Save a report on the share and its price.", [Step(id=name, tool=name) for name in tools]
    assert [one.name for one in offered(tools, [], request, faulty)] == ["save_report"]
    assert len(offered(tools, [], request, [])) == 2


async def test_a_greeting_still_takes_one_call(run):
    assert (await run("Good morning!", answer("Good morning."))).usage.model_calls == 1


async def test_an_answer_that_lacks_facts_is_sent_back_once_for_each_round(run):
    lacking = "I need more steps."
    result = await run("What does booking BK-17 cost?", calls(BOOKING), lacking, answer(lacking))
    assert result.answer == "I could not find that out with the tools that I have."


def test_another_try_may_take_only_a_code_that_no_step_has_used():
    def row(step, tool, args, **outcome):
        return Entry(run_id="r", key=step, step_id=step, tool=tool, args=args, started_at=1, **outcome)

    rows = [
        row("a", "get_doctor", {"doctor_id": "BK-17"}, status="failed"),
        row("b", "get_booking", {"id": "BK-17"}, status="done", result={"day": "Monday", "seen_by": "DR-2"}),
    ]
    assert untried_keys("get_doctor", "doctor_id", {"type": "string"}, rows, "Where is BK-17?") == ["DR-2"]


@pytest.mark.parametrize(
    ("value", "key", "request_", "fits"),
    [
        ("BK-17", "booking_ref", "", True),
        ("BK-17", "doctor_id", "", False),
        ("ZZ-17", "booking_ref", "Cancel booking ZZ-17", True),
        ("Ada Moss", "patient_id", "Find patient Ada Moss", False),
    ],
)
def test_a_value_is_of_a_kind_by_its_letters_or_by_the_request(value, key, request_, fits):
    assert is_of_the_kind(value, key, request_) == fits
