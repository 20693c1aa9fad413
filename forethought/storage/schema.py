"""Creates a database's tables, or upgrades them."""

import threading
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect, select, text

from forethought.errors import InputError
from forethought.storage.tables import REVISION, metadata, moves

if TYPE_CHECKING:
    from forethought.storage.database import Database

FIRST_REVISION = "0005"
# Alembic keeps the migration under way in globals, so two databases of one process take turns.
_ALEMBIC = threading.Lock()


def bring_up_to_date(database: "Database") -> None:
    with database.read() as connection:
        tables = set(inspect(connection).get_table_names())
        versioned = "alembic_version" in tables
        revision = (versioned and connection.scalar(text("SELECT version_num FROM alembic_version"))) or ""
        is_foreign = not revision and any(_differs(connection, name) for name in tables & set(metadata.tables))
    if revision == REVISION:
        return
    if is_foreign or (revision and not (revision.isdecimal() and len(revision) == len(REVISION))):
        raise InputError(f"{database.name} belongs to another program. Name an empty database.")
    if revision > REVISION:
        raise InputError(f"{database.name} was written by a newer Forethought. Upgrade to open it.")
    if revision and revision < FIRST_REVISION:
        raise InputError(f"{database.name} is from before the first release, and cannot be upgraded. Name a new one.")
    from alembic import command
    from alembic.config import Config

    with _ALEMBIC, database.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "forethought.storage:migrations")
        if revision:
            command.upgrade(config, "head")
        else:
            metadata.create_all(connection)
            command.stamp(config, "head")


def _differs(connection: Connection, table: str) -> bool:
    """One of ours may be there without a revision, since MySQL commits each table as it is made."""
    return {column["name"] for column in inspect(connection).get_columns(table)} != set(metadata.tables[table].c.keys())


def moved_to(connection: Connection) -> str | None:
    target: str | None = connection.scalar(select(moves.c.target).where(moves.c.target.is_not(None)))
    return target
