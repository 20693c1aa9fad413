"""How a run ends, and what its answer must own up to."""

from collections.abc import Mapping

from forethought.config.deliberation import PlanningSettings
from forethought.deliberation.constraints import required_and_unused
from forethought.deliberation.findings import Findings
from forethought.deliberation.phases import is_cut_short
from forethought.memory.text import sentences
from forethought.planning.excerpts import excerpt
from forethought.planning.intentions import left_to_do
from forethought.state.graph import AgentState
from forethought.state.ledger import Entry
from forethought.state.run import Confidence, RunStatus

UNSURE = "I am unsure of this answer."
NOT_FOUND = "I could not find that out with the tools that I have."


def ending(
    state: AgentState,
    request: str,
    found: Findings,
    setbacks: list[Entry],
    entries: Mapping[str, Entry],
    settings: PlanningSettings,
) -> tuple[RunStatus, str]:
    plan, answer = state.plan, state.answer or ""
    has_phases = plan.strategy == "phases"
    undone = [] if setbacks else sorted({*left_to_do(plan, request), *required_and_unused(settings, entries.values())})
    fell_short = found.lacking or found.claims or state.has_given_up or (has_phases and is_cut_short(plan, entries))
    refused = any(entry.status == "denied" for entry in setbacks)
    status: RunStatus = "refused" if refused else "failed" if setbacks or undone or fell_short else "done"
    for sentence in found.claims:
        answer = answer.replace(sentence, "").strip()
    if found.lacking:
        # "I need more steps" was meant for the planner.
        answer = " ".join([*(part for part in sentences(answer) if "I need " not in part), NOT_FOUND])
    # The model may have covered the hole with an invention. A report by code names its failures itself.
    is_a_models = plan.round and status == "failed" and not (has_phases or state.has_given_up)
    notes = [f'Step "{row.key}" failed: {excerpt(row.error or "", 300)}' for row in setbacks if is_a_models]
    notes += [f"Not done: {tool}." for tool in undone]
    notes += ["My answer told of an action that I could not take, so I have left that out."] * bool(found.claims)
    return state.unmet_status if state.unmet else status, "\n\n".join(filter(None, [answer, *notes, state.unmet]))


def with_doubt(answer: str, confidence: Confidence) -> str:
    return f"{answer}\n\n{UNSURE} {' '.join(confidence.doubts)}".strip()


def without_doubt(answer: str) -> str:
    return answer.rpartition(f"\n\n{UNSURE}")[0] or answer
