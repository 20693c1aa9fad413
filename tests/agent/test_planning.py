import threading
from typing import TypedDict

import pytest
from langchain_core.tools import tool as langchain_tool

from forethought import Agent, Decision, InputError, ScriptedModel, ToolError, tool

plan, answer = ScriptedModel.plan, ScriptedModel.answer


class Order(TypedDict):
    customer_id: str
    total: float


@tool(effect="read")
def get_order(order_id: str) -> Order:
    """Look up an order."""
    if order_id == "Z0":
        raise ToolError("There is no order Z0.")
    return {"customer_id": f"C-{order_id}", "total": 250.5}


@tool(effect="read")
def get_customer(customer_id: str) -> dict:
    """Look up a customer."""
    return {"address": {"city": f"City of {customer_id}"}}


@tool(effect="read")
def list_orders() -> list[str]:
    """The ids of all orders."""
    return ["A1", "B2"]


@tool(effect="read")
def weather(city: str) -> str:
    """The weather in a city."""
    return f"sunny in {city}"


ORDER = ("order", "get_order", {"order_id": "A17"})


@pytest.fixture
def ask(workspace):
    async def run(replies, request="Where does order A17 go?", thread=None, tools=(), **options):
        run.model = ScriptedModel(replies)
        async with Agent(run.model, [get_order, get_customer, list_orders, weather, *tools], workspace) as agent:
            result = await agent.run(request, thread, **options)
        assert run.model.replies == []
        return result

    return run


def results(result):
    return {step.id: step.result for step in result.plan.steps}


async def test_a_greeting_takes_one_call(ask):
    result = await ask([answer("Hello!")], "Hi")
    assert (result.status, result.answer, result.usage.model_calls, result.plan.steps) == ("done", "Hello!", 1, [])


async def test_a_task_that_goes_well_takes_two_calls(ask):
    steps = [ORDER, ("who", "get_customer", {"customer_id": "${order.customer_id}"})]
    result = await ask([plan(*steps), "To the City of C-A17."])
    assert (result.status, result.usage.model_calls, result.rests_on) == ("done", 2, ["order", "who"])
    assert result.plan.steps[1].args == {"customer_id": "C-A17"}
    assert "City of C-A17" in ask.model.prompts[1]
    assert result.confidence == 0.9


async def test_a_faulty_plan_is_repaired_from_the_problems_before_anything_runs(ask):
    result = await ask([plan(("order", "get_ordr", {"order_id": "A17"})), plan(ORDER), "Done."])
    assert 'unknown tool "get_ordr". Did you mean "get_order"?' in ask.model.prompts[1]
    assert [(step.id, step.status) for step in result.plan.steps] == [("order", "done")]


async def test_a_replan_keeps_finished_steps_and_reads_the_failure(ask):
    first = plan(ORDER, ("bad", "get_order", {"order_id": "Z0"}))
    result = await ask(
        [first, plan(("who", "get_customer", {"customer_id": "${order.customer_id}"})), "Done."], "A17, Z0"
    )
    assert "There is no order Z0." in ask.model.prompts[1]
    assert [step.status for step in result.plan.steps] == ["done", "failed", "done"]
    assert (result.status, result.confidence) == ("done", 0.85)


async def test_a_failure_that_the_replanner_only_explains_is_not_a_success(ask):
    result = await ask([plan(("bad", "get_order", {"order_id": "Z0"})), answer("There is no such order.")])
    assert result.status == "failed"
    assert result.answer == "There is no such order."
    assert 'Step "bad" failed: There is no order Z0.' in result.confidence_reasons


async def test_a_replan_that_cannot_be_read_fails_the_run_and_says_so(ask):
    result = await ask([plan(("bad", "get_order", {"order_id": "Z0"})), "", " "])
    assert (result.status, result.halt.kind) == ("failed", "model")
    assert "There is no order Z0." in result.answer


async def test_the_model_reads_a_round_s_results_before_the_next(ask, workspace):
    (workspace / "app.py").write_text("x = 1\ny = 2\n")
    edit = ("fix", "edit_file", {"path": "app.py", "old": "y = 2", "new": "y = `$${user.name}`"})
    replies = [plan(("code", "read_file", {"path": "app.py"}), open=True), plan(edit), "Mended."]
    result = await ask(replies, "Mend app.py", yes=True)
    assert "x = 1\ny = 2\n" in ask.model.prompts[1]
    assert (result.status, (workspace / "app.py").read_text()) == ("done", "x = 1\ny = `${user.name}`\n")


async def test_independent_steps_run_side_by_side(ask):
    together = threading.Barrier(3, timeout=20)

    @tool(effect="read")
    def get_price(name: str) -> int:
        """Returns only once three calls are under way."""
        return together.wait()

    result = await ask([plan(*((n, "get_price", {"name": n}) for n in "abc")), "Done."], tools=[get_price], yes=True)
    assert sorted(results(result).values()) == [0, 1, 2]


async def test_effects_keep_the_order_in_which_they_were_listed(ask):
    steps = [("write", "write_file", {"path": "a.txt", "content": "hi"}), ("cat", "shell", {"command": "cat a.txt"})]
    result = await ask([plan(*steps), "Done."], yes=True)
    assert (result.plan.steps[1].depends_on, results(result)["cat"]["stdout"]) == (["write"], "hi")


async def test_a_named_table_is_seen_before_sql_is_written(ask, workspace):
    (workspace / "sales.csv").write_text("region,amount\nnorth,40\nsouth,2\n")
    query = ("sum", "query_table", {"path": "sales.csv", "sql": "SELECT sum(amount) AS total FROM data"})
    result = await ask([plan(query), "42"], "What is the total of the sales?")
    assert "amount" in ask.model.prompts[0]
    assert results(result)["sum"]["rows"] == [{"total": 42}]


async def test_agents_md_and_earlier_turns_reach_the_planner_of_another_agent(ask, workspace):
    (workspace / "AGENTS.md").write_text("Prices are in euros.")
    await ask([answer("Noted.")], "My order is B52.", thread="t")
    await ask([answer("B52.")], "Which is my order?", thread="t")
    assert "My order is B52." in ask.model.prompts[0]
    assert "Prices are in euros." in ask.model.prompts[0]
    assert [turn.answer for turn in await Agent(workspace=workspace).history("t")] == ["Noted.", "B52."]


async def test_a_big_result_reaches_later_steps_whole_and_the_model_as_an_excerpt(workspace):
    (workspace / "big.txt").write_text(text := "start " + "word " * 30_000 + "finish")
    steps = [
        ("big", "read_file", {"path": "big.txt"}),
        ("copy", "write_file", {"path": "c.txt", "content": "${big.text}"}),
    ]
    model = ScriptedModel([plan(*steps), "Copied."])
    await Agent(model, workspace=workspace, model_settings={"context_tokens": 4000}).run("Copy it", yes=True)
    assert (workspace / "c.txt").read_text() == text
    assert len(model.prompts[1]) < 12_000
    assert "an excerpt" in model.prompts[1] and "finish" in model.prompts[1]


async def test_a_request_past_the_context_names_the_setting_and_calls_no_model(workspace):
    model = ScriptedModel([])
    result = await Agent(model, workspace=workspace, model_settings={"context_tokens": 4000}).run("word " * 9000)
    assert "model_settings.context_tokens" in result.answer
    assert (result.status, model.prompts) == ("failed", [])


async def test_think_is_a_counted_model_step_and_ask_user_waits(workspace):
    steps = [
        ("who", "ask_user", {"question": "For whom?"}),
        ("poem", "think", {"task": "Greet", "data": "${who.answer}"}),
    ]
    model = ScriptedModel([plan(*steps), lambda prompt: "Hi, cat" if "the cat" in prompt else "?", "Hi, cat"])
    agent = Agent(model, workspace=workspace)
    waiting = await agent.run("Write a greeting", "t")
    assert [(ask.kind, ask.reason) for ask in waiting.pending] == [("question", "For whom?")]
    result = await agent.resume("t", Decision(action="answer", text="the cat"))
    assert (results(result)["poem"], result.usage.model_calls) == ({"text": "Hi, cat"}, 3)


async def test_a_langchain_tool_is_a_tool(ask):
    @langchain_tool
    def double(number: int) -> int:
        """Double a number."""
        return number * 2

    result = await ask([plan(("d", "double", {"number": 21})), "42"], tools=[double], yes=True)
    assert results(result) == {"d": 42}


async def test_a_stream_has_the_plan_then_drafts_then_the_result_and_the_journal_is_a_tree(workspace):
    agent = Agent(ScriptedModel([plan(ORDER), "It costs 250.5 in all."]), [get_order], workspace)
    events = [event async for event in agent.stream("Cost of A17?", "t")]
    types = [event.type for event in events]
    assert types.index("plan") < types.index("tool.call") < types.index("draft") < types.index("run.ended")
    assert [event.data["text"] for event in events if event.type == "draft"][-1].strip() == events[-1].data["answer"]

    stored = await agent.threads.events("t")
    nodes = {event.id: event.data["name"] for event in stored if event.type == "node"}
    assert list(nodes.values()) == [
        "screening", "recall", "planning", "metacognition", "ethics_gate",
        "execution", "replanning", "confidence_check", "knowledge_extraction",
    ]  # fmt: skip
    calls = [(nodes[event.parent_id], event.type) for event in stored if event.type.endswith(".call")]
    assert calls == [("planning", "model.call"), ("execution", "tool.call"), ("replanning", "model.call")]
    assert [event.number for event in stored] == list(range(1, len(stored) + 1))


def test_run_sync_works_turn_after_turn(workspace):
    agent = Agent(ScriptedModel([answer("One"), answer("Two")]), workspace=workspace)
    assert [agent.run_sync("Hi", "t").answer, agent.run_sync("Hi", "t").answer] == ["One", "Two"]


@pytest.mark.parametrize(("request_", "cause"), [(" ", "is empty"), ("x" * 200_001, "may have")], ids=["empty", "huge"])
async def test_an_unusable_request_is_refused(workspace, request_, cause):
    with pytest.raises(InputError, match=cause):
        await Agent(workspace=workspace).run(request_)


async def test_a_named_folder_is_listed_for_the_planner_unless_it_is_big_or_outside(ask, workspace, tmp_path):
    for path in ["notes/plan.md", *(f"logs/{n}.txt" for n in range(21)), "../elsewhere/private.md"]:
        (workspace / path).parent.mkdir(exist_ok=True)
        (workspace / path).write_text("")
    (workspace / "link").symlink_to(workspace.parent / "elsewhere")
    await ask([answer("Seen.")], "Look in notes/, logs, link and notes/../../elsewhere.")
    shown = [line for line in ask.model.prompts[0].splitlines() if line.startswith("The folder")]
    assert shown == ["The folder notes has: notes/plan.md"]


async def test_the_fields_of_a_result_that_has_no_schema_are_shown_from_then_on(ask):
    await ask([plan(("who", "get_customer", {"customer_id": "K9"})), "Seen."], "Who is K9?")
    assert "{address: {city}}" not in ask.model.prompts[0]
    await ask([answer("Hello")])
    assert "Result: {address: {city}}" in ask.model.prompts[0]


@pytest.mark.parametrize("codec", ["utf-16", "cp1252"])
async def test_guidance_is_read_however_it_was_saved(workspace, codec):
    (workspace / "AGENTS.md").write_bytes("Prices are in €.\r\nAsk Müller.".encode(codec))
    async with Agent(model := ScriptedModel(["Hello."]), workspace=workspace) as agent:
        await agent.run("Hello")
    assert "Prices are in €.\nAsk Müller." in model.prompts[0]
