"""Makes room in a full context: old results give way to handles, and then old rounds to a summary.

It frees much at a time, so that many of the next prompts begin alike and hit the provider's cache.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from forethought.context import RunContext
from forethought.models.prompt import CHARACTERS_A_TOKEN, render, tokens_in, tokens_of
from forethought.models.tool_calling import in_words
from forethought.models.transcript import Transcript
from forethought.models.view import SMALLEST_RESULT, View, in_brief, in_view, place_of, result_size, within
from forethought.planning.result_reader import EFFECTS, ThreadEffect, effects_of
from forethought.state.outcomes import spell_value
from forethought.state.transcript import Compaction, Message, Said
from forethought.system.threads import in_thread
from forethought.text.display import cut_line, excerpt

# Shares of the room that the request leaves. The latest rounds stay whole.
RECENT_SHARE = 1 / 4
# Where handles alone leave more than this, a model call is spent on a summary.
FULL_SHARE = 0.6
# For each of the summary, the user's words and the effects.
NOTE_SHARE = 1 / 10
# For skills and folders' instructions.
STANDING_SHARE = 1 / 5

MOST_NOTE_TOKENS = 4000
# For the wording of the prompt that asks for a summary.
FRAME_TOKENS = 400
TOKENS_A_WORD = 3
EFFECT_CHARACTERS = 140
# For the words that say what is left out, so that a text which has been cut is not cut again.
GAP_CHARACTERS = 90


class Compactor:
    def __init__(self, context: RunContext, transcript: Transcript, view: View, room: int) -> None:
        self._context, self._transcript, self._view, self._room = context, transcript, view, room

    async def fitted(self, earlier_notes: str) -> list[Message]:
        """The transcript within the room, if it can be. `earlier_notes` are on turns that have left in another way."""
        transcript, view, room = self._transcript, self._view, self._room
        shown = view.shown(transcript.in_view, transcript.compaction, result_size(room))
        if (before := _tokens(shown)) <= room:
            return shown
        old = transcript.compaction
        new, count = await self._compacted(old, earlier_notes)
        transcript.compact(new)
        shown = view.fitted(transcript.in_view, new, room)
        if new != old:
            self._context.journal.record("context.compacted", before=before, after=_tokens(shown), summarised=count)
        return shown

    @cached_property
    def _free(self) -> int:
        request = next(message for message in reversed(self._transcript.messages) if message.role == "user")
        return self._room - _tokens(self._view.each([request], Compaction(), result_size(self._room)))

    @cached_property
    def _note_tokens(self) -> int:
        return max(min(int(self._free * NOTE_SHARE), MOST_NOTE_TOKENS), 50)

    async def _compacted(self, old: Compaction, earlier_notes: str) -> tuple[Compaction, int]:
        """With the number of messages that a new summary stands for."""
        view, room, free, size = self._view, self._room, self._free, result_size(self._room)
        messages = in_view(self._transcript.in_view, old)
        start = _recent_start(messages, list(map(tokens_of, view.each(messages, old, size))), free)
        if not (start := max(start, place_of(old.results_from, messages))):
            return old, 0
        cleared = old.model_copy(update={"results_from": messages[start].id})
        summed = cleared.model_copy(update={"shown_from": messages[start].id, "turn": messages[start].turn})
        kept = {message.id for message in in_view(messages, summed)}
        leaving = [message for message in messages if message.id not in kept]
        freed = _tokens(one for one in view.each(messages, cleared, size) if one.id not in kept)
        left = room - _tokens(view.shown(messages, cleared, size))
        is_worth_it = freed > free * NOTE_SHARE and left < free * (1 - FULL_SHARE)
        if not leaving or not (is_worth_it or _tokens(view.fitted(messages, cleared, room)) > room):
            return cleared, 0
        recent = {(message.turn, step) for message in messages[start:] for step in message.steps}
        effects = await in_thread(effects_of, self._context)
        notes = {
            "summary": await self._summary(leaving, old.summary or earlier_notes),
            "said": self._said(old.said, leaving),
            "standing": self._standing(old.standing, leaving),
            "effects": self._listed([one for one in effects if (one.turn, one.row.step_id) not in recent]),
        }
        return summed.model_copy(update=notes), len(leaving)

    async def _summary(self, leaving: list[Message], notes: str) -> str:
        view, request = self._view, self._cut(self._context.recipe.request, self._note_tokens)
        most = await self._context.models.prompt_tokens()
        part = max(most - self._note_tokens - tokens_in(request) - FRAME_TOKENS, self._note_tokens)
        # The results share what room the rest leaves, though the planner may have seen only their handles.
        spare = part - _tokens(view.each(leaving, Compaction(), 0))
        size = spare * CHARACTERS_A_TOKEN // 2 // max(sum(len(message.steps) for message in leaving), 1)
        shown = map(in_brief, view.each(leaving, Compaction(), size if size > SMALLEST_RESULT else 0))
        plain = in_words([one.model_copy(update={"original": None}) for one in shown])
        told = [one.model_copy(update={"text": self._cut(one.text, part)}) for one in plain]
        for conversation in _in_parts(told, part):
            values = {
                "request": request,
                "notes": view.passed_lines(notes),
                "words": self._note_tokens // TOKENS_A_WORD,
            }
            written = await self._context.models.write(render("planning/compact", conversation=conversation, **values))
            notes = self._cut(written.strip(), self._note_tokens)
        return notes

    def _said(self, old: list[Said], messages: list[Message]) -> list[Said]:
        """The first, which sets a thread's task, and the latest. What falls out here is left to the summary."""
        own = (one for one in messages if one.role == "user" or one.steering)
        new = [Said(turn=one.turn, text=one.text, is_steering=bool(one.steering)) for one in own]
        # A request leaves after what was typed during its turn.
        said = sorted([*old, *new], key=lambda one: (one.turn, one.is_steering))
        said = [one.model_copy(update={"text": self._cut(one.text, self._note_tokens // 2)}) for one in said]
        fitting = _fitting((one.text for one in [*said[:1], *reversed(said[1:])]), self._note_tokens)
        return [*said[:1], *said[len(said) - max(fitting - 1, 0) :]]

    def _standing(self, old: list[str], messages: list[Message]) -> list[str]:
        """The latest that fit. One that is too long by itself keeps its beginning, its end and its handle."""
        view, tokens, texts = self._view, int(self._free * STANDING_SHARE), list(old)
        for message in messages:
            for row in view.standing_in(message):
                whole, handle = view.mask(spell_value(row.result)), f"{message.turn}/{row.key}"
                texts.append(within(whole, max(tokens - 100, 100) * CHARACTERS_A_TOKEN, handle, view.reader))
        latest_first = list(dict.fromkeys(reversed(texts)))
        return latest_first[: _fitting(latest_first, tokens)][::-1]

    def _listed(self, effects: list[ThreadEffect]) -> list[str]:
        """Those in doubt come first to the room, and then the latest. The rest are counted, and can be fetched."""
        lines = [f"{one.label}: {cut_line(self._view.mask(one.call), EFFECT_CHARACTERS)}" for one in effects]
        order = sorted(range(len(effects)), key=lambda place: (effects[place].outcome != "IN DOUBT", -place))
        fitting = _fitting([lines[place] for place in order], self._note_tokens)
        counts = Counter(f"{effects[place].row.tool} ({effects[place].outcome})" for place in order[fitting:])
        rest = cut_line(", ".join(f"{count} of {kind}" for kind, count in counts.most_common()), 500)
        way = f'{self._view.reader}(result="{EFFECTS}", start=0, end=4000)'
        first = [f"Not listed here: {rest}. {way} begins the whole list."] if counts else []
        return [*first, *(lines[place] for place in sorted(order[:fitting]))]

    def _cut(self, text: str, tokens: int) -> str:
        if (needed := tokens_in(text)) <= tokens:
            return text
        # Half a secret is not recognised, so masking comes first.
        return excerpt(self._view.mask(text), max(len(text) * tokens // needed - GAP_CHARACTERS, GAP_CHARACTERS))


def _tokens(messages: Iterable[Message]) -> int:
    return sum(map(tokens_of, messages))


def _recent_start(messages: list[Message], tokens: list[int], room: int) -> int:
    """The place of a request or a round, so that no call is parted from its result."""
    starts = [place for place, message in enumerate(messages) if message.role == "user" or message.calls]
    requests = [place for place in starts if messages[place].role == "user"]
    tokens[requests[-1]] = 0
    after = list(accumulate(reversed(tokens)))[::-1]
    # A round keeps its request.
    for place in set(starts) - set(requests):
        after[place] += tokens[requests[bisect(requests, place) - 1]]
    # "Shorten that" needs the last answer.
    roomy = [place for place in starts[-2:-1] if after[place] <= room / 2 and messages[starts[-1]].role == "user"]
    return min([*(place for place in starts if after[place] <= room * RECENT_SHARE), *roomy, starts[-1]])


def _fitting(texts: Iterable[str], tokens: int) -> int:
    """How many of the first fit."""
    return sum(total <= tokens for total in accumulate(tokens_in(text) + 4 for text in texts))


def _in_parts(messages: Sequence[Message], tokens: int) -> Iterator[list[Message]]:
    """More than one only if they have never been in one prompt, as a host's history or after a change of model."""
    part: list[Message] = []
    used = 0
    for message in messages:
        if part and used + tokens_of(message) > tokens:
            yield part
            part, used = [], 0
        part.append(message)
        used += tokens_of(message) + 3
    yield part
