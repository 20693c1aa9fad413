"""What the protocol lets a server reply, and what a gateway puts in its place."""

import json

import pytest

from forethought import Agent
from tests.execution.kit import call

JSON = {"Content-Type": "application/json"}
EVENTS = {"Content-Type": "text/event-stream"}


def listed(*names, **more):
    return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names], **more}


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture
def agent_of(workspace, service):
    """Takes a function of the parameters for each method. It gives a result, or a whole HTTP reply as a tuple."""

    def agent_of(methods):
        info = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "x", "version": "1"}}
        methods = {"initialize": lambda given: info, "ping": lambda given: {}, **methods}

        def reply(request):
            if request.method != "POST":
                return 405, b""
            if "id" not in (message := json.loads(request.body)):
                return 202, b""
            envelope = {"jsonrpc": "2.0", "id": message["id"]}
            if message["method"] not in methods:
                return 200, envelope | {"error": {"code": -32601, "message": "Method not found"}}, JSON
            result = methods[message["method"]](message.get("params", {}))
            return result if isinstance(result, tuple) else (200, envelope | {"result": result}, JSON)

        return Agent(workspace=workspace, mcp_servers={"x": {"url": service(reply).url}})

    return agent_of


async def outcomes(agent_of, replies):
    methods = {"tools/list": lambda given: listed(*replies), "tools/call": lambda given: replies[given["name"]]}
    async with agent_of(methods) as agent:
        return {name: await call(agent, name) for name in replies}


async def test_every_page_of_tools_is_read_and_none_is_offered_twice(agent_of):
    pages = {None: listed("a", "b", nextCursor="2"), "2": listed(nextCursor="3"), "3": listed("b", "c")}
    async with agent_of({"tools/list": lambda given: pages[given.get("cursor")]}) as agent:
        assert sorted(tool.name for tool in await agent.tools.list() if tool.origin) == ["a", "b", "c"]


async def test_a_server_without_tools_is_not_reported_as_broken(agent_of):
    async with agent_of({}) as agent:
        assert [source.error for source in await agent.tools.sources()] == [None]


async def test_each_kind_of_content_is_read(agent_of):
    image = {"type": "image", "data": "", "mimeType": "image/png"}
    link = {"type": "resource_link", "name": "log", "uri": "file:///log"}
    inside = {"type": "resource", "resource": {"uri": "file:///a", "text": "Ghent"}}
    replies = {
        "empty": {"content": []},
        "mixed": {"content": [image, link, inside]},
        "both": {"content": [text("One.")], "structuredContent": {"count": 1}},
        "fails": {"content": [], "structuredContent": {"why": "locked"}, "isError": True},
    }
    ended = await outcomes(agent_of, replies)
    assert [ended[name].result for name in ("empty", "mixed", "both")] == [
        "",
        "(The tool gave image/png, which is not read.)\nlog: file:///log\nGhent",
        {"count": 1},
    ]
    assert ended["fails"].status == "failed" and "locked" in ended["fails"].error


async def test_an_effect_is_in_doubt_unless_the_server_itself_gives_the_error(agent_of):
    lost = {
        "gateway": (504, b""),
        "accepted": (202, b""),
        "page": (200, b"<html>", {"Content-Type": "text/html"}),
        "half": (200, b'{"jsonrpc": ', JSON),
        "garbled": (200, b"data: {\n\n", EVENTS),
        "silent": (200, b"", EVENTS),
    }
    refusal = (400, {"jsonrpc": "2.0", "id": None, "error": {"code": -32602, "message": "No such order"}}, JSON)
    ended = await outcomes(agent_of, lost | {"refused": refusal})
    assert {name: step.status for name, step in ended.items()} == dict.fromkeys(lost, "in_doubt") | {
        "refused": "failed"
    }
