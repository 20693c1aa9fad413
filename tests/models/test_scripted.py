from dataclasses import replace

import pytest

from forethought.errors import ModelMisconfigured
from forethought.models.prompt import ToolSpec
from forethought.models.scripted import ScriptedModel
from forethought.state.shapes import object_of
from tests.models.runs import PLAN, PROMPT, SCHEMA, Run


async def test_replies_come_in_order_and_prompts_are_kept():
    model = ScriptedModel([ScriptedModel.plan(("a", "now", {})), PLAN, ScriptedModel.answer("Hi"), str.upper])
    run, seen = Run(given=model), []
    [call] = (await run.models.converse(replace(PROMPT, tools=(ToolSpec("plan", "Plan.", object_of({})),)))).calls
    assert (call.name, call.args) == ("plan", {"steps": [{"id": "a", "tool": "now", "args": {}}], "complete": True})
    assert await run.models.fill(PROMPT, SCHEMA) == PLAN
    assert (await run.models.converse(PROMPT)).text == "Hi"
    await run.models.converse(PROMPT, seen.append)
    assert seen == ["YOU", "YOU PLAN.", "YOU PLAN.\n\nREAD", "YOU PLAN.\n\nREAD A.TXT."]
    assert model.prompts[1:] == ["You plan.\n\nRead a.txt."] * 3 and model.prompts[0].startswith('{"name": "plan"')
    assert run.traced("input_tokens")[1:] == [4, 4, 4]


async def test_an_exception_is_raised_as_a_providers_would_be():
    run = Run(given=ScriptedModel([ConnectionError("reset"), "Blue."]))
    assert await run.models.write(PROMPT) == "Blue."
    assert run.traced("error") == ["scripted failed (reset).", None]


async def test_running_out_of_replies_is_not_retried():
    model = ScriptedModel([])
    with pytest.raises(ModelMisconfigured, match="no reply left for call 1"):
        await Run(given=model).models.write(PROMPT)
    assert len(model.prompts) == 1
