"""Naming, editing, renaming and deleting recipes."""

from contextlib import closing

import pytest

from forethought import Agent, InputError, ScriptedModel

plan = ScriptedModel.plan
GREETING = plan(("w", "write_file", {"path": "hello.txt", "content": "Hi Alice"}))
TEXT = """\
# Kept by accounts.
title: Greet WHO  # shown in the list
description: "Greets who it is told to"
parameters:
  # The first.
  - key: who
    input_type: string
    requirement: optional
    default: Alice
    description: |
      Two
      lines
  # The second.
  - {key: times, input_type: number, requirement: optional, default: 1.50, description: How often}
plan:
  - id: w
    tool: write_file
    args: {path: out.txt, content: "{{ who | upper }} ${params.who} {{ times }} who{% if who == 'who' %}!{% endif %}"}
permissions: [{tool: write_file, args: {content: "*{{ who }}*"}}]
"""


@pytest.fixture
def agent(workspace):
    with closing(Agent(ScriptedModel([GREETING, "Done."] * 2), workspace=workspace, learning=False)) as agent:
        yield agent


@pytest.fixture
def file(workspace):
    (workspace / "recipes").mkdir()
    (file := workspace / "recipes/greet.yaml").write_text(TEXT)
    return file


async def test_turns_that_begin_alike_are_both_saved_and_a_name_is_the_title_and_the_file(agent):
    await agent.run("Greet Alice in hello.txt", "t", yes=True)
    paths = [await agent.recipes.save("t", name=name) for name in (None, None, "Café {{ 2 }}")]
    assert [path.name for path in paths] == ["greet-name-in-path.yaml", "greet-name-in-path-2.yaml", "café-2.yaml"]
    assert (await agent.recipes.render(paths[2]))["title"] == "Café {{ 2 }}"


async def test_chosen_parameters_keep_the_fixed_plan_unless_one_may_have_shaped_it(agent, workspace):
    await agent.run("Greet Alice warmly in hello.txt", "t", yes=True)
    assert await agent.recipes.suggest("t") == {"name": "Alice", "path": "hello.txt"}
    fixed = await agent.recipes.save("t", parameters={"who": "Alice"})
    result = await agent.run(recipe=fixed, params={"who": "Bob"}, yes=True)
    assert (workspace / "hello.txt").read_text() == "Hi Bob"
    assert (await agent.threads.find(result.thread_id))[0].title == "Greet Bob warmly in hello.txt"
    planned = await agent.recipes.save("t", parameters={"who": "Alice", "how": "warmly"})
    assert (await agent.recipes.render(planned, {"how": "coldly"}))["prompt"] == "Greet Alice coldly in hello.txt"
    for wrong in ({"who": "Alic"}, {"a b": "Alice"}, {"who": ""}, {"a": "Alice", "b": "Alice"}):
        with pytest.raises(InputError) as refused:
            await agent.recipes.save("t", parameters=wrong)
        assert list(refused.value.fields) == ["parameters"]


@pytest.mark.parametrize(
    "saved",
    [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), lambda text: text.encode("utf-16")],
)
async def test_a_parameter_is_renamed_where_it_is_used_and_the_rest_of_the_file_stays(agent, file, workspace, saved):
    file.write_bytes(saved(TEXT))
    await agent.recipes.edit_parameters(
        file, {"who": {"key": "guest", "default": "No: 1"}, "times": {"description": "N"}}
    )
    result = await agent.run(recipe=file, yes=True)
    assert ((workspace / "out.txt").read_text(), result.request) == ("NO: 1 No: 1 1.50 who", "Greet No: 1")
    text = (await agent.recipes.text(file)).replace("\r\n", "\n")
    assert file.read_bytes() == saved(text)
    assert [line for line in TEXT.splitlines() if "#" in line and line.replace("WHO", "GUEST") not in text] == []


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"who": {"key": "times"}}, "who.key"),
        ({"who": {"key": "a b"}}, "who.key"),
        ({"times": {"default": "many"}}, "times.default"),
        ({"times": {"default": None}}, "times.default"),
    ],
)
async def test_a_change_that_would_break_a_parameter_names_its_field_and_is_not_written(agent, file, changes, field):
    with pytest.raises(InputError) as refused:
        await agent.recipes.edit_parameters(file, changes)
    assert (list(refused.value.fields), file.read_text()) == ([field], TEXT)


async def test_an_edit_is_refused_if_it_is_not_valid_or_the_file_has_changed(agent, file):
    for text, was, said in ((TEXT + "prompt: '{{ other }}'", TEXT, "other"), (TEXT, "An older text", "has changed")):
        with pytest.raises(InputError, match=said):
            await agent.recipes.edit(file, text, was)
    assert file.read_text() == TEXT


async def test_a_recipe_that_is_in_use_keeps_its_path_and_is_not_deleted(agent, file, recipe):
    moved = await agent.recipes.rename(file, "Say: hello")
    assert (moved.name, file.exists(), (await agent.recipes.validate(moved)).title) == (
        "say-hello.yaml",
        False,
        "Say: hello",
    )
    await agent.schedules.add("daily", recipe=moved, every="1d")
    parent = recipe("recipes/parent.yaml", prompt="Go", sub_recipes=[{"name": "greet", "path": moved.name}])
    assert await agent.recipes.rename(moved, "Other") == moved
    with pytest.raises(InputError, match=r'the schedule "daily", the recipe parent\.yaml'):
        await agent.recipes.delete(moved)
    await agent.schedules.remove("daily")
    await agent.recipes.grant(await agent.recipes.permissions(moved))
    for one in (parent, moved):
        await agent.recipes.delete(one)
    assert (await agent.recipes.list(), await agent.recipes.grants(moved)) == ([], 0)


async def test_one_grant_is_revoked_and_another_of_the_same_file_stays(agent, file):
    for who in ("Ann", "Bob"):
        await agent.recipes.grant(asked := await agent.recipes.permissions(file, {"who": who}))
    await agent.recipes.revoke(asked)
    assert [(await agent.recipes.permissions(file, {"who": who})).granted for who in ("Ann", "Bob")] == [True, False]


async def test_a_schedule_s_value_follows_its_parameter_and_never_gives_way_to_the_default(agent, file, workspace):
    await agent.schedules.add("daily", recipe=file, params={"who": "Bo"}, every="1d", yes=True)
    with pytest.raises(InputError, match='"who" must stay'):
        await agent.recipes.edit(file, TEXT.replace("who", "guest"))
    await agent.recipes.edit_parameters(file, {"who": {"key": "guest"}})
    await agent.schedules.run_now("daily")
    assert (workspace / "out.txt").read_text().startswith("BO Bo")
