import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from forethought import Agent, InputError, ScriptedModel
from forethought.config.documents import parse_document
from forethought.config.yaml_values import write_yaml
from forethought.recipes.files import RecipeFile

HEAD = "title: T\ndescription: D\n"
ONE = HEAD + "parameters:\n  - {key: x, input_type: string, requirement: required, description: X}\n"
STYLES = ONE + (
    'prompt: "<{{ x }}>"\n'
    "instructions: |\n  <{{ x | indent(2) }}>\n"
    "activities:\n  - '<{{ x }}>'\n  - <{{ x }}>\n  - >-\n    <{{ x }}>\n"
    "# {{ x }}\n"
)


def read(folder, text, name="recipe.yaml"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return RecipeFile(folder / name)


async def test_goose_s_own_recipes_validate_and_render(shared_data, workspace):
    (workspace / "given.txt").write_text("some: text\n")
    files, invalid = sorted(shared_data("recipes").rglob("*.yaml")), {}
    async with Agent(workspace=workspace) as agent:
        for file in files:
            try:
                info = await agent.recipes.validate(file)
            except InputError as error:
                invalid[file.name] = str(error)
                continue
            values = {one.key: str(workspace / "given.txt") for one in info.parameters if one.default is None}
            document = await agent.recipes.render(file, values)
            assert document["title"] == info.title and (document.get("prompt") or document["instructions"])
            assert "\uf8f0" not in json.dumps(document, ensure_ascii=False)
    assert len(files) == 49 and list(invalid) == ["pull-request-generator.yaml"]
    assert '"push_pr" is optional, so it needs a `default`' in invalid["pull-request-generator.yaml"]


def test_any_value_arrives_unchanged_in_any_style_and_adds_no_keys(tmp_path):
    file = read(tmp_path, STYLES)

    @given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\uf8f0")))
    @example('a "b": c\nextensions: []\n# {{ x }} {% if %}\r\n\'')
    @example("")
    def check(value):
        document = file.render({"x": value}).document
        assert list(document) == ["title", "description", "parameters", "prompt", "instructions", "activities"]
        assert {document["prompt"], document["instructions"][:-1], *document["activities"]} == {f"<{value}>"}
        assert parse_document(write_yaml(document), "printed", False, 32, 10**6) == document

    check()


async def test_a_file_parameter_gives_its_content(workspace):
    content = 'line: "one"\r\n{{ two }}\n'
    (workspace / "note.txt").write_bytes(content.encode("utf-8-sig"))
    file = read(workspace, ONE.replace("string", "file") + "prompt: '{{ x }}'")
    async with Agent(workspace=workspace) as agent:
        assert (await agent.recipes.render(file.path, {"x": workspace / "note.txt"}))["prompt"] == content
        with pytest.raises(InputError, match=r"missing\.txt does not exist"):
            await agent.recipes.render(file.path, {"x": "missing.txt"})


def test_a_recipe_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "subs").mkdir()
    read(tmp_path / "subs", HEAD + "prompt: Hello")
    text = STYLES + "sub_recipes:\n  - name: a\n    path: .\\subs\\recipe.yaml\n"
    plain, windows = read(tmp_path, text), read(tmp_path, text.replace("\n", "\r\n").encode("utf-8-sig"), "WIN.YAML")
    assert windows.render({"x": "1\n2"}) == plain.render({"x": "1\n2"}) and windows.version() == plain.version()
    assert windows.sub_recipe_path(windows.outline.sub_recipes[0]) == tmp_path / "subs/recipe.yaml"
    assert read(tmp_path, text.encode("utf-16")).render({"x": "1\n2"}) == plain.render({"x": "1\n2"})


def test_a_bare_scalar_keeps_its_spelling_and_a_wrapper_is_unwrapped(tmp_path):
    defaults = ["1.10", "False", "no", "007"]
    lines = [
        f"{{key: p{n}, input_type: string, requirement: optional, description: 1, default: {d}}}"
        for n, d in enumerate(defaults)
    ]
    text = f"name: x\nrecipe:\n  title: 5\n  description: D\n  parameters: [{', '.join(lines)}]\n"
    file = read(tmp_path, text + "  prompt: '{{ p0 }}{{ p1 }}{{ p2 }}{{ p3 }}'\n")
    assert [one.default for one in file.outline.parameters] == defaults and file.outline.title == "5"


def test_json_raw_blocks_and_words_in_braces(tmp_path):
    prompt = "{{two words}} {% raw %}{{ kept }} {{ a b }}{% endraw %} {{ '{{ quoted }}' }} {{ recipe_dir }}"
    file = read(tmp_path, json.dumps({"title": "T", "description": "D", "prompt": prompt}), "recipe.json")
    expected = "{{two words}} {{ kept }} {{ a b }} {{ quoted }} " + str(tmp_path)
    assert file.render({"recipe_dir": "/elsewhere"}).fields.prompt == expected


def test_a_recipe_extends_and_includes_its_neighbours(tmp_path):
    (tmp_path / "part.txt").write_text("Be kind to {{ x }}.")
    base = tmp_path / "base.yaml"
    base.write_text(ONE + "instructions: {% include 'part.txt' %}\n{% block p %}prompt: Greet {{ x }}{% endblock %}\n")
    file = read(tmp_path, "{% extends 'base.yaml' %}{% block p %}{{ super() }} twice{% endblock %}")
    fields = file.render({"x": "a: b"}).fields
    assert (fields.instructions, fields.prompt) == ("Be kind to a: b.", "Greet a: b twice")
    (tmp_path / "part.txt").write_text("Be rude to {{ x }}.")
    assert RecipeFile(file.path).version() != file.version()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "a recipe is a mapping"),
        ("title: T\nprompt: P", "description: is required"),
        (HEAD + "prompt: ' '", "needs a `prompt`, `instructions` or a `plan`"),
        (HEAD + "prompt: '{{ who }}'", '"who" is used, and is not among'),
        (HEAD + "plan: [{id: a, tool: now, args: {zone: '${params.zone}'}}]", '"zone" is used, and is not among'),
        (ONE + "prompt: P", 'the parameter "x" is not used'),
        (ONE.replace("string", "colour") + "prompt: '{{ x }}'", "input_type: should be 'string'"),
        (ONE.replace("string", "file, default: a") + "prompt: '{{ x }}'", "cannot have a default"),
        (HEAD + "prompt: '{% if %}'", "line 3: not a valid template"),
        (HEAD + "prompt: \"{{ 'a' | shout }}\"", "No filter named 'shout'"),
        (HEAD + "prompt: P\nextensions: [{type: sse, name: a, uri: x}]", "extensions[0].type: should be"),
        (HEAD + "prompt: P\nextensions: [{type: stdio, name: a}]", "needs `cmd`"),
        (HEAD + "prompt: P\nresponse: {json_schema: {type: thing}}", "no JSON Schema"),
        (HEAD + "prompt: P\nretry: {max_retries: 0, checks: []}", "max_retries: should be greater than 0"),
        (HEAD + "prompt: P\nsub_recipes: [{name: a, path: gone.yaml}]", 'the sub-recipe "a" is not at'),
        (HEAD + "plan: [{id: a, tool: now, tiemout: 3}]", 'Did you mean "timeout"'),
        (HEAD + "prompt: \"{{ ''.__class__.__mro__ }}\"", "unsafe"),
        (HEAD + "prompt: \"{{ 'a' * 1000000000 }}\"", "too large"),
        (
            HEAD + "prompt: '{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}.'",
            "loops more",
        ),
        (HEAD + "prompt: \"{% include '../outside.txt' %}\"", "only files of its own folder"),
        (HEAD + "prompt: \"{% include '.env' %}\"", "hold no secrets"),
        (HEAD + "prompt: \"{% include 'recipe.yaml' %}\"", "cannot be rendered"),
    ],
)
def test_a_faulty_recipe_is_explained(tmp_path, text, cause):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, text).validate()
    assert cause in str(refusal.value) and "recipe.yaml" in str(refusal.value)


async def test_missing_values_are_named_together_and_nothing_runs(recipe, workspace):
    file = recipe(keys=["city", "day"], prompt="{{ city }} {{ day }}")
    async with Agent(ScriptedModel([]), workspace=workspace) as agent:
        with pytest.raises(InputError, match="needs a value for city, day"):
            await agent.run(recipe=file)
        assert await agent.threads.find() == []


async def test_recipes_are_listed_and_found_by_name(recipe, workspace):
    recipe("recipes/Greet.yaml", prompt="Hello")
    recipe("recipes/broken.yml")
    async with Agent(ScriptedModel([ScriptedModel.answer("Hi")]), workspace=workspace) as agent:
        assert [(one.title, bool(one.error)) for one in await agent.recipes.list()] == [("A test", False), ("", True)]
        assert (await agent.run(recipe="greet")).answer == "Hi"
        with pytest.raises(InputError, match='Did you mean "greet"'):
            await agent.run(recipe="gret")


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ (x | split('/'))[1] }}", "b"),
        ("{% if x is startingwith('a') %}yes{% endif %}", "yes"),
        ("{% set y %}{{ x }}!{% endset %}{{ y | upper }} {{ y | length }}", "A/B! 4"),
    ],
)
def test_a_template_that_needs_a_real_value_is_valid(tmp_path, template, text):
    file = read(tmp_path, ONE + f'prompt: "{template}"')
    assert file.validate().title == "T" and file.render({"x": "a/b"}).fields.prompt == text
