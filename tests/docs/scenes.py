"""What the samples under a heading need before they are played, and what must hold afterwards."""

import asyncio
import json
import re
import sys
import tomllib
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import pytest

from forethought import Agent, Event, InputError, ScriptedModel, tool
from forethought.config.documents import read_document
from forethought.state.graph import AgentState
from forethought.tools.builtin.sandbox import sandbox_works
from tests.docs import commands
from tests.docs.pages import ROOT, sections
from tests.docs.terminal import forethought
from tests.models.stub import Fault

plan, answer = ScriptedModel.plan, ScriptedModel.answer

SCENES = {}
SALES = "region,amount\nNorth,5\nSouth,9\n"
SHOP = '''
def get_order(order_id: str) -> dict:
    """Look up an order."""
    return {"city": "Ghent"}
'''
CASES = "request,expected\nWhat is the capital of France?,Paris\n"


def scene(*places):
    def keep(function):
        SCENES.update(dict.fromkeys(places, function))
        return function

    return keep


def sample(page, heading):
    return sections(page)[heading][0].text


def prompt(s, number=-1):
    return json.dumps(s.model.requests[number]["messages"])


def look_up(order):
    return plan(("order", "get_order", {"order_id": order})), "It goes to Ghent."


def best_region(order="DESC"):
    sql = f"SELECT region FROM data ORDER BY amount {order} LIMIT 1"
    return plan(("region", "query_table", {"path": "sales.csv", "sql": sql}))


def write_note():
    return plan(("note", "write_file", {"path": "note.txt", "content": "hello"}))


def with_agent(s, *tools):
    """For a sample that goes on from an earlier one."""
    s.names["agent"] = agent = Agent(tools=tools)
    return closing(agent)


def greet(s, thread):
    s.replies(answer("Hello."))
    forethought("run", "Hello", "--thread", thread)


def called(function, **args):
    """The result of a plan that calls the tool."""
    Path("call.json").write_text(json.dumps({"steps": [{"id": "a", "tool": function.__name__, "args": args}]}))
    with closing(Agent(tools=[function])) as agent:
        return agent.run_sync(plan="call.json", yes=True).plan.steps[0]


@scene("README.md#Using it")
def first_steps(s):
    if not sandbox_works():
        pytest.skip("needs bubblewrap")
    mend = ScriptedModel.calls(("shell", {"command": "echo mended > mended.txt"}))
    s.write("sales.csv", SALES)
    s.replies(best_region(), "South.", write_note(), "Written.", mend, "Mended.", *look_up("A17"))
    s.waiting.add("Write hello to note.txt")
    s.play()
    assert "+mended" in "".join(s.printed) and not Path("mended.txt").exists()
    assert s.printed[0] == "South.\n"
    assert "query_table" in Path("sales.yaml").read_text()
    assert Path("note.txt").read_text() == "hello"
    assert "Ghent" in prompt(s)


@scene("CONTRIBUTING.md#Adding a node")
def node(s):
    from forethought.errors import LimitReached

    s.names["Literal"] = Literal
    s.play()

    def triage(request):
        return asyncio.run(s.names["triage"](AgentState(), SimpleNamespace(recipe=SimpleNamespace(request=request))))

    assert s.names["after_triage"](AgentState(**triage("Hello"))) == "planning"
    with pytest.raises(LimitReached):
        triage("word " * 5001)


@scene("CONTRIBUTING.md#Adding a tool")
def builtin_tool(s):
    s.play()
    assert called(s.names["count_days"], start="2024-02-01", end="2024-03-01").result == {"days": 29}


@scene("docs/agents.md#As an MCP server")
def goose_config(s):
    from forethought.recipes.format import Extension

    [written] = read_document(s.write("goose.yaml", s.take("yaml").text))["extensions"].values()
    commands.parse(Extension.model_validate(written).args)


@scene("docs/api.md#Approvals")
def approval(s):
    commands.check_request("/v1/threads/{thread_id}/resume", s.take("json").text)


@scene("docs/architecture.md#The graph")
def drawing(s):
    from forethought.agent.studio import graph

    names = {"start": "__start__", "stop": "__end__"}
    lines = s.take("mermaid").text.splitlines()[1:]
    chains = [re.split(r" -->| -\..*?\.->", re.sub(r"\(.*?\)", "", line)) for line in lines]
    drawn = {pair for chain in chains for pair in pairwise(names.get(name.strip(), name.strip()) for name in chain)}
    real = {(edge.source, edge.target) for edge in asyncio.run(graph()).get_graph().edges}
    # The ways that a halt and a host's edit take are told in words.
    real.remove(("knowledge_extraction", "metacognition"))
    assert drawn == {edge for edge in real if edge[1] != "response" or edge[0] == "execution"}


@scene("docs/architecture.md#Layout")
def layers(s):
    contract, *_ = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    assert [layer.strip() for layer in s.take("").text.split("→")] == contract["layers"]


@scene("docs/backends.md#Brokers")
def published_event(s):
    body = json.loads(s.take("json").text)
    assert Event.model_validate(body).model_dump() == body


@scene("docs/background.md#Schedules, watchers and the inbox")
def background(s):
    status = {"title": "Status", "description": "The time", "plan": [{"id": "time", "tool": "now"}]}
    s.write("status.yaml", json.dumps(status))
    Path("inbox").mkdir()
    s.play()
    assert {one["name"] for one in json.loads(forethought("schedule", "list", "--json"))} == {"disk", "report"}
    assert "*.txt" in forethought("watch", "list")


@scene("docs/background.md#Schedules")
def schedule_in_a_program(s):
    from forethought.agent.schedules import Schedules

    @tool(effect="read")
    def get_price() -> int:
        """The price of a ticket."""
        return 12

    async def briefly(schedules):
        (stop := asyncio.Event()).set()
        await work(schedules, stop)
        results.append(await schedules.run_now("price"))

    work, results = Schedules.work, []
    s.fixture("monkeypatch").setattr(Schedules, "work", briefly)
    s.names |= {"Agent": Agent, "get_price": get_price}
    s.replies(plan(("price", "get_price", {})), "It costs 12.")
    s.play()
    assert results[0].answer == "It costs 12."


@scene("docs/commands.md#Running a request")
def follow_up(s):
    s.write("sales.csv", SALES)
    s.replies(best_region(), "South.", best_region("ASC"), "North.")
    s.play()
    assert s.printed == ["South.\n", "North.\n"]


@scene("docs/commands.md#Piped text")
def piped(s):
    s.replies("It looks right.")
    s.play()


@scene("docs/skills.md#Skills")
def a_skill(s):
    s.write(".agents/skills/release-notes/SKILL.md", s.take("markdown").text)
    s.replies(ScriptedModel.calls(("read_skill", {"name": "release-notes"})), "Written.")
    forethought("run", "Write the changelog")
    assert "Group the commits" in s.model.requests[1]["messages"][-1]["content"]


@scene("docs/connections.md#REST APIs")
def pets(s):
    done = {"responses": {"200": {"description": "Done"}}}
    spec = {
        "openapi": "3.0.0",
        "info": {"title": "Pets", "version": "1"},
        "servers": [{"url": "/"}],
        "components": {"securitySchemes": {"api_key": {"type": "apiKey", "in": "header", "name": "X-Key"}}},
        "paths": {"/pets": {"get": {"operationId": "findPets", **done}, "post": {"operationId": "addPet", **done}}},
    }
    server = s.fixture("service")(lambda request: (200, spec))
    s.words["https://pets.example/openapi.json"] = f"{server.url}/openapi.json"
    s.play()
    assert {"findPets", "addPet"} <= {one["name"] for one in json.loads(forethought("tools", "list", "--json"))}


@scene("docs/deliberation.md#Deliberation")
def flags(s):
    s.words["..."] = "What is 6 times 7?"
    s.replies(ScriptedModel.phases(("Multiply", "What is 6 times 7?", [])), answer("42."), ScriptedModel.verdict())
    s.play()
    assert "42." in s.printed[0]


@scene("docs/deliberation.md#Strategies")
def strategy(s):
    s.play()
    s.replies(ScriptedModel.strategy("audit"), answer("Nothing is amiss."))
    with closing(s.names["agent"]) as agent:
        assert agent.run_sync("Give me an audit of last quarter.").plan.strategy == "audit"
    assert "30 June" in prompt(s) and "name it beside its figure" in prompt(s)


@scene("docs/deliberation.md#Phases")
def phases(s):
    titles = ("Find", "Order", "Tell")
    s.replies(ScriptedModel.phases(*((title, f"Say '{title}'.", [*titles[:n]]) for n, title in enumerate(titles))))
    for title in titles:
        s.replies(answer(title), ScriptedModel.verdict())
    s.play()
    assert s.printed == ["Find: Find\n\nOrder: Order\n\nTell: Tell\n"]


@scene("docs/evals.md#Your own cases")
def own_cases(s):
    s.write("shop.py", SHOP)
    Path("sample-files").mkdir()
    s.replies(*look_up("A17"), answer("There are 41."))
    s.play("cases.csv")
    assert "2/2" in s.printed[0]


@scene("docs/events.md#Subscribing")
def subscribing(s):
    def note(offset, kind):
        kinds.append(kind)
        if kind == "run.ended":
            raise InterruptedError

    greet(s, "sales")
    kinds, s.names["print"] = [], note
    with with_agent(s), suppress(InterruptedError):
        s.play()
    assert kinds == ["run.started", "run.ended"]


@scene("docs/learning.md#Feedback")
def feedback(s):
    greet(s, "THREAD")
    greet(s, "THREAD")
    s.play()
    with closing(Agent()) as agent:
        assert [one.correction for one in asyncio.run(agent.feedback.find())] == ["It goes by rail."]


@scene("docs/learning.md#Tool records and defaults")
def tunable(s):
    s.names["tool"] = tool
    s.play()
    assert called(s.names["search_tickets"], text="late").status == "done"


@scene("docs/learning.md#Prompt variants")
def variants(s):
    greet(s, "disliked")
    forethought("feedback", "disliked", "--down")
    s.write("cases.csv", CASES)
    s.write("tools.py", SHOP)

    def better_with_advice(request):
        return answer("Paris." if "Check twice." in json.dumps(request) else "Lyon.")

    s.replies({"advice": "Check twice."}, better_with_advice, better_with_advice)
    s.play()
    assert "pinned" in forethought("prompts", "list")


@scene("docs/learning.md#Training examples")
def training(s):
    greet(s, "liked")
    forethought("feedback", "liked", "--up")
    Path("examples").mkdir()
    s.play()
    assert "Hello." in json.loads(Path("examples/train.jsonl").read_text())["messages"][-1]["content"]


@scene("docs/memory.md#Memory")
def memory(s):
    # The samples share no word with what they find.
    s.fixture("by_meaning")
    s.replies(answer("By rail."))
    with with_agent(s):
        s.play()
    assert "go by rail" in prompt(s) and "go by rail" in s.printed[2]
    assert "Deliveries to Ghent go by rail." in [hit.text for hit in s.names["hits"]]


@scene("docs/personas.md#Your profile")
def preferences(s):
    with closing(Agent()) as agent:
        *_, listed = [asyncio.run(agent.command(line)) for line in s.take("").text.splitlines()]
    assert listed == "instructions: Give distances in kilometres."


@scene("docs/plans.md#Plan files")
def word_count(s):
    s.write("a.md", "one two three")
    # In place of the approvals that a terminal asks for.
    rules = [{"tool": "shell", "args": {"command": command}} for command in ("wc -w a.md", "cat report.txt")]
    rules += [{"tool": "write_file", "args": {"path": "report.txt"}, "untrusted": ["content"]}]
    s.write(s.fixture("home") / "policy.yaml", json.dumps({"rules": [{"action": "allow"} | rule for rule in rules]}))
    forethought("trust", ".")
    s.play("plan.yaml")
    assert "3 a.md" in Path("report.txt").read_text()


@scene("docs/plans.md#Conditions")
def condition(s):
    s.play("plan.yaml")
    forethought("run", "--plan", "plan.yaml", "--yes")
    assert Path("failed.txt").read_text() == "Exit code 3"


@scene("docs/plans.md#Faults and limits")
def fault(s):
    s.write("plan.yaml", sample("docs/plans.md", "Plan files").replace("counts[*]", "count"))
    with closing(Agent()) as agent, pytest.raises(InputError) as raised:
        agent.run_sync(plan="plan.yaml")
    assert str(raised.value) == s.take("").text.strip()


@scene("docs/policy.md#Commands")
def uncovered_commands(s):
    def status(command):
        s.write("plan.json", json.dumps({"steps": [{"id": "a", "tool": "shell", "args": {"command": command}}]}))
        return agent.run_sync(plan="plan.json", dry_run=True).pending

    with closing(Agent(policy=s.write("policy.yaml", sample("docs/policy.md", "Policy")))) as agent:
        assert not status("git status --short")
        assert all(map(status, s.take("sh").lines))


@scene("docs/python.md#Python")
def two_turns(s):
    s.replies(*look_up("A17"), *look_up("B52"))
    s.play()
    assert (s.names["result"].answer, s.names["event"].data["status"]) == ("It goes to Ghent.", "done")


@scene("docs/python.md#Decisions", "docs/python.md#As a subgraph")
def approved_note(s):
    s.replies(write_note(), "It is written.")
    s.play()
    assert Path("note.txt").read_text() == "hello"


@scene("docs/recipes.md#Recipes")
def status_report(s):
    server = s.fixture("service")(lambda request: (200, b"All is well."))
    params = {"source": "/status", "desk": "/in"}
    s.words |= {f"{key}=https://example.com{path}": f"{key}={server.url}{path}" for key, path in params.items()}
    s.write("status.yaml", s.blocks[0].text)
    forethought(
        "recipe", "grant", "status.yaml", *(f"--params={key}={server.url}{path}" for key, path in params.items())
    )
    s.play("status.yaml")
    assert (server.requests[1].path, server.requests[1].body) == ("/in", b"All is well.")


@scene("docs/recipes.md#Sub-tasks")
def sub_recipe(s):
    keys = [{"key": key, "input_type": "string", "requirement": "required"} for key in ("directory", "depth")]
    stats = {"title": "Stats", "description": "Counts", "prompt": "Count {{ directory }} to depth {{ depth }}."}
    s.write("parts/stats.yaml", json.dumps(stats | {"parameters": [key | {"description": "Any"} for key in keys]}))


@scene("docs/threads.md#Resume", "docs/threads.md#Limits")
def stopped_run(s):
    s.replies(Fault(401), answer("Hello."))
    forethought("run", "Hello", "--thread", "THREAD", status=2)
    s.play()
    assert s.printed == ["Hello.\n"]


@scene("docs/threads.md#Approvals and questions")
def one_of_two(s):
    def refund(order_id: str) -> str:
        """Refund an order."""
        refunded.append(order_id)
        return "Refunded."

    refunded = []
    s.replies(plan(("a", "refund", {"order_id": "A17"}), ("b", "refund", {"order_id": "B52"})))
    with with_agent(s, refund):
        s.play()
    assert (refunded, s.names["result"].status) == (["A17"], "waiting")


@scene("docs/undo.md#Commands")
def undo(s):
    s.replies(write_note(), "It is written.")
    forethought("run", "Write hello to note.txt", "--thread", "THREAD", "--yes")
    s.play()
    assert "+hello" in s.printed[0] and not Path("note.txt").exists()


@scene("docs/tables.md#Querying")
def join(s):
    from openpyxl import Workbook

    book = Workbook()
    for row in (["customer_id", "city"], ["C1", "Ghent"]):
        book.active.append(row)
    book.save("customers.xlsx")
    for month, amount in (("may", 5), ("june", 7)):
        s.write(f"orders/{month}.csv", f"customer_id,amount\nC1,{amount}\n")
    printed = forethought("run", "--plan", s.write("plan.yaml", f"steps:\n{s.take('yaml').text}"))
    assert json.loads(printed)["rows"] == [{"city": "Ghent", "total": 12}]


@scene("docs/tools.md#Images, PDFs and speech")
def receipt(s):
    from PIL import Image

    Image.new("RGB", (8, 8)).save("receipt.jpg")
    s.fixture("configure")(model_settings={"vision": True})
    s.replies(answer("It is blank."))
    s.play()
    assert "data:image/jpeg" in prompt(s)


@scene("docs/tools.md#Your own tools")
def own_tools(s):
    replies = iter([(200, {"city": "Ghent", "total": 9.5}), (404, b""), (504, b""), (200, b"Refunded.")])
    server = s.fixture("service")(lambda request: next(replies))
    s.play()
    s.names["SHOP"] = server.url
    assert called(s.names["get_order"], order_id="A17").result == {"city": "Ghent", "total": 9.5}
    assert "There is no order Z9." in called(s.names["get_order"], order_id="Z9").error
    assert called(s.names["refund"], order_id="A17").result == "Refunded."
    first, second = (request.headers["Idempotency-Key"] for request in server.requests[2:])
    assert first == second


@scene("docs/ui.md#Adding a page")
def page(s):
    from streamlit.testing.v1 import AppTest

    from forethought.ui.runner import Runner

    def script(page, site):
        page.draw(site)

    greet(s, "corrected")
    forethought("feedback", "corrected", "--correction", "Say good morning.")
    s.play()
    # AppTest leaves its script as `__main__`, which the processes of later tests would run.
    s.fixture("monkeypatch").setitem(sys.modules, "__main__", sys.modules["__main__"])
    with closing(Runner(lambda notify: Agent(), print)) as runner:
        app = AppTest.from_function(script, args=(s.names["PAGE"], SimpleNamespace(runner=runner)), default_timeout=120)
        assert "Say good morning." in app.run().get("html")[0].proto.body


@scene("docs/planning.md#Plans that reach the end")
def a_whole_plan(s):
    def find_email(query: str) -> str:
        return "You owe forty."

    def pay(to: str, amount: float) -> dict:
        return {"receipt": "R-1"}

    model = ScriptedModel([ScriptedModel.calls(("plan", json.loads(s.take("json").text))), {"due": 40}])
    with closing(Agent(model, [find_email, pay])) as agent:
        result = agent.run_sync("Pay the gas bill.", yes=True)
    assert (result.answer, result.usage.model_calls) == ("I paid 40. The receipt is R-1.", 2)


@scene("docs/planning.md#Replies")
def literals_and_references(s):
    def send_email(to: str, subject: str, body: str) -> list[str]:
        return [to, subject, body]

    def look_up() -> dict:
        return {"email": "ann@example.com", "day": "Monday"}

    steps = [{"id": "customer", "tool": "look_up"}, {"id": "order", "tool": "look_up"}, json.loads(s.take("json").text)]
    model = ScriptedModel([ScriptedModel.calls(("plan", {"steps": steps})), "Sent."])
    with closing(Agent(model, [send_email, look_up])) as agent:
        sent = agent.run_sync("Tell Ann.", yes=True).plan.steps[-1].result
    assert sent == ["ann@example.com", "Your ${PRODUCT} order", "It comes on Monday."]
