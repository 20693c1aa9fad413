"""Chooses which of many tools the planner is shown, and lets it search for more."""

import asyncio
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from forethought.config.settings import Settings
from forethought.memory.text import sentences, stems, terms
from forethought.memory.tool_index import score_tools, spaced
from forethought.planning.ordering import only_looks
from forethought.state.ledger import Entry
from forethought.state.plan import Plan
from forethought.state.recalled import Recalled
from forethought.state.shapes import Schema, object_of, paths_in
from forethought.tools.base import StepContext, Tool

# Up to this many, beside the built-in ones, are all shown.
ALL_SHOWN = 20
SHORTLIST = 10
MOST_PRODUCERS = 4
FOUND_AT_ONCE = 5
MOST_CLAUSES = 6
TEXT_CHARACTERS = 2000
# What a tool that always fails loses of its score.
RECORD_WEIGHT = 0.3
# How much a clause's tool owes to the whole request, which holds what "it" and "them" stand for.
WHOLE_WEIGHT = 0.3
FIND_TOOLS = "find_tools"

_NEXT_TASK = re.compile(
    r"(?i);|,? (?:and )?(?:then|also)\b|,? and (?=(?:\w+ )?(?:the|a|an|how|what|me|my|its|for|if)\b)"
)
_ABOUT_THE_WEB = re.compile(r"(?i)://|\b(https?|http_request|api|webhook|endpoint)\b")
_ABOUT_SUBTASKS = re.compile(r"(?i)\bsub-?(task|agent)|\bdelegat")
_ABOUT_A_PERSONS_TASK = re.compile(r"(?i)\b(person_task|by hand|manually|myself|wait (for|until) (me|I)|have me)\b")
_KEY = re.compile(r"\b(id|key|code|token|number|slug|uuid|sha)s?$")
_TEXT: Schema = {"type": "string"}


@dataclass(frozen=True)
class Router:
    tools: Mapping[str, Tool]
    shapes: Mapping[str, Schema]
    settings: Settings
    # The share of each tool's calls that have failed. It blocks.
    failure_rates: Callable[[], Mapping[str, float]]
    notify: Callable[[str], None]

    @cached_property
    def _many(self) -> list[Tool]:
        own = [tool for tool in self.tools.values() if not tool.builtin and not tool.is_hidden]
        return own if len(own) > ALL_SHOWN else []

    def with_search(self) -> dict[str, Tool]:
        """Every tool that a plan may call."""

        async def find(arguments: dict[str, Any], context: StepContext) -> dict[str, Any]:
            return {"tools": await asyncio.to_thread(self._ranked, str(arguments["query"]), FOUND_AT_ONCE)}

        description = "Only if none of the tools above fits: search for others, to call in your next plan."
        gives = object_of({"tools": {"type": "array", "items": _TEXT}})
        search = Tool(FIND_TOOLS, description, object_of({"query": _TEXT}), find, "read", gives, builtin=True)
        return {**self.tools, FIND_TOOLS: self.tools.get(FIND_TOOLS, search)} if self._many else dict(self.tools)

    def shortlist(self, request: str, earlier: Sequence[str] = ()) -> list[str] | None:
        """None if there are so few that all are shown. It blocks."""
        if not self._many:
            return None
        chosen = self._ranked(request, SHORTLIST, earlier)
        return chosen + self._producers(chosen, request)

    def _ranked(self, request: str, count: int, earlier: Sequence[str] = ()) -> list[str]:
        """Each thing that is asked for gets its turn, or the tools for the first would fill the list."""
        request = request[:TEXT_CHARACTERS]
        clauses = [part for one in sentences(request) for part in _NEXT_TASK.split(one) if len(terms(part)) > 1]
        texts = [
            request,
            *(clauses[:MOST_CLAUSES] if len(clauses) > 1 else ()),
            *(t[:TEXT_CHARACTERS] for t in earlier),
        ]
        scores, failing = score_tools(self._many, texts, self.settings, self.notify), self.failure_rates()
        merits: dict[str, float] = {}
        for found in scores:
            blended = {name: score + WHOLE_WEIGHT * scores[0].get(name, 0) for name, score in found.items()}
            best = max(blended.values(), default=0)
            for name, score in blended.items():
                merit = (score - best / 2) * (1 - RECORD_WEIGHT * failing.get(name, 0))
                merits[name] = max(merits.get(name, merit), merit)
        spelled = set(re.findall(r"[\w-]+", request))
        named = [tool.name for tool in self._many if tool.name in spelled and spaced(tool.name) != tool.name]
        return list(dict.fromkeys([*named, *sorted(merits, key=lambda name: (-merits[name], name))]))[:count]

    def _producers(self, chosen: list[str], request: str) -> list[str]:
        """Look-ups that give an id or a key which a chosen tool needs, and which no other chosen tool gives."""
        added: list[str] = []
        lookers = [tool for tool in self._many if only_looks(tool)]
        for user in (self.tools[name] for name in chosen):
            for needed in filter(_KEY.search, map(spaced, user.parameters.get("required", []))):
                # A bare "id" is that of the thing which the tool is named for.
                wanted = stems(needed if " " in needed else f"{needed} {spaced(user.name).partition(' ')[2]}")
                givers = [tool for tool in lookers if tool is not user and self._gives(tool, wanted, needed)]
                if givers and not any(tool.name in chosen + added for tool in givers):
                    added.append(max(givers, key=lambda tool: _fitness(tool, user, request)).name)
        return added[:MOST_PRODUCERS]

    def _gives(self, tool: Tool, wanted: set[str], needed: str) -> bool:
        if needed in map(spaced, tool.parameters.get("required", [])):
            return False
        subject, shape = stems(spaced(tool.name)), self.shapes.get(tool.name)
        if not (paths := list(paths_in(shape))):
            return bool(things := wanted - stems(needed.rpartition(" ")[2])) and things <= subject
        return any(
            stems(spaced(str(path[-1]))) <= wanted <= subject | stems(spaced(" ".join(map(str, path))))
            and _KEY.search(spaced(str(path[-1])))
            for path in paths
        )


def _fitness(tool: Tool, user: Tool, request: str) -> tuple[bool, int, int]:
    shared = stems(request) & stems(" ".join(map(spaced, [tool.name, tool.description])))
    return tool.origin == user.origin, len(shared), -len(tool.parameters.get("required", []))


def shown_tools(
    tools: Mapping[str, Tool],
    request: str,
    recalled: Recalled,
    plan: Plan,
    entries: Iterable[Entry],
    instructions: str = "",
) -> dict[str, Tool]:
    """The shortlist, with what the plan has used and found so far."""
    done = [entry for entry in entries if entry.status == "done"]
    named = {step.tool for step in plan.steps}
    if recalled.shortlist is not None and tools.get(FIND_TOOLS) and tools[FIND_TOOLS].builtin:
        named |= {name for entry in done if entry.tool == FIND_TOOLS for name in entry.result["tools"]}

    def is_shown(tool: Tool) -> bool:
        if tool.builtin and tool.name == "http_request" and "secret" not in tool.parameters["properties"]:
            # Few requests need it, and each would pay for its line.
            told = [request, recalled.guidance, *recalled.memories, *(turn.request for turn in recalled.history)]
            return bool(_ABOUT_THE_WEB.search(" ".join([*told, *(str(entry.result) for entry in done)])))
        if tool.builtin and tool.name == "person_task":
            return bool(_ABOUT_A_PERSONS_TASK.search(f"{request} {recalled.guidance} {instructions}"))
        if tool.is_subtask:
            return not tool.builtin or bool(_ABOUT_SUBTASKS.search(f"{request} {recalled.guidance} {instructions}"))
        return tool.builtin or recalled.shortlist is None or tool.name in recalled.shortlist

    return {name: tool for name, tool in tools.items() if not tool.is_hidden and (name in named or is_shown(tool))}
