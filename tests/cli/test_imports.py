"""A command that only reads the records starts without the libraries that take a second to import."""

import subprocess
import sys

import pytest

SCRIPT = """
import sys
from contextlib import suppress
from forethought.cli import main
with suppress(SystemExit):
    main()
print(*sorted({name.partition(".")[0] for name in sys.modules}))
"""


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("--help", "Usage"),
        ("threads --json", "[]"),
        ("memory list --json", "[]"),
        ("plans list --json", "[]"),
        ("recipe list --json", "[]"),
    ],
)
def test_reading_loads_no_model_or_graph_library(command, shown, workspace):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *command.split()], cwd=workspace, capture_output=True, text=True
    )
    loaded = set(done.stdout.splitlines()[-1].split())
    assert shown in done.stdout and "forethought" in loaded
    assert loaded & {"langchain_core", "langgraph", "langsmith", "chromadb", "httpx", "fastmcp"} == set()
