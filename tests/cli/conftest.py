import os
import subprocess
import sys

import pytest


@pytest.fixture
def forethought(workspace, monkeypatch):
    monkeypatch.setenv("FORETHOUGHT_MODEL", "openai:stub")

    def run(*arguments, url="", input=""):
        env = os.environ | ({"OPENAI_BASE_URL": url} if url else {})
        command = [sys.executable, "-m", "forethought", *arguments]
        done = subprocess.run(command, cwd=workspace, env=env, input=input, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done

    return run
