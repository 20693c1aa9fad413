"""What clients do through `langgraph dev`: going back, copying, deciding, attaching and streaming."""

import io
import json
import uuid
from base64 import b64encode

import pytest
from PIL import Image

from forethought import ScriptedModel
from tests.graphs.server import serving

CALLS = ScriptedModel.calls


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studio")
    for name in ("workspace", "home"):
        (folder / name).mkdir()
    settings = {"memory": {"by_meaning": False, "extraction": False}, "model_settings": {"vision": True}}
    settings["model_settings"] |= {"context_tokens": 32_000}
    (folder / "home/config.yaml").write_text(json.dumps(settings | {"learning": {"plans": False}}))
    (folder / "home/policy.yaml").write_text('rules: [{tool: shell, args: {command: "mktemp *"}, action: allow}]')
    with serving("langgraph dev", folder / "workspace", {"FORETHOUGHT_HOME": str(folder / "home")}) as served:
        yield *served, folder / "workspace"


class Desk:
    """One thread, and a file that its commands add a line to."""

    def __init__(self, client, stub, workspace):
        self.client, self.stub, self.thread = client, stub, client.threads.create()["thread_id"]
        self.file = workspace / uuid.uuid4().hex
        stub.replies.clear()

    def adding(self, *words):
        return CALLS(*(("shell", {"command": self.command(word)}) for word in words))

    def command(self, word):
        """One for a word that starts with "free" needs no approval."""
        return f"mktemp {self.file.name}.{word}.XXXX" if word.startswith("free") else f"echo {word} >> {self.file.name}"

    @property
    def lines(self):
        free = sorted(file.name.split(".")[1] for file in self.file.parent.glob(f"{self.file.name}.*"))
        return self.file.read_text().split() if self.file.exists() else free

    @property
    def prompt(self):
        return json.dumps(self.stub.requests[-1]["messages"])

    def run(self, *replies, thread=None, **options):
        self.stub.replies += replies
        return self.client.runs.wait(thread or self.thread, "agent", **options)

    def say(self, content, *replies, **options):
        return self.run(*replies, input={"messages": [{"role": "user", "content": content}]}, **options)

    def resume(self, value, *replies, **options):
        return self.run(*replies, command={"resume": value}, **options)

    def before(self, node):
        """The first checkpoint that the node was to follow."""
        return [one for one in self.client.threads.get_history(self.thread, limit=100) if one["next"] == [node]][-1]

    def edited(self, state, **values):
        return self.client.threads.update_state(self.thread, values, checkpoint=state["checkpoint"])["checkpoint"]


@pytest.fixture
def desk(server):
    return Desk(*server)


def asked(state):
    return state["__interrupt__"][0]["value"]


def shown(state):
    return [(one["type"], one["content"] or [call["args"] for call in one["tool_calls"]]) for one in state["messages"]]


def test_an_interrupt_has_buttons_and_takes_their_decisions(desk):
    [interrupt] = desk.say("Add three", desk.adding("a", "b", "c"))["__interrupt__"]
    value = interrupt["value"]
    assert [action["args"] for action in value["action_requests"]] == [ask["args"] for ask in value["pending"]]
    assert [config["allowed_decisions"] for config in value["review_configs"]] == [["approve", "edit", "reject"]] * 3
    assert "decisions" in json.dumps(interrupt["response_schema"])
    assert "3 actions and 1 decisions" in asked(desk.resume({"decisions": [{"type": "approve"}]}))["error"]

    edit = {"type": "edit", "edited_action": {"name": "shell", "args": {"command": desk.command("B")}}}
    state = desk.resume({"decisions": [{"type": "approve"}, edit, {"type": "reject", "message": "Not c"}]}, "Two.")
    assert desk.lines == ["a", "B"] and "Not c" in desk.prompt
    _, calls, *results, answer = state["messages"]
    statuses = {one["tool_call_id"]: one["status"] for one in results}
    assert [statuses[call["id"]] for call in calls["tool_calls"]] == ["success", "success", "error"]
    assert answer["content"] == "Two."


def test_a_question_is_answered_by_responding_and_can_be_answered_anew(desk):
    value = asked(desk.say("Paint it", CALLS(("ask_user", {"question": "Which colour?"}))))
    assert value["review_configs"][0]["allowed_decisions"] == ["edit", "respond", "reject"]
    waiting = desk.client.threads.get_state(desk.thread)["checkpoint"]
    desk.resume({"decisions": [{"type": "respond", "message": "Crimson"}]}, "Done.")
    assert "Crimson" in desk.prompt
    filled_in = {"type": "edit", "edited_action": {"name": "ask_user", "args": {"answer": "Teal"}}}
    desk.resume({"decisions": [filled_in]}, "Done.", checkpoint=waiting)
    assert "Teal" in desk.prompt and "Crimson" not in desk.prompt


def test_a_rejection_can_be_gone_back_on(desk):
    desk.say("Add a", desk.adding("a"))
    assert desk.resume("reject", "I did not.")["status"] == "refused"
    state = desk.resume("approve", "Added.", checkpoint=desk.before("ethics_gate")["checkpoint"])
    assert (state["status"], desk.lines) == ("done", ["a"])
    assert "rejected" not in desk.prompt and "I did not." not in json.dumps(state["messages"])


@pytest.mark.parametrize(("node", "way"), [("execution", {}), ("ethics_gate", {"command": {"resume": "approve"}})])
def test_a_replay_of_an_earlier_turn_asks_before_it_repeats_an_effect(desk, node, way):
    desk.say("Add a", desk.adding("a"))
    desk.resume("approve", "Added once.")
    desk.say("Thanks a lot", "Welcome.")
    [again] = asked(desk.run(checkpoint=desk.before(node)["checkpoint"], **way))["pending"]
    assert "already done" in again["reason"] and desk.lines == ["a"]
    state = desk.resume("approve", "Added twice.")
    assert (desk.lines, [kind for kind, _ in shown(state)]) == (["a", "a"], ["human", "ai", "tool", "ai"])
    desk.say("And now?", "Nothing.")
    assert "Added twice." in desk.prompt and "Added once." not in desk.prompt and "Thanks a lot" not in desk.prompt


def test_a_replay_after_the_effect_keeps_its_result(desk):
    desk.say("Add free", desk.adding("free"), "First wording.")
    state = desk.run("Second wording.", checkpoint=desk.before("replanning")["checkpoint"])
    assert (state["status"], state["answer"], desk.lines) == ("done", "Second wording.", ["free"])
    assert "exit_code" in desk.prompt and "First wording." not in desk.prompt


@pytest.mark.parametrize("node", ["metacognition", "execution", "replanning", "knowledge_extraction", None])
def test_an_edited_step_runs_wherever_the_plan_was_edited(desk, node):
    steps = [("one", "calculate", {"expression": "6 * 7"}), ("two", "calculate", {"expression": "${one.value} + 1"})]
    desk.say("Work it out", ScriptedModel.plan(*steps), "It is 43.")
    state = desk.before(node) if node else desk.client.threads.get_state(desk.thread)
    plan = state["values"]["plan"]
    plan["steps"][0]["args"] = {"expression": "100 * 7"}
    ended = desk.run("It is 701.", checkpoint=desk.edited(state, plan=plan))
    calls, first, second, answer = (content for _, content in shown(ended)[1:])
    assert calls[0] == {"expression": "100 * 7"} and "700" in first and "701" in second and answer == "It is 701."
    assert "The user changed the call" in desk.prompt and "701" in desk.prompt and "It is 43." not in desk.prompt


def test_an_edit_does_not_repeat_the_effects_beside_it_and_is_checked(desk):
    desk.say("Add both", desk.adding("free1", "free2"), "Added.")
    state = desk.before("replanning")
    plan = state["values"]["plan"]
    plan["steps"][1]["args"]["command"] = desk.command("free3")
    assert "already done" in asked(desk.run(checkpoint=desk.edited(state, plan=plan)))["pending"][0]["reason"]
    desk.resume("approve", "Added.")
    plan["steps"][1]["tool"] = "no_such_tool"
    desk.run("It cannot be done.", checkpoint=desk.edited(state, plan=plan))
    assert desk.lines == ["free1", "free2", "free3"] and "no_such_tool" in desk.prompt


@pytest.mark.parametrize("is_first", [True, False])
def test_an_edited_message_is_a_branch_of_its_own(desk, is_first):
    if not is_first:
        desk.say("Hello there", "Greetings.")
    desk.say("I live in Ghent. Add free", desk.adding("free"), "Added in Ghent.")
    start = next(one for one in desk.client.threads.get_history(desk.thread, limit=100) if one["next"] == ["__start__"])
    state = desk.say("I live in Lyon. Add free", desk.adding("free"), checkpoint=start["checkpoint"])
    assert "Lyon" in desk.prompt and "Added in" not in desk.prompt and "Ghent. Add" not in desk.prompt
    assert ("Greetings." in desk.prompt) != is_first
    assert "has already run" in asked(state)["pending"][0]["reason"] and desk.lines == ["free"]


def test_a_request_that_is_edited_in_a_checkpoint_starts_over(desk):
    desk.say("Capital of France?", "Paris.")
    state = desk.before("confidence_check")
    request = state["values"]["messages"][0] | {"content": "Capital of Italy?"}
    ended = desk.run("Rome.", checkpoint=desk.edited(state, messages=[request]))
    assert shown(ended) == [("human", "Capital of Italy?"), ("ai", "Rome.")] and "France" not in desk.prompt


def test_the_model_reads_an_earlier_answer_as_it_was_edited(desk):
    answer = desk.say("Name a colour", "Mauve.")["messages"][-1]
    desk.client.threads.update_state(desk.thread, {"messages": [answer | {"content": "Ochre."}]})
    desk.say("Again", "Ochre.")
    assert desk.prompt.count("Name a colour") == desk.prompt.count("Ochre.") == 1 and "Mauve." not in desk.prompt


@pytest.mark.parametrize("copy_goes_first", [True, False])
def test_a_copied_thread_goes_on_by_itself_and_repeats_nothing_unasked(desk, copy_goes_first):
    desk.say("Hello there", "Greetings.")
    desk.say("Add a", desk.adding("a"))
    threads = [desk.thread, desk.client.threads.copy(desk.thread)["thread_id"]]
    first, second = threads[::-1] if copy_goes_first else threads
    assert desk.resume("approve", "Added here.", thread=first)["status"] == "done"
    assert "already done" in asked(desk.resume("approve", thread=second))["pending"][0]["reason"]
    desk.resume("reject", "Left alone.", thread=second)
    desk.say("And now?", "Nothing.", thread=second)
    assert desk.lines == ["a"] and "Added here." not in desk.prompt
    assert [desk.prompt.count(text) for text in ("Greetings.", "Add a", "Left alone.")] == [1, 1, 1]


def test_a_new_message_ends_a_waiting_turn_and_the_model_is_told_what_ran(desk):
    [call] = desk.say("Add a", desk.adding("a"))["messages"][-1]["tool_calls"]
    filler = {"type": "tool", "tool_call_id": call["id"], "content": "Successfully handled tool call."}
    desk.run("Fine.", input={"messages": [filler, {"role": "user", "content": "Never mind"}]})
    assert "It has not run" in desk.prompt and "Successfully" not in desk.prompt and desk.lines == []


def test_clients_see_the_whole_conversation(desk):
    earlier = [{"role": role, "content": f"old {n}"} for n in range(15) for role in ("user", "assistant")]
    state = desk.run("Hello.", input={"messages": [*earlier, {"role": "user", "content": "Hi"}]})
    assert len(state["messages"]) == 32 and desk.prompt.count("old ") == 30


def test_images_and_files_reach_the_model(desk):
    Image.new("RGB", (4, 4), "red").save(picture := io.BytesIO(), "PNG")
    png, long = b64encode(picture.getvalue()).decode(), "".join(f"line {n}\n" for n in range(20_000))

    def file(name, media_type, content):
        return {
            "type": "file",
            "mimeType": media_type,
            "data": b64encode(content).decode(),
            "metadata": {"filename": name},
        }

    blocks = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png}"}},
        file("menu.txt", "text/plain", "Crème brûlée".encode("cp1252")),
        file("broken.pdf", "application/pdf", b"no PDF"),
        file("long.log", "text/plain", long.encode()),
    ]
    middle = CALLS(("read_result", {"result": "1/(attached)/4", "start": 100_000, "end": 100_100}))
    desk.say([{"type": "text", "text": "What are these?"}, *blocks], middle, "Four things.")
    assert png in desk.prompt and json.dumps("Crème brûlée")[1:-1] in desk.prompt
    assert "broken.pdf was not read" in desk.prompt and "line 10105" in desk.prompt and "line 15000" not in desk.prompt
    desk.say("And its colour?", "Red.")
    assert desk.prompt.count(png) == 1


def test_tokens_calls_and_progress_are_streamed(desk):
    token = "ghp_" + "a1" * 18
    desk.stub.replies += [
        CALLS(("calculate", {"expression": "6 * 7"})) | {"thought": "I will see."},
        f"It is {token} 42.",
    ]
    options = {
        "input": {"messages": [{"role": "user", "content": "6 * 7?"}]},
        "stream_mode": ["messages-tuple", "custom"],
    }
    parts = list(desk.client.runs.stream(desk.thread, "agent", **options))
    streamed = [part.data[0] for part in parts if part.event == "messages"]
    _, calls, result, answer = desk.client.threads.get_state(desk.thread)["values"]["messages"]
    chunks = {one["id"]: [m["content"] for m in streamed if m["id"] == one["id"]] for one in (calls, result, answer)}
    assert ["".join(texts) for texts in chunks.values()] == ["I will see.", result["content"], "It is [masked] 42."]
    assert len(chunks[answer["id"]]) > 2 and sum(map(len, chunks.values())) == len(streamed)
    assert [call["name"] for one in streamed for call in one.get("tool_calls", [])] == ["calculate"]
    assert [part.data["type"] for part in parts if part.event == "custom"] == ["plan", "step.status", "step.status"]


def test_an_assistant_chooses_its_model_instructions_and_mode(desk):
    context = {"model": "openai:other", "instructions": "Be terse.", "mode": "interactive", "auto": False}
    assistant = desk.client.assistants.create("agent", context=context)["assistant_id"]
    assert set(desk.client.assistants.get_schemas(assistant)["context_schema"]["properties"]) == set(context)
    desk.stub.replies += [CALLS(("calculate", {"expression": "6 * 7"})), "42."]
    state = desk.client.runs.wait(desk.thread, assistant, input={"messages": [{"role": "user", "content": "6 * 7?"}]})
    assert asked(state)["pending"][0]["rule"] == "review"
    desk.resume("approve")
    assert desk.stub.requests[-1]["model"] == "other" and "Be terse." in desk.prompt
    desk.say("Hi", "Hello.", config={"configurable": {"model": "openai:third"}})
    assert desk.stub.requests[-1]["model"] == "third"
