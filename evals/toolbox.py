"""The built-in tools, as every agent under test gets them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from forethought.tools.base import StepContext, Tool
from forethought.tools.builtin import builtin_tools
from forethought.tools.builtin.sandbox import sandbox_works

FILE_TOOLS = ("list_files", "read_file", "search_files", "write_file", "edit_file")
# Without fetch_url and now, so that no result depends on the network or the day.
WORKSPACE_TOOLS = (*FILE_TOOLS, "shell", "calculate", "query_table", "think")


def workspace_tools(names: Iterable[str] = WORKSPACE_TOOLS) -> list[Tool]:
    builtins = {tool.name: tool for tool in builtin_tools()}
    return [_sandboxed(builtins[name]) if name == "shell" else builtins[name] for name in names]


def scripted_user(reply: str | None) -> Tool:
    """`ask_user`, answered at once."""

    async def answer(arguments: dict[str, Any], context: StepContext) -> dict[str, str]:
        return {"answer": reply or "I have nothing to add to my request."}

    return replace(workspace_tools(["ask_user"])[0], run=answer)


def _sandboxed(shell: Tool) -> Tool:
    # Nobody approves the commands that a model writes during an eval.
    sandbox = sandbox_works()

    async def run(arguments: dict[str, Any], context: StepContext) -> Any:
        return await shell.run(arguments, replace(context, sandbox=sandbox))

    return replace(shell, run=run)
