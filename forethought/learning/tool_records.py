"""Each tool's calls across threads: its record, its anomalies, its results' fields and its best defaults."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from math import log
from random import Random
from statistics import median
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select

from forethought.learning.bandit import choose, less_cost, worth
from forethought.state.ledger import Entry
from forethought.state.references import as_text
from forethought.state.run import Run
from forethought.state.shapes import Schema, fields_of, items_of, paths_in, shape_of
from forethought.storage.columns import count_of
from forethought.storage.database import Database
from forethought.storage.tables import feedback, outcomes, result_shapes, tool_calls
from forethought.tools.base import RecentCalls, Tool

MOST_TUNED_CALLS = 500
NOTICEABLE_SECONDS = 1
RECENT_CALLS = 20
ERROR_RATE = 0.25
# Fewer errors than this may be one bad request.
FEWEST_ERRORS = 4
FEWEST_SAMPLES = 10
BASELINE_SAMPLES = 100
# In robust standard deviations of the logarithm, and as a multiple of the median.
FAR = 4.5
TIMES = 3
MOST_FIELDS = 40

_calls = tool_calls.c
_LATEST = (
    select(_calls.succeeded, _calls.seconds)
    .where(_calls.user == bindparam("user"), _calls.tool == bindparam("tool"))
    .order_by(_calls.id.desc())
    .limit(BASELINE_SAMPLES)
)


class ToolRecord(BaseModel):
    tool: str
    calls: int
    successes: int
    # Of its latest 100 calls.
    median_seconds: float
    # Whether too many of its recent calls have failed.
    is_failing: bool
    # For each tunable parameter, the value with the best mean reward.
    defaults: dict[str, Any]


class ToolRecords:
    """Its methods block."""

    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user

    def all(self) -> list[ToolRecord]:
        counts = select(_calls.tool, func.count(), count_of(_calls.succeeded)).filter_by(user=self._user)
        with self._database.read() as connection:
            return [
                ToolRecord(
                    tool=tool,
                    calls=calls,
                    successes=successes,
                    median_seconds=median(call.seconds for call in latest),
                    is_failing=errs_too_often([call.succeeded for call in latest]),
                    defaults={name: _best(past) for name, past in self._rewards(connection, tool).items()},
                )
                for tool, calls, successes in connection.execute(counts.group_by(_calls.tool)).all()
                if (latest := self._latest(connection, tool))
            ]

    def recent_calls(self, tools: Iterable[str]) -> dict[str, RecentCalls]:
        with self._database.read() as connection:
            recent = {tool: self._latest(connection, tool)[-RECENT_CALLS:] for tool in tools}
        return {
            tool: RecentCalls(len(calls), sum(call.succeeded for call in calls), median(call.seconds for call in calls))
            for tool, calls in recent.items()
            if calls
        }

    def failure_rates(self) -> dict[str, float]:
        """Each starts with a call that worked, so that one failure does not bury a tool."""
        counts = select(_calls.tool, func.count(), count_of(~_calls.succeeded)).filter_by(user=self._user)
        with self._database.read() as connection:
            return {
                tool: failed / (calls + 1) for tool, calls, failed in connection.execute(counts.group_by(_calls.tool))
            }

    def add(self, connection: Connection, run: Run, entries: Iterable[Entry], tools: Mapping[str, Tool]) -> None:
        place = {"user": self._user, "thread_id": run.thread_id, "run_id": run.id}
        if rows := [{**place, **_figures(entry, tools[entry.tool])} for entry in _calls_in(entries)]:
            connection.execute(insert(tool_calls), rows)

    def anomalies(self, connection: Connection, entries: Iterable[Entry]) -> Iterator[dict[str, Any]]:
        """What is unusual in calls that are not on record yet. An error rate is told as it crosses the line."""
        for tool, group in groupby(sorted(_calls_in(entries), key=lambda entry: entry.tool), lambda entry: entry.tool):
            new, past = list(group), self._latest(connection, tool)
            before = [call.succeeded for call in past]
            after = [*before, *(entry.status == "done" for entry in new)][-RECENT_CALLS:]
            if errs_too_often(after) and not errs_too_often(before):
                message = f"{tool} failed in {len(after) - sum(after)} of its last {len(after)} calls."
                yield {"kind": "errors", "subject": tool, "message": message}
            slowest, times = max(map(_seconds, new)), [call.seconds for call in past if call.succeeded]
            if (usual := usual_if_far_above(slowest, times, NOTICEABLE_SECONDS)) is not None:
                message = f"{tool} took {slowest:.1f} s, and usually takes {usual:.2f} s."
                yield {"kind": "latency", "subject": tool, "message": message}

    def defaults(self, tool: Tool, chance: Random) -> dict[str, Any]:
        with self._database.read() as connection:
            rewards = self._rewards(connection, tool.name)
        return {
            name: values[choose([[r for tried, r in rewards.get(name, []) if tried == one] for one in values], chance)]
            for name, values in tool.tunable.items()
        }

    def reset(self, tool: str) -> bool:
        with self._database.write() as connection:
            return bool(connection.execute(delete(tool_calls).filter_by(user=self._user, tool=tool)).rowcount)

    def _latest(self, connection: Connection, tool: str) -> list[Row[Any]]:
        return list(reversed(connection.execute(_LATEST, {"user": self._user, "tool": tool}).all()))

    def _rewards(self, connection: Connection, tool: str) -> dict[str, list[tuple[Any, float]]]:
        """A value is rewarded if its call worked and its run went well, and a little more if the call was quick."""
        query = (
            select(tool_calls, outcomes.c.succeeded.label("run_succeeded"), feedback.c.rating, feedback.c.correction)
            .join_from(tool_calls, outcomes, outcomes.c.run_id == _calls.run_id)
            .outerjoin(feedback, feedback.c.run_id == _calls.run_id)
            .where(_calls.user == self._user, _calls.tool == tool)
            .order_by(_calls.id.desc())
            .limit(MOST_TUNED_CALLS)
        )
        rows = [row for row in connection.execute(query) if row.tuned]
        worths = [row.succeeded * worth(row.run_succeeded, row.rating, row.correction) for row in rows]
        rewards: dict[str, list[tuple[Any, float]]] = {}
        for row, reward in zip(rows, less_cost(worths, [row.seconds for row in rows]), strict=True):
            for name, value in row.tuned.items():
                rewards.setdefault(name, []).append((value, reward))
        return rewards


def _calls_in(entries: Iterable[Entry]) -> list[Entry]:
    made = [e for e in entries if e.effect and e.started_at and e.status in ("done", "failed", "in_doubt")]
    return sorted(made, key=lambda entry: entry.started_at or 0)


def _seconds(entry: Entry) -> float:
    return max((entry.ended_at or 0) - (entry.started_at or 0), 0)


def _figures(entry: Entry, tool: Tool) -> dict[str, Any]:
    tuned = {name: entry.args[name] for name, values in tool.tunable.items() if entry.args.get(name, ...) in values}
    return {"tool": entry.tool, "succeeded": entry.status == "done", "seconds": _seconds(entry), "tuned": tuned}


def _best(past: list[tuple[Any, float]]) -> Any:
    def expected(value: Any) -> float:
        rewards = [reward for tried, reward in past if tried == value]
        return (1 + sum(rewards)) / (2 + len(rewards))

    return max({as_text(value): value for value, _ in past}.values(), key=expected)


def errs_too_often(successes: Sequence[bool]) -> bool:
    """The calls are oldest first."""
    recent = successes[-RECENT_CALLS:]
    errors = len(recent) - sum(recent)
    return errors >= FEWEST_ERRORS and errors > ERROR_RATE * len(recent)


def usual_if_far_above(value: float, past: Sequence[float], least_excess: float) -> float | None:
    """The median of `past`, if the value is far above it. A median is not moved by the faults that it is to find."""
    if len(past) < FEWEST_SAMPLES or value < (usual := median(past)) + least_excess or value < TIMES * usual:
        return None
    logs = [log(max(one, 1e-6)) for one in past]
    middle = median(logs)
    spread = 1.4826 * median(abs(one - middle) for one in logs)
    return usual if log(value) - middle > FAR * spread else None


def store_shapes(connection: Connection, user: str, entries: Iterable[Entry], tools: Mapping[str, Tool]) -> None:
    done = [entry for entry in entries if entry.status == "done" and entry.effect]
    seen = {entry.tool: shape_of(entry.result) for entry in done if not _is_described(tools[entry.tool])}
    for name, shape in seen.items():
        if _is_record(shape):
            key = {"user": user, "tool": tools[name].version}
            connection.execute(delete(result_shapes).filter_by(**key))
            connection.execute(insert(result_shapes), {**key, "shape": shape})


def known_shapes(database: Database, user: str, tools: Mapping[str, Tool]) -> dict[str, Schema]:
    """Each tool's result schema: the declared one, or else the shape of its last result."""
    shapes = {name: tool.result_schema for name, tool in tools.items() if tool.result_schema}
    if undescribed := {tool.version: name for name, tool in tools.items() if not _is_described(tool)}:
        query = select(result_shapes).where(result_shapes.c.user == user, result_shapes.c.tool.in_(undescribed))
        with database.read() as connection:
            shapes |= {undescribed[row.tool]: row.shape for row in connection.execute(query)}
    return shapes


def _is_described(tool: Tool) -> bool:
    return tool.builtin or bool(fields_of(tool.result_schema) or fields_of(items_of(tool.result_schema)))


def _is_record(shape: Schema) -> bool:
    """These names reach later prompts unmarked, so they must look like field names and not like sentences."""
    names = [str(path[-1]) for path in paths_in(shape)]
    plain = all(name.isidentifier() and len(name) <= 30 for name in names)
    return 0 < len(names) <= MOST_FIELDS and plain and names != ["error"]
