"""`delegate` and `vote`, for the agents that the settings name."""

import asyncio
from functools import partial
from importlib import import_module
from typing import Any

from forethought.config.settings import Settings
from forethought.config.variables import credential
from forethought.connections.voting import hold_vote
from forethought.errors import ToolError
from forethought.state.shapes import Schema, object_of
from forethought.tools.base import StepContext, Tool

PLAN_ONLY = "Do not carry this out. Reply with the steps that you would take."
_TEXT: Schema = {"type": "string"}
_PROPOSAL = object_of({"agent": _TEXT, "answer": _TEXT, "votes": {"type": "integer"}})
_ANSWER = object_of({"answer": _TEXT})
_TALLY = object_of(
    {
        "answer": _TEXT,
        "tied": {"type": "boolean"},
        "proposals": {"type": "array", "items": _PROPOSAL},
        "absent": {"type": "array", "items": _TEXT},
    }
)


def agent_tools(settings: Settings) -> list[Tool]:
    async def ask(name: str, task: str, task_id: str = "", plan_only: bool = False) -> str:
        if (agent := settings.agents.get(name)) is None:
            raise ToolError(f'There is no agent "{name}". The settings name {", ".join(settings.agents)}.')
        token = await credential(settings, agent.token_variable) if agent.token_variable else ""
        # It is slow to import, and other steps should go on meanwhile.
        await asyncio.to_thread(import_module, "forethought.connections.a2a_client")
        from forethought.connections.a2a_client import ask_agent

        return await ask_agent(name, agent.url, token, [task, *[PLAN_ONLY] * plan_only], task_id, plan_only)

    async def delegate(arguments: dict[str, Any], context: StepContext) -> dict[str, str]:
        return {"answer": await ask(arguments["agent"], arguments["task"], arguments.get("task_id") or "")}

    async def vote(arguments: dict[str, Any], context: StepContext) -> dict[str, Any]:
        voters = list(dict.fromkeys(arguments.get("agents") or settings.agents))
        propose = partial(ask, plan_only=arguments.get("ask_for") == "plan")
        return await hold_vote(arguments["task"], voters, propose, ask)

    names: Schema = {"type": "string", "enum": list(settings.agents)}
    known = " ".join(f"{name}: {one.description}" for name, one in settings.agents.items() if one.description)
    handing = object_of({"agent": names, "task": _TEXT, "task_id": _TEXT}, ["agent", "task"])
    kinds = {"type": "string", "enum": ["answer", "plan"]}
    voting = object_of({"task": _TEXT, "ask_for": kinds, "agents": {"type": "array", "items": names}}, ["task"])
    agents_tool = partial(Tool, effect="external", origin="agents")
    tools = [
        agents_tool("delegate", f"Hand a task to another agent. {known}", handing, delegate, result_schema=_ANSWER),
        agents_tool("vote", "Ask several agents, and put their replies to a vote.", voting, vote, result_schema=_TALLY),
    ]
    return tools if len(settings.agents) > 1 else tools[:1]
