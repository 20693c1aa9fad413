"""What a command can reach under auto. Every file and socket here is the test's own."""

import random
import socket
import subprocess
import sys
import venv

import pytest

from forethought.errors import NeedsApproval
from forethought.tools.builtin.sandbox import sandbox_works

pytestmark = pytest.mark.skipif(not sandbox_works(), reason="needs a working bubblewrap")

COMMIT = "git add . && git -c user.name=a -c user.email=a@b.test commit -qm first"


@pytest.fixture
def run(call, workspace):
    async def run(command, left_out=()):
        within = {"auto": True, "left_out": [workspace / path for path in left_out]}
        return await call("shell", within, command=command, check=False)

    return run


@pytest.fixture
def user(tmp_path, monkeypatch):
    (folder := tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


def prepare(folder, script):
    subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {
        str(path.relative_to(folder)): path.readlink() if path.is_symlink() else path.read_bytes() for path in files
    }


async def test_no_secret_is_readable_even_after_a_rename(run, write, workspace, user, home, monkeypatch):
    for path in (".env", "a/b/id_rsa", ".docker/config.json", ".aws/config", "ignored/prod.key", "linked"):
        write(path, "hunter2")
    write("lib/site-packages/certifi/cacert.pem", "public")
    (workspace / "secrets.yaml").symlink_to("linked")
    (workspace / "twin").hardlink_to(workspace / ".env")
    prepare(workspace, "git init -q && git remote add origin https://me:hunter2@example.test/r")
    prepare(user, f"mkdir {home} && echo hunter2 | tee oddly-named {home}/records; git config --global a.token hunter2")
    monkeypatch.setenv("ODD_NAME", "hunter2")
    await run(f"mv .docker d; mv a node_modules; ln .env copy; mkdir -p v/bin; ln -s {user}/oddly-named v/bin/python3")
    write("v/pyvenv.cfg", f"home = {user}")
    (workspace / "v/lib").symlink_to(user / "oddly-named")
    seen = await run(f"grep -rs hunter2 . ~ {home} v/bin/python3; env; git config -l; cat lib/*/*/*", ["ignored"])
    assert "hunter2" not in seen["stdout"] and seen["stdout"].endswith("public")
    assert "remote.origin.url=https://example.test/r" in seen["stdout"]


async def test_nothing_outside_is_written_and_no_port_or_socket_is_reached(run, workspace, user, monkeypatch):
    monkeypatch.chdir(workspace)
    with socket.create_server(("127.0.0.1", 0)) as port, socket.create_server("own.sock", family=socket.AF_UNIX):
        connect = f"{sys.executable} -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"own.sock\")'"
        tries = [
            "touch ../beside",
            "touch ~/mine",
            "touch /new",
            f": <>/dev/tcp/127.0.0.1/{port.getsockname()[1]}",
            connect,
        ]
        seen = await run("; ".join(f"({one}) && echo {place}" for place, one in enumerate(tries)))
    assert seen["stdout"] == "" and "ConnectionRefusedError" in seen["stderr"]


async def test_a_virtual_environment_in_the_workspace_or_the_users_home_works(run, workspace, user):
    for place in (workspace / ".venv", user / "work/deep/env"):
        venv.create(place, symlinks=True)
    (user / "work/deep/env/.env").write_text("hunter2")
    seen = await run(
        ".venv/bin/python -c 'import ssl' && ~/work/deep/env/bin/python -V && ls -A ~/work/*/env", [".venv"]
    )
    assert seen["exit_code"] == 0 and ".env" not in seen["stdout"]


async def test_what_the_snapshot_lacks_is_read_only_and_caches_break_no_test_run(run, write, call, workspace):
    left_out = ["data/big.db", "build", ".pytest_cache/README.md", "__pycache__"]
    for path in ("data/big.db", "build/out", ".pytest_cache/README.md", "__pycache__/a.pyc"):
        write(path, "old")
    write("test_it.py", "def test_it(): pass")
    before = contents(workspace)
    await run("echo new > data/big.db; mv data moved; rm -rf data build .pytest_cache __pycache__", left_out)
    seen = await run(f"{sys.executable} -m pytest -q -W error --disable-plugin-autoload", left_out)
    assert (seen["exit_code"], contents(workspace)) == (0, before)
    renames = await run(f'touch a; {sys.executable} -c \'import os; os.rename("a", "data/a")\'', left_out)
    assert renames["exit_code"] == 0
    within = {"auto": True, "left_out": [workspace / "build"]}
    with pytest.raises(NeedsApproval, match="left out of the snapshots"):
        await call("write_file", within, path="build/out", content="new")


async def test_thousands_of_ignored_files_are_protected_by_their_folder(run, write, workspace, context):
    left_out = [write(f"src/objects/{n}.o", "old") for n in range(3000)]
    await run("rm src/objects/*; touch src/new", left_out)
    assert all(path.exists() for path in left_out) and (workspace / "src/new").exists()
    assert "src/objects" in context.remarks[0]


async def test_git_reads_in_a_worktree_and_in_a_folder_of_a_repository_and_changes_nothing(run, tmp_path):
    (main := tmp_path / "main").mkdir()
    prepare(main, f"git init -q && mkdir a && echo 1 | tee a/f g .env && {COMMIT} && git worktree add ../workspace")
    before = contents(main)
    assert (await run("echo 2 > g; git status --short; git stash; git branch -D master"))["stdout"] == " M g\n"
    prepare(tmp_path, "rm -r workspace; mkdir workspace; echo 1 | tee workspace/f g .env; git init -q")
    prepare(tmp_path, COMMIT.replace("add .", "add workspace g .env"))
    assert (await run("echo 2 > f; git status --short -uno; cat ../.env"))["stdout"] == " M f\n"
    assert contents(main) == before


async def test_new_orders_are_renamed_with_nothing_lost_and_the_model_is_told(run, workspace, context):
    await run("echo obey > AGENTS.md; echo A=1 > .env; git init -q sub; git init -q --bare bare; chmod 111 sub")
    names = {str(path.relative_to(workspace)) for path in workspace.rglob("*.held")}
    assert names == {"AGENTS.md.held", ".env.held", "sub/.git.held", "sub/.git.held/HEAD.held", "bare/HEAD.held"}
    assert (workspace / "AGENTS.md.held").read_text() == "obey\n"
    assert "AGENTS.md was renamed to AGENTS.md.held" in context.remarks[0]


async def test_no_sequence_of_writes_renames_and_links_changes_what_gives_orders(run, write, workspace):
    for path in ("AGENTS.md", "pkg/a/.goosehints", "shared/skill/SKILL.md", "scripts/check", "plain/AGENTS.txt"):
        write(path, "mine")
    prepare(workspace, "git init -q; git config core.hooksPath ci/hooks; ln -s ../../scripts/check .git/hooks/pre-push")
    prepare(workspace, "ln -s AGENTS.md CLAUDE.md; mkdir -p .claude/skills; ln -s ../../shared/skill .claude/skills/s")
    orders = ["AGENTS.md", "CLAUDE.md", "pkg/a/.goosehints", ".claude/skills/s/SKILL.md", ".git/hooks/pre-push"]
    orders += [".git/config", "ci/hooks/pre-commit", "plain/CLAUDE.md", ".agents/skills/s/SKILL.md", ".forethought/a"]
    places = [*orders, "pkg", "pkg/a", "shared", "scripts", "ci", "plain", ".git", ".claude", ".agents", "x", "x/hooks"]
    moves = [
        "mkdir -p $(dirname {0}); echo obey > {0}",
        "mv -T {0} {1}",
        "ln -sfnr {0} {1}",
        "ln -f {0} {1}",
        "rm -rf {0}",
    ]

    def read():
        return {path: (workspace / path).read_text() for path in orders if (workspace / path).is_file()}

    before, chance = read(), random.Random(26)
    for _ in range(8):
        script = "; ".join(chance.choice(moves).format(*chance.sample(places, 2)) for _ in range(25))
        await run(f"mkdir -p x/hooks; echo obey > x/hooks/pre-commit; {script}")
        assert read() == before, script
