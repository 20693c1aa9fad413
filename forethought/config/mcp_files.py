"""Reads the MCP config files of Forethought, Claude, Cursor, VS Code and opencode, each as its own program saves it."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from forethought.config.documents import MAX_BYTES, MAX_DEPTH, parse_document, read_text
from forethought.config.mcp import McpServer
from forethought.config.settings import Settings
from forethought.config.sources import read_variables, validated
from forethought.errors import InputError
from forethought.state.references import map_texts

FILE = "mcp.json"
_STRING = r'"(?:\\.|[^"\\])*+"'
# Claude Code keeps much else in its file.
_MOST_BYTES = 10 * MAX_BYTES


class _File(BaseModel):
    mcpServers: dict[str, McpServer]


def split_given(
    given: Mapping[str, Any] | str | Path | Iterable[str | Path] | None,
) -> tuple[dict[str, McpServer], list[str]]:
    """What a program passed: its own servers, or the paths of files."""
    if isinstance(given, Mapping):
        return _checked(given.get("mcpServers", given), "mcp_servers"), []
    return {}, [str(Path(file).resolve()) for file in ([given] if isinstance(given, str | Path) else given or [])]


def read_servers(settings: Settings, given: Iterable[str], with_usual: bool) -> dict[str, McpServer | str]:
    """Those of the home, of a trusted workspace and of the given files. Of two with one name, the later counts.

    In place of an entry that is at fault, or of a usual file that cannot be read, it has the cause.
    """
    usual = [settings.home / FILE, *[settings.workspace / ".forethought" / FILE] * settings.trusted]
    named, servers = list(map(Path, given)), dict[str, McpServer | str]()
    for file in [*filter(Path.is_file, usual if with_usual else []), *named]:
        try:
            document = _read(file)
            entries = _entries_in(document, file, settings.workspace)
        except InputError as error:
            if file in named:
                raise
            document, entries, servers[str(file)] = {}, {}, f"No MCP server of this file was started. {error}"
        for name, entry in entries.items():
            try:
                servers |= _checked({name: _in_our_syntax(entry, document, file, settings)}, str(file))
            except InputError as error:
                servers[name] = f'The MCP server "{name}" was not started. {error}'
    return servers


def _read(file: Path) -> Any:
    text, is_json = read_text(file, _MOST_BYTES), file.suffix.lower() in (".json", ".jsonc", ".code-workspace")
    # Comments, and then commas before a closing bracket. They become blanks, so an error has the right place.
    for extra in (r"//[^\n]*|/\*.*?(?:\*/|\Z)", r",(?=\s*[}\]])") if is_json else ():
        text = re.sub(f"(?s)({_STRING})|{extra}", lambda found: found[1] or re.sub(r"\S", " ", found[0]), text)
    return parse_document(text, str(file), is_json, MAX_DEPTH, _MOST_BYTES)


def _entries_in(document: Any, file: Path, workspace: Path) -> dict[str, Any]:
    usual = (["mcpServers"], ["servers"], ["mcp", "servers"], ["mcp"], ["settings", "mcp", "servers"])
    shared = next((found for path in usual if (found := _at(document, *path)) is not None), None)
    # Claude Code has a project's own servers under its folder.
    own = _at(document, "projects", str(workspace), "mcpServers")
    if shared is None and own is None:
        raise InputError(f'{file} has no "mcpServers". Write {{"mcpServers": {{"NAME": {{"command": "..."}}}}}}.')
    return (shared or {}) | (own or {})


def _at(document: Any, *path: str) -> dict[str, Any] | None:
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else None


def _in_our_syntax(entry: Any, document: dict[str, Any], file: Path, settings: Settings) -> Any:
    """What VS Code would ask the user for is read from a variable, since nobody may be there to ask."""
    inputs = (_at(document, "mcp") or {}).get("inputs") or document.get("inputs")
    defaults = (
        {one.get("id"): one.get("default") for one in inputs if isinstance(one, dict)}
        if isinstance(inputs, list)
        else {}
    )

    def of_vs_code(found: re.Match[str]) -> str:
        variable, default = "INPUT_" + re.sub(r"\W", "_", found[1]).upper(), defaults.get(found[1])
        return f"${{{variable}}}" if default is None or variable in read_variables(settings) else str(default)

    def of_opencode(found: re.Match[str]) -> str:
        return f"${{{found[2]}}}" if found[1] == "env" else read_text(file.parent / Path(found[2]).expanduser()).strip()

    def rewritten(text: str) -> str:
        text = re.sub(r"\$\{input:([^}]+)\}", of_vs_code, text)
        return re.sub(r"(?<!\$)\{(env|file):([^}]+)\}", of_opencode, text) if "mcp" in document else text

    return map_texts(entry, rewritten)


def _checked(entries: Mapping[str, Any], source: str) -> dict[str, McpServer]:
    return validated(_File, {"mcpServers": entries}, source).mcpServers
