"""The indexes of words and of meanings for one shelf of memories: knowledge, or past work.

Any process may bring them level with the record, one at a time.
"""

import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from forethought.errors import ForethoughtError
from forethought.memory.vector_servers import ChromaServerVectors, QdrantVectors
from forethought.memory.vectors import Vectors, vectors_in
from forethought.models.embeddings import Embedder
from forethought.state.memories import MOST_PASSAGES, Shelf, passages
from forethought.storage.memories import Memories, Position
from forethought.system.files import private_folder
from forethought.system.full_disk import is_full, lack_of_room, no_room
from forethought.text.words import TOKENIZER, terms

CHANGES_AT_ONCE = 1000

Store = Vectors | ChromaServerVectors | QdrantVectors

MOST_TERMS = 32
# A word in more passages than this tells little, and ranking by it takes longer as memory grows.
COMMON = 1000
_TABLES = f"""
    PRAGMA secure_delete = ON;
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(text, tokenize = '{TOKENIZER}');
    CREATE TABLE IF NOT EXISTS position AS SELECT 0 AS number, 0.0 AS at;
"""


class BrokenIndex(ForethoughtError):
    """An index's files cannot be used. The memories themselves are whole."""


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


@dataclass(frozen=True)
class Index:
    memories: Memories
    shelf: Shelf
    folder: Path
    notify: Callable[[str], None]
    # Opens the vectors in a server, if they are not in the folder.
    remote: Callable[[], ChromaServerVectors | QdrantVectors] | None = None

    def by_keyword(self, query: str, limit: int) -> dict[int, float]:
        with self._held(), self._keywords() as keywords:
            return keywords.search(query, limit)

    def by_meaning(self, query: str, limit: int, embedder: Embedder) -> dict[int, float]:
        [vector] = embedder([query])
        with self._held():
            return self._vectors(embedder).search(vector, limit)

    def scrub(self) -> None:
        """Take out what has been forgotten, without loading the embedding model."""
        if not (self.folder.exists() or self.remote):
            return
        with self._held():
            with self._keywords() as keywords:
                keywords.scrub()
            if (vectors := self._store).exists:
                changed, _ = self.memories.changes(self.shelf, vectors.position, None)
                vectors.remove(set(changed) - set(self.memories.get(changed)))

    def erase(self) -> None:
        with self._held():
            self._store.erase()
            self._vector_files.close()
            shutil.rmtree(self.folder)

    def close(self) -> None:
        if self._vector_files.exists:
            with self._held():
                self._vector_files.close()

    @property
    def _vector_files(self) -> Vectors:
        return vectors_in(self.folder / "chroma")

    @property
    def _store(self) -> Store:
        return self.remote() if self.remote else self._vector_files

    @contextmanager
    def _held(self) -> Iterator[None]:
        try:
            private_folder(self.folder.parent)
            with FileLock(f"{self.folder}.lock"):
                private_folder(self.folder)
                yield
        except Exception as error:
            # Chroma's errors have only words, so the disk itself is asked.
            if cause := "the disk is full" if is_full(self.folder) else lack_of_room(error):
                raise BrokenIndex(no_room(f"The memory's index in {self.folder}", cause)) from error
            if self.remote and not isinstance(error, ForethoughtError | sqlite3.Error):
                cause = str(error).partition("\n")[0].rstrip(".?")
                raise BrokenIndex(f"The memory's vectors cannot be used: {cause}. Check memory.vectors_url.") from error
            if not isinstance(error, OSError | sqlite3.Error) and not type(error).__module__.startswith("chromadb"):
                raise
            raise BrokenIndex(
                f"The memory's index in {self.folder} cannot be used: {error}. Run: forethought memory reindex"
            ) from error

    @contextmanager
    def _keywords(self) -> Iterator[Keywords]:
        with open_keywords(self.folder) as keywords:
            if self.memories.knows(keywords.position):
                for changed, texts, position in self._changes(keywords.position):
                    keywords.apply(changed, texts, position)
                yield keywords
                return
        (self.folder / "words.db").unlink()
        with self._keywords() as keywords:
            yield keywords

    def _vectors(self, embedder: Embedder) -> Store:
        vectors = self._store
        if vectors.model not in (None, embedder.name) or not self.memories.knows(vectors.position):
            vectors.erase()
        for changed, texts, position in self._changes(vectors.position):
            if len(changed) == CHANGES_AT_ONCE:
                self.notify(f"Indexing memories, up to number {max(changed):,}.")
            vectors.remove(set(changed) - {key // MOST_PASSAGES for key in texts})
            vectors.add(list(texts), embedder(list(texts.values())), position, embedder.name)
        return vectors

    def _changes(self, position: Position) -> Iterator[tuple[list[int], dict[int, str], Position]]:
        """The ids that have changed, the passages of those that are current, and the position after them."""
        while True:
            changed, position = self.memories.changes(self.shelf, position, CHANGES_AT_ONCE)
            if not changed:
                return
            current = self.memories.get(changed).values()
            texts = {one.id * MOST_PASSAGES + n: text for one in current for n, text in enumerate(passages(one))}
            yield changed, texts, position
