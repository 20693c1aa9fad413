import os
import signal

import psutil
import pytest

from tests.execution.killing import survive_kills
from tests.execution.kit import agent_for, plan_file, step
from tests.execution.processes import PATIENCE, start, wait_for, working_in

KILLS = int(os.environ.get("KILL_TEST_KILLS", "20"))


def test_every_effect_happens_exactly_once_however_the_process_is_killed(tmp_path):
    doubts = survive_kills(tmp_path, KILLS)
    assert doubts, "No kill landed inside an effect."
    print(f"{KILLS} kills; {doubts.count('happened')} doubts had happened, {doubts.count('run again')} had not")


def test_the_kill_test_fails_when_an_unfinished_effect_is_simply_run_again(tmp_path):
    with pytest.raises(AssertionError, match="exactly once"):
        survive_kills(tmp_path, 60, protected=False)


def die_while_ending_a_command(workspace):
    psutil.Process.kill = lambda _: os.kill(os.getpid(), signal.SIGKILL)
    path = plan_file(workspace, step("start", "shell", {"command": "sleep 600 >/dev/null 2>&1 &"}))
    agent_for(workspace).run_sync(plan=path, yes=True)


def test_a_kill_while_a_command_s_processes_are_being_ended_leaves_none_of_them_behind(workspace):
    process = start(die_while_ending_a_command, workspace)
    process.join(PATIENCE)
    assert process.exitcode == -signal.SIGKILL
    wait_for(lambda: not working_in(workspace))
