"""Each provider's real client library, against a stand-in for its service."""

import asyncio
import json
import socket
from dataclasses import dataclass, field

import pytest

from forethought import Agent, tool
from tests.models.providers.claude import Anthropic, Bedrock
from tests.models.providers.gemini import Gemini
from tests.models.providers.ollama_server import Ollama
from tests.models.providers.openai_like import Azure, Chat, OpenRouter, Responses, Vllm
from tests.models.providers.stand_in import OWN, PROMPT, Busy, Dropped, Says, StopsHalfway, TooLong, signature


@dataclass
class Provider:
    model: str
    stand_in: type
    # "URL" stands for the stand-in's address.
    variables: dict
    options: dict = field(default_factory=dict)
    returns_reasoning: bool = True
    needs_cache_points: bool = False
    has_price: bool = True


AWS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret-of-aws", "AWS_REGION": "us-east-1"}
AWS |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": "URL"}
AZURE = {"AZURE_OPENAI_API_KEY": "the-key", "AZURE_OPENAI_ENDPOINT": "URL", "OPENAI_API_VERSION": "2025-04-01-preview"}
OPENAI, ANTHROPIC = {"OPENAI_API_KEY": "the-key"}, {"ANTHROPIC_API_KEY": "the-key"}
# As a recipe may set it. These models take none.
WARM = {"temperature": 0.7}
PROVIDERS = {
    "openai chat": Provider("openai:gpt-5.1", Chat, OPENAI, {"base_url": "URL/v1"}, returns_reasoning=False),
    "openai responses": Provider(
        "openai:gpt-5.5-pro", Responses, OPENAI, {"base_url": "URL/v1", "use_responses_api": True, **WARM}
    ),
    "azure": Provider("azure_openai:gpt-5.1", Azure, AZURE, {"azure_deployment": "mine"}, returns_reasoning=False),
    "anthropic": Provider(
        "anthropic:claude-opus-4-7", Anthropic, ANTHROPIC, {"base_url": "URL", **WARM}, needs_cache_points=True
    ),
    "gemini": Provider(
        "google_genai:gemini-3-flash-preview", Gemini, {"GEMINI_API_KEY": "the-key"}, {"base_url": "URL"}
    ),
    "bedrock": Provider("bedrock:us.anthropic.claude-sonnet-4-6", Bedrock, AWS, needs_cache_points=True),
    "ollama": Provider("ollama:qwen3:8b", Ollama, {"OLLAMA_HOST": "URL"}, has_price=False),
    "vllm": Provider("openai:Qwen/Qwen3-32B", Vllm, {"OPENAI_BASE_URL": "URL/v1"}, has_price=False),
    "openrouter": Provider(
        "openrouter:anthropic/claude-sonnet-4.5",
        OpenRouter,
        {"OPENROUTER_API_KEY": "the-key"},
        {"base_url": "URL"},
        needs_cache_points=True,
    ),
    "openrouter as openai": Provider(
        "openai:google/gemini-3-pro", OpenRouter, OPENAI | {"OPENAI_BASE_URL": "URL/v1"}, has_price=False
    ),
    "litellm": Provider(
        "litellm:anthropic/claude-opus-4-7", Anthropic, ANTHROPIC, {"api_base": "URL", **WARM}, needs_cache_points=True
    ),
}
LLAMA = Provider("bedrock_converse:us.meta.llama3-3-70b-instruct-v1:0", Bedrock, AWS)

every_provider = pytest.mark.parametrize("provider", PROVIDERS.values(), ids=PROVIDERS)


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """A client that misses its stand-in must not go looking for the real service."""
    look_up = socket.getaddrinfo

    def on_loopback(host, *more, **options):
        assert host in ("127.0.0.1", b"127.0.0.1"), host
        return look_up(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", on_loopback)


@pytest.fixture
def noted():
    return []


@pytest.fixture
def agent_on(workspace, service, monkeypatch, noted):
    @tool(effect="read")
    def city(order: str, country: str | None = None) -> dict[str, str]:
        """Where an order goes."""
        return {"name": f"City of {order}"}

    @tool(effect="read")
    def note(text: str) -> str:
        """Look a text over."""
        noted.append(text)
        return "Noted." * (1 if len(text) < 100 else 200_000)

    def agent_on(provider, *replies):
        url = service(stand_in := provider.stand_in(replies)).url
        variables, options = json.loads(json.dumps([provider.variables, provider.options]).replace('"URL', f'"{url}'))
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        chosen = {"memory": False, "learning": False, "model_settings": {"options": options}}
        return Agent(provider.model, [city, note], workspace, **chosen), stand_in

    return agent_on


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which are noted instead of taken."""
    asked = []

    class Patient:
        timeout = asyncio.timeout

        async def sleep(seconds):
            asked.append(seconds)

    monkeypatch.setattr("forethought.models.retries.asyncio", Patient)
    return asked


@every_provider
@pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])
async def test_calls_a_plan_and_an_answer_make_the_round_trip(agent_on, provider, streams, noted):
    steps = [
        {"id": "find", "tool": "city", "args": {"order": "C"}},
        {"id": "keep", "tool": "note", "inputs": {"text": "${find.name}"}},
    ]
    agent, service = agent_on(
        provider,
        Says("I will look.", [("city", {"order": "A"}), ("note", {"text": '{"a": 1}'})], "Two at once."),
        Says("", [("plan", {"steps": steps})], "Now a plan."),
        Says("They go to three cities."),
    )
    events = []
    async with agent:
        result = await agent.run("Where do my orders go?", on_event=events.append if streams else None)
    assert (service.refused, result.answer) == ([], "They go to three cities.")
    assert noted == ['{"a": 1}', "City of C"]

    first, _, last = service.heard
    step = first.tools["plan"]["properties"]["steps"]["items"]
    assert (step["required"], step["properties"]["args"]["type"]) == (["id", "tool"], "object")
    assert "string" in json.dumps(first.tools["city"]["properties"]["country"])
    assert len(last.results) == 3 and "City of A" in last.results[0] and "City of C" in last.results[2]
    assert last.reasoning == [signature("Two at once."), signature("Now a plan.")] * provider.returns_reasoning
    assert [heard.cache_points >= 2 for heard in service.heard] == [provider.needs_cache_points] * 3
    assert ("They go" in [event.data["text"] for event in events if event.type == "draft"]) == streams

    usage, (read, written) = result.usage, service.cached
    assert (usage.model_calls, usage.input_tokens, usage.output_tokens) == (3, 3 * PROMPT, 3 * OWN)
    assert (usage.cache_read_tokens, usage.cache_write_tokens) == (3 * read, 3 * written)
    assert bool(usage.cost) == provider.has_price


@every_provider
async def test_a_rate_limit_is_waited_out_and_a_long_prompt_names_the_setting(agent_on, provider, waits):
    agent, service = agent_on(provider, Busy(), Says("Hello."), TooLong())
    async with agent:
        greeted, stopped = await agent.run("Hi"), await agent.run("Hi again")
    assert (greeted.answer, greeted.usage.model_calls, waits) == ("Hello.", 2, [7 if service.tells_wait else 0.5])
    assert (stopped.status, len(service.heard)) == ("failed", 3)
    assert provider.model.partition(":")[2] in stopped.halt.message and "context_tokens" in stopped.halt.message


@pytest.mark.parametrize("provider", [*PROVIDERS.values(), LLAMA], ids=[*PROVIDERS, "llama on bedrock"])
async def test_a_reply_can_be_asked_for_in_a_schema(agent_on, provider, configure):
    def verdict(heard):
        said = {"about": "A shop.", "is_one_of_those": False}
        return Says(calls=[("reply", said)]) if "reply" in heard.tools else Says(json.dumps(said))

    configure(callers={"scope": "Weather."})
    agent, service = agent_on(provider, verdict)
    async with agent:
        assert await agent.is_in_scope("Where is my order?") is False
    assert (service.refused, [heard.cache_points for heard in service.heard]) == ([], [0])


@every_provider
async def test_a_reply_that_was_cut_off_while_thinking_is_asked_for_again(agent_on, provider):
    agent, service = agent_on(provider, Says(reasoning="Hm, and hm.", stop="length"), Says("Hello."))
    async with agent:
        assert (await agent.run("Hi")).answer == "Hello."
    assert "was cut off" in json.dumps(service.heard[1].body)


@every_provider
async def test_a_reply_that_is_lost_or_ends_early_is_asked_for_again(agent_on, provider, waits):
    whole = "Yes. Do not delete it."
    agent, _ = agent_on(provider, Dropped(), StopsHalfway(whole), Says(whole))
    async with agent:
        result = await agent.run("Shall I keep it?", on_event=[].append)
    assert (result.answer, result.usage.model_calls) == (whole, 3)


@pytest.mark.parametrize("name", ["anthropic", "gemini", "bedrock"])
async def test_calls_that_the_provider_calls_malformed_never_run(agent_on, name, noted):
    agent, _ = agent_on(PROVIDERS[name], Says(calls=[("note", {"text": "x"})], stop="malformed"), Says("Hello."))
    async with agent:
        assert ((await agent.run("Hi")).answer, noted) == ("Hello.", [])


async def test_reasoning_that_was_signed_for_another_prompt_is_left_out_from_then_on(agent_on):
    # A long result adds the tool that reads its parts.
    first, second = Says("", [("note", {"text": "x" * 100})], "One."), Says("", [("city", {"order": "A"})], "Two.")
    agent, service = agent_on(PROVIDERS["anthropic"], first, second, Says("Done."))
    async with agent:
        assert (await agent.run("Go")).answer == "Done."
    assert len(service.refused) == 1
    assert [heard.reasoning for heard in service.heard] == [[], [], [signature("Two.")]]


async def test_cached_tokens_cost_what_the_provider_charges_for_them(agent_on):
    agent, _ = agent_on(PROVIDERS["anthropic"], Says("Hello."))
    async with agent:
        usage = (await agent.run("Hi")).usage
    assert usage.cost == pytest.approx((100 * 5 + 600 * 0.5 + 300 * 6.25 + OWN * 25) / 1e6)


@every_provider
async def test_doctor_makes_a_tool_call_and_says_what_works(agent_on, provider):
    def answer(heard):
        return Says(f"The code is {heard.results[0]}.")

    agent, _ = agent_on(provider, Says("", [("get_code", {"door": "north"})], "Call it."), answer)
    async with agent:
        found = {finding.subject: finding for finding in await agent.diagnose()}
    assert [found[subject].ok for subject in ("model", "tool call", "tool result")] == [True] * 3
    assert "streams" in found["abilities"].detail and "counts tokens" in found["abilities"].detail


async def test_doctor_says_when_a_model_calls_no_tool(agent_on):
    agent, _ = agent_on(PROVIDERS["vllm"], Says('<tool_call>{"name": "get_code"}</tool_call>'))
    async with agent:
        [failed] = [finding for finding in await agent.diagnose() if not finding.ok]
    assert failed.subject == "tool call" and "<tool_call>" in failed.detail and "model_settings.format" in failed.detail
