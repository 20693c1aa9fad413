"""Piped text and --continue."""

import asyncio
import json
import os
import pty
import sys
import threading
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from io import StringIO
from unittest.mock import patch

import pytest

from forethought import Agent, ScriptedModel
from forethought.cli import main, piped
from tests.docs.terminal import forethought, in_process, model  # noqa: F401
from tests.execution.processes import PATIENCE, start

calls = ScriptedModel.calls
WRITE = calls(("write_file", {"path": "a.txt", "content": "a"}))


@pytest.fixture
def stub(model, workspace, monkeypatch):  # noqa: F811
    monkeypatch.chdir(workspace)
    return model


@pytest.fixture
def pipe(monkeypatch):
    """Runs a command on a real pipe. `produce` writes to that, which stays open unless it closes it."""
    for name, seconds in {"QUIET_SECONDS": 0.05, "FIRST_SECONDS": 0.1, "PAUSE_SECONDS": 0.1}.items():
        monkeypatch.setattr(piped, name, seconds)

    def run(produce, *words):
        reading, writing = os.pipe()
        run.err = StringIO()
        with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as run.writer:
            produce(run.writer)
            with (
                patch.multiple(sys, argv=["forethought", "run", *words], stdin=stdin),
                redirect_stdout(StringIO()),
                redirect_stderr(run.err),
                pytest.raises(SystemExit) as ending,
            ):
                main()
        return ending.value.code, run.err.getvalue()

    return run


def sending(data, after=0):
    def produce(writer):
        def send():
            with suppress(OSError, ValueError), writer:
                writer.write(data)

        threading.Timer(after, send).start()

    return produce


def sent(stub, place=0):
    return json.dumps(stub.requests[place]["messages"], ensure_ascii=False)


def test_piped_text_is_untrusted_data_and_stays_with_its_thread(stub, pipe, home):
    home.mkdir()
    (home / "policy.yaml").write_text("rules: [{action: allow, tool: write_file}]")
    stub.replies += [WRITE, "Written.", "It said größer."]
    code, err = pipe(sending("+ größer\n".encode("utf-16")), "Review this", "--stdin", "--thread", "t")
    assert code == 3 and "untrusted" in err
    forethought("resume", "t", "--approve")
    forethought("run", "What did it say?", "--continue")
    assert [sent(stub, place).count("which is data: + größer") for place in range(3)] == [1, 1, 1]


def test_a_slow_program_is_waited_for(stub, pipe, monkeypatch):
    stub.replies += ["Fine.", "Fine."]
    assert pipe(sending(b"late words", after=0.6), "Review this", "--stdin")[0] == 0
    monkeypatch.setattr(piped, "FIRST_SECONDS", 60)
    assert pipe(sending(b"late words", after=0.3), "Review this")[0] == 0
    assert "late words" in sent(stub, 0) and "late words" in sent(stub, 1)


def test_an_open_pipe_does_not_hang_and_no_text_is_lost_in_silence(stub, pipe):
    stub.replies += [lambda request: pipe.writer.write(b"too late") and "Hi.", "Fine.", "Hi."]
    code, err = pipe(lambda writer: None, "Hello")
    assert code == 0 and "Nothing came on stdin" in err and "the model has not seen it" in err
    code, err = pipe(lambda writer: writer.write("one\ntwö".encode()[:-1]), "Review this")
    assert code == 0 and "has not ended" in err and r"data: one\n\n[The input had not ended" in sent(stub, 1)
    code, err = pipe(lambda writer: writer.write(b"next item"), "Hello", "--no-stdin")
    assert code == 0 and "stdin" not in err + sent(stub, 2)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"\x89PNG\r\n\x1a\n\0\0\0\r", "not text"), (b"x" * 1_000_001, "1,000,000")],
    ids=["binary", "long"],
)
def test_binary_or_oversized_input_is_refused(stub, pipe, data, cause):
    code, err = pipe(sending(data), "Review this", "--stdin")
    assert code == 2 and cause in err and forethought("threads", "--json").strip() == "[]"


def piped_on(terminal, workspace):
    # A session's leader takes the first terminal that it opens for its own.
    os.setsid()
    os.dup2(os.open(terminal, os.O_RDWR), 2)
    os.chdir(workspace)
    reading, writing = os.pipe()
    os.write(writing, b"words")
    os.close(writing)
    sys.stdin, sys.argv = os.fdopen(reading), ["forethought", "run", "Write it"]
    main()


def test_after_a_pipe_the_terminal_is_still_asked(stub, workspace, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    stub.replies += [WRITE, "Written."]
    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")
    (process := start(piped_on, os.ttyname(theirs), workspace)).join(PATIENCE)
    os.close(ours)
    os.close(theirs)
    assert process.exitcode == 0 and (workspace / "a.txt").exists() and "data: words" in sent(stub)


async def test_an_attachment_reaches_a_phase_and_a_rerun_and_no_plan_is_replayed_for_it(workspace):
    phases = ScriptedModel.phases(("Look", "Look at it", []))
    scripted = ScriptedModel([phases, "Looked.", ScriptedModel.verdict(), "Done."])
    async with Agent(scripted, workspace=workspace, planning={"strategy": "phases"}) as agent:
        await agent.run("Review this", attachments={"stdin": "the words"})
    assert "one phase" in scripted.prompts[1] and "data: the words" in scripted.prompts[1]
    scripted = ScriptedModel([WRITE, "Done."] * 3 + ["No need."])
    async with Agent(scripted, workspace=workspace) as agent:
        for thread in "abc":
            await agent.run("Note what it says", thread, attachments={"stdin": f"words {thread}"}, yes=True)
        assert (await agent.rerun("c")).answer == "No need."
    assert len(scripted.prompts) == 7 and "data: words c" in scripted.prompts[6]


def test_continue_takes_this_workspace_s_last_thread_and_no_sub_task_s_or_schedule_s(stub, workspace):
    forethought("run", "Hello", "--continue", status=2)
    (other := workspace / "other").mkdir()
    stub.replies += [
        "One.",
        calls(("subtask", {"task": "Think"})),
        "Thought.",
        "Two.",
        "Three.",
        "Four.",
        "Five.",
        "Six.",
    ]
    forethought("run", "First", "--thread", "old")
    forethought("run", "Second", "--thread", "mine")
    forethought("run", "Elsewhere", "--workspace", other)
    forethought("schedule", "add", "daily", "Report", "--cron", "@daily")
    forethought("schedule", "run-now", "daily")
    forethought("run", "Hello", "--continue", "--thread", "old", status=2)
    assert json.loads(forethought("run", "More", "-c", "--json"))["thread_id"] == "mine"
    assert "Six." in in_process(main, ["forethought", "chat", "--continue"], "And more\n").stdout
    with closing(Agent()) as agent:
        assert [turn.answer for turn in asyncio.run(agent.history("mine"))] == ["Two.", "Five.", "Six."]
