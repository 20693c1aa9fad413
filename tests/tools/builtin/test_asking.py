import pytest

from forethought.errors import NeedsAnswer, ToolError


async def test_think_hands_the_model_its_task_and_data_as_text(call):
    async def model(task, data):
        return f"{task}: {data}"

    assert await call("think", {"think": model}, task="Sum", data=[1, "é"]) == {"text": 'Sum: [1, "é"]'}
    with pytest.raises(ToolError, match="needs a model"):
        await call("think", task="Sum")


async def test_ask_user_waits_for_an_answer(call):
    with pytest.raises(NeedsAnswer, match="Which city"):
        await call("ask_user", question="Which city?")
