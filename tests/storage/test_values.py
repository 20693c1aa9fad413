"""Storage follows the work."""

import base64
import json
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from forethought import ScriptedModel
from forethought.state.references import as_text
from forethought.storage.database import Database
from forethought.storage.values import BIG, ValueReader, ValueWriter
from tests.execution.kit import APPROVE, agent_for, calls, plan_file, step

MB = 1_000_000
TOKEN = "ghp_" + "a1B2" * 9
LEAVES = st.none() | st.integers() | st.text(max_size=5) | st.sampled_from(["é\n" * BIG, '"' * (BIG - 1), "$stored"])
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "as", "$stored"]), inner),
    max_leaves=8,
)


def size_of(home):
    return sum(file.stat().st_size for file in home.rglob("*") if file.is_file())


def noise(seed, size):
    """Lines that hardly compress."""
    return base64.encodebytes(random.Random(seed).randbytes(size * 57 // 77)).decode()


def read_all(workspace, count, size):
    for number in range(count):
        (workspace / f"{number:03}.txt").write_text(noise(number, size))
    read = step("r", "read_file", {"path": "${item}"}, for_each="${l.files}")
    return plan_file(workspace, step("l", "list_files"), read)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(value=VALUES, other=VALUES)
def test_any_value_and_any_text_that_quotes_it_come_back_as_they_were(tmp_path, value, other):
    database, text = Database(tmp_path / "a.db"), f"A: {as_text(value)}\nB: {json.dumps(other, indent=1)}."
    with database.write() as connection:
        writer, reader = ValueWriter(connection, {"thread_id": "t", "user": "u"}), ValueReader(connection, "u")
        packed = json.dumps(writer.pack(value))
        assert reader.unpack(json.loads(packed)) == value and len(packed) < 7 * BIG
        assert reader.fetch_text(writer.keep_text(text, [value, other])) == text
    database.close()


@pytest.mark.parametrize(("count", "size"), [(20, MB), (200, MB // 10)])
async def test_results_are_stored_once_and_go_with_the_last_thread_that_has_them(workspace, home, count, size):
    file = read_all(workspace, count, size)
    (workspace / "000.txt").write_text(f"{TOKEN}\n{noise(0, size)}")
    async with agent_for(workspace) as agent:
        await agent.threads.find()
        empty = size_of(home)
        result = await agent.run(thread="t", plan=file)
        assert json.loads(result.answer)[-1]["text"] == noise(count - 1, size) and TOKEN not in result.answer
        await agent.threads.fork("t", name="f")
        assert size_of(home) - empty < 1.5 * count * size
        await agent.threads.delete("t")
        kept = await agent.threads.result("f")
        assert (kept.answer, kept.plan.steps) == (result.answer, result.plan.steps)
        await agent.threads.delete("f")
        assert size_of(home) - empty < MB / 2


async def test_each_version_of_an_edited_file_is_stored_once_and_given_back(workspace, home):
    (workspace / "big.txt").write_text("<0>\n" + noise(0, MB))
    async with agent_for(workspace) as agent:
        await agent.threads.find()
        empty = size_of(home)
        for number in range(10):
            edit = step("e", "edit_file", {"path": "big.txt", "old": f"<{number}>", "new": f"<{number + 1}>"})
            await agent.run(thread="t", plan=plan_file(workspace, edit), yes=True)
        assert size_of(home) - empty < 15 * MB
        await agent.threads.delete("t")
        assert size_of(home) - empty < MB / 2


async def test_a_run_stops_at_its_limit_of_stored_results_and_can_go_on(workspace):
    file, limits = read_all(workspace, 10, 10_000), {"stored_bytes": 25_000, "parallel_steps": 1}
    async with agent_for(workspace, limits=limits) as agent:
        result = await agent.run(thread="t", plan=file)
        assert (result.status, result.usage.steps) == ("failed", 4) and "stored_bytes=25000" in result.answer
        assert (await agent.resume("t")).usage.steps == 4
        assert (await agent.resume("t", limits={"stored_bytes": MB})).status == "done"


async def test_a_write_that_waits_is_in_no_checkpoint(workspace, home):
    (workspace / "a.txt").write_text(noise(0, 8 * MB))
    copy = step("w", "write_file", {"path": "b.txt", "content": "${r.text}"})
    async with agent_for(workspace) as agent:
        await agent.threads.find()
        empty = size_of(home)
        result = await agent.run(plan=plan_file(workspace, step("r", "read_file", {"path": "a.txt"}), copy))
    assert result.status == "waiting" and size_of(home) - empty < 8 * MB


async def test_what_a_model_writes_out_is_stored_once_too(workspace, home):
    text, roomy = noise(0, 2 * MB), {"context_tokens": 2_000_000}
    model = ScriptedModel([calls(("write_file", {"path": "a.txt", "content": text})), "Written."])
    async with agent_for(workspace, replies=model, model_settings=roomy) as agent:
        await agent.run("Write it.", "t")
        await agent.threads.fork("t", name="f")
        await agent.threads.delete("t")
    async with agent_for(workspace, replies=model, model_settings=roomy) as agent:
        assert (await agent.resume("f", APPROVE)).status == "done"
    assert (workspace / "a.txt").read_text() == text and size_of(home) < 3 * MB
