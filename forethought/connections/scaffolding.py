"""Has the model write an MCP server. The code is parsed and saved, and is never run or enabled here."""

import ast
import json
import re
import sys
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from forethought.errors import InputError, UnreadableReply
from forethought.models.prompt import render
from forethought.system.threads import in_thread

if TYPE_CHECKING:
    from forethought.models.cascade import Models


TRIES = 3
DESCRIPTION_CHARACTERS = 4000
WARNING = "EXPERIMENTAL: a model wrote this server, and only its syntax is checked. It needs review before it is run."


@dataclass(frozen=True)
class Scaffold:
    server: Path
    config: Path
    tools: list[str]


async def scaffold_server(models: "Models", description: str, parent: Path) -> Scaffold:
    code, tools = await _write_server(models, description)
    return await in_thread(_save_server, code, tools, parent)


async def _write_server(models: "Models", description: str) -> tuple[str, list[str]]:
    """Its code and the names of its tools."""
    if not 0 < len(description.strip()) <= DESCRIPTION_CHARACTERS:
        raise InputError(f"Say what the server should do, in at most {DESCRIPTION_CHARACTERS:,} characters.")
    problem = ""
    for _ in range(TRIES):
        reply = await models.write(render("connections/scaffold", description=description, problem=problem))
        block = re.search(r"^```\w*\n(.*?)^```", reply, re.DOTALL | re.MULTILINE)
        code = f"# {WARNING}\n\n{(block[1] if block else reply).strip()}\n"
        try:
            return code, _tools_in(code)
        except (SyntaxError, ValueError) as error:
            problem = str(error)
    raise UnreadableReply(f"The model wrote no usable server in {TRIES} tries: {problem}. Nothing was saved.")


def _save_server(code: str, tools: list[str], parent: Path) -> Scaffold:
    """In a new folder. It blocks."""
    names = (f"{tools[0][:40]}_server{f'_{number}' if number > 1 else ''}" for number in count(1))
    folder = next(parent / name for name in names if not (parent / name).exists())
    made = Scaffold(folder / "server.py", folder / "mcp.json", tools)
    entry = {"command": sys.executable, "args": [str(made.server)], "disabled": True, "note": WARNING}
    try:
        folder.mkdir(parents=True)
        made.server.write_text(code, encoding="utf-8")
        made.config.write_text(json.dumps({"mcpServers": {folder.name: entry}}, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from None
    return made


def _tools_in(code: str) -> list[str]:
    # Compiling finds what parsing alone lets through, such as `await` outside a coroutine.
    compile(code, "server.py", "exec", dont_inherit=True)
    nodes = list(ast.walk(ast.parse(code)))
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    tools = [one.name for one in functions if any(re.match(r"\w+\.tool\b", ast.unparse(d)) for d in one.decorator_list)]
    if not tools:
        raise ValueError("no function is marked with @mcp.tool")
    if not any(isinstance(node, ast.Attribute) and node.attr == "run" for node in nodes):
        raise ValueError("it never calls mcp.run()")
    return tools
