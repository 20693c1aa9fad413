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
from forethought.memory.search import Search
from forethought.memory.surroundings import describe_named_tables, list_named_folders, named_files, read_guidance
from forethought.memory.wording import tone_for
from forethought.memory.working import Window, read_window, room_for
from forethought.safety.policy import Call, judge
from forethought.safety.provenance import Provenance
from forethought.state.ledger import Entry
from forethought.state.memories import Memory
from forethought.state.plan import Mark
from forethought.state.recalled import Recalled, Turn
from forethought.state.run import Run
from forethought.storage.runs import Runs
from forethought.tools.base import Tool
from forethought.tools.workspace import Workspace


@dataclass(frozen=True)
class Recall:
    """Its methods block."""

    search: Search
    settings: Settings
    journal: Journal
    workspace: Workspace
    tools: Mapping[str, Tool]
    provenance: Provenance

    def for_run(self, run: Run) -> Recalled:
        memories, request, settings = self.search.memories, run.recipe.request, self.settings
        window = read_window(memories.database, memories.user, run.thread_id, run.number, settings)
        remembered = self._remembered(run, window)
        persona = load_persona(settings.persona, settings.home) if settings.persona else None
        profile = read_profile(memories.database, memories.user) if settings.memory.has("profile") else {}
        around = self._surroundings(request, window.history)
        marks = {*around.marks, *window.marks, *run.recipe.marks}
        recalled = {
            "history": window.history,
            "summary": window.summary(room_for(settings)),
            "memories": list(map(line_for, remembered)),
            "standing": standing_text(persona, profile),
            "voice": persona.voice if persona else "",
            "planning_style": persona.planning if persona else "",
            "tone": tone_for(request) if settings.memory.has("tone") and "style" not in profile else "",
            "phase": run.recipe.phase,
            **run.recipe.model_dump(include={"earlier", "earlier_marks"}),
            "marks": sorted({*marks, *(mark for one in remembered for mark in one.marks)}),
        }
        return around.model_copy(update=recalled)

    def with_causes(self, recalled: Recalled, setbacks: Iterable[Entry]) -> Recalled:
        failures = [entry for entry in setbacks if entry.status == "failed" and self.settings.memory.has("causes")]
        if causes := likely_causes(self.search.memories, failures):
            self.journal.record("memory.recalled", memories=[cause.id for cause in causes])
        marks = sorted({*recalled.marks, *(mark for cause in causes for mark in cause.marks)})
        return recalled.model_copy(update={"causes": list(map(line_for, causes)), "marks": marks})

    def _remembered(self, run: Run, window: Window) -> list[Memory]:
        memories, left_out = self.search.memories, {turn.id for turn in window.recent}
        if not self.settings.memory.enabled:
            return []
        if run.number > 1:
            # People fork to leave behind what came next.
            left_out |= Runs(memories.database, memories.user).of_source(run.thread_id)
        try:
            found = relevant(self.search, run.recipe.request, left_out, room_for(self.settings).memories)
        except BrokenIndex as error:
            self.search.notify(str(error))
            self.journal.record("memory.failed", error=str(error))
            return []
        if found:
            self.journal.record("memory.recalled", memories=[memory.id for memory in found])
        return found

    def _surroundings(self, request: str, history: list[Turn]) -> Recalled:
        marks: set[Mark] = set()
        guidance = read_guidance(self.workspace, lambda path: self._may("read_file", path))
        if guidance:
            # AGENTS.md is written to be read by agents, so it is not private. It may still be a stranger's.
            marks |= self.provenance.of_files("AGENTS.md") - {"workspace"}
        # A follow-up often leaves the table's name to the turns before it.
        asked = " ".join([request, *(turn.request for turn in reversed(history[-2:]))])
        tables = describe_named_tables(self.workspace, asked, lambda path: self._may("query_table", path))
        folders = list_named_folders(self.workspace, asked, lambda pattern: self._may("list_files", pattern, "pattern"))
        for path in [*tables, *(file for files in folders.values() for file in files)]:
            marks |= self.provenance.of_files(path)
        files = named_files(self.workspace, request, lambda path: self._may("read_file", path))
        return Recalled(guidance=guidance, tables=tables, folders=folders, files=files, marks=sorted(marks))

    def _may(self, name: str, path: str, parameter: str = "path") -> bool:
        """Nothing is shown to the model that a step could not read without asking."""
        tool = self.tools.get(name)
        if tool is None or not tool.builtin:
            return False
        return judge(Call(tool, {parameter: path}, {}), self.settings.policy, self.workspace).action == "allow"
