"""The built-in rules: what is never allowed, which files are the agent's own, and what holds when no rule speaks."""

import glob
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import cache_from_source
from itertools import chain
from pathlib import Path

from forethought.config.documents import read_text
from forethought.config.settings import Settings
from forethought.errors import InputError, ToolError, ToolRefused
from forethought.safety.destructive import destruction_in
from forethought.safety.paths import named_paths, paths_in_line
from forethought.safety.shell_syntax import MAX_CHARACTERS, MAX_PARTS, look_through
from forethought.state.recipe import Recipe
from forethought.state.rules import Rule
from forethought.storage.database import locate
from forethought.system.addresses import address_kind, parse_url
from forethought.tools.calls import STOP_COMMAND, Call, Verdict
from forethought.tools.workspace import Workspace

# Through these a step could approve itself, or have its own words kept as the user's.
_PERSONS_COMMANDS = {
    "trust",
    "keys",
    "migrate",
    "serve",
    "resume",
    "steer",
    "memory",
    "prompts",
    "feedback",
    "tools",
    "recipe",
    "schedule",
    "watch",
    "inbox",
}

_USUAL_FILES = ("policy.y*ml", "config.y*ml", "trusted.json", "mcp.json")
_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl")


def hard_denial(call: Call, workspace: Workspace) -> Verdict | None:
    """A denial that no rule, grant or approval lifts."""
    if _address_kind(call) == "link_local":
        return Verdict("deny", "link-local address", "A link-local address is never fetched: it can hold credentials.")
    return next(chain(_path_denials(call, workspace), _shell_denials(call, workspace)), None)


def _path_denials(call: Call, workspace: Workspace) -> Iterator[Verdict]:
    for path in named_paths(call):
        try:
            places = (workspace.resolve(path), Path(os.path.normpath(workspace.root / path)))
        except ToolRefused as refusal:
            yield Verdict("deny", "outside the workspace", str(refusal))
        except ToolError as error:
            yield Verdict("deny", "unusable path", str(error))
        else:
            if any(map(workspace.is_agent_file, places)):
                yield _about_agent_file(path)
            if call.tool.effect != "read" and any(map(workspace.is_git_file, places)):
                yield Verdict("deny", "git's own files", f"{path} is inside .git. Use a git command.")


def _shell_denials(call: Call, workspace: Workspace) -> Iterator[Verdict]:
    text = call.builtin_text("shell", "command")
    if text is None:
        return
    line = look_through(text)
    if line.too_long:
        limits = f"{MAX_CHARACTERS:,} characters or {MAX_PARTS:,} words and operators"
        yield Verdict("deny", "command too long", f"The command has more than {limits}. Put it in a file.")
    if harm := destruction_in(line):
        yield Verdict("deny", "destructive command", f"This command is never run: it {harm}.")
    for command in line.commands:
        if command.program == "forethought" and _PERSONS_COMMANDS.intersection(command.operands[:1]):
            yield Verdict("deny", "self-approval", f"Only a person may run `forethought {command.operands[0]}`.")
    for word, place in paths_in_line(line, workspace):
        if workspace.is_agent_file(place):
            yield _about_agent_file(word)


def _about_agent_file(path: str) -> Verdict:
    return Verdict("deny", "the agent's own files", f"{path} belongs to the agent's own settings and records.")


def secret_file_in(call: Call, workspace: Workspace) -> str | None:
    """The first secret file that the call names. A search or a table glob passes over such files by itself."""
    if text := call.builtin_text("shell", "command"):
        # In `grep secret notes.md`, the bare word is no file.
        named = paths_in_line(look_through(text), workspace)
        places = [(word, place) for word, place in named if not word.isalpha() or os.path.lexists(place)]
        places += [(found.name, found) for _, place in places for found in _expanded(place)]
    else:
        paths = [] if call.is_builtin("list_files") else named_paths(call)
        places = [(path, place) for path in paths for place in (workspace.root / path, workspace.resolve(path))]
    return next((word for word, place in places if workspace.is_secret_file(place)), None)


def _expanded(place: Path) -> list[Path]:
    """What the shell makes of wildcards in a path's last part."""
    if not any(character in place.name for character in "*?["):
        return []
    # Path.glob would take in dotfiles, which the shell leaves out.
    return [place.parent / name for name in glob.glob(place.name, root_dir=place.parent)]  # noqa: PTH207


def default_verdict(call: Call) -> Verdict:
    if _address_kind(call) == "private":
        return Verdict("ask", "private address", "The address is on this machine or its private network.")
    if call.is_builtin("fetch_url") and (marks := call.plan_marks | call.marks.get("url", frozenset())):
        origin = "untrusted text" if "untrusted" in marks else "the workspace's content"
        return Verdict("ask", "derived address", f"The address derives from {origin}, and a URL can carry data out.")
    if call.tool.is_subtask:
        return Verdict("allow", "sub-tasks are allowed", "Each of its own steps passes the gate.")
    if call.tool.effect == "read":
        return Verdict("allow", "reads are allowed", f"{call.tool.name} only reads.")
    if call.is_builtin(STOP_COMMAND):
        return Verdict("allow", "stopping is allowed", "It ends a command of this run's own.")
    if call.is_builtin("shell"):
        return Verdict("ask", "shell commands ask", "It runs a shell command.")
    if call.tool.effect == "write":
        return Verdict("ask", "writes ask", f"{call.tool.name} changes files or data.")
    return Verdict("ask", "external effects ask", f"{call.tool.name} may act outside the workspace.")


def _address_kind(call: Call) -> str | None:
    text = call.builtin_text("fetch_url", "url") or call.builtin_text("http_request", "url")
    url = parse_url(text) if text else None
    return address_kind(url.host) if url else None


def own_files(settings: Settings, recipe: Recipe) -> frozenset[Path]:
    """Files that were given by their paths, the database, and whatever the usual files are links to. It blocks."""
    database = locate(settings.home, settings.database_url)
    files = [Path(f"{database.resolve()}{end}") for end in ("", "-wal", "-shm")] if isinstance(database, Path) else []
    if isinstance(policy := recipe.settings.get("policy"), str):
        files.append(Path(policy))
    files += map(Path, recipe.mcp_configs)
    for folder in (settings.home, settings.workspace / ".forethought"):
        files += [file for pattern in _USUAL_FILES for file in folder.glob(pattern)]
    return frozenset(file.resolve() for file in files)


def loaded_files(settings: Settings, recipe: Recipe) -> frozenset[Path]:
    """Under auto, the recipes and the code that a run acts on outside the sandbox. It blocks."""
    if not recipe.auto:
        return frozenset()
    named = [recipe.file, *(sub.file for sub in recipe.sub_recipes), *recipe.tool_files]
    return frozenset([*map(Path, filter(None, named)), *_neighbours(recipe), *_scripts(settings, recipe)])


def _scripts(settings: Settings, recipe: Recipe) -> Iterator[Path]:
    """The workspace's programs that the settings name, as the command of an MCP server or a hook does."""
    folders = (settings.home, settings.workspace / ".forethought")
    files = [file for folder in folders for name in ("config.y*ml", "mcp.json") for file in folder.glob(name)]
    texts = [server.command_line for server in recipe.servers]
    for file in (*files, *map(Path, recipe.mcp_configs)):
        with suppress(InputError):
            texts.append(read_text(file))
    for word in set(re.findall(r"[\w./-]{1,200}", re.sub(r"\$\w+", " ", "\n".join(texts)))):
        # The second is for `${workspaceFolder}/server.py`.
        for path in (settings.workspace / word, settings.workspace / word.lstrip("/")):
            is_program = path.suffix in _SCRIPT_SUFFIXES or os.access(path, os.X_OK)
            if is_program and path.is_relative_to(settings.workspace) and os.path.isfile(path):  # noqa: PTH113
                yield path


def _neighbours(recipe: Recipe) -> Iterator[Path]:
    """The modules that tool files have imported from beside them."""
    folders = {Path(file).resolve().parent for file in recipe.tool_files}
    for name, module in list(sys.modules.items()) if folders else []:
        file = Path(str(getattr(module, "__dict__", {}).get("__file__")))
        stems = {folder.joinpath(*name.split(".")) for folder in folders}
        if stem := next((one for one in stems if file in (one.with_suffix(".py"), one / "__init__.py")), None):
            # Python would take its compiled form, or a package of the same name, in its place.
            yield from (file, Path(cache_from_source(str(file))), stem / "__init__.py")


def implied_rules(settings: Settings) -> list[Rule]:
    """The denials that other settings stand for. The model is not shown these tools, but a plan may name them."""
    forbidden = "|".join(settings.planning.forbidden_tools)
    rules = [Rule(action="deny", name="forbidden_tools", tool=forbidden)] if forbidden else []
    return rules + [Rule(action="deny", name="a team's shell needs the sandbox", tool="shell")] * settings.forbids_shell
