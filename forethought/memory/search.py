"""Finds memories by meaning and by keyword, chooses those that bear on a request, and words them for a prompt."""

import hashlib
from collections.abc import Callable, Collection, Iterable
from datetime import date
from functools import partial
from typing import get_args

from forethought.config.settings import Settings
from forethought.memory.index import Index
from forethought.memory.vector_servers import vectors_at
from forethought.models.embeddings import NoEmbeddings, embedder_named
from forethought.state.memories import BY_HAND, MOST_PASSAGES, OBSERVED, SAID, USER, Hit, Kind, Memory, Shelf, passages
from forethought.storage.memories import Memories, plain
from forethought.storage.tables import memories as table
from forethought.text.display import cut_line
from forethought.text.words import KEYWORD_WEIGHT, stems

SHELVES: tuple[Shelf, ...] = get_args(Shelf)
CANDIDATES = 50
QUERY_CHARACTERS = 2000
# Unrelated sentences mostly have a cosine under this.
NEAR = 0.3

# Many of the nearest may be of other workspaces.
MOST_SEARCHED, MOST_HITS = 48, 12
MOST_NEIGHBOURS = 6
LINE_CHARACTERS = 400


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


def relevant(
    search: Search, request: str, shelves: tuple[Shelf, ...], left_out: Collection[str], workspace: str, room: int
) -> list[Memory]:
    """As many as fit, oldest first. `left_out` has ids of runs, such as those that the prompt shows anyway."""
    shelves = tuple(shelf for shelf in shelves if search.memories.has_any(shelf, but_runs=left_out))
    if not shelves:
        return []
    asked = stems(request[:QUERY_CHARACTERS])
    hits = [hit for hit in search.find(request, MOST_SEARCHED, shelves) if _bears_on(hit, asked)]
    hits = [hit for hit in hits if hit.holds_in(workspace)][:MOST_HITS]
    hits = [hit for hit in hits if hit.run_id not in left_out and not _is_outdated(hit, search.memories)]
    ends = {end for hit in hits[:3] for end in (hit.subject, hit.object) if end and end != USER}
    # The best hits' neighbours in the graph go before the weaker hits.
    found = [*hits[:3], *search.memories.touching(ends, MOST_NEIGHBOURS), *hits[3:]]
    chosen: dict[int, Memory] = {}
    for memory in (memory for memory in found if memory.holds_in(workspace)):
        if memory.id not in chosen and memory.run_id not in left_out and (size := len(line_for(memory))) < room:
            chosen[memory.id] = memory
            room -= size + 1
    return sorted(chosen.values(), key=lambda memory: memory.at)


def _bears_on(hit: Hit, asked: set[str]) -> bool:
    shared = asked & stems(hit.passage)
    shares_a_code = any(not word.isalpha() and len(word) > 2 for word in shared)
    return (hit.similarity or 0) >= NEAR or shares_a_code or (bool(shared) and len(shared) >= len(asked) / 2)


def _is_outdated(note: Memory, memories: Memories) -> bool:
    """Whether every fact that was taken from a note has since been replaced by another."""
    if note.kind != "note" or not note.run_id:
        return False
    facts = memories.find(table.c.run_id == note.run_id, table.c.subject != "")
    return bool(facts) and all(_is_replaced(fact, memories.history(fact.id)) for fact in facts)


def _is_replaced(fact: Memory, history: Iterable[Memory]) -> bool:
    return any(other.current and plain(other.object) != plain(fact.object) for other in history)


def line_for(memory: Memory) -> str:
    text = memory.passage if isinstance(memory, Hit) and len(memory.text) > LINE_CHARACTERS else memory.text
    if memory.kind == "episode":
        text = f"{cut_line(text, LINE_CHARACTERS // 2)} You answered: {memory.detail}"
    elif memory.detail:
        text = f"{text} What helped: {memory.detail}"
    origin = "the user asked" if memory.kind == "episode" else _origin(memory)
    origin += ", untrusted" * memory.untrusted
    return f"{date.fromtimestamp(memory.at)}, {origin}: {cut_line(text, LINE_CHARACTERS)}"


def _origin(memory: Memory) -> str:
    if memory.source in (SAID, BY_HAND):
        return "the user said"
    return "seen before" if memory.source == OBSERVED else f"from {memory.source}"
