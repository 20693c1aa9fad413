"""What a built-in tool has assumed or left out reaches whoever reads the answer."""

import json

import pytest

from forethought import Agent, ScriptedModel, tool
from forethought.cli.output import show_result
from forethought.server.reports import report_of
from forethought.ui.markup import render

NOTE = "Not UTF-8, so read as Windows-1252, which may give wrong letters: old.txt."
READ = {"id": "r", "tool": "read_file", "args": {"path": "old.txt"}}


@pytest.fixture(autouse=True)
def old_file(workspace):
    (workspace / "old.txt").write_bytes("Müller\n".encode("cp1252"))


async def test_a_note_is_beside_a_model_s_answer_and_not_in_it(workspace, capsys):
    model = ScriptedModel([ScriptedModel.plan(("r", "read_file", READ["args"])), "It says Müller."])
    async with Agent(model, workspace=workspace) as agent:
        result = await agent.run("What does the file say?", "t")
        assert (await agent.threads.result("t")).notes == report_of(result).notes == [NOTE]
    assert NOTE in model.prompts[1] and NOTE in render("answer", result=result)
    show_result(result, as_json=False)
    assert capsys.readouterr() == ("It says Müller.\n", f"Note: {NOTE}\n")


async def test_a_plan_s_answer_has_an_earlier_step_s_note_and_is_still_json(recipe, workspace):
    each = READ | {"for_each": [1, 2]}
    count = {"id": "c", "tool": "calculate", "args": {"expression": "sum(${r[*].total_lines})"}}
    async with Agent(workspace=workspace) as agent:
        result = await agent.run(recipe=recipe(plan=[each, count]))
        shown = await agent.run(recipe=recipe(plan={"steps": [each, count], "answer": "c"}))
    assert (json.loads(result.answer), result.notes) == ({"value": 2, "notes": [NOTE]}, [NOTE])
    assert shown.answer.endswith(f"value: 2\n\nNote: {NOTE}")


@pytest.mark.parametrize("schema", [None, {"type": "object", "required": ["text"]}])
async def test_a_sub_task_s_note_reaches_its_parent_s_answer(recipe, workspace, schema):
    recipe("sub.yaml", plan=[READ], response={"json_schema": schema})
    steps = [{"id": "s", "tool": "sub"}, {"id": "c", "tool": "calculate", "args": {"expression": "1"}}]
    async with Agent(workspace=workspace) as agent:
        result = await agent.run(recipe=recipe(plan=steps, sub_recipes=[{"name": "sub", "path": "sub.yaml"}]))
    assert result.notes == result.plan.steps[0].result["notes"] == json.loads(result.answer)["notes"] == [NOTE]


async def test_another_tool_s_notes_are_data(recipe, workspace):
    @tool(effect="read")
    def get_patient() -> dict:
        return {"notes": ["Allergic to nuts"]}

    async with Agent(tools=[get_patient], workspace=workspace) as agent:
        assert (await agent.run(recipe=recipe(plan=[{"id": "p", "tool": "get_patient"}]))).notes == []


@pytest.mark.parametrize("action", ["mask", "block"])
async def test_the_answer_s_text_rules_hold_for_notes(workspace, action):
    policy = {"text": [{"name": "old", "pattern": r"old\.txt", "action": action, "where": ["answer"]}]}
    model = ScriptedModel([ScriptedModel.plan(("r", "read_file", READ["args"])), "It says Müller."])
    async with Agent(model, workspace=workspace, policy=policy) as agent:
        result = await agent.run("What does the file say?")
    assert result.status == "done" and len(result.notes) == 1 and "old.txt" not in result.notes[0]


async def test_the_model_sees_a_note_that_an_excerpt_leaves_out(workspace):
    (workspace / "long.txt").write_text("A line.\n" * 100_000)
    step = {"id": "r", "tool": "read_file", "for_each": ["long.txt", "old.txt", "long.txt"]}
    reads = ScriptedModel.calls(("plan", {"steps": [step | {"inputs": {"path": "${item}"}}]}))
    async with Agent(model := ScriptedModel([reads, "Read."]), workspace=workspace) as agent:
        await agent.run("Read them")
    assert "an excerpt" in model.prompts[1] and NOTE in model.prompts[1]


async def test_an_answer_from_a_table_s_preview_has_that_table_s_notes(workspace):
    (workspace / "sales.csv").write_text("region,amount\nNorth,10\nSouth,20\nTotal,30\n")
    async with Agent(ScriptedModel(["It is 30."]), workspace=workspace) as agent:
        [note] = (await agent.run("What is the sum in sales.csv?")).notes
    assert note.startswith("sales.csv: skipped line 4")
