"""Draws events as a tree."""

from itertools import groupby

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from forethought.state.event import Event, note_on
from forethought.text.display import one_line


def draw_trace(events: list[Event]) -> None:
    """A sub-task's events follow its parent's, and hang from the step that started it."""
    console, own_run = Console(), ""

    def turn_of(event: Event) -> str:
        nonlocal own_run
        own_run = event.run_id if event.thread_id == events[0].thread_id else own_run
        return own_run

    for _, group in groupby(events, key=turn_of):
        # A `tool.call` says all that a step's going from running to done does.
        run = [e for e in group if e.type != "step.status" or e.data["status"] not in ("running", "done", "pending")]
        start = next((event.data for event in run if event.type == "run.started"), {"turn": "?", "request": ""})
        root = Tree(Text(f"Turn {start['turn']}: {one_line(start['request'])}", "bold"))
        branches: dict[str | None, Tree] = {}
        for event in sorted(run, key=lambda event: event.at):
            if event.type != "run.started":
                label = Text(label_of(event))
                label.append("" if event.seconds is None else f"  {event.seconds:.2f} s", "dim")
                branches[event.id] = branches.get(event.parent_id, root).add(label)
        console.print(root)


def label_of(event: Event) -> str:
    data, step = event.data, event.step_id
    match event.type:
        case "node":
            decided = {key: value for key, value in data.items() if key != "name"}
            return f"{data['name']} {one_line(decided, 200) if decided else ''}".strip()
        case "model.call":
            tokens = f"{data.get('input_tokens', 0)} in, {data.get('output_tokens', 0)} out"
            tokens += f", {data['cache_read_tokens']} from the cache" if data.get("cache_read_tokens") else ""
            profile = f" ({data['profile']} profile, {data['format']})" if "profile" in data else ""
            head = f"model {data['model']}: {data['purpose']} v{data['version']}, {tokens}{profile}"
            return f"{head}\n{one_line(data.get('error') or data.get('reply', ''), 400)}"
        case "tool.call":
            outcome = f"failed: {one_line(data['error'])}" if "error" in data else f"→ {one_line(data.get('result'))}"
            return f"{step}: {data['tool']} {one_line(data.get('args', ''))} {outcome}"
        case "gate.decision":
            return f"{step}: {data['action']} by the rule {one_line(data['rule'])}"
        case "plan":
            return "plan: " + one_line(", ".join(f"{step['id']} ({step['tool']})" for step in data["steps"]), 400)
        case "step.status":
            return f"{step}: {data['status']} {one_line(data['error'] or '')}".strip()
    if note := note_on(event):
        return one_line(note, 600)
    return " ".join(filter(None, [event.type, step, one_line(data, 200) if data else ""]))
