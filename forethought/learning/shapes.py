"""Keeps the fields of results that no schema describes."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, delete, insert, select

from forethought.state.ledger import Entry
from forethought.state.shapes import Schema, fields_of, items_of, paths_in, shape_of
from forethought.storage.database import Database
from forethought.storage.tables import result_shapes
from forethought.tools.base import Tool

MOST_FIELDS = 40


def store_shapes(connection: Connection, user: str, entries: Iterable[Entry], tools: Mapping[str, Tool]) -> None:
    done = [entry for entry in entries if entry.status == "done" and entry.effect]
    seen = {entry.tool: shape_of(entry.result) for entry in done if not _is_described(tools[entry.tool])}
    for name, shape in seen.items():
        if _is_record(shape):
            key = {"user": user, "tool": tools[name].version}
            connection.execute(delete(result_shapes).filter_by(**key))
            connection.execute(insert(result_shapes), {**key, "shape": shape})


def known_shapes(database: Database, user: str, tools: Mapping[str, Tool]) -> dict[str, Schema]:
    """Each tool's result schema: the declared one, or else the shape of its last result."""
    shapes = {name: tool.result_schema for name, tool in tools.items() if tool.result_schema}
    if undescribed := {tool.version: name for name, tool in tools.items() if not _is_described(tool)}:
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
