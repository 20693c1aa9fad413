from types import SimpleNamespace

import pytest

from forethought.errors import ToolError
from forethought.tools.builtin import computing


def compute(code, data):
    return computing.compute(SimpleNamespace(result_bytes=1000), code, data)


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("sorted(rows, key=lambda row: -row['n'])[0]", {"n": 5, "day": "2025-03-01"}),
        ("from datetime import date\n[date.fromisoformat(row['day']) for row in rows][0]", "2025-01-31"),
        ("math.floor(json.loads(re.findall(r'\\d+', rows[0]['day'])[0]) / 10)", 202),
        ("list = rows; str = 'é'; (rows[0].keys(), range(2), {1: None})", [["n", "day"], [0, 1], {"1": None}]),
        ("+".join(["1"] * 150), 150),
        ("print('noise')\n(1, {2})", [1, [2]]),
    ],
)
def test_the_last_expression_is_the_value_as_json_holds_it(code, value, capfd):
    assert compute(code, {"rows": [{"n": 2, "day": "2025-01-31"}, {"n": 5, "day": "2025-03-01"}]}) == {"value": value}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("x = 1\nx['a']", "in line 2: TypeError"),
        ("while True: pass\n1", "TimeoutError"),
        ("len('x' * 10**10)", "MemoryError"),
        ("import time\ntime.sleep(5)", "TimeoutError"),
        ("open(path).read()", "The code failed"),
        ("open(path, 'w').write('x')", "The code failed"),
        ("import os\nos.environ['HOME']", "The code failed"),
        ("import socket\nsocket", "socket"),
        ("len", "cannot be given as JSON"),
        ("re.search('a', 'a')", "cannot be given as JSON"),
        ("[float('nan')]", "cannot be given as JSON"),
        ("{1: 'a', '1': 'b'}", "two of its keys"),
        ("['a' * 100] * 20", "result_bytes=1000"),
        ("x = [1]\nfor _ in range(40): x = [x, x]\nx", "cannot be given as JSON"),
    ],
)
def test_code_is_held_within_its_sandbox_and_a_fault_names_its_cause(code, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(computing, "MOST_SECONDS", 0.2)
    (file := tmp_path / "notes.txt").write_text("kept")
    with pytest.raises(ToolError, match=cause):
        compute(code, {"path": str(file)})
    assert file.read_text() == "kept"


def test_a_key_that_is_no_name_is_refused():
    with pytest.raises(ToolError, match='"my rows" in data cannot name a variable'):
        compute("1", {"my rows": []})
