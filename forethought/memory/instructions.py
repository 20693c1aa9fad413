"""Instruction files such as AGENTS.md: the workspace's own, and those of the folders that a run's work touches."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from forethought.config.documents import read_text
from forethought.errors import InputError, ToolError
from forethought.state.ledger import Entry
from forethought.text.decoding import LINE_END
from forethought.text.display import cut
from forethought.text.imports import imports_in
from forethought.tools.workspace import Workspace

NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".goosehints")
# For all the files of one folder, with their imports.
MOST_CHARACTERS = 12_000
MOST_BYTES = 20_000_000
IMPORT_DEPTH = 5
MOST_IMPORTS = 50
# Of a command.
MOST_WORDS = 100
# What is in these was written for the work on another project.
_INSTALLED = frozenset({"node_modules", "site-packages"})

_WORD = re.compile(r""""([^"\n]+)"|'([^'\n]+)'|([^\s"';&|<>()=:]+)""")
_PATH_ARGUMENT = {"list_files": "pattern", "search_files": "glob"}


@dataclass
class Instructions:
    """Those of one folder."""

    # By path from the workspace.
    files: dict[str, str] = field(default_factory=dict)
    # What was left out, for the user.
    problems: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n\n".join(f"From {path}:\n{text}" for path, text in self.files.items())


@dataclass(frozen=True)
class InstructionFiles:
    """Its methods block."""

    workspace: Workspace
    may_read: Callable[[str], bool]

    def of_folder(self, folder: Path, known: Iterable[str] = ()) -> Instructions:
        """A text is given once, so a link or a copy adds nothing. Nor does one of the `known` texts."""
        found, seen, room = Instructions(), {"", *known}, MOST_CHARACTERS
        waiting = [(folder / name, 0) for name in NAMES]
        for file, depth in waiting:
            if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for a long name or a closed folder.)
                continue
            path = os.path.relpath(file, self.workspace.root)
            try:
                whole = self._read(path)
            except (InputError, ToolError) as error:
                found.problems.append(f"Skipped the instructions in {path}: {error}")
                continue
            if (text := cut(whole, MOST_CHARACTERS)) in seen:
                continue
            seen.add(text)
            if len(whole) > room:
                found.problems.append(
                    f"Left out {len(whole) - room:,} characters of {path}: "
                    f"one folder's instructions may have {MOST_CHARACTERS:,}."
                )
            found.files[path], room = cut(whole, room), max(room - len(whole), 0)
            if depth < IMPORT_DEPTH and room:
                beside = file.resolve().parent
                waiting += [(beside / name, depth + 1) for name in imports_in(whole)]
                del waiting[len(NAMES) + MOST_IMPORTS :]
        return found

    def folders_touched(self, rows: Iterable[Entry]) -> list[Path]:
        """The folders below the workspace that these calls named or named something in, outermost first."""
        root, folders = self.workspace.root, set[Path]()
        for path in {path for row in rows for path in _paths_in(row)}:
            with suppress(ToolError):
                inner = self.workspace.resolve(path).relative_to(root)
                folders |= {root / one for one in (inner, *inner.parents) if _INSTALLED.isdisjoint(one.parts)}
        return sorted(filter(os.path.isdir, folders - {root}))

    def _read(self, path: str) -> str:
        real = self.workspace.resolve(path)
        if self.workspace.is_git_file(real) or not self.may_read(path):
            raise ToolError("a step could not read it without asking.")
        try:
            return LINE_END.sub("\n", read_text(real, MOST_BYTES)).strip()
        except InputError as error:
            raise InputError(str(error).replace(str(real), "it")) from None


def names_a_path(row: Entry) -> bool:
    return next(_paths_in(row), None) is not None


def _paths_in(row: Entry) -> Iterator[str]:
    if isinstance(path := row.args.get(_PATH_ARGUMENT.get(row.tool, "path")), str):
        yield path[:1000]
    if row.tool == "shell" and isinstance(command := row.args.get("command"), str):
        yield from ("".join(forms)[:1000] for forms in _WORD.findall(command)[1:MOST_WORDS])
