"""A parameter has the type that its recipe declares."""

from datetime import date
from typing import Any

import pytest

from forethought import Agent, Decision, InputError, ScriptedModel, tool


@tool(effect="read")
def echo(value: Any = None) -> dict:
    return {"value": value}


def declared(**kinds):
    return [
        {"key": key, "input_type": kind, "requirement": "required", "description": key} for key, kind in kinds.items()
    ]


def echoing(value, **more):
    return [{"id": "e", "tool": "echo", "args": {"value": value}, **more}]


async def run(workspace, file, **params):
    async with Agent(tools=[echo], workspace=workspace) as agent:
        return await agent.run(recipe=file, params=params)


@pytest.mark.parametrize("field", ["when", "requires"])
@pytest.mark.parametrize("condition", ["{{ stock }} < {{ minimum }}", "{{ stock < minimum }}"])
async def test_nine_is_less_than_ten(recipe, workspace, field, condition):
    file = recipe(parameters=declared(stock="number", minimum="number"), plan=echoing(1, **{field: condition}))
    assert (await run(workspace, file, stock="9", minimum="10")).plan.steps[0].status == "done"
    assert (await run(workspace, file, stock=10, minimum="9.50")).plan.steps[0].status != "done"


@pytest.mark.parametrize(
    ("kind", "given", "value", "text"),
    [
        ("number", "-3", -3, "-3"),
        ("number", " 3.10 ", 3.1, "3.10"),
        ("number", 2.5, 2.5, "2.5"),
        ("boolean", "False", False, "false"),
        ("boolean", "yes", True, "true"),
        ("boolean", True, True, "true"),
        ("date", date(2025, 1, 31), "2025-01-31", "2025-01-31"),
        ("string", "9", "9", "9"),
        ("select", "3.10", "3.10", "3.10"),
    ],
)
async def test_a_value_has_its_type_in_a_step_and_its_spelling_in_text(recipe, workspace, kind, given, value, text):
    file = recipe(parameters=declared(x=kind), plan=echoing(["{{ x }}", "${params.x}", "<{{ x }}>", '{{ x ~ "!" }}']))
    got = (await run(workspace, file, x=given)).plan.steps[0].result["value"]
    assert got == [value, value, f"<{text}>", f"{text}!"] and type(got[0]) is type(value)


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        *(("number", text) for text in ("ten", "1,5", "nan", "1e999", "", True)),
        *(("boolean", "maybe"), ("date", "01/02/2025"), ("date", "2025-02-30")),
    ],
)
async def test_a_value_of_another_type_is_refused_before_anything_runs(recipe, workspace, kind, given):
    file = recipe(parameters=declared(x=kind), plan=echoing("{{ x }}"))
    async with Agent(tools=[echo], workspace=workspace) as agent:
        assert (await agent.recipes.validate(file)).notices == []
        with pytest.raises(InputError, match='"x" must be'):
            await agent.run(recipe=file, params={"x": given})
        with pytest.raises(InputError, match='"x" must be'):
            await agent.schedules.add("s", recipe=file, params={"x": given}, every="1h")
        assert await agent.threads.find() == []


async def test_a_default_is_typed_and_keeps_its_spelling_across_an_approval(workspace):
    text = """title: t
description: d
parameters:
- {key: version, input_type: number, requirement: optional, description: d, default: 3.10}
- {key: more, input_type: number, requirement: optional, description: d, default: ""}
plan:
- {id: w, tool: write_file, args: {path: "py-{{ version }}{{ more }}.txt", content: x}}
"""
    (file := workspace / "recipe.yaml").write_text(text)
    thread = (await run(workspace, file)).thread_id
    async with Agent(tools=[echo], workspace=workspace) as agent:
        assert (await agent.resume(thread, Decision(action="approve"))).answer == '{"path": "py-3.10.txt"}'
        file.write_text(text.replace("3.10", "ten"))
        with pytest.raises(InputError, match='"version" must be a number'):
            await agent.recipes.validate(file)


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{% if flag %}on{% else %}off{% endif %}", "off"),
        ('{{ flag == "false" }} {{ flag == false }} {{ flag is false }} {{ flag != "true" }}', "true true true true"),
        ('{{ flag }} {{ flag | tojson }} {{ n + 1 }} {{ n | int * 2 }} {{ n == "2" }}', "false false 3 4 true"),
    ],
)
async def test_a_template_sees_the_type_and_goose_s_comparisons_hold(recipe, workspace, template, text):
    file = recipe(parameters=declared(flag="boolean", n="number"), prompt=template, instructions="{{ n }}")
    async with Agent(workspace=workspace) as agent:
        assert (await agent.recipes.render(file, {"flag": "false", "n": "2"}))["prompt"] == text


async def test_a_template_s_list_can_be_gone_through(recipe, workspace):
    file = recipe(parameters=declared(n="number"), plan=echoing("${item}", for_each="{{ range(n) | list }}"))
    assert (await run(workspace, file, n="2")).plan.steps[0].result == [{"value": 0}, {"value": 1}]


async def test_a_sub_recipe_reads_its_arguments_by_its_own_types(recipe, workspace):
    recipe("sub.yaml", parameters=declared(name="string", n="number"), plan=echoing(["{{ name }}", "{{ n }}"]))
    (file := workspace / "parent.yaml").write_text("""title: t
description: d
parameters: [{key: n, input_type: string, requirement: required, description: d}]
sub_recipes: [{name: sub, path: sub.yaml, values: {n: "{{ n }}"}}]
plan: [{id: s, tool: sub, for_each: [3.10], args: {name: "${item}"}}]
""")
    assert (await run(workspace, file, n="4")).plan.steps[0].result == [{"answer": '{"value": ["3.10", 4]}'}]
    assert '"n" must be a number' in (await run(workspace, file, n="ten")).answer


async def test_a_saved_recipe_answers_with_every_result_that_the_answer_rested_on(workspace):
    @tool(effect="read")
    def get_order(order_id: str) -> dict:
        return {"items": {"A17": ["lamp", "desk"], "B52": ["chair"], "C9": ["rug"]}[order_id]}

    steps = [("a", "get_order", {"order_id": "A17"}), ("b", "get_order", {"order_id": "B52"})]
    model = ScriptedModel([ScriptedModel.plan(*steps), "A lamp, a desk and a chair."])
    async with Agent(model, [get_order], workspace) as agent:
        await agent.run("What items are in orders A17 and B52?", "t")
        result = await agent.run(recipe=await agent.recipes.save("t"), params={"order_id_2": "C9"})
    assert result.answer == (
        'get_order(order_id="A17")\n  items:\n  - lamp\n  - desk\n\nget_order(order_id="C9")\n  items:\n  - rug'
    )


async def test_a_column_that_the_request_names_is_no_parameter_of_a_saved_query(workspace):
    (workspace / "sales.csv").write_text("Revenue\n4\n5\n")
    query = {"path": "sales.csv", "sql": "SELECT sum(Revenue) AS total FROM data"}
    model = ScriptedModel([ScriptedModel.plan(("q", "query_table", query)), "Nine."])
    async with Agent(model, workspace=workspace) as agent:
        await agent.run("Add up the Revenue in sales.csv", "t")
        result = await agent.run(recipe=await agent.recipes.save("t"))
    assert "total: 9" in result.answer


async def test_a_plan_file_s_number_is_saved_as_a_parameter(workspace):
    (workspace / "plan.yaml").write_text("steps: [{id: c, tool: calculate, args: {expression: '${params.n}^2'}}]")
    async with Agent(workspace=workspace) as agent:
        await agent.run(plan=workspace / "plan.yaml", thread="t", params={"n": -3})
        assert (await agent.run(recipe=await agent.recipes.save("t"))).answer == '{"value": 9}'


async def test_a_rule_on_a_number_holds_however_that_is_spelled(recipe, workspace):
    rule = {"action": "deny", "tool": "echo", "args": {"value": "{{ x }}"}}
    file = recipe(parameters=declared(x="number"), plan=echoing("{{ x }}"), permissions=[rule])
    assert (await run(workspace, file, x="12.50")).status == "refused"
