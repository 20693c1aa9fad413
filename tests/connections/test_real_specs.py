"""Every operation of six published documents is called, and its request is held against the document itself."""

import json
import re
import time
from email import message_from_bytes
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import yaml
from jsonschema import Draft4Validator

from forethought import Agent, StepContext
from forethought.state.shapes import fields_of, items_of, types_of, without_null

SPECS = [
    "lakefs.yml",
    "link-example.yaml",
    "openfga.swagger.json",
    "petstore-expanded.yaml",
    "supabase-auth.yaml",
    "uspto.yaml",
]
METHODS = ("get", "put", "post", "delete", "patch", "head")
TEXT = "a/b &c"


def sample(schema):
    schema = without_null(schema) or schema.get("anyOf", [{}])[0]
    kinds = types_of(schema)
    if "enum" in schema:
        return schema["enum"][0]
    if "object" in kinds:
        return {name: sample(field) for name, field in fields_of(schema).items()}
    if "array" in kinds:
        return [sample(items_of(schema))] if items_of(schema) else []
    return {"integer": 7, "number": 7, "boolean": True}.get(min(kinds, default=""), TEXT)


def resolved(node, document):
    while "$ref" in node:
        node, path = document, node["$ref"].split("/")[1:]
        for key in path:
            node = node[key]
    return node


def check(request, template, item, operation, document):
    url = urlsplit(request.path)
    found = re.fullmatch("/base" + re.sub(r"\\\{.*?\\\}", "([^/]+)", re.escape(template)), url.path)
    parameters = [resolved(one, document) for one in item.get("parameters", []) + operation.get("parameters", [])]
    in_path = {one["name"]: resolved(one.get("schema", one), document) for one in parameters if one["in"] == "path"}
    assert found and list(map(unquote, found.groups())) == [
        str(sample(in_path[name])) for name in re.findall(r"\{(.*?)\}", template)
    ]
    assert set(parse_qs(url.query)) == {one["name"] for one in parameters if one["in"] == "query"}
    assert all(one["name"] in request.headers for one in parameters if one["in"] == "header")

    swagger = next(({"application/json": one} for one in parameters if one["in"] == "body"), {})
    content = resolved(operation.get("requestBody", {}), document).get("content", swagger)
    media_type = request.headers.get("Content-Type", "").partition(";")[0]
    if not content or not request.body:
        assert not request.body and not any(fields_of(resolved(one["schema"], document)) for one in content.values())
        return
    schema = resolved(content[media_type]["schema"], document)
    if media_type == "application/json":
        body = json.loads(request.body)
        errors = Draft4Validator(document).evolve(schema=schema).iter_errors(body)
        # The sample is cut off where the tool's schema is, and follows no pattern.
        assert not [e.message for e in errors if e.validator in ("type", "enum", "required") and len(e.path) < 2]
        assert all(name in body for name, one in fields_of(schema).items() if not one.get("readOnly"))
    elif media_type == "multipart/form-data":
        parts = message_from_bytes(f"Content-Type: {request.headers['Content-Type']}\n\n".encode() + request.body)
        assert [part.get_param("name", header="content-disposition") for part in parts.get_payload()] == list(
            fields_of(schema)
        )
    elif media_type == "application/x-www-form-urlencoded":
        assert set(parse_qs(request.body.decode())) == set(fields_of(schema))
    else:
        assert request.body == TEXT.encode()


@pytest.mark.parametrize("name", SPECS)
async def test_every_operation_imports_and_is_sent_as_the_document_says(name, shared_data, workspace, service):
    path, server = shared_data("openapi") / name, service()
    document = yaml.load(path.read_text(), yaml.CSafeLoader)
    async with Agent(workspace=workspace) as agent:
        candidates = await agent.apis.add(path, base_url=f"{server.url}/base")
        await agent.apis.approve(*candidates)
        tools = (await agent._core.driver()).resources.set_up(agent._core.base).tools
    by_request = {one.request.replace(f"{server.url}/base", ""): tools[one.name] for one in candidates}
    listed = [(t, item, method) for t, item in document["paths"].items() for method in item if method in METHODS]
    assert len(by_request) == len(listed)
    for template, item, method in listed:
        tool = by_request[f"{method.upper()} {template}"]
        assert re.fullmatch(r"[\w-]{1,64}", tool.name)
        assert tool.effect == ("read" if method in ("get", "head") else "external")
        await tool.run(sample(tool.parameters), StepContext("t", "r", "s", "k", time.time() + 60, None))
        assert server.requests[-1].method == method.upper()
        check(server.requests[-1], template, item, item[method], document)
