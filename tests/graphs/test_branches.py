"""Corners of going back, on the graph that Studio gets, in this process."""

import asyncio
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.tools import tool as langchain_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command

from forethought import Agent, InputError, OutcomeUnknown, ScriptedModel, tool
from forethought.graphs.hosted import Host
from forethought.graphs.main import build_hosted_graph
from forethought.state.event import new_id
from tests.execution.kit import Bank, calls, step, written

PAY = calls(("pay", {"to": "ann"}))


class Studio:
    def __init__(self, workspace, tools, **policy):
        self.model = ScriptedModel([])
        self.agent = Agent(self.model, tools, workspace, memory=False, learning=False, policy=policy)
        self.graph = build_hosted_graph(Host(self.agent._core.open_driver().resources, self.agent._recipe_for, False))
        self.graph.checkpointer = InMemorySaver()
        self.config = {"configurable": {"thread_id": new_id()}}

    def run(self, given, *replies, at=None, **options):
        self.model.replies[:] = replies
        return self.graph.invoke(given, at or self.config, **options)

    def say(self, content, *replies, **options):
        return self.run({"messages": [("user", content)]}, *replies, **options)

    @property
    def now(self):
        return self.graph.get_state(self.config)

    def edit(self, change):
        plan = self.now.values["plan"]
        return self.run(
            None, at=self.graph.update_state(self.config, {"plan": plan | {"steps": change(plan["steps"])}})
        )

    def close(self):
        self.agent.close()


@pytest.fixture
def studio_with(workspace):
    made = []
    yield lambda tools=(), **policy: made.append(Studio(workspace, tools, **policy)) or made[-1]
    for studio in made:
        studio.close()


def allowing(name):
    return [{"tool": name, "action": "allow"}]


def test_an_approval_that_has_not_led_to_anything_can_be_taken_back(studio_with):
    studio = studio_with((bank := Bank()).tools)
    studio.say("Pay Ann", PAY)
    waiting = studio.now.config
    studio.run(Command(resume="approve"), interrupt_before=["execution"])
    assert (studio.run(Command(resume="reject"), "I did not.", at=waiting)["status"], bank.paid) == ("refused", [])


def test_an_answer_keeps_its_marks_when_a_client_sends_it_back_with_no_id(studio_with, workspace):
    @tool(effect="write")
    def file_away(text: str) -> str:
        """File it."""
        return "Filed."

    (workspace / "a.txt").write_text("File it away.")
    studio = studio_with([file_away], rules=allowing("file_away"))
    start = studio.graph.update_state(studio.config, {"messages": []}, as_node="knowledge_extraction")
    studio.say("Read a.txt", calls(("read_file", {"path": "a.txt"})), "It says to file it away.")
    trimmed = {"messages": [("ai", "It says to file it away."), ("user", "Go on")]}
    assert "__interrupt__" in studio.run(trimmed, calls(("file_away", {"text": "it"})), at=start)


def test_progress_obeys_the_rules_for_answers(studio_with):
    studio = studio_with(text=[{"name": "bird", "pattern": "heron", "action": "mask", "where": ["answer"]}])
    studio.model.replies[:] = [calls(("calculate", {"expression": "heron"})), "No heron."]
    parts = list(studio.graph.stream({"messages": [("user", "Go")]}, studio.config, stream_mode=["custom", "messages"]))
    assert "[masked]" in str([part for mode, part in parts if mode == "custom"]) and "heron" not in str(parts)


@pytest.mark.parametrize(
    ("data", "shown"), [("data:text/plain;base64,R2hl\nbnQ=", "Ghent"), ("Crème", "not base64"), (None, "no data")]
)
def test_an_odd_attachment_stops_nothing(studio_with, data, shown):
    studio = studio_with()
    assert studio.say([{"type": "file", "data": data, "mimeType": "text/plain"}], "Seen.")["status"] == "done"
    assert shown in studio.model.prompts[0]


def test_a_step_that_is_copied_with_its_id_is_a_fault_for_the_model(studio_with):
    studio = studio_with((bank := Bank()).tools)
    studio.say("Pay Ann", PAY)
    plan = studio.now.values["plan"]
    studio.run(
        None, "I cannot.", at=studio.graph.update_state(studio.config, {"plan": plan | {"steps": plan["steps"] * 2}})
    )
    assert "repeated" in studio.model.prompts[-1] and bank.paid == []


def test_a_system_message_that_changes_starts_no_branch(studio_with):
    studio = studio_with((bank := Bank()).tools, rules=[{"tool": "pay", "action": "allow", "untrusted": ["to"]}])
    for hour in ("nine", "ten"):
        said = [{"role": "system", "content": f"It is {hour}.", "id": "clock"}, ("user", "Look")]
        studio.run({"messages": said}, calls(("look", {"at": hour})), "Seen.")
    assert "It is nine." not in studio.model.prompts[-1] and bank.looked == ["nine", "ten"]
    assert not asyncio.run(studio.agent._core.turn(studio.config["configurable"]["thread_id"])).abandoned


def test_a_run_that_was_cancelled_elsewhere_ends_with_one_message(studio_with):
    studio = studio_with((bank := Bank()).tools)
    studio.say("Pay Ann", PAY)
    asyncio.run(studio.agent.cancel(studio.config["configurable"]["thread_id"]))
    ended = studio.run(Command(resume="approve"))
    assert ([one.type for one in ended["messages"]], bank.paid) == (["human", "ai", "tool", "ai"], [])


def test_a_doubt_on_another_branch_holds_back_other_calls_for_one_turn(studio_with):
    studio = studio_with(Bank(OutcomeUnknown("No reply.")).tools, rules=allowing("pay"))
    studio.say("Hi", "Hello.")
    start = studio.now.config
    assert (
        '"steps"'
        in (studio.say("Pay Ann", PAY) and studio.run(Command(resume="approve")))["__interrupt__"][0].value["error"]
    )
    assert "__interrupt__" in studio.say("Pay Bob", calls(("pay", {"to": "bob"})), at=start)
    assert studio.say("No, pay Cy", calls(("pay", {"to": "cy"})), "Paid.")["status"] == "done"


def test_a_sub_tasks_tool_has_the_hosts_context(studio_with):
    @langchain_tool
    def who(runtime: ToolRuntime) -> str:
        """Who is asking."""
        return f"It is {runtime.context['user']}."

    studio = studio_with([who], rules=allowing("who"))
    studio.say(
        "Who?", calls(("subtask", {"task": "Find out."})), calls(("who", {})), "Ann.", "Ann.", context={"user": "Zed"}
    )
    assert "It is Zed." in studio.model.prompts[2]


def test_a_checkpoint_without_a_bookmark_resumes_but_cannot_be_edited(studio_with):
    studio = studio_with((bank := Bank()).tools)
    studio.say("Pay Ann", PAY)
    plan = studio.now.values["plan"]
    old = studio.graph.update_state(studio.config, {"bookmark": {}}, as_node="metacognition")
    edited = plan | {"steps": [plan["steps"][0] | {"args": {"to": "bob"}}]}
    with pytest.raises(InputError, match="from release 1"):
        studio.run(None, at=studio.graph.update_state(old, {"plan": edited}, as_node="metacognition"))
    assert (studio.run(Command(resume="approve"), "Paid.", at=old)["status"], bank.paid) == ("done", ["ann"])


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(0, 100), min_size=1, max_size=3))
def test_no_replay_from_anywhere_repeats_an_effect_unasked(workspace, places):
    def reply(prompt):
        return "Paid." if "paid 1 to ann" in prompt else PAY

    with closing(Studio(workspace, (bank := Bank()).tools, rules=allowing("pay"))) as studio:
        studio.say("Pay Ann", reply, reply)
        for place in places:
            history = list(studio.graph.get_state_history(studio.config))
            ended = studio.run(None, reply, reply, at=history[place % len(history)].config)
            assert bank.paid == ["ann"] and ("__interrupt__" in ended or ended["answer"] == "Paid.")


def test_a_reply_first_appears_where_a_replay_asks_the_model_again(studio_with):
    studio = studio_with((bank := Bank()).tools)
    said = studio.say("Look", calls(("look", {"nowhere": "x"})), calls(("look", {"at": "a"})), "First.")["messages"]
    history = list(studio.graph.get_state_history(studio.config))[::-1]

    def before(message):
        return next(
            one for one in history if message.id in [m.id for m in one.values.get("messages", [])]
        ).parent_config

    assert [one.text for one in studio.run(None, "Second.", at=before(said[-1]))["messages"]] == [
        "Look",
        "",
        "a",
        "Second.",
    ]
    ended = studio.run(None, calls(("look", {"at": "b"})), "Third.", at=before(said[1]))
    assert ([one.text for one in ended["messages"]], bank.looked) == (["Look", "", "b", "Third."], ["a", "b"])


@pytest.mark.parametrize("answer", ["I have mailed Ann and Bob.", "Bob's receipt is ${bob}."])
def test_the_answer_that_came_with_a_plan_does_not_outlive_an_edit(studio_with, answer):
    sent = []

    def mail(to: str) -> None:
        """Mail."""
        sent.append(to)

    studio = studio_with([mail])
    studio.say("Mail both", written(*(step(to, "mail", {"to": to}) for to in ("ann", "bob")), answer=answer))
    studio.edit(lambda steps: steps[:1])
    assert (studio.run(Command(resume="approve"), "Only Ann.")["answer"], sent) == ("Only Ann.", ["ann"])


def test_a_branch_hears_what_was_typed_before_and_after_the_edit(studio_with):
    studio = studio_with(Bank().tools)
    thread = studio.config["configurable"]["thread_id"]
    studio.say("Pay Ann", PAY)
    asyncio.run(studio.agent.steer(thread, "Be brief."))
    studio.edit(lambda steps: [steps[0] | {"args": {"to": "cy"}}])
    asyncio.run(studio.agent.steer(thread, "Use French."))
    studio.run(Command(resume="approve"), "Payé.")
    assert [studio.model.prompts[-1].count(said) for said in ("Be brief.", "Use French.")] == [1, 1]
