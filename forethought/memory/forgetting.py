"""Follows a forgotten memory to all that derives from it.

A turn has drawn on a memory if it recalled it, or if it had in view a turn that did, or the turn that the memory came
from. What such a turn left is forgotten in its turn, but for what the user said there, which is their own.
"""

from collections.abc import Collection, Iterator

from sqlalchemy import ColumnElement, Connection, Select, bindparam, delete, select, update

from forethought.state.event import Event
from forethought.state.memories import SAID, Memory
from forethought.storage.forgotten import FORGOTTEN, RECALLED, Part, forgotten_where
from forethought.storage.memories import AT_ONCE, Memories
from forethought.storage.runs import append_events
from forethought.storage.summaries import summaries_of
from forethought.storage.tables import events, firings, gaps, plan_templates, runs
from forethought.storage.tables import memories as table
from forethought.storage.threads import threads_within

# Built once, since that costs more than running it.
_DREW_ON_MEMORY = select(events.c.type).where(events.c.run_id == bindparam("run")).limit(1)
_DREW_ON_MEMORY = _DREW_ON_MEMORY.where((events.c.type == RECALLED) | (events.c.type == FORGOTTEN))


def forget(memories: Memories, ids: Collection[int], dry_run: bool = False) -> list[Memory]:
    """Gives all that went. With no ids, it follows up what has gone in another way, as with a deleted thread."""
    with memories.database.write() as connection:
        named = memories.forget(connection, ids)
        gone = named + _Trail(memories, connection, dry_run).follow({one.run_id for one in named if one.run_id})
        if dry_run:
            connection.rollback()
        return gone


def going_with(memories: Memories, thread: str) -> list[Memory]:
    """What deleting a thread would take. Nothing is changed."""
    with memories.database.write() as connection:
        own = memories.drop(connection, table.c.thread_id.in_([thread, *connection.scalars(threads_within(thread))]))
        derived = _Trail(memories, connection, dry_run=True).follow(set())
        connection.rollback()
        return own + derived


def forget_all(memories: Memories) -> None:
    with memories.database.write() as connection:
        # Every turn has an episode. One that left nothing else stays in its thread, with the plan that it taught.
        sources = {one.run_id for one in memories.forget_all(connection) if one.run_id and one.kind != "episode"}
        _Trail(memories, connection).follow(sources)


def forget_if_overtaken(memories: Memories, connection: Connection, run_id: str) -> None:
    """For a run that has just stored what it leaves. What it drew on may have been forgotten while it ran or waited."""
    if not connection.scalar(_DREW_ON_MEMORY, {"run": run_id}):
        return
    if forgotten_where(connection, own := events.c.run_id == run_id):
        _erase(memories, connection, run_id, "answer")
    elif _with_lost_memories(connection, own):
        _Trail(memories, connection).follow(set())


def keep_recalled(memories: Memories, threads: Collection[str]) -> None:
    """For threads that expire. A memory of theirs that another has recalled stays, so that nothing goes with it."""
    with memories.database.write() as connection:
        recalls = _recalls(connection, events.c.user == memories.user)
        going = {one for thread in threads for one in connection.scalars(threads_within(thread))}
        kept = {id for event in recalls if event.thread_id not in going for id in event.data["memories"]}
        for id, thread in connection.execute(select(table.c.id, table.c.thread_id).filter_by(user=memories.user)).all():
            if thread in going and id in kept:
                connection.execute(update(table).filter_by(id=id).values(thread_id=None))


class _Trail:
    def __init__(self, memories: Memories, connection: Connection, dry_run: bool = False) -> None:
        self._memories = memories
        # Summaries may be in Redis, which no rollback reaches.
        self._dry_run = dry_run
        self._connection = connection
        self._mine = events.c.user == memories.user
        self._marked = forgotten_where(connection, self._mine)

    def follow(self, sources: set[str]) -> list[Memory]:
        """`sources` are the runs that the forgotten memories came from."""
        # What is marked already has been out of view since, so it has passed nothing more on.
        gone = self._spread({one for one in sources if self._marked.get(one) != "turn"}, "turn")
        seen = {one for one, part in self._marked.items() if part == "answer"}
        while found := _with_lost_memories(self._connection, self._mine) - seen:
            for one in found & set(self._marked):
                gone += _erase(self._memories, self._connection, one, "answer")
            gone += self._spread(found - set(self._marked), "answer")
            seen |= found
        return gone

    def _spread(self, run_ids: set[str], part: Part) -> list[Memory]:
        gone = []
        left = [(run_id, part) for run_id in run_ids]
        seen = set(left)
        while left:
            run_id, part = left.pop()
            gone += _erase(self._memories, self._connection, run_id, part)
            self._mark(run_id, part)
            reached = set(self._reached_from(run_id, part)) - seen
            seen |= reached
            left += reached
        return gone

    def _mark(self, run_id: str, part: Part) -> None:
        if self._marked.get(run_id) in (part, "turn"):
            return
        self._marked[run_id], user = part, self._memories.user
        if not self._dry_run and (thread := self._connection.scalar(select(runs.c.thread_id).filter_by(id=run_id))):
            event = Event(type=FORGOTTEN, thread_id=thread, run_id=run_id, data={"part": part})
            append_events(self._connection, {"thread_id": thread, "user": user}, [event])
            summaries_of(self._memories.database, user).erase(self._connection, thread)

    def _reached_from(self, run_id: str, part: Part) -> Iterator[tuple[str, Part]]:
        """The runs that are one step further along."""
        ids, found = select(runs.c.id).filter_by(user=self._memories.user), self._connection.scalars
        place = select(runs.c.thread_id, runs.c.number, runs.c.started_at, runs.c.root_id).filter_by(id=run_id)
        for thread, number, started_at, root in self._connection.execute(place).all():
            # A fork's copy of a turn has its time.
            yield from ((copy, part) for copy in found(ids.filter_by(started_at=started_at, number=number)).all())
            next_turn = ids.filter_by(thread_id=thread, number=number + 1)
            # A sub-task reads its parent's words, and its parent reads its result.
            task = ids.filter_by(root_id=root).where(runs.c.id != run_id)
            queries = [next_turn, task, *[self._fired_after(thread)] * (number == 1)]
            yield from ((one, "answer") for query in queries for one in found(query).all())

    def _fired_after(self, thread: str) -> Select[str]:
        """A schedule's run is told what its last runs answered."""
        own, later = firings.alias(), firings.c
        return (
            select(runs.c.id)
            .select_from(own)
            .join(firings, (own.c.user == later.user) & (own.c.schedule == later.schedule) & (own.c.id < later.id))
            .join(runs, (runs.c.thread_id == later.thread) & (runs.c.number == 1))
            .where(own.c.user == self._memories.user, own.c.thread == thread)
            .order_by(later.id)
            .limit(1)
        )


def _recalls(connection: Connection, condition: ColumnElement[bool]) -> list[Event]:
    bodies = connection.scalars(select(events.c.body).where(condition, events.c.type == RECALLED))
    return list(map(Event.model_validate_json, bodies))


def _with_lost_memories(connection: Connection, condition: ColumnElement[bool]) -> set[str]:
    """The runs that recalled a memory which is no longer there. The condition is on events."""
    recalls = _recalls(connection, condition)
    lost = {id for event in recalls for id in event.data["memories"]}
    ids = sorted(lost)
    for start in range(0, len(ids), AT_ONCE):
        lost -= set(connection.scalars(select(table.c.id).where(table.c.id.in_(ids[start : start + AT_ONCE]))))
    return {event.run_id for event in recalls if lost.intersection(event.data["memories"])}


def _erase(memories: Memories, connection: Connection, run_id: str, part: Part) -> list[Memory]:
    """What a run has left. The other facts of a memory's own turn do not derive from it."""
    for learned in (gaps, plan_templates):
        connection.execute(delete(learned).filter_by(user=memories.user, run_id=run_id))
    derived = table.c.source != SAID if part == "answer" else table.c.kind == "episode"
    return memories.drop(connection, (table.c.run_id == run_id) & derived)
