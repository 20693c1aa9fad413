"""Decides when a run's plan becomes a template, and when a template serves a request."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from forethought.config.settings import Settings
from forethought.events.journal import Journal
from forethought.learning.library import CONTRADICTED, PlanLibrary
from forethought.learning.parameters import find_slots
from forethought.learning.templates import (
    Template,
    calls_of,
    can_be_a_template,
    first_round,
    make_template,
    verbatim_of,
)
from forethought.state.plan import Plan
from forethought.state.recalled import Recalled
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.text.words import overlap
from forethought.tools.base import Tool

REQUEST_CHARACTERS = 1000
SIMILAR = 0.4
EXAMPLE_CHARACTERS = 1200


@dataclass(frozen=True)
class Offer:
    """A filled template, or else a similar one as an example, or neither."""

    template_id: str = ""
    plan: Plan | None = None
    example: str = ""


@dataclass(frozen=True)
class Reuse:
    library: PlanLibrary
    database: Database
    settings: Settings
    tools: Mapping[str, Tool]
    journal: Journal

    def offer(self, run: Run, recalled: Recalled) -> Offer:
        """Blocks."""
        request = run.recipe.request
        if len(request) > REQUEST_CHARACTERS:
            return Offer()
        with self.database.read() as connection:
            nearest = self._nearest(connection, request)
        usable = list(filter(self._has_its_tools, nearest))
        for template, values in self._fitting(usable, request, recalled) if _stands_alone(run, recalled) else []:
            if template.is_sure_for(request, values, self.tools):
                self.journal.record("plan.reused", template=template.id, shape=template.shape)
                plan = template.filled(values, recalled.marks)
                return Offer(template.id, plan.model_copy(update={"goal": request[:200]}))
        return Offer(example=next((one.as_example() for one in usable if _is_an_example(one, request)), ""))

    def learn(self, connection: Connection, run: Run, recalled: Recalled) -> str | None:
        """The id of the template that a run which went well has left, or has borne out."""
        request = run.recipe.request
        if len(request) > REQUEST_CHARACTERS or not _stands_alone(run, recalled):
            return None
        plan = first_round(request, run.plan, self.tools)
        for old, values in self._fitting(self._nearest(connection, request), request, recalled):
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
        slots, place = find_slots(request, plan.steps, self.tools), str(self.settings.workspace)
        template = make_template(request, plan, slots or [], self.tools, self._context(recalled), place)
        if not self.library.keep(connection, template, run):
            return None
        self.journal.record("plan.learned", template=template.id, shape=template.shape)
        return template.id

    def retire(self, connection: Connection, id: str, reason: str) -> None:
        self.library.retire(connection, id, reason)
        self.journal.record("plan.retired", template=id, reason=reason)

    def _nearest(self, connection: Connection, request: str) -> list[Template]:
        nearest = self.library.nearest(connection, request, str(self.settings.workspace))
        return [one for one in nearest if set(one.tools) <= set(self.tools)]

    def _fitting(
        self, templates: list[Template], request: str, recalled: Recalled
    ) -> list[tuple[Template, dict[str, str]]]:
        context = self._context(recalled)
        found = ((one, one.values_in(request)) for one in templates if one.context == context)
        return [(template, values) for template, values in found if values is not None]

    def _has_its_tools(self, template: Template) -> bool:
        if changed := [name for name, version in template.tools.items() if self.tools[name].version != version]:
            with self.database.write() as connection:
                self.retire(connection, template.id, f"The tool {changed[0]} has changed.")
        return not changed

    def _context(self, recalled: Recalled) -> str:
        """A plan is replayed only where the planner would have been told the same. Stored plans have this hash."""
        columns = sorted(text.partition("\n")[0].partition("Columns:")[2] for text in recalled.tables.values())
        told = {"summary": ""} | recalled.model_dump(
            include={"memories", "standing", "planning_style", "guidance", "folders"}
        )
        parts = [told | {"has_run_before": True} if recalled.earlier else told, [], columns, self.settings.instructions]
        return hashlib.sha256(repr([*parts, *filter(None, [recalled.provided])]).encode()).hexdigest()[:16]


def _stands_alone(run: Run, recalled: Recalled) -> bool:
    """Only the model can tell what an earlier turn or an image makes of a request."""
    return run.number == 1 and not (recalled.images or recalled.captions)


def _is_an_example(template: Template, request: str) -> bool:
    is_fit = not any(step.marks for step in template.plan.steps) and overlap(template.request, request) >= SIMILAR
    return is_fit and len(template.as_example()) < EXAMPLE_CHARACTERS
