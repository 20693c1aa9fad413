"""What every store of checkpoints and working memory must do alike."""

from contextlib import closing

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from forethought import ThreadBusy
from forethought.config.loading import load_settings
from forethought.errors import StorageUnavailable
from forethought.memory.forgetting import forget_all
from forethought.runtime.records import Records
from forethought.storage.checkpoints import FencedSaver
from forethought.storage.summaries import Summary, summaries_of
from forethought.system import processes
from tests.execution.kit import APPROVE, Bank, agent_for, pending, plan


def at(thread):
    return {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}


def checkpoint(text):
    return empty_checkpoint() | {"channel_values": {"answer": text}, "channel_versions": {"answer": text}}


async def test_another_agent_resumes_a_waiting_run_and_its_fork(checkpoints_in, workspace, unique):
    bank = Bank()
    replies = [plan(("who", "look", {"at": "ann\0"}), ("pay", "pay", {"to": "${who}"}))]
    async with agent_for(workspace, bank.tools, replies) as first:
        assert pending(await first.run("Pay Ann.\0", unique)) == {"pay": "approval"}
        fork = await first.threads.fork(unique)
    async with agent_for(workspace, bank.tools, ["Paid.\0", "Paid too."]) as second:
        assert (await second.resume(unique, APPROVE)).answer == "Paid.\0"
        assert (bank.looked, bank.paid) == (["ann\0"], ["ann\0"])
        assert (await second.resume(fork)).status == "waiting"

        records = await second._core.records()
        with records.database.read() as connection:
            saver = records.checkpoints.saver(connection)
            assert saver.get_tuple(at(unique)).checkpoint["channel_values"]["status"] == "done"
            await second.threads.delete(unique)
            assert saver.get_tuple(at(unique)) is None and saver.get_tuple(at(fork))


async def test_an_old_owner_cannot_write_after_a_takeover(checkpoints_in, workspace, unique, monkeypatch):
    with closing(Records(load_settings(workspace), "ann")) as records:
        old = records.threads.take(unique, "A title")
        monkeypatch.setattr(processes, "SILENCE_SECONDS", -1)
        new = records.threads.take(unique)
        theirs, ours = (
            FencedSaver(records.database, records.checkpoints, lambda _, one=one: one) for one in (old, new)
        )
        for text in ("first", "second"):
            place = await ours.aput(at(unique), checkpoint(text), {}, {"answer": text})
        ours.keep_last(new)
        new.flush()
        with pytest.raises(ThreadBusy):
            await theirs.aput(place, checkpoint("late"), {}, {"answer": "late"})
            old.flush()
        with pytest.raises(ThreadBusy):
            await theirs.aput_writes(place, [("answer", "late")], "task")
        if checkpoints_in == "redis":
            # It is outside the database's transaction, so an owner can be paused between the fence and its write.
            with pytest.raises(ThreadBusy):
                records.checkpoints.saver(None, old.epoch).put(place, checkpoint("late"), {}, {})
        saved = await ours.aget_tuple(at(unique))
        assert (saved.checkpoint["channel_values"], saved.pending_writes) == ({"answer": "second"}, [])


async def test_no_checkpoint_is_stored_ahead_of_the_writes_before_it(checkpoints_in, workspace, unique):
    def fail(connection, items):
        raise StorageUnavailable("It does not answer.")

    with closing(Records(load_settings(workspace), "ann")) as records:
        lease = records.threads.take(unique, "A title")
        saver = FencedSaver(records.database, records.checkpoints, lambda _: lease)
        lease.defer(fail, None)
        with pytest.raises(StorageUnavailable):
            await saver.aput(at(unique), checkpoint("early"), {}, {"answer": "early"})
            lease.flush()
        assert await saver.aget_tuple(at(unique)) is None


def test_a_summary_is_its_user_s_and_goes_with_the_memories(checkpoints_in, workspace, unique):
    with closing(Records(load_settings(workspace), unique)) as records:
        own, others = (summaries_of(records.database, user) for user in (unique, unique.upper()))
        with records.database.write() as connection:
            for turn in (6, 12):
                own.put(connection, "t", summary := Summary(last_turn=turn, text="Ghent 🦉", marks=["untrusted"]))
            assert (own.get(connection, "t"), others.get(connection, "t")) == (summary, Summary())
        forget_all(records.memories)
        with records.database.read() as connection:
            assert own.get(connection, "t") == Summary()
