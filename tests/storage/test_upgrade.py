from contextlib import closing

from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine, inspect

from forethought.state.ledger import Entry
from forethought.state.limits import Usage
from forethought.state.recipe import Recipe
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.storage.statistics import read_statistics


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


def test_a_home_of_revision_0004_gets_the_schema_of_a_new_one_and_keeps_its_figures(tmp_path):
    run = Run(thread_id="t", number=1, recipe=Recipe(), status="done", usage=Usage(input_tokens=7))
    entry = Entry(key="a", step_id="a", tool="shell", round=1)
    engine = create_engine(f"sqlite:///{tmp_path}/old.db")
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "forethought.storage:migrations")
        command.upgrade(config, "0004")
        connection.exec_driver_sql(
            "INSERT INTO runs (id, root_id, thread_id, user, number, status, request, started_at, cancel_requested, "
            "body) VALUES ('r', 'r', 't', 'local', 1, 'done', '', 1, 0, ?)",
            (run.model_dump_json(exclude_defaults=True),),
        )
        connection.exec_driver_sql(
            "INSERT INTO ledger (run_id, key, thread_id, user, status, effect, body) "
            "VALUES ('r', 'a', 't', 'local', 'done', 'write', ?)",
            (entry.model_dump_json(exclude_defaults=True),),
        )
    engine.dispose()
    with closing(Database(tmp_path / "old.db")) as old, closing(Database(tmp_path / "new.db")) as new:
        assert schema_of(old) == schema_of(new)
        figures = read_statistics(old, "local", 0)
    assert (figures.runs[0].usage, figures.tools[0].tool) == (run.usage, "shell")
