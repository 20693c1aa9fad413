"""Agents other than ours, as A2A lets them reply."""

import json

import pytest

from forethought import OutcomeUnknown, ToolError
from forethought.connections.a2a_client import MOST_FAILED_POLLS, ask_agent
from forethought.tools.outcome import outcome_is_unknown


def task(state, **more):
    return {"id": "t", "contextId": "c", "status": {"state": f"TASK_STATE_{state}"}, **more}


def result(value):
    return 200, {"jsonrpc": "2.0", "id": 1, "result": value}


def error(code):
    return 200, {"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "No."}}


def said(role, text):
    return {"messageId": text, "role": f"ROLE_{role}", "parts": [{"text": text}]}


def made(*parts):
    return task("COMPLETED", artifacts=[{"artifactId": "a", "parts": parts}])


@pytest.fixture
def ask(service, monkeypatch):
    monkeypatch.setattr("forethought.connections.a2a_client.LONGEST_PAUSE", 0)

    async def ask(*replies, card=None):
        left = list(replies)
        server = service(lambda request: (200, {"name": "other", **about}) if request.method == "GET" else left.pop(0))
        interface = {"url": f"{server.url}/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        about = {"url": interface["url"], **card} if card else {"supportedInterfaces": [interface]}
        try:
            return await ask_agent("other", server.url, "", ["Count the lamps."])
        finally:
            assert not left
            ask.methods = [json.loads(request.body)["method"] for request in server.requests[1:]]

    return ask


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ({"message": said("AGENT", "17")}, "17"),
        ({"task": made({"text": "Found."}, {"data": {"city": "Ghent"}})}, 'Found.\n{"city": "Ghent"}'),
        ({"task": made({"url": "https://a.example/1", "filename": "a.pdf"})}, "a.pdf: https://a.example/1"),
        ({"task": made({"raw": "AA==", "mediaType": "image/png"})}, "(The agent gave image/png, which is not read.)"),
        ({"task": task("COMPLETED", history=[said("AGENT", "Wait."), said("AGENT", "17"), said("USER", "Hm")])}, "17"),
    ],
)
async def test_the_answer_is_found_wherever_an_agent_puts_it(ask, reply, answer):
    assert await ask(result(reply)) == answer


async def test_an_agent_of_the_earlier_protocol_is_understood(ask):
    card = {"protocolVersion": "0.3.0", "preferredTransport": "JSONRPC"}
    message = {"kind": "message", "messageId": "m", "role": "agent", "parts": [{"kind": "text", "text": "17"}]}
    assert await ask(result(message), card=card) == "17" and ask.methods == ["message/send"]


async def test_a_poll_that_fails_is_made_again_and_the_task_is_sent_once(ask):
    blips = [(503, b"")] * (MOST_FAILED_POLLS - 1)
    polls = [*blips, result(task("WORKING")), *blips, result(made({"text": "17"}))]
    assert await ask(result({"task": task("SUBMITTED")}), *polls) == "17"
    assert ask.methods.count("SendMessage") == 1


@pytest.mark.parametrize(
    ("replies", "is_in_doubt"),
    [
        *(([result({"task": task(state)})], False) for state in ("FAILED", "CANCELED", "REJECTED", "INPUT_REQUIRED")),
        *(([result({"task": task(state)})], True) for state in ("AUTH_REQUIRED", "UNSPECIFIED")),
        *(([reply], False) for reply in (error(-32602), (429, b""))),
        *(([reply], True) for reply in (error(-32603), (504, b""), None, (200, b"<html>"), result({}), result([1]))),
        ([result({"task": task("WORKING")}), *[(503, b"")] * MOST_FAILED_POLLS], True),
    ],
)
async def test_a_task_is_in_doubt_unless_the_agent_has_refused_or_ended_it(ask, replies, is_in_doubt):
    with pytest.raises((ToolError, OutcomeUnknown), match='The agent "other"') as raised:
        await ask(*replies)
    assert outcome_is_unknown(raised.value) == is_in_doubt
