import json

import pytest
import yaml

from forethought import Agent, InputError

CLEAN = """\
goal: Count the words in each note
steps:
  - {id: notes, tool: list_files, args: {pattern: "*.md"}}
  - {id: counts, tool: shell, for_each: "${notes.files}", args: {command: "wc -w < ${item}"}}
  - {id: report, tool: write_file, args: {path: report.txt, content: "${counts[*].stdout}"}}
  - {id: show, tool: read_file, args: {path: report.txt}, after: [report]}
"""
TOUCH = {"id": "touch", "tool": "write_file", "args": {"path": "ran.txt", "content": "x"}}


async def run_file(workspace, content, name="plan.yaml", **options):
    path = workspace / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    async with Agent("openai:unused", workspace=workspace) as agent:
        return await agent.run(plan=path, yes=True, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plan.yaml", CLEAN),
        ("plan.yaml", b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode()),
        ("plan.yaml", CLEAN.encode("utf-16")),
        ("plan.yaml", f"# Müller's plan\n{CLEAN}".encode("cp1252")),
        ("PLAN.YML", "# My plan\n---\n\n" + CLEAN.replace("\n", "\n\n")),
        ("plan.json", b"\xef\xbb\xbf" + json.dumps(yaml.safe_load(CLEAN), indent="\t").encode()),
    ],
)
async def test_a_plan_file_runs_with_no_model_however_it_was_saved(workspace, name, content):
    (workspace / "a.md").write_text("one two three")
    (workspace / "b $(x).md").write_text("four")
    result = await run_file(workspace, content, name)
    assert (result.status, result.usage.model_calls) == ("done", 0)
    assert json.loads(json.loads(result.answer)["text"]) == ["3\n", "1\n"]


def read(id, **fields):
    return {"id": id, "tool": "read_file", "args": {"path": "a.md"}, **fields}


FAULTS = {
    "in a cycle": [read("one", after=["two"]), read("two", args={"path": "${one.text}"})],
    "self -> self": [read("self", after="self")],
    'step "twice": this id is repeated': [read("twice"), read("twice")],
    'unknown tool "read_fil". Did you mean "read_file"?': [read("t", tool="read_fil")],
    '"retries"': [read("f", retrys=2)],
    'no argument "pth"': [read("g", args={"path": "a.md", "pth": "a"})],
    'needs the argument "path"': [read("h", args={})],
    'argument "start_line" is wrong': [read("i", args={"path": "a.md", "start_line": "first"})],
    "${j.text} is string": [read("j"), read("k", args={"path": "a.md", "start_line": "${j.text}"})],
    '${count.text} refers to no step. Did you mean "counts"?': [read("counts"), read("l", when="${count.text}")],
    "${m} has the fields text, total_lines": [read("m"), read("n", args={"path": "${m.body}"})],
    '`after` names "nobody"': [read("o", after=["nobody"])],
    "`for_each` needs a list": [read("p"), read("q", for_each="${p.text}")],
    "${item} is known only": [read("r", args={"path": "${item}"})],
    "--params day=VALUE": [read("s", args={"path": "${params.day}"})],
    "`until` repeats its step": [{"id": "u", "tool": "shell", "args": {"command": "true"}, "until": "true"}],
    'fallback: unknown tool "nothing"': [read("v", fallback={"tool": "nothing"})],
    'step "w": on_error': [read("w", on_error="explode")],
    'unknown field "marks"': [read("x", marks=[])],
    "a step is a mapping": ["just text"],
}


async def test_every_problem_of_a_faulty_file_is_named_and_nothing_runs(workspace):
    steps = [TOUCH, *(step for steps in FAULTS.values() for step in steps)]
    with pytest.raises(InputError) as refusal:
        await run_file(workspace, yaml.safe_dump({"steps": steps, "gaol": "x"}))
    for expected in [*FAULTS, 'unknown field "gaol". Did you mean "goal"?']:
        assert expected in str(refusal.value)
    assert not (workspace / "ran.txt").exists()
    assert await Agent(workspace=workspace).threads.find() == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("steps:\n  - {id: a, tool: now\n", "line"),
        ("", "a mapping"),
        ("steps: []", "at least one step"),
        (json.dumps({"steps": [{"id": f"s{n}", "tool": "now"} for n in range(1001)]}), "may have 1000"),
    ],
    ids=["broken", "empty", "no steps", "too long"],
)
async def test_an_unusable_file_is_refused_with_its_cause(workspace, content, cause):
    with pytest.raises(InputError, match=cause):
        await run_file(workspace, content)


async def test_a_chain_of_a_thousand_steps_runs(workspace):
    steps = [{"id": "s0", "tool": "calculate", "args": {"expression": "${params.start}"}}]
    steps += [
        {"id": f"s{n}", "tool": "calculate", "args": {"expression": f"${{s{n - 1}.value}} + 1"}} for n in range(1, 1000)
    ]
    result = await run_file(workspace, json.dumps({"steps": steps[::-1]}), params={"start": "1"})
    assert (result.status, result.plan.steps[0].result) == ("done", {"value": 1000})


async def test_a_plan_that_is_only_a_dry_run_shows_what_would_ask(workspace):
    (workspace / "plan.json").write_text(json.dumps({"steps": [TOUCH]}))
    result = await Agent(workspace=workspace).run(plan=workspace / "plan.json", dry_run=True)
    assert (result.status, [ask.step for ask in result.pending]) == ("planned", ["touch"])
    assert not (workspace / "ran.txt").exists()
