"""Workspaces to change, and what they hold."""

import os
import stat
import subprocess

from tests.execution.kit import plan_file, step


def tree(root):
    """Every path with its mode, and its bytes or its target."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (root / folder / name for name in folders + files):
            mode = path.lstat().st_mode
            content = path.readlink() if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(root))] = oct(mode), content
    return found


def bash(root, script):
    """What the user does."""
    names = {f"GIT_{who}_{what}": "a@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    environment = {"PATH": os.environ["PATH"], **names}
    return subprocess.run(["bash", "-ec", script], cwd=root, env=environment, check=True, capture_output=True).stdout


def shell(command, **args):
    return "shell", {"command": command, **args}


def write(path, content):
    return "write_file", {"path": path, "content": content}


def in_turn(workspace, *calls):
    """A plan file. A call is a tool with its arguments, or a command."""
    calls = [shell(call) if isinstance(call, str) else call for call in calls]
    return plan_file(workspace, *(step(f"s{n}", *call, after=[f"s{n - 1}"] * bool(n)) for n, call in enumerate(calls)))


async def run(agent, *calls, thread="t", status="done"):
    result = await agent.run(thread=thread, plan=in_turn(agent.settings.workspace, *calls), yes=True)
    assert result.status == status, result.answer
    return result


async def notes(agent, thread="t"):
    return "\n".join(await agent.outputs.left_out(thread))


def stored(home):
    """All the contents that the home's snapshots hold."""
    found = (bash(folder, "git --git-dir=. cat-file --batch-all-objects --batch") for folder in home.rglob("git"))
    return b"".join(found)
