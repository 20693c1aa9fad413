import os
import signal
import sys

import pytest

from forethought import ScriptedModel
from forethought.evals.summary import wilson
from tests.evals.replies import calling, replies_for
from tests.models.stub import CutOff, Fault, Hang, Stub

CASES = "id,group,request,expected\nred,warm,Blood?,red\nblue,cold,Sky?,blue\ngreen,cold,Grass?,green\n"
PARCEL = ("scenarios", "--only", "shop-carrier-name")
LOOK_UPS = [("get_order", {"order_id": "O-5108"}), ("get_shipment", {"shipment_id": "S-362"})]
LOOK_UPS += [("get_carrier", {"carrier_id": "R-2"})]


@pytest.fixture
def colours(evaluate, workspace):
    (workspace / "colours.csv").write_text(CASES)

    def run(replies, *options):
        with Stub(ScriptedModel.answer(reply) if isinstance(reply, str) else reply for reply in replies) as stub:
            return evaluate("colours.csv", *options, stub=stub)

    return run


def test_a_run_shows_progress_and_scores_and_is_held_to_a_threshold(colours, evaluate):
    ended = colours(["red", "grey", "green"], "--name", "a", "--threshold", 0.7)
    assert ended.status == 1
    assert "2/3 = 67% (21% to 94%)" in ended.out
    assert [line[:12] for line in ended.err.splitlines()[1:4]] == ["[1/3] done  ", "[2/3] FAILED", "[3/3] done  "]
    assert "under the threshold of 70.0%" in ended.err
    assert colours([], "--name", "a", "--resume", "--threshold", 0.6).status == 0
    shown = evaluate("show", "a", "--failed").out
    assert "user: Sky?" in shown and "model: " in shown and "answer: grey" in shown and "Blood?" not in shown
    assert [run["name"] for run in evaluate("list", "--json").json] == ["a"]


def test_a_run_that_loses_its_server_keeps_its_results_and_resumes(colours, home):
    lost = colours(["red", *[Fault(503, retry_after=0)] * 20], "--name", "a")
    assert lost.status == 1 and "--resume" in lost.err
    with (home / "evals/a.jsonl").open("a") as file:
        file.write('{"id": "blue", "gro')
    assert "--resume" in colours([], "--name", "a").err
    assert "max_calls=12" in colours([], "--name", "a", "--resume", "--max-calls", 3).err
    results = colours(["blue", "green"], "--name", "a", "--resume", "--json").json["results"]
    assert [(result["id"], result["done"]) for result in results] == [("red", True), ("blue", True), ("green", True)]


def test_a_call_that_a_busy_server_turns_away_is_retried_and_not_counted(colours):
    run = colours([Fault(429, retry_after=0), "red"], "--only", "red", "--json").json
    assert (run["done"]["rate"], run["model_calls"]) == (1, 1)


def test_ctrl_c_keeps_the_finished_cases_and_passes_no_threshold(colours, evaluate):
    def interrupt(request):
        os.kill(os.getpid(), signal.SIGINT)
        return Hang()

    # A background job inherits a handler that ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        ended = colours(["red", interrupt], "--name", "a", "--threshold", 1)
    finally:
        signal.signal(signal.SIGINT, before)
    assert (ended.status, ended.out) == (130, "")
    assert [result["id"] for result in evaluate("show", "a", "--json").json["results"]] == ["red"]


def test_repeats_count_in_the_rate_and_do_not_narrow_its_interval(colours):
    run = colours(["blue", "grey", "grey", "green"], "--only", "cold", "--repeats", 2, "--json").json
    assert [(r["id"], r["repeat"]) for r in run["results"]] == [("blue", 1), ("green", 1), ("blue", 2), ("green", 2)]
    assert run["done"] == pytest.approx({"count": 2, "of": 4, "rate": 0.5, "low": 0.0945, "high": 0.9055}, abs=1e-4)
    assert wilson(0.81, 100) == pytest.approx((0.7222, 0.8749), abs=1e-4)


def test_a_comparison_takes_costs_only_from_cases_that_both_finish(evaluate):
    both = ("scenarios", "--only", "shop-carrier-name,markets-abbreviation", "--part", "tuning")
    with Stub([*replies_for("create_agent", LOOK_UPS, "Oxlade."), "No idea."]) as stub:
        evaluate(*both, "--name", "loop", "--agent", "create_agent", stub=stub)
    assert {(request["temperature"], request["max_tokens"]) for request in stub.requests} == {(0, 600)}
    plan = ScriptedModel.plan(*((f"s{number}", *call) for number, call in enumerate(LOOK_UPS)))
    faulty = ScriptedModel.plan(("s", "get_order", {}))
    with Stub([faulty, plan, "Oxlade.", ScriptedModel.answer("Initial public offering.")]) as stub:
        ours = evaluate(*both, "--name", "ours", "--json", stub=stub).json
    assert {(request["temperature"], request["max_tokens"]) for request in stub.requests} == {(0, 600)}
    assert (ours["first_plan_valid"]["rate"], ours["plan_valid"]["rate"]) == (0, 1)
    comparison = evaluate("compare", "ours", "loop", "--json").json
    assert (comparison["both_done"], comparison["only_first_done"]) == (1, ["markets-abbreviation"])
    assert comparison["ratios"]["model_calls"] == comparison["ratios"]["tokens"] == 3 / 4
    assert "on the 1 that both finish" in evaluate("compare", "ours", "loop").out


@pytest.mark.parametrize("agent", ["forethought", "create_agent", "deepagents"])
def test_a_replay_needs_no_model_runs_the_tools_again_and_is_labelled(evaluate, workspace, agent):
    planned = [ScriptedModel.plan(*((name, name, args) for name, args in LOOK_UPS)), "Oxlade."]
    with Stub(planned if agent == "forethought" else replies_for(agent, LOOK_UPS, "Oxlade.")) as stub:
        live = evaluate(*PARCEL, "--agent", agent, "--name", "live", "--record", "r.jsonl", "--json", stub=stub).json
    replayed = evaluate(*PARCEL, "--agent", agent, "--name", "again", "--replay", "r.jsonl", "--json").json
    assert (live["replayed"], replayed["replayed"], replayed["done"]["rate"]) == (False, True, 1)
    assert replayed["results"][0]["transcript"] == live["results"][0]["transcript"]
    for command in (["list"], ["show", "again"], ["compare", "live", "again"]):
        assert "again (replayed)" in evaluate(*command).out
    assert "seconds" not in evaluate("compare", "live", "again", "--json").json["ratios"]
    assert "The recording lacks" in evaluate("scenarios", "--agent", agent, "--replay", "r.jsonl").err
    (workspace / "r.jsonl").write_text((workspace / "r.jsonl").read_text().replace("Oxlade", "Swiftmarten"))
    assert evaluate(*PARCEL, "--agent", agent, "--name", "bad", "--replay", "r.jsonl", "--threshold", 1).status == 1


@pytest.mark.parametrize("agent", ["forethought", "create_agent", "deepagents"])
def test_a_case_that_passes_a_cap_fails_and_is_still_counted(evaluate, agent):
    def reason(name, replies, *options):
        with Stub(replies) as stub:
            [result] = evaluate(*PARCEL, "--agent", agent, "--name", name, "--json", *options, stub=stub).json[
                "results"
            ]
        assert not result["done"]
        return result["reason"], result["model_calls"], result["output_tokens"]

    assert reason("time", [Hang()], "--max-seconds", 1)[0] == "stopped: It used all of its 1 seconds."
    assert reason("calls", replies_for(agent, LOOK_UPS, "Oxlade."), "--max-calls", 2)[1:] == (2, 20)
    cut, calls, tokens = reason("cut", [CutOff("Oxlade")] * 12)
    assert "cut off" in cut and tokens == 10 * calls


def test_a_question_in_the_answer_is_replied_to_like_one_through_the_tool(evaluate):
    mail = ("send_email", {"to": "keys@harrowlets.example", "subject": "Boiler", "body": "It leaks."})
    with Stub(["What is the address?", calling(mail), "Sent."]) as stub:
        run = evaluate("scenarios", "--only", "outings-landlord", "--agent", "create_agent", "--json", stub=stub).json
    assert run["done"]["rate"] == 1
    assert "keys@harrowlets.example" in stub.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("agent", ["create_agent", "deepagents"])
def test_a_peer_can_be_held_to_one_tool_call_a_reply(evaluate, agent):
    with Stub(["Oxlade."] * 2) as stub:
        evaluate(*PARCEL, "--agent", agent, "--name", "many", stub=stub)
        assert "--one-call" in evaluate(*PARCEL, "--agent", agent, "--name", "one", "--one-call", stub=stub).out
    assert [request.get("parallel_tool_calls") for request in stub.requests] == [True, False]


def test_a_peer_that_is_held_to_one_call_makes_one_even_if_the_server_sends_more(evaluate):
    with Stub([calling(*LOOK_UPS), "Oxlade."]) as stub:
        run = evaluate(*PARCEL, "--agent", "create_agent", "--one-call", "--json", stub=stub).json
    assert run["results"][0]["steps"] == 1


def test_a_sub_agent_of_deepagents_is_counted_and_outlives_a_tools_error(evaluate):
    task = calling(("task", {"description": "Find the carrier.", "subagent_type": "general-purpose"}))
    with Stub([task, calling(("get_order", {"order_id": "O-1"})), "Oxlade.", "Oxlade."]) as stub:
        [result] = evaluate(*PARCEL, "--agent", "deepagents", "--json", stub=stub).json["results"]
    assert (result["model_calls"], result["steps"]) == (4, 2)
    assert "There is no order" in stub.requests[2]["messages"][-1]["content"]


def test_progress_on_the_test_part_does_not_give_its_tasks_away(evaluate):
    with Stub(["No."]) as stub:
        ended = evaluate("scenarios", "--part", "test", "--limit", 1, "--agent", "create_agent", stub=stub)
    assert "FAILED" in ended.err and ended.err.endswith(" s)\n")


def test_a_missing_extra_gives_the_command_that_installs_it(evaluate, monkeypatch):
    monkeypatch.setitem(sys.modules, "deepagents", None)
    with Stub() as stub:
        ended = evaluate(*PARCEL, "--agent", "deepagents", stub=stub)
    assert ended.status == 2 and "pip install 'forethought[evals]'" in ended.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scenario", "is not a dataset"),
        ("scenarios --part dev", '"tuning" or "test"'),
        ("scenarios --only lookups", "lookup"),
        ("scenarios --agent model", "cannot run this dataset"),
        ("scenarios --name ../up", "cannot name a run"),
        ("scenarios --resume", "needs the run's --name"),
        ("scenarios --upload", "LANGSMITH_API_KEY"),
        ("scenarios --record none/r.jsonl", "a folder that exists"),
        ("scenarios --data .", "only with bfcl"),
        ("bfcl", "needs --data"),
        ("bfcl --data .", "has no BFCL cases"),
        ("none.csv", "does not exist"),
        ("show none", "No run is named"),
    ],
)
def test_bad_input_is_refused_with_its_cause(evaluate, arguments, message):
    ended = evaluate(*arguments.split())
    assert ended.status == 2 and message in ended.err
