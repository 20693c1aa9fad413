import pytest

from forethought import Agent, InputError, ScriptedModel

plan, answer = ScriptedModel.plan, ScriptedModel.answer


@pytest.fixture
async def agent(workspace):
    async with Agent(ScriptedModel([answer("One."), answer("Two.")]), workspace=workspace) as agent:
        await agent.run("First", "talk")
        await agent.run("Second", "talk")
        yield agent


async def test_feedback_belongs_to_its_turn_and_to_that_turns_events(agent):
    await agent.feedback.give("talk", 1, rating="down", correction=" Three. ")
    await agent.feedback.give("talk", rating="up")
    first, second = await agent.feedback.find("talk")
    assert (first.turn, first.rating, first.correction) == (1, "down", "Three.")
    assert (second.turn, second.rating) == (2, "up")
    assert {event.run_id for event in await agent.threads.events("talk", 1)} == {first.run_id}


async def test_new_feedback_replaces_the_old_and_empty_feedback_removes_it(agent):
    await agent.feedback.give("talk", rating="down", correction="No.")
    await agent.feedback.give("talk", rating="up")
    assert [(given.rating, given.correction) for given in await agent.feedback.find()] == [("up", "")]
    await agent.feedback.give("talk")
    assert await agent.feedback.find() == []


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"thread": "talk", "rating": "sideways"}, "sideways"),
        ({"thread": "talk", "correction": "x" * 20_001}, "20000 characters"),
        ({"thread": "talk", "turn": 3, "rating": "up"}, "turn 3"),
        ({"thread": "other", "rating": "up"}, 'no thread "other"'),
    ],
)
async def test_bad_feedback_is_refused_with_its_cause(agent, given, cause):
    with pytest.raises(InputError, match=cause):
        await agent.feedback.give(**given)


async def test_half_a_character_in_a_correction_is_stored_as_a_question_mark(agent):
    await agent.feedback.give("talk", correction="a\ud83d")
    assert (await agent.feedback.find())[0].correction == "a?"


async def test_feedback_goes_with_its_thread(agent):
    await agent.feedback.give("talk", rating="up")
    await agent.threads.delete("talk")
    assert await agent.feedback.find() == []


async def test_another_user_sees_no_feedback_or_figures_and_can_give_none(agent, workspace):
    await agent.feedback.give("talk", rating="up")
    async with Agent(workspace=workspace, user="other") as other:
        assert await other.feedback.find("talk") == []
        assert (await other.statistics()).runs == []
        with pytest.raises(InputError, match="no thread"):
            await other.feedback.give("talk", rating="down")


async def test_statistics_count_runs_and_tool_errors_once_though_a_thread_is_forked(workspace):
    (workspace / "there.txt").write_text("Here.")
    reads = [plan((name, "read_file", {"path": f"{name}.txt"})) for name in ("gone", "there")]
    async with Agent(ScriptedModel([*reads, "Here.", answer("Bye.")]), workspace=workspace) as agent:
        first = await agent.run("Read it", "talk")
        second = await agent.run("Goodbye", "talk")
        await agent.threads.fork("talk")
        figures = await agent.statistics()
        assert [(run.status, run.usage.model_calls) for run in figures.runs] == [("done", 3), ("done", 1)]
        assert figures.runs[0].usage.input_tokens == first.usage.input_tokens
        assert [(tool.tool, tool.calls, tool.errors) for tool in figures.tools] == [("read_file", 2, 1)]
        later = await agent.statistics(since=second.started_at)
        assert ([run.turn for run in later.runs], later.tools) == ([2], [])
