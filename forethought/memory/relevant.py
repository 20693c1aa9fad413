"""Chooses the memories that bear on a request, and words them for a prompt."""

from collections.abc import Collection, Iterable
from datetime import date

from forethought.memory.search import NEAR, QUERY_CHARACTERS, Search
from forethought.state.memories import BY_HAND, OBSERVED, SAID, USER, Hit, Memory, Shelf
from forethought.storage.memories import Memories, plain
from forethought.storage.tables import memories as table
from forethought.text.display import cut_line
from forethought.text.words import stems

# Many of the nearest may be of other workspaces.
MOST_SEARCHED, MOST_HITS = 48, 12
MOST_NEIGHBOURS = 6
LINE_CHARACTERS = 400


def relevant(
    search: Search, request: str, shelves: tuple[Shelf, ...], left_out: Collection[str], workspace: str, room: int
) -> list[Memory]:
    """As many as fit, oldest first. `left_out` has ids of runs, such as those that the prompt shows anyway."""
    shelves = tuple(shelf for shelf in shelves if search.memories.has_any(shelf, but_runs=left_out))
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
