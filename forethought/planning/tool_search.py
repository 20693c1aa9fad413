"""Chooses which of many tools the planner is shown, and lets it search for more."""

import asyncio
import hashlib
import re
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from forethought.config.settings import Settings
from forethought.models.embeddings import Embedder, NoEmbeddings, embedder_named
from forethought.models.profile import Help
from forethought.models.prompt import ToolSpec, tokens_in
from forethought.state.ledger import Entry
from forethought.state.plan import free_id
from forethought.state.shapes import TEXT, Schema, fields_of, object_of, paths_in
from forethought.state.transcript import Message
from forethought.system.files import private_folder
from forethought.text.words import KEYWORD_WEIGHT, TOKENIZER, sentences, spaced, stems, terms
from forethought.tools.base import StepContext, Tool
from forethought.tools.builtin import plan_steps

# How much of a prompt the user's tools may fill and all be shown.
TOOLS_SHARE = 1 / 3
# Past this many, the shortlists of earlier turns are dropped.
MOST_SHOWN = 30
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
_KEY = re.compile(r"\b(id|key|code|token|number|slug|uuid|sha)s?$")

MOST_TERMS = 64
# A word counts for this much in a tool's name, its description and its parameters.
COLUMN_WEIGHTS = (2.0, 1.0, 0.5)


@dataclass(frozen=True)
class ToolSearch:
    tools: Mapping[str, Tool]
    shapes: Mapping[str, Schema]
    settings: Settings
    # The share of each tool's calls that have failed. It blocks.
    failure_rates: Callable[[], Mapping[str, float]]
    notify: Callable[[str], None]

    @cached_property
    def visible(self) -> dict[str, Tool]:
        return {name: tool for name, tool in self.tools.items() if not (tool.is_hidden or name in self.plan_steps)}

    @cached_property
    def plan_steps(self) -> list[str]:
        """They are of use only between two other steps, so `plan` describes them, and they are not listed."""
        return [name for name in plan_steps() if (tool := self.tools.get(name)) and tool.builtin and not tool.is_hidden]

    @cached_property
    def _many(self) -> list[Tool]:
        return [tool for tool in self.visible.values() if not tool.builtin]

    @cached_property
    def searching(self) -> dict[str, Tool]:
        """The tool that finds those which a shortlist leaves out."""

        async def find(arguments: dict[str, Any], context: StepContext) -> dict[str, Any]:
            return {"tools": await asyncio.to_thread(self._ranked, str(arguments["query"]), FOUND_AT_ONCE)}

        name = free_id(FIND_TOOLS, self.tools)
        description = "There are more tools than these. Search for one, and it is added for your next reply."
        gives = object_of({"tools": {"type": "array", "items": TEXT}})
        search = Tool(name, description, object_of({"query": TEXT}), find, "read", gives, builtin=True)
        return {name: search} if len(self._many) > SHORTLIST else {}

    def spec(self, tool: Tool) -> ToolSpec:
        result = self.shapes.get(tool.name, tool.result_schema)
        return ToolSpec(tool.name, tool.description, tool.parameters, result, tool.effect == "read")

    def are_too_many(self, help: Help, room: int) -> bool:
        """For a model with that many tokens for a prompt."""
        sizes = (tokens_in([tool.description, tool.parameters]) for tool in self._many)
        return bool(self.searching) and (len(self._many) > help.tools_shown or sum(sizes) > room * TOOLS_SHARE)

    def shown(
        self, messages: list[Message], entries: Mapping[str, Mapping[str, Entry]], help: Help, room: int
    ) -> list[str]:
        """All of them, or the shortlists with what has been called and found, in the order that they came."""
        if not self.are_too_many(help, room):
            return list(self.visible)
        listed: list[tuple[int, str]] = []
        for message in messages:
            rows = [row for step in message.steps if (row := entries[message.run_id].get(step))]
            results = [row.result for row in rows if row.tool in self.searching and row.result]
            # Under `for_each`, a step's result is a list of them.
            each = (one for result in results for one in (result if isinstance(result, list) else [result]))
            found = (name for one in each if one for name in one["tools"])
            listed += [(message.turn, name) for name in [*message.tools, *(row.tool for row in rows), *found]]
        if len({name for _, name in listed}) > MOST_SHOWN:
            listed = [(turn, name) for turn, name in listed if turn == messages[-1].turn]
        builtin = [name for name, tool in self.visible.items() if tool.builtin]
        own = [*self.settings.planning.required_tools, *(name for _, name in listed)]
        return list(dict.fromkeys([*builtin, *self.searching, *(name for name in own if name in self.visible)]))

    def shortlist(self, request: str, earlier: Sequence[str] = ()) -> list[str]:
        """It blocks."""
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
        lookers = [tool for tool in self._many if tool.effect == "read"]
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


def score_tools(
    tools: Sequence[Tool], texts: Sequence[str], settings: Settings, notify: Callable[[str], None]
) -> list[dict[str, float]]:
    """For each text, the tools that it has anything to do with."""
    words, meanings = _by_keyword(tools, texts), [dict[str, float]() for _ in texts]
    if settings.memory.by_meaning:
        try:
            meanings = _by_meaning(tools, texts, embedder_named(settings.memory.embedding_model), settings.home)
        except NoEmbeddings as error:
            notify(str(error))
    return [
        {name: near.get(name, 0) + KEYWORD_WEIGHT * said.get(name, 0) for name in said | near}
        for said, near in zip(words, meanings, strict=True)
    ]


def _columns(tool: Tool) -> tuple[str, str, str]:
    fields = fields_of(tool.parameters).items()
    notes = (f"{spaced(name)} {field.get('description', '')} {field.get('enum', '')}" for name, field in fields)
    return spaced(tool.name), tool.description, f"{' '.join(notes)} {spaced(tool.origin)}"


def _by_keyword(tools: Sequence[Tool], texts: Sequence[str]) -> list[dict[str, float]]:
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(f"CREATE VIRTUAL TABLE tools USING fts5(a, b, c, tokenize = '{TOKENIZER}')")
        index.executemany("INSERT INTO tools VALUES (?, ?, ?)", map(_columns, tools))
        ranked = f"SELECT rowid, -bm25(tools, {', '.join(map(str, COLUMN_WEIGHTS))}) FROM tools WHERE tools MATCH ?"
        found = []
        for text in texts:
            query = " OR ".join(f'"{term}"' for term in terms(f"{text} {spaced(text)}")[:MOST_TERMS])
            rows = index.execute(ranked, [query]).fetchall() if query else []
            best = max((score for _, score in rows), default=1)
            found.append({tools[row - 1].name: score / best for row, score in rows})
        return found


def _by_meaning(tools: Sequence[Tool], texts: Sequence[str], embed: Embedder, home: Path) -> list[dict[str, float]]:
    import numpy as np

    passages = [
        f"{spaced(tool.name)}: {tool.description} {', '.join(map(spaced, fields_of(tool.parameters)))}"
        for tool in tools
    ]
    cosines = np.array(embed(texts)) @ np.array(_kept_vectors(passages, embed, home / "indexes" / "tools.db")).T
    return [{tool.name: float(cosine) for tool, cosine in zip(tools, row, strict=True)} for row in cosines]


def _kept_vectors(passages: list[str], embed: Embedder, file: Path) -> list[Any]:
    """Each passage is embedded once. The file is only a cache, so one that is damaged is thrown away."""
    import numpy as np

    keys = [hashlib.sha256(f"{embed.name} {text}".encode(errors="replace")).digest() for text in passages]
    kept = _exchange(file, {})
    missing = {key: text for key, text in zip(keys, passages, strict=True) if key not in kept}
    new = dict(zip(missing, (vector.tobytes() for vector in embed(list(missing.values()))), strict=True))
    if new:
        _exchange(file, new)
    return [np.frombuffer(new.get(key) or kept[key], np.float32) for key in keys]


def _exchange(file: Path, new: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    try:
        private_folder(file.parent)
        with closing(sqlite3.connect(file)) as cache, cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
            return dict(cache.execute("SELECT key, vector FROM vectors"))
    except (sqlite3.OperationalError, OSError):
        # It is busy or out of reach, and may well be sound.
        pass
    except sqlite3.DatabaseError:
        file.unlink(missing_ok=True)
    return {}
