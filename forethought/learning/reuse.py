"""Decides when a run's plan becomes a template, and when a template serves a request."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from forethought.config.settings import Settings
from forethought.events.journal import Journal
from forethought.learning.library import PlanLibrary
from forethought.learning.lifting import as_one_round
from forethought.learning.templates import Template, make_template
from forethought.memory.text import overlap
from forethought.memory.wording import looks_back, statements
from forethought.planning.intentions import effects_of, ordered_effects
from forethought.state.ledger import Entry
from forethought.state.plan import Plan
from forethought.state.recalled import Recalled
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.tools.base import Tool

REQUEST_CHARACTERS = 1000
SIMILAR = 0.4
EXAMPLE_CHARACTERS = 1200
_LEANS_ON_THE_THREAD = re.compile(
    r"^\W*(and|also|now|then|yes|no|ok|okay|(what|how) about)\b"
    r"|\b(it|its|that|them|those|these|this|there|he|she|him|her|his|they|their|same|again|too|instead)\b",
    re.IGNORECASE,
)
_SETS_THE_SCENE = re.compile(r"\b(use|using|instead|switch|only|assume|until|from (now|here))\b", re.IGNORECASE)
_NEGATION = re.compile(r"n\Wt\b|\b(no|not|dont|never|without|except|stop|cancel|undo)\b", re.IGNORECASE)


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

    def offer(self, request: str, recalled: Recalled) -> Offer:
        """Blocks."""
        if len(request) > REQUEST_CHARACTERS:
            return Offer()
        usable = [one for one in self.library.nearest(request) if set(one.tools) <= set(self.tools)]
        usable = list(filter(self._has_its_tools, usable))
        context = self._context(recalled) if usable and _stands_alone(request, recalled) else None
        for template in (one for one in usable if one.context == context):
            if plan := template.fill(request, recalled.marks):
                self.journal.record("plan.reused", template=template.id, shape=template.shape)
                return Offer(template.id, plan)
        return Offer(example=next((one.as_example() for one in usable if _is_an_example(one, request)), ""))

    def learn(
        self, connection: Connection, run: Run, opening: Plan, recalled: Recalled, entries: Mapping[str, Entry]
    ) -> str | None:
        """The id of the template that a run which went well has left."""
        request = run.recipe.request
        if len(request) > REQUEST_CHARACTERS or not _stands_alone(request, recalled):
            return None
        plan = as_one_round(request, opening, run.plan, entries, self.tools)
        if plan is None or any(step.when is not None or step.until or step.fallback for step in plan.steps):
            return None
        effects = {step.tool for step in plan.steps} & effects_of(self.tools)
        # After "refund order 6", a bare "order 7" is a refund. On another day it is not.
        if recalled.history and not effects <= ordered_effects(self.tools, request):
            return None
        known = " ".join([*recalled.tables, self.settings.instructions, recalled.guidance, recalled.standing])
        is_first_turn = not (recalled.history or recalled.summary or recalled.earlier)
        template = make_template(request, plan, self.tools, known, self._context(recalled), is_first_turn)
        if template is None or not self.library.keep(connection, template, run):
            return None
        self.journal.record("plan.learned", template=template.id, shape=template.shape)
        return template.id

    def retire(self, connection: Connection, id: str, reason: str) -> None:
        self.library.retire(connection, id, reason)
        self.journal.record("plan.retired", template=id, reason=reason)

    def _has_its_tools(self, template: Template) -> bool:
        if changed := [name for name, version in template.tools.items() if self.tools[name].version != version]:
            with self.database.write() as connection:
                self.retire(connection, template.id, f"The tool {changed[0]} has changed.")
        return not changed

    def _context(self, recalled: Recalled) -> str:
        """A plan is replayed only where the planner would have been told the same."""
        asked = [turn.request for turn in recalled.history]
        briefing = [text for text in asked if statements(text, is_a_task=False) or _SETS_THE_SCENE.search(text)]
        columns = sorted(text.partition("\n")[0].partition("Columns:")[2] for text in recalled.tables.values())
        told = recalled.model_dump(include={"summary", "memories", "standing", "planning_style", "guidance", "folders"})
        told |= {"has_run_before": True} if recalled.earlier else {}
        told |= {"provided": recalled.provided} if recalled.provided else {}
        return hashlib.sha256(repr([told, briefing, columns, self.settings.instructions]).encode()).hexdigest()[:16]


def _stands_alone(request: str, recalled: Recalled) -> bool:
    is_a_reply = bool(recalled.history) and recalled.history[-1].answer.rstrip().endswith("?")
    leans = bool(recalled.history) and (len(request.split()) < 3 or bool(_LEANS_ON_THE_THREAD.search(request)))
    return not (is_a_reply or leans or looks_back(request) or recalled.images or recalled.captions)


def _is_an_example(template: Template, request: str) -> bool:
    """Shown how order 3 was refunded, a small model refunds order 7 although it is told not to."""
    negates_alike = set(_NEGATION.findall(request.lower())) == set(_NEGATION.findall(template.request.lower()))
    is_unmarked = not any(step.marks for step in template.plan.steps)
    is_fit = negates_alike and is_unmarked and not template.plan.open
    return is_fit and overlap(template.request, request) >= SIMILAR and len(template.as_example()) < EXAMPLE_CHARACTERS
