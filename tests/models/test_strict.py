import json

import jsonschema
import pytest
from anthropic import transform_schema
from hypothesis import given
from hypothesis import strategies as st

from forethought.models.strict import for_anthropic, for_openai, restore
from tests.models.runs import PLAN, PROMPT, SCHEMA, Run, plan_schema, record, step
from tests.models.stub import Raw, Stub

JSON = st.recursive(
    st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


def planned(tool, **args):
    return {"needs": "", "next": {"steps": [{"id": "a", "tool": tool, "args": args}], "open": False}}


def nodes(schema):
    yield schema
    items = [schema["items"]] if "items" in schema else []
    for part in [*schema.get("anyOf", ()), *schema.get("properties", {}).values(), *items]:
        yield from nodes(part)


def test_for_openai_every_object_is_closed_and_wholly_required_in_its_order():
    strict = for_openai(SCHEMA)
    objects = [node for node in nodes(strict) if node.get("type") == "object"]
    assert all(
        node["required"] == list(node["properties"]) and node["additionalProperties"] is False for node in objects
    )
    assert [node["required"] for node in objects[:3]] == [["needs", "next"], ["steps", "open"], ["id", "tool", "args"]]
    assert all("type" in node or "anyOf" in node for node in nodes(strict))


@given(body=st.dictionaries(st.text(), JSON, max_size=3), extra=JSON)
def test_free_values_travel_as_text_and_come_back(body, extra):
    written = planned("post", body=json.dumps(body), limit=None, extra=json.dumps(extra))
    jsonschema.Draft202012Validator(for_openai(SCHEMA)).validate(written)
    assert restore(written, SCHEMA) == planned("post", body=body, extra=extra)


def test_references_and_text_that_looks_like_json_stay_text():
    written = planned("post", body="${a.rows}", limit="5", extra="${a}")
    assert restore(written, SCHEMA) == written


def test_a_schema_that_refers_to_itself_ends_in_json_text():
    tree = record("name", name={"type": ["string", "null"], "maxLength": 3}, child={"$ref": "#/$defs/tree"})
    schema = record("root", root={"oneOf": [{"$ref": "#/$defs/tree"}, {"const": 0}]}) | {"$defs": {"tree": tree}}
    strict = for_anthropic(schema)
    assert not any(word in json.dumps(strict) for word in ("$ref", "oneOf", "maxLength"))
    reply = {"root": {"name": None, "child": '{"name": "b"}'}}
    jsonschema.validate(reply, transform_schema(strict))
    assert restore(reply, schema) == {"root": {"name": None, "child": {"name": "b"}}}


def with_optional(count, kind):
    return plan_schema(step("many", record("", **{f"a{number}": kind for number in range(count)})))


def test_anthropics_limits_are_kept():
    union = {"type": ["string", "integer"]}
    assert for_anthropic(with_optional(24, {"type": "string"}))
    assert not for_anthropic(with_optional(25, {"type": "string"}))
    assert for_anthropic(with_optional(15, union))
    assert not for_anthropic(with_optional(16, union))


def choices(count, size):
    return {"enum": [f"{number:0{size}}" for number in range(count)]}


@pytest.mark.parametrize(
    ("within", "past"),
    [
        (choices(1000, 4), choices(1001, 4)),
        (choices(250, 60), choices(251, 60)),
        (choices(100, 1199), choices(100, 1200)),
        ({"enum": ["5 inches"]}, {"enum": ['5"']}),
        ({"enum": ["a b"]}, {"enum": ["a\nb"]}),
    ],
)
def test_openais_limits_are_kept(within, past):
    assert for_openai(record("a", a=within)) and not for_openai(record("a", a=past))


def test_a_pattern_that_openai_refuses_is_left_out():
    plain = {"type": "string", "pattern": "^(?:a|b)+$"}
    schema = record("a b", a=plain, b={"type": "string", "pattern": r"^(?!\.).+$"})
    assert for_openai(schema)["properties"] == {"a": plain, "b": {"type": "string"}}


async def test_openai_gets_the_strict_schema_and_no_temperature():
    with Stub([planned("read", path="a.txt", limit=None)]) as stub:
        options = {"options": {"base_url": stub.url}}
        run = Run(model="openai:gpt-4o", keys={"OPENAI_API_KEY": "sk-a"}, model_settings=options)
        assert await run.models.fill(PROMPT, SCHEMA) == planned("read", path="a.txt")
    assert stub.requests[0]["response_format"]["json_schema"] == {
        "name": "reply",
        "schema": for_openai(SCHEMA),
        "strict": True,
    }
    assert "temperature" not in stub.requests[0]


class AnthropicStub(Stub):
    def reply_to(self, request):
        if "tools" in request:
            block = {"type": "tool_use", "id": "call", "name": "reply", "input": PLAN}
        else:
            block = {"type": "text", "text": json.dumps(PLAN)}
        usage = {"input_tokens": 100, "output_tokens": 10}
        return Raw(
            {
                "id": "m",
                "type": "message",
                "role": "assistant",
                "model": request["model"],
                "content": [block],
                "stop_reason": "end_turn",
                "usage": usage,
            }
        )


async def test_a_schema_past_anthropics_limits_goes_by_tool_call_for_that_call_only():
    with AnthropicStub() as stub:
        options = {"options": {"base_url": stub.url}}
        run = Run(model="anthropic:claude-sonnet-4-5", keys={"ANTHROPIC_API_KEY": "sk-a"}, model_settings=options)
        assert await run.models.fill(PROMPT, with_optional(25, {"type": "string"})) == PLAN
        assert await run.models.fill(PROMPT, SCHEMA) == PLAN
    assert [tool["name"] for tool in stub.requests[0]["tools"]] == ["reply"]
    assert stub.requests[1]["output_config"]["format"]["schema"] == transform_schema(for_anthropic(SCHEMA))
    assert all(cost > 0 for cost in run.traced("cost"))


async def test_a_model_that_refuses_a_forced_tool_call_is_not_sent_one():
    with AnthropicStub() as stub:
        options = {"options": {"base_url": stub.url}}
        run = Run(model="anthropic:claude-sonnet-5-5", keys={"ANTHROPIC_API_KEY": "sk-a"}, model_settings=options)
        assert await run.models.fill(PROMPT, with_optional(25, {"type": "string"})) == PLAN
    assert run.traced("format") == ["tools"] and "tool_choice" not in stub.requests[0]
