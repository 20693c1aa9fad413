"""Working memory: a thread's latest turns as they were, and the earlier ones as a summary, within a budget."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import exists, select

from forethought.config.settings import ContextMode, Settings
from forethought.memory.text import cut, one_line
from forethought.prompts import CHARACTERS_A_TOKEN
from forethought.state.plan import Mark
from forethought.state.recalled import Turn
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.storage.runs import Runs
from forethought.storage.summaries import Summary, summaries_of
from forethought.storage.tables import runs

# So many turns must have left the window before a model call is spent on them.
SUMMARISED_AT_ONCE = 6
MOST_BEHIND = 30
GIST_CHARACTERS = 120


class Room(NamedTuple):
    """How many turns are shown whole, and the characters for them, for the summary, and for memories."""

    turns: int
    history: int
    summary: int
    memories: int


_TOKENS: dict[ContextMode, tuple[int, int, int, int]] = {
    "tight": (3, 800, 150, 150),
    "balanced": (8, 4000, 400, 400),
    "full": (20, 12_000, 1000, 1500),
}


def room_for(settings: Settings) -> Room:
    turns, *tokens = _TOKENS[settings.context or "balanced"]
    return Room(turns, *(count * CHARACTERS_A_TOKEN for count in tokens))


@dataclass(frozen=True)
class Window:
    recent: list[Run]
    history: list[Turn]
    # The turns that are in neither `history` nor `written`.
    behind: list[Run]
    written: str
    marks: set[Mark]

    def summary(self, room: Room) -> str:
        """Until the model has summarised them, the turns behind are there as a line each, while there is room."""
        lines: list[str] = []
        for turn in reversed(self.behind):
            line = f"Asked: {one_line(turn.recipe.request, GIST_CHARACTERS)}"
            line += f" Answered: {one_line(gist(turn), GIST_CHARACTERS)}"
            if sum(map(len, [self.written, line, *lines])) + len(lines) + 1 > room.summary:
                break
            lines.insert(0, line)
        return "\n".join(filter(None, [self.written[: room.summary], *lines]))


def read_window(database: Database, user: str, thread_id: str, before: int, settings: Settings) -> Window:
    if before <= 1:
        return Window([], [], [], "", set())
    room, row = room_for(settings), Summary()
    if summarises := settings.memory.has("summaries"):
        with database.read() as connection:
            row = summaries_of(database, user).get(connection, thread_id)
    unsummarised = min(before - 1 - row.last_turn, room.turns + MOST_BEHIND) if summarises else 0
    turns = Runs(database, user).of_thread(thread_id, max(unsummarised, room.turns), before)
    turns = [turn for turn in turns if turn.answer and not (turn.halt and turn.halt.kind == "blocked")]
    history: list[Turn] = []
    left = room.history
    for turn in reversed(turns[-room.turns :]):
        shown = Turn(request=cut(turn.recipe.request, room.history // 4), answer=cut(gist(turn), room.history // 4))
        if (left := left - len(shown.request) - len(shown.answer)) < 0:
            break
        history.insert(0, shown)
    older, recent = turns[: len(turns) - len(history)], turns[len(turns) - len(history) :]
    behind = [turn for turn in older if summarises and turn.number > row.last_turn]
    marks = {*row.marks, *(mark for turn in behind + recent for mark in turn.marks)}
    return Window(recent, history, behind, row.text, marks)


def store_summary(database: Database, user: str, last: Run, text: str, marks: set[Mark]) -> None:
    with database.write() as connection:
        # The thread may have been deleted while the model wrote.
        if connection.scalar(select(exists().where(runs.c.id == last.id))):
            summary = Summary(last_turn=last.number, text=text, marks=sorted(marks))
            summaries_of(database, user).put(connection, last.thread_id, summary)


def gist(turn: Run) -> str:
    """A failed turn's list of errors would draw the next plan back to the calls that failed."""
    answer = turn.answer or ""
    return answer.partition("\n")[0] if turn.status == "failed" else answer
