"""Effects that wait until what they rest on has been read."""

import pytest

from forethought import Agent, ScriptedModel, tool

plan, decision = ScriptedModel.plan, ScriptedModel.decision


@pytest.fixture
def run(workspace):
    switched = []

    @tool(effect="read")
    def list_devices() -> list[dict]:
        """Each has a device_id."""
        return [{"device_id": "D1", "kind": "light"}, {"device_id": "D2", "kind": "freezer"}]

    @tool(effect="read")
    def get_power(device_id: str) -> dict:
        """A device's watts."""
        return {"watts": {"D1": 9, "D2": 120}[device_id]}

    def switch_off(device_id: str) -> None:
        """Switch a device off."""
        switched.append(device_id)

    async def run(request, *replies, builtins=False):
        run.model = ScriptedModel(replies)
        tools = [] if builtins else [list_devices, get_power, switch_off]
        async with Agent(run.model, tools, workspace, builtins=builtins) as agent:
            result = await agent.run(request, yes=True)
        assert not run.model.replies, result.answer
        return result

    run.switched = switched
    return run


OFF, POWER = ("off", "switch_off", {"device_id": "D1"}), ("power", "get_power", {"device_id": "D1"})
EVERYTHING = plan(("all", "list_devices", {}), ("off", "switch_off", {"device_id": "${all[*].device_id}"}))


async def test_all_the_lights_are_not_all_the_devices(run):
    await run("Switch off all the lights.", EVERYTHING, plan(OFF), "Done.")
    assert run.switched == ["D1"] and 'only these are "light": D1' in run.model.prompts[1]


async def test_all_the_devices_need_no_second_round(run):
    await run("Switch off all the devices.", EVERYTHING, "Done.")
    assert sorted(run.switched) == ["D1", "D2"]


@pytest.mark.parametrize(("holds", "rest", "switched"), [(False, [], []), (True, [plan(OFF)], ["D1"])])
async def test_a_condition_after_its_order_is_looked_at_first_and_asked_about(run, holds, rest, switched):
    order = "Switch off D1 if it draws over 5 watts."
    verdict = {"condition": "over 5 watts", "is_true": holds}
    await run(order, plan(OFF, POWER), decision(order, "switch_off"), verdict, *rest, "It draws 9 watts.")
    assert run.switched == switched


async def test_code_works_out_a_difference(run):
    other = ("other", "get_power", {"device_id": "D2"})
    await run("How many more watts does D2 draw than D1?", plan(POWER, other), "111.")
    assert "differ by 111" in run.model.prompts[1]


async def test_a_file_is_read_before_a_change_writes_over_it(run, workspace):
    (workspace / "list.txt").write_text("eggs\n")

    def writing(content):
        return plan(("write", "write_file", {"path": "list.txt", "content": content}))

    await run("Add milk to list.txt", writing("milk\n"), writing("eggs\nmilk\n"), "Added.", builtins=True)
    assert (workspace / "list.txt").read_text() == "eggs\nmilk\n" and "eggs" in run.model.prompts[1]


async def test_prose_is_read_and_not_queried(run, workspace):
    (workspace / "notes.md").write_text("The code is 4711.\n")
    query = plan(("query", "query_table", {"path": "notes.md", "sql": "SELECT code FROM data"}))
    result = await run("What is the code in notes.md?", query, ScriptedModel.answer("It is 4711."), builtins=True)
    assert [step.tool for step in result.plan.steps] == ["read_file"]


async def test_a_phrase_that_no_file_has_is_searched_for_again(run, workspace):
    (workspace / "notes.md").write_text("The code of the door is 4711.\n")
    phrase, word = (plan(("search", "search_files", {"pattern": text}), open=True) for text in ("door code", "door"))
    await run("What is the door code?", phrase, word, ScriptedModel.answer("It is 4711."), builtins=True)
    assert "Search for one word" in run.model.prompts[1]


TOTAL = ("total", "query_table", {"path": "sales.csv", "sql": "SELECT sum(amount) AS total FROM data"})


@pytest.mark.parametrize(
    "guess",
    [("sum", "calculate", {"expression": "sum(amount)"}), ("write", "write_file", {"path": "t.txt", "content": "760"})],
)
async def test_a_table_s_total_comes_from_a_query(run, workspace, guess):
    (workspace / "sales.csv").write_text("amount\n500\n350\n")
    queried = plan(TOTAL, ("write", "write_file", {"path": "t.txt", "content": "${total.rows[0].total}"}))
    result = await run("Write the total of sales.csv to t.txt", plan(guess), queried, "It is 850.", builtins=True)
    assert [step.status for step in result.plan.steps] == ["done", "done"]
    assert (workspace / "t.txt").read_text().strip() == "850"
