"""Skills in the open SKILL.md format: finds them in the workspace and the user's folders, and reads their files."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from forethought.config.documents import MAX_BYTES, MAX_DEPTH, parse_document, read_text
from forethought.config.settings import Settings
from forethought.errors import InputError, ToolError, ToolRefused
from forethought.text.decoding import LINE_END
from forethought.text.display import did_you_mean, short_text
from forethought.tools.workspace import Workspace

IN_A_WORKSPACE = (".agents/skills", ".claude/skills")
MOST_SKILLS = 200
# These two are the format's own limits.
NAME_CHARACTERS = 64
DESCRIPTION_CHARACTERS = 1024
# Skills may be sorted into folders.
DEPTH = 3
MOST_FOLDERS = 2000
MOST_FILES_LISTED = 100

_FRONT_MATTER = re.compile(r"(?ms)\A\s*(---[ \t]*\n.*?)^---[ \t]*$")
_FIELD = re.compile(r"(?m)^(name|description|disable-model-invocation):[ \t]*(.*(?:\n(?:[ \t].*)?$)*)")
_NOT_LISTED = ("node_modules", "__pycache__")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    # Its SKILL.md, with symlinks resolved.
    file: Path
    # Whether it comes from one of the user's folders, and not from the workspace's.
    is_users: bool


@dataclass
class Skills:
    """Its methods block."""

    workspace: Workspace
    may_read: Callable[[str], bool]
    by_name: dict[str, Skill] = field(default_factory=dict)
    # What was skipped, for the user.
    problems: list[str] = field(default_factory=list)

    def find(self, settings: Settings) -> None:
        """Of two with one name the workspace's wins, but only if it is trusted."""
        users = [] if settings.confined else [os.path.expanduser(one) for one in settings.skill_folders]  # noqa: PTH111
        own = {file.resolve(): file for folder in users for file in _skill_files(settings.home / folder)}
        local = [file for folder in IN_A_WORKSPACE for file in _skill_files(self.workspace.root / folder)]
        local = [file for file in local if file.resolve() not in own]
        files = [*local, *own.values()] if settings.trusted else [*own.values(), *local]
        for place, file in enumerate(files):
            if len(self.by_name) == MOST_SKILLS:
                self.problems.append(f"Skipped {len(files) - place} skills, past the limit of {MOST_SKILLS}.")
                break
            try:
                self._add(file, file.resolve() in own)
            except (InputError, ToolError) as error:
                self.problems.append(f"Skipped the skill in {self._shown(file.parent)}: {error}")

    def named(self, name: str) -> Skill:
        if name not in self.by_name:
            raise ToolError(f'There is no skill "{name}".{did_you_mean(name, self.by_name)}')
        return self.by_name[name]

    def file_of(self, skill: Skill, path: str) -> Path:
        """The real place of a path in the skill's folder."""
        try:
            real = (skill.file.parent / path).resolve() if path else skill.file
        except (OSError, RuntimeError, ValueError) as error:
            raise ToolError(f"{path!r} is not a usable path: {error}.") from None
        if not real.is_relative_to(skill.file.parent):
            raise ToolRefused(f"{path} is outside the skill's folder.")
        if not os.path.isfile(real):  # noqa: PTH113 (Path.is_file raises for a long name or a closed folder.)
            raise ToolError(f"The skill has no file {path or real.name}.{did_you_mean(path, self._files_in(skill))}")
        self._check_readable(real, path or real.name)
        return real

    def read(self, skill: Skill, real: Path) -> dict[str, Any]:
        """With its SKILL.md come the names of its other files, and the folder that its scripts are run from."""
        try:
            text = _text_of(real)
        except InputError as error:
            raise ToolError(str(error)) from None
        if real != skill.file:
            return {"text": text}
        return {"text": text, "folder": self._shown(real.parent), "files": self._files_in(skill)}

    def _add(self, file: Path, is_users: bool) -> None:
        real = file.resolve() if is_users else self.workspace.resolve(self._shown(file))
        # The folder that it is in is opened to the model.
        if real.name.lower() != "skill.md":
            raise InputError(f"{file.name} is a link to a file of another name. Link to the skill's folder instead.")
        self._check_readable(real, file.name)
        fields = _front_matter(text := _text_of(real))
        name = short_text(str(fields.get("name") or file.parent.name), NAME_CHARACTERS * 2)
        if not (description := short_text(fields.get("description"), DESCRIPTION_CHARACTERS)):
            raise InputError("its front matter needs a description, as text.")
        if len(name) > NAME_CHARACTERS or not name.isprintable() or isinstance(fields.get("name"), dict | list):
            raise InputError(f"its name should be text of at most {NAME_CHARACTERS} characters.")
        if str(fields.get("disable-model-invocation")).lower() in ("true", "yes"):
            return
        first = self.by_name.setdefault(name, Skill(name, description, real, is_users))
        # People copy a skill into the folder of each agent that they use.
        if first.file != real and _text_of(first.file) != text:
            raise InputError(f'the one in {self._shown(first.file.parent)} is named "{name}" too.')

    def _check_readable(self, real: Path, path: str) -> None:
        is_local = real.is_relative_to(self.workspace.root)
        is_guarded = self.workspace.is_secret_file(real) or self.workspace.is_git_file(real)
        if is_guarded or (is_local and not self.may_read(self._shown(real))):
            raise ToolRefused(f"{path} may hold secrets, or the policy guards it.")

    def _files_in(self, skill: Skill) -> list[str]:
        found: list[str] = []
        for folder, inner, names in islice(os.walk(skill.file.parent), MOST_FOLDERS):
            inner[:] = sorted(name for name in inner if not name.startswith(".") and name not in _NOT_LISTED)
            files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
            found += [file.relative_to(skill.file.parent).as_posix() for file in files if file != skill.file]
            if len(found) > MOST_FILES_LISTED:
                return [*found[:MOST_FILES_LISTED], "(and more)"]
        return found

    def _shown(self, path: Path) -> str:
        return str(path.relative_to(self.workspace.root) if path.is_relative_to(self.workspace.root) else path)


def _skill_files(top: Path) -> Iterator[Path]:
    for folder, inner, names in islice(os.walk(top, followlinks=True), MOST_FOLDERS):
        files = [Path(folder, name) for name in sorted(names) if name.lower() == "skill.md"]
        files = list(filter(os.path.isfile, files)) if Path(folder) != top else []
        is_last = files or len(Path(folder).relative_to(top).parts) == DEPTH
        inner[:] = [] if is_last else sorted(n for n in inner if not n.startswith(".") and n not in _NOT_LISTED)
        yield from files[:1]


def _text_of(file: Path) -> str:
    try:
        return LINE_END.sub("\n", read_text(file))
    except InputError as error:
        raise InputError(str(error).replace(str(file), file.name)) from None


def _front_matter(text: str) -> dict[str, Any]:
    if not (found := _FRONT_MATTER.match(text)):
        raise InputError("SKILL.md should begin with its name and description between two --- lines.")
    try:
        fields = parse_document(found[1], "SKILL.md", False, MAX_DEPTH, MAX_BYTES)
    except InputError as fault:
        # Other agents take `description: Use when: ...`, and pass over faults in fields that they do not know.
        lines = [
            f"{name}: {value}" if value[:1] in "\"'|>[{" else f"{name}: >\n {' '.join(value.split())}"
            for name, value in _FIELD.findall(found[1])
        ]
        try:
            fields = parse_document("\n".join(lines), "SKILL.md", False, MAX_DEPTH, MAX_BYTES)
        except InputError:
            raise fault from None
    return fields if isinstance(fields, dict) else {}
