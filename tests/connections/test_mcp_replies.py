"""What the protocol lets a server reply, and what a gateway puts in its place."""

import json

import pytest

from tests.execution.kit import agent_for, call, calls, plan_file, step

JSON = {"Content-Type": "application/json"}
EVENTS = {"Content-Type": "text/event-stream"}


def listed(*names, **more):
    return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names], **more}


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture
def agent_of(workspace, service):
    """Takes a function of the parameters for each method. It gives a result, or a whole HTTP reply as a tuple."""

    def agent_of(methods, *replies):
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

        return agent_for(workspace, replies=replies, mcp_servers={"x": {"url": service(reply).url}})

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
        "(it#1 was not read: it#1 is not a PNG, JPEG, GIF or WebP image.)\nlog: file:///log\nGhent",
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


async def test_text_beside_structured_content_reaches_the_model_and_the_user_unless_it_repeats_it(agent_of, workspace):
    reply = {"content": [text('{"count": 1}'), text("May is missing.")], "structuredContent": {"count": 1}}
    methods, prompts = {"tools/list": lambda given: listed("count"), "tools/call": lambda given: reply}, []
    async with agent_of(methods, calls(("count", {})), lambda prompt: prompts.append(prompt) or "One.") as agent:
        await agent.run("Count them", yes=True)
        by_file = await agent.run(plan=plan_file(workspace, step("it", "count")), yes=True)
    assert (prompts[0].count('{"count": 1}'), prompts[0].count("May is missing.")) == (1, 1)
    assert (by_file.answer, by_file.notes) == ('{"count": 1}', ["it: May is missing."])


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "tools login x"), (403, "more rights"), (429, "Try again in 900 seconds")]
)
async def test_a_refusal_is_a_known_failure_that_says_what_to_do(agent_of, status, advice):
    refusal = (status, b"Your org needs SSO", {"Retry-After": "900"} if status == 429 else {})
    refused = (await outcomes(agent_of, {"pay": refusal}))["pay"]
    async with agent_of({"initialize": lambda given: refusal}) as agent:
        [source] = await agent.tools.sources()
    assert refused.status == "failed" and "Your org needs SSO" in refused.error
    assert all(
        f"HTTP {status}" in error and advice in error and '"x"' in error for error in (refused.error, source.error)
    )


async def test_a_result_is_held_to_its_schema_but_not_to_patterns_that_python_cannot_read(agent_of, workspace):
    fields = {"name": {"type": "string", "pattern": r"^\p{L}+$"}, "day": {"type": "string", "pattern": r"(?<year>\d+)"}}
    tool = {
        "name": "book",
        "inputSchema": {"type": "object", "additionalProperties": True},
        "outputSchema": {"type": "object", "properties": fields},
    }
    methods = {
        "tools/list": lambda given: {"tools": [tool]},
        "tools/call": lambda given: {"content": [], "structuredContent": given["arguments"]},
    }
    steps = [step("fits", "book", {"name": "Zoë", "day": "2031"}), step("odd", "book", {"name": 7})]
    async with agent_of(methods) as agent:
        result = await agent.run(
            plan=plan_file(workspace, *steps, step("next", "book", {"name": "${odd.name}"})), yes=True
        )
    assert [one.status for one in result.plan.steps] == ["done", "done", "failed"]
    assert 'The MCP server "x" gave a result that breaks its own schema: $.name' in result.plan.steps[2].error


async def test_a_refusal_over_sse_says_what_to_do_too(workspace, service):
    url = f"{service(lambda request: (401, b'')).url}/sse"
    async with agent_for(workspace, mcp_servers={"x": {"url": url, "headers": {"X-Key": "old"}}}) as agent:
        [source] = await agent.tools.sources()
    assert "HTTP 401" in source.error and "Check the token in its `headers`" in source.error
