"""`forethought prompts`: variants of the plan and answer prompts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Exit, Option, Typer

from forethought.cli import options
from forethought.cli.output import call, say, show, show_items, show_table
from forethought.text.display import one_line

if TYPE_CHECKING:
    from forethought import Variant

app = Typer(help="Add, pin, propose and try variants of the prompts.", no_args_is_help=True, rich_markup_mode=None)

Prompt = Annotated[str, Argument(metavar="plan|answer")]
Label = Annotated[str, Argument(metavar="NAME[@VERSION]")]


@app.command("list")
def list_all(as_json: options.Json = False) -> None:
    """List the variants, each with its runs and mean reward."""

    def row(variant: "Variant") -> list[str]:
        record = "" if variant.mean_reward is None else f"{variant.mean_reward:.2f} over {variant.runs}"
        return [
            variant.prompt,
            variant.label,
            "pinned" if variant.pinned else variant.status,
            record,
            one_line(variant.text),
        ]

    show_items(call(lambda agent: agent.learning.variants()), as_json, row, "")


@app.command()
def add(prompt: Prompt, name: str, text: str) -> None:
    """Add a variant: advice that joins the prompt's rules. A name that exists gets a new version."""
    show(call(lambda agent: agent.learning.add_variant(cast(Any, prompt), name, text)).label)


@app.command()
def pin(prompt: Prompt, label: Label) -> None:
    """Always use this variant, or built-in."""
    call(lambda agent: agent.learning.pin_variant(cast(Any, prompt), label))


@app.command()
def unpin(prompt: Prompt) -> None:
    """Let the bandit choose again."""
    call(lambda agent: agent.learning.pin_variant(cast(Any, prompt), None))


@app.command()
def remove(name: str) -> None:
    """Delete every version of a variant."""
    call(lambda agent: agent.learning.remove_variant(name))


@app.command()
def propose(name: Annotated[str, Argument(metavar="[NAME]")] = "proposed", model: options.Model = None) -> None:
    """Have the model write a candidate from failed runs."""
    variant = call(lambda agent: agent.learning.propose_variant(name), model)
    show(f"{variant.label}: {variant.text}")
    say(f"It serves once it wins an eval: forethought prompts trial {variant.label} DATASET")


@app.command()
def trial(
    label: Label,
    dataset: Annotated[str, Argument(help="scenarios, or a .jsonl or .csv file.")],
    model: options.Model = None,
    tools: options.Tools = None,
    workspace: Annotated[Path | None, Option(metavar="DIR", help="A folder that each case gets a copy of.")] = None,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="N cases, spread over the groups.")] = None,
) -> None:
    """Run a dataset with and without a variant. It serves if it finishes more cases, and else the exit status is 1."""
    from forethought import evals
    from forethought.config.loading import load_settings
    from forethought.evals.cases import choose
    from forethought.evals.datasets import load_cases
    from forethought.evals.runner import run_trial

    cases = load_cases(dataset, "tuning" if dataset == "scenarios" else None, None, tools or [], workspace)
    settings = load_settings(Path(), None, {"model": model})
    comparison, won = run_trial(label, choose(cases, limit=limit), Path(dataset).name, settings, say)
    show_table(evals.summary_rows(comparison.first, comparison.second))
    say(f"{label} won, and now serves." if won else f"{label} did not finish more cases, so nothing has changed.")
    raise Exit(0 if won else 1)
