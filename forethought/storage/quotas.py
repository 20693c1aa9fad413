"""How much of a team's workers and tokens one member may take."""

import time

from sqlalchemy import Connection, func, select

from forethought.config.team import TeamSettings
from forethought.errors import QuotaExceeded
from forethought.storage.tables import runs

DAY = 86_400


def check_quotas(connection: Connection, user: str, quotas: TeamSettings) -> None:
    """Before a run starts or goes on. A sub-task counts as part of its parent."""
    own = (runs.c.user == user, runs.c.parent_id.is_(None))
    if (connection.scalar(select(func.count()).where(*own, runs.c.status == "running")) or 0) >= quotas.running:
        raise QuotaExceeded(f"You may have {quotas.running} runs under way. Wait for one to end, or cancel one.")
    if most := quotas.tokens_per_day:
        # An integer from JSON has only 32 bits in PostgreSQL.
        tokens = runs.c.usage["input_tokens"].as_float() + runs.c.usage["output_tokens"].as_float()
        # A fork's turns are copies, with their source's number and start time.
        each = select(func.max(tokens).label("tokens")).where(*own, runs.c.started_at > time.time() - DAY)
        once = each.group_by(runs.c.started_at, runs.c.number).subquery()
        if (connection.scalar(select(func.sum(once.c.tokens))) or 0) >= most:
            raise QuotaExceeded(f"Your runs of the last 24 hours have used your {most:,} tokens. Try again later.")
