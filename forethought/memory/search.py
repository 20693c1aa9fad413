"""Finds memories by meaning and by keyword, and weighs the two together."""

import hashlib
from collections.abc import Callable, Iterable
from functools import partial
from typing import get_args

from forethought.config.settings import Settings
from forethought.memory.index import Index
from forethought.memory.text import MOST_PASSAGES, passages
from forethought.memory.vector_servers import vectors_at
from forethought.models.embeddings import NoEmbeddings, embedder_named
from forethought.state.memories import Hit, Kind, Shelf
from forethought.storage.memories import Memories
from forethought.text.words import KEYWORD_WEIGHT

SHELVES: tuple[Shelf, ...] = get_args(Shelf)
CANDIDATES = 50
QUERY_CHARACTERS = 2000
# Unrelated sentences mostly have a cosine under this.
NEAR = 0.3


class Search:
    """Its methods block."""

    def __init__(self, memories: Memories, settings: Settings, notify: Callable[[str], None]) -> None:
        owner = hashlib.sha256(repr((memories.database.name, memories.user)).encode()).hexdigest()[:16]
        folder = settings.home / "indexes"
        self.memories = memories
        self.embedder = embedder_named(settings.memory.embedding_model) if settings.memory.by_meaning else None
        self.indexes: dict[Shelf, Index] = {}
        for shelf in SHELVES:
            # Not by the database's address, which each machine may write in its own way.
            name = f"forethought-{hashlib.sha256(memories.user.encode()).hexdigest()[:24]}-{shelf}"
            remote = partial(vectors_at, settings, name) if settings.memory.vectors_url else None
            self.indexes[shelf] = Index(memories, shelf, folder / f"{owner}-{shelf}", notify, remote)
        self.notify = notify

    def find(
        self,
        query: str,
        limit: int,
        shelves: Iterable[Shelf] = SHELVES,
        kind: Kind | None = None,
        related: bool = False,
    ) -> list[Hit]:
        query, candidates = query[:QUERY_CHARACTERS], max(CANDIDATES, 4 * limit) * (10 if kind else 1)
        words: dict[int, float] = {}
        meanings: dict[int, float] = {}
        for shelf in filter(self.memories.has_any, shelves):
            found = self.indexes[shelf].by_keyword(query, candidates)
            words |= {key: score / max(found.values()) for key, score in found.items()}
            meanings |= self._by_meaning(shelf, query, candidates)
        if related:
            meanings = {key: cosine for key, cosine in meanings.items() if cosine >= NEAR or key in words}
        hits = [hit for hit in self._hits(words, meanings) if kind in (None, hit.kind)]
        # A turn's note says all that its episode does.
        noted = {hit.run_id for hit in hits if hit.kind == "note" and hit.run_id}
        return [hit for hit in hits if hit.kind != "episode" or hit.run_id not in noted][:limit]

    def scrub(self) -> None:
        for index in self.indexes.values():
            index.scrub()

    def erase(self) -> None:
        for index in self.indexes.values():
            index.erase()

    def rebuild(self) -> None:
        self.erase()
        self.find("memory", 1)

    def close(self) -> None:
        for index in self.indexes.values():
            index.close()

    def _by_meaning(self, shelf: Shelf, query: str, limit: int) -> dict[int, float]:
        try:
            return self.indexes[shelf].by_meaning(query, limit, self.embedder) if self.embedder else {}
        except NoEmbeddings as error:
            self.notify(str(error))
            self.embedder = None
            return {}

    def _hits(self, words: dict[int, float], meanings: dict[int, float]) -> list[Hit]:
        # A passage that only its words found is no nearer than the farthest that its meaning did.
        farthest = min(meanings.values(), default=0)
        scores = {key: meanings.get(key, farthest) + KEYWORD_WEIGHT * words.get(key, 0) for key in words | meanings}
        # The record has the last word on what exists, and on whose it is.
        memories = self.memories.get({key // MOST_PASSAGES for key in scores})
        hits = []
        for key in sorted(scores, key=lambda key: (-scores[key], -key)):
            if memory := memories.pop(key // MOST_PASSAGES, None):
                passage = "".join(passages(memory)[key % MOST_PASSAGES :][:1])
                hits.append(Hit(**dict(memory), score=scores[key], passage=passage, similarity=meanings.get(key)))
        return hits
