"""Runs a sample's commands in this process, against the stub model."""

import io
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from forethought.cli import main
from tests.models.stub import Stub


@pytest.fixture
def model(monkeypatch):
    """The configured model. A test adds to its `replies`, and must use exactly those."""
    with Stub() as stub:
        monkeypatch.setenv("FORETHOUGHT_MODEL", "openai:stub")
        monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
        # Notes are taken after the answer, and would race the next request for a reply.
        monkeypatch.setenv("FORETHOUGHT_MEMORY__EXTRACTION", "false")
        monkeypatch.setenv("FORETHOUGHT_MEMORY__SUMMARIES", "false")
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        unscripted, reply_to = [], stub.reply_to

        def noting(request):
            if not stub.replies:
                unscripted.append(request["messages"][-1]["content"])
            return reply_to(request)

        stub.reply_to = noting
        yield stub
    assert not unscripted, "The model was called with no reply left."
    assert not stub.replies, "The model was not asked for every reply."


def in_process(program, words, typed=""):
    out, err, code = io.StringIO(), io.StringIO(), 0
    with patch.multiple(sys, argv=words, stdin=io.StringIO(typed)), redirect_stdout(out), redirect_stderr(err):
        try:
            program()
        except SystemExit as ending:
            code = ending.code or 0
    return SimpleNamespace(returncode=code, stdout=out.getvalue(), stderr=err.getvalue())


def forethought(*words, status=0):
    """Gives what the command printed."""
    done = in_process(main, ["forethought", *map(str, words)])
    assert done.returncode == status, f"{words}\n{done.stdout}{done.stderr}"
    return done.stdout
