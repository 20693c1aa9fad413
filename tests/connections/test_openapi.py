import asyncio
import base64
import json
import re
from email import message_from_bytes
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from forethought import Agent, InputError, ScriptedModel
from forethought.connections.openapi.calling import as_pairs, as_segment, escaped
from forethought.state.operations import Parameter
from forethought.text.words import valid_name
from forethought.tools.foreign_schemas import simplified
from tests.execution.kit import agent_for, call, pending, plan_file, step

TEXT = {"type": "string"}
NODE = {"$ref": "#/components/schemas/Node"}
COMPONENTS = {
    "schemas": {"Node": {"properties": {"id": TEXT, "children": {"type": "array", "items": NODE}}, "required": ["id"]}},
    "securitySchemes": {
        "key": {"type": "apiKey", "in": "query", "name": "k"},
        "login": {"type": "http", "scheme": "basic"},
    },
}


def body(schema, media_type="application/json"):
    return {"required": True, "content": {media_type: {"schema": schema}}}


PATHS = {
    "/nodes/{id}": {
        "parameters": [{"name": "id", "in": "path", "schema": {"type": ["integer", "string"]}}],
        "get": {"operationId": "getNode", "responses": {"200": body(NODE)}},
        "put": {"operationId": "putNode", "requestBody": body(NODE)},
    },
    "/nodes": {"post": {"operationId": "addNodes", "requestBody": body({"type": "array", "items": NODE})}},
}


@pytest.fixture
def server(service):
    return service()


@pytest.fixture
def spec(workspace, server):
    def write(paths=PATHS, name="api.json", url=server.url, **more):
        document = {"openapi": "3.1.0", "info": {"title": "Tree"}, "servers": [{"url": url}], "components": COMPONENTS}
        (workspace / name).write_text(json.dumps(document | {"paths": paths} | more))
        return workspace / name

    return write


@pytest.fixture
async def agent(workspace):
    async with Agent(workspace=workspace) as agent:
        yield agent


async def approve_all(agent, spec, **options):
    await agent.apis.approve(*await agent.apis.add(spec, **options))


async def test_a_candidate_runs_only_once_approved_and_is_then_checked_and_gated(agent, spec, server, workspace, home):
    found = await agent.apis.add(spec())
    assert [(one.name, one.effect) for one in found] == [
        ("getNode", "read"),
        ("putNode", "external"),
        ("addNodes", "external"),
    ]
    assert "Replaces data" in found[1].risk
    with pytest.raises(InputError, match="forethought tools approve getNode"):
        await call(agent, "getNode", id=1)
    with pytest.raises(InputError, match='Did you mean "putNode"'):
        await agent.apis.approve("getNode", "putNod")
    assert {one.status for one in await agent.apis.candidates()} == {"candidate"}

    await agent.apis.approve("getNode", "putNode")
    get = step("get", "getNode", {"id": 1})
    with pytest.raises(InputError, match="has the fields id, children"):
        await agent.run(plan=plan_file(workspace, get, step("put", "putNode", {"id": 1, "body_id": "${get.name}"})))
    file = plan_file(workspace, get, step("put", "putNode", {"id": 1, "body_id": "x"}))
    assert pending(await agent.run(plan=file)) == {"put": "approval"}
    assert "PUT" not in [request.method for request in server.requests]
    async with Agent(workspace=workspace, user="other") as other:
        assert await other.apis.candidates() == []
    await agent.apis.revoke("getNode")
    assert "getNode" not in [tool.name for tool in await agent.tools.list()]


async def test_an_array_body_and_a_field_named_like_a_path_parameter(agent, spec, server):
    await approve_all(agent, spec())
    await call(agent, "putNode", id="a/b?c", body_id="new", children=[{"id": "leaf", "children": []}])
    await call(agent, "addNodes", body=[{"id": "x"}])
    assert [(request.path, json.loads(request.body)) for request in server.requests] == [
        ("/nodes/a%2Fb%3Fc", {"id": "new", "children": [{"id": "leaf", "children": []}]}),
        ("/nodes", [{"id": "x"}]),
    ]
    assert (await call(agent, "getNode", id="..")).status == "failed" and len(server.requests) == 2


async def test_names_are_valid_unique_and_last(agent, spec):
    ids = [None, "x" * 70 + "a", "x" * 70 + "b", "list users", "list.users", "same", "same", "读取"]
    paths = {f"/p{n}": {"get": {"operationId": id}} for n, id in enumerate(ids)}
    names = {one.request: one.name for one in await agent.apis.add(spec(paths))}
    assert len(set(names.values())) == len(ids) and "get_p0" in names.values()
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names.values())
    await agent.apis.remove("tree")
    assert {one.request: one.name for one in await agent.apis.add(spec(dict(reversed(paths.items()))))} == names
    grown = await agent.apis.add(spec(paths | {"/a": {"get": {"operationId": "get_p0"}}}))
    assert names.items() < {one.request: one.name for one in grown}.items()
    # Another document with the same title replaces nothing.
    [other] = await agent.apis.add(spec({"/other": {"get": {"operationId": "get_p0"}}}, "other.json"))
    assert other.name not in [one.name for one in grown] and len(await agent.apis.candidates()) == len(grown) + 1


async def test_a_scan_keeps_approvals_but_for_what_has_changed(agent, spec, configure, service, workspace):
    path = spec()
    host = service(lambda request: (200, path.read_bytes()))
    configure(registries={"tree": {"spec": f"{host.url}/openapi"}, "gone": {"spec": "gone.yaml"}})
    first = await agent.apis.scan()
    assert len(first.candidates) == 3 and "gone.yaml does not exist" in first.errors[0]
    await agent.apis.approve(*first.candidates)
    assert (await agent.apis.scan()).candidates == []

    changed = {"operationId": "putNode", "requestBody": body(TEXT)}
    spec({"/nodes/{id}": PATHS["/nodes/{id}"] | {"put": changed}})
    assert [(one.name, one.status) for one in (await agent.apis.scan()).candidates] == [("putNode", "changed")]
    # An approval of what a page showed earlier does not cover the change.
    await agent.apis.approve(first.candidates[1])
    assert [tool.name for tool in await agent.tools.list() if tool.origin] == ["getNode"]

    spec(url="/v2")
    assert [one.status for one in (await agent.apis.scan()).candidates] == ["changed", "changed", "candidate"]
    assert (await agent.apis.candidates())[0].request == f"POST {host.url}/v2/nodes"


async def test_credentials_come_from_variables_and_never_come_back(agent, spec, service, monkeypatch, home):
    echo = service(lambda request: (401 if "k=" not in request.path else 200, {"saw": request.path}))
    path = spec(url=echo.url, security=[{"key": []}, {"login": []}])
    await approve_all(agent, path)
    assert "OPENAPI_TREE_KEY or OPENAPI_TREE_LOGIN" in (await call(agent, "getNode", id=1)).error
    monkeypatch.setenv("OPENAPI_TREE_LOGIN", "ann:pw")
    await call(agent, "getNode", id=1)
    assert base64.b64decode(echo.requests[-1].headers["Authorization"].split()[1]) == b"ann:pw"

    monkeypatch.delenv("OPENAPI_TREE_LOGIN")
    await approve_all(agent, path, credentials={"key": "TREE"})
    assert "TREE is not set" in (await call(agent, "getNode", id=1)).error
    monkeypatch.setenv("TREE", "very/secret value")
    assert (await call(agent, "getNode", id=1)).result == {"saw": "/nodes/1?k=[masked]"}
    assert unquote(echo.requests[-1].path) == "/nodes/1?k=very/secret value"
    assert not any(
        b"secret" + end in file.read_bytes() for file in home.glob("*.db*") for end in (b" value", b"%20value")
    )
    with pytest.raises(InputError, match="and not its value"):
        await agent.apis.add(path, credentials={"key": "sk-123"})


@pytest.mark.parametrize(("reply", "status"), [((400, {}), "failed"), ((504, {}), "in_doubt"), (None, "in_doubt")])
async def test_an_effect_is_in_doubt_when_the_server_may_have_acted(agent, spec, service, reply, status):
    server = service(lambda request: reply)
    await approve_all(agent, spec(url=server.url))
    assert (await call(agent, "addNodes", body=[])).status == status and len(server.requests) == 1


@pytest.mark.parametrize(("code", "status"), [(301, "failed"), (307, "failed"), (303, "done"), (204, "done")])
async def test_a_request_that_is_sent_elsewhere_is_not_taken_for_done(agent, spec, service, code, status):
    server = service(lambda request: (code, b"", {"Location": "/nodes/"}))
    await approve_all(agent, spec(url=server.url))
    ended = await call(agent, "addNodes", body=[])
    assert (ended.status, len(server.requests)) == (status, 1)
    assert ended.result == {"status": code, "location": "/nodes/"} if status == "done" else "/nodes/" in ended.error


async def test_the_fields_of_a_form_are_encoded_as_the_document_says(agent, spec, server):
    thing, texts = {"type": "object"}, {"type": "array", "items": TEXT}
    media_type = "application/x-www-form-urlencoded"
    form = body({"properties": {"plain": thing, "deep": thing, "each": texts, "joined": texts}}, media_type)
    form["content"][media_type]["encoding"] = {"deep": {"style": "deepObject"}, "joined": {"explode": False}}
    files = {"type": "array", "items": TEXT | {"format": "binary"}}
    parts = body({"properties": {"about": thing, "files": files, "note": {}}}, "multipart/form-data")
    await approve_all(agent, spec({"/a": {"post": {"requestBody": form}, "put": {"requestBody": parts}}}))
    await call(agent, "post_a", plain={"a": 1}, deep={"a": [{"b": 2}]}, each=["x", "y"], joined=["x", "y"])
    await call(agent, "put_a", about={"a": 1}, files=["one", "two"], note=None)
    posted, put = server.requests
    assert unquote(posted.body) == 'plain={"a":1}&deep[a][0][b]=2&each=x&each=y&joined=x,y'
    sent = message_from_bytes(f"Content-Type: {put.headers['Content-Type']}\n\n".encode() + put.body).get_payload()
    assert [(part.get_filename(), part.get_content_type(), part.get_payload()) for part in sent] == [
        (None, "application/json", '{"a":1}'),
        ("files", "application/octet-stream", "one"),
        ("files", "application/octet-stream", "two"),
    ]


async def test_swagger_forms_and_lists(agent, workspace, server):
    tags = {"name": "tags", "in": "query", "type": "array", "items": TEXT}
    form = [{"name": "note", "in": "formData", **TEXT}, tags, tags | {"name": "ids", "collectionFormat": "multi"}]
    paths = {
        "/a": {"post": {"parameters": form}, "put": {"parameters": [{"name": "f", "in": "formData", "type": "file"}]}}
    }
    document = {"swagger": "2.0", "host": server.url[7:], "schemes": ["http"], "basePath": "/v1/", "paths": paths}
    (workspace / "s.json").write_text(json.dumps(document))
    await approve_all(agent, workspace / "s.json")
    await call(agent, "post_a", note="a&b", tags=["x", "y"], ids=["1", "2"])
    await call(agent, "put_a", f="content")
    assert (server.requests[0].path, server.requests[0].body) == ("/v1/a?tags=x,y&ids=1&ids=2", b"note=a%26b")
    assert b'filename="f"' in server.requests[1].body


async def test_the_model_rates_relevance_only_on_request(workspace, spec):
    reply = {"addNodes": {"for_the_goal": "unrelated"}, "getNode": {"for_the_goal": "needed"}, "putNode": 9}
    async with agent_for(workspace, replies=[reply]) as agent:
        assert {one.relevance for one in await agent.apis.add(spec())} == {None}
        rated = await agent.apis.rate("read a node")
    assert [(one.name, one.relevance) for one in rated] == [("getNode", 3), ("addNodes", 0), ("putNode", None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1", "not an OpenAPI"),
        ("<html>", "a web page"),
        ("openapi: 4.0", "version 4.0"),
        ("openapi: 3.0.0", "0 operations"),
    ],
)
async def test_what_is_no_api_is_refused(agent, workspace, text, cause):
    (workspace / "x.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        await agent.apis.add(workspace / "x.yaml")


@pytest.mark.parametrize(
    ("style", "explode", "value", "written"),
    [
        ("form", True, {"R": 1, "G": True}, "R=1&G=true"),
        ("form", False, {"R": 1, "G": 2}, "c=R,1,G,2"),
        ("pipeDelimited", False, ["a", "b"], "c=a%7Cb"),
        ("deepObject", True, {"R": 1}, "c%5BR%5D=1"),
        ("json", True, {"R": 1}, "c=%7B%22R%22%3A1%7D"),
        ("matrix", True, ["a", "b"], ";c=a;c=b"),
        ("label", True, ["a", "b"], ".a.b"),
        ("simple", True, {"R": 1, "G": 2}, "R=1,G=2"),
    ],
)
def test_styles(style, explode, value, written):
    parameter = Parameter(name="c", place="query", style=style, explode=explode)
    in_path = style in ("matrix", "label", "simple")
    assert (
        as_segment(parameter, value, escaped) if in_path else "&".join(as_pairs(parameter, value, escaped))
    ) == written


@given(st.text())
def test_any_text_gives_a_valid_name(text):
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", valid_name(text))


LEAVES = st.sampled_from([True, {}, TEXT, {"type": "integer", "minimum": 0}, {"const": 1}, {"$ref": "#/$defs/tree"}])
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "type": st.sampled_from(["object", "array", ["string", "null"]]),
            "properties": st.dictionaries(st.sampled_from("ab"), inner),
            "required": st.just(["a"]),
            "items": inner,
            **dict.fromkeys(["allOf", "oneOf"], st.lists(inner, min_size=1, max_size=2)),
        },
    ).filter(lambda schema: "type" in schema or not {"properties", "items"} & set(schema)),
    max_leaves=6,
)
VALUES = [1, -1, "x", None, [], ["x"], [1], {}, {"a": 1}, {"a": "x", "b": [1]}, {"a": {"a": {}}}]


@given(SCHEMAS)
def test_a_simplified_schema_allows_all_that_the_original_does(schema):
    tree = {"type": "object", "properties": {"a": {"$ref": "#/$defs/tree"}}}
    whole = {"allOf": [schema], "$defs": {"tree": tree}}
    plain = simplified(whole)
    Draft202012Validator.check_schema(plain)
    assert "$ref" not in json.dumps(plain)
    assert all(map(Draft202012Validator(plain).is_valid, filter(Draft202012Validator(whole).is_valid, VALUES)))


def test_a_reference_to_an_anchor_is_left_open_and_not_taken_for_the_root():
    fields = {"name": {"$ref": "#name"}, "parent": {"$ref": "#"}}
    plain = simplified({"properties": fields, "$defs": {"name": TEXT | {"$anchor": "name"}}})
    assert plain["properties"]["name"] == {} and plain["properties"]["parent"]["type"] == "object"


async def test_a_renamed_api_keeps_its_approvals_and_its_key_and_lends_neither_to_another(
    agent, spec, server, monkeypatch
):
    monkeypatch.setenv("OPENAPI_TREE_KEY", "the tree's key")
    await approve_all(agent, spec(security=[{"key": []}]))
    await agent.apis.rename("tree", "forest")
    assert (await agent.apis.scan()).candidates == []
    assert {(one.api, one.status) for one in await agent.apis.candidates()} == {("forest", "approved")}
    [other] = await agent.apis.add(spec({"/nodes": PATHS["/nodes"]}, "other.json", security=[{"key": []}]))
    assert other.api not in ("tree", "forest")
    with pytest.raises(InputError, match="already"):
        await agent.apis.rename(other.api, "forest")
    with pytest.raises(InputError, match="has its credentials"):
        await agent.apis.add(spec({"/nodes": PATHS["/nodes"]}, "third.json"), "tree")


def paths_of(server, **operations):
    paths = {f"/{name}": {"get": {"operationId": name, **more}} for name, more in operations.items()}
    return {"openapi": "3.1.0", "info": {"title": "Shop"}, "servers": [{"url": server.url}], "paths": paths}


async def imported(agent, workspace, document):
    (workspace / "api.json").write_text(json.dumps(document))
    await agent.apis.approve(*await agent.apis.add(workspace / "api.json"))


@pytest.mark.parametrize("items", [3, 50_000])
async def test_a_first_page_never_looks_like_all(workspace, service, items):
    headers = {"Link": '<https://shop.test/orders?page=2>; rel="next", </a.css>; rel=preload', "X-Total-Count": "70"}
    server = service(lambda request: (200, [{"id": 1234}] * items, headers | {"X-Request-Total-Time": "9"}))
    model = ScriptedModel([ScriptedModel.calls(("orders", {})), "Some."])
    async with agent_for(workspace, replies=model) as agent:
        await imported(agent, workspace, paths_of(server, orders={}))
        result = await agent.run("How many orders are there?")
    assert len(result.plan.steps[0].result) == items
    assert all(said in model.prompts[1] for said in ("there are more", "x-total-count: 70", "orders?page=2"))
    assert "a.css" not in model.prompts[1] and "total-time" not in model.prompts[1]


@pytest.mark.parametrize("by_model", [False, True])
async def test_retry_after_is_waited_for(workspace, service, monkeypatch, by_model):
    replies, pauses, sleep = [(429, {}, {"Retry-After": "20"}), (200, {"ok": True})], [], asyncio.sleep
    monkeypatch.setattr(
        asyncio, "sleep", lambda seconds: sleep(pauses.append(seconds) or 0 if seconds > 10 else seconds)
    )
    server, again = service(lambda request: replies.pop(0)), ScriptedModel.calls(("orders", {}))
    model = ScriptedModel([again, again, "Done."])
    async with agent_for(workspace, replies=model) as agent:
        await imported(agent, workspace, paths_of(server, orders={}))
        request = (
            {"request": "List them"} if by_model else {"plan": plan_file(workspace, step("o", "orders", retries=1))}
        )
        assert (await agent.run(**request)).status == "done"
    assert len(pauses) == 1 and pauses[0] <= 20
    assert not by_model or "wait 20 seconds" in model.prompts[1]


@pytest.mark.parametrize("is_served", [False, True])
async def test_references_to_files_beside_the_document_are_followed(workspace, service, is_served):
    files = {
        "paths/node.yaml": {"get": {"operationId": "getNode", "parameters": [{"$ref": "../my%20parts.json#/limit"}]}},
        "my parts.json": {"limit": {"name": "limit", "in": "query", "schema": {"$ref": "#/small"}}},
        "node.json": {
            "properties": {"name": {"$ref": "api.json#/components/schemas/Name"}, "next": {"$ref": "node.json"}}
        },
        "../private.json": {"name": "private", "in": "query"},
    }
    files["my parts.json"]["small"] = {"type": "integer", "maximum": 9}
    files["paths/node.yaml"]["get"]["responses"] = {"200": body({"$ref": "../node.json"})}
    outside = "http://127.0.0.1:9/private.json" if is_served else "../private.json"
    files["api.json"] = {
        "openapi": "3.0.3",
        "components": {"schemas": {"Name": TEXT}},
        "paths": {"/node": {"$ref": "paths/node.yaml", "parameters": [{"$ref": outside}, {"$ref": "gone.json"}]}},
    }
    for name, content in files.items():
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_text(json.dumps(content))
    server = service(lambda request: (200, files[name]) if (name := unquote(request.path[1:])) in files else (404, {}))
    async with agent_for(workspace) as agent:
        await agent.apis.approve(
            *await agent.apis.add(f"{server.url}/api.json" if is_served else workspace / "api.json")
        )
        [tool], [api] = [one for one in await agent.tools.list() if one.origin], await agent.apis.list()
    assert tool.parameters["properties"] == {"limit": {"type": "integer", "maximum": 9}}
    assert tool.result_schema["properties"]["name"] == TEXT and "next" in tool.result_schema["properties"]
    assert "files that were not read" in api.notices[0]


async def test_a_fault_in_a_file_beside_the_document_names_that_file(workspace, server):
    (workspace / "part.yaml").write_text("a: [")
    async with agent_for(workspace) as agent:
        with pytest.raises(InputError, match=r"part\.yaml"):
            await imported(agent, workspace, paths_of(server, orders={"parameters": [{"$ref": "part.yaml"}]}))


async def test_a_long_pause_holds_back_the_calls_that_are_still_to_come(workspace, service):
    server = service(lambda request: (429, {}, {"Retry-After": "3600"}))
    async with agent_for(workspace, limits={"parallel_steps": 2}) as agent:
        await imported(agent, workspace, paths_of(server, orders={}))
        result = await agent.run(plan=plan_file(workspace, *(step(f"s{n}", "orders") for n in range(10))))
    assert len(server.requests) <= 2 and "It was not sent" in result.plan.steps[-1].error


async def test_a_side_file_that_cannot_be_had_is_left_out_and_a_redirect_moves_them_all(workspace, service):
    parameters = [{"$ref": name} for name in ("limit.json", "denied.json", "page.json", "sample.php")]
    pages = {
        "/api.json": (302, b"", {"Location": "/v2/api.json"}),
        "/v2/limit.json": (200, {"name": "limit", "in": "query"}),
        "/v2/page.json": (200, b"<html>"),
    }
    server = service(lambda request: pages.get(request.path, (403, {})))
    pages["/v2/api.json"] = 200, paths_of(server, orders={"parameters": parameters})
    async with agent_for(workspace) as agent:
        await agent.apis.approve(*await agent.apis.add(f"{server.url}/api.json"))
        [tool] = [one for one in await agent.tools.list() if one.origin]
    assert list(tool.parameters["properties"]) == ["limit"]
    assert "/v2/sample.php" not in [request.path for request in server.requests]
