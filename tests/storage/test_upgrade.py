import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import inspect

from forethought import InputError
from forethought.storage.database import Database
from forethought.storage.tables import REVISION

RELEASE_1 = (Path(__file__).parent / "release_1.sql").read_text()


def schema_of(database):
    """Without lengths, which SQLite ignores, and the order and defaults of columns, which ADD COLUMN dictates."""
    with database.read() as connection:
        found = inspect(connection)
        counted = connection.exec_driver_sql("SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'")
        return set(counted.scalars()), {
            table: (
                {
                    (one["name"], one["type"].python_type, one["nullable"], one["primary_key"])
                    for one in found.get_columns(table)
                },
                {(one["name"], *one["column_names"], one["unique"]) for one in found.get_indexes(table)},
            )
            for table in found.get_table_names()
        }


def database_from(script, folder):
    with closing(sqlite3.connect(folder / "old.db")) as connection:
        connection.executescript(script)
    return Database(folder / "old.db")


def test_the_migrations_give_a_database_of_release_1_the_schema_of_a_new_one(tmp_path):
    with closing(database_from(RELEASE_1, tmp_path)) as old, closing(Database(tmp_path / "new.db")) as new:
        assert schema_of(old) == schema_of(new)
        with new.read() as connection:
            assert connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() == REVISION


@pytest.mark.parametrize(("revision", "cause"), [("0004", "before the first release"), ("9999", "newer Forethought")])
def test_a_revision_that_this_release_does_not_know_is_refused(tmp_path, revision, cause):
    with pytest.raises(InputError, match=cause):
        database_from(RELEASE_1.replace("0005", revision), tmp_path)
