"""A world: some tools, the effects that they have had, and the tasks set in it."""

import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from forethought.errors import ToolError
from forethought.evals.cases import Call, Case, Stage
from forethought.evals.scenarios.tasks import Task
from forethought.evals.toolbox import scripted_user, workspace_tools
from forethought.tools.base import Tool
from forethought.tools.builtin.sandbox import sandbox_arguments, sandbox_works
from forethought.tools.functions import DECLARATION
from forethought.tools.workspace import Workspace

T = TypeVar("T")

CHECK_SECONDS = 20


class World:
    """Its tools are the methods marked with `@tool`."""

    tasks: ClassVar[Sequence[Task]]

    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace
        self._effects: list[Call] = []

    def tools(self) -> Sequence[Tool | Callable[..., Any]]:
        return [getattr(self, name) for name, member in vars(type(self)).items() if hasattr(member, DECLARATION)]

    def happen(self, name: str, /, **details: Any) -> None:
        self._effects.append((name, details))

    def effects(self) -> list[Call]:
        return self._effects

    @classmethod
    def case(cls, task: Task) -> Case:
        group, stage = cls.__name__.lower(), partial(cls._stage, task)
        id = f"{group}-{task.name}"
        return Case(id, group, task.kind, task.request, stage, len(task.solution), task.depth, task.user_reply)

    @classmethod
    def _stage(cls, task: Task, workspace: Path) -> Stage:
        world = cls(workspace)
        # Offered for all of the world's tasks, so that its presence gives nothing away.
        asking = [scripted_user(task.user_reply)] if any(other.user_reply for other in cls.tasks) else []
        return Stage([*world.tools(), *asking], lambda outcome: task.judge(outcome, world.effects()))


class FileWorld(World):
    """A folder, worked on with the built-in tools. Each file that ends up changed is an effect."""

    files: ClassVar[Mapping[str, str]]

    def __init__(self, workspace: Path) -> None:
        super().__init__(workspace)
        for name, text in self.files.items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_text(text, encoding="utf-8")

    def tools(self) -> Sequence[Tool]:
        return workspace_tools()

    def effects(self) -> list[Call]:
        paths = {path.relative_to(self.workspace): path for path in self.workspace.rglob("*") if path.is_file()}
        now = {
            name.as_posix(): path.read_text(encoding="utf-8", errors="replace")
            for name, path in paths.items()
            if not {"__pycache__", ".pytest_cache"} & set(name.parts)
        }
        changed: list[Call] = [
            (f"write {name}", {"text": text, "folder": self.workspace})
            for name, text in now.items()
            if text != self.files.get(name)
        ]
        return changed + [(f"delete {name}", {}) for name in self.files if name not in now]


def passes(code: str) -> Callable[[Path], bool]:
    """Whether this Python runs without an error in a folder. It tries inputs that the visible test does not."""

    def check(folder: Path) -> bool:
        sandbox = sandbox_arguments(Workspace(folder, folder.parent / "home")) if sandbox_works() else []
        if sandbox:
            # The sandbox hides /tmp, where this Python may be installed.
            sandbox[-1:] = ["--ro-bind", sys.base_prefix, sys.base_prefix, "--"]
        command = [*sandbox, str(Path(sys.executable).resolve()), "-B", "-X", "pycache_prefix=none", "-c", code]
        try:
            return subprocess.run(command, cwd=folder, capture_output=True, timeout=CHECK_SECONDS).returncode == 0
        except subprocess.TimeoutExpired:
            return False

    return check


def look_up(table: Mapping[str, T], key: str, what: str) -> T:
    for known, value in table.items():
        if known.casefold() == key.strip().casefold():
            return value
    raise ToolError(f"There is no {what} {key!r}.")
