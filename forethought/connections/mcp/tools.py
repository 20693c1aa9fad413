"""A server's tools and resources, as tools of ours."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

import mcp_types

from forethought.connections.mcp.client import ServerClient
from forethought.connections.mcp.connection import Connection, unless_unknown
from forethought.connections.mcp.hub import Hub
from forethought.connections.mcp.results import contents_of, misfit, result_of
from forethought.errors import ToolError
from forethought.state.shapes import MAY_BE_JSON, TEXT, Schema, fields_of, object_of, types_of, without_null
from forethought.text.display import excerpt, short_text
from forethought.text.words import valid_name
from forethought.tools.base import StepContext, Tool
from forethought.tools.foreign_schemas import as_declared, result_schema, simplified

DESCRIPTION_CHARACTERS = 600
INSTRUCTION_CHARACTERS = 2000


def tools_of(connection: Connection, hub: Hub) -> list[Tool]:
    # One that runs only as a task cannot be called: the client library has no tasks of that kind.
    listed = [one for one in connection.tools if not (one.execution and one.execution.task_support == "required")]
    tools = [tool_of(one, connection, hub) for one in listed]
    tools += _resource_tools(connection, hub) if connection.has_resources else []
    instructions = excerpt(connection.instructions.strip(), INSTRUCTION_CHARACTERS)
    return [replace(tool, instructions=instructions) for tool in tools]


def tool_of(listed: mcp_types.Tool, connection: Connection, hub: Hub) -> Tool:
    hints = listed.annotations if connection.server.trusted else None
    only_reads, idempotent = bool(hints and hints.read_only_hint), bool(hints and hints.idempotent_hint)
    # FastMCP puts a result that is no object under "result", and says so.
    is_wrapped = bool((listed.output_schema or {}).get("x-fastmcp-wrap-result"))
    takes = without_null(simplified(listed.input_schema))
    parameters = {"properties": {}, **(takes or {"additionalProperties": True}), "type": "object"}
    gives = simplified(listed.output_schema or {})

    async def run(arguments: dict[str, Any], context: StepContext) -> Any:
        loop = asyncio.get_running_loop()

        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            # The call may outlive its loop, while it waits for an answer.
            if not loop.is_closed():
                loop.call_soon_threadsafe(context.progress, progress, total, message or "")

        def call(client: ServerClient) -> Awaitable[mcp_types.CallToolResult]:
            return client.call_tool_mcp(listed.name, as_declared(arguments, parameters), on_progress)

        reply = await hub.call(connection, call, context, may_repeat=only_reads or idempotent)
        if not reply.is_error and listed.output_schema and (cause := misfit(reply, listed.output_schema)):
            fault = f'The MCP server "{connection.name}" gave a result that breaks its own schema: {cause}.'
            if only_reads:
                raise ToolError(fault)
            # The effect has happened, so its step is done. No other may build on the result.
            context.cut[""] = fault
            context.remarks.append(fault)
        return await result_of(reply, is_wrapped, context)

    name = valid_name(listed.name)
    return Tool(
        name=name,
        description=short_text(listed.description or listed.title, DESCRIPTION_CHARACTERS),
        parameters=parameters,
        run=run,
        effect="read" if only_reads else "external",
        result_schema=result_schema(_opened(fields_of(gives).get("result", {}) if is_wrapped else gives)),
        idempotent=idempotent,
        source="outside",
        origin=connection.name,
        own_name="" if name == listed.name else listed.name,
    )


def _opened(schema: Schema) -> Schema:
    """A result that is nothing but a text is often JSON. It stays text, and a reference may go into it."""
    if len(fields := fields_of(schema)) == 1:
        return schema | {"properties": {name: _opened(field) for name, field in fields.items()}}
    return schema | {MAY_BE_JSON: True} if types_of(schema) == {"string"} else schema


def _resource_tools(connection: Connection, hub: Hub) -> list[Tool]:
    async def listing(client: ServerClient) -> dict[str, Any]:
        shown = {"uri", "uri_template", "name", "description", "mime_type"}
        listed: dict[str, Callable[[], Awaitable[list[Any]]]] = {
            "resources": client.list_resources,
            "templates": client.list_resource_templates,
        }
        return {
            kind: [one.model_dump(mode="json", include=shown, exclude_none=True) for one in await unless_unknown(ask())]
            for kind, ask in listed.items()
        }

    async def list_all(arguments: dict[str, Any], context: StepContext) -> Any:
        return await hub.call(connection, listing, context, may_repeat=True)

    async def read(arguments: dict[str, Any], context: StepContext) -> Any:
        found = await hub.call(connection, lambda client: client.read_resource(arguments["uri"]), context, True)
        return await contents_of(found, context)

    def named(name: str, description: str, takes: Schema, run: Callable[..., Any]) -> Tool:
        own = valid_name(f"{connection.name}_{name}")
        return Tool(own, description, object_of(takes), run, "read", source="outside", origin=connection.name)

    reading = named("read_resource", f'Read a resource of "{connection.name}" by its URI.', {"uri": TEXT}, read)
    return [
        named("list_resources", f'List the resources of "{connection.name}", and its URI templates.', {}, list_all),
        # A URI can carry anything to the server, as a call's arguments can.
        reading if connection.server.trusted else replace(reading, effect="external", idempotent=True),
    ]
