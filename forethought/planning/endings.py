"""How a run ends. The ledger and the limits decide, and never the words of the answer."""

from collections.abc import Mapping

from forethought.planning.phases import is_cut_short
from forethought.state.graph import AgentState
from forethought.state.ledger import Entry
from forethought.state.run import RunStatus


def status_of(state: AgentState, shortfalls: list[Entry], entries: Mapping[str, Entry]) -> RunStatus:
    if state.unmet:
        return state.unmet_status
    if any(entry.status == "denied" for entry in shortfalls):
        return "refused"
    has_phases_left = state.plan.strategy == "phases" and is_cut_short(state.plan, entries)
    return "failed" if shortfalls or state.has_given_up or has_phases_left else "done"
