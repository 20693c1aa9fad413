"""The usual `{"mcpServers": {...}}` file."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, PositiveFloat, field_validator, model_validator

from forethought.config.documents import read_document
from forethought.config.settings import Settings
from forethought.config.sources import validated
from forethought.errors import InputError
from forethought.state.references import map_texts

FILE = "mcp.json"
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class OAuthClient(BaseModel):
    """For a provider that does not register clients by itself."""

    client_id: str | None = Field(None, validation_alias=AliasChoices("clientId", "client_id"))
    client_secret: str | None = Field(None, validation_alias=AliasChoices("clientSecret", "client_secret"))
    scopes: list[str] = []
    callback_port: int | None = Field(None, validation_alias=AliasChoices("callbackPort", "callback_port"))


class McpServer(BaseModel):
    # People share this file between clients, each of which has keys of its own.
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str | None = Field(None, validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    type: Literal["stdio", "http", "sse"] | None = Field(None, validation_alias=AliasChoices("type", "transport"))
    headers: dict[str, str] = {}
    auth: Literal["oauth"] | None = None
    oauth: OAuthClient | None = None
    # Whether its hints that a tool only reads, or is idempotent, are believed.
    trusted: bool = False
    disabled: bool = False
    startup_seconds: PositiveFloat = Field(30, validation_alias=AliasChoices("startupSeconds", "startup_seconds"))

    @field_validator("type", mode="before")
    @classmethod
    def _one_spelling(cls, kind: Any) -> Any:
        return re.sub(r"^streamable[-_]?", "", kind.lower()) if isinstance(kind, str) else kind

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('needs either a "command" or a "url"')
        return self

    def filled(self, variables: Mapping[str, str]) -> "McpServer":
        """With `${NAME}` and `${NAME:-default}` replaced."""

        def value(found: re.Match[str]) -> str:
            if found[1] not in variables and found[2] is None:
                raise InputError(f"The variable {found[1]} is not set.")
            return variables.get(found[1]) or found[2] or ""

        return McpServer.model_validate(map_texts(self.model_dump(), lambda text: _VARIABLE.sub(value, text)))


class _File(BaseModel):
    mcpServers: dict[str, McpServer]


def _entries_in(document: Any, source: str) -> Mapping[str, Any]:
    servers = document.get("mcpServers", document.get("servers")) if isinstance(document, Mapping) else None
    if not isinstance(servers, Mapping):
        raise InputError(f'{source} has no "mcpServers". Write {{"mcpServers": {{"NAME": {{"command": "..."}}}}}}.')
    return servers


def _checked(entries: Mapping[str, Any], source: str) -> dict[str, McpServer]:
    return validated(_File, {"mcpServers": entries}, source).mcpServers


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
            entries = _entries_in(read_document(file), str(file))
        except InputError as error:
            if file in named:
                raise
            entries, servers[str(file)] = {}, f"No MCP server of this file was started. {error}"
        for name, entry in entries.items():
            try:
                servers |= _checked({name: entry}, str(file))
            except InputError as error:
                servers[name] = f'The MCP server "{name}" was not started. {error}'
    return servers
