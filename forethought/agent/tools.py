"""`agent.tools`: what a run can call, where it comes from, and how that is doing."""

import builtins
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from forethought.agent.core import Core
from forethought.config.settings import refuse_to_members
from forethought.errors import InputError
from forethought.state.plan import Effect
from forethought.system.threads import in_thread
from forethought.text.display import did_you_mean

if TYPE_CHECKING:
    from forethought.connections import Scaffold
    from forethought.runtime.services import RunSetup


class ToolInfo(BaseModel):
    name: str
    description: str
    effect: Effect
    builtin: bool
    # The MCP server or API that it comes from, or "context provider".
    origin: str
    parameters: dict[str, Any]
    result_schema: dict[str, Any] | None


class SourceInfo(BaseModel):
    name: str
    kind: str
    tools: int
    # Why it cannot be used just now.
    error: str | None


@dataclass(frozen=True)
class Tools:
    _core: Core

    async def list(self) -> list[ToolInfo]:
        """Starts the MCP servers, which then stay open."""
        tools = (await self._setup()).tools.values()
        shown = [tool if tool.cues is None else replace(tool, origin="context provider") for tool in tools]
        return [ToolInfo.model_validate(tool, from_attributes=True) for tool in shown]

    async def sources(self) -> builtins.list[SourceInfo]:
        """Each MCP server is asked whether it is still there."""
        (await self._core.resources()).catalogue.look_again()
        sources = (await self._setup()).sources
        return [SourceInfo(name=one.name, kind=one.kind, tools=len(one.tools), error=one.error) for one in sources]

    async def prompts(self) -> dict[str, str]:
        """The MCP servers' prompts: how each is written as a request, and what it is for."""
        return {usage: about for source in (await self._setup()).sources for usage, about in source.prompts.items()}

    async def doubts(self) -> dict[str, builtins.list[str]]:
        """Under "policy" and "planning", a sentence for each tool or argument that they name and no tool has."""
        from forethought.safety import unknown_names

        setup = await self._setup()
        return unknown_names(setup.settings, setup.tools)

    async def log_in(self, server: str) -> None:
        """Opens a browser at an MCP server's OAuth page, and stores the tokens."""
        resources = await self._core.resources()
        settings = await in_thread(resources.settings_for, self._core.base)
        refuse_to_members(settings, "log in to an MCP server")
        servers = await in_thread(resources.catalogue.servers, settings, self._core.base)
        entry = servers.get(server, f'No MCP server is called "{server}".{did_you_mean(server, servers)}')
        if isinstance(entry, str):
            raise InputError(entry)
        if entry.command:
            raise InputError(f'The MCP server "{server}" is a program here, and has no login. Give it keys in `env`.')
        await resources.catalogue.log_in(server, entry, settings)

    async def scaffold(self, description: str, folder: str | Path | None = None) -> "Scaffold":
        """Has the model write an MCP server into a new folder, by default in the workspace. It is not run."""
        from forethought.connections import scaffold_server

        resources = await self._core.resources()
        settings = await in_thread(resources.settings_for, self._core.base)
        refuse_to_members(settings, "have an MCP server written")
        parent = Path(folder).resolve() if folder else settings.workspace
        return await scaffold_server(resources.models_outside_a_run(settings), description, parent)

    async def _setup(self) -> "RunSetup":
        return await in_thread((await self._core.resources()).set_up, self._core.base)
