import os

import pytest

from tests.execution.killing import survive_kills

KILLS = int(os.environ.get("KILL_TEST_KILLS", "20"))


def test_every_effect_happens_exactly_once_however_the_process_is_killed(tmp_path):
    doubts = survive_kills(tmp_path, KILLS)
    assert doubts, "No kill landed inside an effect."
    print(f"{KILLS} kills; {doubts.count('happened')} doubts had happened, {doubts.count('run again')} had not")


def test_the_kill_test_fails_when_an_unfinished_effect_is_simply_run_again(tmp_path):
    with pytest.raises(AssertionError, match="exactly once"):
        survive_kills(tmp_path, 60, protected=False)
