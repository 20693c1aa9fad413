"""What code makes of a plan as a small model writes it: no ids, skipped look-ups, steps past what it can see."""

from typing import TypedDict

import pytest

from forethought import Agent, ScriptedModel, tool


class Bill(TypedDict):
    supplier_id: str
    amount: float


class Supplier(TypedDict):
    account: str


@tool(effect="read")
def get_bill(bill_id: str) -> Bill:
    """Look up a bill."""
    return {"supplier_id": f"supplier of {bill_id}", "amount": {"B1": 70, "B2": 20}[bill_id]}


@tool(effect="read")
def get_supplier(supplier_id: str) -> Supplier:
    """Look up a supplier."""
    return {"account": f"account of {supplier_id}"}


def pay(account: str, amount: float) -> None:
    """Send money."""


B1, B2 = (("get_bill", {"bill_id": name}) for name in ("B1", "B2"))
SUPPLIER = ("get_supplier", {"supplier_id": "${get_bill.supplier_id}"})
PAY = ("pay", {"account": "${get_supplier.account}", "amount": "${get_bill.amount}"})
PAID = [{"account": f"account of supplier of {name}", "amount": amount} for name, amount in [("B1", 70), ("B2", 20)]]


@pytest.fixture
def run(workspace):
    async def run(*calls, request="See to B1 and B2", outline=None, do="reply"):
        """Gives the arguments of the calls that were made, by tool. `run.was_open` says if the planner came back."""
        steps = [{"tool": name, "args": args} for name, args in calls]
        written = {"needs": "", "do": do, "next": {"tools": outline or [name for name, _ in calls], "steps": steps}}

        def second(prompt):
            run.was_open = "Your reply to the user" not in prompt
            if "Actions: " in prompt:
                return ScriptedModel.decision("Tell me the amount.")
            return ScriptedModel.answer("Done.") if run.was_open else "Done."

        async with Agent(ScriptedModel([written, second, "Done."]), [get_bill, get_supplier, pay], workspace) as agent:
            result = await agent.run(request, yes=True)
        assert result.status == "done" or (run.was_open and "Not done: " in result.answer), result.answer
        made = {}
        for step in result.plan.steps:
            made.setdefault(step.tool, []).append(step.args)
        return made

    return run


@pytest.mark.parametrize(
    "calls",
    [(B1, SUPPLIER, PAY, B2, SUPPLIER, PAY), (B1, B2, SUPPLIER, SUPPLIER, PAY, PAY), (B1, B2, SUPPLIER, PAY, PAY)],
    ids=["one after the other", "in batches", "one look-up for both"],
)
async def test_calls_that_share_a_name_are_paired_in_order(run, calls):
    assert (await run(*calls))["pay"] == PAID


async def test_a_reference_written_twice_in_one_call_means_each_result(run):
    made = await run(B1, B2, ("calculate", {"expression": "${get_bill.amount} - ${get_bill.amount}"}))
    assert made["calculate"] == [{"expression": "70 - 20"}]


async def test_an_effect_that_could_mean_either_result_waits_for_the_planner_to_see_them(run):
    assert "pay" not in await run(B1, B2, SUPPLIER, PAY)
    assert run.was_open


@pytest.mark.parametrize(
    "account",
    ["${get_bill.supplier_id}", "${get_bill.account}", "${get_bill.amount}", "${get_supplier.account}", "12345678"],
)
async def test_a_skipped_look_up_is_added(run, account):
    assert (await run(B1, ("pay", {**PAY[1], "account": account})))["pay"] == PAID[:1]


async def test_an_account_from_the_request_is_not_looked_up(run):
    made = await run(B1, ("pay", {**PAY[1], "account": "X-9"}), request="Pay B1 to X-9")
    assert (list(made), made["pay"][0]["account"]) == (["get_bill", "pay"], "X-9")


async def test_calls_that_run_on_past_the_outline_repeat_nothing(run):
    made = await run(*[B1, SUPPLIER, PAY] * 2, outline=["get_bill", "get_supplier", "pay"])
    assert (made["pay"], run.was_open) == (PAID[:1], False)


async def test_an_effect_under_a_condition_waits_for_the_results(run):
    assert list(await run(B1, SUPPLIER, PAY, request="Pay B1 if it is under 50")) == ["get_bill", "get_supplier"]
    assert run.was_open


async def test_an_edit_of_a_file_that_is_only_now_read_waits_for_its_text(run, workspace):
    (workspace / "a.py").write_text("x = 1\n")
    made = await run(("read_file", {"path": "a.py"}), ("edit_file", {"path": "a.py", "old": "1\n", "new": "guess"}))
    assert (list(made), run.was_open) == (["read_file"], True)


@pytest.mark.parametrize(("do", "is_open"), [("settle it", True), ("pay", True), ("reply", False), ("get_bill", False)])
async def test_an_action_with_no_step_leaves_the_plan_open(run, do, is_open):
    await run(B1, do=do)
    assert run.was_open == is_open


@pytest.mark.parametrize("table", ["table", "sales", "sales.csv", "'sales.csv'", '"sales"', "data"])
async def test_a_table_may_be_called_after_its_file(run, workspace, table):
    (workspace / "sales.csv").write_text("sales\n40\n2\n")
    query = {"path": "sales.csv", "sql": f"SELECT sum(sales) FROM {table} WHERE true"}
    made = await run(("query_table", query), request="Total of sales.csv?")
    assert made["query_table"][0]["sql"] == "SELECT sum(sales) FROM data WHERE true"


@pytest.mark.parametrize(("content", "waits"), [("The amount of the bill", True), ("It is ${get_bill.amount}", False)])
async def test_prose_in_place_of_a_result_is_not_written(run, workspace, content, waits):
    await run(B1, ("write_file", {"path": "a.txt", "content": content}), request="Save the amount of B1")
    assert (run.was_open, (workspace / "a.txt").exists()) == (waits, not waits)


@pytest.mark.parametrize(("expression", "kept"), [("AVG(amount)", False), ("sqrt(pi) * 1e3", True)])
async def test_a_sum_over_a_name_is_dropped(run, expression, kept):
    assert ("calculate" in await run(B1, ("calculate", {"expression": expression}))) == kept
