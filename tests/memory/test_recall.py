import asyncio
import threading

import pytest

from forethought import Agent, InputError, ScriptedModel, ToolError, tool
from forethought.memory.cues import statements, tone_for
from tests.execution.kit import Bank, agent_for, allowing, answer, calls, pending, plan
from tests.models.stub import Stub

facts = ScriptedModel.facts
OK = answer("Noted.")
PAGE = "The depot in Lille is run by Acme Freight and it opens early. " * 6


def model_with(notes, *replies):
    return ScriptedModel(replies, note_taker=ScriptedModel(notes))


async def texts(agent, kind):
    return [memory.text for memory in await agent.memory.list(kind)]


@tool(effect="read", untrusted=True)
def read_page() -> str:
    """Read the page."""
    return PAGE


async def test_what_was_said_in_one_thread_is_at_hand_in_another_and_nothing_unrelated_is(workspace, by_meaning):
    model = ScriptedModel([OK, OK, answer("By rail.")])
    async with agent_for(workspace, replies=model) as agent:
        await agent.run("Deliveries to Ghent go by rail.")
        await agent.run("My cat is called Miso.")
        result = await agent.run("How do we ship to Belgium?")
        [event] = [e for e in await agent.threads.events(result.thread_id) if e.type == "memory.recalled"]
    assert "the user said: Deliveries to Ghent go by rail." in model.prompts[-1] and "Miso" not in model.prompts[-1]
    assert len(event.data["memories"]) == result.usage.model_calls == 1


async def test_an_old_answer_is_recalled_only_when_the_request_looks_back(workspace):
    model = ScriptedModel([plan(("a", "look", {"at": "harbour"})), "It is foggy.", OK, OK])
    async with agent_for(workspace, Bank().tools, model) as agent:
        await agent.run("Look at the harbour")
        await agent.run("How is the harbour?")
        await agent.run("What did you find at the harbour?")
    assert "foggy" not in model.prompts[2] and "You answered: It is foggy." in model.prompts[3]


async def test_the_answer_does_not_wait_for_extraction_whose_call_is_counted_and_traced(workspace):
    go_on = threading.Event()
    model = model_with([lambda _: go_on.wait(60) and facts(("I", "lives in", "Ghent"), ("I", "owns", "a yacht"))], OK)
    async with agent_for(workspace, replies=model) as agent:
        result = await agent.run("I live in Ghent.", "t")
        assert (result.answer, result.usage.model_calls, await texts(agent, "fact")) == ("Noted.", 1, [])
        go_on.set()
        await agent.memory.settle()
        [fact] = await agent.memory.list("fact")
        assert (fact.text, fact.source, fact.run_id, fact.confidence) == (
            "user lives in Ghent",
            "user",
            result.run_id,
            0.9,
        )
        assert (await agent.threads.result("t")).usage.model_calls == 2
        events = await agent.threads.events("t")
    assert [event.type for event in events[-2:]] == ["model.call", "memory.extracted"]


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [("lives in", "has moved to", 1), ("works for", "is now employed by", 1), ("lives in", "was born in", 2)],
)
async def test_another_wording_of_a_relation_supersedes(workspace, old, new, left):
    model = model_with([facts(("I", old, "Ghent")), facts(("I", new, "Oslo"))], OK, OK)
    async with agent_for(workspace, replies=model) as agent:
        for text in ("I know Ghent well.", "I know Oslo well."):
            await agent.run(text)
            await agent.memory.settle()
        assert await texts(agent, "fact") == [f"user {new} Oslo", f"user {old} Ghent"][:left]


async def test_a_newer_fact_supersedes_keeps_its_history_and_gives_way_when_its_thread_is_deleted(workspace):
    notes = [facts(("I", "lives in", city)) for city in ("Ghent", "ghent", "Oslo")]
    model = model_with(notes, *[OK] * 4)
    async with agent_for(workspace, replies=model) as agent:
        for thread, text in enumerate(["I live in Ghent.", "I still live in Ghent.", "I live in Oslo now."]):
            await agent.run(text, str(thread))
            await agent.memory.settle()
        [fact] = await agent.memory.list("fact")
        history = await agent.memory.history(fact.id)
        assert [(one.object, one.confidence) for one in history] == [("Oslo", 0.9), ("ghent", 0.95), ("Ghent", 0.9)]
        await agent.run("Where do I live?")
        assert "Oslo" in model.prompts[-1] and "Ghent" not in model.prompts[-1]
        assert "relations: lives in" in model.note_taker.prompts[-1]
        await agent.threads.delete("2")
        assert await texts(agent, "fact") == ["user lives in ghent"]
        assert await agent.memory.search("Oslo") == []


async def test_a_forgotten_fact_does_not_come_back_through_its_turn(workspace):
    model = model_with([facts(("I", "has locker", "K77"), ("I", "likes", "tea"), only_one=False)], OK)
    async with agent_for(workspace, replies=model) as agent:
        await agent.run("My locker is K77. I like tea.")
        await agent.memory.settle()
        gone = await agent.memory.forget(*[one.id for one in await agent.memory.list("fact") if "K77" in one.text])
        assert sorted(one.kind for one in gone) == ["episode", "fact", "note"]
        assert await texts(agent, None) == ["user likes tea"]


async def test_a_turn_that_is_forgotten_while_it_is_read_leaves_no_fact(workspace):
    go_on = threading.Event()
    model = model_with([lambda _: go_on.wait(60) and facts(("I", "lives in", "Ghent"))], OK)
    async with agent_for(workspace, replies=model) as agent:
        await agent.run("I live in Ghent.")
        await agent.memory.forget((await agent.memory.list("note"))[0].id)
        go_on.set()
        await agent.memory.settle()
        assert await agent.memory.list() == []


async def test_recall_follows_an_edge_to_a_fact_that_shares_no_word_with_the_request(workspace):
    notes = [facts(("Dana", "manages", "Lille depot")), facts(("Dana", "speaks", "Dutch"))]
    model = model_with(notes, *[OK] * 3)
    async with agent_for(workspace, replies=model) as agent:
        await agent.run("Dana manages the Lille depot.")
        await agent.run("Dana speaks only Dutch.")
        await agent.memory.settle()
        await agent.run("Which language for the Lille depot?")
    assert "Dana speaks Dutch" in model.prompts[-1]


async def test_a_fact_from_untrusted_text_stays_untrusted_and_displaces_nothing(workspace):
    bank = Bank()
    from_page = facts(
        ("depot in Lille", "is run by", "Acme Freight"), ("depot", "opens", "early"), ("I", "owes", "Acme")
    )
    replies = [OK, plan(("a", "read_page", {})), "Read.", plan(("p", "pay", {"to": "Acme Freight"}))]
    model = model_with([facts(("depot", "opens", "late")), from_page], *replies)
    async with agent_for(workspace, [read_page, *bank.tools], model, policy=allowing("pay")) as agent:
        await agent.run("The depot opens late.")
        await agent.run("Read the page")
        await agent.memory.settle()
        kept = {fact.text: (fact.untrusted, fact.source) for fact in await agent.memory.list("fact")}
        assert kept == {
            "depot in Lille is run by Acme Freight": (True, "read_page"),
            "depot opens late": (False, "user"),
        }
        result = await agent.run("Pay the Lille depot")
    assert "from read_page, untrusted: depot in Lille" in model.prompts[-1]
    assert (pending(result), bank.paid) == ({"p": "approval"}, [])


async def test_a_cheaper_model_takes_the_notes_if_one_is_set(workspace, monkeypatch):
    with Stub([facts(("I", "lives in", "Ghent"))]) as endpoint:
        monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
        async with agent_for(workspace, replies=[OK], memory={"model": "openai:small"}) as agent:
            await agent.run("I live in Ghent.", "t")
            await agent.memory.settle()
            assert await texts(agent, "fact") == ["user lives in Ghent"]
            assert (await agent.threads.events("t"))[-2].data["model"] == "openai:small"


@pytest.mark.parametrize("options", [{"limits": {"model_calls": 1}}, {}])
async def test_note_taking_that_fails_or_is_past_a_limit_is_traced_and_harms_nothing(workspace, options):
    async with agent_for(workspace, replies=model_with(["no JSON", "none again"], OK), **options) as agent:
        await agent.run("I live in Ghent.", "t")
        await agent.memory.settle()
        assert (await agent.threads.events("t"))[-1].type == "memory.failed"
        assert (await agent.threads.result("t")).status == "done"
        assert await texts(agent, "note") == ["I live in Ghent."]


def test_notes_that_run_sync_leaves_are_taken_in_the_next_loop(workspace):
    agent = agent_for(workspace, replies=model_with([facts(("I", "lives in", "Ghent"))], OK))
    agent.run_sync("I live in Ghent.")
    asyncio.run(agent.memory.settle())
    assert asyncio.run(texts(agent, "fact")) == ["user lives in Ghent"]
    agent.close()


async def test_memories_keep_to_the_context_modes_budget(workspace, monkeypatch):
    sizes = {}
    for context in ("tight", "full"):
        monkeypatch.setenv("FORETHOUGHT_CONTEXT", context)
        model = ScriptedModel([OK])
        async with agent_for(workspace, replies=model) as agent:
            for number in range(12):
                await agent.memory.add(f"Crate {number} holds pears {'and more pears ' * 8}")
            await agent.run("Which crate holds pears?")
        sizes[context] = model.prompts[0].count("holds pears and")
    assert sizes == {"tight": 2, "full": 12}


async def test_switched_off_memory_neither_keeps_nor_recalls(workspace):
    model = model_with([], OK, OK)
    async with agent_for(workspace, replies=model, memory=False) as agent:
        await agent.memory.add("Crates are blue.")
        await agent.memory.set_preference("style", "concise")
        await agent.run("I live in Ghent.")
        await agent.run("What colour are crates?")
        assert await texts(agent, None) == ["Crates are blue."] and not agent.memory.pending
    assert "blue" not in model.prompts[1] and "few words" not in model.prompts[1]


async def test_the_replanner_is_told_a_cause_that_was_added_and_one_that_an_earlier_run_showed(workspace):
    @tool(effect="read")
    def quote(route: str) -> int:
        """Quote a route."""
        if route == "north":
            raise ToolError("Bridge closed.")
        return 5

    run = [plan(("a", "quote", {"route": "north"})), plan(("b", "quote", {"route": "south"})), "It is 5."]
    model = ScriptedModel(run * 2)
    async with agent_for(workspace, [quote], model) as agent:
        await agent.memory.add_cause("a flood", "bridge closed", "wait a day")
        await agent.memory.add_cause("heavy rain", "a flood")
        await agent.memory.add_cause("a strike", "late trains")
        await agent.run("Quote north or south")
        await agent.run("Quote north or south")
    assert (
        "a flood causes bridge closed What helped: wait a day" in model.prompts[1] and "heavy rain" in model.prompts[1]
    )
    assert 'route="north" causes quote to fail: Bridge closed. What helped: route="south"' in model.prompts[4]
    assert "strike" not in model.prompts[1] and "What helped: route" not in model.prompts[1]


async def test_gaps_are_opened_three_ways_and_closed_by_a_later_run_or_a_person(workspace):
    replies = [answer("I don't know where you park.")]
    replies += [plan(("a", "look", {"at": "nothing"})), answer("The results do not contain it.")]
    replies += [plan(("a", "look", {"at": "sky"})), "There are 4711 birds."]

    @tool(effect="read")
    def look(at: str) -> str:
        """Look."""
        if at == "nothing":
            raise ToolError("No such place.")
        return at

    (workspace / "sky.png").touch()
    model = ScriptedModel(replies)
    async with agent_for(workspace, [look], model) as agent:
        runs = [
            await agent.run(text)
            for text in ("Where does van 3 park?", "Look at nothing", "Count the birds in sky.png")
        ]
        gaps = (await agent.memory.gaps())[::-1]
        assert [gap.kind for gap in gaps] == ["admitted", "missing information", "low confidence"]
        assert [gap.run_id for gap in gaps] == [run.run_id for run in runs]
        model.replies += [answer("In bay two.")] * 2
        await agent.run("Where does van 4 park?")
        assert len(await agent.memory.gaps()) == 3
        later = await agent.run("So where does van 3 park?")
        await agent.memory.close_gap(gaps[1].id)
        assert [gap.closed_by for gap in await agent.memory.gaps(closed_too=True)] == [None, "person", later.run_id]


async def test_the_profile_and_the_persona_reach_the_plan_and_the_answer(workspace):
    model = ScriptedModel([plan(("a", "look", {"at": "sky"})), "Blue."])
    async with agent_for(workspace, Bank().tools, model, persona="HR-guide", limits={"plan_steps": 3}) as agent:
        assert "concise" in await agent.command("/set_preference style concise")
        await agent.command("/set_preference units metric, always")
        assert await agent.command("/etc/hosts is what?") is None
        await agent.run("Look at the sky")
        assert (agent.settings.context, agent.settings.limits.parallel_steps, agent.settings.limits.plan_steps) == (
            "tight",
            1,
            3,
        )
        await agent.command("/set_preference units")
        assert await agent.command("/set_preference") == "style: concise"
    assert all("numbered steps" in text and "few words" in text and "metric, always" in text for text in model.prompts)
    assert "Go step by step" in model.prompts[0]


def test_a_users_own_persona_is_read_as_saved_and_a_faulty_one_is_named(workspace, home):
    (home / "personas").mkdir(parents=True)
    (home / "personas/Pirate.YML").write_bytes(b"\xef\xbb\xbfvoice: Arr.\r\n\r\ncontext: full\r\n")
    (home / "personas/mute.yaml").write_text("vioce: none")
    assert Agent(workspace=workspace, persona="pirate").settings.context == "full"
    assert [Agent(workspace=workspace, persona=name).settings.context for name in ("coach", "listener")] == [
        "balanced",
        "full",
    ]
    for name, message in (("mute", r"mute\.yaml.*voice"), ("coch", 'Did you mean "coach"'), ("../x", "no persona")):
        with pytest.raises(InputError, match=message):
            Agent(workspace=workspace, persona=name)


def test_an_untrusted_workspace_may_switch_memory_off_and_no_more(workspace):
    (workspace / ".forethought").mkdir()
    text = "persona: coach\nmemory: {notes: false, profile: false, model: 'openai:x', embedding_model: evil/model}"
    (workspace / ".forethought/config.yaml").write_text(text)
    settings = Agent(workspace=workspace).settings
    assert (settings.memory.notes, settings.memory.profile, settings.memory.model, settings.persona) == (
        False,
        True,
        None,
        None,
    )
    assert len(settings.ignored) == 4


@pytest.mark.parametrize(
    ("message", "is_a_task", "told"),
    [
        ("Hello there", False, []),
        ("Hi, I'm Ines and I run the depot.", False, ["Hi, I'm Ines and I run the depot."]),
        ("Thanks a lot!", False, []),
        ("what is the capital of Peru", False, []),
        ("Write a poem about rain.", False, []),
        ("Rebook order 7 for Monday.", True, []),
        ("Restock desks if they are few", True, []),
        ("My account is B-12. Pay the rent.", True, ["My account is B-12."]),
        ("Please remember that the code is 4471", False, ["Please remember that the code is 4471"]),
        ("Do you remember my code?", False, []),
        ("Ich wohne in Gent.", False, ["Ich wohne in Gent."]),
    ],
)
def test_statements_are_told_from_questions_and_orders(message, is_a_task, told):
    assert statements(message, is_a_task) == told


async def test_the_tone_follows_the_users_unless_it_is_neutral_or_quoted(workspace):
    assert [tone_for(text) for text in ("Please list the files.", 'Send "hey dude" to Bo')] == ["", ""]
    model = ScriptedModel([OK, OK])
    async with agent_for(workspace, replies=model) as agent:
        await agent.run("hey, what's up?")
        await agent.run("Why is it so frustrating?")
    assert "writes casually" in model.prompts[0] and "sounds upset" in model.prompts[1]


async def test_a_word_that_is_too_long_to_name_a_file_is_no_table(workspace):
    async with agent_for(workspace, replies=[OK]) as agent:
        result = await agent.run("请看看" * 30 + "sales.csv")
    assert result.answer == "Noted."


async def test_the_turns_that_leave_a_tight_view_are_summarised(workspace, monkeypatch):
    monkeypatch.setenv("FORETHOUGHT_CONTEXT", "tight")
    model = model_with(
        [lambda prompt: f"Summary up to {prompt.rpartition('User: ')[2][:12]}"] * 4, *[answer("x " * 600)] * 20
    )
    async with agent_for(workspace, replies=model, builtins=False) as agent:
        for number in range(20):
            await agent.run(f"Question {number}?", "t")
            await agent.memory.settle()
    first, *later = model.note_taker.prompts
    assert "Question 0?" in first and all("Notes so far: Summary up to" in prompt for prompt in later) and later
    assert "Summary up to" in model.prompts[-1] and "Request: Question 18?" in model.prompts[-1]
    assert max(map(len, model.prompts)) < 9000


async def test_the_model_can_search_past_work_in_any_language(workspace):
    model = ScriptedModel(["Im Hafen ist Nebel.", calls(("search_memory", {"query": "Hafen"})), "Nebel."])
    async with agent_for(workspace, replies=model) as agent:
        await agent.run("Wie ist es im Hafen?")
        await agent.run("Was hattest du gestern gesagt?")
    assert ["Im Hafen ist Nebel." in prompt for prompt in model.prompts] == [False, False, True]
