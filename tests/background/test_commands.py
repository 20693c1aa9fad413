"""The commands for recipes and background work, as real processes."""

import json
import os
import signal
import threading

from tests.execution.processes import PATIENCE, Command, wait_for, working_in
from tests.recipes.test_running import shell
from tests.recipes.test_subtasks import call, subs


def run(workspace, *words):
    return Command(workspace, *words, cwd=workspace).wait()


def test_a_killed_worker_s_run_is_finished_by_the_next_with_no_effect_repeated(recipe, workspace):
    held = call("list_files", args={"pattern": "go"}, until="${list_files.files} != []", after=["pay"])
    recipe(
        "child.yaml",
        plan=[
            shell("pay", "echo x >> paid"),
            held,
            call("now", after=["pay"]),
            shell("mark", "touch begun", after=["now"]),
        ],
    )
    recipe(
        plan=[call("child"), shell("tell", "echo x >> told", after=["child"])],
        sub_recipes=subs("child"),
        permissions=[{"tool": "shell"}],
    )
    added = run(workspace, "schedule", "add", "s", "--recipe", "recipe.yaml", "--every", "1s", "--grant")
    assert added.code == 0 and "allow shell" in added.stderr and "No worker is alive" in added.stderr

    worker = Command(workspace, "worker")
    wait_for((workspace / "begun").exists)
    wait_for(lambda: '"step_id":"mark"' in run(workspace, "events", "--type", "tool.call", "--json").stdout)
    assert "No worker" not in run(workspace, "schedule", "update", "s", "--every", "1d").stderr
    os.kill(worker.process.pid, signal.SIGKILL)
    worker.wait()
    assert "No worker is alive" in run(workspace, "schedule", "list").stderr

    (workspace / "go").touch()
    worker = Command(workspace, "worker")
    wait_for((workspace / "told").exists)
    worker.process.terminate()
    assert worker.wait().code == 0
    [firing] = [one for one in run(workspace, "schedule", "history", "s", "--json").json if one["status"] != "skipped"]
    assert (firing["status"], firing["tries"]) == ("done", 2)
    assert (workspace / "paid").read_text() == (workspace / "told").read_text() == "x\n"
    ended = json.loads(
        run(workspace, "events", firing["thread_id"], "--type", "run.ended", "--json").stdout.splitlines()[-1]
    )
    assert f"run.ended event_id={ended['id']} thread_id={firing['thread_id']}" in worker.stderr


def test_a_recipe_is_validated_rendered_run_and_approved_from_the_inbox(recipe, workspace):
    recipe("child.yaml", ["x"], plan=[shell("say", "echo {{ x }}")])
    recipe(keys=["x"], plan=[call("child")], sub_recipes=subs("child", values={"x": "{{ x }}"}))
    recipe("bad.yaml")
    checked = run(workspace, "recipe", "validate", "bad.yaml", "recipe.yaml")
    assert (checked.code, checked.stdout) == (
        2,
        "recipe.yaml is valid.\n",
    ) and "bad.yaml: a recipe needs" in checked.stderr
    assert "x: 'a: b'" in run(workspace, "recipe", "render", "recipe.yaml", "--params", "x=a: b").stdout
    assert run(workspace, "run", "--recipe", "recipe.yaml").code == 2

    follower = Command(workspace, "events", "t", "--follow", "--type", "run.*")
    assert run(workspace, "run", "--recipe", "recipe.yaml", "--params", "x=hello", "--thread", "t").code == 3
    assert "forethought resume t --approve --step child:say" in run(workspace, "inbox").stdout
    resumed = run(workspace, "resume", "t", "--approve", "--step", "child:say")
    assert resumed.code == 0 and "hello" in resumed.stdout and "child:say: done" in resumed.stderr
    trace = run(workspace, "trace", "t").stdout
    assert trace.count("Turn ") == 1 and "say: shell" in trace
    wait_for(lambda: "  t  run.ended" in follower.printed)
    os.kill(follower.process.pid, signal.SIGINT)
    assert follower.wait().code == 0


def test_with_no_worker_a_command_ends_without_waiting_for_its_receiver(recipe, workspace, configure, service):
    ended = threading.Event()
    chat = service(lambda request: (200, b"") if ended.wait(PATIENCE) else None)
    configure(notifications={"me": {"url": chat.url.replace("http", "json")}})
    assert run(workspace, "run", "--recipe", recipe(plan=[call("now")])).code == 0
    wait_for(lambda: chat.requests)
    ended.set()
    wait_for(lambda: not working_in(workspace))
    assert [json.loads(request.body)["title"] for request in chat.requests] == ["Done: A test"]
