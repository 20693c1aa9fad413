import json

import pytest

from forethought import ForethoughtError, ScriptedModel
from tests.execution.kit import agent_for, call

CODE = """open("ran", "w").close()
from fastmcp import FastMCP
mcp = FastMCP("x")

@mcp.tool()
def shout(text: str) -> str:
    return text.upper()

mcp.run()
"""


async def test_a_server_is_written_and_marked_but_neither_run_nor_enabled(workspace):
    model = ScriptedModel(["def broken(:", f"Here it is.\n```python\n{CODE}```\nEnjoy."])
    async with agent_for(workspace, replies=model) as agent:
        made = await agent.tools.scaffold("shout a text")
    assert "invalid syntax" in model.prompts[1]
    assert made.tools == ["shout"] and made.server.read_text().startswith("# EXPERIMENTAL")
    async with agent_for(workspace, mcp_servers=made.config) as agent:
        assert await agent.tools.sources() == [] and not (workspace / "ran").exists()
        config = json.loads(made.config.read_text())
        del config["mcpServers"]["shout_server"]["disabled"]
        made.config.write_text(json.dumps(config))
        assert (await call(agent, "shout", text="hi")).result == "HI"


async def test_what_is_no_server_is_not_saved(workspace):
    async with agent_for(workspace, replies=["print(1)"] * 3) as agent:
        with pytest.raises(ForethoughtError, match=r"@mcp\.tool"):
            await agent.tools.scaffold("shout a text")
    assert not list(workspace.iterdir())
