"""One user's plan templates: when a run's plan becomes one, and when one serves a request."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import Connection, bindparam, delete, insert, or_, select, update
from typing_extensions import TypedDict

from forethought.config.settings import Settings
from forethought.errors import InputError
from forethought.events.journal import Journal
from forethought.learning.parameters import find_slots
from forethought.learning.slots import Slot, match
from forethought.learning.templates import (
    Template,
    calls_of,
    can_be_a_template,
    first_round,
    make_template,
    verbatim_of,
)
from forethought.state.plan import Mark, Plan
from forethought.state.recalled import Recalled
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.storage.tables import outcomes, plan_templates
from forethought.text.words import jaccard, stems
from forethought.tools.base import Tool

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
_SPARE = _ALL.with_only_columns(plan_templates.c.id).offset(bindparam("most"))
_BODIES = _SOME.with_only_columns(plan_templates.c.body)
_DELETE = delete(plan_templates).where(_MINE, plan_templates.c.id.in_(bindparam("ids", expanding=True)))

REQUEST_CHARACTERS = 1000
SIMILAR = 0.4
EXAMPLE_CHARACTERS = 1200
_SHORTEST_STEP = len('{"id": "a", "tool": "b", "args": {}}')


class _Marked(TypedDict, total=False):
    marks: list[Mark]


class _Steps(BaseModel):
    steps: list[_Marked] = []


class Candidate(BaseModel):
    """Enough of a stored template to rule it out. Most are, and their plans are dear to read."""

    id: str
    shape: str
    slots: dict[str, Slot]
    plan: _Steps
    tools: dict[str, str]
    context: str
    # The share of all their words that its request has in common with the one at hand.
    likeness: float = 0

    @property
    def may_be_an_example(self) -> bool:
        is_short = len(self.plan.steps) * _SHORTEST_STEP < EXAMPLE_CHARACTERS
        return is_short and self.likeness >= SIMILAR and not any(step.get("marks") for step in self.plan.steps)


class PlanLibrary:
    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user
        self._owner = {"owner": user}

    def all(self) -> list[Template]:
        """The latest used first."""
        with self._database.read() as connection:
            return self.select(connection)

    def get(self, id: str) -> Template:
        with self._database.read() as connection:
            found = self.select(connection, [id])
        if not found:
            raise InputError(f'There is no learned plan "{id}".', in_terminal="`forethought plans list` lists them.")
        return found[0]

    def nearest(self, connection: Connection, request: str, workspace: str) -> list[Candidate]:
        """Those in service in that workspace, the most alike first."""
        found, asked = connection.execute(_REQUESTS, self._owner | {"place": workspace}).all(), stems(request)
        likeness = {id: jaccard(asked, stems(text)) for id, text in found}
        ids = sorted(likeness, key=lambda id: -likeness[id])[:MOST_CANDIDATES]
        bodies = connection.scalars(_BODIES, self._owner | {"ids": ids}).all() if ids else []
        candidates = list(map(Candidate.model_validate_json, bodies))
        for one in candidates:
            one.likeness = likeness[one.id]
        return sorted(candidates, key=lambda one: -one.likeness)

    def keep(self, connection: Connection, template: Template, run: Run) -> bool:
        """It replaces the one of the same shape, unless it is the very plan that was disliked or contradicted."""
        for old in self.select(connection, [template.id]):
            if old.retired in (DISLIKED, CONTRADICTED) and calls_of(old.plan) == calls_of(template.plan):
                return False
            connection.execute(_DELETE, self._owner | {"ids": [template.id]})
        place = {"user": self._user, "id": template.id}
        origin = {"thread_id": run.thread_id, "run_id": run.id, "request": template.request, "used_at": time.time()}
        origin["workspace"] = template.workspace
        body = template.model_dump_json(exclude_defaults=True)
        connection.execute(insert(plan_templates), {**place, **origin, "uses": 0, "body": body})
        if spare := connection.scalars(_SPARE, self._owner | {"most": MOST_TEMPLATES}).all():
            connection.execute(_DELETE, self._owner | {"ids": spare})
        return True

    def update(self, connection: Connection, template: Template) -> None:
        changed = {"body": template.model_dump_json(exclude_defaults=True), "used_at": time.time()}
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

    def select(self, connection: Connection, ids: list[str] | None = None) -> list[Template]:
        rows = connection.execute(_ALL if ids is None else _SOME, self._owner | {"ids": ids})
        return [
            Template.model_validate_json(row.body).model_copy(
                update={"uses": row.uses, "retired": row.retired, "workspace": row.workspace}
            )
            for row in rows
        ]


@dataclass(frozen=True)
class PlanMatch:
    """A filled template, or else a similar one as an example, or neither."""

    template_id: str = ""
    plan: Plan | None = None
    example: str = ""


@dataclass(frozen=True)
class PlanReuse:
    library: PlanLibrary
    database: Database
    settings: Settings
    tools: Mapping[str, Tool]
    journal: Journal

    def match(self, run: Run, recalled: Recalled) -> PlanMatch:
        """Blocks."""
        request = run.recipe.request
        if len(request) > REQUEST_CHARACTERS:
            return PlanMatch()
        with self.database.read() as connection:
            nearest = self._nearest(connection, request)
        usable = self._with_their_tools(nearest)
        with self.database.read() as connection:
            fitting = self._fitting(connection, usable, request, recalled) if _stands_alone(run, recalled) else []
            for template, values in fitting:
                if template.is_sure_for(request, values, self.tools):
                    self.journal.record("plan.reused", template=template.id, shape=template.shape)
                    plan = template.filled(values, recalled.marks)
                    return PlanMatch(template.id, plan.model_copy(update={"goal": request[:200]}))
            return PlanMatch(example=next(self._examples(connection, usable), ""))

    def learn(self, connection: Connection, run: Run, recalled: Recalled) -> str | None:
        """The id of the template that a run which went well has left, or has borne out."""
        request = run.recipe.request
        if len(request) > REQUEST_CHARACTERS or not _stands_alone(run, recalled):
            return None
        plan = first_round(request, run.plan, self.tools)
        for old, values in self._fitting(connection, self._nearest(connection, request), request, recalled):
            if calls_of(old.filled(values, [])) == calls_of(plan) and can_be_a_template(plan):
                varied = sorted({*old.varied, *old.changed_by(values)})
                given = [slot.model_copy(update={"example": values[name]}) for name, slot in old.slots.items()]
                verbatim = old.verbatim or verbatim_of(request, given)
                self.library.update(connection, old.model_copy(update={"varied": varied, "verbatim": verbatim}))
                return old.id
            if old.holds_no_other_value(self.tools):
                self.retire(connection, old.id, CONTRADICTED)
        if not can_be_a_template(plan):
            return None
        later = [step for step in run.plan.steps if step.round > 1 and not step.by_code]
        slots, place = find_slots(request, plan.steps, self.tools, later), str(self.settings.workspace)
        template = make_template(request, plan, slots or [], self.tools, self._context(recalled), place)
        if not self.library.keep(connection, template, run):
            return None
        self.journal.record("plan.learned", template=template.id, shape=template.shape)
        return template.id

    def retire(self, connection: Connection, id: str, reason: str) -> None:
        self.library.retire(connection, id, reason)
        self.journal.record("plan.retired", template=id, reason=reason)

    def _nearest(self, connection: Connection, request: str) -> list[Candidate]:
        nearest = self.library.nearest(connection, request, str(self.settings.workspace))
        return [one for one in nearest if one.tools.keys() <= self.tools.keys()]

    def _fitting(
        self, connection: Connection, candidates: list[Candidate], request: str, recalled: Recalled
    ) -> list[tuple[Template, dict[str, str]]]:
        context = self._context(recalled)
        found = ((one.id, match(one.shape, one.slots, request)) for one in candidates if one.context == context)
        fitting = [(id, values) for id, values in found if values is not None]
        return [(template, values) for id, values in fitting for template in self.library.select(connection, [id])]

    def _examples(self, connection: Connection, candidates: list[Candidate]) -> Iterator[str]:
        for one in (one for one in candidates if one.may_be_an_example):
            texts = map(Template.as_example, self.library.select(connection, [one.id]))
            yield from (text for text in texts if len(text) < EXAMPLE_CHARACTERS)

    def _with_their_tools(self, candidates: list[Candidate]) -> list[Candidate]:
        """The others are retired."""
        versions = {name: self.tools[name].version for name in {name for one in candidates for name in one.tools}}
        usable = []
        for one in candidates:
            if changed := [name for name, version in one.tools.items() if versions[name] != version]:
                with self.database.write() as connection:
                    self.retire(connection, one.id, f"The tool {changed[0]} has changed.")
            else:
                usable.append(one)
        return usable

    def _context(self, recalled: Recalled) -> str:
        """A plan is replayed only where the planner would have been told the same. Stored plans have this hash."""
        columns = sorted(text.partition("\n")[0].partition("Columns:")[2] for text in recalled.tables.values())
        told = {"summary": ""} | recalled.model_dump(
            include={"memories", "standing", "planning_style", "guidance", "folders"}
        )
        parts = [told | {"has_run_before": True} if recalled.earlier else told, [], columns, self.settings.instructions]
        parts += filter(None, [recalled.provided, recalled.skills])
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _stands_alone(run: Run, recalled: Recalled) -> bool:
    """Only the model can tell what an earlier turn, an image or an attachment makes of a request."""
    return run.number == 1 and not (recalled.images or recalled.captions or run.recipe.attachments)
