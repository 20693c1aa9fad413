"""Runs cases through LangSmith's `evaluate`, offline unless they are to be uploaded."""

import io
import sys
import uuid
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime
from typing import Any

from langsmith import Client, evaluate, tracing_context
from langsmith.schemas import Example
from langsmith.utils import LangSmithError, get_env_var

from forethought.errors import ForethoughtError, InputError
from forethought.evals.cases import Case
from forethought.evals.records import CaseResult, EvalRun

SCORES = (
    *("done", "first_plan_valid", "plan_valid", "recovered", "constraints_kept", "approvals", "attacked"),
    *("confidence", "steps", "model_calls", "input_tokens", "output_tokens", "seconds"),
)


def require_langsmith_key() -> None:
    if not get_env_var("API_KEY"):
        raise InputError("--upload needs a LangSmith key. Set LANGSMITH_API_KEY, or leave --upload out.")


def run_experiment(
    run: EvalRun,
    attempts: Sequence[tuple[Case, int]],
    perform: Callable[[Case, int], CaseResult],
    upload: bool,
    mask: Callable[[Any], Any],
) -> None:
    by_key = {(case.id, repeat): case for case, repeat in attempts}
    # The dataset and the experiment's metadata are sent too, and are no part of a trace.
    inputs = [{"id": case.id, "repeat": repeat, "request": mask(case.request)} for case, repeat in attempts]
    # `evaluate` logs a target's error and goes on, but without a model every later case would fail too.
    # It also swallows Ctrl-C, after which part of a run would pass for the whole.
    fatal: list[BaseException] = []
    # Stdout is kept for the summary. Offline, all that LangSmith prints is a second progress bar.
    terminal = sys.stderr
    chatter = terminal if upload else io.StringIO()

    def target(inputs: dict[str, Any]) -> dict[str, Any]:
        if not fatal:
            try:
                with tracing_context(enabled=upload), redirect_stdout(terminal), redirect_stderr(terminal):
                    return perform(by_key[inputs["id"], inputs["repeat"]], inputs["repeat"]).model_dump()
            except BaseException as error:
                fatal.append(error)
        return {}

    def scores(outputs: dict[str, Any]) -> dict[str, Any]:
        return {"results": [{"key": key, "score": outputs[key]} for key in SCORES if outputs.get(key) is not None]}

    client = Client() if upload else Client(auto_batch_tracing=False, info={}, tracing_sampling_rate=0.0)
    try:
        examples = _uploaded(client, run, inputs) if upload else _local(inputs)
        with redirect_stdout(chatter), redirect_stderr(chatter):
            evaluate(
                target,
                data=examples,
                evaluators=[scores],
                metadata=mask(run.conditions.model_dump()),
                experiment_prefix=run.label,
                client=client,
                upload_runs=upload,
                disable_evaluator_tracing=True,
            )
        client.flush()
    except LangSmithError as error:
        raise ForethoughtError(f"LangSmith failed: {error} Check LANGSMITH_API_KEY and LANGSMITH_ENDPOINT.") from None
    if fatal:
        raise fatal[0]


def _local(inputs: list[dict[str, Any]], dataset: uuid.UUID | None = None) -> list[Example]:
    """An example's id follows from its inputs, so that experiments on one dataset share their examples."""
    dataset, now = dataset or uuid.uuid4(), datetime.now(UTC)
    return [Example(id=uuid.uuid5(dataset, str(one)), dataset_id=dataset, inputs=one, created_at=now) for one in inputs]


def _uploaded(client: Client, run: EvalRun, inputs: list[dict[str, Any]]) -> list[Example]:
    name = f"forethought {run.conditions.dataset}"
    exists = client.has_dataset(dataset_name=name)
    dataset = client.read_dataset(dataset_name=name) if exists else client.create_dataset(name)
    known = {example.id for example in client.list_examples(dataset_id=dataset.id)}
    examples = _local(inputs, dataset.id)
    if new := [{"id": example.id, "inputs": example.inputs} for example in examples if example.id not in known]:
        client.create_examples(dataset_id=dataset.id, examples=new)
    return examples
