"""Shows a run as it goes: a live plan tree and the draft answer on a terminal, and plain lines elsewhere."""

import asyncio
import sys
from dataclasses import dataclass, field
from typing import Any, Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text
from rich.tree import Tree

from forethought.cli.output import say
from forethought.state.event import Event, progress_text
from forethought.state.ledger import INSIDE, step_of
from forethought.state.run import Result, StepResult
from forethought.text.display import one_line, printable

LIVE_STEPS = 8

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


@dataclass
class _Run:
    """A thread's steps by id, and its sub-tasks by the step that each runs for."""

    steps: dict[str, dict[str, Any]] = field(default_factory=dict)
    # What its steps' ids are shown after.
    prefix: str = ""
    children: list[tuple[str, "_Run"]] = field(default_factory=list)


class Progress:
    def __init__(self, so_far: Result | None = None) -> None:
        self.thread = so_far.thread_id if so_far else None
        self._goal = so_far.plan.goal if so_far else ""
        self._runs: dict[str, _Run] = {}
        if so_far:
            self._restore(self._runs.setdefault(so_far.thread_id, _Run()), so_far.plan.steps)
        self._draft = ""
        self._typed = ""
        self.has_begun = asyncio.Event()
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
        data, run = event.data, self._runs.setdefault(event.thread_id, _Run())
        self.thread = self.thread or event.thread_id
        self.has_begun.set()
        if event.type == "run.started" and data.get("parent") in self._runs:
            self._adopt(self._runs[data["parent"]], data["parent_step"], run)
        elif event.type == "plan":
            self._goal = data["goal"] if event.thread_id == self.thread else self._goal
            kept = {name: step for name, step in run.steps.items() if step["round"] != event.round}
            run.steps = kept | {s["id"]: {**s, "status": "pending", "round": event.round} for s in data["steps"]}
            self._draft = ""
        elif event.type == "step.status" and (name := str(event.step_id).removesuffix("/fallback")) in run.steps:
            run.steps[name] |= data | {"progress": ""}
            if not self._live and data["status"] not in ("running", "pending"):
                cause = f": {one_line(data['error'], 200)}" if data["error"] else ""
                say(f"{run.prefix}{event.step_id}: {data['status']}{cause}")
        elif event.type == "tool.progress" and (name := step_of(str(event.step_id))) in run.steps:
            run.steps[name]["progress"] = progress_text(event)
        elif event.type == "draft":
            self._draft = data["text"]
        # Until there is something to draw, the terminal is left to the model's set-up and its progress bars.
        if self._live and not self._live.is_started and event.type in ("plan", "step.status", "draft"):
            self._live.start()

    def show_typing(self, line: str) -> None:
        self._typed = line
        if self._live:
            self._live.start()
            self._live.refresh()

    def tell(self, text: str) -> None:
        """Above what is being drawn."""
        if self._live:
            self._live.console.print(Text(printable(text)))

    def _restore(self, run: _Run, steps: list[StepResult]) -> None:
        run.steps = {step.id: step.model_dump(exclude={"subtasks"}) for step in steps}
        for subtask in (subtask for step in steps for subtask in step.subtasks):
            self._adopt(run, subtask.step, child := self._runs.setdefault(subtask.thread_id, _Run()))
            self._restore(child, subtask.steps)

    def _adopt(self, parent: _Run, key: str, child: _Run) -> None:
        child.prefix = f"{parent.prefix}{key}{INSIDE}"
        parent.children.append((step_of(key), child))

    def _render(self) -> RenderableType:
        tree = Tree(Text(one_line(self._goal), "bold"))
        _draw(self._runs.get(self.thread or "", _Run()), tree, LIVE_STEPS if self._working else 0)
        if not self._working:
            return tree
        below = Text(printable(self._draft), "dim") if self._draft else self._spinner
        # First, since a drawing that is taller than the terminal loses its end.
        return Group(*[Text(f"> {printable(self._typed)}")] * bool(self._typed), tree, below)


def _draw(run: _Run, tree: Tree, most: int) -> None:
    """With `most`, only the rounds of that many of the latest steps."""
    phases: dict[str, Tree] = {}
    steps = list(run.steps.values())
    first = steps[-most]["round"] if 0 < most < len(steps) else 0
    if earlier := sum(step["round"] < first for step in steps):
        tree.add(Text(f"{earlier} earlier steps", "dim"))
    for step in steps[earlier:]:
        phase = step["phase"] or (f"round {step['round']}" if step["round"] > 1 else "")
        if phase and phase not in phases:
            phases[phase] = tree.add(Text(one_line(phase), "italic"))
        sign, style = _LOOKS[step["status"]]
        label = Text.assemble(
            (f"{sign} {step['id']}", style), f"  {step['tool']} ", (one_line(step["args"], 70), "dim")
        )
        if news := step.get("error") or step.get("progress"):
            label.append(f"\n{one_line(news, 200)}", style)
        branch = phases.get(phase, tree).add(label)
        for child in (child for name, child in run.children if name == step["id"]):
            _draw(child, branch, most)
