"""Notices whether a run gets anywhere."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import groupby

from forethought.state.ledger import Entry, fingerprint, outcome_of
from forethought.state.plan import Plan, Step
from forethought.state.references import map_texts
from forethought.tools.base import Tool

# A second try is reasonable.
MOST_ALIKE = 3
# A read that takes this long does its own waiting.
WAITING_SECONDS = 5
# These only ever let a run go on. In any other words, `until` waits.
_UNSETTLED = re.compile(r"(?i)\b(pending|running|queued|in.progress|processing|waiting|timed?.?out|not ready)\b")
_STATUS_CHARACTERS = 80
_PAUSE = re.compile(r"\b(sleep|wait)\b")
_ASKING = ("ask_user", "person_task", "ask-person")


def repeats_in(plan: Plan, entries: Mapping[str, Entry], tools: Mapping[str, Tool]) -> dict[str, int]:
    """For each tool of the latest round: in how many rounds its call has had this outcome, with nothing changed."""
    counts, seen, latest = Counter[str](), set[str](), dict[str, str]()
    for _, group in groupby(plan.steps, lambda step: step.round):
        ran = [(step, row) for step in group if (row := outcome_of(entries, step.id)) and row.status != "skipped"]
        latest = {_outcome(row): row.tool for _, row in ran}
        if any(_waits(step, row) or _changes(row, tools.get(row.tool), seen) for step, row in ran):
            counts.clear()
        counts.update(latest.keys())
        seen.update(latest)
    return {latest[key]: counts[key] for key in sorted(latest, key=counts.__getitem__)}


def has_progressed(plan: Plan, entries: Mapping[str, Entry]) -> bool:
    """Whether a step of the latest round succeeded, or a command failed in a new way, as a test does after a mend."""
    before = {_outcome(row) for row in entries.values() if row.round < plan.round}
    rows = filter(None, (outcome_of(entries, step.id) for step in plan.latest_steps))
    return any(
        row.status == "done" or (row.tool == "shell" and row.started_at and _outcome(row) not in before) for row in rows
    )


def _outcome(row: Entry) -> str:
    # How long a command says that it took is no part of what came of it.
    said = [row.result, row.error]
    said = map_texts(said, lambda text: re.sub(r"\d+\.\d+ ?m?s\b", "", text)) if row.tool == "shell" else said
    return fingerprint(row.tool, {"args": row.args, "said": said})


def _changes(row: Entry, tool: Tool | None, seen: set[str]) -> bool:
    """The user's own effect always does. To write the same file or run the same command again need not."""
    if tool is None or tool.effect == "read":
        return False
    is_new = _outcome(row) not in seen
    return (row.status == "done" and (is_new or not tool.builtin)) or (row.tool == "shell" and is_new)


def _waits(step: Step, row: Entry) -> bool:
    if step.until or row.tool in _ASKING or (row.tool == "shell" and _PAUSE.search(str(row.args.get("command")))):
        return True
    texts: list[str] = []
    map_texts(row.result, texts.append)
    is_slow = row.effect == "read" and (row.ended_at or 0) - (row.started_at or row.ended_at or 0) >= WAITING_SECONDS
    return is_slow or any(len(text) <= _STATUS_CHARACTERS and _UNSETTLED.search(text) for text in texts)
