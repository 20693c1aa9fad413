"""Finds where an answer says that something was done which no step did. The words are English."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from forethought.memory.text import sentences
from forethought.planning.ordering import only_looks
from forethought.planning.wording import orders_in, words
from forethought.state.ledger import Entry
from forethought.tools.base import Tool

# What cannot be done by talking, as writing a poem can.
_OUTWARD = words(
    "send email mail text message notify forward book reserve schedule cancel order buy purchase pay refund transfer "
    "delete post publish upload deploy install restart submit commit push"
)
_ON_FILES = words("write save create edit update fix change move rename remove append")
_COMPOSING = set(words("write draft compose translate rewrite reword proofread pretend"))
_SORTING = set(words("sort rank arrange"))
_SENDING = set(words("send email mail text message forward"))
_IRREGULAR = {"send": "sent", "pay": "paid", "buy": "bought", "write": "wrote|written", "sell": "sold", "set": "set"}

_ADVERBS = r"(?:(?:just|now|also|already|successfully|then) )*"
# "We" is the user's firm, unless the action was ordered.
_ACTIVE = r"\bI(?: have|\Wve)? (?:.{1,120} and )?"
_IN_OTHER_WORDS = rf"\bwe(?: have|\Wve)? |\b(?:(?:has|have) {_ADVERBS}been|was|were|is now|are now) |^"
_HEDGED = re.compile(r"(?i)\?|n\Wt\b|\b(no|not|nothing|never|cannot|unable|failed|if|once|when|would|until)\b")
_QUOTED = re.compile(r'"[^"\n]*"|“[^”\n]*”|`[^`]*`')
_FILE = re.compile(r"\b[\w-]{1,64}\.[a-z]{1,4}\b|\bfile\b")


@dataclass(frozen=True)
class Claims:
    request: str
    tools: Mapping[str, Tool]
    entries: Iterable[Entry]
    # What earlier turns and phases have said, which has passed this check, and what the results say.
    said_before: str
    results: str

    def unfounded(self, answer: str) -> list[str]:
        """The sentences that claim such an action."""
        effects = {name for name, tool in self.tools.items() if not only_looks(tool) and not tool.is_subtask}
        # A tool that this run does not know is a sub-task's own.
        rows = [row for row in self.entries if row.status == "done" and row.effect not in (None, "read")]
        done = {row.tool for row in rows if row.tool in effects or row.tool not in self.tools}
        own = {name for name in effects if not self.tools[name].builtin}
        # Once something has been done, any word may stand for it, but for the verb of a tool that was not called.
        verbs = _verbs(own - done) - {word for name in done for word in words(name)}
        on_files = set() if done else set(_ON_FILES) - verbs
        verbs |= set() if done else set(_OUTWARD)
        if (orders := orders_in(self.request)) & _SORTING:
            # "I have ordered them by size."
            verbs -= {"order"} - orders
        if orders & _COMPOSING - verbs and not _FILE.search(self.request):
            # In a letter that it drafts, "I" is the user. So only what else was ordered can be claimed.
            actions = orders | _SENDING if orders & _SENDING else orders
            verbs, on_files = verbs & actions, on_files & actions - _COMPOSING
        return [sentence for sentence in sentences(answer) if any(self._claimed(sentence, orders, verbs, on_files))]

    def _claimed(self, sentence: str, orders: set[str], verbs: set[str], on_files: set[str]) -> Iterator[str]:
        if _HEDGED.search(text := _QUOTED.sub("", sentence)):
            return
        for verb in verbs | (on_files if _FILE.search(sentence) else set()):
            past = _past(verb)
            if not past.search(text) or past.search(self.request):
                continue
            if verb not in orders and past.search(self.said_before):
                continue
            is_report = verb not in orders or past.search(self.results)
            ways = _ACTIVE if is_report else f"{_ACTIVE}|{_IN_OTHER_WORDS}"
            if re.search(rf"(?i)(?:{ways}){_ADVERBS}{past.pattern}", text):
                yield verb


def _verbs(tools: Iterable[str]) -> set[str]:
    return {verb for name in tools for verb in words(name)[:1]}


def _past(verb: str) -> re.Pattern[str]:
    regular = rf"{verb}{verb[-1:]}?e?d|{verb[:-1]}ied"
    return re.compile(rf"\b(?:{_IRREGULAR.get(verb, regular)})\b", re.IGNORECASE)
