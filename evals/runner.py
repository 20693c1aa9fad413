"""A run from start to end, and a trial: a run with a prompt variant against one with what serves now."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import closing
from contextvars import copy_context
from pathlib import Path

from forethought import Agent, Variant
from forethought.config.settings import Settings
from forethought.errors import InputError
from forethought.evals.attempt import AGENTS, attempt
from forethought.evals.cases import Case
from forethought.evals.cassette import read_cassette, write_cassette
from forethought.evals.experiment import require_langsmith_key, run_experiment
from forethought.evals.model_source import LiveSource, ReplaySource
from forethought.evals.records import CaseResult, Conditions, EvalRun, add_result, open_run
from forethought.evals.report import result_line
from forethought.evals.summary import Comparison, compare
from forethought.safety import mask_traces
from forethought.state.event import new_id


def run_cases(
    name: str,
    cases: Sequence[Case],
    conditions: Conditions,
    settings: Settings,
    *,
    repeats: int = 1,
    resume: bool = False,
    record: Path | None = None,
    replay: Path | None = None,
    upload: bool = False,
    notify: Callable[[str], None] = lambda line: None,
) -> EvalRun:
    _check_agent(conditions.agent, cases)
    if conditions.one_call and conditions.agent not in ("create_agent", "deepagents"):
        raise InputError("--one-call goes only with --agent create_agent or deepagents. Leave it out.")
    if upload:
        require_langsmith_key()
    if record and (replay or record.is_dir() or not record.parent.is_dir()):
        raise InputError("--record takes a file in a folder that exists, and cannot go with --replay.")
    # Repeats go last, so that a run that is cut short has tried every case.
    attempts = [(case, repeat) for repeat in range(1, repeats + 1) for case in cases]
    source = ReplaySource(read_cassette(replay)) if replay else LiveSource(settings, conditions.reply_tokens, notify)
    if isinstance(source, ReplaySource):
        _check_recording(source, conditions.agent, attempts)
    conditions = conditions.model_copy(update={"model": source.name, "replayed": replay is not None})
    run = open_run(settings.home, name, conditions, resume)
    ended = {(result.id, result.repeat) for result in run.results}
    left = [(case, repeat) for case, repeat in attempts if (case.id, repeat) not in ended]
    total = len(ended) + len(left)
    notify(f"{run.label}: {len(left)} to run, with {conditions.agent} on {conditions.model}")

    def perform(case: Case, repeat: int) -> CaseResult:
        # The context says whether to trace, and under which case. The loop's own would be that of its start.
        result = loop.run(attempt(case, repeat, conditions, source, settings), context=copy_context())
        add_result(settings.home, run, result)
        notify(f"[{len(run.results)}/{total}] {result_line(result, with_reason=not case.held_out)}")
        return result

    with closing(source), asyncio.Runner() as loop:
        if left:
            run_experiment(run, left, perform, upload, mask_traces(settings))
    if record:
        write_cassette(record, run)
    return run


def _check_agent(agent: str, cases: Sequence[Case]) -> None:
    dry = any(case.dry for case in cases)
    able = ["forethought", "model"] if dry else [name for name in AGENTS if name != "model"]
    if agent not in able:
        raise InputError(f'--agent "{agent}" cannot run this dataset. Choose one of {", ".join(able)}.')


def _check_recording(source: ReplaySource, agent: str, attempts: Sequence[tuple[Case, int]]) -> None:
    if source.agent != agent:
        raise InputError(f"The recording was made with another agent. Add --agent {source.agent}.")
    if missing := [(case.id, repeat) for case, repeat in attempts if (case.id, repeat) not in source.takes]:
        id, repeat = missing[0]
        raise InputError(
            f"The recording lacks {len(missing)} of the chosen cases, such as {id} (repeat {repeat}). "
            "Choose the cases as they were chosen for --record."
        )


def run_trial(
    label: str, cases: Sequence[Case], dataset: str, settings: Settings, notify: Callable[[str], None]
) -> tuple[Comparison, bool]:
    """Its rival is the pinned variant, or else the one with the best record, or else the prompt as it ships."""
    with closing(Agent(workspace=settings.workspace, home=settings.home)) as agent:
        variants, trial = asyncio.run(agent.learning.variants()), f"trial-{new_id()[:6]}"
        tried = asyncio.run(agent.learning.variant(label))
        others = [one for one in variants if one.prompt == tried.prompt and one.label != tried.label]
        serving = [one for one in others if one.pinned or one.status == "serving"]
        rival = max(serving, key=lambda one: (one.pinned, one.mean_reward or 0))

        def run(variant: Variant, side: str) -> EvalRun:
            conditions = Conditions(dataset=dataset, advice={variant.prompt: variant.text} if variant.text else {})
            notify(f"With {variant.label}:")
            return run_cases(f"{trial}-{side}", cases, conditions, settings, notify=notify)

        comparison = compare(run(tried, "variant"), run(rival, "rival"))
        if won := len(comparison.only_first_done) > len(comparison.only_second_done):
            asyncio.run(agent.learning.promote_variant(tried.label))
    return comparison, won
