"""The ledger: what each step of a run has done. It is what makes an effect happen once."""

import asyncio
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlalchemy import Connection, Row, Select, Update, bindparam, delete, insert, select, update

from forethought.errors import ThreadBusy
from forethought.state.ledger import Entry
from forethought.state.rules import Rule
from forethought.state.transcript import Image
from forethought.storage.database import Database
from forethought.storage.other_runs import OtherRuns
from forethought.storage.runs import family_of
from forethought.storage.tables import grants, ledger, runs
from forethought.storage.threads import Lease
from forethought.storage.values import ValueReader, ValueWriter
from forethought.system.threads import to_the_end

# Built once, since that costs more than running them.
_INSERT = insert(ledger)
_UPDATE = update(ledger).where(ledger.c.run_id == bindparam("run"), ledger.c.key == bindparam("row"))
_CLAIM = _UPDATE.where(ledger.c.status == "pending")
_ENTRIES = select(ledger).where(ledger.c.run_id == bindparam("run")).order_by(ledger.c.key)
_OF_RUNS = select(ledger).where(ledger.c.run_id.in_(bindparam("runs", expanding=True)))
_GRANTS = select(grants.c.body).where(grants.c.thread_id == bindparam("thread"))


def read_entries(database: Database, run_id: str) -> dict[str, Entry]:
    with database.read() as connection:
        return {row.key: entry for row, entry in entries_in(connection, _ENTRIES, run=run_id)}


def read_entries_of(database: Database, run_ids: Collection[str]) -> dict[str, dict[str, Entry]]:
    """By run."""
    found: dict[str, dict[str, Entry]] = {run: {} for run in run_ids}
    if run_ids:
        with database.read() as connection:
            for row, entry in entries_in(connection, _OF_RUNS, runs=list(run_ids)):
                found[row.run_id][row.key] = entry
    return found


def entries_in(connection: Connection, query: Select[Any], **parameters: Any) -> Iterator[tuple[Row[Any], Entry]]:
    """Each row of the ledger that a query gives, and its entry with the big values filled in."""
    rows = connection.execute(query, parameters).all()
    values = ValueReader(connection, rows[0].user if rows else "")
    for row in rows:
        entry = Entry.model_validate_json(row.body)
        if entry.packed:
            whole = {name: values.unpack(one) for name, one in entry.packed.items()}
            whole |= {"images": [Image(**one) for one in whole["images"]]} if "images" in whole else {}
            entry = entry.change(packed={}, **whole)
        yield row, entry


def read_file_steps(database: Database, run_id: str, path: str) -> list[tuple[str, Entry]]:
    """The steps of a run's thread and its sub-tasks that have read or written a file, oldest first, with their runs."""
    is_named = ledger.c.body.contains(json.dumps(path, ensure_ascii=False), autoescape=True)
    is_theirs = ledger.c.run_id.in_(select(family_of(run_id).subquery().c.id))
    query = select(ledger.c.run_id, ledger.c.body).where(is_theirs, ledger.c.status == "done", is_named)
    with database.read() as connection:
        rows = [(run, Entry.model_validate_json(body)) for run, body in connection.execute(query)]
    found = [(run, row) for run, row in rows if row.file and row.file.path == path]
    return sorted(found, key=lambda step: step[1].ended_at or 0)


def _inheritance_id(thread_id: str) -> str:
    """The effects that a fork inherits are kept as the rows of a run that never ran."""
    return "fork-" + hashlib.sha256(thread_id.encode()).hexdigest()[:24]


def read_effects(database: Database, run_ids: Collection[str]) -> list[Entry]:
    """Those that these runs have had, or may have had."""
    if not run_ids:
        return []
    query = _OF_RUNS.where(ledger.c.effect.in_(["write", "external"]))
    with database.read() as connection:
        return [entry for _, entry in entries_in(connection, query, runs=list(run_ids)) if entry.started_at]


def read_effects_by_turn(database: Database, thread_id: str, before: int) -> list[tuple[int, str, Entry]]:
    """Those of a thread's turns before that one, each with its turn and its run."""
    query = select(ledger, runs.c.number).join(runs, runs.c.id == ledger.c.run_id)
    query = query.where(
        runs.c.thread_id == thread_id, runs.c.number < before, ledger.c.effect.in_(["write", "external"])
    )
    with database.read() as connection:
        return [(row.number, row.run_id, entry) for row, entry in entries_in(connection, query) if entry.started_at]


def read_inherited(database: Database, thread_id: str) -> list[Entry]:
    return list(read_entries(database, _inheritance_id(thread_id)).values())


def _read_grants(database: Database, thread_id: str) -> list[Rule]:
    with database.read() as connection:
        return [Rule.model_validate_json(body) for body in connection.scalars(_GRANTS, {"thread": thread_id})]


class StepLedger:
    """A run's rows, for its owner. Nobody else can write them, so they are read once and kept."""

    def __init__(self, lease: Lease, run_id: str) -> None:
        self._lease = lease
        self._run_id = run_id
        self.entries = {} if lease.is_new else read_entries(lease.database, run_id)
        self._stored = set(self.entries)
        self.stored_bytes = sum(entry.size for entry in self.entries.values())
        self.other_runs = OtherRuns(lease.database, lease.user, run_id)
        # Reads that are under way, and whose rows do not say so yet.
        self._unshown: set[str] = set()
        self._saving = asyncio.Lock()
        self.inherited = [] if lease.is_new else read_inherited(lease.database, lease.thread_id)
        self.grants = [] if lease.is_new else _read_grants(lease.database, lease.thread_id)

    async def save(self, *changed: Entry, granted: list[Rule] | None = None) -> None:
        if changed:
            await to_the_end(self._save(list(changed), granted or []))

    async def replace(self, dropped: list[Entry], changed: list[Entry]) -> None:
        """Drop some rows and store others, in one transaction. A row may be in both."""
        keys = {entry.key for entry in dropped} - {entry.key for entry in changed}

        async def replace() -> None:
            async with self._saving:
                await asyncio.to_thread(self._store, changed, [], False, keys)
                for key in keys:
                    del self.entries[key]
                self._stored -= keys
                self._keep(changed, [])

        await to_the_end(replace())

    async def claim(self, entry: Entry) -> None:
        """Set a pending row to running, by compare-and-set. Only then may its tool be called."""
        if entry.effect == "read":
            # A crash may repeat a read, so its start is stored only if it lasts long enough to be seen.
            self.entries[entry.key] = entry
            self._unshown.add(entry.key)
        else:
            await to_the_end(self._save([entry], [], claims=True))

    async def save_soon(self, entry: Entry) -> None:
        """For a row that is cheap to make again. It is stored with the thread's next write."""
        async with self._saving:
            self._defer([entry])

    async def show_reads(self) -> None:
        """Have the next write store the reads that are under way, for other processes to see."""
        async with self._saving:
            self._defer([self.entries[key] for key in self._unshown])

    def save_now(self, changed: list[Entry], granted: list[Rule]) -> None:
        self._store(changed, granted, claims=False)
        self._keep(changed, granted)

    def inherit(self, thread_id: str) -> None:
        """Take over the record of every effect that another thread has had, or may have had."""
        query = select(ledger).where(ledger.c.thread_id == thread_id, ledger.c.effect.in_(["write", "external"]))
        with self._lease.write() as connection:
            tried = [entry for _, entry in entries_in(connection, query) if entry.started_at]
            for number, entry in enumerate(tried):
                record = entry.change(approved=None, result=None, doubted=entry.doubted or entry.status == "running")
                place = {"run_id": _inheritance_id(self._lease.thread_id), "key": str(number)}
                connection.execute(_INSERT, {**self._lease.row_values, **place, **self._columns(connection, record)})

    async def _save(self, changed: list[Entry], granted: list[Rule], claims: bool = False) -> None:
        async with self._saving:
            await asyncio.to_thread(self._store, changed, granted, claims)
            # On the event loop, where other steps are reading the rows.
            self._keep(changed, granted)

    def _defer(self, changed: list[Entry]) -> None:
        for entry in changed:
            self._lease.defer(self._write_deferred, (entry, entry.key not in self._stored))
        self._keep(changed, [])

    def _write_deferred(self, connection: Connection, rows: list[tuple[Entry, bool]]) -> None:
        """Each comes with whether it is the first of its key."""
        latest, new = {entry.key: entry for entry, _ in rows}, {entry.key for entry, is_new in rows if is_new}
        if added := [self._row(connection, entry) for key, entry in latest.items() if key in new]:
            connection.execute(_INSERT, added)
        for entry in (entry for key, entry in latest.items() if key not in new):
            self._update(connection, entry, _UPDATE)

    def _store(self, changed: list[Entry], granted: list[Rule], claims: bool, dropped: Iterable[str] = ()) -> None:
        with self._lease.write(durable=claims) as connection:
            for key in dropped:
                connection.execute(delete(ledger).filter_by(run_id=self._run_id, key=key))
            for entry in changed:
                if entry.key in self._stored:
                    self._update(connection, entry, _CLAIM if claims else _UPDATE)
                else:
                    connection.execute(_INSERT, self._row(connection, entry))
            for rule in granted:
                connection.execute(insert(grants), {**self._lease.row_values, "body": rule.model_dump_json()})

    def _keep(self, changed: list[Entry], granted: list[Rule]) -> None:
        for entry in changed:
            self.stored_bytes += entry.size - (old.size if (old := self.entries.get(entry.key)) else 0)
        self.entries.update((entry.key, entry) for entry in changed)
        self._stored.update(entry.key for entry in changed)
        self._unshown.difference_update(entry.key for entry in changed)
        self.grants.extend(granted)

    def _row(self, connection: Connection, entry: Entry) -> dict[str, Any]:
        return {**self._lease.row_values, "run_id": self._run_id, "key": entry.key, **self._columns(connection, entry)}

    def _update(self, connection: Connection, entry: Entry, statement: Update) -> None:
        values = {"run": self._run_id, "row": entry.key, **self._columns(connection, entry)}
        if not connection.execute(statement, values).rowcount:
            raise ThreadBusy(f'Step "{entry.key}" has been started by another run.')

    def _columns(self, connection: Connection, entry: Entry) -> dict[str, Any]:
        values, packed = ValueWriter(connection, self._lease.row_values), {}
        for name in ("args", "result", "error", "remarks", "images"):
            value = [image.model_dump() for image in entry.images] if name == "images" else getattr(entry, name)
            if (small := values.pack(value)) is not value:
                packed[name] = small
        stored = entry.change(packed=packed) if packed else entry
        body = stored.model_dump_json(exclude_defaults=True, exclude=set(packed) or None)
        return {"status": entry.status, "effect": entry.effect, "tool": entry.tool, "body": body}
