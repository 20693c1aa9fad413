"""A turn's plan, arranged for reading: by round and phase, and as a graph."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from forethought import Event, Result, StepResult
from forethought.state.event import note_on
from forethought.text.display import one_line, printable

# What shaped a plan and cannot be seen from its steps.
NOTED = ("context.provided", "memory.judged", "plan.searched", "plan.critiqued", "run.escalated", "run.circling")
_SIGNS = {"done": "✓", "failed": "✕", "denied": "✕", "running": "●", "waiting": "?", "in_doubt": "!", "skipped": "-"}


@dataclass(frozen=True)
class Round:
    number: int
    # Why the planner was called again. With nothing here, the plan had been left open.
    because: list[str]
    # The steps of the round before that did not finish, and of drafts that the check turned down.
    dropped: list[str]
    phases: list[tuple[str | None, list[StepResult]]]

    @property
    def steps(self) -> list[StepResult]:
        return [step for _, steps in self.phases for step in steps]


def rounds_of(result: Result, events: list[Event]) -> list[Round]:
    rounds: list[Round] = []
    unfinished: list[str] = []
    for number, group in groupby(result.plan.steps, lambda step: step.round):
        steps = list(group)
        drafts: list[dict[str, Any]] = [e.data for e in events if e.type == "plan" and e.round == number]
        ids = {step.id for step in steps}
        turned_down = [step["id"] for draft in drafts[:-1] for step in draft["steps"] if step["id"] not in ids]
        phases: dict[str | None, list[StepResult]] = {}
        for step in steps:
            phases.setdefault(step.phase, []).append(step)
        because = dict.fromkeys(reason for draft in drafts for reason in draft["because"])
        rounds.append(Round(number, list(because), unfinished + turned_down, list(phases.items())))
        unfinished = [step.id for step in steps if step.status in ("failed", "skipped", "denied")]
    return rounds


def focus_of(result: Result) -> str:
    """The step to keep in view: one that runs or waits, or else the last."""
    steps = result.plan.steps
    active = (
        step for status in ("running", "in_doubt", "waiting", "pending") for step in steps if step.status == status
    )
    failed = (step for step in steps if step.status == "failed" and step.round == steps[-1].round)
    return next(active, next(failed, steps[-1])).id


def changeable(result: Result) -> dict[str, StepResult]:
    """The steps of a round that waits which have not begun, with those that a person has removed."""
    steps = result.plan.steps if result.status == "waiting" else []
    latest = [step for step in steps if step.round == steps[-1].round and not step.subtasks]
    return {step.id: step for step in latest if step.removed or step.status in ("pending", "waiting")}


def needing(steps: list[StepResult], name: str) -> list[str]:
    """The steps that would be skipped without that one."""
    lost = [name]
    for one in lost:
        lost += [step.id for step in steps if one in step.needs and step.id not in lost and step.status != "skipped"]
    return lost[1:]


def notes_of(events: list[Event]) -> list[str]:
    return [note_on(event) for event in events if event.type in NOTED]


def as_dot(steps: list[StepResult]) -> str:
    """Nodes are numbered, so that a step's own words appear only inside a quoted label. app.css colours them."""
    numbers = {step.id: number for number, step in enumerate(steps)}
    lines = [
        f'digraph {{ bgcolor="transparent" rankdir={_direction(steps)} nodesep=0.14 ranksep=0.25 pad=0.1',
        'node [shape=box style="rounded,filled" fontname="Arial" fontsize=11 height=0.4 margin="0.08,0.04"]',
        "edge [arrowsize=0.6]",
    ]
    for number, step in enumerate(steps):
        title = _escaped(f"{_SIGNS.get(step.status, '○')} {one_line(step.id, 24)}")
        tip = _escaped(f"{step.id}: {step.status}. {one_line(step.error or step.args, 200)}")
        label = f"{title}\\n{_escaped(one_line(step.tool, 24))}"
        lines.append(f'{number} [label="{label}" tooltip="{tip}" class="is-{step.status}"]')
        lines += [f"{numbers[name]} -> {number}" for name in step.depends_on if name in numbers]
    return "\n".join([*lines, "}"])


def _direction(steps: list[StepResult]) -> str:
    """The panel is narrow and scrolls, so the graph's longer side runs down it."""
    depths: dict[str, int] = {}
    for step in steps:
        depths[step.id] = 1 + max((depths.get(name, 0) for name in step.depends_on), default=0)
    widest = max((len(list(level)) for _, level in groupby(sorted(depths.values()))), default=0)
    return "LR" if widest > max([3, *depths.values()]) else "TB"


def _escaped(text: str) -> str:
    # Graphviz reads backslashes and entities even inside quotes, and reads a tooltip's twice.
    return printable(text).replace("\\", "\N{REVERSE SOLIDUS OPERATOR}").replace("&", "&amp;").replace('"', '\\"')
