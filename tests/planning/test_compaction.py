"""A thread that outgrows its context."""

import json
import random
import re
from itertools import pairwise

import pytest
from langchain_core.exceptions import ContextOverflowError

from forethought import Decision, OutcomeUnknown, ScriptedModel
from forethought.evals.benchmarks import long_run
from tests.agent.test_steering import typing
from tests.execution.kit import calls, offered, step, written

RULE = "Never write to bay 7."
SMALL = {"builtins": False, "memory": False, "model_settings": {"context_tokens": 8000}}
MOST_CHARACTERS = 6000 * 3


class Summarising(ScriptedModel):
    """It writes summaries beside its script, and refuses a prompt past `most` characters."""

    summaries: list = []  # noqa: RUF012
    most: int = 10**9

    def _next_reply(self, messages, tools):
        text = "\n".join(message.text for message in messages)
        if len(text) > self.most:
            raise ContextOverflowError("prompt is too long")
        called = [call["id"] for message in messages for call in getattr(message, "tool_calls", [])]
        assert called == [message.tool_call_id for message in messages if message.type == "tool"]
        if not text.endswith("The notes, brought up to date:"):
            return super()._next_reply(messages, tools)
        self.summaries.append(text)
        return ScriptedModel([f"Summary {len(self.summaries)}."])._next_reply(messages, [])


@pytest.fixture
def desk(desk):
    desk.model = Summarising([])
    desk.has("page", "n", effect="read", gives=lambda n: f"page {n} " * 200)
    return desk.has("send", "n", "text", gives=lambda n, text: OutcomeUnknown("lost") if n == "lost" else "sent")


def pages(count):
    return [calls(("page", {"n": n})) for n in range(count)]


def sends(count):
    return [calls(("send", {"n": n, "text": f"letter {n} " * 25})) for n in range(count)]


async def compactions(desk):
    async with desk.agent() as agent:
        return [event.data for event in await agent.threads.events("t") if event.type == "context.compacted"]


async def test_old_results_give_way_to_handles_that_fetch_them_and_no_model_is_called(desk):
    def fetch(prompt):
        assert "page 0 " * 200 not in prompt and "page 15 " * 200 in prompt and "read_result" in offered(prompt)
        handle, end = re.search(r'read_result\(result="(.*?)", start=0, end=(\d+)\)', prompt).groups()
        return calls(("read_result", {"result": handle, "start": 0, "end": int(end)}))

    await desk.run("Read all", *pages(16), fetch, "Read.", thread="t", **SMALL)
    assert desk.prompt.endswith("page 0 " * 200) and not desk.model.summaries
    seen = await compactions(desk)
    assert 1 <= len(seen) <= 2 and all(one["after"] < one["before"] * 0.6 and not one["summarised"] for one in seen)


async def test_old_rounds_give_way_to_a_summary_and_the_request_and_the_effects_stay(desk):
    desk.model.replies[:] = [calls(("send", {"n": "lost", "text": ""}))]
    async with desk.agent(**SMALL) as agent:
        await agent.run(f"Send them all. {RULE}", "t", yes=True)
        desk.model.replies[:] = [*pages(90), "Read."]
        await agent.resume("t", Decision(action="reject"))
    assert all(f"Request: Send them all. {RULE}" in prompt for prompt in desk.model.prompts)
    assert f"Summary {len(desk.model.summaries)}." in desk.prompt and "1/send (IN DOUBT): send(" in desk.prompt
    assert all(f"Summary {number}." in prompt for number, prompt in enumerate(desk.model.summaries[1:], 1))
    assert max(map(len, [*desk.model.prompts, *desk.model.summaries])) < MOST_CHARACTERS


async def test_effects_past_their_room_are_counted_and_can_be_listed_and_old_steps_can_be_used(desk):
    listing = calls(("read_result", {"result": "effects", "start": 0, "end": 900}))
    use = written(step("again", "send", {"n": "x"}, inputs={"text": "${send_1}"}))
    result = await desk.run("Send all", *sends(70), listing, use, "Sent.", thread="t", **SMALL)
    assert re.search(r"Not listed here: \d+ of send \(done\)", desk.prompt)
    assert "1/send (done): send(n=0" in desk.prompt and desk.made[-1] == ("send", {"n": "x", "text": "sent"})
    async with desk.agent() as agent:
        assert await agent.threads.result("t") == result and len(result.plan.steps) == 72
        await agent.threads.fork("t", name="copy")
        await agent.threads.delete("t")
        assert (await agent.threads.result("copy")).plan == result.plan


async def test_the_users_words_outlast_their_turns_and_prompts_seldom_begin_anew(desk):
    for turn in range(30):
        await desk.run(f"Question {turn}? " + RULE * (turn == 0), "word " * 200, thread="t", **SMALL)
    assert all(RULE in prompt for prompt in desk.model.prompts) and "Question 1?" in desk.prompt
    changes = sum(not later.startswith(earlier) for earlier, later in pairwise(desk.model.prompts))
    assert 1 <= changes == len(desk.model.summaries) == len(await compactions(desk)) <= 3


async def test_a_prompt_that_the_provider_finds_too_long_is_compacted_and_sent_again(desk):
    desk.model.most = 9000
    result = await desk.run(f"Read all. {RULE}", *pages(30), "Read.", builtins=False, thread="t")
    assert result.status == "done" and len(desk.made) == 30 and RULE in desk.prompt and await compactions(desk)


async def test_a_request_that_cannot_fit_fails_with_the_providers_words(desk):
    desk.model.most = 3000
    async with desk.agent(builtins=False) as agent:
        result = await agent.run("word " * 1000)
    assert "prompt is too long" in result.halt.message and result.usage.model_calls == 1


async def test_a_history_past_the_context_is_summarised_in_parts(desk):
    for turn in range(8):
        await desk.run(f"Question {turn}?", f"answer{turn} " * 600, thread="t", builtins=False, memory=False)
    await desk.run("Hello", "Hello.", thread="t", **SMALL)
    assert len(desk.model.summaries) > 1 and max(map(len, desk.model.summaries)) < MOST_CHARACTERS
    assert all(f"answer{turn} " * 599 in "".join([*desk.model.summaries, desk.prompt]) for turn in range(8))


async def test_a_summary_is_written_from_the_answers_and_not_from_their_format(desk):
    options = SMALL | {"model_settings": {"context_tokens": 4000, "format": "json_schema"}}
    for turn in range(5):
        reply = json.dumps({"thought": "Hm.", "answer": "word " * 500})
        await desk.run(f"Question {turn}?", reply, thread="t", **options)
    assert "Agent: word word" in desk.model.summaries[0] and '"thought"' not in desk.model.summaries[0]


async def test_a_summary_keeps_the_mark_of_what_it_stands_for(desk):
    await desk.run("Send", *sends(1), "Sent.", thread="t", **SMALL)
    for turn in range(12):
        await desk.run(f"Question {turn}?", "word " * 400, thread="t", **SMALL)
    policy = {"rules": [{"action": "allow", "tool": "send"}]}
    result = await desk.run("Again", *sends(1), thread="t", yes=False, policy=policy, **SMALL)
    assert "Request: Send" not in desk.prompt and "untrusted text" in result.pending[0].reason


async def test_a_summary_goes_with_a_forgotten_memory(desk):
    options = SMALL | {"memory": {"by_meaning": False}}
    async with desk.agent(**options) as agent:
        note = await agent.memory.add("The locker code is 4471.")
        for turn in range(12):
            await desk.run("The locker code?" if turn == 0 else "More?", "word " * 400, thread="t", **options)
        assert "4471" in desk.model.summaries[0] and "Summary " in desk.prompt
        await agent.memory.forget(note.id)
    await desk.run("Sure?", "Yes.", thread="t", **options)
    assert "Summary " not in desk.prompt and "4471" not in desk.prompt


async def test_a_sub_task_explores_in_a_context_of_its_own(desk):
    await desk.run("Find it", calls(("subtask", {"task": "Look"})), *pages(2), "On page 1.", "Found.")
    assert "page 0 " in desk.model.prompts[-2] and "Find it" not in desk.model.prompts[-2]
    assert "On page 1." in desk.prompt and "page 0 " not in desk.prompt


@pytest.mark.parametrize("seed", range(3))
async def test_any_thread_keeps_within_the_context_with_its_first_words(desk, seed):
    pick = random.Random(seed)
    desk.has("text", "n", "size", "note", effect="read", gives=lambda n, size, note: "é ab" * size)

    def call():
        return "text", {"n": pick.random(), "size": pick.choice([1, 200, 9000]), "note": "x " * pick.choice([1, 4000])}

    for turn in range(5):
        rounds = [calls(*(call() for _ in range(pick.randint(1, 3)))) for _ in range(pick.randrange(5))]
        request = RULE * (turn == 0) + f" Task {turn}. " + "word " * pick.choice([1, 1000])
        await desk.run(request, *rounds, "so " * pick.choice([1, 3000]), thread="t", **SMALL)
        assert request in desk.prompt
    assert all(RULE in prompt for prompt in desk.model.prompts)
    assert max(map(len, [*desk.model.prompts, *desk.model.summaries])) < MOST_CHARACTERS


def test_a_run_that_is_killed_while_it_summarises_goes_on_with_each_effect_once():
    run = long_run.measure(45, [("summary", 0)], context_tokens=9000)
    assert (run["status"], run["kills"], run["effects"]) == ("done", 1, list(range(1, 46)))
    assert run["summaries"] and all(prompt["holds"] for prompt in run["prompts"])


async def test_a_skill_and_a_folders_instructions_outlast_a_summary(desk, workspace):
    for path, text in {
        ".agents/skills/post/SKILL.md": "---\nname: post\ndescription: Letters\n---\n" + "Seal it. " * 50 + "Use wax.",
        "mail/AGENTS.md": "Fold it. " * 50 + "Sign in blue.",
    }.items():
        (workspace / path).parent.mkdir(parents=True)
        (workspace / path).write_text(text)
    first = calls(("read_skill", {"name": "post"}), ("list_files", {"pattern": "mail/*"}))
    await desk.run("Send all", first, *sends(50), "Sent.", memory=False, model_settings={"context_tokens": 8500})
    assert desk.model.summaries and all("Use wax." in one and "Sign in blue." in one for one in desk.model.prompts[1:])


async def test_a_commands_colours_are_not_shown_and_later_steps_get_them(desk):
    red = step("red", "shell", {"command": r"printf '\033[31m3 failed\033[0m'"})
    await desk.run("Test", written(red, step("it", "page", inputs={"n": "${red.stdout}"})), "Failed.")
    assert '"stdout": "3 failed"' in desk.prompt and desk.made == [("page", {"n": "\x1b[31m3 failed\x1b[0m"})]


class Faithful(Summarising):
    """Its summary has as many words as it is allowed, and notes the request as open work."""

    def _next_reply(self, messages, tools):
        reply, text = super()._next_reply(messages, tools), "\n".join(message.text for message in messages)
        if text.endswith("The notes, brought up to date:"):
            request = re.search(r"being worked on: (.{0,60})", text)[1]
            reply.content = f"Open: {request} " + "notes " * (int(re.search(r"at most (\d+) words", text)[1]) - 15)
        return reply


async def test_a_summary_written_during_a_forgotten_turn_goes_with_it(desk):
    desk.model = Faithful([])
    options = SMALL | {"memory": {"by_meaning": False}}
    for turn in range(30):
        await desk.run(f"Topic{turn} has the code 44{turn}71.", "word " * 300, thread="t", **options)
        if desk.model.summaries:
            break
    async with desk.agent(**options) as agent:
        while found := [one for one in await agent.memory.list() if f"44{turn}71" in one.text]:
            await agent.memory.forget(found[0].id)
    await desk.run("Sure?", "Yes.", thread="t", **options)
    assert "no longer shown" in desk.prompt
    assert not re.findall(f".*44{turn}71", desk.prompt)


async def test_the_first_request_stays_though_its_turn_was_steered(desk, workspace):
    await desk.run(
        f"Send all. {RULE}", typing(workspace, "Be quick.", pages(1)[0]), *sends(40), "Ok.", thread="t", **SMALL
    )
    for turn in range(12):
        await desk.run(f"Question {turn}? " + "please " * 60, "word " * 400, thread="t", **SMALL)
    assert RULE in desk.prompt and "Request: Send all" not in desk.prompt


async def test_a_later_word_comes_after_the_request_that_it_changes(desk, workspace):
    await desk.run("Use red.", typing(workspace, "No, use blue.", pages(1)[0]), *sends(40), "Ok.", thread="t", **SMALL)
    for turn in range(8):
        await desk.run(f"Question {turn}?", "word " * 400, thread="t", **SMALL)
    assert desk.prompt.index("Use red.") < desk.prompt.index("No, use blue.")


async def test_a_request_that_fills_most_of_the_context_can_run_for_long(desk):
    desk.model = Faithful([])
    desk.model.replies[:] = [*sends(40), "Sent."]
    async with desk.agent(**SMALL) as agent:
        result = await agent.run("word " * 2400, "t", yes=True)
    assert not result.halt, result.halt.message
    assert len(desk.model.summaries) < len(desk.made) / 3


async def test_piped_text_and_a_skill_do_not_make_a_summary_of_each_round(desk, workspace):
    (path := workspace / ".agents/skills/post/SKILL.md").parent.mkdir(parents=True)
    path.write_text("---\nname: post\ndescription: Letters\n---\n" + "Seal it. " * 600)
    desk.model = Faithful([])
    options = {"memory": False, "model_settings": {"context_tokens": 12000}}
    for turn in range(6):
        await desk.run(f"Question {turn}? " + "please " * 80, "word " * 50, thread="t", **options)
    rounds = [calls(("send", {"n": n, "text": "letter " * 30}), ("page", {"n": n})) for n in range(40)]
    desk.model.replies[:] = [calls(("read_skill", {"name": "post"})), *rounds, "Sent."]
    async with desk.agent(**options) as agent:
        result = await agent.run("Review this", "t", attachments={"stdin": "+ a line\n" * 5000}, yes=True)
    assert not result.halt, result.halt.message
    assert len(await compactions(desk)) <= 15


async def test_a_folders_instructions_come_again_once_they_have_left_the_prompt(desk, workspace):
    for name, rule in {"mail": "Sign in blue.", "shop": "Charge in euros."}.items():
        (workspace / name).mkdir()
        (workspace / name / "AGENTS.md").write_text(f"{rule} " + f"More on {name}. " * 110)
        (workspace / name / "a.txt").write_text("a")
    mail, shop = (calls(("list_files", {"pattern": f"{name}/*"})) for name in ("mail", "shop"))
    again = calls(("read_file", {"path": "mail/a.txt"}))
    options = {"memory": False, "model_settings": {"context_tokens": 8500}}
    await desk.run("Send all", mail, shop, *sends(50), again, "Sent.", **options)
    assert "Sign in blue." not in desk.model.prompts[-2]
    assert "Sign in blue." in desk.prompt


async def test_a_recalled_memory_is_in_the_prompt_of_the_turn_that_compacts(desk):
    options = SMALL | {"memory": {"by_meaning": False, "episodes": False}}
    async with desk.agent(**options) as agent:
        await agent.memory.add("The locker code is 4471.")
    for _ in range(12):
        await desk.run("The locker code?", "word " * 400, thread="t", **options)
        assert "4471" in desk.prompt


async def test_the_first_constraint_stays_when_a_later_turns_memory_is_forgotten(desk):
    options = SMALL | {"memory": {"by_meaning": False, "episodes": False}}
    async with desk.agent(**options) as agent:
        note = await agent.memory.add("The locker code is 4471.")
        await desk.run("We will sort out the stock today, shelf by shelf. " * 3 + RULE, "Ok.", thread="t", **options)
        for turn in range(12):
            await desk.run("The locker code?" if turn == 1 else "More?", "word " * 400, thread="t", **options)
        assert desk.model.summaries and RULE in desk.prompt
        await agent.memory.forget(note.id)
    await desk.run("Go on", "Yes.", thread="t", **options)
    assert RULE in desk.prompt


async def test_a_summary_with_a_blocked_word_does_not_take_all_the_notes_with_it(desk):
    class Naming(Summarising):
        def _next_reply(self, messages, tools):
            reply = super()._next_reply(messages, tools)
            if reply.content and str(reply.content).startswith("Summary "):
                reply.content = "Constraints: use blue ink.\nFacts: this is about Nightjar."
            return reply

    desk.model = Naming([])
    policy = {"text": [{"name": "code name", "pattern": "Nightjar", "action": "block", "where": ["prompt"]}]}
    await desk.run("Send all", *sends(60), "Sent.", thread="t", policy=policy, **SMALL)
    assert desk.model.summaries and "use blue ink" in desk.prompt


async def test_an_effects_arguments_are_masked_before_they_are_cut(desk):
    token = "ghp_" + "A1b2C3d4E5" * 3 + "F6g7H8"
    desk.has("key", effect="read", gives="x" * 102 + f" {token} " + "y" * 900)
    use = calls(
        (
            "plan",
            {
                "steps": [
                    {"id": "k", "tool": "key", "args": {}},
                    {"id": "s", "tool": "send", "args": {"n": 0}, "inputs": {"text": "${k}"}},
                ]
            },
        )
    )
    await desk.run(
        "Send all",
        use,
        calls(("read_result", {"result": "effects", "start": 0, "end": 900})),
        "Sent.",
        thread="t",
        **SMALL,
    )
    assert not [m for one in [*desk.model.prompts, *desk.model.summaries] for m in re.findall(r".{0,60}ghp_\w+", one)]


@pytest.mark.parametrize("shortened", ["call", "result"])
async def test_what_a_compaction_has_shortened_is_not_written_as_if_it_were_the_text(desk, workspace, shortened):
    def copy(prompt):
        gap = re.search(rf"{shortened}\s*(\[\.\.\..*?\])", prompt)[1]
        return calls(("write_file", {"path": "a.txt", "content": f"The start {gap}"}))

    (workspace / "a.txt").write_text("Only copy")
    desk.has("swap", "text", effect="read", gives="result " * 300)
    desk.model.replies[:] = [
        *(calls(("swap", {"text": f"{n}".ljust(5) + "call " * 300})) for n in range(8)),
        copy,
        "No.",
    ]
    async with desk.agent(memory=False, model_settings={"context_tokens": 12_000}) as agent:
        result = await agent.run("Swap them", yes=True)
    assert (workspace / "a.txt").read_text() == "Only copy" and "an excerpt" in result.plan.steps[-1].error
