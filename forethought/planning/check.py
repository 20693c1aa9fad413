"""Finds in code what is wrong with a plan. Each problem is worded so that a model or a person can mend it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from jsonschema import Draft202012Validator

from forethought.state.conditions import condition_problem
from forethought.state.limits import Limits
from forethought.state.plan import RESERVED_IDS, Plan, Step
from forethought.state.references import Reference, as_text, dependencies_of, literal, lone_reference, references_in
from forethought.state.scalars import Spelled
from forethought.state.shapes import Schema, conform, field_of, fields_of, fits, items_of, shape_at, shape_of, types_of
from forethought.text.display import did_you_mean
from forethought.tools.base import Tool
from forethought.tools.builtin.computing import code_problem
from forethought.tools.builtin.thinking import schema_problem
from forethought.tools.foreign_schemas import simplified


def check_plan(
    plan: Plan,
    tools: Mapping[str, Tool],
    limits: Limits,
    params: Mapping[str, Any],
    unavailable: Collection[str] = (),
) -> list[str]:
    """The problems of the latest round. `unavailable` names earlier steps that ended with no result."""
    steps = plan.latest_steps
    check = _Check({step.id: step for step in plan.steps}, tools, limits, params, unavailable)
    counts = Counter(step.id for step in plan.steps)
    problems = [f'step "{name}": this id is repeated {count} times.' for name, count in counts.items() if count > 1]
    problems += [f'step "{step.alias or step.id}": {problem}' for step in steps for problem in check.problems(step)]
    problems += [f"answer: {problem}" for problem in check.problems_of_answer(plan.foreseen)]
    return list(dict.fromkeys([*problems, *_cycles(plan)]))


def _cycles(plan: Plan) -> Iterator[str]:
    ids = {step.id for step in plan.steps}
    graph = {step.id: dependencies_of(step, ids) for step in plan.latest_steps}
    while True:
        try:
            return TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = error.args[1]
            yield f"these steps wait for each other in a cycle: {' -> '.join(cycle)}."
            graph = {name: inputs for name, inputs in graph.items() if name not in cycle}


@dataclass(frozen=True)
class _Check:
    steps: Mapping[str, Step]
    tools: Mapping[str, Tool]
    limits: Limits
    params: Mapping[str, Any]
    unavailable: Collection[str]

    def problems(self, step: Step) -> Iterator[str]:
        if step.id in RESERVED_IDS:
            yield "this id is reserved. Choose another."
        yield from self._call(step, step.tool, step.args)
        if step.fallback:
            yield from (f"fallback: {problem}" for problem in self._call(step, step.fallback.tool, step.fallback.args))
        for name in step.after:
            if name not in self.steps:
                yield f'`after` names "{name}", which is no step.{did_you_mean(name, self.steps)}'
        yield from self._for_each(step)
        for condition in (step.when, step.until, *step.preconditions):
            if isinstance(condition, str) and (problem := condition_problem(condition, self.steps)):
                yield problem
        if step.until is not None and step.tool in self.tools and self.tools[step.tool].effect != "read":
            yield f"`until` repeats its step, so it needs a tool that only reads, which {step.tool} is not."
        for reference in references_in([step.when, step.for_each, step.requires], self.steps):
            yield from self._reference(reference, step, has_item=False)
        for reference in references_in([step.args, step.until, step.fallback and step.fallback.args], self.steps):
            yield from self._reference(reference, step, has_item=step.for_each is not None)

    def problems_of_answer(self, answer: str) -> Iterator[str]:
        for reference in references_in(answer, self.steps):
            yield from self._reference(reference, Step(id="answer", tool=""), has_item=False)

    def _call(self, step: Step, name: str, args: dict[str, Any]) -> Iterator[str]:
        if name not in self.tools:
            # A missing name has been reported with the file's form.
            yield from [f'unknown tool "{name}".{did_you_mean(name, self.tools)}'] if name or step.round else []
            return
        schema = self.tools[name].parameters
        parameters = fields_of(schema)
        yield from (f'{name} needs the argument "{key}".' for key in schema.get("required", []) if key not in args)
        for key, value in args.items():
            if key in parameters:
                yield from self._argument(step, key, value, parameters[key])
            elif schema.get("additionalProperties", False) is False:
                hint = did_you_mean(key, parameters) or f" It takes {', '.join(parameters) or 'none'}."
                yield f'{name} has no argument "{key}".{hint}'
        if self.tools[name].builtin and (problem := self._of_plan_steps(name, args)):
            yield problem

    def _of_plan_steps(self, name: str, args: dict[str, Any]) -> str | None:
        code, schema = args.get("code"), self._schema(name, args)
        if name != "compute" or not isinstance(code, str):
            return schema_problem(schema) if schema else None
        if any(references_in(code, self.steps)):
            return "code takes no reference, or a result would run as code. Put it in data, and use its key."
        return code_problem(literal(code, self.steps))

    def _schema(self, name: str, args: dict[str, Any]) -> Schema | None:
        """That of a `think` step, where the plan spells it out."""
        schema = args.get("schema") if name == "think" and self.tools[name].builtin else None
        return schema if isinstance(schema, dict) and not any(references_in(schema, self.steps)) else None

    def _argument(self, step: Step, key: str, value: Any, wanted: Schema) -> Iterator[str]:
        kinds = " or ".join(sorted(types_of(wanted)))
        if reference := lone_reference(value, self.steps):
            # Parameters come from the command line as text, which is converted for the tool.
            if reference.name != "params" and not fits(given := self._shape(reference, step), wanted):
                yield f'argument "{key}" must be of type {kinds}, but {reference} is {" or ".join(types_of(given))}.'
            return
        value = value if step.round else _as_written(value, wanted)
        is_literal = not any(references_in(value, self.steps))
        for error in Draft202012Validator(wanted).iter_errors(literal(value, self.steps) if is_literal else value):
            if is_literal or not any(references_in(error.instance, self.steps)):
                yield f'argument "{key}" is wrong: {_explain(error.message, error.validator, error.instance, kinds)}.'

    def _for_each(self, step: Step) -> Iterator[str]:
        if isinstance(step.for_each, list) and len(step.for_each) > self.limits.fan_out:
            yield f"`for_each` has {len(step.for_each)} items, past the limit fan_out={self.limits.fan_out}."
        if isinstance(step.for_each, str):
            reference = lone_reference(step.for_each, self.steps)
            if reference is None or not fits(self._shape(reference, step), {"type": "array"}):
                yield f"`for_each` needs a list or a reference to one, and {step.for_each} is neither."

    def _reference(self, reference: Reference, step: Step, has_item: bool) -> Iterator[str]:
        name = reference.name
        if name == "item" and not has_item:
            yield f"{reference} is known only in the arguments of a `for_each` step. Write ${reference} for the text."
        elif name == "params":
            if reference.path and reference.path[0] not in self.params:
                yield f"{reference} has no value. Give it with --params {reference.path[0]}=VALUE."
        elif name != "item" and name not in self.steps:
            yield f"{reference} refers to no step.{did_you_mean(name, self.steps)}"
        elif name in self.unavailable:
            yield f'{reference} has no value, because "{name}" did not succeed.'
        elif self._shape(reference, step) is None:
            yield f"{reference} does not exist. {self._what_exists(reference, step)}"

    def _what_exists(self, reference: Reference, step: Step) -> str:
        while (shape := self._shape(reference, step)) is None:
            reference = Reference(reference.name, reference.path[:-1])
        if fields := fields_of(shape):
            return f"{reference} has the fields {', '.join(fields)}."
        return f"{reference} is of type {' or '.join(types_of(shape))}."

    def _shape(self, reference: Reference, user: Step) -> Schema | None:
        if reference.name == "params":
            return shape_at(shape_of(dict(self.params)), reference.path) or {}
        if reference.name == "item":
            source = lone_reference(user.for_each, self.steps)
            known = source and source.name != "item" and self._shape(source, user)
            return shape_at(items_of(known or None), reference.path)
        step = self.steps.get(reference.name)
        if step is None or step.tool not in self.tools or (step.fallback and step.fallback.tool != step.tool):
            return {}
        result = self.tools[step.tool].result_schema or {}
        if step.tool == "think" and self.tools[step.tool].builtin and step.args.get("schema") is not None:
            result = simplified(self._schema(step.tool, step.args))
        # Its own `until` sees one item's result, and other steps see the list.
        whole = step.for_each is not None and step is not user
        return shape_at({"type": "array", "items": result} if whole else result, reference.path)


def _as_written(value: Any, wanted: Schema) -> Any:
    """A file needs no quotes around text, so where a tool wants text, a number or a boolean is its spelling."""
    if isinstance(value, dict):
        return {name: _as_written(inner, field_of(wanted, name)) for name, inner in value.items()}
    if isinstance(value, list):
        return [_as_written(item, items_of(wanted)) for item in value]
    return conform(value, wanted) if isinstance(value, Spelled | int | float) else value


def _explain(message: str, keyword: object, value: Any, kinds: str) -> str:
    if keyword == "anyOf" and kinds:
        return f"{as_text(value)[:80]} is not a valid value of type {kinds}"
    return message[:200]
