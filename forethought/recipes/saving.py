"""Writes a run that went well as a recipe, with the request's values as parameters."""

import glob
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from forethought.config.plan_files import as_document
from forethought.config.yaml_values import write_yaml
from forethought.errors import InputError, faulty
from forethought.recipes.editing import JINJA, KEY, free_path, stem_for, without_jinja
from forethought.recipes.files import RecipeFile
from forethought.state.ledger import Entry, as_rewritten, done_outcome
from forethought.state.plan import Plan, Step
from forethought.state.references import (
    Reference,
    as_text,
    escaped,
    follow,
    join,
    map_texts,
    params_in,
    references_in,
    split,
)
from forethought.state.run import Run
from forethought.state.scalars import is_number, plain
from forethought.tools.base import Tool

TITLE_CHARACTERS = 80


# From a model's run: its request with references for the values, those values, and its plan if that can be fixed.
# The last argument tells whether a text can be a parameter's default.
Generalise = Callable[
    [Run, Mapping[str, Entry], Mapping[str, Tool], Mapping[str, str] | None, Callable[[str], bool]],
    tuple[str, dict[str, Any], Plan | None],
]


def recipe_of(
    run: Run,
    entries: Mapping[str, Entry],
    tools: Mapping[str, Tool],
    parameters: Mapping[str, str] | None,
    generalise: Generalise,
) -> dict[str, Any]:
    """`parameters` has the values of the request that are to become parameters, by key. With None, they are found."""
    if run.status != "done":
        raise InputError(f"Turn {run.number} is {run.status}, and only one that is done can become a recipe.")
    if run.recipe.file:
        raise InputError(f"Turn {run.number} ran a recipe already: {run.recipe.file}")
    if not run.plan.round and run.plan.steps:
        return _document(run, entries, tools, "", *_of_a_plan_file(run, entries, parameters))
    for key in (key for key in parameters or {} if not KEY.fullmatch(key)):
        raise faulty("parameters", f'"{key}" cannot name a parameter. Use letters, digits and underscores.')
    # A default is read before the template is rendered, so it cannot be escaped.
    return _document(
        run, entries, tools, *generalise(run, entries, tools, parameters, lambda text: not JINJA.search(text))
    )


def save_recipe(document: dict[str, Any], home: Path, file: str | Path | None, name: str | None) -> Path:
    stem = stem_for(name) if name is not None else "-".join(re.findall(r"[^\W\d_]+", document["title"].lower())[:5])
    text = write_yaml(document | ({"title": without_jinja(name.strip())} if name else {}))
    path = Path(file).resolve() if file else free_path(home / "recipes" / f"{stem[:60] or 'recipe'}.yaml")
    try:
        RecipeFile(path, text=text).validate()
    except InputError as error:
        raise InputError(f"This turn cannot be written as a recipe. {error}") from None
    try:
        path.parent.mkdir(mode=0o777 if file else 0o700, parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as out:
            out.write(text)
    except FileExistsError:
        raise InputError(f"{path} exists already.", in_terminal="Name another file with --output.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    return path


def _document(
    run: Run,
    entries: Mapping[str, Entry],
    tools: Mapping[str, Tool],
    shape: str,
    values: dict[str, Any],
    plan: Plan | None,
) -> dict[str, Any]:
    used = params_in(plan and as_document(plan))
    pieces = split(shape, ()) or [run.recipe.request]
    title = " ".join("".join(one if isinstance(one, str) else str(one.path[0]).upper() for one in pieces).split())
    document: dict[str, Any] = {
        "title": without_jinja(title if len(title) <= TITLE_CHARACTERS else f"{title[: TITLE_CHARACTERS - 1]}…"),
        "description": "Runs a fixed plan." if plan else "A model plans each run, since no fixed plan is sure to fit.",
        "parameters": [
            {"key": key, "input_type": _type_of(value), "requirement": "optional", "description": key.replace("_", " ")}
            | {"default": value}
            for key, value in values.items()
            if key in used or not plan
        ],
    }
    if plan is None:
        return document | {"prompt": _as_template(shape)}
    fixed = {key: value for key, value in as_document(plan).items() if key != "goal"}
    return document | {"plan": map_texts(fixed, without_jinja), "permissions": _permissions(plan, entries, tools)}


def _type_of(value: Any) -> str:
    return "boolean" if isinstance(value, bool) else "number" if is_number(plain(value)) else "string"


def _of_a_plan_file(
    run: Run, entries: Mapping[str, Entry], wanted: Mapping[str, str] | None
) -> tuple[dict[str, Any], Plan]:
    values, fixed = _as_it_ran(as_rewritten(run.plan, entries), run.recipe.params, entries)
    own = {key: as_text(values[key]) for key in values.keys() & params_in(as_document(fixed))}
    if wanted is not None and dict(wanted) != own:
        raise faulty("parameters", "A plan file has its own parameters. Save them as they are, and edit the recipe.")
    return values, fixed


def _as_it_ran(plan: Plan, params: Mapping[str, Any], entries: Mapping[str, Entry]) -> tuple[dict[str, Any], Plan]:
    """A plan file's, with a person's edits. A value that cannot be a recipe's default is written into the steps."""
    kept = {key: value for key, value in params.items() if isinstance(value, str | int | float)}
    kept = {key: value for key, value in kept.items() if not JINJA.search(as_text(value))}
    ids = {step.id for step in plan.steps}

    def value_of(piece: str | Reference) -> Any:
        is_fixed = isinstance(piece, Reference) and piece.name == "params" and not kept.keys() & piece.path[:1]
        return follow(piece, {"params": params}) if isinstance(piece, Reference) and is_fixed else piece

    def fixed(text: str) -> Any:
        values = list(map(value_of, split(text, ids)))
        if len(values) == 1 and not isinstance(values[0], Reference):
            return escaped(values[0])
        return join([one if isinstance(one, Reference) else as_text(one) for one in values])

    def as_run(step: Step) -> Step:
        row = done_outcome(entries, step.id)
        for name in ("command", "sql", "expression"):
            values = (value_of(one) for one in references_in(step.args.get(name), ids))
            # Written into the step, these would become code. Only a list of numbers means the same there.
            pasted = [one for one in values if not isinstance(one, Reference)]
            if any(name == "command" or not (isinstance(one, list) and all(map(is_number, one))) for one in pasted):
                raise InputError(f'Step "{step.id}" has a value in its {name} that a recipe cannot hold as a default.')
        args = escaped(row.args) if row and row.edited else map_texts(step.args, fixed)
        return step.model_copy(update={"args": args, "for_each": map_texts(step.for_each, fixed)})

    if any(row.removed for row in entries.values()):
        raise InputError("A step was removed from this plan. Download its plan file, and put that in a recipe.")
    return kept, plan.model_copy(update={"steps": list(map(as_run, plan.steps))})


def _permissions(plan: Plan, entries: Mapping[str, Entry], tools: Mapping[str, Tool]) -> list[dict[str, Any]]:
    """For each effect, a rule that pins what the plan fixes and lets results fill the rest."""
    rules, ids = [], {step.id for step in plan.steps}
    for step in plan.steps:
        row, tool = done_outcome(entries, step.id), tools.get(step.tool)
        if row is None or tool is None or tool.is_subtask or (tool.effect == "read" and not row.approved):
            continue
        pinned = {name: pattern for name, value in step.args.items() if (pattern := _pattern(name, value, ids))}
        free = [name for name in step.args if name not in pinned]
        # A rule that left the destination open would allow far more than the run did.
        if pinned and not {"command", "url", "path", "to"} & set(free):
            rules.append({"tool": step.tool, "args": pinned} | ({"untrusted": free} if free else {}))
    return [rule for place, rule in enumerate(rules) if rule not in rules[:place]]


def _pattern(name: str, value: Any, ids: set[str]) -> str | None:
    if isinstance(value, dict | list) or value is None:
        return None
    pieces = split(as_text(value), ids)
    references = [piece for piece in pieces if isinstance(piece, Reference)]
    if any(one.name != "params" or len(one.path) != 1 for one in references):
        return None
    return _as_template(join([glob.escape(p) if isinstance(p, str) and name != "url" else p for p in pieces]))


def _as_template(text: str) -> str:
    pieces = split(text, ())
    return "".join(without_jinja(piece) if isinstance(piece, str) else f"{{{{ {piece.path[0]} }}}}" for piece in pieces)
