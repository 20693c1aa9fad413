import asyncio
import json
import sys

from forethought import Agent
from tests.execution.processes import wait_for, working_in
from tests.recipes.test_running import COUNTER


async def test_connections_are_pooled_up_to_the_limit_and_idle_ones_close(workspace, configure, monkeypatch):
    monkeypatch.setattr("forethought.connections.mcp.hub.SWEEP_SECONDS", 0.02)
    configure(pool={"connections": 2})
    (workspace / "plan.yaml").write_text("steps: [{id: a, tool: count}]")
    async with Agent(workspace=workspace) as agent:
        for name in "abc":
            entry = {"command": sys.executable, "args": [str(COUNTER)], "env": {"SHOP_CODE": name}}
            (config := workspace / f"{name}.json").write_text(json.dumps({"mcpServers": {"shop": entry}}))
            await agent.schedules.add(name, plan=workspace / "plan.yaml", mcp_configs=[config], every="1d", yes=True)
        answers = [(await agent.schedules.run_now(name)).answer for name in "abacab"]
        assert answers == ["1 a", "1 b", "2 a", "1 c", "3 a", "1 b"] and len(working_in(workspace)) == 2
        configure(pool={"idle_seconds": 0.05})
        await agent.schedules.run_now("a")
        await asyncio.to_thread(wait_for, lambda: not working_in(workspace))
        assert (await agent.schedules.run_now("a")).answer == "1 a"


async def test_no_connection_is_closed_under_a_call_however_small_the_pool(workspace, configure):
    configure(pool={"connections": 1})
    servers = {name: {"command": sys.executable, "args": [str(COUNTER)]} for name in "abcd"}
    (workspace / "plan.json").write_text(json.dumps({"steps": [{"id": n, "tool": f"{n}_count"} for n in servers]}))
    async with Agent(workspace=workspace, mcp_servers=servers) as agent:
        assert (await agent.run(plan=workspace / "plan.json", yes=True)).status == "done"
