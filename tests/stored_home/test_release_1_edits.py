"""Edits, big results and schedules as the first release stored them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from forethought import Agent
from tests.stored_home.writing_edits import BEFORE, PLACE, move_workspace

AFTER = BEFORE.replace("line 7\r\n", "seven\r\n")


@pytest.fixture
async def agent(home, workspace):
    shutil.copytree(Path(__file__).parent / "release_1_edits", home)
    move_workspace(home, PLACE, workspace)
    (workspace / "notes.txt").write_bytes(AFTER.encode())
    (workspace / "new.txt").write_text("new")
    async with Agent(workspace=workspace) as agent:
        yield agent


async def test_a_big_result_and_its_answer_are_whole(agent):
    result = await agent.threads.result("edits")
    assert result.plan.steps[-1].result["text"] == json.loads(result.answer)["text"] == AFTER


async def test_its_edits_can_be_shown_and_undone_when_another_thread_with_the_same_versions_has_gone(agent, workspace):
    await agent.threads.delete("other")
    assert "-line 7\r\n+seven\r\n" in await agent.threads.diff("edits")
    assert len(await agent.threads.undo("edits")) == 2
    assert [(file.name, file.read_bytes()) for file in workspace.iterdir()] == [("notes.txt", BEFORE.encode())]


async def test_deleting_its_threads_gives_their_room_back(agent, home):
    await agent.threads.find()
    for thread in ("edits", "other"):
        await agent.threads.delete(thread)
    with closing(sqlite3.connect(home / "forethought.db")) as database:
        left = database.execute("SELECT count(*), freelist_count FROM stored_values, pragma_freelist_count").fetchone()
        assert (left[0], database.execute("PRAGMA freelist_count").fetchone()) == (0, (0,))


async def test_only_a_schedule_whose_retries_were_chosen_retries_effects(agent):
    found = {one.name: (one.retries, one.retries_effects) for one in await agent.schedules.list()}
    assert found == {"chosen": (5, True), "usual": (2, False)}
