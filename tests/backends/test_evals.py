from forethought import ScriptedModel
from forethought.memory import search
from tests.evals.conftest import evaluate  # noqa: F401
from tests.models.stub import Stub


def test_an_eval_reaches_none_of_the_user_s_servers(request, workspace, service, monkeypatch):
    server = service()
    address = server.url.removeprefix("http://")
    monkeypatch.setenv("FORETHOUGHT_DATABASE_URL", f"postgresql://{address}/mine")
    monkeypatch.setenv("FORETHOUGHT_REDIS_URL", f"redis://{address}")
    monkeypatch.setenv("FORETHOUGHT_MEMORY__VECTORS_URL", f"chroma+http://{address}")
    monkeypatch.setenv("FORETHOUGHT_BROKERS", f'{{"bus": {{"kind": "redis_pubsub", "url": "redis://{address}"}}}}')
    connections, indexes, index = [], [], search.Index
    server.verify_request = lambda socket, client: connections.append(client)
    monkeypatch.setattr(search, "Index", lambda *fields: indexes.append(index(*fields)) or indexes[-1])
    (workspace / "cases.csv").write_text("request,expected\nHello,hello\n")
    with Stub([ScriptedModel.answer("Hello.")]) as stub:
        assert request.getfixturevalue("evaluate")("cases.csv", "--threshold", 1, stub=stub).status == 0
    assert connections == [] and {one.remote for one in indexes} == {None}
