"""One branch of a thread's transcript, as a run reads it and adds to it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from forethought.state.event import new_id
from forethought.state.ledger import Entry
from forethought.state.plan import Mark, Plan
from forethought.state.run import Run
from forethought.state.transcript import Compaction, Message
from forethought.storage.forgotten import Part, forgotten_requests, forgotten_turns
from forethought.storage.ledger import read_entries_of
from forethought.storage.messages import append_messages, latest_message, read_branch
from forethought.storage.runs import Runs
from forethought.storage.threads import Lease
from forethought.text.display import excerpt

REPORT_CHARACTERS = 2000
FORGOTTEN_TEXT = "[This is no longer shown: it drew on something that the user has had forgotten.]"


class Transcript:
    """What is added is stored only by `save`, so a node that is stopped leaves nothing. `open` blocks."""

    def __init__(self, lease: Lease, run: Run, entries: Mapping[str, Entry]) -> None:
        self.messages: list[Message] = []
        # The ledger of each run in view.
        self.entries: dict[str, Mapping[str, Entry]] = {run.id: entries}
        # The first turn in view.
        self.since = 1
        self.compaction = Compaction()
        self.run = run
        self._lease = lease
        self._unsaved: list[Message] = []
        # What the messages have, so that a round need not read them all: marks, and steps with their runs.
        self._marks: set[Mark] = set()
        self._told: defaultdict[str, set[str]] = defaultdict(set)

    @property
    def head(self) -> str:
        return self.messages[-1].id if self.messages else ""

    @property
    def turn(self) -> list[Message]:
        """This run's own."""
        return [message for message in self.messages if message.run_id == self.run.id and not message.given]

    @property
    def has_begun(self) -> bool:
        return any(message.run_id == self.run.id and not message.given for message in reversed(self.messages))

    @property
    def in_view(self) -> list[Message]:
        return self.messages[bisect_left(self.messages, self.since, key=attrgetter("turn")) :]

    @property
    def marks(self) -> list[Mark]:
        """Those of all that a prompt may hold."""
        rows = chain.from_iterable(entries.values() for entries in self.entries.values())
        return sorted(self._marks.union(chain.from_iterable(map(attrgetter("marks"), rows))))

    def is_at(self, head: str) -> bool:
        return bool(head) and head == self.head and not self._unsaved

    def open(self, head: str) -> None:
        """With no head, as in a fork, it goes on from the last message before this turn."""
        database, run = self._lease.database, self.run
        latest = latest_message(database, run.thread_id, run.number, run.abandoned) if run.number > 1 else None
        head = head or (latest.id if latest else "")
        self.messages, self._unsaved = read_branch(database, run.thread_id, head) if head else [], []
        self._index()
        self.since = self.messages[-1].since if self.messages else 1
        carrier = next((message for message in reversed(self.messages) if message.compaction), None)
        self.compaction = (carrier and carrier.compaction) or Compaction()
        if run.number > 1 and not self.has_begun:
            self._add_earlier_turns(latest.turn if latest else 0)
        missing = {message.run_id for message in self.messages if message.steps} - set(self.entries)
        self.entries |= read_entries_of(database, missing)
        if self.since > 1 or any(message.run_id != run.id for message in self.messages):
            forgotten = forgotten_turns(database, {message.run_id for message in self.messages})
            # Forgetting takes all the turns that follow, so the one that stored a summary speaks for those in it.
            if carrier and carrier.run_id in forgotten:
                self.compaction = _scrubbed(self.compaction, forgotten_requests(database, run.thread_id))
            forgotten.pop(run.id, None)
            self.messages = without_forgotten(self.messages, forgotten, self.entries)
        self._index()
        self.move_on(self.since)

    def add(self, message: Message, run: Run | None = None) -> None:
        run = run or self.run
        place = {"id": new_id(), "parent_id": self.head, "run_id": run.id, "turn": run.number, "since": self.since}
        stored = next((one.compaction for one in reversed(self.messages) if one.compaction), Compaction())
        news = {"compaction": self.compaction} if run is self.run and self.compaction != stored else {}
        self.messages.append(message.model_copy(update=place | news))
        self._unsaved.append(self.messages[-1])
        self._note(self.messages[-1])

    def add_steps(self, plan: Plan, run: Run | None = None) -> None:
        """Tell of the steps that no reply wrote: a plan file's, a learned plan's, phases and code's own."""
        run = run or self.run
        told = self._told[run.id]
        if steps := {step.id: step.alias or step.id for step in plan.steps if step.id not in told}:
            self.add(Message(role="note", text="These steps were planned for the request already.", steps=steps), run)

    def send_back(self, text: str) -> None:
        """Say that nothing of the last round ran. Its calls get these messages, in place of those of their steps."""
        while self.messages[-1].role == "tool":
            self.messages.pop()
        self._index()
        calls = self.messages[-1].calls
        for place, call in enumerate(calls):
            self.add(Message(role="tool", call_id=call.id, text="It has not run." if place else text, is_error=True))
        if not calls:
            self.add(Message(role="note", text=text))

    def move_on(self, since: int) -> None:
        """The turns before that one leave the view."""
        self.since = max(self.since, since)
        if 0 < self.compaction.turn < self.since:
            self.compaction = Compaction()

    def compact(self, compaction: Compaction) -> None:
        """It is stored with the next message."""
        self.compaction = compaction
        self.move_on(compaction.turn)

    def save(self) -> str:
        """Gives the head."""
        if self._unsaved:
            append_messages(self._lease, self._unsaved)
            self._unsaved = []
        return self.head

    def _index(self) -> None:
        self._marks.clear()
        self._told.clear()
        for message in self.messages:
            self._note(message)

    def _note(self, message: Message) -> None:
        self._marks.update(message.marks)
        self._told[message.run_id].update(message.steps)

    def _add_earlier_turns(self, written: int) -> None:
        """A turn that needed no model has no messages yet, and one that was stopped has no ending."""
        run, runs = self.run, Runs(self._lease.database, self._lease.user)
        last = self.messages[-1].turn if self.messages else 0
        for earlier in runs.of_thread(run.thread_id, run.number - max(last, 1), run.number):
            if earlier.id in run.abandoned:
                continue
            is_blocked = earlier.halt is not None and earlier.halt.kind == "blocked"
            if earlier.number > written and not is_blocked:
                self.add(Message(role="user", text=earlier.recipe.request, marks=earlier.marks), earlier)
            elif earlier.number != last:
                # Another branch has it, or its request may be the very text that was blocked.
                continue
            elif is_blocked and self.messages[-1].is_answer:
                self.messages.pop()
            elif self.messages[-1].given and not is_blocked:
                self.add(Message(role="user", text=earlier.recipe.request, marks=earlier.marks), earlier)
            if not self.messages[-1].is_answer:
                self.add_steps(earlier.plan, earlier)
                self.add(Message(role="assistant", **_ending(earlier)), earlier)


def without_forgotten(
    messages: list[Message], forgotten: Mapping[str, Part], entries: Mapping[str, Mapping[str, Entry]]
) -> list[Message]:
    """Such a turn keeps its place and its marks, and still tells which tools ran, so that none is run again blindly."""
    shown: list[Message] = []
    for run_id, group in groupby(messages, lambda message: message.run_id):
        turn = list(group)
        if run_id not in forgotten:
            shown += turn
            continue
        rows, own = entries.get(run_id, {}).values(), [message for message in turn if not message.given] or turn
        steps = ", ".join(dict.fromkeys(f"{row.tool} ({row.status})" for row in rows))
        request = FORGOTTEN_TEXT if forgotten[run_id] == "turn" else own[0].text
        answer = f"{FORGOTTEN_TEXT} Its steps: {steps}." if steps else FORGOTTEN_TEXT
        marks = sorted({mark for message in turn for mark in message.marks})
        place = {"id", "parent_id", "run_id", "turn", "since"}
        shown.append(Message(role="user", text=request, **turn[0].model_dump(include=place)))
        typed = (message for message in turn if message.steering and forgotten[run_id] != "turn")
        shown += [message.model_copy(update={"compaction": None}) for message in typed]
        shown.append(Message(role="assistant", text=answer, marks=marks, **turn[-1].model_dump(include=place)))
    return shown


def _scrubbed(compaction: Compaction, gone: set[int]) -> Compaction:
    """The user's own words stay, but for those turns'."""
    said = [one for one in compaction.said if one.turn not in gone]
    effects = ['The result "effects" lists them.'] if compaction.effects else []
    return compaction.model_copy(update={"summary": FORGOTTEN_TEXT, "said": said, "effects": effects})


def _ending(run: Run) -> dict[str, Any]:
    """A report by code only repeats results that are in view."""
    answer = run.answer or f"The run was {run.status}."
    text = run.halt.message if run.halt else excerpt(answer, REPORT_CHARACTERS) if run.recipe.plan else answer
    return {"text": text, "marks": run.marks}
