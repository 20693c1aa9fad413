"""The ledger: what each step of a run has done. It is what makes an effect happen once."""

import hashlib
from typing import Any

from sqlalchemy import Connection, bindparam, insert, select, update

from forethought.errors import ThreadBusy
from forethought.state.ledger import Entry
from forethought.state.rules import Rule
from forethought.storage.database import Database, in_thread, to_the_end
from forethought.storage.tables import grants, ledger
from forethought.storage.threads import Lease


def read_entries(database: Database, run_id: str) -> dict[str, Entry]:
    with database.read() as connection:
        bodies = connection.scalars(select(ledger.c.body).where(ledger.c.run_id == run_id))
        return {entry.key: entry for entry in map(Entry.model_validate_json, bodies)}


def _inheritance_id(thread_id: str) -> str:
    """The effects that a fork inherits are kept as the rows of a run that never ran."""
    return "fork-" + hashlib.sha256(thread_id.encode()).hexdigest()[:24]


class StepLedger:
    """A run's rows, for its owner. Nobody else can write them, so they are read once and kept."""

    def __init__(self, lease: Lease, run_id: str) -> None:
        self._lease = lease
        self._run_id = run_id
        self.entries = read_entries(lease.database, run_id)
        self.inherited = list(read_entries(lease.database, _inheritance_id(lease.thread_id)).values())
        with lease.database.read() as connection:
            bodies = connection.scalars(select(grants.c.body).where(grants.c.thread_id == lease.thread_id))
            self.grants = [Rule.model_validate_json(body) for body in bodies]

    async def save(self, *changed: Entry, granted: list[Rule] | None = None) -> None:
        if changed:
            await to_the_end(self._save(list(changed), granted or []))

    async def claim(self, entry: Entry) -> None:
        """Set a pending row to running, by compare-and-set. Only then may its tool be called."""
        await to_the_end(self._save([entry], [], claims=True))

    def save_now(self, changed: list[Entry], granted: list[Rule]) -> None:
        self._store(changed, granted, claims=False)
        self._keep(changed, granted)

    def inherit(self, thread_id: str) -> None:
        """Take over the record of every effect that another thread has had, or may have had."""
        query = select(ledger.c.body).where(ledger.c.thread_id == thread_id, ledger.c.effect.in_(["write", "external"]))
        with self._lease.write() as connection:
            tried = [entry for entry in map(Entry.model_validate_json, connection.scalars(query)) if entry.started_at]
            for number, entry in enumerate(tried):
                record = entry.change(approved=None, result=None, doubted=entry.doubted or entry.status == "running")
                place = {"run_id": _inheritance_id(self._lease.thread_id), "key": str(number)}
                connection.execute(insert(ledger), {**self._lease.row_values, **place, **_columns(record)})

    async def _save(self, changed: list[Entry], granted: list[Rule], claims: bool = False) -> None:
        await in_thread(self._store, changed, granted, claims)
        # On the event loop, where other steps are reading the rows.
        self._keep(changed, granted)

    def _store(self, changed: list[Entry], granted: list[Rule], claims: bool) -> None:
        with self._lease.write(durable=claims and changed[0].effect != "read") as connection:
            for entry in changed:
                self._write(connection, entry, only_if="pending" if claims else None)
            for rule in granted:
                connection.execute(insert(grants), {**self._lease.row_values, "body": rule.model_dump_json()})

    def _keep(self, changed: list[Entry], granted: list[Rule]) -> None:
        self.entries.update((entry.key, entry) for entry in changed)
        self.grants.extend(granted)

    def _write(self, connection: Connection, entry: Entry, only_if: str | None = None) -> None:
        if entry.key not in self.entries:
            place = {"run_id": self._run_id, "key": entry.key}
            connection.execute(insert(ledger), {**self._lease.row_values, **place, **_columns(entry)})
            return
        statement = update(ledger).where(ledger.c.run_id == bindparam("run"), ledger.c.key == bindparam("row"))
        if only_if:
            statement = statement.where(ledger.c.status == only_if)
        if not connection.execute(statement, {"run": self._run_id, "row": entry.key, **_columns(entry)}).rowcount:
            raise ThreadBusy(f'Step "{entry.key}" has been started by another run.')


def _columns(entry: Entry) -> dict[str, Any]:
    return {"status": entry.status, "effect": entry.effect, "body": entry.model_dump_json(exclude_defaults=True)}
