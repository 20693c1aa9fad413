"""Prometheus metrics. They name no member."""

import time
from collections.abc import Iterator
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forethought.team import Team


class Metrics(Collector):
    def __init__(self, team: Team) -> None:
        self._pending = team.pending
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self.replies = Histogram(
            "forethought_http_reply_seconds",
            "Time until a reply of this process began.",
            ["method", "route", "status"],
            registry=self._registry,
        )

    def text(self) -> bytes:
        """It blocks."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        runs = GaugeMetricFamily("forethought_runs", "The stored runs of the whole team.", labels=["status"])
        for status, count in self._pending.runs_by_status().items():
            runs.add_metric([status], count)
        yield runs
        queued = len(self._pending.unattended_runs())
        yield GaugeMetricFamily("forethought_runs_queued", "Runs that wait for a worker.", queued)
        yield GaugeMetricFamily("forethought_workers", "Workers that are alive.", self._pending.workers_alive())


def timed(app: ASGIApp, metrics: Metrics) -> ASGIApp:
    async def timing(scope: Scope, receive: Receive, send: Send) -> None:
        started = time.monotonic()

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Only what we have named, so that callers cannot add series.
                method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
                route = getattr(scope.get("route"), "name", "none")
                metrics.replies.labels(method, route, message["status"]).observe(time.monotonic() - started)
            await send(message)

        await app(scope, receive, noting)

    return timing
