import sys

import pytest

from forethought.errors import InputError
from forethought.tools.loading import collect_tools, load_tool_file


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


async def test_a_file_gives_its_own_public_functions_and_langchain_tools(write, context):
    write("tool_neighbour.py", "from langchain_core.tools import tool\n@tool\ndef borrowed():\n    'Not ours.'\n")
    source = """from __future__ import annotations
from dataclasses import dataclass
from functools import cache
from os.path import join
from langchain_core.tools import tool
from tool_neighbour import borrowed

@dataclass
class City:
    name: str

@cache
def capital() -> City:
    return City("Oslo")

def _hidden(): ...

@tool
def chained(text: str) -> str:
    "Echo."
    return text
"""
    capital, chained = load_tool_file(write("json.py", "\ufeff" + source))
    assert (capital.name, chained.name, capital.result_schema["required"]) == ("capital", "chained", ["name"])
    assert await capital.run({}, context) == {"name": "Oslo"}


def test_a_tools_list_wins(write):
    tools = load_tool_file(write("t.py", "def a(): ...\ndef b(): ...\nTOOLS = [b]"))
    assert [tool.name for tool in tools] == ["b"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ndef broken(:\n", r"t\.py, line 2: SyntaxError"),
        ("\n\nimport no_such_module", r"t\.py, line 3: ModuleNotFoundError"),
        ("raise SystemExit(1)", r"t\.py, line 1: SystemExit"),
        ("\ndef f(x: 'Missing'): ...", r"t\.py, line 2: .*Missing"),
        ("TOOLS = 3", "must be a list"),
        ("x = 1", "defines no tools"),
    ],
)
def test_a_broken_file_is_named_with_its_line(write, source, message):
    with pytest.raises(InputError, match=message):
        load_tool_file(write("t.py", source))


def test_a_missing_file_is_named(workspace):
    with pytest.raises(InputError, match=r"gone\.py cannot be read"):
        load_tool_file(workspace / "gone.py")


def test_a_users_tool_replaces_a_built_in_but_not_another_of_the_users(write):
    own = load_tool_file(write("t.py", "def shell(): ..."))
    tools = collect_tools(own, builtins=True)
    assert [name for name, tool in tools.items() if not tool.builtin] == ["shell"]
    assert len(tools) == 13
    assert list(collect_tools(own, builtins=False)) == ["shell"]
    with pytest.raises(InputError, match='Two tools are named "shell"'):
        collect_tools(own * 2, builtins=False)
