"""A server's tools, as tools of ours."""

import json
from contextlib import suppress
from typing import Any

import mcp_types

from forethought.connections.mcp.connection import Connection
from forethought.connections.mcp.hub import Hub
from forethought.errors import ToolError
from forethought.state.references import as_text
from forethought.state.shapes import fields_of, without_null
from forethought.text.display import short_text
from forethought.text.words import valid_name
from forethought.tools.base import StepContext, Tool
from forethought.tools.foreign_schemas import as_declared, result_schema, simplified

DESCRIPTION_CHARACTERS = 600
ERROR_CHARACTERS = 2000


def tool_of(listed: mcp_types.Tool, connection: Connection, hub: Hub) -> Tool:
    hints = listed.annotations if connection.server.trusted else None
    # FastMCP puts a result that is no object under "result", and says so.
    is_wrapped = bool((listed.output_schema or {}).get("x-fastmcp-wrap-result"))
    takes = without_null(simplified(listed.input_schema))
    parameters = {"properties": {}, **(takes or {"additionalProperties": True}), "type": "object"}
    gives = simplified(listed.output_schema or {})

    async def run(arguments: dict[str, Any], context: StepContext) -> Any:
        reply = await hub.run(hub.call(connection, listed.name, as_declared(arguments, parameters)))
        if reply.is_error:
            said = _content(reply) or reply.structured_content or "The tool failed, and did not say why."
            raise ToolError(as_text(said)[:ERROR_CHARACTERS])
        if reply.structured_content is None:
            return _content(reply)
        return reply.structured_content.get("result") if is_wrapped else reply.structured_content

    name = valid_name(listed.name)
    return Tool(
        name=name,
        description=short_text(listed.description or listed.title, DESCRIPTION_CHARACTERS),
        parameters=parameters,
        run=run,
        effect="read" if hints and hints.read_only_hint else "external",
        result_schema=result_schema(fields_of(gives).get("result", {}) if is_wrapped else gives),
        idempotent=bool(hints and hints.idempotent_hint),
        source="outside",
        origin=connection.name,
        own_name="" if name == listed.name else listed.name,
    )


def _content(reply: mcp_types.CallToolResult) -> Any:
    """Many servers write their JSON as text. It is read, so that later steps can refer to its fields."""
    texts = list(map(_text_of, reply.content))
    if texts and all(text.lstrip().startswith(("{", "[")) for text in texts):
        with suppress(ValueError, RecursionError):
            return json.loads(texts[0]) if len(texts) == 1 else list(map(json.loads, texts))
    return "\n".join(texts)


def _text_of(block: mcp_types.ContentBlock) -> str:
    if isinstance(block, mcp_types.ResourceLink):
        return f"{block.name}: {block.uri}"
    content = block.resource if isinstance(block, mcp_types.EmbeddedResource) else block
    if isinstance(content, mcp_types.TextContent | mcp_types.TextResourceContents):
        return content.text
    return f"(The tool gave {content.mime_type or 'binary data'}, which is not read.)"
