"""Has the model reflect on a plan that has passed the check, before any of it runs."""

from collections.abc import Mapping

from forethought.config.deliberation import REFLECTIONS, PlanningSettings
from forethought.errors import UnreadableReply
from forethought.events.journal import Journal
from forethought.models.signatures import signature
from forethought.planning.planner import Approach, Planner, Situation
from forethought.state.outcomes import spell_call
from forethought.state.plan import CRITIQUE_SAYS, Plan
from forethought.state.shapes import Schema, object_of
from forethought.text.display import cut_line
from forethought.tools.base import Tool, has_effect

REASON_CHARACTERS = 400
_TEXT: Schema = {"type": "string"}


def wants_critique(plan: Plan, tools: Mapping[str, Tool], settings: PlanningSettings) -> bool:
    """A plan is doubtful if its scores found an issue and it has an effect."""
    acts = any(has_effect(step, tools) for step in plan.latest_steps)
    is_doubtful = acts and plan.evaluation is not None and bool(plan.evaluation.issues)
    return settings.critique == "always" or (settings.critique == "doubtful" and is_doubtful)


async def critique(planner: Planner, situation: Situation, approach: Approach, journal: Journal) -> str:
    """What to change, as a problem for the replanner, or nothing if the plan is to be kept."""
    plan = situation.plan
    questions = {
        name if name in REFLECTIONS else f"question_{number}": REFLECTIONS.get(name, name)
        for number, name in enumerate(planner.settings.planning.reflections, 1)
    }
    values = {
        "tools": list(map(signature, await planner.specs(approach))),
        "questions": questions,
        "steps": [(step, spell_call(step.tool, step.args, 200)) for step in plan.latest_steps],
        "issues": plan.evaluation.issues if plan.evaluation else [],
    }
    prompt = await planner.aside("critique", situation, **values)
    verdict = {"verdict": {"type": "string", "enum": ["keep", "change"]}, "change": _TEXT}
    try:
        reply = await planner.models.fill(prompt, object_of({**dict.fromkeys(questions, _TEXT), **verdict}))
    except UnreadableReply as error:
        journal.record("plan.critiqued", verdict="keep", change="", reasons={}, error=str(error))
        return ""
    change = cut_line(str(reply["change"] or ""), REASON_CHARACTERS) if reply["verdict"] == "change" else ""
    reasons = {question: cut_line(str(reply[name]), REASON_CHARACTERS) for name, question in questions.items()}
    journal.record("plan.critiqued", verdict="change" if change else "keep", change=change, reasons=reasons)
    return change and f"{CRITIQUE_SAYS} {change}"
