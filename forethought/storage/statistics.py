"""Figures about many runs, read without loading their plans and results."""

from pydantic import BaseModel
from sqlalchemy import func, select

from forethought.state.ledger import INSIDE
from forethought.state.limits import Usage
from forethought.state.run import RunStatus
from forethought.storage.columns import count_of
from forethought.storage.database import Database
from forethought.storage.tables import ledger, runs

MOST_RUNS = 10_000


class RunFigures(BaseModel):
    thread_id: str
    turn: int
    started_at: float
    status: RunStatus
    usage: Usage


class ToolFigures(BaseModel):
    """The calls that one run made to one tool."""

    tool: str
    started_at: float
    calls: int
    errors: int


class Statistics(BaseModel):
    runs: list[RunFigures]
    tools: list[ToolFigures]


def read_statistics(database: Database, user: str, since: float) -> Statistics:
    # A fork's turns are copies, with their source's number and start time. They were run only once.
    chosen = (
        select(func.min(runs.c.id).label("id"))
        .where(runs.c.user == user, runs.c.started_at >= since)
        .group_by(runs.c.started_at, runs.c.number)
        .order_by(runs.c.started_at.desc())
        .limit(MOST_RUNS)
        .subquery()
    )
    of_runs = (
        select(runs.c.thread_id, runs.c.number.label("turn"), runs.c.started_at, runs.c.status, runs.c.usage)
        .join(chosen, chosen.c.id == runs.c.id)
        # A sub-task's usage is part of its parent's.
        .where(runs.c.parent_id.is_(None))
        .order_by(runs.c.started_at)
    )
    tool, errors = ledger.c.tool, count_of(ledger.c.status != "done").label("errors")
    of_tools = (
        select(tool, runs.c.started_at, func.count().label("calls"), errors)
        .join_from(ledger, runs, ledger.c.run_id == runs.c.id)
        .join(chosen, chosen.c.id == runs.c.id)
        .where(ledger.c.effect.is_not(None), ledger.c.status.in_(("done", "failed", "in_doubt")))
        .where(~ledger.c.key.contains(INSIDE))
        .group_by(runs.c.id, runs.c.started_at, tool)
    )
    with database.read() as connection:
        return Statistics(
            runs=[RunFigures(**row) for row in connection.execute(of_runs).mappings()],
            tools=[ToolFigures(**row) for row in connection.execute(of_tools).mappings()],
        )
