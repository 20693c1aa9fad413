"""The summary of a thread's turns that have left the model's view."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import exists, select

from forethought.config.settings import ContextMode, Settings
from forethought.models.prompt import CHARACTERS_A_TOKEN
from forethought.state.plan import Mark
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.storage.forgotten import forgotten_turns, forgotten_where
from forethought.storage.runs import Runs
from forethought.storage.summaries import Summary, summaries_of
from forethought.storage.tables import events, runs
from forethought.text.display import cut_line

# So many turns must have left the view before a model call is spent on them.
SUMMARISED_AT_ONCE = 6
MOST_BEHIND = 30
GIST_CHARACTERS = 120


class CharacterBudget(NamedTuple):
    """The characters for the summary, and for memories."""

    summary: int
    memories: int


_TOKENS: dict[ContextMode, tuple[int, int]] = {"tight": (150, 150), "balanced": (400, 400), "full": (1000, 1500)}


def budget_for(settings: Settings) -> CharacterBudget:
    return CharacterBudget(*(count * CHARACTERS_A_TOKEN for count in _TOKENS[settings.context or "balanced"]))


@dataclass(frozen=True)
class OlderTurns:
    # The turns that are neither in view nor in `written`.
    behind: list[Run]
    written: str
    marks: set[Mark]

    def summary(self, room: CharacterBudget) -> str:
        """Until the model has summarised them, the turns behind are there as a line each, while there is room."""
        lines: list[str] = []
        for turn in reversed(self.behind):
            line = f"Asked: {cut_line(turn.recipe.request, GIST_CHARACTERS)}"
            line += f" Answered: {cut_line(turn.answer or '', GIST_CHARACTERS)}"
            if sum(map(len, [self.written, line, *lines])) + len(lines) + 1 > room.summary:
                break
            lines.insert(0, line)
        return "\n".join(filter(None, [self.written[: room.summary], *lines]))


def read_older_turns(database: Database, user: str, run: Run, since: int, settings: Settings) -> OlderTurns:
    """`since` is the first turn in view."""
    if since <= 1 or not settings.memory.has("summaries"):
        return OlderTurns([], "", set())
    thread_id = run.thread_id
    with database.read() as connection:
        row = summaries_of(database, user).get(connection, thread_id)
    turns = Runs(database, user).of_thread(thread_id, min(max(since - 1 - row.last_turn, 0), MOST_BEHIND), since)
    forgotten = forgotten_turns(database, [turn.id for turn in turns])
    behind = [turn for turn in turns if was_answered(turn) and turn.id not in {*forgotten, *run.abandoned}]
    return OlderTurns(behind, row.text, {*row.marks, *(mark for turn in behind for mark in turn.marks)})


def was_answered(turn: Run) -> bool:
    return bool(turn.answer) and not (turn.halt and turn.halt.kind == "blocked")


def store_summary(database: Database, user: str, older: OlderTurns, text: str) -> None:
    last = older.behind[-1]
    with database.write() as connection:
        # While the model wrote, the thread may have been deleted, or a turn forgotten with all that followed it.
        is_there = connection.scalar(select(exists().where(runs.c.id == last.id)))
        if is_there and not forgotten_where(connection, events.c.run_id == last.id):
            summary = Summary(last_turn=last.number, text=text, marks=sorted(older.marks))
            summaries_of(database, user).put(connection, last.thread_id, summary)
