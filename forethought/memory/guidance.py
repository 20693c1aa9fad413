"""Gives a run what users have written for agents, instruction files and skills, with the marks of that text."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from forethought.context import RunContext
from forethought.memory.instructions import InstructionFiles, Instructions, names_a_path
from forethought.memory.skills import Skill, Skills
from forethought.models.transcript import Transcript
from forethought.models.view import in_view
from forethought.state.event import new_id
from forethought.state.ledger import ASIDE, GIVEN, Entry
from forethought.state.plan import Mark
from forethought.state.recalled import NESTED, READ_SKILL, Recalled
from forethought.state.shapes import TEXT, object_of
from forethought.storage.marks import MarkedFiles
from forethought.system.threads import in_thread
from forethought.tools.base import StepContext, Tool
from forethought.tools.builtin import builtin_tool
from forethought.tools.calls import Call, Verdict


class Guidance:
    def __init__(
        self, context: RunContext, judge: Callable[[Call], Verdict], marks_of_file: Callable[[str], set[Mark]]
    ) -> None:
        self._context, self._judge, self._marks_of_file = context, judge, marks_of_file
        self._files = InstructionFiles(context.workspace, self._may_read)
        self._skills = Skills(context.workspace, self._may_read)
        # The rows whose folders have been looked in.
        self._looked_at: set[str] = set()
        self._told: set[str] = set()

    def own_tools(self) -> dict[str, Tool]:
        """`read_skill` comes with the built-in tools, unless a recipe has chosen others among them. It blocks."""
        recipe = self._context.recipe
        is_chosen = all(names is None or READ_SKILL in names for names in (recipe.builtin_tools, recipe.only_tools))
        if not (recipe.builtins and is_chosen) or READ_SKILL in self._context.tools:
            return {}
        self._skills.find(self._context.settings)
        # With no skills it is still there, for a waiting step whose skill has been deleted.
        return {READ_SKILL: _skill_tool(self._read_skill, is_hidden=not self._skills.by_name)}

    def at_start(self) -> Recalled:
        """The workspace's own instructions, and the list of skills. It blocks."""
        top, tool = self._top, self._context.tools.get(READ_SKILL)
        skills = [
            skill
            for name, skill in self._skills.by_name.items()
            if tool and self._judge(Call(tool, {"name": name}, {})).action != "deny"
        ]
        if not self._context.recipe.parent:
            self._tell([*top.problems, *self._skills.problems])
        marks = self._marks_of(top).union(*(self._marks_of_skill(skill, skill.file) for skill in skills))
        return Recalled(
            guidance=top.files["AGENTS.md"] if list(top.files) == ["AGENTS.md"] else top.text,
            skills={skill.name: skill.description for skill in skills},
            marks=sorted(marks),
        )

    async def nested(self, transcript: Transcript) -> dict[str, str]:
        """The `steps` of a note with the instructions of newly touched folders, unless the model has those in view.

        Each folder's are a row of the ledger, so they are marked, and shown in parts if long, as any result is.
        """
        entries = self._context.entries
        rows = [row for key, row in entries.items() if key not in self._looked_at and row.is_own and row.started_at]
        self._looked_at.update(row.key for row in rows)
        if not any(map(names_a_path, rows)) or not (found := await in_thread(self._rows_for, rows)):
            return {}
        messages = in_view(transcript.in_view, transcript.compaction)
        shown = [transcript.entries[one.run_id].get(key) for one in messages for key in one.steps if NESTED in key]
        new = [
            row
            for row in found
            if row.result not in {*transcript.compaction.standing, *(old.result for old in shown if old)}
        ]
        await self._context.recorder.ledger.save(*new)
        for row in new:
            self._context.journal.record("instructions.shown", files=row.args["files"])
        return {row.key: "" for row in new}

    def _rows_for(self, calls: list[Entry]) -> list[Entry]:
        rows = []
        for folder in self._files.folders_touched(calls):
            found = self._files.of_folder(folder, self._top.files.values())
            self._tell(found.problems)
            if found.files:
                name, key = folder.relative_to(self._context.workspace.root).as_posix(), f"{NESTED}/{new_id()[:8]}"
                said = f"The workspace has instructions for work in {name}/. There they win over those from above it."
                text = f"{said}\n{found.text}".encode(errors="replace").decode()
                files = [path.encode(errors="replace").decode() for path in found.files]
                row = Entry(key=key, step_id=key, round=ASIDE, tool=GIVEN, args={"files": files}, size=len(text))
                rows.append(row.end("done", result=text, marks=sorted(self._marks_of(found))))
        return rows

    @cached_property
    def _top(self) -> Instructions:
        return self._files.of_folder(self._context.workspace.root)

    def _read_skill(self, name: str, path: str) -> tuple[dict[str, Any], set[Mark]]:
        file = self._skills.file_of(skill := self._skills.named(name), path)
        return self._skills.read(skill, file), self._marks_of_skill(skill, file)

    def _marks_of(self, instructions: Instructions) -> set[Mark]:
        """What is written for agents is not private, though a data file that it imports is. Any may be a stranger's."""
        marks = {mark for path in instructions.files for mark in self._marks_of_file(path)}
        return marks - {"workspace"} if all(p.endswith((".md", ".goosehints")) for p in instructions.files) else marks

    def _marks_of_skill(self, skill: Skill, file: Path) -> set[Mark]:
        if not skill.is_users:
            return self._marks_of_file(str(file)) - {"workspace"}
        # A run whose workspace held the user's folder may have written it from a stranger's text.
        marked = MarkedFiles(self._context.lease.database, file.parent, lambda path: False)
        return {"untrusted"} if marked.has(file) else set()

    def _may_read(self, path: str) -> bool:
        """Nothing is shown to the model that a step could not read without asking."""
        return self._judge(Call(builtin_tool("read_file"), {"path": path}, {})).action == "allow"

    def _tell(self, problems: Iterable[str]) -> None:
        for problem in (one.encode(errors="replace").decode() for one in problems):
            if problem not in self._told:
                self._told.add(problem)
                self._context.pool.notify(problem)
                self._context.journal.record("instructions.skipped", reason=problem)


def _skill_tool(read: Callable[[str, str], tuple[dict[str, Any], set[Mark]]], is_hidden: bool) -> Tool:
    async def run(arguments: dict[str, Any], context: StepContext) -> dict[str, Any]:
        result, marks = await in_thread(read, str(arguments["name"]), str(arguments.get("path") or ""))
        context.marks.update(marks)
        return result

    description = "Read a skill's instructions or, with path, another file in its folder."
    takes = object_of({"name": TEXT, "path": TEXT}, ["name"])
    return Tool(READ_SKILL, description, takes, run, "read", builtin=True, is_hidden=is_hidden)
