"""The record of memories, and the log of changes that their indexes follow."""

import hashlib
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, or_, select, update

from forethought.state.memories import Kind, Memory, Shelf, usual_wording
from forethought.storage.columns import new_id_of
from forethought.storage.database import Database
from forethought.storage.summaries import summaries_of
from forethought.storage.tables import gaps, memories, memory_changes, preferences

# SQLite takes a limited number of values in one statement.
AT_ONCE = 5000

# Built once, since that costs more than running them.
_CURRENT = select(memories).where(memories.c.user == bindparam("user"), memories.c.current)
_CURRENT = _CURRENT.order_by(memories.c.id.desc())
_HOLDER = _CURRENT.where(memories.c.slot == bindparam("slot"))
_LATEST_RUNS = _CURRENT.with_only_columns(memories.c.run_id).where(memories.c.shelf == bindparam("shelf"))
_LATEST_RUNS = _LATEST_RUNS.limit(bindparam("most"))


class Position(NamedTuple):
    """A place in the log. The time tells it from the same number in a database that was replaced."""

    number: int = 0
    at: float = 0


def plain(text: str) -> str:
    return " ".join(text.casefold().split()).strip(" .!")


def slot_of(memory: Memory, one_of_many: bool = False) -> str:
    """Memories with one slot stand for each other. A newer object takes a fact's slot, unless it may have many."""
    parts = [memory.text, memory.detail]
    if memory.subject:
        parts = [memory.subject, usual_wording(plain(memory.relation)), memory.object if one_of_many else ""]
    place = [memory.workspace] if memory.workspace else []
    return hashlib.sha256("\0".join([memory.kind, *map(plain, parts), *place]).encode()).hexdigest()[:32]


class Memories:
    """One user's. The methods that take a connection are parts of a larger write."""

    def __init__(self, database: Database, user: str) -> None:
        self.database = database
        self.user = user
        self._mine = memories.c.user == user

    def add(self, connection: Connection, memory: Memory, one_of_many: bool = False) -> Memory:
        slot, entities = slot_of(memory, one_of_many), (plain(memory.subject), plain(memory.object))
        held = connection.execute(_HOLDER, {"user": self.user, "slot": slot}).mappings().first()
        holder = Memory.model_validate(dict(held)) if held else None
        if holder and plain(holder.object) == entities[1] and holder.untrusted == memory.untrusted:
            # Hearing it again halves the doubt.
            memory = memory.model_copy(update={"confidence": max(memory.confidence, (1 + holder.confidence) / 2)})
        wins = holder is None or _rank(memory) >= _rank(holder)
        keys = {"user": self.user, "slot": slot, "shelf": memory.shelf, "current": wins}
        keys |= {"subject_key": entities[0][:200], "object_key": entities[1][:200]}
        id = new_id_of(connection.execute(insert(memories), memory.model_dump(exclude={"id"}) | keys))
        memory = memory.model_copy(update={"id": id, "current": wins})
        if wins and holder:
            self._set_current(connection, holder, False)
        if wins:
            self._log(connection, [memory])
        return memory

    def drop(self, connection: Connection, condition: ColumnElement[bool]) -> list[Memory]:
        """What a dropped memory had superseded comes back."""
        emptied = select(memories.c.slot).where(self._mine, condition, memories.c.current)
        others = select(memories.c.slot).where(self._mine, ~memories.c.current)
        slots = connection.scalars(emptied.intersect(others)).all()
        dropped = self._select(connection, condition)
        if dropped:
            connection.execute(delete(memories).where(self._mine, condition))
            self._log(connection, dropped)
        for slot in slots:
            if left := self._select(connection, memories.c.slot == slot):
                self._set_current(connection, max(left, key=_rank), True)
        return dropped

    def forget(self, connection: Connection, ids: Collection[int]) -> list[Memory]:
        """With their history, and with the note and episode of their turns, which would bring the words back."""
        slots = select(memories.c.slot).where(self._mine, memories.c.id.in_(ids))
        named = self._select(connection, memories.c.slot.in_(slots))
        turns = {memory.run_id for memory in named if memory.run_id}
        whole_turns = {memory.run_id for memory in named if memory.run_id and not memory.subject}
        of_turns = memories.c.run_id.in_(turns) & (memories.c.subject == "")
        by_id = memories.c.id.in_([memory.id for memory in named])
        return self.drop(connection, or_(by_id, of_turns, memories.c.run_id.in_(whole_turns)))

    def forget_all(self, connection: Connection) -> list[Memory]:
        summaries_of(self.database, self.user).erase_all(connection)
        for table in (gaps, preferences):
            connection.execute(delete(table).where(table.c.user == self.user))
        return self.drop(connection, self._mine)

    def latest(self, kind: Kind | None = None, limit: int | None = None) -> list[Memory]:
        of_kind = [memories.c.kind == kind] if kind else []
        return self.find(memories.c.current, *of_kind, limit=limit)

    def get(self, ids: Iterable[int]) -> dict[int, Memory]:
        """Those that are current."""
        wanted = list(ids)
        batches = (wanted[start : start + AT_ONCE] for start in range(0, len(wanted), AT_ONCE))
        return {found.id: found for batch in batches for found in self._by_id(batch) if found.current}

    def history(self, id: int) -> list[Memory]:
        slot = select(memories.c.slot).where(self._mine, memories.c.id == id).scalar_subquery()
        return self.find(memories.c.slot == slot)

    def touching(self, entities: Collection[str], limit: int) -> list[Memory]:
        """The facts and causes that have one of these at either end."""
        keys = {plain(entity)[:200] for entity in entities}
        ends = (memories.c.subject_key, memories.c.object_key)
        found = [one for end in ends for key in keys for one in self.find(end == key, memories.c.current, limit=limit)]
        return sorted({one.id: one for one in found}.values(), key=lambda one: -one.id)[:limit]

    def find(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Memory]:
        """The newest first."""
        with self.database.read() as connection:
            return self._select(connection, *conditions, limit=limit)

    def has_any(self, shelf: Shelf, but_runs: Collection[str] = ()) -> bool:
        asked = {"user": self.user, "shelf": shelf, "most": 20 * len(but_runs) + 1}
        with self.database.read() as connection:
            return any(run_id not in but_runs for run_id in connection.scalars(_LATEST_RUNS, asked).all())

    def changes(self, shelf: Shelf, after: Position, limit: int | None) -> tuple[list[int], Position]:
        """The ids of the memories that have changed, and the position that this reaches."""
        log = memory_changes.c
        query = select(memory_changes).where(log.user == self.user, log.shelf == shelf, log.number > after.number)
        with self.database.read() as connection:
            rows = connection.execute(query.order_by(log.number).limit(limit)).all()
        ids = list(dict.fromkeys(row.memory_id for row in rows))
        return ids, Position(rows[-1].number, rows[-1].at) if rows else after

    def knows(self, position: Position) -> bool:
        query = select(memory_changes.c.at).where(memory_changes.c.number == position.number)
        with self.database.read() as connection:
            return not position.number or connection.scalar(query) == position.at

    def _by_id(self, ids: list[int]) -> list[Memory]:
        # With the user in the query, SQLite would walk the user's index and not the primary key.
        with self.database.read() as connection:
            rows = connection.execute(select(memories).where(memories.c.id.in_(ids))).mappings()
            return [Memory.model_validate(dict(row)) for row in rows if row.user == self.user]

    def _select(
        self, connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
    ) -> list[Memory]:
        query = select(memories).where(self._mine, *conditions).order_by(memories.c.id.desc()).limit(limit)
        return [Memory.model_validate(dict(row)) for row in connection.execute(query).mappings()]

    def _set_current(self, connection: Connection, memory: Memory, current: bool) -> None:
        connection.execute(update(memories).where(memories.c.id == memory.id).values(current=current))
        self._log(connection, [memory])

    def _log(self, connection: Connection, changed: list[Memory]) -> None:
        rows = [{"user": self.user, "shelf": one.shelf, "memory_id": one.id, "at": time.time()} for one in changed]
        connection.execute(insert(memory_changes), rows)


def _rank(memory: Memory) -> tuple[bool, float]:
    """However new it is, untrusted text never displaces what the user said."""
    return not memory.untrusted, memory.at
