"""Members' snapshots."""

from contextlib import closing

import pytest

from forethought import InputError, ScriptedModel, StepContext
from tests.undo.kit import stored


def scribble(context: StepContext) -> None:
    """Change the notes."""
    (context.workspace.root / "notes").write_text("changed")


async def test_each_member_has_snapshots_of_their_own_in_the_folder_that_all_machines_share(serve, home, tmp_path):
    replies, shared = [ScriptedModel.calls(("scribble", {})), "Done."] * 2, tmp_path / "shared"
    served = await serve(replies, [scribble], team={"workspaces": str(shared)})
    (home / "policy.yaml").write_text("rules: [{action: allow, tool: scribble}]")
    threads = {}
    for name in ("ann", "bob"):
        (served.team.workspace_of(name) / "notes").write_text(f"of {name}")
        threads[name] = (await served.client(name).run("Scribble."))["thread_id"]
    with closing(served.team.agent_for("ann")) as ann:
        with pytest.raises(InputError, match="no thread"):
            await ann.threads.diff(threads["bob"])
        assert await ann.threads.undo(threads["ann"]) == [shared / "ann/notes"]
        await ann.threads.delete(threads["ann"])
    assert [(shared / name / "notes").read_text() for name in threads] == ["of ann", "changed"]
    assert b"of bob" in stored(shared) and b"of ann" not in stored(shared)
