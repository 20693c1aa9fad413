"""The tools that every run is offered unless it asks for none."""

from dataclasses import replace
from functools import cache

from forethought.tools.base import Tool
from forethought.tools.functions import as_tool


@cache
def builtin_tools() -> tuple[Tool, ...]:
    from forethought.tools.builtin import asking, calculator, clock, editing, reading, shell, tables, web

    read_the_workspace = (reading.list_files, reading.read_file, reading.search_files, tables.query_table)
    functions: list[object] = [
        reading.list_files,
        reading.read_file,
        reading.search_files,
        editing.write_file,
        editing.edit_file,
        shell.shell_tool(),
        web.fetch_url,
        calculator.calculate,
        clock.now,
        tables.query_table,
        asking.ask_user,
        asking.person_task,
    ]
    tools = []
    for function in functions:
        tool = as_tool(function)
        tools.append(replace(tool, builtin=True, source="workspace" if function in read_the_workspace else tool.source))
    return (*tools, plan_steps()["think"])


@cache
def plan_steps() -> dict[str, Tool]:
    """They reach only the results that they are given, so a plan has them even with no built-in tools."""
    from forethought.tools.builtin import computing, thinking

    return {
        "think": replace(as_tool(thinking.think), builtin=True, result_schema=thinking.THOUGHT),
        "compute": replace(as_tool(computing.compute), builtin=True),
    }


def builtin_tool(name: str) -> Tool:
    return next(tool for tool in builtin_tools() if tool.name == name)
