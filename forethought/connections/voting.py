"""Puts several agents' proposals to a vote."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from forethought.errors import OutcomeUnknown, ToolError

# Takes an agent's name and a task.
Ask = Callable[[str, str], Awaitable[str]]
PROPOSAL_CHARACTERS = 4000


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
