"""Naming, editing, renaming and deleting recipes."""

import json
import random
import re
from contextlib import closing

import pytest

from forethought import Agent, InputError, ScriptedModel
from forethought.config.yaml_values import parse_yaml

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


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"times": {"requirement": "required", "default": None}}, '"times" needs a default'),
        ({"who": {"input_type": "number", "default": "1"}}, 'gives to "who" is not a number'),
    ],
)
async def test_a_change_that_would_make_a_schedule_fail_is_refused(agent, file, changes, said):
    await agent.schedules.add("daily", recipe=file, params={"who": "Bo"}, every="1d")
    with pytest.raises(InputError, match=said):
        await agent.recipes.edit_parameters(file, changes)
    assert file.read_text() == TEXT


async def test_another_user_s_schedule_and_a_link_keep_a_recipe_where_it_is(agent, file, workspace):
    (link := file.with_name("link.yaml")).symlink_to(file)
    with closing(Agent(workspace=workspace, user="bo")) as other:
        await other.schedules.add("private", recipe=file, params={"who": "Bo"}, every="1d")
    assert await agent.recipes.users(file) == ["another user's schedule", f"the link {link}"]
    assert await agent.recipes.rename(link, "Other") == file
    with pytest.raises(InputError, match=r"used by another user's schedule\.$"):
        await agent.recipes.edit_parameters(file, {"who": {"key": "guest"}})


@pytest.mark.parametrize("seed", range(8))
async def test_any_change_of_fields_reads_back_and_keeps_every_comment(agent, file, seed):
    chance = random.Random(seed)
    commented = TEXT.replace(
        "default: Alice", "# Ask Bo.\n    default: Alice  # the usual\n    options:\n    - a\n    - b"
    )
    as_json = json.dumps(parse_yaml(TEXT, "", 20, 10_000), indent="\t")
    (file := file.with_suffix(".json") if seed % 2 else file).write_text(text := as_json if seed % 2 else commented)
    expected = {one.key: one.model_dump() for one in (await agent.recipes.validate(file)).parameters}
    choices = {
        "description": ["a: b # c", "Two\nlines", "'quoted' \"twice\"", "né"],
        "default": ["007", "1.10", "-3"],
        "options": [["yes", "no"], ["1"], None],
        "requirement": ["optional", "user_prompt"],
    }
    for _ in range(6):
        key, change = (
            chance.choice([*expected]),
            {one: chance.choice(choices[one]) for one in chance.sample([*choices], 2)},
        )
        await agent.recipes.edit_parameters(file, {key: change})
        expected[key] |= {name: value or [] for name, value in change.items()}
        assert [one.model_dump() for one in (await agent.recipes.validate(file)).parameters] == [*expected.values()]
    assert [comment for comment in re.findall("# .*", text) if comment not in file.read_text()] == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (TEXT.replace("who{% if", "{% for guest in [1] %}{{ who }}{% endfor %}{% if"), "for something else"),
        (TEXT.replace("default: Alice", "default: &usual Alice") + "prompt: *usual", "Edit its text"),
    ],
)
async def test_a_change_that_would_reach_something_else_in_the_file_is_refused(agent, file, text, said):
    file.write_text(text)
    with pytest.raises(InputError, match=said):
        await agent.recipes.edit_parameters(file, {"who": {"key": "guest", "default": "Bo"}})
    assert file.read_text() == text


@pytest.mark.parametrize("who", ["PIN12345678", "a long name that runs up to the PIN12345678"])
async def test_a_title_shows_no_part_of_a_value_that_is_masked(file, workspace, who):
    file.write_text(TEXT.split("plan:")[0] + "prompt: Greet {{ who }} {{ times }} times")
    policy = {"text": [{"name": "pin", "pattern": r"PIN\d{8}", "action": "mask"}]}
    with closing(Agent(ScriptedModel([ScriptedModel.answer("Hi.")]), workspace=workspace, policy=policy)) as agent:
        result = await agent.run(recipe=file, params={"who": who})
        [thread] = await agent.threads.find()
    assert thread.title.startswith("Greet") and "PIN1" not in thread.title + result.model_dump_json()
