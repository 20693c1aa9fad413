"""A turn's plan, arranged for reading: by round and phase, and as a graph."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from forethought import Event, Result, StepResult
from forethought.display import one_line, printable
from forethought.events.notes import note_on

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
