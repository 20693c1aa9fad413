import pytest

from forethought.config.settings import Settings
from forethought.models.pool import ModelPool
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


@pytest.mark.parametrize(
    ("model", "context", "reply"),
    [
        ("openai:gpt-5.1", 272_000, 68_000),
        ("azure_openai:gpt-4.1", 1_047_576, 8192),
        ("azure_openai:my-deployment", 128_000, 8192),
        ("anthropic:claude-opus-5-6", 1_000_000, 128_000),
        ("anthropic:claude-of-next-year", 200_000, 8192),
        ("google_genai:gemini-3-flash-preview", 1_048_576, 65_536),
        ("bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000, 50_000),
        ("litellm:anthropic/claude-opus-5-6", 1_000_000, 128_000),
    ],
)
async def test_limits_come_from_langchains_profiles(model, context, reply):
    assert await Run(model=model).models.prompt_tokens() == context - reply


@pytest.mark.parametrize(("is_main", "expected"), [(True, 2048), (False, 4096)])
async def test_ollama_behind_the_base_url_is_asked_what_it_has_loaded(service, is_main, expected):
    loaded = []

    def ollama(request):
        loaded.extend([{"name": "small:latest", "context_length": 2048}] * (request.path == "/api/generate"))
        return (200, {"models": loaded}) if request.path.startswith("/api/") else (404, b"404 page not found")

    models = {"model": "openai:small"} if is_main else {"model": "local", "fallback_models": ["openai:small"]}
    assert await Run(base_url=f"{service(ollama).url}/v1", **models).models.prompt_tokens() == expected * 3 // 4


@pytest.mark.parametrize("side", [ModelPool.for_thinking, ModelPool.for_captions])
def test_a_second_model_s_server_stays_warm_no_longer_than_the_user_has_said(side, workspace):
    settings = Settings(home=workspace, workspace=workspace, model_settings={"keep_warm_seconds": 0})
    assert side(ModelPool(None), settings)[1].model_settings.keep_warm_seconds == 0
