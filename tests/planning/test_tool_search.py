import pytest

from forethought import ScriptedModel, ToolError
from forethought.state.shapes import object_of
from forethought.tools.base import Tool
from tests.execution.kit import agent_for, answer, call, calls, offered, plan

TEXT = {"type": "string"}
SMALL = {"profile": "small"}


def made(name, description, takes=(), gives=None, fails=False):
    async def run(arguments, context):
        if fails:
            raise ToolError("It is down.")
        return {"said": name}

    return Tool(name, description, object_of(dict.fromkeys(takes, TEXT)), run, "read", gives)


def filler(count):
    return [made(f"gauge_{n:03}", "Read a gauge of the boiler.", ["unit"]) for n in range(count)]


async def shown(workspace, tools, request, thread=None):
    model = ScriptedModel([answer("Hm?")] * 2)
    async with agent_for(workspace, tools, model, builtins=False, memory=False, model_settings=SMALL) as agent:
        await agent.run(request, thread)
    return [tool.name for tool in tools if f"\n{tool.name}(" in model.prompts[0]], model.prompts[0]


async def test_the_prompt_does_not_grow_with_the_number_of_tools(workspace):
    (few, small), (many, large) = [await shown(workspace, filler(n), "Read gauge_007") for n in (20, 500)]
    assert (len(few), len(many)) == (20, 10) and "gauge_007" in many
    assert len(large) < len(small) and "find_tools(" in large and "find_tools(" not in small


async def test_each_part_of_a_request_gets_its_tools_and_a_follow_up_keeps_them(workspace):
    tools = [*filler(30), made("convert", "Convert a currency."), made("tides", "The tides.")]
    names, _ = await shown(workspace, tools, "Read each gauge of the boiler, then convert 5 dollars", "t")
    assert "convert" in names and "tides" not in names
    assert "convert" in (await shown(workspace, tools, "And 7?", "t"))[0]


async def test_a_tool_that_gives_a_needed_id_comes_along(workspace):
    people = {"type": "array", "items": object_of({"customer": object_of({"id": TEXT})})}
    wanted = [
        made("parcels", "Parcels on their way.", ["customer_id", "depotCode"]),
        made("search_people", "Who is who.", ["name"], people),
        made("list_depots", "All of them."),
    ]
    unwanted = [
        made("get_customer", "One.", ["customer_id"], people),
        made("list_vans", "All.", [], object_of({"id": TEXT})),
    ]
    names, _ = await shown(workspace, [*filler(30), *wanted, *unwanted], "Which parcels is Ann waiting for?")
    assert names == [tool.name for tool in wanted]


async def test_of_equal_tools_one_that_keeps_failing_is_left_out(workspace):
    tools = [made("gauge_000", "Read a gauge of the boiler.", ["unit"], fails=True), *filler(25)[1:]]
    assert "gauge_000" in (await shown(workspace, tools, "Read the boiler"))[0]
    async with agent_for(workspace, tools) as agent:
        await call(agent, "gauge_000", unit="bar")
    assert "gauge_000" not in (await shown(workspace, tools, "Read the boiler"))[0]


async def test_the_planner_searches_for_more_and_calls_what_it_finds(workspace):
    replies = [plan(("f", "find_tools", {"query": "tides"})), plan(("t", "tide_table", {})), "It is tide_table."]
    model = ScriptedModel(replies)
    async with agent_for(
        workspace, [*filler(30), made("tide_table", "The tides.")], model, model_settings=SMALL
    ) as agent:
        result = await agent.run("When can the boat leave?")
    assert [(step.tool, step.status) for step in result.plan.steps] == [("find_tools", "done"), ("tide_table", "done")]
    assert ["\ntide_table(" in prompt for prompt in model.prompts[:2]] == [False, True]


@pytest.mark.usefixtures("by_meaning")
async def test_a_tool_is_found_by_meaning_even_with_a_damaged_cache(workspace, home):
    tools = [*filler(30), made("forecast", "Rain, wind and temperature for a city.")]
    for _ in range(2):
        assert "forecast" in (await shown(workspace, tools, "Do I need an umbrella in Oslo?"))[0]
        (home / "indexes/tools.db").write_text("damaged")


async def test_a_large_model_is_shown_a_hundred_tools_and_may_call_one_that_is_left_out(workspace):
    for count, most in ((100, 101), (150, 12)):
        model = ScriptedModel([calls(("gauge_099", {"unit": "bar"})), "Read."])
        async with agent_for(workspace, filler(count), model, builtins=False, learning=False) as agent:
            assert (await agent.run("Hello")).plan.steps[0].status == "done"
        first, second = map(offered, model.prompts)
        assert (len(first) == most) if count == 100 else (len(first) <= most and "gauge_099" not in first)
        assert "gauge_099" in second


async def test_no_word_of_a_request_hides_a_built_in_tool(workspace):
    model = ScriptedModel(["Hallo."])
    async with agent_for(workspace, replies=model) as agent:
        await agent.run("Hallo")
    assert {"subtask", "person_task", "http_request", "search_memory"} <= set(offered(model.prompts[0]))
