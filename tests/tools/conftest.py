import time
from dataclasses import replace

import pytest

from forethought.tools.base import StepContext
from forethought.tools.builtin import builtin_tools
from forethought.tools.workspace import Workspace


@pytest.fixture
def context(workspace, home):
    return StepContext("thread", "run", "step", "key", time.time() + 60, Workspace(workspace.resolve(), home.resolve()))


@pytest.fixture(scope="session")
def builtins():
    return {tool.name: tool for tool in builtin_tools()}


@pytest.fixture
def call(builtins, context):
    """Calls a built-in tool, and checks its result against its schema."""
    import jsonschema

    async def call(name, within=None, **arguments):
        result = await builtins[name].run(arguments, replace(context, **(within or {})))
        jsonschema.validate(result, builtins[name].result_schema)
        return result

    return call


@pytest.fixture
def write(workspace):
    def write(path, content=""):
        file = workspace / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return write
