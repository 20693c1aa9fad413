"""Moves a SQLite home's records to PostgreSQL. The source is retired first, so no run can go on in both."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from sqlalchemy import Connection, Table, delete, func, insert, select, text

from forethought.config.settings import Settings
from forethought.errors import InputError
from forethought.state.event import new_id
from forethought.storage.checkpoints import checkpoint_store
from forethought.storage.database import Database, locate
from forethought.storage.tables import metadata, moves, threads, workers
from forethought.system.processes import is_alive

ROWS_AT_ONCE = 500
_MOVED = [table for table in metadata.sorted_tables if table not in (moves, workers)]
_CHANGES = ("INSERT", "UPDATE", "DELETE")


@dataclass(frozen=True)
class Migration:
    source: str
    target: str
    # The rows of each table, or None if they had moved already.
    rows: dict[str, int] | None


def migrate(settings: Settings, to: str) -> Migration:
    if not to.startswith(("postgresql://", "postgres://", "postgresql+")):
        raise InputError("The records move only to a URL of PostgreSQL: postgresql://USER:PASSWORD@HOST/NAME.")
    url, file = locate(settings.home, to), locate(settings.home, settings.database_url)
    # The setting may name the target already.
    if not isinstance(file, Path):
        file = locate(settings.home, None)
    if not Path(str(file)).is_file():
        raise InputError(f"There is nothing to move: {file} does not exist. Check FORETHOUGHT_HOME.")
    with closing(Database(file)) as source, closing(Database(url, setting="--to, the URL to move to")) as target:
        return Migration(source.name, target.name, move(source, target))


def move(source: Database, target: Database) -> dict[str, int] | None:
    """Gives the rows of each table, or None if they have moved. After a crash, the same call finishes the move."""
    if source.moved_to not in (None, target.name):
        raise InputError(f"The records in {source.name} have moved to {source.moved_to} already.")
    old_store, new_store = checkpoint_store(source), checkpoint_store(target)
    with source.read() as old, target.write(durable=True) as new:
        new.exec_driver_sql(f"LOCK TABLE {', '.join(table.name for table in [*_MOVED, moves])} IN EXCLUSIVE MODE")
        id = old.scalar(select(moves.c.id).filter_by(target=target.name))
        if id and new.scalar(select(moves.c.id).filter_by(id=id)):
            return None
        if used := [name for name, count in _counts(new).items() if count]:
            raise InputError(f"{target.name} already has {used[0]}, and two homes are not merged. Name an empty one.")
        id = id or _retire(source, target.name)
        try:
            for table in _MOVED:
                _copy_rows(table, old, new)
            for thread_id in old.scalars(select(threads.c.id)).all():
                _copy_checkpoint(thread_id, old_store.saver(old), new_store.saver(new))
            new.execute(insert(moves), {"id": id})
        except BaseException:
            _reinstate(source)
            raise
        return _counts(new)


def _retire(source: Database, target: str) -> str:
    with source.write(durable=True) as connection:
        owners = [*connection.execute(select(threads)), *connection.execute(select(workers))]
        if row := next(filter(is_alive, owners), None):
            raise InputError(f"Process {row.owner['pid']} is at work in {source.name}. Stop it, and migrate again.")
        connection.execute(insert(moves), {"id": (id := new_id()), "target": target})
        # These stop a process that has the file open already.
        for table, change in ((table.name, change) for table in _MOVED for change in _CHANGES):
            refusal = "SELECT RAISE(ABORT, 'The records have moved. Set FORETHOUGHT_DATABASE_URL.')"
            connection.exec_driver_sql(
                f"CREATE TRIGGER no_{change}_{table} BEFORE {change} ON {table} BEGIN {refusal}; END"
            )
    return id


def _reinstate(source: Database) -> None:
    with source.write(durable=True) as connection:
        for table, change in ((table.name, change) for table in _MOVED for change in _CHANGES):
            connection.exec_driver_sql(f"DROP TRIGGER no_{change}_{table}")
        connection.execute(delete(moves))


def _counts(connection: Connection) -> dict[str, int]:
    return {table.name: connection.scalar(select(func.count()).select_from(table)) or 0 for table in _MOVED}


def _copy_rows(table: Table, old: Connection, new: Connection) -> None:
    for rows in old.execute(select(table)).mappings().partitions(ROWS_AT_ONCE):
        new.execute(insert(table), [dict(row) for row in rows])
    if (column := table.autoincrement_column) is not None:
        # Past the ids of deleted rows too, which a subscriber or an index may still hold.
        given = old.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
        if last := max(given or 0, old.scalar(select(func.max(column))) or 0):
            new.execute(select(func.setval(func.pg_get_serial_sequence(table.name, column.name), last)))


def _copy_checkpoint(thread_id: str, old: BaseCheckpointSaver[str], new: BaseCheckpointSaver[str]) -> None:
    config: RunnableConfig = {"configurable": {"thread_id": thread_id, "checkpoint_ns": ""}}
    if saved := old.get_tuple(config):
        config = new.put(config, saved.checkpoint, saved.metadata, saved.checkpoint["channel_versions"])
        by_task: dict[str, list[tuple[str, Any]]] = defaultdict(list)
        for task, channel, value in saved.pending_writes or []:
            by_task[task].append((channel, value))
        for task, writes in by_task.items():
            new.put_writes(config, writes, task)
