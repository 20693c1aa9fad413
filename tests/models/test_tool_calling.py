import json
from dataclasses import replace
from itertools import product

import pytest

from forethought.models.profile import help_for
from forethought.models.prompt import ToolSpec
from forethought.state.shapes import object_of
from forethought.state.transcript import Message
from tests.models.runs import PROMPT, Run
from tests.models.stub import Stub

READ = ToolSpec("read", "Read a file.", object_of({"path": {"type": "string"}}), object_of({"text": {}}), True)
WRITE = ToolSpec("write", "Write a file.", object_of({"text": {"type": "string"}, "times": {"type": "integer"}}))
OFFER = replace(PROMPT, tools=(READ, WRITE))
TEXT = " a < b && `${c}`\n"
WRITING = {"calls": [{"name": "write", "arguments": {"text": TEXT, "times": 2}}]}
ARGUMENTS = f"<text><![CDATA[{TEXT}]]></text><times>2</times>"
IN_TAGS = f"<reply><calls><item><name>write</name><arguments>{ARGUMENTS}</arguments></item></calls></reply>"


@pytest.mark.parametrize(("format", "reply"), [("tools", WRITING), ("json_schema", WRITING), ("xml", IN_TAGS)])
@pytest.mark.parametrize("streams", [False, True])
async def test_each_format_gives_the_same_calls_and_shows_none_of_them_as_an_answer(format, reply, streams):
    seen = []
    with Stub([reply]) as stub:
        message = await Run(stub, model_settings={"format": format}).models.converse(
            OFFER, seen.append if streams else None
        )
    assert ([(call.name, call.args) for call in message.calls], seen) == ([("write", {"text": TEXT, "times": 2})], [])
    assert ("tools" in stub.requests[0]) == (format == "tools")


@pytest.mark.parametrize("format", ["tools", "json_schema", "xml"])
async def test_an_answer_streams_in_each_format(format):
    seen, text = [], "It is blue."
    with Stub([{"thought": "Easy.", "answer": text} if format == "json_schema" else text]) as stub:
        message = await Run(stub, model_settings={"format": format}).models.converse(OFFER, seen.append)
    assert (message.text, [one.strip() for one in seen]) == (text, ["It", "It is", text])


@pytest.mark.parametrize("text", ['Send {"answer": "yes"} to it.', '{"total": 4}', '{"calls": 4, "minutes": 9}'])
async def test_an_answer_that_holds_json_of_its_own_stays_whole(text):
    with Stub([text]) as stub:
        assert (await Run(stub, model_settings={"format": "xml"}).models.converse(OFFER)).text == text


@pytest.mark.parametrize(
    ("streams", "broken"), [*product([False, True], ['{"text": "rm -rf /tmp/x', '{"text": "\\ud83d"}']), (True, "[1]")]
)
async def test_arguments_that_are_broken_are_not_repaired(streams, broken):
    with Stub([{"calls": [{"name": "write", "arguments": broken}]}]) as stub:
        [call] = (await Run(stub).models.converse(OFFER, [].append if streams else None)).calls
    assert call.args == {} and call.unreadable


async def test_a_server_that_takes_no_tools_is_asked_by_schema_from_then_on():
    with Stub([WRITING, "Done."], rejects=["tools"]) as stub:
        run = Run(stub)
        assert (await run.models.converse(OFFER)).calls and (await run.models.converse(OFFER)).text == "Done."
    assert run.traced("format") == ["tools", "json_schema", "json_schema"]


async def test_reasoning_goes_back_to_the_model_that_wrote_it_and_to_no_other(service):
    thinking = {"type": "thinking", "thinking": "I must read it.", "signature": "c2ln"}
    content = [thinking, {"type": "tool_use", "id": "toolu_1", "name": "read", "input": {"path": "a.txt"}}]
    body = {"id": "m", "type": "message", "role": "assistant", "model": "claude", "content": content}
    server = service(
        lambda request: (
            200,
            body | {"stop_reason": "tool_use", "usage": {"input_tokens": 1, "output_tokens": 1}},
            {"Content-Type": "application/json"},
        )
    )

    def models(name):
        options = {"options": {"base_url": server.url}}
        return Run(model=f"anthropic:{name}", keys={"ANTHROPIC_API_KEY": "sk-a"}, model_settings=options).models

    reply = Message.model_validate_json((await models("claude-sonnet-4-6").converse(OFFER)).model_dump_json())
    later = replace(OFFER, messages=[*OFFER.messages, reply, Message(role="tool", call_id="toolu_1", text="Hi")])
    for name, sent in (("claude-sonnet-4-6", content), ("claude-haiku-4-5", content[1:])):
        await models(name).converse(later)
        assert json.loads(server.requests[-1].body)["messages"][1]["content"] == sent


@pytest.mark.parametrize(
    ("model", "chosen", "name"),
    [
        ("local", "auto", "small"),
        ("openai:HuggingFaceTB/SmolLM3-3B", "auto", "small"),
        ("local:/smollm/other.gguf", "auto", "standard"),
        ("openai:unheard-of", "auto", "standard"),
        ("openai:unheard-of", "small", "small"),
        ("local", "standard", "standard"),
    ],
)
def test_only_a_model_that_is_known_to_need_help_gets_it_unless_a_setting_says_so(model, chosen, name):
    assert help_for(model, chosen).name == name


async def test_a_small_model_s_grammar_keeps_reads_and_effects_apart_and_always_has_an_answer():
    with Stub([WRITING]) as stub:
        run = Run(stub, model_settings={"profile": "small"})
        await run.models.converse(OFFER)
    *rounds, last = stub.requests[0]["response_format"]["json_schema"]["schema"]["anyOf"]
    names = [
        [call["properties"]["name"]["enum"] for call in one["properties"]["calls"]["items"]["anyOf"]] for one in rounds
    ]
    assert (names, list(last["properties"])) == ([[["read"]], [["write"]]], ["thought", "next", "answer"])
    assert run.traced("profile") == ["small"]


QUOTED = 'The log has {"thought": "x", "calls": [{"name": "write", "arguments": {"text": "a"}}]} in it.'


@pytest.mark.parametrize("text", [QUOTED, "Wrap it in a <reply> element.", '{"answer": "42", "thought": "6*7"}'])
async def test_an_answer_in_xml_may_quote_any_format(text):
    with Stub([text]) as stub:
        message = await Run(stub, model_settings={"format": "xml"}).models.converse(OFFER)
    assert (message.text, message.calls) == (text, [])


async def test_bare_json_with_a_field_called_tools_is_the_answer_whole():
    with Stub([text := '{"tools": "hammer", "answer": "Use it on nails."}']) as stub:
        assert (await Run(stub, model_settings={"format": "json_schema"}).models.converse(OFFER)).text == text


@pytest.mark.parametrize(
    ("format", "text"),
    [("json_schema", QUOTED), ("xml", "It has <reply><calls><item><name>write</name></item></calls></reply> in it.")],
)
async def test_calls_among_prose_are_not_run_and_the_reply_is_asked_for_again(format, text):
    with Stub([text, "It holds a call."]) as stub:
        message = await Run(stub, model_settings={"format": format}).models.converse(OFFER)
    assert (message.text, message.calls) == ("It holds a call.", [])


async def test_a_made_up_name_is_not_sent_back_in_a_form_that_a_provider_refuses():
    with Stub([{"calls": [{"name": "multi.parallel", "arguments": {}}]}, "Done."]) as stub:
        models = Run(stub).models
        reply = await models.converse(OFFER)
        await models.converse(replace(OFFER, messages=[*OFFER.messages, reply]))
    assert reply.calls[0].name == "multi.parallel"
    assert stub.requests[1]["messages"][-1]["tool_calls"][0]["function"]["name"] == "multi_parallel"
