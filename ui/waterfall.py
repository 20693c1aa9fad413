"""Lays a turn's events out on one time axis."""

from dataclasses import dataclass
from typing import Any

from forethought import Event
from forethought.state.event import note_on
from forethought.text.display import one_line

# What a wait for a person takes of the axis at most, as a share of the time that was worked.
WAIT_SHARE = 0.05
_RESUMPTIONS = ("person.decision", "run.resumed")


@dataclass(frozen=True)
class Bar:
    event: Event
    name: str
    note: str
    kind: str
    depth: int
    failed: bool
    # Percentages of the axis.
    left: float
    width: float
    # The gate's decision that let this call run.
    permit: Event | None


@dataclass(frozen=True)
class Waterfall:
    bars: list[Bar]
    worked: float
    waited: float
    # The seconds of work done at each quarter of the axis.
    ticks: list[float]


def lay_out(events: list[Event]) -> Waterfall:
    """Children follow their parent. Waits are shortened, or an approval after lunch would flatten all the work."""
    permits = _permits(events)
    inside = {permit.id for permit in permits.values()}
    # A call's own event comes only at its end, so until then its start stands for it.
    latest = {(e.run_id, e.step_id): e.id for e in events if e.type in ("step.status", "tool.call")}
    shown = sorted(
        (e for e in events if _is_shown(e, latest.get((e.run_id, e.step_id))) and e.id not in inside),
        key=lambda event: event.at,
    )
    if not shown:
        return Waterfall([], 0, 0, [])
    waits: list[tuple[float, float]] = []
    end = start = shown[0].at
    for event in shown:
        if event.type in _RESUMPTIONS and event.at > end:
            waits.append((event.at, event.at - end))
        end = max(end, event.at + (event.seconds or 0))
    waited = sum(length for _, length in waits)
    worked = end - start - waited

    def place(moment: float) -> float:
        return moment - start - sum(max(0, length - worked * WAIT_SHARE) for at, length in waits if at <= moment)

    scale = 100 / max(place(end), 1e-6)
    ids = {event.id for event in shown}
    children: dict[str | None, list[Event]] = {}
    for event in shown:
        children.setdefault(event.parent_id if event.parent_id in ids else None, []).append(event)

    def under(parent: str | None, depth: int) -> list[Bar]:
        bars = []
        for event in children.get(parent, []):
            left, width = place(event.at) * scale, (event.seconds or 0) * scale
            name, note = _words(event)
            kind, failed = event.type.partition(".")[0], _failed(event.data)
            bars.append(Bar(event, name, note, kind, depth, failed, left, width, permits.get(event.id)))
            bars += under(event.id, depth + 1)
        return bars

    def worked_at(spot: float) -> float:
        gaps = [(place(at), min(length, worked * WAIT_SHARE)) for at, length in waits]
        return max(0, spot - sum(min(width, max(0, spot - (right - width))) for right, width in gaps))

    return Waterfall(under(None, 0), worked, waited, [worked_at(place(end) * part / 4) for part in range(5)])


def _permits(events: list[Event]) -> dict[str, Event]:
    """By the call's id. They are shown inside their calls, or a long plan's would bury the work."""
    allowed: dict[tuple[str, str | None], Event] = {}
    permits = {}
    for event in events:
        if event.type == "gate.decision" and event.data["action"] == "allow":
            allowed[event.run_id, event.step_id] = event
        elif event.type == "tool.call" and (event.run_id, event.step_id) in allowed:
            permits[event.id] = allowed.pop((event.run_id, event.step_id))
    return permits


def _is_shown(event: Event, latest: str | None) -> bool:
    # A tool's call says all that its step's going from running to done does.
    status = event.data["status"] if event.type == "step.status" else ""
    return status not in ("pending", "running", "done") or (status == "running" and event.id == latest)


def _failed(data: dict[str, Any]) -> bool:
    return bool(data.get("error") or data.get("halt") or data.get("action") in ("deny", "block", "reject"))


def _words(event: Event) -> tuple[str, str]:
    data, step = event.data, event.step_id or ""
    match event.type:
        case "node":
            return data["name"], ""
        case "model.call":
            tokens = f"{data.get('input_tokens', 0):,} → {data.get('output_tokens', 0):,} tokens"
            cached = f", {data['cache_read_tokens']:,} from the cache" if data.get("cache_read_tokens") else ""
            return f"model: {data['purpose']}", tokens + cached
        case "tool.call":
            return step, data["tool"]
        case "gate.decision":
            return f"gate: {data['action']}", step
        case "person.decision":
            return f"you: {data['action']}", step
        case "step.status":
            return step, data["status"].replace("_", " ")
        case "plan":
            return "plan", one_line(", ".join(step["id"] for step in data["steps"]), 60)
    return event.type.replace(".", " "), one_line(note_on(event)) or step or str(data.get("status", ""))
