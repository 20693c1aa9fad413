"""Tools from a user's Python file, and the set that a run is offered."""

import hashlib
import inspect
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from forethought.errors import InputError
from forethought.tools.base import Tool
from forethought.tools.functions import as_tool, is_langchain_tool


def load_tool_file(path: Path) -> list[Tool]:
    """The file's `TOOLS` list, or else the public functions and LangChain tools that it defines."""
    module = _run_file(path)
    things = getattr(module, "TOOLS", None)
    if things is None:
        public = (thing for name, thing in vars(module).items() if not name.startswith("_"))
        things = list({id(thing): thing for thing in public if _is_tool_of(module, thing)}.values())
        if not things:
            raise InputError(f"{path} defines no tools. Add a public function, or a list named TOOLS.")
    if not isinstance(things, list | tuple):
        raise InputError(f"{path}: TOOLS must be a list of functions or LangChain tools.")
    return [_as_tool_in(path, thing) for thing in things]


def collect_tools(extra: Iterable[Tool], builtins: bool, more_builtins: Iterable[Tool] = ()) -> dict[str, Tool]:
    """Tools by name. A user's tool replaces a built-in one of the same name."""
    from forethought.tools.builtin import builtin_tools

    own: dict[str, Tool] = {}
    for tool in extra:
        if tool.name in own:
            raise InputError(f'Two tools are named "{tool.name}". Rename one, or leave it out.')
        own[tool.name] = tool
    return {tool.name: tool for tool in ([*builtin_tools(), *more_builtins] if builtins else [])} | own


def _run_file(path: Path) -> ModuleType:
    real = path.resolve()
    try:
        source = real.read_bytes()
    except OSError as error:
        raise InputError(f"The tool file {path} cannot be read: {error.strerror}.") from None
    # A name of its own keeps a file called json.py from replacing that module.
    module = ModuleType(f"forethought_tools_{hashlib.sha256(bytes(real)).hexdigest()[:12]}")
    module.__file__ = str(real)
    # Dataclasses and pydantic look a class's module up here.
    sys.modules[module.__name__] = module
    # Like a script, the file may import its neighbours; coming last, they cannot hide an installed package.
    if str(real.parent) not in sys.path:
        sys.path.append(str(real.parent))
    try:
        exec(compile(source, real, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        sys.modules.pop(module.__name__, None)
        raise InputError(_describe_failure(path, real, error)) from error
    return module


def _describe_failure(path: Path, real: Path, error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(real)]
    cause = str(error)
    if isinstance(error, SyntaxError) and not lines:
        lines, cause = [error.lineno], error.msg
    return f"{path}, line {lines[-1] if lines and lines[-1] else 1}: {type(error).__name__}: {cause}"


def _is_tool_of(module: ModuleType, thing: object) -> bool:
    if isinstance(thing, Tool):
        return True
    if is_langchain_tool(thing):
        # One that wraps a function belongs to that function's file; any other was built here.
        wrapped = getattr(thing, "func", None) or getattr(thing, "coroutine", None)
        home = sys.modules.get(getattr(wrapped, "__module__", ""))
        return home is None or home is module or not any(thing is other for other in vars(home).values())
    return callable(thing) and inspect.isfunction(inspect.unwrap(thing)) and thing.__module__ == module.__name__


def _as_tool_in(path: Path, thing: object) -> Tool:
    try:
        return as_tool(thing)
    except InputError as error:
        line = f", line {thing.__code__.co_firstlineno}" if inspect.isfunction(thing) else ""
        raise InputError(f"{path}{line}: {error}") from error
