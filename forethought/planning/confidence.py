"""One score for an answer, with its reasons. Each sign moves the log-odds that the answer is right."""

import math
from collections.abc import Iterator, Mapping
from statistics import geometric_mean, mean
from typing import NamedTuple

from forethought.models.reply import Odds
from forethought.planning.judging import Verdict
from forethought.state.graph import AgentState
from forethought.state.ledger import Entry
from forethought.state.recipe import PHASE
from forethought.state.run import Confidence
from forethought.text.display import cut_line

WITH_STEPS, WITHOUT_STEPS = 0.9, 0.6
# The most that a run which fell short can score.
FELL_SHORT = 0.2
# The certainty that neither adds nor takes away. Models differ in it, so it can move the score only so far.
USUAL_CERTAINTY, MOST_BY_CERTAINTY = 0.87, 1


class Sign(NamedTuple):
    weight: float
    reason: str


class Findings(NamedTuple):
    """What code finds when it holds an answer against the run."""

    # The figures and codes that nothing in the conversation holds.
    figures: list[str]
    # The steps that fell short, with nothing done in their place.
    shortfalls: list[Entry]
    # Why an image that the request names was not read.
    unread: list[str]


def certainty_of(odds: Odds) -> float:
    return geometric_mean(max(chance, 1e-9) for _, chance in odds)


def weigh(
    state: AgentState, entries: Mapping[str, Entry], found: Findings, is_met: bool, own: Verdict | None = None
) -> Confidence:
    rows = [row for row in entries.values() if row.is_own and row.key.removesuffix("/fallback") == row.step_id]
    done = [row for row in rows if row.status == "done" and row.tool != "plan"]
    ids = [row.step_id for row in done]
    lost = [row.step_id for row in rows if row.status in ("failed", "denied") and row.step_id not in ids]
    signs = [_footing(done), *_of_evidence(lost, found), *_of_the_model(state, own)]
    score = 1 / (1 + math.exp(-sum(sign.weight for sign in signs)))
    reasons = [sign.reason for sign in signs]
    if not is_met:
        score, reasons = min(score, FELL_SHORT), [*reasons, "The request was not met in full."]
    doubts = [sign.reason for sign in signs if sign.weight < 0] or reasons
    return Confidence(score=round(score, 2), reasons=reasons, steps=ids, doubts=doubts)


def _footing(done: list[Entry]) -> Sign:
    if phases := [(row.result["confidence"], row.key) for row in done if row.tool == PHASE]:
        least, name = min(phases)
        return Sign(_log_odds(least), f'Of its {len(phases)} finished phases, "{name}" is least sure, at {least:.0%}.')
    if done:
        return Sign(_log_odds(WITH_STEPS), f"It rests on {len(done)} finished step{'s' * (len(done) > 1)}.")
    return Sign(_log_odds(WITHOUT_STEPS), "No tool's result stands behind it.")


def _of_evidence(lost: list[str], found: Findings) -> Iterator[Sign]:
    for row in found.shortfalls[:5]:
        outcome = "failed" if row.status == "failed" else "was denied"
        yield Sign(-0.5, f'Step "{row.key}" {outcome}: {cut_line(row.error or "", 300)}')
    if mended := [name for name in lost if all(name != row.step_id for row in found.shortfalls)]:
        yield Sign(-0.5, f"Some steps did not succeed on the way: {', '.join(mended[:5])}.")
    # A figure may be the model's own knowledge, so this cannot make a sound answer unsure.
    if found.figures:
        yield Sign(-0.6, f"No result holds {', '.join(found.figures[:5])}.")
    # A model may describe an image that it has not seen.
    yield from (Sign(-2.6, cause) for cause in found.unread)


def _of_the_model(state: AgentState, own: Verdict | None) -> Iterator[Sign]:
    if state.certainties:
        certainty = mean(state.certainties)
        # In talk there are many ways to say a right thing, so unlikely words tell little.
        bound = MOST_BY_CERTAINTY if state.plan.round else MOST_BY_CERTAINTY / 3
        weight = min(max(_log_odds(certainty) - _log_odds(USUAL_CERTAINTY), -bound), bound)
        yield Sign(weight, f"The model's words had a mean probability of {certainty:.0%}.")
    if own:
        reason = f"The model puts the chance that it is right at {own.chance:.0%}. {cut_line(own.reason, 300)}"
        yield Sign(_log_odds(own.chance) / 2, reason.strip())


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 0.01), 0.99)
    return math.log(chance / (1 - chance))
