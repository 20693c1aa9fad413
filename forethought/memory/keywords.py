"""The index of words: SQLite's FTS5, in a file of its own."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from forethought.memory.text import MOST_PASSAGES
from forethought.storage.memories import Position
from forethought.text.words import TOKENIZER, terms

MOST_TERMS = 32
# A word in more passages than this tells little, and ranking by it takes longer as memory grows.
COMMON = 1000
_TABLES = f"""
    PRAGMA secure_delete = ON;
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(text, tokenize = '{TOKENIZER}');
    CREATE TABLE IF NOT EXISTS position AS SELECT 0 AS number, 0.0 AS at;
"""


class Keywords:
    """A key is a memory's id times `MOST_PASSAGES`, plus the passage's place."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @property
    def position(self) -> Position:
        return Position(*self._connection.execute("SELECT number, at FROM position").fetchone())

    def apply(self, changed: Iterable[int], passages: dict[int, str], position: Position) -> None:
        spans = [(id * MOST_PASSAGES, (id + 1) * MOST_PASSAGES) for id in changed]
        with self._connection as connection:
            connection.executemany("DELETE FROM words WHERE rowid >= ? AND rowid < ?", spans)
            connection.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", passages.items())
            connection.execute("UPDATE position SET number = ?, at = ?", position)

    def scrub(self) -> None:
        """FTS5 only notes a deletion, and keeps the words until its segments are merged."""
        with self._connection as connection:
            connection.execute("INSERT INTO words (words) VALUES ('optimize')")

    def search(self, query: str, limit: int) -> dict[int, float]:
        """BM25 scores by key, the best first."""
        # In quotes, a word such as NEAR is no operator.
        quoted = [f'"{term}"' for term in terms(query)[:MOST_TERMS]]
        if telling := [term for term in quoted if not self._is_common(term)]:
            ranked = "SELECT rowid, -rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?"
            return dict(self._connection.execute(ranked, (" OR ".join(telling), limit)))
        latest = "SELECT rowid, 1.0 FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT ?"
        return dict(self._connection.execute(latest, (" AND ".join(quoted), limit))) if quoted else {}

    def _is_common(self, term: str) -> bool:
        beyond = "SELECT 1 FROM words WHERE words MATCH ? LIMIT 1 OFFSET ?"
        return self._connection.execute(beyond, (term, COMMON)).fetchone() is not None


@contextmanager
def open_keywords(folder: Path) -> Iterator[Keywords]:
    with closing(sqlite3.connect(folder / "words.db")) as connection:
        connection.executescript(_TABLES)
        yield Keywords(connection)
