"""Other agents as tools: one task for one of them, or the same task for several, whose answers are put to a vote."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from importlib import import_module
from typing import Any

from forethought.config.settings import Settings
from forethought.config.sources import credential
from forethought.errors import OutcomeUnknown, ToolError
from forethought.state.shapes import TEXT, Schema, object_of
from forethought.tools.base import StepContext, Tool

PLAN_ONLY = "Do not carry this out. Reply with the steps that you would take."
_PROPOSAL = object_of({"agent": TEXT, "answer": TEXT, "votes": {"type": "integer"}})
_ANSWER = object_of({"answer": TEXT})
_TALLY = object_of(
    {
        "answer": TEXT,
        "tied": {"type": "boolean"},
        "proposals": {"type": "array", "items": _PROPOSAL},
        "absent": {"type": "array", "items": TEXT},
    }
)

# Takes an agent's name and a task.
Ask = Callable[[str, str], Awaitable[str]]
PROPOSAL_CHARACTERS = 4000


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
    handing = object_of({"agent": names, "task": TEXT, "task_id": TEXT}, ["agent", "task"])
    kinds = {"type": "string", "enum": ["answer", "plan"]}
    voting = object_of({"task": TEXT, "ask_for": kinds, "agents": {"type": "array", "items": names}}, ["task"])
    agents_tool = partial(Tool, effect="external", origin="agents", is_remote=True)
    tools = [
        agents_tool("delegate", f"Hand a task to another agent. {known}", handing, delegate, result_schema=_ANSWER),
        agents_tool("vote", "Ask several agents, and put their replies to a vote.", voting, vote, result_schema=_TALLY),
    ]
    return tools if len(settings.agents) > 1 else tools[:1]


async def hold_vote(task: str, voters: list[str], propose: Ask, ask: Ask) -> dict[str, Any]:
    """If more than half say the same, that wins. Otherwise each is shown all proposals, unsigned, and picks one."""
    replies, absent = await _ask_all(voters, propose, task)
    if len(replies) < 2:
        doubt = next((error for error in absent if isinstance(error, OutcomeUnknown)), None)
        raise ToolError(" ".join(["A vote needs the replies of two agents.", *map(str, absent)])) from doubt
    first_to_say = {_gist(text): agent for agent, text in reversed(replies.items())}
    authors = [agent for agent in replies if agent in first_to_say.values()]
    votes = Counter(first_to_say[_gist(text)] for text in replies.values())
    if 2 * max(votes.values()) <= len(replies):
        ballots, silent = await _ask_all(list(replies), ask, _ballot(task, [replies[agent] for agent in authors]))
        choices = (_choice(text, len(authors)) for text in ballots.values())
        votes, absent = Counter(authors[number - 1] for number in choices if number), absent + silent
    best = [agent for agent in authors if votes[agent] == max(votes.values(), default=0)]
    tie = " ".join(["The vote is tied.", *(f"{agent}: {replies[agent]}" for agent in best)])
    return {
        "answer": replies[best[0]] if len(best) == 1 else tie,
        "tied": len(best) > 1,
        "proposals": [{"agent": agent, "answer": replies[agent], "votes": votes[agent]} for agent in authors],
        "absent": list(map(str, absent)),
    }


async def _ask_all(agents: list[str], ask: Ask, task: str) -> tuple[dict[str, str], list[BaseException]]:
    outcomes = await asyncio.gather(*(ask(agent, task) for agent in agents), return_exceptions=True)
    replies = {agent: text for agent, text in zip(agents, outcomes, strict=True) if isinstance(text, str)}
    return replies, [error for error in outcomes if not isinstance(error, str)]


def _gist(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".!")


def _ballot(task: str, proposals: list[str]) -> str:
    listed = "\n".join(f"Proposal {n}: {text[:PROPOSAL_CHARACTERS]}" for n, text in enumerate(proposals, start=1))
    question = "Which proposal is the best? Use no tool, carry nothing out, and reply with its number alone."
    return f"Several agents were given this task: {task}\n\n{listed}\n\n{question}"


def _choice(text: str, count: int) -> int | None:
    """A ballot that names no proposal, or several, is spoiled."""
    named = re.findall(r"(?i)\bproposal #?(\d{1,3})\b", text) or re.findall(r"^\W*(\d{1,3})\W*$", text)
    return int(named[0]) if len(set(named)) == 1 and 1 <= int(named[0]) <= count else None
