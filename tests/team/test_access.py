import asyncio
import re
import time

import jwt
import pytest
from fastmcp import Client as McpClient

from forethought import InputError
from forethought.server.api import access
from forethought.server.api.app import api_app
from forethought.tools.builtin.sandbox import sandbox_works
from tests.execution.kit import Bank, answer, plan, step
from tests.team.provider import Provider

SECRET = "zanzibar"
# What the OpenAPI document does not list.
OTHER_ROUTES = [
    *(("GET", path) for path in ("/docs", "/docs/swagger-ui.css", "/openapi.json", "/.well-known/agent-card.json")),
    *(("POST", path) for path in ("/mcp", "/a2a", "/nowhere", "/health/", "/health/../v1/runs")),
]


def routes_of(team):
    paths = api_app(team).openapi()["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods]


async def test_every_route_but_health_needs_a_valid_token(serve):
    served = await serve()
    revoked = served.team.keys.create("ann")
    served.team.keys.revoke(served.team.keys.all()[0].id)
    real = served.team.keys.create("ann")
    for token in (None, revoked, real[:-1] + ("A" if real[-1] != "A" else "B"), "a.b.c"):
        client = served.client(token=token)
        for method, path in [*routes_of(served.team), *OTHER_ROUTES]:
            reply = await client.request(method, re.sub(r"{\w+}", "1", path))
            assert reply.status_code == (200 if path == "/health" else 401), (method, path)


async def test_a_key_is_stored_only_as_its_hash(serve, home):
    key = (await serve()).team.keys.create("ann")
    assert not any(key[-43:].encode() in file.read_bytes() for file in home.glob("forethought.db*"))


async def test_no_route_reaches_another_member_s_things(serve):
    bank = Bank()
    served = await serve([plan(("p", "pay", {"to": SECRET})), answer("Hello.")], bank.tools)
    ann, bob = served.client("ann"), served.client("bob")
    run = await ann.run(f"Pay {SECRET}.")
    await ann.put(f"/v1/threads/{run['thread_id']}/feedback", json={"correction": SECRET})
    memory = (await ann.post("/v1/memories", json={"text": f"The code is {SECRET}."})).json()
    await ann.post("/v1/schedules", json={"name": "daily", "request": SECRET, "every": "1d"})
    lists = ["/v1/threads", "/v1/approvals", "/v1/feedback", "/v1/memories", "/v1/schedules", "/v1/events?follow=false"]

    async def what_ann_has():
        return [re.sub(r'"as_of":[\d.]+', "", (await ann.get(path)).text) for path in lists]

    before = await what_ann_has()
    assert all(SECRET in text for text in before)
    ids = {"thread_id": run["thread_id"], "run_id": run["run_id"], "memory_id": memory["id"], "name": "daily"}
    bodies = {
        ("POST", "/v1/runs"): {"request": "Hi", "thread_id": run["thread_id"]},
        ("POST", "/v1/threads/{thread_id}/resume"): {"decisions": [{"step": "p", "action": "approve"}], "as_of": 2e9},
        ("PATCH", "/v1/threads/{thread_id}"): {"title": "Mine"},
        ("POST", "/v1/memories"): {"text": "The code is lost."},
        ("POST", "/v1/schedules"): {"name": "own", "request": "Hi", "every": "1d"},
    }
    for method, path in routes_of(served.team):
        query = {"follow": False, "query": f"code {SECRET}"}
        reply = await bob.request(method, path.format(**ids), params=query, json=bodies.get((method, path), {}))
        is_hers = "{" in path or (method, path) == ("POST", "/v1/runs")
        assert (reply.status_code == 404 if is_hers else reply.is_success) and SECRET not in reply.text, (method, path)
    assert (await bob.get(f"/v1/events?thread_id={run['thread_id']}")).status_code == 404
    assert (await bob.get(f"/v1/feedback?thread_id={run['thread_id']}")).json() == []
    trace = await bob.get(f"/v1/threads/{(await bob.run('What is the code, and whom do I pay?'))['thread_id']}/trace")
    assert "The code is lost" in trace.text and SECRET not in trace.text
    assert await what_ann_has() == before and bank.paid == []


@pytest.mark.parametrize("path", ["/v1/runs", "/v1/schedules"])
async def test_a_member_can_set_nothing_that_loosens_the_policy_or_names_a_program(serve, path, workspace):
    served = await serve()
    ann, sound = served.client("ann"), {"name": "s", "every": 99} if "sched" in path else {}
    for field in ("yes", "policy", "settings", "tools", "mcp_configs", "plan", "workspace", "model", "limits", "user"):
        assert field in (await ann.post(path, json={**sound, "request": "Hi", field: True})).json()["detail"]
    own = served.team.workspace_of("ann") / "recipes" / "own.yaml"
    own.parent.mkdir()
    own.write_text("{title: Own, description: Own, prompt: Hi}")
    for name in (str(own), "own", "../workspaces/ann/recipes/own.yaml"):
        assert (await ann.post(path, json={**sound, "recipe": name})).status_code == 404


async def test_a_member_s_run_stays_in_their_workspace_and_has_no_shell(serve, operators_recipe, service):
    parameters = [{"key": "it", "input_type": "string", "requirement": "required", "description": "It"}]
    for name, tool, argument in [
        ("read", "read_file", "path"),
        ("sh", "shell", "command"),
        ("get", "fetch_url", "url"),
    ]:
        operators_recipe(name, parameters=parameters, plan=[step("s", tool, {argument: "${params.it}"})])
    served, inside = await serve(), service()
    ann, folder = served.client("ann"), served.team.workspace_of("ann")
    (folder / "own.txt").write_text("mine")
    (folder / ".forethought").mkdir()
    (folder / ".forethought" / "policy.yaml").write_text("rules: [{action: allow, tool: shell}]")
    (folder / ".forethought" / "policy.yml").write_text("[")
    (folder / ".env").write_bytes(b"\xff")
    (bobs := served.team.workspace_of("bob") / "secret.txt").write_text(SECRET)
    assert "mine" in (await ann.run(recipe="read", params={"it": "own.txt"}))["answer"]
    refused = [("read", "../bob/secret.txt"), ("read", str(bobs)), ("read", "../../config.yaml")]
    for recipe, value in [*refused, ("sh", "echo hi"), ("get", inside.url)]:
        run = await ann.run(recipe=recipe, params={"it": value})
        assert [one["status"] for one in run["plan"]["steps"]] == ["denied"], value
    assert inside.requests == []


async def test_names_that_look_alike_or_like_paths_get_workspaces_of_their_own(serve, home):
    team = (await serve()).team
    names = ["ann", "Ann", "ANN", "ann.", "..", "../ann", "a/b", ".forethought", "\u00e9", "x" * 200, "\u00e9" * 200]
    folders = [team.workspace_of(name) for name in names]
    assert {folder.resolve().parent for folder in folders} == {home / "workspaces"}
    assert len({folder.name.lower() for folder in folders}) == len(names)


async def test_oidc_tokens(serve):
    with Provider() as provider, Provider() as other:
        served = await serve(team={"oidc": {"issuer": provider.issuer, "audience": "api", "user_claim": "email"}})
        sound = {"aud": "api", "email": "ann@example.com"}
        await served.client("ann@example.com").post("/v1/memories", json={"text": SECRET})
        assert SECRET in (await served.client(token=provider.token(**sound)).get("/v1/memories")).text
        faults = [
            *({"aud": "other"}, {"aud": None}, {"exp": 1}, {"exp": None}, {"iss": other.issuer}),
            *({"email": None}, {"email": 7}, {"email": "local"}, {"email_verified": False}),
        ]
        claims = sound | {"iss": provider.issuer, "exp": time.time() + 99}
        forged = [
            jwt.encode(claims, key, algorithm, {"kid": provider.key_id})
            for key, algorithm in [(other.key, "RS256"), (None, "none"), ("k" * 32, "HS256")]
        ]
        for token in [*(provider.token(**sound | fault) for fault in faults), *forged, other.token(**claims)]:
            assert (await served.client(token=token).get("/v1/memories")).status_code == 401


async def test_a_provider_that_is_down_is_told_from_a_bad_token(serve, service, caplog):
    served = await serve(team={"oidc": {"issuer": service(lambda request: (500, {})).url, "audience": "api"}})
    reply = await served.client(token="a.b.c").get("/v1/threads")
    assert reply.status_code == 503 and "team.oidc.issuer" in caplog.text
    assert (await served.client("ann").get("/v1/threads")).status_code == 200


async def test_a_fault_in_the_operator_s_settings_goes_to_the_log_and_not_to_a_member(serve, home, caplog):
    served = await serve(works=False)
    ann, member = served.client("ann"), await served.team.member("ann")
    queued = (await ann.post("/v1/runs", json={"request": "Hi"})).json()
    await member.schedules.add("daily", "Hi", every="1d")
    (home / "config.yaml").write_text("limits: [")

    replies = [await one.post("/v1/runs", json={"request": "Hi"}) for one in (ann, served.client("bob"))]
    assert [reply.status_code for reply in replies] == [503, 503]
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "Hi"}]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    replies.append(await ann.post("/a2a", json=body, headers={"A2A-Version": "1.0"}))
    await member.advance(queued["thread_id"])
    replies.append(await ann.get(f"/v1/runs/{queued['run_id']}"))
    with pytest.raises(InputError):
        await member.schedules.run_now("daily")
    replies.append(await ann.get("/v1/schedules/daily/history"))
    async with McpClient(f"{served.url}/mcp", auth=served.team.keys.create("ann")) as client:
        replies += (await client.call_tool("run_task", {"task": "Hi"}, raise_on_error=False)).content
    for reply in replies:
        assert "log has the cause" in reply.text and "config.yaml" not in reply.text
    assert "config.yaml" in caplog.text


async def test_a_stream_ends_when_its_key_is_revoked(serve, monkeypatch):
    monkeypatch.setattr(access, "RECHECK_SECONDS", 0)
    served = await serve([answer("Hello.")])
    async with served.client("ann").stream("GET", "/v1/events") as stream:
        served.team.keys.revoke(served.team.keys.all()[0].id)
        await served.client("ann").run("Hi")
        assert await asyncio.wait_for(stream.aread(), 60) == b""


async def test_mcp_acts_for_the_member_who_calls(serve):
    served = await serve([answer(f"It is {SECRET}.")])
    ann, bob = (McpClient(f"{served.url}/mcp", auth=served.team.keys.create(user)) for user in ("ann", "bob"))
    async with ann, bob:
        report = (await ann.call_tool("run_task", {"task": "What is the code?"})).structured_content
        assert report["answer"] == f"It is {SECRET}."
        calls = {
            "task_status": {},
            "read_trace": {},
            "run_task": {"task": "Hi"},
            "answer_approval": {"decision": "reject"},
        }
        for tool, more in calls.items():
            refused = await bob.call_tool(tool, {"thread_id": report["thread_id"], **more}, raise_on_error=False)
            assert "There is no thread" in refused.content[0].text


async def test_a2a_acts_for_the_member_who_calls(serve):
    served = await serve([answer(f"It is {SECRET}."), answer("Hello.")])
    ann, bob = served.client("ann"), served.client("bob")
    assert (await ann.get("/.well-known/agent-card.json")).json()["supportedInterfaces"][0][
        "url"
    ] == f"{served.url}/a2a"

    async def call(client, method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return (await client.post("/a2a", json=body, headers={"A2A-Version": "1.0"})).json()

    message = {"messageId": "m", "contextId": "same", "role": "ROLE_USER", "parts": [{"text": "What is the code?"}]}
    tasks = [(await call(client, "SendMessage", message=message))["result"]["task"] for client in (ann, bob)]
    assert [task["artifacts"][0]["parts"][0]["text"] for task in tasks] == [f"It is {SECRET}.", "Hello."]
    assert "result" in await call(ann, "GetTask", id=tasks[0]["id"])
    assert "error" in await call(bob, "GetTask", id=tasks[0]["id"])
    assert SECRET not in str(await call(bob, "ListTasks"))


@pytest.mark.skipif(not sandbox_works(), reason="needs bubblewrap, with user namespaces")
async def test_a_member_s_sandbox_shows_only_their_workspace_and_makes_no_link(serve, operators_recipe, home, tmp_path):
    tries = {
        "own": "echo mine > a.txt && cat a.txt",
        "other": f"cat {tmp_path}/shared/bob/b.txt",
        "home": f"cat {home}/config.yaml",
        "variable": "printenv FORETHOUGHT_HOME",
        "link": "ln -s a.txt b.txt",
        "namespace": "unshare --user true",
    }
    operators_recipe("sh", plan=[step(id, "shell", {"command": f"sh {id}.sh", "check": False}) for id in tries])
    served = await serve(sandbox=True, team={"workspaces": str(tmp_path / "shared")})
    (served.team.workspace_of("bob") / "b.txt").write_text(SECRET)
    # In scripts, which the gate does not read.
    for id, line in tries.items():
        (served.team.workspace_of("ann") / f"{id}.sh").write_text(line)
    ann = served.client("ann")
    run = await ann.run(recipe="sh")
    while run["pending"]:
        run = (await ann.decide(run, "approve")).json()
    worked = [one["id"] for one in run["plan"]["steps"] if one["result"] and one["result"]["exit_code"] == 0]
    assert worked == ["own"] and SECRET not in str(run)
