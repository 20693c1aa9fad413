"""Runs, model calls and tool calls as spans, by OpenTelemetry's conventions for generative AI.

Ids come from the journal's, so a run that goes on in another process stays in one trace.
"""

import hashlib
import os
import sys
import threading
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind, StatusCode, TraceFlags, set_span_in_context

from forethought.state.event import Event
from forethought.state.references import as_text
from forethought.state.run import Run

_PROVIDERS = {"azure_openai": "azure.ai.openai", "google_genai": "gcp.gemini", "bedrock_converse": "aws.bedrock"}
_TOKENS = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
    "cost": "forethought.cost",
}


@dataclass(frozen=True)
class _Span:
    name: str
    id: str
    parent: str | None
    start: float
    attributes: dict[str, Any]
    # What was said, which is sent only on request.
    content: dict[str, Any]
    error: str | None
    kind: SpanKind = SpanKind.INTERNAL


class _GivenIds(IdGenerator, threading.local):
    trace = span = 0

    def generate_trace_id(self) -> int:
        return self.trace

    def generate_span_id(self) -> int:
        return self.span


class SpanSender:
    def __init__(self) -> None:
        self._ids = _GivenIds()
        resource = Resource.create({"service.name": "forethought"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, id_generator=self._ids)
        for name in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").lower().replace(",", " ").split():
            if name != "none":
                self._provider.add_span_processor(BatchSpanProcessor(_exporter(name)))
        capture = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
        self._sends_content = capture.lower() in ("true", "span_only", "span_and_event")

    def send(self, run: Run, event: Event) -> None:
        if (span := _span_of(run, event)) is None:
            return
        trace = _number(run.recipe.parent.root_id if run.recipe.parent else run.id, 16)
        # A trace's root ends last, and the sampler must treat the rest as it will treat that.
        if self._provider.sampler.should_sample(Context(), trace, span.name).decision is not Decision.RECORD_AND_SAMPLE:
            return
        self._ids.trace, self._ids.span, above = trace, _number(span.id, 8), Context()
        if span.parent:
            parent = SpanContext(trace, _number(span.parent, 8), False, TraceFlags(TraceFlags.SAMPLED))
            above = set_span_in_context(NonRecordingSpan(parent), above)
        attributes = span.attributes | {"gen_ai.conversation.id": run.thread_id, "forethought.run_id": run.id}
        if self._sends_content:
            attributes |= {name: as_text(value) for name, value in span.content.items() if value is not None}
        tracer = self._provider.get_tracer("forethought")
        started = tracer.start_span(span.name, above, span.kind, attributes, start_time=int(span.start * 1e9))
        if span.error is not None:
            started.set_attribute("error.type", run.halt.kind if run.halt and span.id == run.id else "_OTHER")
            started.set_status(StatusCode.ERROR, span.error)
        started.end(int((event.at + (event.seconds or 0)) * 1e9))


def _exporter(name: str) -> SpanExporter:
    if name == "console":
        # Standard output has the answer.
        return ConsoleSpanExporter(out=sys.stderr)
    variables = (os.environ.get(f"OTEL_EXPORTER_OTLP_{which}PROTOCOL") for which in ("TRACES_", ""))
    protocol = next(filter(None, variables), "http/protobuf")
    if name != "otlp" or protocol not in ("http/protobuf", "grpc"):
        raise ValueError(f"The exporters are console, and otlp over http/protobuf or grpc: not {name} over {protocol}.")
    package = import_module(f"opentelemetry.exporter.otlp.proto.{protocol.partition('/')[0]}.trace_exporter")
    exporter: SpanExporter = package.OTLPSpanExporter()
    return exporter


def _span_of(run: Run, event: Event) -> _Span | None:
    data = event.data
    if event.type == "run.ended":
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "forethought"}
        attributes |= {"forethought.status": data["status"], **_usage(run.usage.model_dump())}
        error = (run.halt.message if run.halt else "") if data["status"] == "failed" else None
        content = {"gen_ai.output.messages": _reply(data.get("answer"))}
        return _Span("invoke_agent forethought", run.id, event.parent_id, run.started_at, attributes, content, error)
    if event.type == "model.call":
        provider, _, model = data["model"].partition(":")
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": _PROVIDERS.get(provider, provider)}
        attributes |= {
            "gen_ai.request.model": model or provider,
            "forethought.purpose": data["purpose"],
            **_usage(data),
        }
        prompt = [
            _message("user" if one["role"] == "note" else one["role"], one["text"]) for one in data.get("prompt", [])
        ]
        content = {"gen_ai.input.messages": prompt or None, "gen_ai.output.messages": _reply(data.get("reply"))}
        # Any other call's parent is a node, which has no span.
        parent = event.parent_id if data["purpose"] == "think" else run.id
        name = f"chat {model or provider}"
        return _Span(name, event.id, parent, event.at, attributes, content, data["error"], SpanKind.CLIENT)
    if event.type == "tool.call":
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": data["tool"]}
        attributes |= {"gen_ai.tool.call.id": event.step_id or ""}
        content = {"gen_ai.tool.call.arguments": data.get("args"), "gen_ai.tool.call.result": data.get("result")}
        return _Span(f"execute_tool {data['tool']}", event.id, run.id, event.at, attributes, content, data.get("error"))
    return None


def _usage(counts: dict[str, Any]) -> dict[str, Any]:
    return {attribute: counts[name] for name, attribute in _TOKENS.items() if counts.get(name) is not None}


def _message(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def _reply(text: str | None) -> list[dict[str, Any]] | None:
    return [_message("assistant", text) | {"finish_reason": "stop"}] if text else None


def _number(id: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(id.encode()).digest()[:size])
