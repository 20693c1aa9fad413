import pytest

from forethought.errors import ModelMisconfigured
from forethought.models.scripted import ScriptedModel
from tests.models.runs import PROMPT, SCHEMA, Run


async def test_replies_come_in_order_and_prompts_are_kept():
    model = ScriptedModel([ScriptedModel.plan(("a", "now", {}), open=True), ScriptedModel.answer("Hi"), str.upper])
    run, seen = Run(given=model), []
    steps, reasons = [{"id": "a", "tool": "now", "args": {}}], {"needs": "", "do": "", "thought": ""}
    assert await run.models.fill(PROMPT, SCHEMA) == {
        **reasons,
        "next": {"tools": ["now"], "steps": steps, "open": True},
    }
    assert await run.models.fill(PROMPT, SCHEMA) == {**reasons, "next": {"answer": "Hi"}}
    await run.models.write(PROMPT, seen.append)
    assert seen == ["YOU", "YOU PLAN.", "YOU PLAN.\n\nREAD", "YOU PLAN.\n\nREAD A.TXT."]
    assert model.prompts == ["You plan.\n\nRead a.txt."] * 3
    assert run.traced("input_tokens") == [4, 4, 4]


async def test_an_exception_is_raised_as_a_providers_would_be():
    run = Run(given=ScriptedModel([ConnectionError("reset"), "Blue."]))
    assert await run.models.write(PROMPT) == "Blue."
    assert run.traced("error") == ["scripted failed (reset).", None]


async def test_running_out_of_replies_is_not_retried():
    model = ScriptedModel([])
    with pytest.raises(ModelMisconfigured, match="no reply left for call 1"):
        await Run(given=model).models.write(PROMPT)
    assert len(model.prompts) == 1
