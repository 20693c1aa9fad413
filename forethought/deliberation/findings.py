"""What code finds when it holds an answer against the run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from forethought.deliberation.claims import Claims
from forethought.deliberation.effects import EffectDoubts, effect_doubts
from forethought.planning.evidence import evidence_in, says_not_enough, unsupported_claims, unsupported_names
from forethought.state.graph import AgentState
from forethought.state.ledger import Entry
from forethought.state.references import as_text
from forethought.tools.base import Tool


@dataclass(frozen=True)
class Findings:
    # Whether the answer itself says that the results are not enough.
    lacking: bool = False
    # The figures and codes, and the names, that no result holds.
    figures: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    # The sentences that claim an action which no step did.
    claims: list[str] = field(default_factory=list)
    effects: EffectDoubts = field(default_factory=EffectDoubts)


def examine(
    state: AgentState, request: str, instructions: str, tools: Mapping[str, Tool], entries: Mapping[str, Entry]
) -> Findings:
    """Only a model's own words are examined: not a halt's report, a plan file's result, or what phases have checked."""
    answer, plan, recalled = state.answer or "", state.plan, state.recalled
    if state.halt or state.has_given_up or (plan.steps and not plan.round) or plan.strategy == "phases":
        return Findings()
    if plan.round and says_not_enough(answer):
        return Findings(lacking=True)
    before = [[turn.answer for turn in recalled.history], recalled.memories, recalled.summary, recalled.earlier]
    before.append(list(recalled.provided.values()))
    before += [list(recalled.phase.earlier.values())] if recalled.phase else []
    results = as_text([entry.result for entry in entries.values()])
    claims = Claims(request, tools, entries.values(), as_text(before), results).unfounded(answer)
    # What the model has seen in an image is in no result.
    if not plan.round or recalled.images:
        return Findings(claims=claims)
    # A table's first rows were shown for their form. An answer that quotes them has most likely guessed.
    tables = {path: text.partition("\n")[0] for path, text in recalled.tables.items()}
    told = recalled.model_copy(update={"tables": tables, "example": ""}).model_dump_json()
    evidence = evidence_in(entries.values(), request, instructions, told)
    figures, names = unsupported_claims(answer, evidence), unsupported_names(answer, evidence)
    return Findings(False, figures, names, claims, effect_doubts(request, f"{instructions} {told}", tools, entries))
