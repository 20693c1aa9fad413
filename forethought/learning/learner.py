"""What a run is given from earlier runs, and what it leaves for later ones."""

import time
from collections.abc import Collection, Mapping
from random import Random
from typing import TYPE_CHECKING

from sqlalchemy import Connection, bindparam, insert, select

from forethought.context import RunContext
from forethought.learning.reuse import PlanLibrary, PlanMatch, PlanReuse
from forethought.learning.tool_records import (
    BASELINE_SAMPLES,
    ToolRecords,
    known_shapes,
    store_shapes,
    usual_if_far_above,
)
from forethought.learning.variants import Variants
from forethought.state.ledger import Entry
from forethought.state.plan import Plan, Step
from forethought.state.recalled import Recalled
from forethought.state.references import as_text
from forethought.state.run import LOW_CONFIDENCE, Run
from forethought.storage.tables import outcomes
from forethought.tools.base import RecentCalls

if TYPE_CHECKING:
    from forethought.state.graph import AgentState


NOTICEABLE_TOKENS = 2000
# In characters. A longer one holds a document, which is no pattern to reuse.
LONGEST_PLAN = 250_000

_OUTCOME = select(outcomes.c.run_id).filter_by(run_id=bindparam("run"))
_PLANNED_RUNS = (
    select(outcomes.c.tokens)
    .where(outcomes.c.user == bindparam("user"), outcomes.c.tokens > 0, ~outcomes.c.reused)
    .order_by(outcomes.c.at.desc())
    .limit(BASELINE_SAMPLES)
)


class Learner:
    """Making one blocks, and so do its methods."""

    def __init__(self, context: RunContext) -> None:
        database, self.user, settings = context.lease.database, context.lease.user, context.settings
        # A phase's plan takes values from earlier phases, which a template would mistake for constants.
        may_reuse = settings.planning.leaves_plans_alone and not context.recipe.phase
        self.settings = settings.learning if may_reuse else settings.learning.model_copy(update={"plans": False})
        self.tools, self.journal, self.mask = context.tools, context.journal, context.journal.mask
        self.reuse = PlanReuse(PlanLibrary(database, self.user), database, settings, self.tools, self.journal)
        self.variants, self.records = Variants(database, self.user), ToolRecords(database, self.user)
        self.result_shapes = known_shapes(database, self.user, self.tools)

    def failure_rates(self) -> dict[str, float]:
        return self.records.failure_rates() if self.settings.has("tools") else {}

    def recent_calls(self, tools: Collection[str]) -> dict[str, RecentCalls]:
        return self.records.recent_calls(tools) if self.settings.has("tools") else {}

    def prepare(self, run: Run, recalled: Recalled) -> tuple[Recalled, PlanMatch]:
        match = PlanMatch()
        if self.settings.has("plans") and not run.recipe.plan:
            match = self.reuse.match(run, recalled)
        advice = self.variants.choose(Random(run.id)) if self.settings.has("variants") else {}
        if advice:
            self.journal.record("prompt.chosen", **{prompt: chosen.label for prompt, chosen in advice.items()})
        return recalled.model_copy(update={"advice": advice, "example": match.example}), match

    def tunes(self, plan: Plan) -> bool:
        tunable = (step.tool in self.tools and self.tools[step.tool].tunable for step in plan.latest_steps)
        return self.settings.has("defaults") and self.settings.has("tools") and any(tunable)

    def with_defaults(self, plan: Plan, run: Run, tried: Mapping[str, Entry]) -> Plan:
        """They are written into the plan, so that the check, the gate and a person all see them."""

        def tuned(step: Step) -> Step:
            tool = self.tools.get(step.tool)
            if tool is None or not tool.tunable or step.id in tried:
                return step
            learned = self.records.defaults(tool, Random(f"{run.id} {step.id}"))
            return step.model_copy(
                update={"args": step.args | {n: v for n, v in learned.items() if n not in step.args}}
            )

        return plan.model_copy(update={"steps": list(map(tuned, plan.steps))})

    def learn(self, connection: Connection, run: Run, state: "AgentState", entries: Mapping[str, Entry]) -> None:
        store_shapes(connection, self.user, entries.values(), self.tools)
        # A run that is resumed comes here again, and one that was cancelled has shown nothing.
        if run.halt or not self.settings.enabled:
            return
        # Studio can run a node again.
        if connection.scalar(_OUTCOME, {"run": run.id}):
            return
        tokens = run.usage.input_tokens + run.usage.output_tokens
        succeeded = run.status == "done" and run.confidence is not None and run.confidence.score >= LOW_CONFIDENCE
        if self.settings.anomalies:
            self._find_anomalies(connection, run, tokens, entries)
        if self.settings.tools:
            self.records.add(connection, run, entries.values(), self.tools)
        served = {"plan": not state.template_id and not run.recipe.plan, "answer": bool(run.plan.round)}
        outcome = {
            "succeeded": succeeded,
            "tokens": tokens,
            "template_id": self._template(connection, run, state, entries, succeeded),
            "reused": bool(state.template_id),
            "variants": {prompt: advice.label for prompt, advice in state.recalled.advice.items() if served[prompt]},
        }
        place = {"run_id": run.id, "thread_id": run.thread_id, "user": self.user, "at": time.time()}
        connection.execute(insert(outcomes), place | outcome)

    def _template(
        self, connection: Connection, run: Run, state: "AgentState", entries: Mapping[str, Entry], succeeded: bool
    ) -> str | None:
        failed = [entry for entry in entries.values() if entry.started_at and entry.status != "done"]
        overruled = any(row.is_edited or row.removed or row.status == "denied" for row in entries.values())
        if id := state.template_id:
            self.reuse.library.count_use(connection, id)
            # A refusal of this one call says nothing against the plan.
            if failed or (run.status == "failed" and not overruled):
                self.reuse.retire(connection, id, f"It did not work on thread {run.thread_id}, turn {run.number}.")
            return id
        written = [run.recipe.request, *(step.args for step in run.plan.steps)]
        if not (self.settings.plans and succeeded) or failed or overruled or run.recipe.plan or run.steered:
            return None
        is_plain = run.plan.strategy in ("tool_chain", "direct") and not any(
            self.tools[s.tool].is_hidden for s in run.plan.steps
        )
        if not is_plain or len(as_text(written)) > LONGEST_PLAN or self.mask(written) != written:
            return None
        return self.reuse.learn(connection, run, state.recalled)

    def _find_anomalies(self, connection: Connection, run: Run, tokens: int, entries: Mapping[str, Entry]) -> None:
        found = list(self.records.anomalies(connection, entries.values()))
        past = connection.scalars(_PLANNED_RUNS, {"user": self.user}).all() if tokens > NOTICEABLE_TOKENS else []
        if (usual := usual_if_far_above(tokens, past, NOTICEABLE_TOKENS)) is not None:
            message = f"The run took {tokens:,} tokens, and a run usually takes {usual:,.0f}."
            found.append({"kind": "tokens", "subject": "run", "message": message})
        for anomaly in found:
            self.journal.record("anomaly", turn=run.number, **anomaly)
