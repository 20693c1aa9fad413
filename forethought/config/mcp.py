"""One MCP server's entry in a config file, in the words of any of the usual clients."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, PositiveFloat, field_validator, model_validator

from forethought.config.sources import read_env_file
from forethought.errors import InputError
from forethought.state.references import as_text, map_texts

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+|/)(?::-([^}]*))?\}|\$\{(?:command|config|env|input|workspaceFolder):[^}]*\}")
_TYPES = {"local": "stdio", "remote": None}


class OAuthClient(BaseModel):
    """For a provider that does not register clients by itself."""

    client_id: str | None = Field(None, validation_alias=AliasChoices("clientId", "client_id", "CLIENT_ID"))
    client_secret: str | None = Field(
        None, validation_alias=AliasChoices("clientSecret", "client_secret", "CLIENT_SECRET")
    )
    scopes: list[str] = Field([], validation_alias=AliasChoices("scopes", "scope"))
    callback_port: int | None = Field(None, validation_alias=AliasChoices("callbackPort", "callback_port"))

    @field_validator("scopes", mode="before")
    @classmethod
    def _as_a_list(cls, scopes: Any) -> Any:
        return scopes.split() if isinstance(scopes, str) else scopes


class McpServer(BaseModel):
    # People share this file between clients, each of which has keys of its own.
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = Field({}, validation_alias=AliasChoices("env", "environment"))
    env_file: str | None = Field(None, validation_alias=AliasChoices("envFile", "env_file"))
    cwd: str | None = None
    url: str | None = Field(None, validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    type: Literal["stdio", "http", "sse"] | None = Field(None, validation_alias=AliasChoices("type", "transport"))
    headers: dict[str, str] = {}
    auth: Literal["oauth"] | None = None
    oauth: OAuthClient | None = None
    # The folders that it is told to work in.
    roots: list[str] | None = None
    # Set by `placed`.
    workspace: str = ""
    # Whether its hints that a tool only reads, or is idempotent, are believed.
    trusted: bool = False
    disabled: bool = False
    startup_seconds: PositiveFloat = Field(30, validation_alias=AliasChoices("startupSeconds", "startup_seconds"))

    @model_validator(mode="before")
    @classmethod
    def _from_other_clients(cls, entry: Any) -> Any:
        if not isinstance(entry, Mapping):
            return entry
        entry = dict(entry)
        if isinstance(command := entry.get("command"), list) and command:
            entry |= {"command": command[0], "args": command[1:]}
        if isinstance(entry.get("auth"), dict):
            entry["oauth"] = entry.pop("auth")
        if isinstance(entry.get("oauth"), bool):
            entry["oauth"] = {} if entry["oauth"] else None
        return entry | ({"disabled": True} if entry.get("enabled") is False else {})

    @field_validator("type", mode="before")
    @classmethod
    def _one_spelling(cls, kind: Any) -> Any:
        name = re.sub(r"^streamable[-_]?", "", kind.lower()) if isinstance(kind, str) else None
        return kind if name is None else _TYPES.get(name, name)

    @field_validator("env", mode="before")
    @classmethod
    def _as_texts(cls, env: Any) -> Any:
        return {name: as_text(one) for name, one in env.items() if one is not None} if isinstance(env, dict) else env

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if bool(self.command) == bool(self.url) and not self.disabled:
            raise ValueError('needs either a "command" or a "url"')
        return self

    def filled(self, variables: Mapping[str, str], workspace: Path) -> "McpServer":
        """With `${NAME}`, `${NAME:-default}` and the editors' own variables replaced, and its `envFile` read."""
        places = {"workspaceFolder": workspace, "workspaceRoot": workspace, "workspaceFolderBasename": workspace.name}
        places |= {"userHome": Path.home(), "pathSeparator": os.sep, "/": os.sep}
        known = {"CLAUDE_PROJECT_DIR": str(workspace), **variables, **{name: str(one) for name, one in places.items()}}

        def value(found: re.Match[str]) -> str:
            if not found[1]:
                raise InputError(f"Only an editor knows {found[0]}. Write its value, or a variable such as ${{NAME}}.")
            if found[1] not in known and found[2] is None:
                raise InputError(f"The variable {found[1]} is not set.")
            return known.get(found[1]) or found[2] or ""

        server = McpServer.model_validate(map_texts(self.model_dump(), lambda text: _VARIABLE.sub(value, text)))
        if server.env_file:
            if not (file := workspace / Path(server.env_file).expanduser()).is_file():
                raise InputError(f"Its envFile {file} does not exist.")
            server.env = read_env_file(file, expand=True) | server.env
        return server

    def placed(self, workspace: Path) -> "McpServer":
        """With its folders made absolute."""
        roots = self.roots and [str((workspace / Path(root).expanduser()).resolve()) for root in self.roots]
        return self.model_copy(
            update={"cwd": str(workspace / (self.cwd or "")), "roots": roots, "workspace": str(workspace)}
        )
