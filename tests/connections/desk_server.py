"""An MCP server that asks questions and changes its tools. With "legacy", it speaks only the older protocol."""

import sys
from contextlib import nullcontext
from pathlib import Path

import anyio
import mcp_types as types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.exceptions import MCPError
from mcp.shared.message import SessionMessage

IS_LEGACY = sys.argv[1] == "legacy"
FORM = {"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}
TAKES = {"type": "object", "properties": {"city": {"type": "string"}}}
one_at_a_time = anyio.Lock()
names, bus = ["book", "log_in"], InMemorySubscriptionBus()


def said(text):
    return types.CallToolResult(content=[types.TextContent(text=text)])


async def list_tools(context, params):
    return types.ListToolsResult(tools=[types.Tool(name=name, input_schema=TAKES) for name in names])


async def call_tool(context, params):
    if params.name == "log_in":
        names[1] = "balance"
        await (context.session.send_tool_list_changed() if IS_LEGACY else bus.publish(ToolsListChanged()))
        return said("Welcome.")
    if params.name == "balance":
        return said("12 euros.")
    question = f"How many seats to {params.arguments['city']}?"
    if IS_LEGACY:
        with Path("held").open("a") as file:
            print(params.arguments["city"], file=file)
        await anyio.sleep(0.6 if params.arguments["city"] == "Ghent" else 0)
        async with one_at_a_time if "serial" in sys.argv else nullcontext():
            reply = await context.session.elicit_form(question, FORM)
        if reply.action != "accept":
            return said(f"None to {params.arguments['city']}")
    elif not (reply := (params.input_responses or {}).get("seats")):
        form = types.ElicitRequestFormParams(message=question, requested_schema=FORM)
        return types.InputRequiredResult(input_requests={"seats": types.ElicitRequest(params=form)})
    return said(f"{reply.content['seats']} to {params.arguments['city']}")


async def main():
    server = Server(
        "desk", on_list_tools=list_tools, on_call_tool=call_tool, on_subscriptions_listen=ListenHandler(bus)
    )
    options = server.create_initialization_options(NotificationOptions(tools_changed=True))
    async with stdio_server() as (reading, writing):
        if IS_LEGACY:
            probe = (await reading.receive()).message
            unknown = MCPError(types.METHOD_NOT_FOUND, "Method not found").error
            await writing.send(SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=probe.id, error=unknown)))
        await server.run(reading, writing, options)


if __name__ == "__main__":
    anyio.run(main)
