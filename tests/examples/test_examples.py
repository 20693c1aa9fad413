"""Each example, by the commands in examples/README.md."""

import json
import re
from pathlib import Path

import pytest

from forethought import ScriptedModel
from tests.docs.pages import sections
from tests.docs.terminal import forethought

plan = ScriptedModel.plan


def prompt(model, number):
    return json.dumps(model.requests[number]["messages"])


def inbox(kind):
    return json.loads(forethought("inbox", "--json"))[kind]


def test_every_section_with_commands_is_followed_here():
    followed = set(re.findall(r'reader\("([\w ]+)"\)', Path(__file__).read_text()))
    assert followed == {heading for heading, blocks in sections("examples/README.md").items() if blocks}


def test_the_report_is_written_from_every_document_without_asking(reader, model):
    readme = reader("A research report")
    model.replies += ["Put it on the roof."]
    report = readme.through("cat report.md")
    assert report.startswith("# Should the workshop replace its boiler with a heat pump?\n\nPut it on the roof.\n")
    assert all(f"documents/{name}.md" in report for name in ("energy", "noise", "quote"))
    assert all(fact in prompt(model, 0) for fact in ("its boiler", "4,200 euros", "37 decibels", "12,000 euros"))

    model.replies += [plan(("read", "read_file", {"path": "documents/noise.md"})), "37 decibels."]
    assert readme.through("How loud") == "37 decibels.\n"
    assert "On the roof it would reach 37" in prompt(model, 2)
    assert not readme.lines


def test_the_monitor_trades_once_and_only_after_an_approval(reader):
    readme = reader("A finance monitor")
    readme.through("echo 91.5")
    assert inbox("waiting") == []

    forethought("schedule", "update", "dip", "--every", "1s")
    readme.through("worker")
    readme.wait_until(lambda: len(inbox("waiting")) > 1)
    forethought("schedule", "pause", "dip")
    readme.wait_until(lambda: "running" not in forethought("schedule", "history", "dip"))
    first, second, *_ = inbox("waiting")
    assert first["thread_id"] in readme.through("inbox")
    assert first["pending"][0]["args"] == {"symbol": "DEMO", "shares": 10, "max_price": 91.5}
    assert not Path("orders.json").exists()

    orders = json.loads(readme.through("cat orders.json", THREAD=first["thread_id"]))
    assert list(orders.values()) == [{"symbol": "DEMO", "shares": 10, "price": 91.5}]

    assert "already has DEMO" in forethought("resume", second["thread_id"], "--approve", status=1)
    forethought("schedule", "run-now", "dip")
    assert json.loads(Path("orders.json").read_text()) == orders
    readme.through("remove")
    assert not readme.lines


def test_an_approved_trade_is_not_made_at_a_higher_price(reader):
    reader("A finance monitor").through("echo 91.5")
    thread = json.loads(forethought("schedule", "run-now", "dip", "--json", status=3))["thread_id"]
    Path("price.txt").write_text("99")
    assert "risen to 99" in forethought("resume", thread, "--approve", status=1)
    assert not Path("orders.json").exists()


def test_a_cold_reading_turns_the_heater_on_through_the_watcher(reader, model):
    readme = reader("Home automation")
    readme.through("echo")
    readme.wait_until(lambda: inbox("proposals"))
    [proposal] = inbox("proposals")
    assert f"inbox accept {proposal['id']}" in readme.through("inbox")
    assert not Path("devices.json").exists()

    devices = json.loads(readme.through("cat devices.json", ID=proposal["id"]))
    assert [name for name, state in devices.items() if state == "on"] == ["study heater"]

    model.replies += [plan(("light", "switch_light", {"room": "hall", "state": "on"})), "The hall light is on."]
    readme.through("watch remove")
    assert json.loads(Path("devices.json").read_text()) == devices | {"hall light": "on"}
    assert not readme.lines


@pytest.mark.parametrize(("typed", "status"), [("y", "refunded"), ("n", "lost")])
def test_the_help_desk_refunds_only_when_its_user_agrees(reader, model, typed, status):
    readme = reader("An agent in your program")
    model.replies += [plan(("order", "get_order", {"order_id": "B52"})), "It is lost."]
    model.replies += [plan(("refund", "refund_order", {"order_id": "B52"}))]
    model.replies += ["It is refunded." if typed == "y" else ScriptedModel.answer("I have left it as it is.")]
    printed = readme.through("help_desk.py", typed)
    assert "  called get_order\nIt is lost.\n" in printed
    assert "Allow refund_order with {'order_id': 'B52'}?" in printed
    assert printed.endswith(f"B52 is {status}.\n")
    assert "It is lost." in prompt(model, 2)
    assert not readme.lines


@pytest.mark.parametrize(("typed", "lamps"), [("y", 5), ("n", 7)])
def test_the_outer_graph_hands_tickets_to_the_agent_and_relays_its_approval(reader, model, typed, lamps):
    readme = reader("A node of your own graph")
    model.replies += [plan(("stock", "get_stock", {"item": "desks"})), "There are 41 desks."]
    model.replies += [plan(("reserve", "reserve_stock", {"item": "lamps", "quantity": 2}))]
    model.replies += ["They are reserved." if typed == "y" else ScriptedModel.answer("I have left them.")]
    printed = readme.through("tickets.py", typed)
    assert "You are welcome. -- The stock desk" in printed
    assert "There are 41 desks. -- The stock desk" in printed
    assert printed.endswith(f"{{'desks': 41, 'lamps': {lamps}}}.\n")
    assert not readme.lines


def test_the_shop_chains_its_look_ups_and_the_plan_file_counts_lines(reader, model):
    readme = reader("Smaller ones")
    order = ("order", "get_order", {"order_id": "A17"})
    customer = ("customer", "get_customer", {"customer_id": "${order.customer_id}"})
    model.replies += [plan(order, customer, ("depot", "get_depot", {"depot_id": "${customer.depot_id}"})), "Ghent."]
    readme.through("shop/tools.py")
    assert "Thursday" in prompt(model, 1)

    lines = sum(len(file.read_text().splitlines()) for file in Path("examples/research/documents").iterdir())
    assert json.loads(readme.through("count-lines.yaml")) == {"value": lines}
    assert not readme.lines
