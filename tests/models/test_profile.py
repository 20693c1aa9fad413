import pytest

from tests.models.runs import PROMPT, Run
from tests.models.stub import Stub


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        ({"/props": {"default_generation_settings": {"n_ctx": 4096}}, "/v1/models": {"data": [{"id": "small"}]}}, 3072),
        ({"/v1/models": {"data": [{"id": "x", "max_model_len": 9}, {"id": "small", "max_model_len": 16384}]}}, 14336),
        ({"/v1/models": ["not", "the", "usual"], "/props": "shape"}, 6144),
    ],
)
async def test_a_server_is_asked_once_for_its_context_size(pages, expected):
    with Stub(pages=pages) as stub:
        models = Run(stub).models
        assert [await models.prompt_tokens() for _ in range(2)] == [expected, expected]
    assert len(stub.gets) == len(set(stub.gets))


async def test_the_settings_override_the_server():
    with Stub() as stub:
        run = Run(stub, model_settings={"context_tokens": 3000, "reply_tokens": 500})
        assert await run.models.prompt_tokens() == 2500
    assert not stub.gets


async def test_the_smallest_model_of_the_cascade_decides_and_none_is_started():
    assert await Run(model="openai:gpt-4o").models.prompt_tokens() == 128_000 - 8192
    assert await Run(model="litellm:openai/gpt-4o").models.prompt_tokens() == 128_000 - 8192
    assert await Run(model="openai:gpt-4o", fallback_models=["local"]).models.prompt_tokens() == 16_384 - 2048


@pytest.mark.parametrize(("prices", "cost"), [({}, 0.00035), ({"input_price": 0}, 0.0001)])
async def test_prices_come_from_the_table_unless_overridden(prices, cost):
    with Stub(["Blue."]) as stub:
        run = Run(stub, model="openai:gpt-4o", model_settings=prices)
        await run.models.write(PROMPT)
    assert run.budget.usage.cost == pytest.approx(cost)
