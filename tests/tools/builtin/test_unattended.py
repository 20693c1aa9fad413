"""No command waits on an editor, a pager or a prompt."""

import shutil

import pytest

from forethought import ToolError

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

WAITS = "sh -c 'touch waited; exit 1' --"
CONFLICT = """
git init -q -b main; git config user.name A; git config user.email a@example.com
echo 0 > f; git add f; git commit -qm zero; git switch -qc side; echo 1 > f; git commit -qam one
git switch -q main; echo 2 > f; git commit -qam two; git switch -q side; git rebase main; echo 3 > f; git add f
"""


@pytest.fixture(params=["GIT_EDITOR", "VISUAL", "EDITOR", "core.editor"])
async def conflict(request, call, monkeypatch):
    await call("shell", command=CONFLICT)
    if "." in request.param:
        await call("shell", command=f'git config core.editor "{WAITS}"; git config sequence.editor "{WAITS}"')
    else:
        monkeypatch.setenv(request.param, WAITS)


async def test_git_goes_on_with_the_message_that_it_has(call, conflict, workspace):
    done = await call("shell", command="git rebase --continue >&2 && git rebase -i main >&2 && git log --format=%s")
    assert done["stdout"].split() == ["one", "two", "zero"] and not (workspace / "waited").exists()
    with pytest.raises(ToolError, match="empty commit message"):
        await call("shell", command="git commit --allow-empty")


async def test_a_command_may_name_an_editor_of_its_own(call):
    edit = "git -c core.editor='echo mine >' commit -q --allow-empty; git log -1 --format=%s"
    assert (await call("shell", command=f"{{ {CONFLICT} git rebase --abort; }} >&2; {edit}"))["stdout"] == "mine\n"


async def test_git_opens_no_dialog_for_a_password(call, workspace, monkeypatch):
    (ask := workspace / "ask").write_text("#!/bin/sh\ntouch waited\n")
    ask.chmod(0o700)
    monkeypatch.setenv("GIT_ASKPASS", str(ask))
    monkeypatch.setenv("SSH_ASKPASS", str(ask))
    with pytest.raises(ToolError, match="prompts disabled"):
        await call("shell", command="echo url=https://example.invalid | git -c credential.helper= credential fill")
    assert not (workspace / "waited").exists()
