"""Typing at a terminal while the chat's run is under way."""

import os
import pty
import subprocess
import sys
import threading

from hypothesis import given
from hypothesis import strategies as st

from forethought.cli.typing_ahead import TypingAhead
from tests.execution.kit import calls
from tests.execution.processes import wait_for
from tests.models.stub import Stub


@given(st.lists(st.text("abé ?", min_size=1).filter(str.strip)), st.sampled_from(["x\x7f", "\x1b[A", "\x1bOP", ""]))
def test_each_line_is_what_is_left_after_editing(lines, slip):
    typing = TypingAhead()
    for line in lines:
        for keys in ["wrong\x15", *line, slip, " word\x17", "\r"]:
            typing.press(keys)
    assert [typing.lines.get_nowait() for _ in lines] == [line.strip() for line in lines] and not typing.line


def test_a_line_steers_the_run_and_one_that_is_half_typed_approves_nothing(workspace):
    ours, theirs = pty.openpty()
    screen = bytearray()

    def watch():
        with open(ours, "rb", buffering=0, closefd=False) as terminal:
            while b"Bye." not in screen:
                screen.extend(terminal.read(4096))

    def types(keys, shown):
        os.write(ours, keys)
        wait_for(lambda: shown in screen)

    def first(request):
        types(b"In French.\n", b"> In French.")
        types(b"And ", b"> And")
        return calls(("write_file", {"path": "a.txt", "content": "Salut"}))

    threading.Thread(target=watch, daemon=True).start()
    with Stub([first, "Bye."]) as stub:
        model = {
            "FORETHOUGHT_MODEL": "openai:stub",
            "OPENAI_BASE_URL": stub.url,
            "FORETHOUGHT_MEMORY__ENABLED": "false",
        }
        options = {"cwd": workspace, "env": os.environ | model | {"TERM": "xterm"}}
        command = [sys.executable, "-m", "forethought", "chat"]
        with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, **options) as chat:
            try:
                types(b"Write a greeting\n", b"? write_file")
                types(b"yes, short.\n", b"[y]es")
                assert not (workspace / "a.txt").exists()
                types(b"y\n", b"Bye.")
            finally:
                chat.kill()
    told = [message["content"] for message in stub.requests[1]["messages"][-2:]]
    assert [text.rpartition(": ")[2] for text in told] == ["In French.", "And yes, short."]


def test_another_command_writes_to_a_waiting_run_and_not_to_one_that_has_ended(forethought):
    with Stub([calls(("write_file", {"path": "a.txt", "content": "Hi"})), "Done."]) as stub:
        forethought("run", "Write", "--thread", "t", url=stub.url)
        assert forethought("steer", "t", "Then stop.").returncode == 0
        forethought("resume", "t", "--approve", url=stub.url)
    assert stub.requests[1]["messages"][-1]["content"].endswith("Then stop.")
    assert "has ended" in forethought("steer", "t", "More.").stderr
