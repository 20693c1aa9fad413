"""What LangSmith's own client sends to a stand-in. It keeps its settings for good, so each case is a process."""

import os
import subprocess
import sys

import pytest

from forethought import ScriptedModel
from tests.evals.test_langsmith import LangSmith
from tests.models.stub import Stub

PASSWORD, HEADER_KEY = "hunter2-hunter2", "header-key-0123"
TOOLS = f"""
from forethought import tool

@tool(effect="read")
def connect(password: str) -> str:
    "Connect."
    return f"Connected with {{password}}"

@tool(effect="read")
def crash() -> str:
    "Crash."
    raise ValueError("Refused: {PASSWORD}")

TOOLS = [connect, crash]
"""
AGENT = f"""
from forethought import Agent
options = {{"default_headers": {{"X-Api-Key": "{HEADER_KEY}"}}}}
agent, request = Agent(tools=["tools.py"], model_settings={{"options": options}}), "Use {PASSWORD}"
"""
PROGRAMS = {
    "agent": AGENT + "agent.run_sync(request)",
    "parent graph with its own client": AGENT
    + """
import asyncio, langsmith
client = langsmith.Client()
with langsmith.tracing_context(client=client, metadata={"note": request}):
    asyncio.run(agent.graph().ainvoke({"messages": [request]}, {"configurable": {"thread_id": "t"}}))
client.flush()
""",
}
COMMANDS = {
    "run": ["-m", "forethought", "run", f"Use {PASSWORD}", "--tools", "tools.py"],
    "eval": ["-m", "forethought", "eval", "cases.csv", "--tools", "tools.py", "--upload"],
    **{name: ["-c", program] for name, program in PROGRAMS.items()},
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_password_of_the_env_file_is_masked(workspace, name):
    (workspace / ".env").write_text(f"DB_PASSWORD={PASSWORD}\n")
    (workspace / "tools.py").write_text(TOOLS)
    (workspace / "cases.csv").write_text(f"request,expected\nUse {PASSWORD},done\n")
    steps = ScriptedModel.plan(("c", "connect", {"password": PASSWORD}), ("x", "crash", {}))
    service = Stub()
    service._server.RequestHandlerClass = LangSmith
    with service, Stub([steps, f"It is done with {PASSWORD}.", {"facts": []}]) as model:
        variables = {"FORETHOUGHT_MODEL": "openai:stub", "OPENAI_BASE_URL": model.url, "LANGSMITH_TRACING": "true"}
        variables |= {"LANGSMITH_ENDPOINT": service.url.removesuffix("/v1"), "LANGSMITH_API_KEY": "key"}
        command = [sys.executable, *COMMANDS[name]]
        done = subprocess.run(command, cwd=workspace, env=os.environ | variables, capture_output=True, text=True)
    sent = b"".join(body for _, body in service.requests).decode()
    assert all(f"{said} [masked" in sent for said in ("Use", "Connected with", "Refused:", "done with")), done.stderr
    assert PASSWORD not in sent and HEADER_KEY not in sent
