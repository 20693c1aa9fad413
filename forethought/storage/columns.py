"""Column types and expressions that mean the same in every database."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnElement,
    CursorResult,
    Dialect,
    Float,
    Integer,
    LargeBinary,
    String,
    Text,
    TypeDecorator,
    case,
    func,
)
from sqlalchemy.dialects import mysql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.types import TypeEngine

# What is left of MySQL's longest key beside a user's and a watcher's names.
_LONGEST_IN_A_MYSQL_KEY = 480

# Only SQLite's INTEGER numbers its rows by itself, and it has 64 bits.
Whole = BigInteger().with_variant(Integer(), "sqlite")
Real = Float().with_variant(mysql.DOUBLE(asdecimal=False), "mysql", "mariadb")
Bytes = LargeBinary().with_variant(mysql.LONGBLOB(), "mysql", "mariadb")


class Words(TypeDecorator[str]):
    """Text that is compared exactly. Only MySQL needs a length, for what is part of a key."""

    impl = String
    cache_ok = True

    def __init__(self, length: int | None = None) -> None:
        super().__init__(length)
        self.length = length

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        if dialect.name in ("mysql", "mariadb"):
            exact = "utf8mb4_nopad_bin" if getattr(dialect, "is_mariadb", False) else "utf8mb4_0900_bin"
            length = min(self.length or 0, _LONGEST_IN_A_MYSQL_KEY)
            return mysql.VARCHAR(length, collation=exact) if length else mysql.LONGTEXT(collation=exact)
        return String(self.length) if self.length and dialect.name == "sqlite" else Text()

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return without_nul(value) if value and dialect.name == "postgresql" else value


class Json(JSON):
    """MySQL's own type sorts keys and MariaDB's refuses 32 levels, so there it is text."""


@compiles(Json, "mysql", "mariadb")
def _as_text(*args: Any, **kwargs: Any) -> str:
    return "LONGTEXT COLLATE utf8mb4_bin"


def without_nul(text: str) -> str:
    """PostgreSQL's text cannot hold it."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def new_id_of(inserted: CursorResult[Any]) -> int:
    assert inserted.inserted_primary_key is not None
    return int(inserted.inserted_primary_key[0])


def count_of(condition: ColumnElement[bool]) -> ColumnElement[int]:
    """MySQL has no FILTER."""
    return func.count(case((condition, 1)))
