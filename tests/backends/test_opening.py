import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import make_url

from forethought import InputError
from forethought.config.loading import load_settings
from forethought.storage.checkpoints import checkpoint_store
from forethought.storage.database import open_database
from forethought.team.keys import Keys


def refusal(workspace, **settings):
    """With the errors that led to it, as a log would have them."""
    with pytest.raises(InputError) as refused:
        open_database(load_settings(workspace, overrides=settings))
    assert "hunter2" not in "".join(traceback.format_exception(refused.value))
    return str(refused.value)


@pytest.mark.parametrize(
    ("setting", "url", "message"),
    [
        ("database_url", "postgresql://ann:hunter2@127.0.0.1:{}/db", "Check FORETHOUGHT_DATABASE_URL"),
        ("database_url", "mysql://ann:hunter2@127.0.0.1:{}/db", "Check FORETHOUGHT_DATABASE_URL"),
        ("database_url", "mysql://ann:hunter2@127.0.0.1:{}/db?colour=red", "colour"),
        ("database_url", "postgresql://ann:x@hunter2@127.0.0.1:{}/db", "%40"),
        ("database_url", "postgresql://ann:hunter2@127.0.0.1:{}", "HOST/NAME"),
        ("database_url", "oracle://ann:hunter2@127.0.0.1:{}/db", "HOST/NAME"),
        ("redis_url", "redis://:hunter2@127.0.0.1:{}", "Redis cannot be used"),
        ("redis_url", "redis://:hunter2/x@127.0.0.1:{}", "percent-encoded"),
    ],
)
def test_a_url_that_does_not_work_is_refused_without_its_password(workspace, closed_port, setting, url, message):
    assert message in refusal(workspace, **{setting: url.format(closed_port)})


@pytest.mark.parametrize("server", ["postgres", "mysql", "redis"])
def test_a_wrong_password_is_not_shown(workspace, request, server):
    url = request.getfixturevalue(f"{server}_url")
    setting = "redis_url" if server == "redis" else "database_url"
    assert "password" in refusal(workspace, **{setting: url.replace(make_url(url).password, "hunter2")})


@pytest.mark.parametrize(("extra", "module"), [("postgres", "psycopg"), ("mysql", "pymysql"), ("redis", "redis")])
def test_a_missing_extra_is_named(workspace, monkeypatch, closed_port, extra, module):
    monkeypatch.setitem(sys.modules, module, None)
    setting = "redis_url" if extra == "redis" else "database_url"
    message = refusal(workspace, **{setting: f"{extra}://127.0.0.1:{closed_port}/0"})
    assert "pip install" in message and f"[{extra}]" in message


def test_several_set_up_one_database_at_once_and_another_program_s_is_refused(records_in, workspace):
    def set_up(user):
        with closing(open_database(load_settings(workspace))) as database:
            checkpoint_store(database)
            Keys(database).create(user)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(set_up, "abc"))
    with closing(open_database(load_settings(workspace))) as database:
        assert sorted(key.user for key in Keys(database).all()) == list("abc")
        with database.write() as connection:
            connection.exec_driver_sql("DROP TABLE alembic_version")
            connection.exec_driver_sql("ALTER TABLE moves ADD COLUMN theirs INTEGER")
    assert "another program" in refusal(workspace)
