"""Gathers the connected tools that a run is offered, and says how each source of them is doing."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TYPE_CHECKING, Literal

from forethought.config.mcp import McpServer
from forethought.config.mcp_files import read_servers
from forethought.config.settings import Settings
from forethought.config.sources import read_variables
from forethought.connections.openapi import calling
from forethought.connections.openapi.store import Operations
from forethought.errors import InputError, ToolError
from forethought.state.recipe import REQUEST_CHARACTERS, Recipe, Server
from forethought.storage.database import Database
from forethought.text.display import short_text
from forethought.text.words import valid_name, with_digest
from forethought.tools.base import Tool

if TYPE_CHECKING:
    from forethought.connections.mcp.connection import Connection
    from forethought.connections.mcp.hub import Hub


@dataclass(frozen=True)
class Source:
    name: str
    kind: Literal["mcp", "openapi", "agents"]
    tools: list[Tool] = field(default_factory=list)
    error: str | None = None
    # Of an MCP server: the tools that it no longer lists, and each prompt's usage with its description.
    withdrawn: list[Tool] = field(default_factory=list)
    prompts: dict[str, str] = field(default_factory=dict)
    # Whether it has said since that its lists have changed.
    has_changed: Callable[[], bool] = lambda: False


class Catalogue:
    """Its methods block, but for `log_in`."""

    def __init__(self, database: Database, given: Mapping[str, McpServer], notify: Callable[[str], None]) -> None:
        self._operations = Operations(database, database.user)
        # A program's own servers may hold keys, so they are not stored with the recipe.
        self.given = given
        self._notify = notify
        self._hub: Hub | None = None
        self._starting = threading.Lock()
        self._told: set[str] = set()

    def sources(self, settings: Settings, recipe: Recipe) -> list[Source]:
        sources = self._connected(self.servers(settings, recipe), settings, "")
        is_connected = recipe.builtins and recipe.connections
        if is_connected:
            for api, approved in groupby(self._operations.approved(), lambda one: one.api):
                tools = [calling.tool_of(one.name, api, one.operation, settings) for one in approved]
                sources.append(Source(api, "openapi", tools))
        if is_connected and settings.agents:
            from forethought.connections.delegation import agent_tools

            sources.append(Source("agents", "agents", agent_tools(settings)))
        errors = {source.error for source in sources if source.error}
        for error in sorted(errors - self._told):
            self._notify(error)
        self._told = errors
        return sources

    def own_sources(self, settings: Settings, recipe: Recipe, scope: str) -> list[Source]:
        """Starts the recipe's servers. No other scope shares them."""
        variables = read_variables(settings)
        servers = {server.name: _as_entry(server, variables, settings) for server in recipe.servers}
        listed = {server.name: server.tools for server in recipe.servers}
        sources = self._connected(servers, settings, scope)
        for source in sources:
            if names := listed[source.name]:
                source.tools[:] = [tool for tool in source.tools if (tool.own_name or tool.name) in names]
            if source.error:
                self._notify(source.error)
        return sources

    def with_prompt(self, settings: Settings, recipe: Recipe) -> Recipe:
        """If its request is a server's prompt as a command, it has that prompt's text in its place."""
        found = re.fullmatch(r"/([^:/\n]+):(\S+)(.*)", recipe.prompt.strip(), re.DOTALL)
        if found is None or (server := self.servers(settings, recipe).get(found[1])) is None:
            return recipe
        if isinstance(server, str):
            raise InputError(server)
        from forethought.connections.mcp.prompts import request_for

        hub = self._started_hub(settings)
        [connection] = hub.connect({found[1]: server}, "", settings.pool)
        if len(text := request_for(connection, hub, found[2], found[3])) > REQUEST_CHARACTERS:
            raise InputError(f'The prompt of the MCP server "{found[1]}" has over {REQUEST_CHARACTERS} characters.')
        marks = [] if server.trusted else ["untrusted"]
        return recipe.model_copy(update={"prompt": text, "title": recipe.prompt.strip(), "marks": marks})

    def end_calls(self, thread_id: str) -> None:
        """Tells each server whose question the thread has left unanswered."""
        if self._hub:
            self._hub.end_calls(thread_id)

    def release(self, scope: str) -> None:
        if self._hub:
            self._hub.release(scope)

    def unapproved(self, names: Collection[str]) -> list[str]:
        """A sentence for each of these that is only a candidate."""
        waiting = [one.name for one in self._operations.all() if one.name in names and one.approved != one.version]
        return [f"{name} is imported, and cannot run until: forethought tools approve {name}" for name in waiting]

    async def log_in(self, name: str, server: McpServer, settings: Settings) -> None:
        hub = self._started_hub(settings)
        try:
            await hub.run(hub.log_in(name, server, self._notify))
        except ToolError as error:
            raise InputError(str(error)) from None

    def servers(self, settings: Settings, recipe: Recipe) -> dict[str, McpServer | str]:
        """Each that is enabled, ready to be started, or else why it cannot be."""
        servers = read_servers(settings, recipe.mcp_configs, with_usual=recipe.builtins and recipe.connections)
        allowed = self.given if recipe.program_tools is None else recipe.program_tools
        servers |= {name: server for name, server in self.given.items() if name in allowed}
        variables = read_variables(settings) if servers else {}

        def ready(name: str, server: McpServer) -> McpServer | str:
            try:
                return server.filled(variables, settings.workspace).placed(settings.workspace)
            except InputError as error:
                return f'The MCP server "{name}" was not started. {error}'

        return {
            name: server if isinstance(server, str) else ready(name, server)
            for name, server in servers.items()
            if isinstance(server, str) or not server.disabled
        }

    def look_again(self) -> None:
        """The next use asks each server that was up, and does not go by what it said a while ago."""
        if self._hub:
            self._hub.look_again()

    def close(self) -> None:
        with self._starting:
            if self._hub:
                self._hub.close()
            self._hub = None

    def _connected(self, servers: Mapping[str, McpServer | str], settings: Settings, scope: str) -> list[Source]:
        if not servers:
            return []
        # The MCP libraries take a second to import.
        from forethought.connections.mcp.prompts import usage_of
        from forethought.connections.mcp.tools import tool_of, tools_of

        def source(one: "Connection") -> Source:
            withdrawn, changes = [tool_of(tool, one, hub) for tool in one.withdrawn.values()], one.listed_after
            prompts = {usage_of(one.name, prompt): short_text(prompt.description, 200) for prompt in one.prompts}
            return Source(
                one.name, "mcp", tools_of(one, hub), one.error, withdrawn, prompts, lambda: one.changes != changes
            )

        hub = self._started_hub(settings)
        ready = {name: one for name, one in servers.items() if isinstance(one, McpServer)}
        return [
            *map(source, hub.connect(ready, scope, settings.pool)),
            *(Source(name, "mcp", error=error) for name, error in servers.items() if isinstance(error, str)),
        ]

    def _started_hub(self, settings: Settings) -> "Hub":
        from forethought.connections.mcp.hub import Hub

        with self._starting:
            self._hub = self._hub or Hub(settings.home)
            return self._hub


def _as_entry(server: Server, variables: Mapping[str, str], settings: Settings) -> McpServer | str:
    """It gets only the secrets that it named, which the person who approved it has seen."""
    if unset := [name for name in server.secrets if name not in variables]:
        return f'The MCP server "{server.name}" was not started. The variable {unset[0]} is not set.'
    secrets = {name: variables[name] for name in server.secrets}

    def filled(text: str) -> str:
        return Server.VARIABLE.sub(lambda found: secrets.get(found[1] or found[2], found[0]), text)

    env = server.env | secrets
    if server.command:
        entry = McpServer(command=server.command[0], args=server.command[1:], env=env, cwd=filled(server.cwd))
        return entry.placed(settings.workspace)
    headers = {name: filled(value) for name, value in server.headers.items()}
    return McpServer(url=filled(server.url), type="http", headers=headers, env=env)


def kept_apart(tools: list[Tool], taken: Collection[str]) -> dict[str, Tool]:
    """A tool keeps its name unless another has it too. It then starts with the name of its origin."""
    uses = Counter([*taken, *(tool.name for tool in tools)])
    named: dict[str, Tool] = {}
    for tool in tools:
        name = tool.name
        if uses[name] > 1:
            name = valid_name(f"{tool.origin}_{tool.name}")
            while name in uses or name in named:
                name = with_digest(name, f"{tool.origin} {name}")
        named[name] = tool if name == tool.name else replace(tool, name=name, own_name=tool.own_name or tool.name)
    return named
