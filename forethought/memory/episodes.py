"""Keeps what a turn showed: the episode, and the fields of results that no schema describes."""

import hashlib
import json
import time
from collections.abc import Iterable, Mapping

from sqlalchemy import delete, insert, select

from forethought.state.ledger import Entry
from forethought.state.run import Run
from forethought.state.shapes import Schema, fields_of, items_of, paths_in, shape_of
from forethought.storage.database import Database
from forethought.storage.tables import episodes, result_shapes
from forethought.storage.threads import Lease
from forethought.tools.base import Tool

MOST_FIELDS = 40


def store_episode(lease: Lease, run: Run, entries: Iterable[Entry], tools: Mapping[str, Tool]) -> None:
    done = [entry for entry in entries if entry.status == "done" and entry.effect]
    episode = {"request": run.recipe.request, "answer": run.answer or "", "status": run.status, "marks": run.marks}
    seen = {entry.tool: shape_of(entry.result) for entry in done if not _is_described(tools[entry.tool])}
    with lease.write() as connection:
        connection.execute(delete(episodes).where(episodes.c.run_id == run.id))
        used = {"run_id": run.id, "at": time.time(), "tools": [entry.tool for entry in done]}
        connection.execute(insert(episodes), {**lease.row_values, **episode, **used})
        for name, shape in seen.items():
            if _is_record(shape):
                key = {"user": lease.user, "tool": _version(tools[name])}
                connection.execute(delete(result_shapes).filter_by(**key))
                connection.execute(insert(result_shapes), {**key, "shape": shape})


def known_shapes(database: Database, user: str, tools: Mapping[str, Tool]) -> dict[str, Schema]:
    """Each tool's result schema: the declared one, or else the shape of its last result."""
    shapes = {name: tool.result_schema for name, tool in tools.items() if tool.result_schema}
    if undescribed := {_version(tool): name for name, tool in tools.items() if not _is_described(tool)}:
        query = select(result_shapes).where(result_shapes.c.user == user, result_shapes.c.tool.in_(undescribed))
        with database.read() as connection:
            shapes |= {undescribed[row.tool]: row.shape for row in connection.execute(query)}
    return shapes


def _is_described(tool: Tool) -> bool:
    return tool.builtin or bool(fields_of(tool.result_schema) or fields_of(items_of(tool.result_schema)))


def _is_record(shape: Schema) -> bool:
    """These names reach later prompts unmarked, so they must look like field names and not like sentences."""
    names = [str(path[-1]) for path in paths_in(shape)]
    plain = all(name.isidentifier() and len(name) <= 30 for name in names)
    return 0 < len(names) <= MOST_FIELDS and plain and names != ["error"]


def _version(tool: Tool) -> str:
    return hashlib.sha256(json.dumps([tool.name, tool.description, tool.parameters]).encode()).hexdigest()
