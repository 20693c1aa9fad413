"""Gathers what the planner is told beside the request, and the marks that come with it."""

from collections.abc import Mapping
from dataclasses import dataclass

from forethought.memory.surroundings import describe_named_tables, list_named_folders, named_files, read_guidance
from forethought.safety.policy import Call, judge
from forethought.safety.provenance import Provenance
from forethought.state.recalled import Recalled, Turn
from forethought.state.rules import Policy
from forethought.state.run import Run
from forethought.storage.runs import Runs
from forethought.tools.base import Tool
from forethought.tools.workspace import Workspace

HISTORY_TURNS = 8
TURN_CHARACTERS = 3000


@dataclass(frozen=True)
class Recall:
    runs: Runs
    workspace: Workspace
    tools: Mapping[str, Tool]
    policy: Policy
    provenance: Provenance

    def for_run(self, run: Run) -> Recalled:
        """Blocks: it reads the database and the workspace."""
        turns = self.runs.of_thread(run.thread_id, HISTORY_TURNS, before=run.number)
        turns = [turn for turn in turns if turn.answer and not (turn.halt and turn.halt.kind == "blocked")]
        history = [Turn(request=_cut(turn.recipe.request), answer=_cut(_gist(turn))) for turn in turns]
        marks = {mark for turn in turns for mark in turn.marks}
        guidance = read_guidance(self.workspace, lambda path: self._may("read_file", path))
        if guidance:
            # AGENTS.md is written to be read by agents, so it is not private. It may still be a stranger's.
            marks |= self.provenance.of_files("AGENTS.md") - {"workspace"}
        # A follow-up often leaves the table's name to the turns before it.
        asked = " ".join([run.recipe.request, *(turn.request for turn in reversed(history[-2:]))])
        tables = describe_named_tables(self.workspace, asked, lambda path: self._may("query_table", path))
        folders = list_named_folders(self.workspace, asked, lambda pattern: self._may("list_files", pattern, "pattern"))
        for path in [*tables, *(file for files in folders.values() for file in files)]:
            marks |= self.provenance.of_files(path)
        files = named_files(self.workspace, run.recipe.request, lambda path: self._may("read_file", path))
        return Recalled(
            history=history, guidance=guidance, tables=tables, folders=folders, files=files, marks=sorted(marks)
        )

    def _may(self, name: str, path: str, parameter: str = "path") -> bool:
        """Nothing is shown to the model that a step could not read without asking."""
        tool = self.tools.get(name)
        if tool is None or not tool.builtin:
            return False
        return judge(Call(tool, {parameter: path}, {}), self.policy, self.workspace).action == "allow"


def _cut(text: str) -> str:
    return text if len(text) <= TURN_CHARACTERS else f"{text[:TURN_CHARACTERS]} [... the rest is left out]"


def _gist(turn: Run) -> str:
    """A failed turn's list of errors would draw the next plan back to the calls that failed."""
    answer = turn.answer or ""
    return answer.partition("\n")[0] if turn.status == "failed" else answer
