import os
import signal
from collections import Counter
from pathlib import Path

from forethought import ScriptedModel
from forethought.models.prompt import tokens_in
from tests.execution.processes import Command, wait_for
from tests.models.stub import Stub
from tests.planning.shop import Script, answer, kind_of, phases, plan, verdict

CONTEXT_TOKENS, REPLY_TOKENS = 4100, 500
NORTH, SOUTH = ([f"{side}{number}" for number in range(1, 7)] for side in "NS")
GOAL = "Ship the crates in four phases: inspect the north ones, inspect the south ones, load them, then seal them."


def each(tool, crates):
    return [(f"{tool}_{crate.lower()}", tool, {"crate": crate}) for crate in crates]


def script():
    north, south = ", ".join(NORTH), ", ".join(SOUTH)
    by_crane = plan(*each("crane", ["S5"]), *each("load", ["S6"]), ("harbour", "harbour", {}))
    return Script(
        ship=[ScriptedModel.strategy("phases")],
        goal=[
            phases(
                ("North", f"North: inspect {north}.", []),
                ("South", f"South: inspect {south}.", []),
                ("Load", f"Load {north}, {south}, and wait for the harbour.", ["North", "South"]),
                ("Seal", f"Seal {north}.", ["Load"]),
            )
        ],
        north=[plan(*each("inspect", NORTH)), "The north crates are sound. " * 150, verdict()],
        south=[plan(*each("inspect", SOUTH)), "The south crates are sound. " * 150, verdict()],
        load=[plan(*each("load", NORTH + SOUTH)), by_crane, answer("All are aboard."), verdict()],
        seal=[plan(*each("seal", NORTH)), "All are sealed.", verdict()],
    )


def test_four_phases_outlive_two_failures_and_a_kill_with_no_effect_repeated_and_no_prompt_over_budget(
    workspace, configure, monkeypatch
):
    replies, prompts, sizes = script(), [], []

    def reply(request):
        prompts.append("\n".join(one["content"] or "" for one in request["messages"]))
        sizes.append(tokens_in(prompts[-1]) + tokens_in([tool["function"] for tool in request.get("tools", [])]))
        return replies(prompts[-1])

    def calls():
        return Counter((workspace / "calls").read_text().splitlines() if (workspace / "calls").exists() else [])

    def command(*words):
        return Command(workspace, *words, cwd=workspace)

    room = {"context_tokens": CONTEXT_TOKENS, "reply_tokens": REPLY_TOKENS}
    configure(model="openai:stub", model_settings=room, memory={"enabled": False})
    with Stub([reply] * 50) as stub:
        monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
        depot = Path(__file__).with_name("depot.py")
        running = command("run", GOAL, "--thread", "ship", "--tools", depot, "--no-builtins", "--yes")
        wait_for(lambda: calls()["harbour"])
        os.kill(running.process.pid, signal.SIGKILL)
        running.wait()
        assert not calls()["seal N1"]
        (workspace / "leave").touch()
        result = command("resume", "ship", "--json").wait().json

    assert (result["status"], replies.unused) == ("done", {})
    assert [(step["phase"], step["status"]) for step in result["plan"]["steps"]] == [
        (title, "done") for title in ("North", "South", "Load", "Seal")
    ]
    once = [*(f"inspect {c}" for c in NORTH + SOUTH), *(f"seal {c}" for c in NORTH), "jammed S5", "crane S5"]
    once += [f"load {crate}" for crate in NORTH + SOUTH if crate != "S5"]
    assert calls() == Counter([*once, "inspect N3", "harbour", "harbour"])
    assert len(calls()) == 32
    assert max(sizes) <= CONTEXT_TOKENS - REPLY_TOKENS
    last_plan = [text for text in prompts if kind_of(text) == "plan"][-1]
    assert "All are aboard." in last_plan and "Crate N1 is sound" not in last_plan
