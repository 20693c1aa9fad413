import re
from itertools import pairwise

import pytest

from forethought import Agent, Decision, OutcomeUnknown
from tests.execution.kit import APPROVE, REJECT, calls, offered, plan_file, step
from tests.models.stub import Stub
from tests.planning.kit import FORMATS

PAY = calls(("pay", {"to": "ann"}), ("pay", {"to": "bo"}))


@pytest.mark.parametrize("format", FORMATS)
async def test_each_prompt_begins_with_the_last_through_faults_turns_and_processes(desk, format):
    desk.has("look", "at", effect="read")
    options = {"thread": "t", "model_settings": {"format": format}}
    await desk.run("Look", calls(("lok", {})), calls(("look", {"at": 1}), ("look", {"at": 2})), "Seen.", **options)
    async with desk.agent() as agent:
        await agent.memory.add("The harbour is shut.")
    await desk.run("Is the harbour shut?", calls(("look", {"at": 3})), "Yes.", **options)
    await desk.run("Is the harbour still shut?", "Yes.", **options)
    assert all(later.startswith(earlier) for earlier, later in pairwise(desk.model.prompts))
    assert desk.prompt.count("The harbour is shut.") == 1


async def cancel(agent):
    await agent.cancel("t")
    return "t"


async def reject(agent):
    await agent.resume("t", REJECT)
    return "t"


async def edit(agent):
    await agent.resume("t", Decision(action="approve", steps=["pay"], args={"to": "cy"}), APPROVE)
    return "t"


async def lose_the_reply(agent):
    await agent.resume("t", Decision(action="approve", steps=["pay"], args={"to": "nobody"}), APPROVE)
    return await cancel(agent)


async def fork(agent):
    await agent.threads.fork("t", name="copy")
    await agent.threads.delete("t")
    await agent.resume("copy", APPROVE)
    return "copy"


@pytest.mark.parametrize(
    ("settle", "said"),
    [
        (cancel, ["It has not run. The run was cancelled."] * 2),
        (reject, ["The user rejected it."] * 2),
        (edit, ['The user changed the call to pay(to="cy"), and that call has now been made.\npaid', "paid"]),
        (lose_the_reply, ["IN DOUBT", "It has not run."]),
        (fork, ["paid", "paid"]),
    ],
)
async def test_every_call_has_its_message_which_says_what_ran(desk, monkeypatch, settle, said):
    desk.has("pay", "to", gives=lambda to: OutcomeUnknown("No reply.") if to == "nobody" else "paid")
    with Stub([PAY, "So.", "So."]) as stub:
        monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
        async with Agent("openai:stub", desk.tools, desk.workspace, memory=False) as agent:
            await agent.run("Pay both", "t")
            await agent.run("What happened?", await settle(agent))
    messages = stub.requests[-1]["messages"]
    assert [one["role"] for one in messages] == ["system", "user", "assistant", "tool", "tool", "assistant", "user"]
    assert [call["id"] for call in messages[2]["tool_calls"]] == [one["tool_call_id"] for one in messages[3:5]]
    assert all(words in one["content"] for words, one in zip(said, messages[3:5], strict=True))


async def test_a_fork_sees_only_its_own_branch(desk):
    for word in ("red", "green"):
        await desk.run(f"Say {word}", f"I say {word}.", thread="t")
    async with desk.agent() as agent:
        await agent.threads.fork("t", 1, "copy")
    await desk.run("Say blue", "I say blue.", thread="copy")
    assert "I say red." in desk.prompt and "green" not in desk.prompt
    await desk.run("More?", "No.", thread="t", memory=False)
    assert "I say green." in desk.prompt and "blue" not in desk.prompt


async def test_a_plan_file_s_turn_is_in_view_of_the_next(desk, workspace):
    async with desk.has("look", effect="read", gives="fog").agent() as agent:
        await agent.run(thread="t", plan=plan_file(workspace, step("sky", "look")))
    await desk.run("And?", "Fog.", thread="t")
    assert "sky = look() gave: fog" in desk.prompt


async def test_any_part_of_a_long_result_can_be_fetched_in_a_later_turn_too(desk):
    text = "".join(f"row {n}; " for n in range(9000))
    desk.has("dump", effect="read", gives=text)
    options = {"thread": "t", "builtins": False, "model_settings": {"context_tokens": 8000}}
    await desk.run("Dump it", calls(("dump", {})), "It is long.", **options)
    assert "row 0; " in desk.prompt and "row 8999; " in desk.prompt and "row 4000; " not in desk.prompt
    [handle] = re.findall(rf'of {len(text)} are left out\. read_result\(result="(.*?)"', desk.prompt)
    assert offered(desk.prompt)[-1] == "read_result"
    part = {"result": handle, "start": text.index("row 4000;"), "end": text.index("row 4100;")}
    await desk.run("Row 4000?", calls(("read_result", part)), "Here.", **options)
    assert desk.prompt.endswith(text[part["start"] : part["end"]])


async def test_a_forgotten_memory_leaves_the_view(desk):
    async with desk.agent() as agent:
        note = await agent.memory.add("The locker code is 4471.")
        await desk.run("Is there a locker code?", "It is 4471.", thread="t")
        assert "4471" in desk.prompt
        await agent.memory.forget(note.id)
    await desk.run("Sure?", "Yes.", thread="t")
    assert "Is there a locker code?" in desk.prompt and "4471" not in desk.prompt


@pytest.mark.parametrize(
    ("where", "request_", "replies"),
    [
        ("request", "Tell me of Nightjar", []),
        ("prompt", "Look", [calls(("look", {}))]),
        ("answer", "Name it", ["It is Nightjar."]),
    ],
)
async def test_blocked_text_ends_its_turn_and_is_left_out_of_the_next(desk, where, request_, replies):
    desk.has("look", effect="read", gives="Project Nightjar").model.replies[:] = replies
    policy = {"text": [{"name": "code name", "pattern": "Nightjar", "action": "block", "where": [where]}]}
    async with desk.agent(policy=policy) as agent:
        assert (await agent.run(request_, "t")).status == "refused"
    await desk.run("Hello", "Hello.", thread="t", policy=policy)
    assert "Nightjar" not in desk.prompt
