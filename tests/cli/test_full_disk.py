"""A full disk ends a command with one line that says so."""

import os
import resource
import subprocess
import sys

import pytest

from forethought import Agent
from tests.execution.kit import plan_file, step

FORETHOUGHT = [sys.executable, "-m", "forethought"]
# Within a mount namespace, so the small disk goes when the command ends.
ON_A_SMALL_DISK = """
cp -a "$FORETHOUGHT_HOME" "$FORETHOUGHT_HOME.kept" && mount -t tmpfs -o size=4m none "$FORETHOUGHT_HOME" || exit 77
cp -a "$FORETHOUGHT_HOME.kept/." "$FORETHOUGHT_HOME" && cd "$FORETHOUGHT_HOME"
head -c "$LEFT" /dev/zero > spare; cat /dev/zero > filler 2> /dev/null; rm spare; cd "$OLDPWD"; exec "$@"
"""


@pytest.fixture
async def reading(workspace):
    """The arguments of a run that stores a megabyte, in a home that is in use."""
    async with Agent(workspace=workspace) as agent:
        await agent.memory.add("The cat is grey.")
    for number in range(10):
        (workspace / f"{number}.txt").write_text(os.urandom(50_000).hex())
    steps = [step(f"read{number}", "read_file", {"path": f"{number}.txt"}) for number in range(10)]
    return ["run", "--plan", str(plan_file(workspace, *steps))]


def check(done, cause):
    assert done.returncode in (1, 2) and "Traceback" not in done.stderr, done.stderr
    assert cause in done.stderr.splitlines()[-1] and done.stderr.count(cause) == 1, done.stderr


@pytest.mark.parametrize(
    ("arguments", "left"),
    [("threads", 0), ("memory search cat", 40_000), ("trust", 0), ("reading", 100_000), ("reading", 500_000)],
)
def test_a_full_disk(workspace, reading, arguments, left):
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("needs unshare, to mount a small disk")
    command = [*FORETHOUGHT, *(reading if arguments == "reading" else arguments.split())]
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", ON_A_SMALL_DISK, "sh", *command],
        cwd=workspace,
        env=os.environ | {"LEFT": str(left)},
        capture_output=True,
        text=True,
    )
    if done.returncode == 77:
        pytest.skip("needs to mount a tmpfs")
    check(done, "No space left on device" if arguments == "trust" else "the disk is full")


async def test_a_limit_on_file_size_and_then_the_run_goes_on(workspace, reading):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    command = [*FORETHOUGHT, *reading, "--thread", "t"]
    check(subprocess.run(command, cwd=workspace, preexec_fn=limit, capture_output=True, text=True), "cannot be written")
    async with Agent(workspace=workspace) as agent:
        assert (await agent.resume("t")).status == "done"
