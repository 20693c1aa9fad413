"""The servers that `.ci/services start DIR` starts. A test that needs one skips without it."""

import os
from contextlib import contextmanager
from uuid import uuid4

import pytest
from sqlalchemy import NullPool, create_engine, make_url


def url_of(name):
    variable = f"TEST_{name.upper()}_URL"
    if not os.environ.get(variable):
        pytest.skip(f"needs {variable}: run `.ci/services start DIR {name}` and `source DIR/env`")
    return os.environ[variable]


@contextmanager
def new_database(server, driver, dropping=""):
    url, name = make_url(url_of(server)), f"test_{uuid4().hex}"
    engine = create_engine(url.set(drivername=driver), isolation_level="AUTOCOMMIT", poolclass=NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    yield url.set(database=name).render_as_string(hide_password=False)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"DROP DATABASE {name} {dropping}")


@pytest.fixture
def postgres_url():
    with new_database("postgres", "postgresql+psycopg", "WITH (FORCE)") as url:
        yield url


@pytest.fixture
def mysql_url():
    with new_database("mysql", "mysql+pymysql") as url:
        yield url


@pytest.fixture
def redis_url():
    return url_of("redis")


@pytest.fixture
def rabbitmq_url():
    return url_of("rabbitmq")


@pytest.fixture
def chroma_url():
    return url_of("chroma")
