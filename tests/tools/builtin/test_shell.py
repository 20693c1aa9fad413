import asyncio
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from tempfile import TemporaryDirectory

import psutil
import pytest

from forethought.errors import ToolError, ToolRefused
from forethought.system.temporary import servers_root
from forethought.tools.builtin.sandbox import sandbox_works
from forethought.tools.shell_binding import Value, bind_command

# A child, an orphan, a child in a process group of its own, and the shell.
TREE = "sleep 60 & echo $! > p; (sleep 60 & echo $! >> p); set -m; sleep 60 & echo $! $$ >> p; mv p pids; wait"


async def eventually(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


def survivors(workspace):
    alive = []
    for pid in (workspace / "pids").read_text().split():
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
                alive.append(pid)
    return alive


async def test_a_command_runs_in_the_workspace_with_no_input(call, workspace):
    result = await call("shell", command="cat; pwd; wait; echo oops >&2; exit 3", check=False)
    assert result == {"exit_code": 3, "stdout": f"{workspace.resolve()}\n", "stderr": "oops\n"}


async def test_a_failure_holds_the_exit_code_and_all_the_output(call):
    with pytest.raises(ToolError, match=r"(?s)exit code 4.*99999\nstderr: broke") as caught:
        await call("shell", command="seq 99999; echo broke >&2; exit 4")
    assert "stdout: 1\n2\n" in str(caught.value)


async def test_long_output_keeps_its_head_and_tail(call):
    stdout = (await call("shell", {"result_bytes": 4000}, command="seq 200000"))["stdout"]
    assert stdout.startswith("1\n2\n") and stdout.endswith("\n200000\n")
    assert "bytes left out" in stdout and len(stdout) < 1100


async def test_a_value_larger_than_the_environment_allows_arrives_whole(call):
    text = " é\x01\\'\n" * 30_000
    bound = bind_command(["cat; printf %s ", Value(text), Value("")])
    result = await call("shell", {"script": bound.script, "variables": bound.variables}, command="false")
    assert result["stdout"] == text


async def test_the_environment_holds_no_secrets(call, monkeypatch):
    for name in ("OPENAI_API_KEY", "GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "my_apikey"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("DATABASE_URL", "postgresql://me:hunter2@db/x")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Ada")
    result = await call("shell", command="env | grep -c hunter2; echo $GIT_AUTHOR_NAME")
    assert result["stdout"] == "0\nAda\n"


async def test_cancelling_kills_the_whole_tree(call, workspace):
    task = asyncio.create_task(call("shell", command=TREE))
    await eventually((workspace / "pids").exists)
    assert len(survivors(workspace)) == 4
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await eventually(lambda: not survivors(workspace))


async def test_the_tree_dies_when_the_agent_is_killed(workspace):
    program = f"""
import asyncio, pathlib
from forethought.tools.base import StepContext, Workspace
from forethought.tools.builtin.shell import shell
here = pathlib.Path.cwd()
asyncio.run(shell(StepContext("", "", "", "", 0, Workspace(here, here / "home")), {TREE!r}))
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=workspace) as agent:
        try:
            await eventually((workspace / "pids").exists)
            assert len(survivors(workspace)) == 4
        finally:
            agent.kill()
    await eventually(lambda: not survivors(workspace))


async def test_a_background_process_ends_with_its_step(call, workspace):
    assert (await call("shell", command="sleep 600 & echo $! > pids; echo hi"))["stdout"] == "hi\n"
    await eventually(lambda: not survivors(workspace))


async def test_a_sandbox_that_does_not_work_refuses_to_run(call, workspace, tmp_path, monkeypatch):
    (tmp_path / "bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not sandbox_works()
    with pytest.raises(ToolRefused, match="Install bubblewrap"):
        await call("shell", {"sandbox": True}, command="> ran")
    assert not (workspace / "ran").exists()


async def test_the_sandbox_confines_a_command_to_the_workspace(call, workspace, home, tmp_path):
    if not sandbox_works():
        pytest.skip("needs a working bubblewrap")
    home.mkdir()
    (home / "records").write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = (
            f"echo hi > made; touch ../outside .forethought/policy.yaml; cat {home}/records; "
            f"test -w /usr && echo writable; (: <>/dev/tcp/127.0.0.1/{server.getsockname()[1]}) && echo connected"
        )
        result = await call("shell", {"sandbox": True}, command=command, check=False)
    assert (result["stdout"], (workspace / "made").read_text()) == ("", "hi\n")
    assert not (tmp_path / "outside").exists() and not (workspace / ".forethought/policy.yaml").exists()


async def test_the_sandbox_hides_the_local_model_s_server_wherever_tmpdir_is(call, monkeypatch):
    if not sandbox_works():
        pytest.skip("needs a working bubblewrap")
    with TemporaryDirectory(dir="/var/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        (root := servers_root()).mkdir()
        (root / "server.log").touch()
        listed = [(await call("shell", {"sandbox": on}, command=f"ls {root}"))["stdout"] for on in (False, True)]
    assert listed == ["server.log\n", ""]
