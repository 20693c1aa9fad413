"""Gathers what the planner is told beside the request, and the marks that come with it."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from forethought.config.personas import load_persona
from forethought.context import RunContext
from forethought.memory.causes import likely_causes
from forethought.memory.cues import looks_back, tone_for
from forethought.memory.guidance import Guidance
from forethought.memory.index import BrokenIndex
from forethought.memory.profile import read_profile, standing_text
from forethought.memory.search import SHELVES, Search, line_for, relevant
from forethought.memory.summaries import budget_for, read_older_turns, was_answered
from forethought.memory.workspace_context import describe_named_tables, list_named_folders
from forethought.state.ledger import Entry
from forethought.state.memories import SEARCH_MEMORY, Memory, Shelf
from forethought.state.plan import Mark
from forethought.state.recalled import Recalled, Turn
from forethought.state.run import Run
from forethought.state.shapes import object_of
from forethought.state.transcript import Message
from forethought.storage.memories import Memories
from forethought.storage.messages import latest_message
from forethought.storage.runs import Runs
from forethought.system.threads import in_thread
from forethought.text.display import cut
from forethought.tools.base import StepContext, Tool
from forethought.tools.calls import Call, Verdict

TURN_CHARACTERS = 4000


class Recall:
    """Its methods block."""

    def __init__(
        self, context: RunContext, judge: Callable[[Call], Verdict], marks_of_file: Callable[[str], set[Mark]]
    ) -> None:
        """`judge` gives the policy's verdict on a read."""
        self._context, self._judge, self._marks_of_file = context, judge, marks_of_file
        self.settings, self.journal, self.workspace = context.settings, context.journal, context.workspace
        self.search = Search(Memories(context.lease.database, context.lease.user), self.settings, context.pool.notify)
        self.guidance = Guidance(context, judge, marks_of_file)

    def own_tools(self) -> dict[str, Tool]:
        """The search of memory comes with the built-in tools, unless a recipe has chosen among them."""
        recipe, tools = self._context.recipe, self.guidance.own_tools()
        has_all = recipe.builtins and recipe.builtin_tools is None and recipe.only_tools is None
        if not (has_all and self.settings.memory.enabled) or SEARCH_MEMORY in self._context.tools:
            return tools
        return tools | {SEARCH_MEMORY: _search_tool(partial(self.relevant_to, self._context.run))}

    def for_run(self, run: Run) -> Recalled:
        memories, request, settings = self.search.memories, run.recipe.request, self.settings
        before = self._runs.of_thread(run.thread_id, 2, run.number, run.abandoned) if run.number > 1 else []
        history = [Turn(request=cut(turn.recipe.request, TURN_CHARACTERS)) for turn in filter(was_answered, before)]
        # Shown an old answer, a model gives it again and looks nothing up. It can search past work when it wants to.
        remembered = self.relevant_to(run, request, SHELVES if looks_back(request) else SHELVES[:1])
        persona = load_persona(settings.persona, settings.home) if settings.persona else None
        profile = read_profile(memories.database, memories.user) if settings.memory.has("profile") else {}
        around = self._surroundings(request, history)
        marks = {*around.marks, *run.recipe.marks, *(mark for turn in before for mark in turn.marks)}
        if run.recipe.attachments:
            marks.add("untrusted")
        recalled = {
            "history": history,
            "memories": list(map(line_for, remembered)),
            "memory_ids": [memory.id for memory in remembered],
            "standing": standing_text(persona, profile),
            "planning_style": persona.planning if persona else "",
            "tone": tone_for(request) if settings.memory.has("tone") and "style" not in profile else "",
            "phase": run.recipe.phase,
            **run.recipe.model_dump(include={"earlier", "earlier_marks"}),
            "marks": sorted({*marks, *(mark for one in remembered for mark in one.marks)}),
        }
        return around.model_copy(update=recalled)

    def summary(self, run: Run, since: int) -> str:
        """Of the turns before that one."""
        memories = self.search.memories
        older = read_older_turns(memories.database, memories.user, run, since, self.settings)
        return older.summary(budget_for(self.settings))

    def still_remembered(self, ids: Iterable[int]) -> set[int]:
        return set(self.search.memories.get(ids))

    def note_on(self, rows: Iterable[Entry]) -> Message:
        """The likely causes of those that have failed, for the model."""
        failures = [entry for entry in rows if entry.status == "failed" and self.settings.memory.has("causes")]
        if causes := likely_causes(self.search.memories, failures, str(self.settings.workspace)):
            self.journal.record("memory.recalled", memories=[cause.id for cause in causes])
        memories = {cause.id: f"Likely cause, {line_for(cause)}" for cause in causes}
        return Message(role="note", memories=memories, marks=sorted({mark for one in causes for mark in one.marks}))

    def relevant_to(self, run: Run, text: str, shelves: tuple[Shelf, ...] = SHELVES) -> list[Memory]:
        """Without those of the turns in view."""
        if not self.settings.memory.enabled:
            return []
        # People fork to leave behind what came next.
        left_out = set(run.abandoned) | (set() if self._context.lease.is_new else self._runs.of_sources(run.thread_id))
        if run.number > 1:
            latest = latest_message(self.search.memories.database, run.thread_id, run.number, run.abandoned)
            left_out |= self._runs.ids_since(run.thread_id, latest.since if latest else 1)
        room, workspace = budget_for(self.settings).memories, str(self.settings.workspace)
        try:
            found = relevant(self.search, text, shelves, left_out, workspace, room)
        except BrokenIndex as error:
            self.search.notify(str(error))
            self.journal.record("memory.failed", error=str(error))
            return []
        if found:
            self.journal.record("memory.recalled", memories=[memory.id for memory in found])
        return found

    @property
    def _runs(self) -> Runs:
        return Runs(self.search.memories.database, self.search.memories.user)

    def _surroundings(self, request: str, history: list[Turn]) -> Recalled:
        written = self.guidance.at_start()
        marks = set(written.marks)
        # A follow-up often leaves the table's name to the turns before it.
        asked = " ".join([request, *(turn.request for turn in reversed(history[-2:]))])
        tables = describe_named_tables(self.workspace, asked, lambda path: self._may("query_table", path))
        folders = list_named_folders(self.workspace, asked, lambda pattern: self._may("list_files", pattern, "pattern"))
        for path in [*tables, *(file for files in folders.values() for file in files)]:
            marks |= self._marks_of_file(path)
        shown, notes = (
            {path: text for path, (text, _) in tables.items()},
            {path: of for path, (_, of) in tables.items()},
        )
        found = {"tables": shown, "table_notes": notes, "folders": folders, "marks": sorted(marks)}
        return written.model_copy(update=found)

    def _may(self, name: str, path: str, parameter: str = "path") -> bool:
        """Nothing is shown to the model that a step could not read without asking."""
        tool = self._context.tools.get(name)
        return tool is not None and tool.builtin and self._judge(Call(tool, {parameter: path}, {})).action == "allow"


def _search_tool(find: Callable[[str], list[Memory]]) -> Tool:
    """Its results count as a stranger's, since an earlier answer may hold a stranger's text."""

    async def search(arguments: dict[str, Any], context: StepContext) -> dict[str, list[str]]:
        return {"memories": list(map(line_for, await in_thread(find, arguments["query"])))}

    description = "Search other conversations: what the user said and asked there, and what you answered."
    takes = object_of({"query": {"type": "string"}})
    return Tool(SEARCH_MEMORY, description, takes, search, "read", source="outside", builtin=True)
