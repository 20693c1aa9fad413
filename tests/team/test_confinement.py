"""What a member's agent refuses, whichever page or route asks for it."""

from contextlib import closing

import pytest

from forethought import Agent, InputError, ScriptedModel
from forethought.team.team import Team

REFUSED = "Only whoever runs the server can"
RECIPE = """
title: Read
description: Reads a file
parameters: [{key: text, input_type: file, requirement: required, description: A file}]
prompt: "Say this again: {{ text }}"
"""


@pytest.fixture
def model():
    return ScriptedModel([ScriptedModel.answer("Done.")])


@pytest.fixture
def ann(home, model):
    (home / "recipes").mkdir(parents=True)
    (home / "recipes" / "read.yaml").write_text(RECIPE)
    with closing(Team(model)) as team, closing(team.agent_for("ann")) as agent:
        yield agent


async def test_a_member_changes_nothing_that_is_shared_and_names_no_file_or_program(ann, home, workspace):
    before = set(home.iterdir())
    for attempt in (
        lambda: ann.setup.save({"sandbox": False}),
        lambda: ann.setup.save_key("openai:stub", "key"),
        lambda: ann.setup.save_policy("rules: [{action: allow}]"),
        ann.setup.policy,
        ann.setup.trust,
        lambda: ann.tools.log_in("server"),
        lambda: ann.tools.scaffold("A clock", workspace),
        lambda: ann.apis.add(workspace / "api.yaml"),
        ann.apis.scan,
        lambda: ann.apis.approve("operation"),
        lambda: ann.watchers.add("watch", workspace, "Read it"),
        lambda: ann.memory.cypher("RETURN 1"),
        lambda: ann.recipes.save("thread"),
        lambda: ann.recipes.revoke("read"),
        ann.schedules.work,
    ):
        with pytest.raises(InputError, match=REFUSED):
            await attempt()
    assert not [path for path in set(home.iterdir()) - before if not path.name.startswith("forethought.db")]


async def test_a_member_has_the_operators_recipes_on_their_own_files_and_grants_none(ann, recipe, workspace):
    (ann.settings.workspace / "own.txt").write_text("mine")
    (workspace / "other.txt").write_text("theirs")
    assert [one.title for one in await ann.recipes.list(recipe(prompt="Hello").parent)] == ["Read"]
    assert "mine" in (await ann.recipes.render("read", {"text": "own.txt"}))["prompt"]
    with pytest.raises(InputError, match="outside the workspace"):
        await ann.recipes.render("read", {"text": str(workspace / "other.txt")})
    with pytest.raises(InputError, match=REFUSED):
        await ann.recipes.grant(await ann.recipes.permissions("read", {"text": "own.txt"}))


async def test_a_members_schedule_holds_only_what_to_ask_and_when(ann, workspace):
    timing = {"timezone": "UTC", "missed": "skip", "retries": 1, "backoff": 5, "approval_timeout": 60}
    added = await ann.schedules.add("daily", "Say hello", every="1d", **timing)
    others = {
        **{"yes": True, "workspace": str(workspace), "plan": "plan.yaml", "tools": ["tools.py"], "builtins": True},
        **{"mcp_configs": ["mcp.json"], "model": "openai:other", "persona": "other", "limits": {"rounds": 99}},
        **{"settings": {}, "priority": 9, "next_due": 0, "only_tools": [], "program_tools": [], "program_model": False},
    }
    for name, value in others.items():
        with pytest.raises(InputError, match=f"{REFUSED} set a schedule's {name}"):
            await ann.schedules.add("other", "Say hello", every="1d", **{name: value})
        with pytest.raises(InputError, match=f"{REFUSED} set a schedule's {name}"):
            await ann.schedules.update("daily", **{name: value})
    assert await ann.schedules.list() == [added]
    assert (await ann.schedules.run_now("daily")).answer == "Done."


async def test_a_members_schedule_names_no_recipe_or_file_from_elsewhere(ann, recipe, workspace):
    (ann.settings.workspace / "own.txt").write_text("mine")
    (workspace / "other.txt").write_text("theirs")
    await ann.schedules.add("daily", recipe="read", params={"text": "own.txt"}, cron="0 7 * * *")
    with pytest.raises(InputError, match="There is no recipe"):
        await ann.schedules.update("daily", recipe=str(recipe(prompt="Hello")))
    with pytest.raises(InputError, match="outside the workspace"):
        await ann.schedules.update("daily", params={"text": str(workspace / "other.txt")})


async def test_a_member_cannot_take_over_a_schedule_that_is_not_confined(ann, model, workspace):
    async with Agent(model, workspace=workspace, user="ann") as unconfined:
        await unconfined.schedules.add("old", "Say hello", every="1d", yes=True)
    with pytest.raises(InputError, match=REFUSED):
        await ann.schedules.update("old", request="Say something else")
    assert (await ann.schedules.get("old")).request == "Say hello"
