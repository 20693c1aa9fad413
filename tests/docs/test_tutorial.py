"""Follows the tutorial from top to bottom in one folder, and holds each output that it shows to the real one."""

import io
import json
import os
import re
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import pytest

from forethought import ScriptedModel
from forethought.cli import main
from tests.docs import commands
from tests.docs.pages import ROOT, TUTORIAL, commands_in, sections
from tests.docs.terminal import forethought, model  # noqa: F401
from tests.execution.processes import PATIENCE, Command
from tests.models.stub import as_doctor_wants

plan = ScriptedModel.plan
LOWEST = ("lowest", "query_table", {"path": "stock.csv", "sql": "SELECT * FROM data ORDER BY count LIMIT 1"})
FEW = ("few", "query_table", {"path": "stock.csv", "sql": "SELECT * FROM data WHERE count < 5"})
TIME_OR_ID = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \S*\w|(?<=low-stock-)[\da-f]{8}")


class Terminal(io.StringIO):
    """Both the screen and the keyboard, so what is typed shows among what is printed."""

    def __init__(self, keys):
        super().__init__()
        self.keys = list(keys)

    def isatty(self):
        return True

    def readline(self):
        self.write(line := f"{self.keys.pop(0)}\n")
        return line


class Reader:
    def __init__(self, stub):
        self.stub = stub
        self.blocks = [block for blocks in sections(TUTORIAL).values() for block in blocks]

    def take(self, language):
        block = self.blocks.pop(0)
        assert block.language == language, block.text
        return block

    def commands(self):
        return [words for line in self.take("sh").lines for words in commands_in(line)]

    def check(self):
        """For commands that install or configure, which the fixtures stand in for."""
        for words in filter(None, map(commands.without_variables, self.commands())):
            commands.check_other(words)

    def save(self, name, language):
        assert re.search(rf"Save this as\s`{name}`", (ROOT / TUTORIAL).read_text(encoding="utf-8"))
        Path(name).write_text(self.take(language).text, encoding="utf-8")

    def type(self, *replies, keys=(), status=0):
        """Runs the next commands, and gives the screen. If the page shows their output, that must be the same."""
        self.stub.replies += replies
        terminal = Terminal(keys)
        for words in self.commands():
            match words:
                case ["mkdir", folder]:
                    Path(folder).expanduser().mkdir()
                case ["cd", folder]:
                    os.chdir(Path(folder).expanduser())
                case ["cat", file]:
                    terminal.write(Path(file).read_text())
                case _:
                    assert words[0] == "forethought"
                    assert _run(words, terminal) == status, terminal.getvalue()
        screen = terminal.getvalue()
        assert not self.stub.replies and not terminal.keys, screen
        if self.blocks and self.blocks[0].language == "text":
            assert TIME_OR_ID.sub("*", screen) == TIME_OR_ID.sub("*", self.take("text").text)
        return screen

    @property
    def last_result(self):
        """What the model was last told about its calls."""
        return self.stub.requests[-1]["messages"][-1]["content"]


def _run(words, terminal):
    with patch.multiple(sys, argv=words, stdin=terminal, stdout=terminal, stderr=terminal):
        try:
            main()
        except SystemExit as ending:
            return ending.code or 0
    return 0


@pytest.fixture
def reader(workspace, monkeypatch, model):  # noqa: F811
    monkeypatch.chdir(workspace)
    # On a dumb terminal the plan's tree is drawn once, as it is left at the end.
    for name, value in {"HOME": str(workspace), "TERM": "dumb", "COLUMNS": "120", "LINES": "40"}.items():
        monkeypatch.setenv(name, value)
    # A newcomer has note-taking on, and it would show in the output.
    monkeypatch.delenv("FORETHOUGHT_MEMORY__EXTRACTION")
    monkeypatch.delenv("FORETHOUGHT_MEMORY__SUMMARIES")
    return Reader(model)


def work_until_it_has_fired(reader, workspace, name):
    """Brings the schedule's next time forward, in place of the minute that a reader waits."""
    soon = datetime.now(UTC) + timedelta(seconds=3)
    forethought("schedule", "update", name, "--cron", f"{soon:%S %M %H} * * *", "--timezone", "UTC")
    [[_, *arguments]] = reader.commands()
    worker, deadline = Command(workspace, *arguments, cwd=Path.cwd()), time.monotonic() + PATIENCE
    try:
        while [one["status"] for one in json.loads(forethought("schedule", "history", name, "--json"))] != ["done"]:
            worker.process.join(0.5)
            assert worker.process.is_alive() and time.monotonic() < deadline
    finally:
        worker.process.terminate()
        worker.wait()
    return worker.stderr


def test_the_tutorial_goes_as_it_is_told(reader, workspace):
    for _ in ("the install", "a hosted model", "Ollama"):
        reader.check()
    assert "FAIL" not in reader.type(as_doctor_wants, as_doctor_wants)

    reader.type()
    reader.save("stock.csv", "csv")
    reader.type(plan(LOWEST), "The lamp is running out: only 3 are left.")
    assert "lamp" in reader.last_result and "desk" not in reader.last_result

    reader.save("supplier.py", "python")
    quote = ("quote", "get_quote", {"item": "${lowest.rows[0].item}"})
    reader.type(plan(LOWEST, quote), "A lamp costs 12.50, and delivery takes 4 days.")
    assert "12.5" in reader.last_result
    assert 'get_quote {"item": "lamp"} → {"price": 12.5, "days": 4}' in reader.type()

    orders = workspace / "shop/orders.txt"
    reader.type(plan(("buy", "place_order", {"item": "lamp", "quantity": 20})), keys="l", status=3)
    assert "A lamp costs 12.50" in json.dumps(reader.stub.requests[-1]["messages"])
    reader.type()
    assert not orders.exists()
    reader.type("I ordered 20 lamps.")
    assert orders.read_text() == "20 x lamp\n"
    reader.type(status=2)
    assert orders.read_text() == "20 x lamp\n"

    reader.type()
    reader.stub.replies += [plan(FEW), "Only the lamp, with 3 left."]
    log = work_until_it_has_fired(reader, workspace, "low-stock")
    assert "run.started" in log and "run.ended" in log
    assert "lamp" in reader.last_result and "chair" not in reader.last_result
    reader.type()
    assert "0 8 * * mon-fri" in reader.type()
    reader.type()
    assert json.loads(forethought("schedule", "list", "--json")) == []
    assert not reader.blocks
