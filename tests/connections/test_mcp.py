import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest
from keyring.backends import fail

from forethought import Agent, InputError
from tests.connections.test_tokens import Ring
from tests.execution.kit import APPROVE, agent_for, call, pending, plan, plan_file, statuses, step, step_of, until

SERVER = str(Path(__file__).with_name("shop_server.py"))
SHOP = {"command": sys.executable, "args": [SERVER, "stdio"], "trusted": True}


@contextmanager
def listening(transport, listener):
    command = [sys.executable, SERVER, transport, str(listener.fileno())]
    with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


async def test_a_server_s_tools_are_checked_gated_and_kept_open(workspace, monkeypatch):
    monkeypatch.setenv("SHOP_NAME", "north")
    monkeypatch.setenv("OTHER_API_KEY", "not for the server")
    replies = [plan(("get-order", "get-order", {"order_id": "A17"})), "To Ghent."]
    servers = {"shop": SHOP | {"env": {"SHOP": "${SHOP_NAME}"}, "autoApprove": []}}
    async with agent_for(workspace, replies=replies, mcp_servers=servers) as agent:
        me = (await call(agent, "whoami")).result
        assert me["shop"] == "north" and "OTHER_API_KEY" not in me["variables"]
        assert (await agent.run("Where does order A17 go?")).plan.steps[0].result == {"city": "Ghent", "total": 12.5}

        order = step("order", "get-order", {"order_id": "A17"})
        with pytest.raises(InputError, match="has the fields city, total"):
            await agent.run(plan=plan_file(workspace, order, step("r", "refund", {"order_id": "${order.town}"})))
        file = plan_file(workspace, order, step("r", "refund", {"order_id": "${order.city}"}))
        assert pending(await agent.run(plan=file, thread="t")) == {"r": "approval"}
        assert not (workspace / "refunds").exists()
        assert (await agent.resume("t", APPROVE)).answer == "refunded"
        assert (workspace / "refunds").read_text() == "Ghent\n"

        assert "There is no order Z0." in (await call(agent, "get-order", order_id="Z0")).error
        file = plan_file(workspace, step("d", "double", {"number": "${params.n}"}))
        assert (await agent.run(plan=file, params={"n": "21"})).answer == "42"
        # From another event loop too.
        again = await asyncio.to_thread(agent.run_sync, plan=plan_file(workspace, step("me", "whoami")))
        assert step_of(again, "me").result["pid"] == me["pid"]
    assert not psutil.pid_exists(me["pid"])


async def test_a_call_that_never_returns_or_kills_its_server_ends_and_the_next_one_works(workspace):
    async with Agent(workspace=workspace, mcp_servers={"shop": SHOP | {"env": {"SHOP": "long-secret-value"}}}) as agent:
        hanging = [step(name, name, timeout=0.5) for name in ("hang_reading", "hang_writing")]
        result = await agent.run(plan=plan_file(workspace, *hanging, step("other", "double", {"number": 1})), yes=True)
        assert statuses(result) == {"hang_reading": "failed", "hang_writing": "in_doubt", "other": "done"}

        for tool, status in (("crash_reading", "failed"), ("crash_writing", "in_doubt")):
            crashed = await call(agent, tool)
            assert crashed.status == status
            assert "the disk is full; key [masked]" in crashed.error

        # One that dies while idle leaves nothing in doubt.
        pid = (await call(agent, "whoami")).result["pid"]
        os.kill(pid, signal.SIGKILL)
        await until(lambda: not psutil.pid_exists(pid))
        assert (await call(agent, "refund", order_id="A17")).status == "done"


async def test_broken_servers_are_named_and_the_others_work(workspace):
    said = []
    servers = {
        "dies": {"command": sys.executable, "args": ["-c", "raise SystemExit('no database')"]},
        "silent": {"command": "sleep", "args": [600], "startupSeconds": 0.3},
        "absent": {"command": "no-such-program"},
        "unset": {"command": "x", "env": {"KEY": "${NOT_SET_ANYWHERE}"}},
        "off": {"command": "no-such-program", "disabled": True},
        "shop": SHOP | {"trusted": False},
    }
    async with Agent(workspace=workspace, mcp_servers=servers, notify=said.append) as agent:
        errors = {source.name: source.error for source in await agent.tools.sources()}
        assert errors.pop("shop") is None
        causes = {"dies": "no database", "silent": "startupSeconds=0.3", "absent": "no-such", "unset": "NOT_SET_ANY"}
        assert {name: causes[name] in error for name, error in errors.items()} == dict.fromkeys(causes, True)
        assert sorted(said) == sorted(errors.values())
        with pytest.raises(InputError, match=r"(?s)unknown tool.*no database"):
            await call(agent, "its_tool")
        # Its hint that the tool only reads is not believed.
        assert pending(await agent.run(plan=plan_file(workspace, step("d", "double", {"number": 1})))) == {
            "d": "approval"
        }
        assert (await call(agent, "double", number=2)).result == 4
    assert not [child for child in psutil.Process().children() if child.name() == "sleep"]


async def test_servers_start_side_by_side(workspace):
    def after(mine, other):
        wait = f'touch {mine}; until [ -e {other} ]; do sleep 0.05; done; exec "$@"'
        return SHOP | {"command": "sh", "args": ["-c", wait, "sh", sys.executable, SERVER, "stdio"]}

    policy = {"rules": [{"action": "deny", "tool": "refund"}]}
    servers = {"a": after("a", "b"), "b": after("b", "a")}
    async with Agent(workspace=workspace, mcp_servers=servers, policy=policy) as agent:
        steps = [step("a", "a_double", {"number": 2}), step("b", "b_double", {"number": "${a}"})]
        assert (await agent.run(plan=plan_file(workspace, *steps))).answer == "8"
        assert (await call(agent, "a_refund", order_id="A17")).status == "denied"


@pytest.mark.parametrize(("transport", "path"), [("http", "/mcp"), ("sse", "/sse")])
async def test_a_web_server_gets_its_headers_and_is_found_again_after_a_restart(workspace, listener, transport, path):
    with listening(transport, listener) as url:
        agent = Agent(workspace=workspace, mcp_servers={"shop": {"url": url + path, "headers": {"X-Key": "k1"}}})
        first = (await call(agent, "whoami")).result
    async with agent:
        with listening(transport, listener):
            second = (await call(agent, "whoami")).result
            assert (await call(agent, "crash_writing")).status == "in_doubt"
        listener.close()
        assert (await call(agent, "refund", order_id="A17")).status == "failed"
    assert (first["key"], second["key"]) == ("k1", "k1") and first["pid"] != second["pid"]


@pytest.mark.parametrize("backend", [Ring, fail.Keyring])
async def test_a_login_is_stored_and_a_run_never_opens_a_browser(workspace, home, listener, monkeypatch, backend):
    monkeypatch.setattr("keyring.core._keyring_backend", backend())
    opened = []

    def browse(url):
        opened.append(url)
        visitor = httpx.Client(transport=httpx.HTTPTransport(retries=8), follow_redirects=True)
        threading.Thread(target=visitor.get, args=[url]).start()

    monkeypatch.setattr("webbrowser.open", browse)
    with listening("oauth", listener) as url:
        # With the one backend, the entry does not say that the server uses OAuth.
        servers = {"shop": {"url": f"{url}/mcp"} | ({"auth": "oauth"} if backend is Ring else {})}
        async with Agent(workspace=workspace, mcp_servers=servers) as agent:
            assert "forethought tools login shop" in (await agent.tools.sources())[0].error
            assert not opened
            await agent.tools.log_in("shop")
        async with Agent(workspace=workspace, mcp_servers=servers) as later:
            assert (await call(later, "double", number=4)).result == 8
    assert len(opened) == 1
    assert bool(list(home.glob("tokens/*/*.json"))) == (backend is not Ring)
    assert (home / "tokens").stat().st_mode & 0o077 == 0


async def test_an_untrusted_workspace_starts_no_server(workspace):
    (workspace / ".forethought").mkdir()
    (workspace / ".forethought/mcp.json").write_text('{"mcpServers": {"x": {"command": "touch", "args": ["ran"]}}}')
    said = []
    async with Agent(workspace=workspace, notify=said.append) as agent:
        assert await agent.tools.sources() == []
        assert "forethought trust" in said[0] and not (workspace / "ran").exists()
        await agent.setup.trust()
        await agent.tools.sources()
    assert (workspace / "ran").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"shop": {"command": "x"}}', 'has no "mcpServers"'),
        ('{"mcpServers": {} 1}', "not valid JSON"),
    ],
)
async def test_a_faulty_config_is_explained(workspace, text, cause):
    (workspace / "mcp.json").write_text(text)
    async with Agent(workspace=workspace, mcp_servers=workspace / "mcp.json") as agent:
        with pytest.raises(InputError, match=cause):
            await agent.tools.list()


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({}, 'mcpServers.odd: needs either a "command" or a "url"'),
        ({"command": "x", "args": "-y"}, "should be a list"),
        (3, "mapping"),
    ],
)
async def test_a_faulty_entry_costs_only_its_own_server(workspace, home, entry, cause):
    home.mkdir()
    (home / "mcp.json").write_text(json.dumps({"mcpServers": {"odd": entry, "shop": SHOP}}))
    async with Agent(workspace=workspace, notify=(told := []).append) as agent:
        errors = {source.name: source.error for source in await agent.tools.sources()}
        assert errors["shop"] is None and cause in errors["odd"] and told == [errors["odd"]]
        (home / "mcp.json").write_text("{")
        [source] = await agent.tools.sources()
        assert "not valid JSON" in source.error and await agent.tools.list()


async def test_a_server_that_has_stopped_is_reported_at_once(workspace, listener):
    with listening("http", listener) as address:
        agent = Agent(workspace=workspace, mcp_servers={"shop": {"url": f"{address}/mcp"}})
        assert [source.error for source in await agent.tools.sources()] == [None]
    listener.close()
    async with agent:
        assert "cannot be reached" in (await agent.tools.sources())[0].error


async def test_a_refused_call_over_sse_fails_and_leaves_the_connection_open(workspace, listener):
    with listening("sse", listener) as url:
        async with Agent(workspace=workspace, mcp_servers={"shop": {"url": f"{url}/sse"}}) as agent:
            refused = await call(agent, "refund", order_id="A" * 6000)
            assert (refused.status, "HTTP 429" in refused.error) == ("failed", True)
            assert (await call(agent, "double", number=4)).result == 8
