"""Finds the thread that `--continue` goes on with."""

import json
from pathlib import Path

from sqlalchemy import func, select

from forethought.storage.database import Database
from forethought.storage.runs import run_in
from forethought.storage.tables import runs, threads
from forethought.storage.values import ValueReader

PAGE = 50


def last_thread(database: Database, user: str, workspace: Path) -> str | None:
    """The one used last, of those whose latest turn a person began in that workspace."""
    turn = runs.alias()
    latest = select(func.max(turn.c.number)).where(turn.c.thread_id == threads.c.id).scalar_subquery()
    # The body's text only narrows the search.
    names_it = runs.c.body.contains(json.dumps(str(workspace), ensure_ascii=False), autoescape=True)
    query = (
        select(runs.c.body)
        .join_from(threads, runs, (runs.c.thread_id == threads.c.id) & (runs.c.number == latest))
        .where(threads.c.user == user, runs.c.parent_id.is_(None), names_it)
        .order_by(threads.c.updated_at.desc())
    )
    with database.read() as connection:
        values, passed = ValueReader(connection, user), 0
        while bodies := connection.scalars(query.offset(passed).limit(PAGE)).all():
            for run in (run_in(body, values) for body in bodies):
                if run.recipe.workspace == str(workspace) and not (run.recipe.schedule or run.hosted):
                    return run.thread_id
            passed += PAGE
    return None
