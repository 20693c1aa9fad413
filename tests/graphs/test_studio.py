import pytest

from forethought import Agent, InputError, ScriptedModel
from tests.evals.test_langsmith import LangSmith
from tests.execution.kit import until
from tests.graphs.server import serving
from tests.models.stub import Stub


@pytest.fixture
def traces():
    service = Stub()
    service._server.RequestHandlerClass = LangSmith
    with service:
        yield service


@pytest.fixture
def studio(workspace, traces):
    tracing = {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": traces.url.removesuffix("/v1")}
    with serving("forethought studio", workspace, tracing) as served:
        yield served


async def test_what_it_traces_is_masked(studio, traces):
    (client, stub), token = studio, "ghp_" + "a1" * 18
    stub.replies = [f"Your token is {token}."]
    client.runs.wait(None, "agent", input={"messages": [{"role": "user", "content": f"Is {token} mine?"}]})

    def sent():
        return b"".join(body for _, body in traces.requests).decode()

    await until(lambda: "knowledge_extraction" in sent())
    assert "Is [masked" in sent() and "Your token is [masked" in sent() and token not in sent()


async def test_studio_draws_the_graph_chats_and_answers_an_interrupt(studio, workspace):
    client, stub = studio
    edges = client.assistants.get_graph("agent")["edges"]
    conditional = {(edge["source"], edge["target"]) for edge in edges if edge.get("conditional")}
    assert {("metacognition", "replanning"), ("execution", "ethics_gate"), ("screening", "__end__")} <= conditional
    [assistant] = client.assistants.search(graph_id="agent")
    assert "messages" in client.assistants.get_schemas(assistant["assistant_id"])["input_schema"]["properties"]

    (workspace / "AGENTS.md").write_text("Be brief.")
    (workspace / "sales.csv").write_text("amount\n40\n2\n")
    steps = [
        ("sum", "query_table", {"path": "sales.csv", "sql": "SELECT sum(amount) AS total FROM data"}),
        ("save", "shell", {"command": "echo ${sum.rows[0].total} >> total.txt"}),
    ]
    stub.replies += [ScriptedModel.plan(*steps), "Saved.", ScriptedModel.answer("You're welcome.")]
    thread = client.threads.create()["thread_id"]

    def say(text):
        return client.runs.wait(thread, "agent", input={"messages": [{"role": "user", "content": text}]})

    [asked] = say("Save the total of the sales")["__interrupt__"]
    assert [pending["step"] for pending in asked["value"]["pending"]] == ["save"]
    with pytest.raises(InputError, match="started in Studio"):
        await Agent(workspace=workspace).resume(thread)

    [asked_again] = client.runs.wait(thread, "agent", command={"resume": "perhaps"})["__interrupt__"]
    assert "approve" in asked_again["value"]["error"]
    assert not (workspace / "total.txt").exists()

    assert client.runs.wait(thread, "agent", command={"resume": "approve"})["status"] == "done"
    assert (workspace / "total.txt").read_text() == "42\n"
    said = [message["content"] for message in say("Thanks")["messages"]]
    assert [said[0], *said[4:]] == ["Save the total of the sales", "Saved.", "Thanks", "You're welcome."]
    assert [turn.status for turn in await Agent(workspace=workspace).history(thread)] == ["done", "done"]
