"""Reads and writes plan files."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from forethought.config.documents import describe_errors, read_document
from forethought.config.yaml_values import write_yaml
from forethought.errors import InputError
from forethought.state.plan import Plan, Step
from forethought.state.references import as_text, inputs_of
from forethought.state.scalars import plain, spelled_places
from forethought.text.display import did_you_mean

MOST_STEPS = 1000
_PLANNERS_OWN = {"round", "marks", "verifies", "alias", "unnamed", "follows", "in_order", "held", "by_code", "spelled"}


def read_plan(path: Path) -> tuple[Plan, list[str]]:
    """The plan as far as it can be read, and the problems with its form. The check then adds its own."""
    return plan_in(read_document(path, spelled=True), path)


def plan_in(document: Any, path: Path) -> tuple[Plan, list[str]]:
    if not isinstance(document, dict):
        raise InputError(f"{path}: a plan file is a mapping with a list of steps under `steps`.")
    known = ["goal", "steps", "answer"]
    problems = [f'unknown field "{key}".{did_you_mean(str(key), known)}' for key in document if key not in known]
    written = document.get("steps")
    if not isinstance(written, list) or not written:
        return Plan(), [*problems, "`steps` must be a list of at least one step."]
    if len(written) > MOST_STEPS:
        raise InputError(f"{path} has {len(written)} steps, and a plan file may have {MOST_STEPS}.")
    steps = []
    for number, fields in enumerate(written, 1):
        step, step_problems = _read_step(fields, number)
        steps += [step] if step else []
        problems += step_problems
    answer, ids = _ids(document.get("answer") or []), [step.id for step in steps]
    unknown = [name for name in answer if name not in ids]
    problems += [f'`answer` names "{name}", which is no step.{did_you_mean(name, ids)}' for name in unknown]
    return Plan(goal=as_text(document.get("goal") or ""), steps=steps, answer=answer), problems


def write_plan(plan: Plan) -> str:
    return write_yaml(as_document(plan))


def as_document(plan: Plan) -> dict[str, Any]:
    ordered = [step.model_copy(update={"after": _waits_for(step, plan)}) for step in plan.steps]
    steps = [step.model_dump(exclude_defaults=True, exclude=_PLANNERS_OWN) for step in ordered]
    for step in steps:
        if step.get("on_error") == "replan":
            del step["on_error"]
    return {"goal": plan.goal, "steps": steps} | ({"answer": plan.answer} if plan.answer else {})


def _ids(written: Any) -> list[str]:
    return [as_text(name) for name in (written if isinstance(written, list) else [written])]


def _waits_for(step: Step, plan: Plan) -> list[str]:
    """In a file, the order of the steps and of their rounds means nothing unless `after` says it."""
    by_id = {one.id: one for one in plan.steps}
    inputs = inputs_of(step, by_id)
    last_round = max((one.round for one in plan.steps if one.round < step.round), default=None)
    before = [*step.follows, *(one.id for one in plan.steps if one.round == last_round and not step.follows)]
    waits: list[str] = []
    while before:
        # A step that its condition skips would skip those that are `after` it.
        if (other := by_id.get(before.pop(0))) and other.when is not None:
            before += other.follows
        elif other and other.id not in inputs:
            waits.append(other.id)
    return list(dict.fromkeys([*step.after, *waits]))


def _read_step(written: Any, number: int) -> tuple[Step | None, list[str]]:
    if not isinstance(written, dict):
        return None, [f"step {number}: a step is a mapping with an id and a tool."]
    place = f'step "{written["id"]}"' if "id" in written else f"step {number}"
    fields = {key: value for key, value in written.items() if value is not None and key not in _PLANNERS_OWN}
    problems = [f'{place}: unknown field "{key}".' for key in sorted(_PLANNERS_OWN & set(written))]
    fields |= {key: read(fields[key]) for key, read in (("after", _ids), ("when", plain)) if key in fields}
    fields |= {key: [fields[key]] for key in ("requires", "outcomes") if isinstance(fields.get(key), str)}
    try:
        step = Step.model_validate(fields)
        return step.model_copy(update={"spelled": list(spelled_places(step.values))}), problems
    except ValidationError as error:
        problems += [f"{place}: {problem}" for problem in describe_errors(error, Step)]
        faulty = {detail["loc"][0] for detail in error.errors()}
    # Keep what is sound, so that the rest of the step is checked and references to it do not dangle.
    sound = {key: value for key, value in fields.items() if key not in faulty}
    return (None if "id" in faulty else Step.model_validate({"tool": "", **sound})), problems
