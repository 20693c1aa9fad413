import json
import sys
from dataclasses import dataclass

import pytest

from forethought.cli import main


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


@pytest.fixture
def evaluate(workspace, monkeypatch, capsys):
    """`forethought eval`, in this process, since each new one spends seconds on imports."""
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("FORETHOUGHT_MODEL", "openai:stub")
    monkeypatch.setenv("OPENAI_BASE_URL", "")

    def run(*arguments, stub=None):
        if stub:
            monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
        monkeypatch.setattr(sys, "argv", ["forethought", "eval", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Ended(ended.value.code or 0, *capsys.readouterr())

    return run
