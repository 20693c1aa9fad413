"""One user's plan templates."""

import time

from sqlalchemy import Connection, bindparam, delete, insert, or_, select, update

from forethought.errors import InputError
from forethought.learning.templates import Template, calls_of
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.storage.tables import outcomes, plan_templates
from forethought.text.words import overlap

# Past this, the one that has gone unused the longest is dropped.
MOST_TEMPLATES = 1000
MOST_CANDIDATES = 20
DISLIKED = "A person rated its answer down, or corrected it."
CONTRADICTED = "The model planned otherwise for a request of its shape."

# Built once, since that costs more than running them.
_MINE = plan_templates.c.user == bindparam("owner")
_ALL = select(plan_templates).where(_MINE).order_by(plan_templates.c.used_at.desc())
_SOME = _ALL.where(plan_templates.c.id.in_(bindparam("ids", expanding=True)))
_REQUESTS = select(plan_templates.c.id, plan_templates.c.request).where(
    _MINE,
    plan_templates.c.retired.is_(None),
    or_(plan_templates.c.workspace == bindparam("place"), plan_templates.c.workspace.is_(None)),
)
_ALL_IDS = _ALL.with_only_columns(plan_templates.c.id)
_DELETE = delete(plan_templates).where(_MINE, plan_templates.c.id.in_(bindparam("ids", expanding=True)))


class PlanLibrary:
    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user
        self._owner = {"owner": user}

    def all(self) -> list[Template]:
        """The latest used first."""
        with self._database.read() as connection:
            return self._select(connection)

    def get(self, id: str) -> Template:
        with self._database.read() as connection:
            found = self._select(connection, [id])
        if not found:
            raise InputError(f'There is no learned plan "{id}".', in_terminal="`forethought plans list` lists them.")
        return found[0]

    def nearest(self, connection: Connection, request: str, workspace: str) -> list[Template]:
        """Those in service in that workspace, the most alike first."""
        found = connection.execute(_REQUESTS, self._owner | {"place": workspace})
        likeness = {id: overlap(learned, request) for id, learned in found}
        ids = sorted(likeness, key=lambda id: -likeness[id])[:MOST_CANDIDATES]
        return sorted(self._select(connection, ids), key=lambda one: -likeness[one.id]) if ids else []

    def keep(self, connection: Connection, template: Template, run: Run) -> bool:
        """It replaces the one of the same shape, unless it is the very plan that was disliked or contradicted."""
        for old in self._select(connection, [template.id]):
            if old.retired in (DISLIKED, CONTRADICTED) and calls_of(old.plan) == calls_of(template.plan):
                return False
        place = {"user": self._user, "id": template.id}
        origin = {"thread_id": run.thread_id, "run_id": run.id, "request": template.request, "used_at": time.time()}
        origin["workspace"] = template.workspace
        connection.execute(_DELETE, self._owner | {"ids": [template.id]})
        connection.execute(insert(plan_templates), {**place, **origin, "uses": 0, "body": template.model_dump_json()})
        if spare := connection.scalars(_ALL_IDS, self._owner).all()[MOST_TEMPLATES:]:
            connection.execute(_DELETE, self._owner | {"ids": spare})
        return True

    def update(self, connection: Connection, template: Template) -> None:
        changed = {"body": template.model_dump_json(), "used_at": time.time()}
        connection.execute(update(plan_templates).filter_by(user=self._user, id=template.id).values(changed))

    def count_use(self, connection: Connection, id: str) -> None:
        used = {"uses": plan_templates.c.uses + 1, "used_at": time.time()}
        connection.execute(update(plan_templates).filter_by(user=self._user, id=id).values(used))

    def retire(self, connection: Connection, id: str, reason: str) -> None:
        connection.execute(update(plan_templates).filter_by(user=self._user, id=id).values(retired=reason))

    def retire_for(self, run: Run) -> None:
        """The one that a disliked run made or used."""
        with self._database.write() as connection:
            if id := connection.scalar(select(outcomes.c.template_id).filter_by(user=self._user, run_id=run.id)):
                self.retire(connection, id, DISLIKED)

    def delete(self, id: str) -> None:
        self.get(id)
        with self._database.write() as connection:
            connection.execute(_DELETE, self._owner | {"ids": [id]})

    def _select(self, connection: Connection, ids: list[str] | None = None) -> list[Template]:
        rows = connection.execute(_ALL if ids is None else _SOME, self._owner | {"ids": ids})
        return [
            Template.model_validate_json(row.body).model_copy(
                update={"uses": row.uses, "retired": row.retired, "workspace": row.workspace}
            )
            for row in rows
        ]
