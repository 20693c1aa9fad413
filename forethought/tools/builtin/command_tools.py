"""`shell` as a run has it, with the tools that read and stop its background commands."""

import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from forethought.config.settings import Settings
from forethought.config.sources import credential, read_variables
from forethought.errors import ToolError, ToolRefused
from forethought.state.ledger import Entry
from forethought.state.plan import free_id
from forethought.state.references import as_text
from forethought.state.shapes import TEXT, Schema, fields_of, object_of
from forethought.system.threads import in_thread
from forethought.text.display import did_you_mean
from forethought.tools.base import StepContext, Tool
from forethought.tools.builtin.commands import Command, Commands, started_in_background
from forethought.tools.builtin.shell import MARGIN_SECONDS, Options, lost_command, output_of, run_command, until
from forethought.tools.calls import STOP_COMMAND, flag_in, secrets_in

_FILE_TOOLS = ("list_files", "read_file", "search_files", "query_table", "write_file", "edit_file")
_FLAG: Schema = {"type": "boolean", "default": False}
_OUTPUT: dict[str, Schema] = {"exit_code": {"type": ["integer", "null"]}, "stdout": TEXT, "stderr": TEXT}
_SANDBOX = (
    " It runs unasked in a sandbox with no network or secrets. It can write the workspace and /tmp, but not .git,"
    " AGENTS.md and its kin, or existing git-ignored files. Git can only read. Set outside only if it needs more,"
    " since a person must approve that."
)


def with_commands(tools: dict[str, Tool], settings: Settings, auto: bool, commands: Commands) -> dict[str, Tool]:
    if not ((plain := tools.get("shell")) and plain.builtin):
        return tools
    bound = _Bound(settings, commands)
    fields = fields_of(plain.parameters) | {"background": _FLAG} | ({"outside": _FLAG} if auto else {})
    if settings.secrets and not settings.confined:
        variables = ", ".join(f"{name} sets ${secret.variable}" for name, secret in settings.secrets.items())
        names = {"type": "string", "enum": list(settings.secrets)}
        fields["secrets"] = {"type": "array", "items": names, "description": variables}
    about = f"{plain.description} Start a server or a long job with background."
    about += (_SANDBOX + " The network stays off even then." * settings.sandbox) * auto
    gives = object_of(_OUTPUT | {"id": TEXT}, list(_OUTPUT))
    shell = replace(bound.extending(plain), description=about, parameters=object_of(fields, ["command"]))

    waiting = object_of({"id": TEXT, "wait": {"type": "number", "default": 0}}, ["id"])
    reading = "Read what a background command has newly written, after waiting up to wait seconds for it to end."
    later = [
        Tool(free_id("read_output", tools), f"{reading} exit_code is null while it runs.", waiting, bound.read, "read"),
        Tool(free_id(STOP_COMMAND, tools), "Kill a background command.", object_of({"id": TEXT}), bound.stop, "write"),
    ]
    traits: dict[str, Any] = {"builtin": True, "is_hidden": True, "is_due": _has_started_one, "idempotent": True}
    changed = [replace(tool, **traits, source="outside", result_schema=object_of(_OUTPUT)) for tool in later]
    changed += [bound.pausing(tools[name]) for name in _FILE_TOOLS if auto and name in tools and tools[name].builtin]
    return tools | {tool.name: tool for tool in [replace(shell, result_schema=gives), *changed]}


def _has_started_one(rows: Iterable[Entry]) -> bool:
    return any(map(started_in_background, rows))


@dataclass(frozen=True)
class _Bound:
    settings: Settings
    commands: Commands

    async def shell(self, arguments: dict[str, Any], context: StepContext) -> dict[str, Any]:
        own, text = self.commands.of_run(context.run_id), as_text(arguments["command"])
        options = Options(
            check=flag_in(arguments, "check", default=True),
            background=flag_in(arguments, "background"),
            outside=flag_in(arguments, "outside"),
            secrets=await self._values(secrets_in(arguments)),
            masked=await self._passed_before(own.entries),
            withheld=[secret.variable for secret in self.settings.secrets.values()],
        )
        if not (context.auto and options.outside and not options.background):
            return await run_command(context, own, text, options)
        async with self._paused(context):
            return await run_command(context, own, text, options)

    async def read(self, arguments: dict[str, Any], context: StepContext) -> dict[str, Any]:
        command, left = self._command(arguments, context), context.deadline - time.time() - MARGIN_SECONDS
        await until(command.exit_code.done, min(float(arguments.get("wait") or 0), left))
        return output_of(command, context, self.commands.of_run(context.run_id))

    async def stop(self, arguments: dict[str, Any], context: StepContext) -> dict[str, Any]:
        await in_thread((command := self._command(arguments, context)).stop)
        return output_of(command, context, self.commands.of_run(context.run_id))

    def extending(self, tool: Tool) -> Tool:
        return replace(tool, run=lambda arguments, context: tool.run(arguments, replace(context, run_shell=self.shell)))

    def pausing(self, tool: Tool) -> Tool:
        """A file tool is outside the sandbox, so no command may swap a link under it between its check and its work."""

        async def run(arguments: dict[str, Any], context: StepContext) -> Any:
            async with self._paused(context):
                return await tool.run(arguments, context)

        return replace(tool, run=run)

    @asynccontextmanager
    async def _paused(self, context: StepContext) -> AsyncIterator[None]:
        enclosure = self.commands.of_run(context.run_id).enclosure
        try:
            await in_thread(enclosure.pause)
            yield
        finally:
            await in_thread(enclosure.go_on)

    def _command(self, arguments: dict[str, Any], context: StepContext) -> Command:
        own, key = self.commands.of_run(context.run_id), as_text(arguments["id"])
        if key in own.lost:
            own.told.add(key)
            raise ToolError(lost_command(key))
        if key not in own.background:
            hint = did_you_mean(key, own.background)
            raise ToolError(f'This run has no background command "{key}". Those of earlier turns have ended.{hint}')
        return own.background[key]

    async def _values(self, names: list[str]) -> dict[str, str]:
        if names and self.settings.confined:
            raise ToolRefused("The server's secrets are not passed to a member's commands.")
        for name in (name for name in names if name not in self.settings.secrets):
            raise ToolError(f'There is no secret "{name}". Name it under `secrets` in config.yaml.')
        variables = [self.settings.secrets[name].variable for name in names]
        return {variable: await credential(self.settings, variable) for variable in variables}

    async def _passed_before(self, entries: Mapping[str, Entry]) -> list[str]:
        """An earlier command may have left one in a file."""
        names = {name for row in entries.values() if row.tool == "shell" for name in secrets_in(row.args)}
        variables = [secret.variable for name, secret in self.settings.secrets.items() if name in names]
        values = await in_thread(read_variables, self.settings) if variables else {}
        return [values[variable] for variable in variables if variable in values]
