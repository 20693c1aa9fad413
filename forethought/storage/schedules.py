"""Schedules, and the workers that are there to run them."""

import time
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from forethought.errors import NotFound, QuotaExceeded, faulty
from forethought.state.background import Schedule
from forethought.storage.database import Database
from forethought.storage.tables import firings, schedules, workers
from forethought.system.processes import is_alive, this_process
from forethought.text.display import did_you_mean

EVERYONE = ""


def schedule_in(row: Row[Any]) -> Schedule:
    schedule = Schedule.model_validate_json(row.body)
    schedule.next_due = row.next_due
    return schedule


class Schedules:
    """One user's. Its methods block."""

    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user

    def all(self, due_by: float | None = None) -> list[Schedule]:
        query = select(schedules).filter_by(user=self._user).order_by(schedules.c.name)
        with self._database.read() as connection:
            rows = connection.execute(query if due_by is None else query.where(schedules.c.next_due <= due_by))
            return list(map(schedule_in, rows))

    def get(self, name: str) -> Schedule:
        with self._database.read() as connection:
            return self._get(connection, name)

    def add(self, schedule: Schedule, most: int | None = None) -> None:
        key = {"user": self._user, "name": schedule.name}
        with self._database.write() as connection:
            if connection.scalar(select(schedules.c.name).filter_by(**key)):
                raise faulty("name", f'There is a schedule "{schedule.name}" already. Choose another name.')
            if most and (connection.scalar(select(func.count()).where(schedules.c.user == self._user)) or 0) >= most:
                raise QuotaExceeded(f"You may have {most} schedules. Remove one first.")
            connection.execute(insert(schedules), key | _columns(schedule))

    def change(self, name: str, change: Callable[[Schedule], Schedule]) -> Schedule:
        """In one transaction, so that a worker's move of `next_due` is not undone."""
        with self._database.write() as connection:
            changed = change(old := self._get(connection, name))
            connection.execute(update(schedules).filter_by(user=self._user, name=name).values(_columns(changed)))
            # Their times to wait are worked out again.
            own = update(firings).filter_by(user=self._user, schedule=name)
            connection.execute(own.filter_by(status="waiting").values(not_before=0))
            if changed.backoff != old.backoff:
                connection.execute(own.filter_by(status="retrying").values(not_before=time.time() + changed.backoff))
        return changed

    def remove(self, name: str) -> None:
        """With its history. Its threads stay, and a run that is under way goes on."""
        with self._database.write() as connection:
            self._get(connection, name)
            connection.execute(delete(schedules).filter_by(user=self._user, name=name))
            # A new schedule of this name must not overlap that run.
            history = delete(firings).filter_by(user=self._user, schedule=name).where(firings.c.status != "running")
            connection.execute(history)

    def report_alive(self, worker: str, for_everyone: bool) -> None:
        with self._database.write() as connection:
            gone = [row.id for row in connection.execute(select(workers)) if not is_alive(row)]
            connection.execute(delete(workers).where(workers.c.id.in_([worker, *gone])))
            row = {"id": worker, "user": EVERYONE if for_everyone else self._user, "heartbeat": time.time()}
            connection.execute(insert(workers), {**row, "owner": this_process(self._database.takeover_seconds)})

    def report_gone(self, worker: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(workers).filter_by(id=worker))

    def has_worker(self) -> bool:
        query = select(workers).where(workers.c.user.in_([self._user, EVERYONE]))
        with self._database.read() as connection:
            return any(map(is_alive, connection.execute(query).all()))

    def _get(self, connection: Connection, name: str) -> Schedule:
        mine = schedules.c.user == self._user
        name = name.encode(errors="replace").decode()
        if row := connection.execute(select(schedules).where(mine, schedules.c.name == name)).first():
            return schedule_in(row)
        hint = did_you_mean(name, connection.scalars(select(schedules.c.name).where(mine)))
        listing = "" if hint else "`forethought schedule list` lists them."
        raise NotFound(f'There is no schedule "{name}".{hint}', in_terminal=listing)


def _columns(schedule: Schedule) -> dict[str, Any]:
    return {"next_due": schedule.next_due, "body": schedule.model_dump_json(exclude={"next_due"})}
