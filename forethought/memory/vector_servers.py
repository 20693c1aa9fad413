"""The index of meanings in a Chroma server or in Qdrant, which a team's machines share. It holds no text."""

from collections.abc import Collection
from functools import cache
from typing import Any

from forethought.config.settings import Settings
from forethought.errors import InputError, needing
from forethought.memory.vectors import ChromaVectors, cosine_collection
from forethought.state.memories import MOST_PASSAGES
from forethought.storage.memories import Position

# The point that says how far the index has got. No passage has this key.
_MARKER = 0
_AT_ONCE = 500


def vectors_at(settings: Settings, name: str) -> "ChromaServerVectors | QdrantVectors":
    kind, _, url = str(settings.memory.vectors_url).partition("+")
    variable = f"{kind.upper()}_API_KEY"
    # The clients' errors quote the URL.
    if "@" in url:
        raise InputError(f"memory.vectors_url may hold no password. Put the server's key in {variable}.")
    key = settings.keys.get(variable)
    client = _client(kind, url, key.get_secret_value() if key else None)
    return ChromaServerVectors(client, name) if kind == "chroma" else QdrantVectors(client, name)


@cache
def _client(kind: str, url: str, key: str | None) -> Any:
    if kind == "chroma":
        import chromadb

        quiet = chromadb.config.Settings(anonymized_telemetry=False)
        return chromadb.HttpClient(url, headers={"X-Chroma-Token": key} if key else None, settings=quiet)
    with needing("qdrant", "Qdrant"):
        from qdrant_client import QdrantClient

    return QdrantClient(url, api_key=key, check_compatibility=False)


class ChromaServerVectors(ChromaVectors):
    exists = True

    def __init__(self, client: Any, name: str) -> None:
        self._client, self._name = client, name

    def erase(self) -> None:
        self._client.delete_collection(self._collection().name)

    def _collection(self) -> Any:
        """Asked for each time, since another machine may have moved its position."""
        return cosine_collection(self._client, self._name)


class QdrantVectors:
    def __init__(self, client: Any, name: str) -> None:
        self._client, self._name = client, name

    @property
    def exists(self) -> bool:
        return bool(self._client.collection_exists(self._name))

    @property
    def model(self) -> str | None:
        return self._known().get("model")

    @property
    def position(self) -> Position:
        known = self._known()
        return Position(known.get("number", 0), float(known.get("at", 0)))

    def remove(self, memories: Collection[int]) -> None:
        from qdrant_client.models import FieldCondition, Filter, MatchAny

        if memories and self.exists:
            theirs = FieldCondition(key="memory", match=MatchAny(any=list(memories)))
            self._client.delete(self._name, Filter(must=[theirs]))

    def add(self, keys: list[int], vectors: list[Any], position: Position, model: str) -> None:
        from qdrant_client.models import Distance, PayloadSchemaType, PointStruct, VectorParams

        if not self.exists:
            if not keys:
                return
            size = len(vectors[0])
            self._client.create_collection(self._name, {"meaning": VectorParams(size=size, distance=Distance.COSINE)})
            # A server in strict mode filters only by what is indexed.
            self._client.create_payload_index(self._name, "memory", PayloadSchemaType.INTEGER)
        points = [
            PointStruct(id=key, vector={"meaning": list(map(float, vector))}, payload={"memory": key // MOST_PASSAGES})
            for key, vector in zip(keys, vectors, strict=True)
        ]
        known = {"number": position.number, "at": repr(position.at), "model": model}
        points.append(PointStruct(id=_MARKER, vector={}, payload=known))
        for start in range(0, len(points), _AT_ONCE):
            self._client.upsert(self._name, points[start : start + _AT_ONCE])

    def search(self, vector: Any, limit: int) -> dict[int, float]:
        if not self.exists:
            return {}
        found = self._client.query_points(self._name, list(map(float, vector)), using="meaning", limit=limit)
        return {point.id: point.score for point in found.points}

    def erase(self) -> None:
        self._client.delete_collection(self._name)

    def _known(self) -> dict[str, Any]:
        found = self._client.retrieve(self._name, [_MARKER]) if self.exists else []
        return dict(found[0].payload) if found else {}
