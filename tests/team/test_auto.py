"""The auto switch of the HTTP API."""

import pytest

from forethought import ScriptedModel
from forethought.tools.builtin.sandbox import sandbox_works

pytestmark = pytest.mark.skipif(not sandbox_works(), reason="needs a working bubblewrap")

BUILD = ScriptedModel.calls(("shell", {"command": "echo built > out"}))


async def test_a_command_runs_unasked_only_with_auto(serve):
    served = await serve([BUILD, BUILD, "Done."], sandbox=True)
    ann, out = served.client("ann"), served.team.workspace_of("ann") / "out"
    assert (await ann.run("Build."))["pending"] and not out.exists()
    assert (await ann.run("Build.", auto=True))["status"] == "done"
    assert out.read_text() == "built\n"


async def test_auto_passes_no_rule_of_the_operators(serve, home):
    served = await serve([BUILD], sandbox=True)
    (home / "policy.yaml").write_text("rules: [{action: ask, tool: shell}]")
    assert (await served.client("ann").run("Build.", auto=True))["pending"]
    assert not (served.team.workspace_of("ann") / "out").exists()


async def test_auto_gives_no_shell_to_a_team_that_has_none(serve):
    served = await serve([BUILD, "I cannot."])
    assert (await served.client("ann").run("Build.", auto=True))["answer"] == "I cannot."
    assert not (served.team.workspace_of("ann") / "out").exists()


async def test_a_schedule_keeps_its_switch_until_a_change_names_it(serve):
    ann = (await serve(sandbox=True)).client("ann")
    added = await ann.post("/v1/schedules", json={"name": "build", "request": "Build.", "every": "1d", "auto": True})
    assert added.json()["auto"] is True
    assert (await ann.patch("/v1/schedules/build", json={"every": "2d"})).json()["auto"] is True
    assert (await ann.patch("/v1/schedules/build", json={"auto": False})).json()["auto"] is False
