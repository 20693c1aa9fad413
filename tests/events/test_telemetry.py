"""Spans, as a collector gets them from the real exporter."""

import subprocess
import sys

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from forethought import ScriptedModel
from tests.execution.processes import Command
from tests.models.stub import Stub

SECRET = "a-password-of-mine"


def attributes(holder):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in holder.attributes}


def test_a_run_that_goes_on_in_another_process_is_one_trace(workspace, service, monkeypatch):
    collector = service(lambda request: (200, b""))
    (workspace / "a.txt").write_text(f"It is {SECRET}.")
    steps = [
        ("read", "read_file", {"path": "a.txt"}),
        ("sum", "think", {"task": "Sum it up.", "data": "${read.text}"}),
        ("fail", "shell", {"command": "cat a.txt >&2; exit 1"}),
    ]
    with Stub([ScriptedModel.plan(*steps), "A password.", "It failed."]) as stub:
        variables = {"OPENAI_BASE_URL": stub.url, "FORETHOUGHT_MODEL": "openai:stub", "DB_PASSWORD": SECRET}
        variables |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "FORETHOUGHT_MEMORY__ENABLED": "false"}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        # Real processes, since the last spans are sent as one exits.
        for arguments, with_content in (
            (["run", "Look at it", "--thread", "t"], "true"),
            (["resume", "t", "--approve"], ""),
        ):
            monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", with_content)
            subprocess.run([sys.executable, "-m", "forethought", *arguments], cwd=workspace, capture_output=True)

    sent = [
        one
        for request in collector.requests
        for one in ExportTraceServiceRequest.FromString(request.body).resource_spans
    ]
    spans = [span for one in sent for scope in one.scope_spans for span in scope.spans]
    names, root = {span.span_id: span.name for span in spans}, "invoke_agent forethought"
    assert sorted((span.name, names.get(span.parent_span_id, "")) for span in spans) == [
        ("chat stub", "execute_tool think"),
        *[("chat stub", root)] * 2,
        *[(f"execute_tool {name}", root) for name in ("read_file", "shell", "think")],
        (root, ""),
    ]
    assert len({span.trace_id for span in spans}) == 1 and attributes(sent[0].resource)["service.name"] == "forethought"
    by_name = {span.name: span for span in spans}
    chat, run = attributes(by_name["chat stub"]), attributes(by_name[root])
    assert (chat["gen_ai.provider.name"], chat["gen_ai.usage.input_tokens"], chat["gen_ai.conversation.id"]) == (
        "openai",
        100,
        "t",
    )
    assert run["gen_ai.usage.output_tokens"] == 30 and "error.type" in attributes(by_name["execute_tool shell"])
    everything = b"".join(request.body for request in collector.requests)
    assert SECRET.encode() not in everything and b"It is [masked]" in everything and b"It failed." not in everything


def test_a_wrong_variable_stops_no_run_and_is_named(workspace, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "zipkin")
    (workspace / "plan.yaml").write_text("steps: [{id: a, tool: calculate, args: {expression: 6 * 7}}]")
    done = Command(workspace, "run", "--plan", "plan.yaml", cwd=workspace).wait()
    assert "42" in done.stdout and done.stderr.count("not zipkin") == 1
