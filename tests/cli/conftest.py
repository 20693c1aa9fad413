from subprocess import CompletedProcess

import pytest

from tests.execution.processes import Command


@pytest.fixture
def forethought(workspace, monkeypatch):
    monkeypatch.setenv("FORETHOUGHT_MODEL", "openai:stub")

    def run(*arguments, url="", input=""):
        with monkeypatch.context() as patch:
            if url:
                patch.setenv("OPENAI_BASE_URL", url)
            done = Command(workspace, *arguments, cwd=workspace, input=input).wait()
        return CompletedProcess(arguments, done.code, done.stdout, done.stderr)

    return run
