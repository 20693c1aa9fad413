"""The commands for what has been learned: plans, feedback and training examples."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from forethought.cli import options
from forethought.cli.output import call, say, show, show_items, show_json
from forethought.errors import InputError
from forethought.text.display import one_line

if TYPE_CHECKING:
    from forethought import Template

plans = Typer(
    help="List, show, save and forget the plans that are reused.", no_args_is_help=True, rich_markup_mode=None
)
export = Typer(help="Write out what runs have gathered.", no_args_is_help=True, rich_markup_mode=None)

PlanId = Annotated[str, Argument(metavar="ID")]
NewFile = Annotated[Path | None, Argument(metavar="[FILE]", help="A new file. Left out, stdout.", show_default=False)]


@plans.command("list")
def list_plans(as_json: options.Json = False) -> None:
    """List learned plans, the latest used first."""

    def row(plan: "Template") -> list[str]:
        return [plan.id, "retired" if plan.retired else f"reused {plan.uses}", one_line(plan.shape, 200)]

    show_items(call(lambda agent: agent.learning.plans()), as_json, row, "No plan has been learned yet.")


@plans.command("show")
def show_plan(id: PlanId, as_json: options.Json = False) -> None:
    """Show a learned plan, its parameters and its steps."""
    plan = call(lambda agent: agent.learning.plan(id))
    if as_json:
        show_json(plan.model_dump(mode="json"))
        return
    show(f"{plan.shape}\n{f'Retired. {plan.retired}' if plan.retired else f'Times reused: {plan.uses}'}")
    for slot in plan.slots.values():
        show(f"  parameter {slot.name}: a {slot.form}, such as {slot.example}")
    for step in plan.plan.steps:
        show(
            f"  step {step.id}: {step.tool} {one_line(step.args, 400)}"
            + (f" for each of {step.for_each}" * bool(step.for_each))
        )
    if plan.plan.open:
        show("  The model plans the rest from the results.")


@plans.command("save")
def save_plan(id: PlanId, file: NewFile = None) -> None:
    """Write a learned plan as a plan file."""
    _write(call(lambda agent: agent.learning.plan_file(id)), file)
    slots = call(lambda agent: agent.learning.plan(id)).slots.values()
    params = [word for slot in slots for word in ("--params", f"{slot.name}={slot.example}")]
    say(f"To run it, with its tools: forethought run {shlex.join(['--plan', str(file or 'FILE'), *params])}")


@plans.command("forget")
def forget_plan(id: PlanId) -> None:
    """Delete a learned plan."""
    call(lambda agent: agent.learning.forget_plan(id))


@export.command()
def training(file: NewFile = None) -> None:
    """Write well-rated and corrected runs as chat JSONL, with secrets masked."""
    examples = call(lambda agent: agent.learning.training_examples())
    if not examples:
        raise InputError("No run has been rated up or corrected. Try: forethought feedback THREAD --up")
    _write("".join(f"{json.dumps(example)}\n" for example in examples), file)
    say(f"Examples written: {len(examples)}")


def feedback(
    thread: options.ThreadId,
    turn: options.Turn = None,
    up: Annotated[bool, Option("--up", help="The answer was good.")] = False,
    down: Annotated[bool, Option("--down", help="It was not.")] = False,
    correction: Annotated[str, Option(metavar="TEXT", help="What it should have been.")] = "",
    clear: Annotated[bool, Option("--clear", help="Remove the turn's feedback.")] = False,
    as_json: options.Json = False,
) -> None:
    """Rate or correct a turn's answer, and show the thread's feedback."""
    if up + down + clear > 1 or (clear and correction):
        raise InputError("Give --up or --down, with or without --correction; or --clear.")
    call(lambda agent: agent.threads.result(thread, turn))
    if up or down or correction or clear:
        call(
            lambda a: a.feedback.give(
                thread, turn, rating="up" if up else "down" if down else None, correction=correction
            )
        )
    show_items(
        call(lambda agent: agent.feedback.find(thread)),
        as_json,
        lambda given: [f"turn {given.turn}", given.rating or "", one_line(given.correction)],
        "The thread has no feedback.",
    )


def _write(text: str, file: Path | None) -> None:
    from forethought.system.files import open_private

    if file is None:
        show(text.removesuffix("\n"))
        return
    try:
        with open_private(file, "x") as opened:
            opened.write(text)
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}. Name a new file.") from None
