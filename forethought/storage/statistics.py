"""Figures about many runs, read without loading their plans and results."""

from collections.abc import Collection

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from forethought.state.event import new_id
from forethought.state.ledger import INSIDE
from forethought.state.limits import Usage
from forethought.state.run import RunStatus
from forethought.storage.columns import count_of
from forethought.storage.database import Database
from forethought.storage.tables import deleted_runs, ledger, runs

MOST_RUNS = 10_000


class RunFigures(BaseModel):
    # Empty once its thread has been deleted.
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


class _Figures(BaseModel):
    turn: int
    # None for a sub-task, whose usage is part of its parent's.
    run: RunFigures | None
    tools: list[ToolFigures] = []


def read_statistics(database: Database, user: str, since: float) -> Statistics:
    deleted = select(deleted_runs).where(deleted_runs.c.user == user, deleted_runs.c.started_at >= since)
    with database.read() as connection:
        rows = connection.execute(deleted.order_by(deleted_runs.c.started_at.desc()).limit(MOST_RUNS))
        found = [(row.started_at, _Figures.model_validate(row.figures)) for row in rows]
        found += _figures_of(connection, runs.c.user == user, runs.c.started_at >= since).values()
    # A fork's turns are copies, with their source's number and start time. The one that has gone furthest counts.
    found.sort(key=lambda one: (one[0], one[1].run.usage.seconds if one[1].run else 0))
    latest = list({(started_at, one.turn): one for started_at, one in found}.values())[-MOST_RUNS:]
    return Statistics(runs=[one.run for one in latest if one.run], tools=[t for one in latest for t in one.tools])


def keep_figures(connection: Connection, user: str, thread_ids: Collection[str]) -> None:
    """For threads that are being deleted. What their runs have cost was spent all the same."""
    for started_at, figures in _figures_of(connection, runs.c.thread_id.in_(thread_ids)).values():
        if run := figures.run:
            run.thread_id, run.status = "", "cancelled" if run.status in ("running", "waiting") else run.status
        row = {"id": new_id(), "user": user, "started_at": started_at, "figures": figures.model_dump()}
        connection.execute(insert(deleted_runs), row)
    starts = select(deleted_runs.c.started_at).filter_by(user=user).order_by(deleted_runs.c.started_at.desc())
    if oldest := connection.scalar(starts.offset(MOST_RUNS).limit(1)):
        connection.execute(delete(deleted_runs).filter_by(user=user).where(deleted_runs.c.started_at <= oldest))


def _figures_of(connection: Connection, *conditions: ColumnElement[bool]) -> dict[str, tuple[float, _Figures]]:
    """Of the latest runs, by id, each with its start."""
    columns = (runs.c[name] for name in ("id", "parent_id", "thread_id", "started_at", "status", "usage"))
    chosen = select(*columns, runs.c.number.label("turn")).where(*conditions)
    chosen = chosen.order_by(runs.c.started_at.desc(), runs.c.id).limit(MOST_RUNS)
    found = {
        row.id: (row.started_at, _Figures(turn=row.turn, run=None if row.parent_id else RunFigures(**row._mapping)))
        for row in connection.execute(chosen)
    }
    latest, errors = chosen.subquery(), count_of(ledger.c.status != "done").label("errors")
    of_tools = (
        select(latest.c.id, latest.c.started_at, ledger.c.tool, func.count().label("calls"), errors)
        .join_from(ledger, latest, ledger.c.run_id == latest.c.id)
        .where(ledger.c.effect.is_not(None), ledger.c.status.in_(("done", "failed", "in_doubt")))
        .where(~ledger.c.key.contains(INSIDE))
        .group_by(latest.c.id, latest.c.started_at, ledger.c.tool)
    )
    for row in connection.execute(of_tools):
        # A run may have begun since the first query.
        if row.id in found:
            found[row.id][1].tools.append(ToolFigures(**row._mapping))
    return found
