import asyncio
import gc
import json
import socket
import sys

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI

from forethought.errors import LimitReached, ModelMisconfigured, ModelUnavailable, TextBlocked, UnreadableReply
from forethought.models.pool import ModelPool
from tests.models.runs import PLAN, PROMPT, SCHEMA, Run
from tests.models.stub import Broken, CutOff, Fault, Hang, Raw, Stub

TAGGED = """<reply><needs>text</needs><next><steps>
<item><id>a</id><tool>read</tool><args><path>a.txt</path></args></item>
</steps><open>false</open></next></reply>"""


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which are noted instead of taken."""
    asked, sleep = [], asyncio.sleep

    async def note(seconds):
        asked.extend([seconds] if seconds else [])
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", note)
    return asked


async def test_a_call_sends_the_schema_unchanged_and_is_traced_and_charged():
    with Stub([PLAN]) as stub:
        run = Run(stub, model_settings={"input_price": 1, "output_price": 10})
        assert await run.models.fill(PROMPT, SCHEMA, parent="node") == PLAN
    [request], [event] = stub.requests, run.events
    assert json.dumps(request["response_format"]["json_schema"]["schema"]) == json.dumps(SCHEMA)
    assert (request["temperature"], request["max_tokens"], request.get("stream", False)) == (0, 2048, False)
    assert (event.type, event.parent_id) == ("model.call", "node")
    assert event.data == {
        "purpose": "plan",
        "version": "v1",
        "model": "openai:small",
        "format": "json_schema",
        "profile": "standard",
        "prompt": [{"role": "system", "text": "You plan."}, {"role": "user", "text": "Read a.txt."}],
        "reply": json.dumps(PLAN),
        "input_tokens": 100,
        "output_tokens": 10,
        "cost": 0.0002,
        "error": None,
    }
    assert run.budget.usage.model_dump(exclude={"seconds"}, exclude_defaults=True) == {
        "model_calls": 1,
        "input_tokens": 100,
        "output_tokens": 10,
        "cost": 0.0002,
    }


@pytest.mark.parametrize(
    "wrapping", ["```json\n%s\n```", 'Use {"a": 1} or {this}: %s Done.', '<think>{"needs": 1, "next": 2}</think>%s']
)
async def test_json_is_found_inside_other_text(wrapping):
    with Stub([wrapping % json.dumps(PLAN)]) as stub:
        assert await Run(stub).models.fill(PROMPT, SCHEMA) == PLAN


async def test_prose_is_asked_for_again_in_the_next_format():
    with Stub(["Done! I read it.", PLAN]) as stub:
        run = Run(stub)
        assert await run.models.fill(PROMPT, SCHEMA) == PLAN
    assert run.traced("format") == ["json_schema", "tools"]
    assert "could not be read" in stub.requests[1]["messages"][-1]["content"]


async def test_two_unreadable_replies_fail_and_the_next_call_uses_tags():
    with Stub(["Done!", {"needs": "only this"}, TAGGED]) as stub:
        run = Run(stub)
        with pytest.raises(UnreadableReply, match="lacks next"):
            await run.models.fill(PROMPT, SCHEMA)
        assert await run.models.fill(PROMPT, SCHEMA) == PLAN
    assert run.traced("format") == ["json_schema", "tools", "xml"]


@pytest.mark.parametrize(
    ("rejects", "reply", "tried"),
    [
        (["response_format"], PLAN, ["json_schema", "tools"]),
        (["response_format", "tools"], TAGGED, ["json_schema", "tools", "xml"]),
    ],
)
async def test_a_rejected_format_gives_way_to_the_next_and_is_remembered(rejects, reply, tried):
    pool = ModelPool()
    with Stub([reply, reply], rejects=rejects) as stub:
        first, second = Run(stub, pool=pool), Run(stub, pool=pool)
        assert await first.models.fill(PROMPT, SCHEMA) == await second.models.fill(PROMPT, SCHEMA) == PLAN
    assert (first.traced("format"), second.traced("format")) == (tried, tried[-1:])


async def test_a_request_rejected_in_every_format_is_not_held_against_the_formats():
    with Stub([Fault(400, "bad top_k")] * 6 + [PLAN]) as stub:
        run = Run(stub)
        with pytest.raises(ModelMisconfigured, match=r"bad top_k.*model_settings\.options"):
            await run.models.fill(PROMPT, SCHEMA)
        await run.models.fill(PROMPT, SCHEMA)
    assert run.traced("format")[-1] == "json_schema"
    # A tool call has no log-probabilities, so the second format never asks for them.
    assert ["logprobs" in request for request in stub.requests] == [True, False, True] + [False] * 3 + [True]


async def test_a_pinned_format_is_the_only_one_used():
    with Stub(["Hello", TAGGED]) as stub:
        run = Run(stub, model_settings={"format": "xml"})
        assert await run.models.fill(PROMPT, SCHEMA) == PLAN
    assert run.traced("format") == ["xml", "xml"]
    assert "<tool>read</tool>" in stub.requests[0]["messages"][-1]["content"]


async def test_an_object_quoted_inside_a_tool_call_is_read():
    with Stub([PLAN | {"next": json.dumps(PLAN["next"])}]) as stub:
        assert await Run(stub, model_settings={"format": "tools"}).models.fill(PROMPT, SCHEMA) == PLAN


@pytest.mark.parametrize("way", ["json_schema", "tools", "xml", "text", "stream"])
async def test_a_reply_that_is_cut_off_is_never_returned(way):
    with Stub([CutOff(json.dumps(PLAN))] * 2) as stub:
        structured = way not in ("text", "stream")
        run = Run(stub, model_settings={"format": way if structured else "auto"})
        on_text = [].append if way == "stream" else None
        with pytest.raises(UnreadableReply, match=r"cut off.*model_settings\.reply_tokens"):
            await (run.models.fill(PROMPT, SCHEMA) if structured else run.models.converse(PROMPT, on_text))
    assert run.traced("output_tokens") == [10, 10]


def completion(finish_reason, **message):
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": None, **message}}
    return Raw({"id": "c", "object": "chat.completion", "created": 0, "model": "small", "choices": [choice]})


@pytest.mark.parametrize(
    "reply", [completion("stop", refusal="No."), completion("content_filter"), Fault(400, code="content_filter")]
)
async def test_what_a_model_or_its_filter_declines_is_not_sent_again(reply):
    with Stub([reply]) as stub, pytest.raises(UnreadableReply, match="declined"):
        await Run(stub).models.fill(PROMPT, SCHEMA)
    assert len(stub.requests) == 1


async def test_streamed_text_grows_and_leaves_out_the_thinking():
    seen = []
    with Stub(["<think> let me see </think> It is blue."]) as stub:
        assert (await Run(stub).models.converse(PROMPT, seen.append)).text == "It is blue."
    assert seen == ["It", "It is", "It is blue."]


@pytest.mark.parametrize("quirk", [{"streams": False}, {"rejects": ["stream_options"]}])
async def test_an_endpoint_that_cannot_stream_is_asked_without(quirk):
    seen = []
    with Stub(["Blue."] * 3, **quirk) as stub:
        models = Run(stub).models
        assert [(await models.converse(PROMPT, seen.append)).text for _ in range(2)] == seen == ["Blue.", "Blue."]
    assert [request.get("stream", False) for request in stub.requests] == [True, False, False]


async def test_an_error_in_the_listener_is_not_blamed_on_the_model():
    def closed(text):
        raise BrokenPipeError

    with Stub(["Blue."]) as stub, pytest.raises(BrokenPipeError):
        await Run(stub).models.converse(PROMPT, closed)


async def test_an_empty_reply_is_no_answer():
    with Stub([" "]) as stub, pytest.raises(UnreadableReply, match="empty"):
        await Run(stub).models.write(PROMPT)


async def test_tokens_are_estimated_where_the_endpoint_counts_none():
    with Stub(["Twelve bytes"], usage=False) as stub:
        run = Run(stub)
        await run.models.write(PROMPT)
    assert (run.budget.usage.input_tokens, run.budget.usage.output_tokens) == (PROMPT.tokens, 5)


async def test_retries_back_off_and_honour_retry_after(waits):
    finer = Fault(429, retry_after=1, headers={"Retry-After-Ms": 250})
    with Stub([Fault(500), Fault(503), Fault(429, retry_after=7), finer, "Blue."]) as stub:
        run = Run(stub, model_settings={"retries": 4})
        assert await run.models.write(PROMPT) == "Blue."
    assert waits == [0.5, 1, 7, 0.25]
    assert run.budget.usage.model_calls == len(stub.requests) == 5


@pytest.mark.parametrize(
    "fault",
    [
        Fault(429, retry_after=3600),
        Fault(429, retry_after="Fri, 01 Jan 2100 00:00:00 GMT"),
        Fault(429, type="insufficient_quota"),
        Fault(429, code="project_spend_limit_exceeded"),
        Fault(429, code="enforced_spend_limit_reached"),
        Fault(400, "Your credit balance is too low to access the Anthropic API."),
        Fault(400, "You have reached your specified API usage limits."),
        Fault(500, headers={"X-Should-Retry": "false"}),
    ],
)
async def test_a_model_that_will_be_away_for_long_is_not_waited_for(fault, waits):
    with Stub([fault, "Blue."]) as stub:
        run = Run(stub, fallback_models=["openai:spare"])
        assert await run.models.write(PROMPT) == "Blue."
    assert (run.traced("model"), waits) == (["openai:small", "openai:spare"], [])


@pytest.mark.parametrize("cleanly", [False, True])
async def test_a_stream_that_stops_halfway_starts_again(cleanly, waits):
    seen = []
    with Stub([Broken("It is", cleanly), "Blue."]) as stub:
        run = Run(stub)
        assert (await run.models.converse(PROMPT, seen.append)).text == "Blue."
    assert seen == ["It", "It is", "Blue."]
    assert run.traced("reply") == ["It is", "Blue."]


async def test_an_error_inside_anthropics_stream_is_tried_again(service, waits):
    event = b'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}\n\n'
    server = service(lambda request: (200, event, {"Content-Type": "text/event-stream"}))
    chosen = {"retries": 1, "options": {"base_url": server.url}}
    run = Run(model="anthropic:claude-sonnet-4-6", keys={"ANTHROPIC_API_KEY": "sk-a"}, model_settings=chosen)
    with pytest.raises(ModelUnavailable, match=r"failed \(Overloaded\)"):
        await run.models.converse(PROMPT, [].append)
    assert len(server.requests) == 2


async def test_a_hosted_model_may_be_silent_for_the_whole_timeout(monkeypatch):
    monkeypatch.setenv("LANGCHAIN_OPENAI_STREAM_CHUNK_TIMEOUT_S", "0.000001")
    with Stub(["Blue."]) as stub:
        chosen = {"retries": 0, "options": {"base_url": stub.url}}
        run = Run(model="openai:gpt-5", keys={"OPENAI_API_KEY": "sk-a"}, model_settings=chosen)
        assert (await run.models.converse(PROMPT, [].append)).text == "Blue."
    assert not {"temperature", "max_tokens", "logprobs"} & stub.requests[0].keys()


async def test_a_dropped_connection_is_tried_again(waits):
    with Stub([Broken("{}"), PLAN]) as stub:
        assert await Run(stub).models.fill(PROMPT, SCHEMA) == PLAN


@pytest.mark.parametrize("body", ["<html>Welcome</html>", {"status": "ok"}, {"choices": []}])
async def test_a_server_that_is_no_model_names_the_base_url(body):
    with Stub([Raw(body)]) as stub, pytest.raises(ModelUnavailable, match="OPENAI_BASE_URL"):
        await Run(stub).models.fill(PROMPT, SCHEMA)


async def test_a_model_that_hangs_times_out():
    with Stub([Hang()]) as stub, pytest.raises(ModelUnavailable, match=r"model_settings\.timeout"):
        await Run(stub, model_settings={"timeout": 0.2, "retries": 0}).models.write(PROMPT)


async def test_the_next_model_takes_over_for_the_rest_of_the_run(waits):
    with Stub([Fault(500), Fault(500), PLAN, "Blue."]) as stub:
        run = Run(stub, fallback_models=["openai:spare"], model_settings={"retries": 1})
        assert await run.models.fill(PROMPT, SCHEMA) == PLAN
        assert await run.models.write(PROMPT) == "Blue."
    assert [request["model"] for request in stub.requests] == ["small", "small", "spare", "spare"]
    assert [bool(error) for error in run.traced("error")] == [True, True, False, False]


async def test_an_outage_of_every_model_is_a_failure_that_can_be_resumed(waits):
    with Stub([Fault(500, "on fire")] * 9) as stub, pytest.raises(ModelUnavailable) as raised:
        await Run(stub, fallback_models=["openai:spare"]).models.write(PROMPT)
    assert type(raised.value) is ModelUnavailable
    assert str(raised.value) == "openai:small failed (HTTP 500: on fire). openai:spare failed (HTTP 500: on fire)."
    assert len(stub.requests) == 8


@pytest.mark.parametrize(
    ("fault", "setting"),
    [
        (Fault(401, "Incorrect key sk-secret"), "OPENAI_API_KEY"),
        (Fault(404, "No such thing for sk-secret\nat all"), "FORETHOUGHT_MODEL"),
        (Fault(400, "Invalid model: small"), "FORETHOUGHT_MODEL"),
        (Fault(400, "request too big", "exceed_context_size_error"), "model_settings.context_tokens"),
        (Fault(400, "This model's maximum context length is 4096 tokens."), "model_settings.context_tokens"),
    ],
)
async def test_a_wrong_setting_is_named_in_one_line_without_a_retry(fault, setting):
    with Stub([fault]) as stub, pytest.raises(ModelMisconfigured, match=setting) as raised:
        await Run(stub, keys={"OPENAI_API_KEY": "sk-secret"}).models.fill(PROMPT, SCHEMA)
    assert [headers["Authorization"] for headers in stub.headers] == ["Bearer sk-secret"]
    assert "\n" not in str(raised.value)
    assert "sk-secret" not in str(raised.value)


async def test_nothing_listening_names_the_base_url_after_one_retry(waits):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}/v1"
        run = Run(model="openai:small", base_url=f"http://me:password@{address}")
        with pytest.raises(ModelUnavailable) as raised:
            await run.models.write(PROMPT)
    assert str(raised.value) == f"Nothing answers at http://{address}. Start the server, or correct OPENAI_BASE_URL."
    assert len(run.events) == 2


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"model": "openai:gpt-4o"}, "Set OPENAI_API_KEY"),
        ({"model": "anthropic:claude-sonnet-4-5"}, "Set ANTHROPIC_API_KEY"),
        ({"model": "smollm3"}, "openai:smollm3"),
        ({"model": "llama3:8b"}, "openai:llama3:8b"),
        ({"model": "openai:small", "base_url": "http://localhost:port"}, "OPENAI_BASE_URL"),
        ({"model": "local:missing.gguf"}, "missing.gguf cannot be read"),
        ({"model": "local", "model_settings": {"reply_tokens": 20_000}}, "reply_tokens"),
    ],
)
async def test_a_model_that_cannot_be_set_up_says_what_to_set(values, advice):
    with pytest.raises(ModelMisconfigured, match=advice):
        await Run(**values).models.write(PROMPT)


async def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_ollama", None)
    monkeypatch.setitem(sys.modules, "ollama", None)
    monkeypatch.delitem(sys.modules, "forethought.models.ollama_chat", raising=False)
    with pytest.raises(ModelMisconfigured, match=r"pip install 'forethought\[ollama\]'"):
        await Run(model="ollama:qwen3").models.write(PROMPT)


async def test_retries_stop_at_the_limit_on_calls(waits):
    with Stub([Fault(500)] * 4) as stub, pytest.raises(LimitReached, match="model_calls=2"):
        await Run(stub, limits={"model_calls": 2}).models.write(PROMPT)
    assert len(stub.requests) == 2


async def test_a_cost_limit_needs_a_known_price():
    with Stub(["Blue."]) as stub, pytest.raises(ModelMisconfigured, match="input_price"):
        await Run(stub, limits={"cost": 1}).models.write(PROMPT)
    assert not stub.requests


async def test_text_is_screened_before_it_leaves():
    def block(text):
        raise TextBlocked("No.")

    with Stub(["Blue."]) as stub:
        await Run(stub, screen=lambda text: text.replace("a.txt", "[file]")).models.write(PROMPT)
        with pytest.raises(TextBlocked):
            await Run(stub, screen=block).models.fill(PROMPT, SCHEMA)
    assert [request["messages"][-1]["content"] for request in stub.requests] == ["Read [file]."]


async def test_a_given_model_with_neither_schemas_nor_tools_is_asked_in_tags():
    run = Run(given=FakeListChatModel(responses=[TAGGED, "Blue."]))
    assert await run.models.fill(PROMPT, SCHEMA) == PLAN
    assert (await run.models.converse(PROMPT, [].append)).text == "Blue."
    assert run.traced("format") == ["xml", "xml"]


async def test_a_given_openai_model_keeps_its_own_endpoint():
    with Stub([PLAN]) as stub:
        run = Run(given=ChatOpenAI(model="mine", base_url=stub.url, api_key="none"))
        assert await run.models.fill(PROMPT, SCHEMA) == PLAN
    assert run.traced("model") == ["openai:mine"]
    assert stub.requests[0]["response_format"]["json_schema"]["schema"] == SCHEMA


def test_one_pool_serves_one_event_loop_after_another(caplog):
    async def ask():
        text = await Run(stub, pool=pool, model_settings={"retries": 0}).models.write(PROMPT)
        gc.collect()
        await asyncio.sleep(0.01)
        gc.collect()
        return text

    # Clients that earlier tests left behind are not this pool's.
    gc.collect()
    pool = ModelPool()
    with Stub(["One.", "Two."]) as stub:
        assert [asyncio.run(ask()) for _ in range(2)] == ["One.", "Two."]
    assert not caplog.records
