"""What reaches a stand-in for LangSmith. Its client keeps settings for good, so each run has a process of its own."""

import json
import os
import subprocess
import sys
import uuid
from urllib.parse import urlsplit

import pytest

from forethought import ScriptedModel
from tests.models.stub import Stub, _Handler

RECORD = {"id": str(uuid.UUID(int=1)), "name": "n", "created_at": "2026-01-01T00:00:00Z"}
RECORD |= {"start_time": RECORD["created_at"], "tenant_id": RECORD["id"], "reference_dataset_id": RECORD["id"]}


class LangSmith(_Handler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = urlsplit(self.path).path
        self.server.stub.requests.append((f"{self.command} {path}", body))
        listing = self.command == "GET" and path in ("/datasets", "/examples")
        self._send(200, [] if listing else [RECORD] if path == "/examples/bulk" else RECORD)

    do_POST = do_PATCH = do_GET


@pytest.fixture
def sent(workspace):
    def run(*options):
        (workspace / "cases.csv").write_text("request,expected\nSky?,blue\nGrass?,green\n")
        service = Stub()
        service._server.RequestHandlerClass = LangSmith
        with service, Stub(["blue", "grey"]) as model:
            variables = {"FORETHOUGHT_MODEL": "openai:stub", "OPENAI_BASE_URL": model.url, "LANGSMITH_TRACING": "true"}
            variables |= {"LANGSMITH_ENDPOINT": service.url.removesuffix("/v1"), "LANGSMITH_API_KEY": "key"}
            command = [sys.executable, "-m", "forethought", "eval", "cases.csv", "--agent", "create_agent", "--json"]
            done = subprocess.run([*command, *options], cwd=workspace, env=os.environ | variables, capture_output=True)
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["done"]["count"] == 1
        return service.requests

    return run


def test_offline_sends_nothing_even_with_tracing_switched_on(sent):
    assert sent() == []


def test_upload_sends_the_cases_the_traces_and_the_scores(sent):
    requests = sent("--upload")

    def bodies(*routes):
        return b"".join(body for line, body in requests if any(route in line for route in routes))

    assert b"Grass?" in bodies("examples")
    assert b'"run_type":"llm"' in bodies("/runs").replace(b" ", b"")
    assert b'"key":"done"' in bodies("/runs", "/feedback").replace(b" ", b"")


@pytest.mark.parametrize("tracing", ["true", ""])
def test_a_run_is_traced_only_when_the_variables_say_so(workspace, tracing):
    service = Stub()
    service._server.RequestHandlerClass = LangSmith
    with service, Stub([ScriptedModel.plan(("sum", "calculate", {"expression": "6 * 7"})), "42"]) as model:
        variables = {"FORETHOUGHT_MODEL": "openai:stub", "OPENAI_BASE_URL": model.url, "LANGSMITH_TRACING": tracing}
        variables |= {"LANGSMITH_ENDPOINT": service.url.removesuffix("/v1"), "LANGSMITH_API_KEY": "key"}
        command = [sys.executable, "-m", "forethought", "run", "Six times seven?"]
        subprocess.run(command, cwd=workspace, env=os.environ | variables, check=True, capture_output=True)
    traces = b"".join(body for _, body in service.requests).replace(b" ", b"")
    names = [b'"name":"metacognition"', b'"name":"calculate"', b'"run_type":"llm"']
    assert [name in traces for name in names] == [bool(tracing)] * 3
    assert bool(service.requests) == bool(tracing)
