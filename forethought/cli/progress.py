"""Shows a run as it goes: a live plan tree and the draft answer on a terminal, and plain lines elsewhere."""

import sys
from typing import Any, Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text
from rich.tree import Tree

from forethought.cli.output import one_line, say
from forethought.display import printable
from forethought.state.event import Event
from forethought.state.run import Result

_LOOKS = {
    "pending": ("○", "dim"),
    "running": ("◐", "cyan"),
    "done": ("✓", "green"),
    "failed": ("✗", "red"),
    "skipped": ("-", "dim"),
    "waiting": ("?", "yellow"),
    "denied": ("⊘", "red"),
    "in_doubt": ("!", "yellow"),
}


class Progress:
    def __init__(self, so_far: Result | None = None) -> None:
        self._goal = so_far.plan.goal if so_far else ""
        self._steps: dict[str, dict[str, Any]] = {s.id: s.model_dump() for s in so_far.plan.steps} if so_far else {}
        self._draft = ""
        self._working = True
        self._spinner = Spinner("dots")
        self._live = None
        if sys.stderr.isatty():
            self._live = Live(console=Console(stderr=True), get_renderable=self._render, redirect_stdout=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._working = False
        if self._live:
            self._live.stop()

    def __call__(self, event: Event) -> None:
        data = event.data
        if event.type == "plan":
            self._goal = data["goal"]
            kept = {name: step for name, step in self._steps.items() if step["round"] != event.round}
            self._steps = kept | {s["id"]: {**s, "status": "pending", "round": event.round} for s in data["steps"]}
            self._draft = ""
        elif event.type == "step.status" and (name := str(event.step_id).removesuffix("/fallback")) in self._steps:
            self._steps[name] |= data
            if not self._live and data["status"] not in ("running", "pending"):
                say(
                    f"{event.step_id}: {data['status']}"
                    + (f": {one_line(data['error'], 200)}" if data["error"] else "")
                )
        elif event.type == "draft":
            self._draft = data["text"]
        # Until there is something to draw, the terminal is left to the model's set-up and its progress bars.
        if self._live and not self._live.is_started and event.type in ("plan", "step.status", "draft"):
            self._live.start()

    def _render(self) -> RenderableType:
        tree = Tree(Text(one_line(self._goal), "bold"))
        phases: dict[str, Tree] = {}
        for step in list(self._steps.values()):
            phase = step["phase"] or (f"round {step['round']}" if step["round"] > 1 else "")
            if phase and phase not in phases:
                phases[phase] = tree.add(Text(one_line(phase), "italic"))
            sign, style = _LOOKS[step["status"]]
            label = Text.assemble(
                (f"{sign} {step['id']}", style), f"  {step['tool']} ", (one_line(step["args"], 70), "dim")
            )
            if step.get("error"):
                label.append(f"\n{one_line(step['error'], 200)}", style)
            phases.get(phase, tree).add(label)
        if not self._working:
            return tree
        return Group(tree, Text(printable(self._draft), "dim") if self._draft else self._spinner)
