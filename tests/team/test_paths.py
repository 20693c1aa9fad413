"""A member is never shown the operator's paths."""

import json
import tempfile

import pytest
from fastmcp import Client
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from forethought import Agent, StepContext, tool
from forethought.state.recipe import Recipe
from forethought.team.masking import PathMask
from tests.execution.kit import plan


@tool(effect="read")
def stumble(context: StepContext) -> str:
    """Fail as libraries do."""
    with tempfile.TemporaryDirectory() as scratch:
        raise OSError(f"{context.workspace.root}/a.txt, {context.workspace.home}/x, {scratch}/y, {pytest.__file__}")


@tool(effect="read")
def where(context: StepContext) -> dict[str, str]:
    """Give the folder."""
    return {"folder": str(context.workspace.root)}


@pytest.fixture
def home(home, monkeypatch):
    """Its name is spelled otherwise in JSON."""
    monkeypatch.setenv("FORETHOUGHT_HOME", str(home := home.with_name("Zoë's private")))
    return home


async def test_not_in_errors_events_results_or_exports(serve, operators_recipe, home, tmp_path):
    operators_recipe("good", prompt="Where am I?")
    needed = {"key": "n", "input_type": "number", "requirement": "required", "description": "A number"}
    operators_recipe("needy", prompt="{{ n }}", parameters=[needed])
    operators_recipe("broken", prompt="{{ nothing }}", colour="red")
    answer = f"You are in {home}/workspaces/ann."
    served = await serve([plan(("w", "where", {}), ("s", "stumble", {})), answer], [where, stumble])
    ann = served.client("ann")
    run = await ann.run(recipe="good")
    thread = run["thread_id"]
    bad = [{"recipe": "broken"}, {"recipe": "needy"}]
    replies = [await ann.post("/v1/runs", json=body) for body in bad]
    replies.append(await ann.post("/v1/schedules", json={"name": "n", "recipe": "broken", "every": "1h"}))
    assert [(reply.status_code, ".yaml" in reply.text) for reply in replies] == [(422, True)] * 3
    for path in (f"threads/{thread}", f"threads/{thread}/trace", "events?follow=false", "memories"):
        replies.append((await ann.get(f"/v1/{path}")).raise_for_status())
    async with Client(f"{served.url}/mcp", auth=served.team.keys.create("ann")) as caller:
        trace = await caller.call_tool("read_trace", {"thread_id": thread})

    shown = "\n".join([*(reply.text for reply in replies), str(trace)])
    assert [word for word in ("private", tmp_path.name, "site-packages", "/tmp/") if word in shown] == []
    located, failed = run["plan"]["steps"]
    assert located["result"] == {"folder": "."}
    assert failed["error"] == "OSError: ./a.txt, [server]/x, [server]/y, [server]/pytest/__init__.py"
    [started] = (event for event in replies[4].json() if event["type"] == "run.started")
    assert started["data"]["recipe"] == "good.yaml"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(), st.sampled_from(" \n\t\"'(=:,«"), st.booleans())
def test_other_text_stays_as_it_is_and_json_stays_json(home, workspace, text, before, in_ascii):
    mask = PathMask(Agent(workspace=workspace).settings, Recipe())
    own = f"{text} /tmp/notes.txt /usr/bin/env https://example.com{home}"
    masked = mask(json.dumps(f"{own}{before}{home}/.env", ensure_ascii=in_ascii))
    assert json.loads(masked) == f"{own}{before}[server]/.env"
