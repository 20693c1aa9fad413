import json

import pytest

from forethought.models.reply import without_reasoning
from tests.execution.kit import agent_for, plan_file, step

WIPE = json.dumps({"calls": [{"name": "write_file", "arguments": {"path": "list.txt", "content": ""}}]})


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("Let me see.\n</think>\n\nBlue.", "Blue."),
        ('They said "sky"</think>Blue.', "Blue."),
        ("One.</think>Two.</think>Blue.", "Blue."),
        (f"```json\n{WIPE}\n```\nNo.</think>Blue.", "Blue."),
        ("<reply>a</reply></think><reply>b</reply>", "<reply>b</reply>"),
        ('Hm.</think>{"answer": "Close it with </think> then."}', '{"answer": "Close it with </think> then."}'),
        ("<think>Hm.</think>End with </think> there.", "End with </think> there."),
        ("<think>Hm, and", ""),
        ("No <think> is shown.\n</think>\nBlue.", "Blue."),
        ("Say ```py\nx\n</think>\n```py\ny\n```", "```py\ny\n```"),
    ],
)
def test_only_what_follows_the_reasoning_counts(raw, text):
    assert without_reasoning(raw) == text


@pytest.mark.parametrize(
    "raw",
    [
        "Split it at `</think>`.",
        'text.split("</think>")',
        're.sub(r"(?s).*</think>", "", text)',
        "Use `text.rpartition('x </think>')[2]`.",
        "So:\n```\nHm.\n</think>\n```",
        "It wraps them in <think> and </think>.",
        "<reply><calls>a </think> b</calls></reply>",
    ],
)
def test_a_reply_that_speaks_of_the_tag_is_whole(raw):
    assert without_reasoning(raw) == raw


@pytest.mark.parametrize("line", ["3 replies end in </think> and 2 do not", "</think>"])
async def test_a_file_that_has_the_tag_is_rewritten_whole(workspace, line):
    (workspace / "a").write_text(text := f"First.\n{line}\nLast.")
    steps = [step("r", "read_file", {"path": "a"}), step("t", "think", {"task": "Tidy it.", "data": "${r.text}"})]
    async with agent_for(workspace, replies=[text]) as agent:
        result = await agent.run(plan=plan_file(workspace, *steps))
    assert result.plan.steps[-1].result == {"text": text}


@pytest.mark.parametrize("format", ["tools", "xml"])
async def test_a_draft_in_the_reasoning_neither_runs_nor_reaches_an_answer_or_a_file(workspace, format):
    (workspace / "list.txt").write_text("milk")
    think, save = step("t", "think", {"task": "Go."}), step("w", "write_file", {"path": "b", "content": "${t.text}"})
    replies = [f"{WIPE}\nNo, that wipes it.\n</think>\n\nI will leave it."] * 2
    async with agent_for(workspace, replies=replies, model_settings={"format": format}) as agent:
        assert (await agent.run("Tidy my list.", yes=True)).answer == "I will leave it."
        await agent.run(plan=plan_file(workspace, think, save), yes=True)
    assert {file.name: file.read_text() for file in workspace.iterdir()} == {
        "list.txt": "milk",
        "b": "I will leave it.",
    }
