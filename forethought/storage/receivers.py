"""How far each webhook, notification and broker has got through the journal."""

import time

from pydantic import BaseModel
from sqlalchemy import insert, select, update

from forethought.config.settings import Settings
from forethought.storage.database import Database
from forethought.storage.feed import last_position
from forethought.storage.tables import receivers

# Longer than one delivery may take. After that, another process takes the place of one that died.
HOLD_SECONDS = 30
LONGEST_PAUSE = 3600


class Receiver(BaseModel):
    # "webhooks.NAME", "notifications.NAME" or "brokers.NAME".
    name: str
    # It has had every event of its types up to this offset.
    position: int
    # In a row.
    failures: int
    not_before: float
    error: str


def receiver_names(settings: Settings) -> list[str]:
    return [f"{kind}.{name}" for kind in ("webhooks", "notifications", "brokers") for name in getattr(settings, kind)]


class Receivers:
    """One user's. Its methods block."""

    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user

    def enrol(self, settings: Settings) -> list[Receiver]:
        """Those of the settings. A new one starts at the journal's end, so a run calls this before it begins."""
        if not (names := receiver_names(settings)):
            return []
        query = select(receivers).where(receivers.c.user == self._user, receivers.c.name.in_(names))
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        if len(rows) < len(names):
            with self._database.write() as connection:
                end = last_position(connection, self._user)
                start = {"position": end, "failures": 0, "not_before": 0, "error": ""}
                for name in set(names) - {row.name for row in connection.execute(query)}:
                    connection.execute(insert(receivers), {"user": self._user, "name": name, **start})
                rows = connection.execute(query).all()
        return [Receiver(**row._mapping) for row in rows]

    def hold(self, seen: Receiver) -> bool:
        """False if another process has been at it since it was read."""
        return self._change(seen, {"not_before": time.time() + HOLD_SECONDS}, not_before=seen.not_before)

    def advance(self, receiver: Receiver, position: int, more: bool) -> bool:
        hold = time.time() + HOLD_SECONDS if more else 0
        moved = self._change(receiver, {"position": position, "failures": 0, "error": "", "not_before": hold})
        receiver.position, receiver.failures = position, 0
        return moved

    def fail(self, receiver: Receiver, error: str) -> None:
        pause = min(2 ** min(receiver.failures, 20), LONGEST_PAUSE)
        self._change(receiver, {"failures": receiver.failures + 1, "error": error, "not_before": time.time() + pause})

    def _change(self, seen: Receiver, values: dict[str, object], **also: float) -> bool:
        row = update(receivers).filter_by(user=self._user, name=seen.name, position=seen.position, **also)
        with self._database.write() as connection:
            return bool(connection.execute(row.values(values)).rowcount)
