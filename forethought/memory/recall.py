"""Gathers what the planner is told beside the request, and the marks that come with it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from forethought.config.personas import load_persona
from forethought.config.settings import Settings
from forethought.events.journal import Journal
from forethought.memory.causes import likely_causes
from forethought.memory.index import BrokenIndex
from forethought.memory.profile import read_profile, standing_text
from forethought.memory.relevant import line_for, relevant
from forethought.memory.search import SHELVES, Search
from forethought.memory.surroundings import describe_named_tables, list_named_folders, read_guidance
from forethought.memory.wording import looks_back, tone_for
from forethought.memory.working import read_past, room_for, was_answered
from forethought.prompts import CHARACTERS_A_TOKEN
from forethought.safety.policy import judge
from forethought.safety.provenance import Provenance
from forethought.state.ledger import Entry
from forethought.state.memories import Memory, Shelf
from forethought.state.plan import Mark
from forethought.state.recalled import Recalled, Turn
from forethought.state.run import Run
from forethought.storage.messages import latest_message
from forethought.storage.runs import Runs
from forethought.text.display import cut
from forethought.tools.base import Tool
from forethought.tools.builtin import builtin_tool
from forethought.tools.calls import Call
from forethought.tools.workspace import Workspace

TURN_CHARACTERS = 4000


@dataclass(frozen=True)
class Recall:
    """Its methods block."""

    search: Search
    settings: Settings
    journal: Journal
    workspace: Workspace
    tools: Mapping[str, Tool]
    provenance: Provenance

    @property
    def summary_tokens(self) -> int:
        return room_for(self.settings).summary // CHARACTERS_A_TOKEN

    def for_run(self, run: Run) -> Recalled:
        memories, request, settings = self.search.memories, run.recipe.request, self.settings
        before = self._runs.of_thread(run.thread_id, 2, run.number) if run.number > 1 else []
        history = [Turn(request=cut(turn.recipe.request, TURN_CHARACTERS)) for turn in filter(was_answered, before)]
        # Shown an old answer, a model gives it again and looks nothing up. It can search past work when it wants to.
        remembered = self.relevant_to(run, request, SHELVES if looks_back(request) else SHELVES[:1])
        persona = load_persona(settings.persona, settings.home) if settings.persona else None
        profile = read_profile(memories.database, memories.user) if settings.memory.has("profile") else {}
        around = self._surroundings(request, history)
        marks = {*around.marks, *run.recipe.marks, *(mark for turn in before for mark in turn.marks)}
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
        past = read_past(memories.database, memories.user, run.thread_id, since, self.settings)
        return past.summary(room_for(self.settings))

    def still_remembered(self, ids: Iterable[int]) -> set[int]:
        return set(self.search.memories.get(ids))

    def causes(self, setbacks: Iterable[Entry]) -> list[Memory]:
        failures = [entry for entry in setbacks if entry.status == "failed" and self.settings.memory.has("causes")]
        if causes := likely_causes(self.search.memories, failures, str(self.settings.workspace)):
            self.journal.record("memory.recalled", memories=[cause.id for cause in causes])
        return causes

    def relevant_to(self, run: Run, text: str, shelves: tuple[Shelf, ...] = SHELVES) -> list[Memory]:
        """Without those of the turns in view."""
        if not self.settings.memory.enabled:
            return []
        # People fork to leave behind what came next.
        left_out = self._runs.of_sources(run.thread_id)
        if run.number > 1:
            latest = latest_message(self.search.memories.database, run.thread_id, run.number)
            left_out |= self._runs.ids_since(run.thread_id, latest.since if latest else 1)
        room, workspace = room_for(self.settings).memories, str(self.settings.workspace)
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
        marks: set[Mark] = set()
        guidance = read_guidance(self.workspace, lambda path: self._allows(builtin_tool("read_file"), {"path": path}))
        if guidance:
            # AGENTS.md is written to be read by agents, so it is not private. It may still be a stranger's.
            marks |= self.provenance.of_files("AGENTS.md") - {"workspace"}
        # A follow-up often leaves the table's name to the turns before it.
        asked = " ".join([request, *(turn.request for turn in reversed(history[-2:]))])
        tables = describe_named_tables(self.workspace, asked, lambda path: self._may("query_table", path))
        folders = list_named_folders(self.workspace, asked, lambda pattern: self._may("list_files", pattern, "pattern"))
        for path in [*tables, *(file for files in folders.values() for file in files)]:
            marks |= self.provenance.of_files(path)
        shown, notes = (
            {path: text for path, (text, _) in tables.items()},
            {path: of for path, (_, of) in tables.items()},
        )
        return Recalled(guidance=guidance, tables=shown, table_notes=notes, folders=folders, marks=sorted(marks))

    def _may(self, name: str, path: str, parameter: str = "path") -> bool:
        """Nothing is shown to the model that a step could not read without asking."""
        tool = self.tools.get(name)
        return tool is not None and tool.builtin and self._allows(tool, {parameter: path})

    def _allows(self, tool: Tool, args: dict[str, str]) -> bool:
        return judge(Call(tool, args, {}), self.settings.policy, self.workspace).action == "allow"
