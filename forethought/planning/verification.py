"""Holds a doubtful effect back behind a read. The model then decides with that result in view."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from forethought.config.deliberation import PlanningSettings
from forethought.state.plan import Plan, Step, free_id
from forethought.state.references import dependencies_of
from forethought.text.words import spaced
from forethought.tools.base import Tool

HELD = "It waits for a read that verifies {}. Call it again if it is still right."
_NOT_A_LOOK = ("ask_user", "person_task", "think", "calculate", "query_table")
_PLACE = {"after", "follows", "for_each", "marks", "round"}


@dataclass(frozen=True)
class Verification:
    plan: Plan
    # Each effect that waits, and the read that it waits for.
    reads: list[tuple[Step, Step]] = field(default_factory=list)
    # The effects whose preconditions the model must look up itself, since no read takes their arguments.
    unverified: list[Step] = field(default_factory=list)


def verify(plan: Plan, tools: Mapping[str, Tool], settings: PlanningSettings, done: Collection[str]) -> Verification:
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
