"""Tells a call that is worth making again, because its result may change."""

import re

from forethought.state.ledger import Entry
from forethought.state.references import map_texts

ASKING = ("ask_user", "person_task")
# A read that takes this long does its own waiting.
WAITING_SECONDS = 5
# These only ever let a run go on. In any other words, `until` waits.
_UNSETTLED = re.compile(r"(?i)\b(pending|running|queued|in.progress|processing|waiting|timed?.?out|not ready)\b")
_STATUS_CHARACTERS = 80


def is_pending(row: Entry) -> bool:
    texts: list[str] = []
    map_texts(row.result, texts.append)
    seconds = (row.ended_at or 0) - (row.started_at or row.ended_at or 0)
    is_slow = row.effect == "read" and row.tool not in ASKING and seconds >= WAITING_SECONDS
    return is_slow or any(len(text) <= _STATUS_CHARACTERS and _UNSETTLED.search(text) for text in texts)
