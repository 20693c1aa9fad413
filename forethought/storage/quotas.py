"""How much of a team's workers and tokens one member may take."""

import time

from sqlalchemy import Connection, delete, func, insert, select

from forethought.config.team import TeamSettings
from forethought.errors import QuotaExceeded
from forethought.state.event import new_id
from forethought.state.limits import Usage
from forethought.storage.database import Database
from forethought.storage.tables import runs, spending

DAY = 86_400


def check_quotas(connection: Connection, user: str, quotas: TeamSettings) -> None:
    """Before a run starts or goes on. A sub-task counts as part of its parent."""
    own = (runs.c.user == user, runs.c.parent_id.is_(None))
    if (connection.scalar(select(func.count()).where(*own, runs.c.status == "running")) or 0) >= quotas.running:
        raise QuotaExceeded(f"You may have {quotas.running} runs under way. Wait for one to end, or cancel one.")
    if most := quotas.tokens_per_day:
        # An integer from JSON has only 32 bits in PostgreSQL.
        recent = select(func.sum(spending.c.tokens)).where(spending.c.user == user, spending.c.at > time.time() - DAY)
        if (connection.scalar(recent) or 0) >= most:
            raise QuotaExceeded(f"Your runs of the last 24 hours have used your {most:,} tokens. Try again later.")


def note_spending(database: Database, user: str, used: Usage) -> None:
    if tokens := used.input_tokens + used.output_tokens:
        with database.write() as connection:
            connection.execute(delete(spending).where(spending.c.user == user, spending.c.at < time.time() - DAY))
            connection.execute(insert(spending), {"id": new_id(), "user": user, "at": time.time(), "tokens": tokens})
