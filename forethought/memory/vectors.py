"""The index of meanings: a Chroma collection that holds vectors and no text.

Chroma's embedded client neither sees nor respects what another process writes. So callers hold the folder's lock, each
write changes a stamp, and a process that finds another's stamp opens the files afresh.
"""

import secrets
import shutil
from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from forethought.state.memories import MOST_PASSAGES
from forethought.storage.memories import Position

# Under Chroma's cap on one write.
_AT_ONCE = 4000


class ChromaVectors(ABC):
    """Keys are those of `Keywords`."""

    @property
    def model(self) -> str | None:
        return (self._collection().metadata or {}).get("model")

    @property
    def position(self) -> Position:
        known = self._collection().metadata or {}
        return Position(known.get("number", 0), float(known.get("at", 0)))

    def remove(self, memories: Collection[int]) -> None:
        ids = list(memories)
        for start in range(0, len(ids), _AT_ONCE):
            self._for_writing().delete(where={"memory": {"$in": ids[start : start + _AT_ONCE]}})

    def add(self, keys: list[int], vectors: list[Any], position: Position, model: str) -> None:
        collection = self._for_writing()
        for start in range(0, len(keys), _AT_ONCE):
            some = keys[start : start + _AT_ONCE]
            owners = [{"memory": key // MOST_PASSAGES} for key in some]
            collection.upsert(list(map(str, some)), vectors[start : start + _AT_ONCE], owners)
        # As text, since a float may not come back with its last digit.
        collection.modify(metadata={"number": position.number, "at": repr(position.at), "model": model})

    def search(self, vector: Any, limit: int) -> dict[int, float]:
        """Cosines by key, the best first."""
        found = self._collection().query([vector], n_results=limit, include=["distances"])
        return {int(key): 1 - far for key, far in zip(found["ids"][0], found["distances"][0], strict=True)}

    @abstractmethod
    def _collection(self) -> Any: ...

    def _for_writing(self) -> Any:
        return self._collection()


def cosine_collection(client: Any, name: str) -> Any:
    return client.get_or_create_collection(name, configuration={"hnsw": {"space": "cosine"}}, embedding_function=None)


class Vectors(ChromaVectors):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._client: Any = None
        self._open_collection: Any = None
        self._stamp = ""

    @property
    def exists(self) -> bool:
        return (self.folder / "chroma.sqlite3").exists()

    def erase(self) -> None:
        self.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        self._client = None

    def _collection(self) -> Any:
        file = self.folder / "stamp"
        stamp = file.read_text(encoding="utf-8") if file.exists() else ""
        if self._client is None or stamp != self._stamp or not self.exists:
            self.close()
            self._client, self._stamp, self._open_collection = _open(self.folder), stamp, None
        if self._open_collection is None:
            self._open_collection = cosine_collection(self._client, "passages")
        return self._open_collection

    def _for_writing(self) -> Any:
        collection = self._collection()
        self._stamp = secrets.token_hex(8)
        (self.folder / "stamp").write_text(self._stamp, encoding="utf-8")
        return collection


def _open(folder: Path) -> Any:
    from chromadb import PersistentClient
    from chromadb.api.shared_system_client import SharedSystemClient
    from chromadb.config import Settings

    try:
        return PersistentClient(folder, Settings(anonymized_telemetry=False))
    except Exception:
        # Chroma would keep what failed to start, and hand it out again after the files have been mended.
        SharedSystemClient.clear_system_cache()
        raise


@cache
def vectors_in(folder: Path) -> Vectors:
    """One for each folder, as Chroma shares a folder's state within a process, and drops it only when all close."""
    return Vectors(folder)
