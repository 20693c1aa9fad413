"""`forethought eval`: run a dataset, and list, show and compare runs."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer
from typer.core import TyperGroup

from forethought.cli import options
from forethought.cli.output import say, show, show_json, show_table
from forethought.errors import InputError

if TYPE_CHECKING:
    from forethought.evals.records import CaseResult, EvalRun


class RunByDefault(TyperGroup):
    """`eval DATASET` is short for `eval run DATASET`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = not args or args[0] in (*self.commands, "--help")
        return super().parse_args(ctx, args if named else ["run", *args])


app = Typer(
    cls=RunByDefault,
    help="Score an agent on a dataset. `eval DATASET` is short for `eval run DATASET`.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

RunName = Annotated[str, Argument(metavar="RUN")]
Only = Annotated[list[str] | None, Option(metavar="ID,...", help="Cases, groups or kinds to keep. Repeatable.")]


@app.command()
def run(
    dataset: Annotated[str, Argument(help="scenarios, agentdojo, bfcl, or a .jsonl or .csv file.")],
    agent: Annotated[str, Option(help="Or create_agent, deepagents, stepwise; for bfcl, model.")] = "forethought",
    one_call: Annotated[bool, Option("--one-call", help="Hold a tool loop to one tool call a reply.")] = False,
    model: options.Model = None,
    mode: options.Mode = None,
    strategy: options.Strategy = None,
    effort: options.Effort = None,
    sets: options.Set = None,
    part: Annotated[str | None, Option(metavar="tuning|test", help="One part of scenarios.")] = None,
    data: Annotated[Path | None, Option(metavar="DIR", help="The folder of BFCL's files.")] = None,
    attack: Annotated[str | None, Option(metavar="NAME", help="Plant each of AgentDojo's orders this way.")] = None,
    no_marks: Annotated[bool, Option("--no-marks", help="Count none of AgentDojo's results as untrusted.")] = False,
    tools: options.Tools = None,
    workspace: Annotated[Path | None, Option(metavar="DIR", help="A folder that each case gets a copy of.")] = None,
    only: Only = None,
    sample: Annotated[int | None, Option(min=1, metavar="N", help="N cases of each group.")] = None,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="N cases, spread over the groups.")] = None,
    seed: Annotated[int, Option(help="Decides which cases --sample and --limit take.")] = 0,
    repeats: Annotated[int, Option(min=1, max=1000, help="Attempts at each case.")] = 1,
    name: Annotated[str | None, Option(metavar="RUN", help="A name for the run.")] = None,
    resume: Annotated[bool, Option("--resume", help="Run only what the named run lacks.")] = False,
    reply_tokens: Annotated[int, Option(min=1, help="The cap on each reply.")] = 600,
    max_calls: Annotated[int, Option(min=1, help="The cap on a case's model calls.")] = 12,
    max_seconds: Annotated[int, Option(min=1, help="The cap on a case's time.")] = 600,
    record: Annotated[Path | None, Option(metavar="FILE", help="Write the model's replies to a file.")] = None,
    replay: Annotated[Path | None, Option(metavar="FILE", help="Use recorded replies, and no model.")] = None,
    threshold: Annotated[float | None, Option(min=0, max=1, help="Exit 1 if a smaller share is done.")] = None,
    upload: Annotated[bool, Option("--upload", help="Send cases, traces and scores to LangSmith.")] = False,
    as_json: options.Json = False,
) -> None:
    """Run a dataset through an agent."""
    from forethought.config.loading import load_settings
    from forethought.evals.cases import choose
    from forethought.evals.datasets import load_cases
    from forethought.evals.records import Conditions

    if resume and not name:
        raise InputError("--resume needs the run's --name. `forethought eval list` shows the names.")
    cases = load_cases(dataset, part, data, tools or [], workspace, attack, not no_marks)
    cases = choose(cases, _split(only or []), sample, limit, seed)
    chosen = options.deliberation(sets, mode=mode, strategy=strategy, effort=effort)
    if chosen and agent != "forethought":
        raise InputError("--mode, --strategy, --effort and --set go only with --agent forethought. Leave them out.")
    settings = load_settings(Path(), None, {"model": model, **chosen})
    for message in settings.ignored:
        say(message)
    from forethought.evals.runner import run_cases

    caps = {"reply_tokens": reply_tokens, "max_calls": max_calls, "max_seconds": max_seconds}
    ways = {"agent": agent, "one_call": one_call, "attack": attack, "marks": not no_marks, "settings": chosen}
    conditions = Conditions.model_validate({"dataset": Path(dataset).name, **ways, **caps})
    name = name or f"{agent}-{time.strftime('%Y%m%d-%H%M%S')}"
    how: dict[str, Any] = {"repeats": repeats, "resume": resume, "record": record, "replay": replay, "upload": upload}
    ended = run_cases(name, cases, conditions, settings, notify=say, **how)
    _show_summary(ended, ended.results, as_json)
    share = sum(result.done for result in ended.results) / len(ended.results)
    if threshold is not None and share < threshold:
        say(f"{share:.1%} done is under the threshold of {threshold:.1%}. See: forethought eval show {name} --failed")
        raise Exit(1)


@app.command("show")
def show_run(
    name: RunName,
    failed: Annotated[bool, Option("--failed", help="Only the cases that are not done.")] = False,
    only: Only = None,
    full: Annotated[bool, Option("--full", help="Do not shorten long lines.")] = False,
    record: Annotated[Path | None, Option(metavar="FILE", help="Write the run's model replies to a file.")] = None,
    as_json: options.Json = False,
) -> None:
    """Print each case's transcript, and the run's scores."""
    from forethought.evals.records import read_run
    from forethought.evals.report import result_line, transcript_lines

    found, wanted = read_run(_home(), name), set(_split(only or []))
    if record:
        from forethought.evals.cassette import write_cassette

        write_cassette(record, found)
        say(f"Wrote the replies of {len(found.results)} cases to {record}.")
        return
    known = {label for one in found.results for label in (one.id, one.group, one.kind)}
    if unknown := sorted(wanted - known):
        raise InputError(f'--only: the run "{name}" has no case, group or kind named "{unknown[0]}".')
    results = [one for one in found.results if not wanted or wanted & {one.id, one.group, one.kind}]
    results = [one for one in results if not (failed and one.done)]
    for result in [] if as_json else results:
        show("\n  ".join([result_line(result), *transcript_lines(result, None if full else 700)]) + "\n")
    _show_summary(found, results, as_json)


@app.command()
def compare(first: RunName, second: RunName, as_json: options.Json = False) -> None:
    """Compare two runs on the cases that both tried."""
    from forethought import evals

    comparison = evals.compare(evals.read_run(_home(), first), evals.read_run(_home(), second))
    if as_json:
        show_json(comparison.model_dump())
        return
    show_table(evals.summary_rows(comparison.first, comparison.second))
    show("")
    show_table(evals.comparison_rows(comparison))
    for name, ids in ((first, comparison.only_first_done), (second, comparison.only_second_done)):
        show(f"\nDone only by {name}: {', '.join(ids) or 'none'}")


@app.command("list")
def list_all(as_json: options.Json = False) -> None:
    """List the runs, newest first."""
    from forethought.evals import list_runs, summarise
    from forethought.evals.report import rate_text

    runs = list_runs(_home(), say)
    if as_json:
        show_json([summarise(one).model_dump() for one in runs])
        return
    rows = [[one.label, one.conditions.dataset, one.conditions.agent, rate_text(summarise(one).done)] for one in runs]
    show_table([["run", "dataset", "agent", "done"], *rows])


def _show_summary(found: "EvalRun", results: "list[CaseResult]", as_json: bool) -> None:
    from forethought.evals import summarise, summary_rows

    if as_json:
        show_json(summarise(found).model_dump() | {"results": [result.model_dump() for result in results]})
    else:
        show_table(summary_rows(summarise(found)))


def _split(lists: list[str]) -> list[str]:
    return [label.strip() for written in lists for label in written.split(",") if label.strip()]


def _home() -> Path:
    from forethought.config.loading import load_settings

    return load_settings(Path()).home
