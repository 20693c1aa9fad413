"""How a run has ended, and how far to trust its answer.

The ledger and the limits decide the status, and never the words of the answer. For the score, each signal moves the
log-odds that the answer is right.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from statistics import mean
from typing import NamedTuple

from forethought.errors import RunStopped, UnreadableReply
from forethought.planning.evidence import evidence_in, unsupported_figures
from forethought.planning.phases import is_cut_short
from forethought.planning.planner import Planner
from forethought.state.graph import AgentState
from forethought.state.ledger import Entry
from forethought.state.recipe import PHASE
from forethought.state.references import as_text
from forethought.state.run import Confidence, RunStatus
from forethought.state.shapes import object_of
from forethought.system.threads import in_thread
from forethought.text.display import cut_line

WITH_STEPS, WITHOUT_STEPS = 0.9, 0.6
# Under this score, `estimate: doubtful` asks the model.
DOUBTFUL = 0.8
# The most that a run which fell short can score.
FELL_SHORT = 0.2
# The certainty that neither adds nor takes away. Models differ in it, so it can move the score only so far.
USUAL_CERTAINTY, MOST_BY_CERTAINTY = 0.87, 1

# Where the endpoint gives no log-probabilities, a verdict counts as this sure.
STATED = 0.85
_JUDGEMENT = object_of({"reason": {"type": "string"}, "yes": {"type": "boolean"}})


class Signal(NamedTuple):
    weight: float
    reason: str


class Findings(NamedTuple):
    """What code finds when it holds an answer against the run."""

    # The figures and codes that nothing in the conversation holds.
    figures: list[str]
    # The steps that fell short, with nothing done in their place.
    unresolved: list[Entry]
    # Why an image that the request names was not read.
    unread: list[str]


class Judgement(NamedTuple):
    yes: bool
    reason: str
    # That the right verdict is yes.
    chance: float


class Grader:
    def __init__(self, planner: Planner) -> None:
        self._conversation, self._context = planner.conversation, planner.context

    def unused_tools(self) -> list[str]:
        """Those that the settings require, and that no finished step has called."""
        done = [entry for entry in self._context.entries.values() if entry.status == "done"]
        in_phases = (name for entry in done if entry.tool == PHASE and entry.is_own for name in entry.result["tools"])
        used = {*(entry.tool for entry in done), *in_phases}
        return [name for name in self._context.settings.planning.required_tools if name not in used]

    def status(self, state: AgentState, unresolved: list[Entry]) -> RunStatus:
        if state.unmet:
            return state.unmet_status
        if any(entry.status == "denied" for entry in unresolved):
            return "refused"
        has_phases_left = state.plan.strategy == "phases" and is_cut_short(state.plan, self._context.entries)
        return "failed" if unresolved or state.has_given_up or has_phases_left else "done"

    async def grade(self, state: AgentState, unresolved: list[Entry], is_met: bool) -> tuple[Confidence, Confidence]:
        """The answer's confidence, and what that becomes if the answer is then withheld."""
        context, estimate = self._context, self._context.settings.confidence.estimate
        found = Findings(await self._unsupported(state), unresolved, self._unread_images(state))
        confidence = weigh(state, context.entries, found, is_met)
        is_doubtful = confidence.score < DOUBTFUL and state.plan.round
        is_wanted = estimate == "always" or (estimate == "doubtful" and is_doubtful)
        if is_wanted and is_met and not context.recipe.plan and state.plan.strategy != "phases":
            # The answer is ready, and is not to be lost for the sake of an opinion on it.
            with suppress(RunStopped, UnreadableReply):
                own = await context.recorder.unless_stopped(self.judge(state))
                confidence = weigh(state, context.entries, found, True, own)
        context.journal.record("answer.weighed", score=confidence.score, reasons=confidence.reasons)
        return confidence, weigh(state, context.entries, found, is_met=False)

    async def judge(self, state: AgentState, criterion: str = "") -> Judgement:
        """The model's own word. With no criterion, the question is whether the answer is right and the request met."""
        conversation, models = self._conversation, self._context.models
        await conversation.open(state)
        reply = await conversation.aside("judge", state, _JUDGEMENT, criterion=criterion)
        yes = str(reply["yes"]).lower() in ("true", "yes")
        probabilities = [
            chance for token, chance in models.probabilities.pop("judge", []) if token.strip() in ("true", "false")
        ]
        sure = max(probabilities[-1], 0.5) if probabilities else STATED
        return Judgement(yes, str(reply["reason"] or ""), sure if yes else 1 - sure)

    async def _unsupported(self, state: AgentState) -> list[str]:
        """Only in a model's own words on its steps. What it has seen in an image is in no result."""
        plan, transcript = state.plan, self._conversation.transcript
        if state.halt or state.has_given_up or not plan.round or plan.strategy == "phases" or state.recalled.images:
            return []
        await self._conversation.open(state)
        # This turn's other messages are the model's own words, or quote them.
        earlier = [one for one in transcript.messages if one.role == "user" or one.run_id != state.run_id]
        told = [self._context.settings.instructions, state.recalled.guidance]
        told += [text for one in earlier for text in (one.text, one.context, *one.memories.values())]
        rows = [row for entries in transcript.entries.values() for row in entries.values()]
        return await in_thread(lambda: unsupported_figures(state.answer or "", evidence_in(rows, *told)))

    def _unread_images(self, state: AgentState) -> list[str]:
        """Not those that a step has had to do with, whether it moved them, read them or failed to."""
        handled = as_text([entry.args for entry in self._context.entries.values()])
        unread = state.recalled.unread.items()
        return [cause for name, cause in unread if name in self._context.recipe.request and name not in handled]


def weigh(
    state: AgentState, entries: Mapping[str, Entry], found: Findings, is_met: bool, own: Judgement | None = None
) -> Confidence:
    rows = [row for row in entries.values() if row.is_own and row.key.removesuffix("/fallback") == row.step_id]
    done = [row for row in rows if row.status == "done" and row.tool != "plan"]
    ids = [row.step_id for row in done]
    lost = [row.step_id for row in rows if row.status in ("failed", "denied") and row.step_id not in ids]
    signals = [_footing(done), *_of_evidence(lost, found), *_of_the_model(state, own)]
    score = 1 / (1 + math.exp(-sum(signal.weight for signal in signals)))
    reasons = [signal.reason for signal in signals]
    if not is_met:
        score, reasons = min(score, FELL_SHORT), [*reasons, "The request was not met in full."]
    doubts = [signal.reason for signal in signals if signal.weight < 0] or reasons
    return Confidence(score=round(score, 2), reasons=reasons, steps=ids, doubts=doubts)


def _footing(done: list[Entry]) -> Signal:
    if phases := [(row.result["confidence"], row.key) for row in done if row.tool == PHASE]:
        least, name = min(phases)
        return Signal(
            _log_odds(least), f'Of its {len(phases)} finished phases, "{name}" is least sure, at {least:.0%}.'
        )
    if done:
        return Signal(_log_odds(WITH_STEPS), f"It rests on {len(done)} finished step{'s' * (len(done) > 1)}.")
    return Signal(_log_odds(WITHOUT_STEPS), "No tool's result stands behind it.")


def _of_evidence(lost: list[str], found: Findings) -> Iterator[Signal]:
    for row in found.unresolved[:5]:
        outcome = "failed" if row.status == "failed" else "was denied"
        yield Signal(-0.5, f'Step "{row.key}" {outcome}: {cut_line(row.error or "", 300)}')
    if mended := [name for name in lost if all(name != row.step_id for row in found.unresolved)]:
        yield Signal(-0.5, f"Some steps did not succeed on the way: {', '.join(mended[:5])}.")
    # A figure may be the model's own knowledge, so this cannot make a sound answer unsure.
    if found.figures:
        yield Signal(-0.6, f"No result holds {', '.join(found.figures[:5])}.")
    # A model may describe an image that it has not seen.
    yield from (Signal(-2.6, cause) for cause in found.unread)


def _of_the_model(state: AgentState, own: Judgement | None) -> Iterator[Signal]:
    if state.certainties:
        certainty = mean(state.certainties)
        # In talk there are many ways to say a right thing, so unlikely words tell little.
        bound = MOST_BY_CERTAINTY if state.plan.round else MOST_BY_CERTAINTY / 3
        weight = min(max(_log_odds(certainty) - _log_odds(USUAL_CERTAINTY), -bound), bound)
        yield Signal(weight, f"The model's words had a mean probability of {certainty:.0%}.")
    if own:
        reason = f"The model puts the chance that it is right at {own.chance:.0%}. {cut_line(own.reason, 300)}"
        yield Signal(_log_odds(own.chance) / 2, reason.strip())


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 0.01), 0.99)
    return math.log(chance / (1 - chance))
