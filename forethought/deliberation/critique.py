"""Has the model reflect on a plan that has passed the check, before any of it runs."""

from forethought.config.deliberation import REFLECTIONS, PlanningSettings
from forethought.deliberation.situation import Situation
from forethought.errors import UnreadableReply
from forethought.events.journal import Journal
from forethought.memory.text import one_line
from forethought.planning.excerpts import spell_call
from forethought.planning.intentions import effects_of
from forethought.planning.planner import Planner
from forethought.state.plan import Plan
from forethought.state.shapes import Schema, object_of

CRITIQUE_SAYS = "A critique says:"
REASON_CHARACTERS = 400
_TEXT: Schema = {"type": "string"}


def wants_critique(plan: Plan, planner: Planner, settings: PlanningSettings) -> bool:
    """A plan is doubtful if its scores found an issue and it has an effect."""
    has_effect = any(step.tool in effects_of(planner.tools) for step in plan.latest_steps)
    is_doubtful = has_effect and plan.evaluation is not None and bool(plan.evaluation.issues)
    return settings.critique == "always" or (settings.critique == "doubtful" and is_doubtful)


async def critique(planner: Planner, situation: Situation, reflections: list[str], journal: Journal) -> str:
    """What to change, as a problem for the replanner, or nothing if the plan is to be kept."""
    plan = situation.plan
    questions = {
        name if name in REFLECTIONS else f"question_{number}": REFLECTIONS.get(name, name)
        for number, name in enumerate(reflections, 1)
    }
    values = {
        "tools": planner.signatures,
        "questions": questions,
        "steps": [(step, spell_call(step.tool, step.args, 200)) for step in plan.latest_steps],
        "is_open": plan.open,
        "issues": plan.evaluation.issues if plan.evaluation else [],
    }
    prompt = await planner.prompt("critique", situation.request, situation.recalled, plan, **values)
    verdict = {"verdict": {"type": "string", "enum": ["keep", "change"]}, "change": _TEXT}
    try:
        reply = await planner.models.fill(prompt, object_of({**dict.fromkeys(questions, _TEXT), **verdict}))
    except UnreadableReply as error:
        journal.record("plan.critiqued", verdict="keep", change="", reasons={}, error=str(error))
        return ""
    change = one_line(str(reply["change"] or ""), REASON_CHARACTERS) if reply["verdict"] == "change" else ""
    reasons = {question: one_line(str(reply[name]), REASON_CHARACTERS) for name, question in questions.items()}
    journal.record("plan.critiqued", verdict="change" if change else "keep", change=change, reasons=reasons)
    return change and f"{CRITIQUE_SAYS} {change}"
