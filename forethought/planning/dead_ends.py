"""Leads a small model out of replies that got it nowhere. Shown such a reply, it would write the same again."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from operator import attrgetter

from forethought.models.prompt import Prompt
from forethought.models.structured_output import with_note
from forethought.planning.polling import ASKING, is_pending
from forethought.state.ledger import Entry, outcome_of
from forethought.state.outcomes import ARGUMENT_CHARACTERS, Entries, spell_call
from forethought.state.transcript import Message
from forethought.tools.base import Tool

# With this many among its latest replies, it has lost its way.
MOST_DEAD_ENDS = 3
REPLIES_WATCHED = 10
LOOK_ELSEWHERE = "Another tool must give the right value first."
WIND_UP = "Answer now, and say what is not done."
_GAVE = attrgetter("status", "result", "images", "remarks")


def around_dead_ends(prompt: Prompt, entries: Mapping[str, Entries], tools: Mapping[str, Tool], whole: bool) -> Prompt:
    """A dead end is a reply whose calls each failed, were sent back or gave nothing new.

    Of one that only read, just the failures stay in view. A read is a repeat only if the results are `whole`.
    """
    shown: list[Message] = []
    known: dict[str, Entry] = {}
    # Since the user last wrote: whether each reply was a dead end, and the reads of those since the last that was not.
    dead_ends: list[bool] = []
    reads: list[Entry] = []
    for first, *results in _exchanges(prompt.messages):
        rows = [row for message in (first, *results) for row in _rows(message, entries)]
        if first.role == "user" or first.steering:
            known, dead_ends, reads = {}, [], []
        is_dead_end = all(_is_in_vain(row, known) for row in rows) and (bool(rows) or any(m.is_error for m in results))
        if is_dead_end and len(rows) == len(first.calls) and all(row.effect == "read" for row in rows):
            for failure in dict.fromkeys(_failures(first, results)):
                shown = with_note(replace(prompt, messages=shown), failure).messages
            reads += rows
        else:
            shown += [first, *results]
        if first.calls:
            dead_ends.append(is_dead_end)
            reads = reads if is_dead_end else []
        has_changed = any(row.began_an_effect for row in rows)
        known = known | {row.fingerprint: row for row in rows} if whole and not has_changed else {}
    is_lost = sum(dead_ends[-REPLIES_WATCHED:]) >= MOST_DEAD_ENDS and dead_ends[-1]
    return _with_way_out(replace(prompt, messages=shown), reads, tools, is_lost)


def _with_way_out(prompt: Prompt, reads: list[Entry], tools: Mapping[str, Tool], is_lost: bool) -> Prompt:
    repeated = {row.tool for row in reads if row.status == "done"}
    if is_lost:
        others = {tool.name for tool in prompt.tools if tool.name not in ASKING}
        return with_note(prompt.with_spent(others | repeated), WIND_UP)
    own = {name for name, tool in tools.items() if tool.effect == "read" and not tool.builtin and name not in ASKING}
    failed = Counter(tool for tool, _ in {(row.tool, row.round) for row in reads if row.status == "failed"})
    # A built-in tool's error says how to mend the call, and so must any tool's when there is no other to try.
    if not (own & set(failed) and any(tool.name in own - set(failed) - repeated for tool in prompt.tools)):
        return prompt.with_spent(repeated)
    spent = {name for name in own if failed[name] > 1}
    # Denied the read that it means, the grammar could bend the call into an effect.
    spent |= {tool.name for tool in prompt.tools if spent and not tool.only_reads}
    return with_note(replace(prompt.with_spent(spent | repeated), is_stalled=True), LOOK_ELSEWHERE)


def _exchanges(messages: list[Message]) -> Iterator[list[Message]]:
    """Each message, with the results of its calls."""
    exchange: list[Message] = []
    for message in messages:
        if exchange and message.role != "tool":
            yield exchange
            exchange = []
        exchange.append(message)
    yield exchange


def _rows(message: Message, entries: Mapping[str, Entries]) -> list[Entry]:
    return [row for step in message.steps if (row := outcome_of(entries[message.run_id], step))]


def _failures(reply: Message, results: list[Message]) -> Iterator[str]:
    """From the messages and not the ledger, which has the text that a rule has blocked."""
    for call, result in zip(reply.calls, results, strict=False):
        if result.is_error:
            yield f"{spell_call(call.name, call.args, ARGUMENT_CHARACTERS)} {result.text}"


def _is_in_vain(row: Entry, known: Mapping[str, Entry]) -> bool:
    if row.status == "failed":
        # A command's failure is often just what was to be found out.
        return row.tool != "shell"
    before = known.get(row.fingerprint)
    is_repeat = before is not None and row.status == "done" and _GAVE(before) == _GAVE(row)
    return is_repeat and row.effect == "read" and not is_pending(row)
