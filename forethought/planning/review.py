"""Reviews a round before any of it runs: in code, then by a model's critique, then by verifying doubtful effects."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from forethought.config.planning import REFLECTIONS, PlanningSettings
from forethought.errors import InputError, UnreadableReply
from forethought.events.journal import Journal
from forethought.models.tool_calling import signature
from forethought.planning.conversation import Conversation, ReplyOptions
from forethought.planning.planner import Planner
from forethought.state.graph import AgentState
from forethought.state.outcomes import spell_call
from forethought.state.plan import CRITIQUE_SAYS, Plan, Step, free_id
from forethought.state.references import dependencies_of
from forethought.state.shapes import TEXT, object_of
from forethought.system.threads import in_thread
from forethought.text.display import cut_line
from forethought.text.words import spaced
from forethought.tools.base import Tool, has_effect

REASON_CHARACTERS = 400

HELD = "It waits for a read that verifies {}. Call it again if it is still right."
_NOT_A_LOOK = ("ask_user", "person_task", "think", "compute", "calculate", "query_table")
_PLACE = {"after", "follows", "for_each", "marks", "round"}


@dataclass(frozen=True)
class Verification:
    plan: Plan
    # Each effect that waits, and the read that it waits for.
    reads: list[tuple[Step, Step]] = field(default_factory=list)
    # The effects whose preconditions the model must look up itself, since no read takes their arguments.
    unverified: list[Step] = field(default_factory=list)


class Reviewer:
    def __init__(self, planner: Planner) -> None:
        self._planner, self._context = planner, planner.context

    async def check(self, state: AgentState) -> tuple[Plan, list[str]]:
        """The plan with its scores, and the problems that code can prove. A plan file's are raised."""
        plan, problems = await self._scored(state.plan)
        if problems and not plan.round:
            raise InputError("\n".join(problems))
        return plan, problems or self._too_many_steps(state) or self._planner.loops.one_too_many(plan)

    async def critique(self, state: AgentState) -> str | None:
        """What the model would change, which may be nothing. None if it was not asked."""
        planner, plan, context = self._planner, state.plan, self._context
        if state.critiqued == plan.round or not _wants_critique(plan, context.tools, planner.settings):
            return None
        await planner.open(state)
        options = await planner.options(state, planner.strategy_of(plan))
        return await _critique(planner.conversation, state, options, context.journal)

    async def verify(self, plan: Plan, done: Collection[str]) -> Verification:
        """Holds each doubtful effect back behind a read, so that the model decides with that result in view."""
        found = _verify(plan, self._context.tools, self._planner.settings, done)
        if found.unverified or not found.reads:
            return found
        verified, problems = await self._scored(found.plan)
        if problems:
            return Verification(plan)
        for step, read in found.reads:
            self._context.journal.record(
                "step.verified", step=step.id, by=read.id, tool=read.tool, requires=step.requires
            )
        return Verification(verified, found.reads)

    async def _scored(self, plan: Plan) -> tuple[Plan, list[str]]:
        problems, evaluation = await in_thread(self._planner.evaluate, plan)
        chances = {step.id: evaluation.chances[step.id] for step in plan.latest_steps}
        self._context.journal.record("plan.scored", **evaluation.model_dump(exclude={"chances"}), chances=chances)
        return plan.model_copy(update={"evaluation": evaluation}), problems

    def _too_many_steps(self, state: AgentState) -> list[str]:
        """The model has one chance to mend this. After that the run stops at the limit."""
        plan, context, budget = state.plan, self._context, self._context.budget
        calls = [step for step in plan.latest_steps if not context.tools[step.tool].is_subtask]
        to_come = sum(step.id not in context.entries and step.when is None for step in calls)
        if not plan.round or state.failed_replans:
            # A sub-task runs up to the limit, which then stops its parent too.
            budget.check_steps(0 if context.recipe.parent else to_come)
        elif to_come > budget.steps_left:
            return [f"The plan has {to_come} steps, and may have {budget.steps_left:g}."]
        return []


def _wants_critique(plan: Plan, tools: Mapping[str, Tool], settings: PlanningSettings) -> bool:
    """A plan is doubtful if its scores found an issue and it has an effect."""
    acts = any(has_effect(step, tools) for step in plan.latest_steps)
    is_doubtful = acts and plan.evaluation is not None and bool(plan.evaluation.issues)
    return settings.critique == "always" or (settings.critique == "doubtful" and is_doubtful)


async def _critique(conversation: Conversation, state: AgentState, options: ReplyOptions, journal: Journal) -> str:
    """What to change, as a problem for the replanner, or nothing if the plan is to be kept."""
    plan = state.plan
    questions = {
        name if name in REFLECTIONS else f"question_{number}": REFLECTIONS.get(name, name)
        for number, name in enumerate(conversation.settings.planning.reflections, 1)
    }
    search, used = conversation.tool_search, {step.tool for step in plan.latest_steps}
    own = [search.spec(search.tools[name]) for name in search.plan_steps if name in used]
    values = {
        "tools": list(map(signature, [*await conversation.specs(options), *own])),
        "questions": questions,
        "steps": [(step, spell_call(step.tool, step.args, 200)) for step in plan.latest_steps],
        "issues": plan.evaluation.issues if plan.evaluation else [],
    }
    verdict = {"verdict": {"type": "string", "enum": ["keep", "change"]}, "change": TEXT}
    try:
        reply = await conversation.aside(
            "critique", state, object_of(dict.fromkeys(questions, TEXT) | verdict), **values
        )
    except UnreadableReply as error:
        journal.record("plan.critiqued", verdict="keep", change="", reasons={}, error=str(error))
        return ""
    change = cut_line(str(reply["change"] or ""), REASON_CHARACTERS) if reply["verdict"] == "change" else ""
    reasons = {question: cut_line(str(reply[name]), REASON_CHARACTERS) for name, question in questions.items()}
    journal.record("plan.critiqued", verdict="change" if change else "keep", change=change, reasons=reasons)
    return change and f"{CRITIQUE_SAYS} {change}"


def _verify(plan: Plan, tools: Mapping[str, Tool], settings: PlanningSettings, done: Collection[str]) -> Verification:
    """`done` has the tools that have waited before. Each does so once in a run, or its effect would never come."""
    steps = plan.steps[: len(plan.steps) - len(plan.latest_steps)]
    ids, held = {step.id for step in plan.steps}, dict[str, str]()
    # Only what is declared a read: a verification must not be an effect itself.
    looks = [t for t in tools.values() if t.effect == "read" and not t.is_hidden and t.name not in _NOT_A_LOOK]
    reads, unverified = [], []
    for step in plan.latest_steps:
        chance, tool = plan.evaluation.chances[step.id] if plan.evaluation else 1, tools[step.tool]
        is_doubtful = settings.verification == "always" or chance < settings.doubt
        if before := next((name for name in dependencies_of(step, ids) if name in held), None):
            held[step.id] = held[before]
        elif is_doubtful and tool.effect != "read" and not tool.is_subtask and step.tool not in done:
            if (look := _about_the_same(step, looks)) is None:
                unverified += [step] if looks and step.requires else []
            elif read := _read_for(step, look, steps, free_id(f"verify_{step.id}", ids)):
                ids.add(read.id)
                steps.append(read)
                reads.append((step, read))
                held[step.id] = HELD.format(step.tool)
        steps.append(step.model_copy(update={"held": held.get(step.id, "")}))
    return Verification(plan.model_copy(update={"steps": steps}), reads, unverified)


def _read_for(effect: Step, tool: Tool, before: list[Step], id: str) -> Step | None:
    """None if the plan has made that read already."""
    args = {name: effect.args[name] for name in tool.parameters["required"]}
    if any(step.tool == tool.name and args.items() <= step.args.items() for step in before):
        return None
    place = effect.model_dump(include=_PLACE)
    return Step(id=id, tool=tool.name, args=args, verifies=effect.tool, on_error="continue", **place)


def _about_the_same(effect: Step, reads: Iterable[Tool]) -> Tool | None:
    """A read that needs only arguments which the effect has, such as get_order(id) before refund_order(id, sum)."""

    def fitness(tool: Tool) -> tuple[int, int]:
        shared = set(spaced(tool.name).split()) & set(spaced(effect.tool).split())
        return len(shared), len(tool.parameters["required"])

    fitting = [tool for tool in reads if set() < set(tool.parameters.get("required", [])) <= set(effect.args)]
    return max(fitting, key=fitness, default=None)
