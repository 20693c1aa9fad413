"""A value keeps its type on its way into an expression, a condition, SQL or a tool."""

import json
from typing import Any

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import Agent, Decision, InputError, ScriptedModel, ToolError, tool
from forethought.execution.literals import expression_with, sql_with
from forethought.state.conditions import holds
from forethought.state.references import follow, split
from forethought.tools.builtin.calculator import calculate

NUMBERS = st.integers(-(10**9), 10**9) | st.floats(-1e9, 1e9)
TEXTS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")) | st.text("'\"\\^ \n-/*$;1")


@tool(effect="read")
def echo(anything: Any = None, text: str = "", number: float = 0, headers: dict[str, str] | None = None) -> dict:
    return {"anything": anything, "text": text, "number": number, "headers": headers}


async def run(workspace, text, name="plan.yaml", **options):
    (workspace / name).write_text(text)
    async with Agent(tools=[echo], workspace=workspace) as agent:
        return await agent.run(plan=workspace / name, **options)


def filled(write, template, **values):
    return write(split(template, values), lambda reference: follow(reference, values))


def calculated(template, **values):
    return calculate(filled(expression_with, template, **values))["value"]


def selected(template, **values):
    return duckdb.sql(filled(sql_with, template, **values)).fetchall()[0][0]


async def test_a_negative_result_is_squared_and_the_step_shows_what_ran(workspace):
    result = await run(
        workspace,
        """goal: g
steps:
- {id: a, tool: calculate, args: {expression: "0-3"}}
- {id: b, tool: calculate, args: {expression: "${a.value}^2"}}
""",
    )
    assert (result.answer, result.plan.steps[1].args) == ('{"value": 9}', {"expression": "(-3)^2"})


async def test_a_model_s_reference_is_a_value_too(workspace):
    steps = [("a", "calculate", {"expression": "0-3"}), ("b", "calculate", {"expression": "${a.value}^2"})]
    async with Agent(ScriptedModel([ScriptedModel.plan(*steps), "Nine."]), workspace=workspace) as agent:
        assert (await agent.run("Square minus three")).plan.steps[1].result == {"value": 9}


@given(NUMBERS, NUMBERS)
def test_any_number_is_itself_in_an_expression(a, b):
    assert calculated("${a}^2 -${b}", a=a, b=b) == calculated("${a}^2 -${b}", a=f"{a}\n", b=str(b)) == a**2 - b


@pytest.mark.parametrize(
    ("template", "value", "expected"),
    [
        ("2^${x}", -1, 0.5),
        ("${x} + 1", "007", 8),
        ("sum(${x})", ["3\n", -1, 2.5], 4.5),
        ("len(${x})", ["a^b", None, {"c": 1}], 3),
        ("10 if ${x} else 20", False, 20),
        ("int('${x}')", "42\n", 42),
    ],
)
def test_a_value_in_an_expression_is_data(template, value, expected):
    assert calculated(template, x=value) == expected


@given(TEXTS)
def test_quoted_text_in_an_expression_stays_whole(text):
    assert calculated("len(['${x}', \"${x}\"]) + ('${x}' < '${x} ')", x=text) == 3


@pytest.mark.parametrize(
    ("template", "value", "cause"),
    [
        ("${x} * 3", "1+1", "not a real number"),
        ("max(${x})", "1,234", "not a real number"),
        ("${x} * 2", [1], "not a real number"),
        ("${x} + 1", None, "is null"),
        ("sum(${x})", [1, None], "Cannot calculate"),
        ("1${x}", 2, "Cannot calculate"),
        ("${x}${x}", 2, "Cannot calculate"),
        ("${x}.5", 2, "Cannot calculate"),
    ],
)
def test_what_is_no_number_fails_the_calculation(template, value, cause):
    with pytest.raises(ToolError, match=cause):
        calculated(template, x=value)


@given(NUMBERS)
def test_any_number_is_itself_in_sql(number):
    assert selected("SELECT CAST(0-${x} AS DOUBLE)", x=number) == -number


@given(TEXTS)
def test_any_text_is_itself_in_sql(text):
    query = "SELECT /* ${x} ' */ [${x}, '${x}', E'${x}', '''${x}'] AS v -- ${x}"
    assert selected(query, x=text) == [text, text, text, f"'{text}"]


@pytest.mark.parametrize(
    ("template", "value", "expected"),
    [
        ("SELECT 10-${x}", -3, 13),
        ("SELECT ${x} IS NULL", None, True),
        ("SELECT NOT ${x}", False, True),
        ("SELECT ${x} AS v", "3.10", "3.10"),
        ("SELECT n FROM (SELECT 'b' AS n) WHERE ${x} = n AND n BETWEEN 'a' AND ${x} AND contains(n, ${x})", "b", "b"),
        ("SELECT ${x.stdout} * 2", {"stdout": "21\n"}, 42),
        ("SELECT 'O''Brien' IN (${x})", ["O'Brien", "Ng"], True),
        ("SELECT 'Ng' IN ${x}", ["O'Brien", "Ng"], True),
        ("SELECT 1 NOT IN (${x})", [], True),
        ("SELECT DATE '2025-02-01' > ${x}", "2025-01-31", True),
        ('SELECT "${x}" FROM (SELECT 5 AS "a""b")', 'a"b', 5),
    ],
)
def test_a_value_in_sql_is_data(template, value, expected):
    assert selected(template, x=value) == expected


@pytest.mark.parametrize(
    "template",
    [
        "SELECT ${x} FROM data",
        "SELECT a, ${x}, b FROM data",
        "SELECT count(*), ${x} FROM data",
        "SELECT ${x} k FROM data",
        "SELECT max(${x}) FROM data",
        "SELECT count(DISTINCT ${x}) FROM data",
        "FROM data WHERE ${x} = 'Oslo'",
        "FROM data WHERE n > 1 AND ${x} IS NULL",
        "FROM data ORDER BY ${x}",
    ],
)
def test_text_where_a_column_belongs_is_refused(template):
    with pytest.raises(ToolError, match="for a column"):
        filled(sql_with, template, x="amount")


async def test_parameters_reach_a_query_as_data(workspace):
    (workspace / "people.csv").write_text("name,n\nO'Brien,10\nO'Brien,9\nNg,11\n")
    sql = "SELECT n FROM data WHERE name = '${params.who}' AND n > ${params.least} LIMIT ${params.most}"
    steps = [{"id": "q", "tool": "query_table", "args": {"path": "people.csv", "sql": sql}}]
    for who, rows in (("O'Brien", [{"n": 10}]), ("x' OR 'a' = 'a", [])):
        result = await run(workspace, json.dumps({"steps": steps}), params={"who": who, "least": "9.5", "most": "5"})
        assert result.plan.steps[0].result["rows"] == rows


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("${params.nine} < ${params.ten}", True),
        ("${params.nine} + ${params.ten} == 19", True),
        ("max(${params.nine}, ${params.ten}) == 10", True),
        ("${params.nine} == '9' and ${params.nine} in [8, 9]", True),
        ("${params.off}", False),
        ("${params.off} == false and ${params.off} == 'false'", True),
        ("${count.stdout} == 42 and ${count.stdout} > 5", True),
        ("${count.stdout} != 42", False),
        ("${count.version} == '3.1'", False),
        ("${count.n} ** 2 == 9", True),
        ("'ten' == 10", False),
    ],
)
def test_text_that_spells_a_number_is_compared_as_one(condition, expected):
    values = {"params": {"nine": "9", "ten": "10", "off": "false"}}
    values["count"] = {"stdout": "42\n", "version": "3.10", "n": -3}
    assert holds(condition, values, lambda reference: follow(reference, values)) is expected


@pytest.mark.parametrize("name", ["plan.yaml", "plan.json"])
async def test_an_item_keeps_its_spelling_across_an_approval(workspace, name):
    step = '{"id": "b", "tool": "write_file", "for_each": [3.9, 3.10], '
    step += '"args": {"path": "py-${item}.txt", "content": 1.50}}'
    waiting = await run(workspace, f'{{"steps": [{step}]}}', name, thread="t")
    assert [ask.args["path"] for ask in waiting.pending] == ["py-3.9.txt", "py-3.10.txt"]
    async with Agent(tools=[echo], workspace=workspace) as agent:
        assert (await agent.resume("t", Decision(action="approve"))).status == "done"
        assert "- 3.10\n" in await agent.outputs.plan_file("t")
    assert {path.name: path.read_text() for path in workspace.glob("py-*")} == dict.fromkeys(
        ["py-3.9.txt", "py-3.10.txt"], "1.50"
    )


async def test_a_bare_scalar_is_its_spelling_in_text_and_its_value_elsewhere(workspace):
    written = ["3.10", "010", "1e3", "1_000", "12:30", "no", "on", "2025-01-31", "+5", ".5", "True", "7", "-0"]
    values = [3.1, "010", 1000.0, "1_000", "12:30", "no", "on", "2025-01-31", 5, 0.5, True, 7, 0]
    result = await run(
        workspace,
        f"""steps:
- id: each
  tool: echo
  for_each: [{", ".join(written)}]
  args: {{anything: {{price: "${{item}}"}}, text: "${{item}}", number: 2.50, headers: {{a: "v${{item}}", b: 1.0e1}}}}
- {{id: never, tool: echo, when: False, timeout: 1.50}}
""",
    )
    assert [step.status for step in result.plan.steps] == ["done", "skipped"]
    assert result.plan.steps[0].result == [
        {"anything": {"price": value}, "text": text, "number": 2.5, "headers": {"a": f"v{text}", "b": "1.0e1"}}
        for text, value in zip(written, values, strict=True)
    ]


async def test_a_plan_file_s_answer_names_steps(workspace):
    steps = "steps: [{id: sums, tool: calculate, for_each: [1, 2], args: {expression: '${item} * 2'}}]\n"
    answer = 'calculate(expression="1 * 2")\n  value: 2\n\ncalculate(expression="2 * 2")\n  value: 4'
    assert (await run(workspace, steps + "answer: sums")).answer == answer
    with pytest.raises(InputError, match=r'`answer` names "sum", which is no step\. Did you mean "sums"'):
        await run(workspace, steps + "answer: [sum]")
