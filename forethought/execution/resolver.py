"""Turns a step into calls, by filling in its references."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import dropwhile
from typing import Any

from jsonschema import Draft202012Validator

from forethought.errors import ToolError
from forethought.execution.literals import LITERALS
from forethought.execution.origins import Origins
from forethought.state.conditions import holds
from forethought.state.ledger import Entry, done_outcome, fallback_key, fingerprint
from forethought.state.plan import Effect, Mark, Plan, Step
from forethought.state.references import Reference, as_text, follow, plain_inside, references_in, split, substitute
from forethought.state.scalars import Spelled
from forethought.state.shapes import conform, fields_of
from forethought.tools.base import Tool, has_effect
from forethought.tools.calls import Call, PreparedCall
from forethought.tools.shell_binding import BoundCommand, Value, bind_command


@dataclass(frozen=True)
class Job:
    """One row's worth of work: a step, one of its items, or the fallback of either."""

    step: Step
    key: str
    tool: str
    args: dict[str, Any]
    # Values that only this job sees: its `item`.
    own_values: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def whole(cls, step: Step) -> "Job":
        return cls(step, step.id, step.tool, step.args)

    @property
    def is_fallback(self) -> bool:
        return self.key.endswith(fallback_key(""))

    @property
    def fallback(self) -> "Job | None":
        other = None if self.is_fallback else self.step.fallback
        return replace(self, key=fallback_key(self.key), tool=other.tool, args=other.args) if other else None

    def blank_entry(self) -> Entry:
        return Entry(key=self.key, step_id=self.step.id, round=self.step.round, tool=self.tool, args=self.args)


class Resolver:
    """Fills in a plan's references from the ledger and the parameters."""

    def __init__(
        self,
        plan: Plan,
        params: dict[str, Any],
        tools: Mapping[str, Tool],
        entries: Mapping[str, Entry],
        fan_out: int,
        param_marks: Iterable[Mark] = (),
    ) -> None:
        self._param_marks = frozenset(param_marks)
        self.ids = {step.id for step in plan.steps}
        self._params = params
        self._tools = tools
        self._entries = entries
        self._fan_out = fan_out
        self._origins = Origins(plan, tools, entries, "untrusted" in self._param_marks)

    def entry(self, job: Job) -> Entry:
        return self._entries.get(job.key) or job.blank_entry()

    def is_known(self, value: Any) -> bool:
        """Whether every step that a value refers to is done."""
        return all(self._done(ref.name) for ref in references_in(value, self.ids) if ref.name in self.ids)

    def uses_item(self, value: Any) -> bool:
        return any(reference.name == "item" for reference in references_in(value, self.ids))

    def effect_of(self, tool: str) -> Effect:
        return self._tools[tool].effect

    def has_effect(self, step: Step) -> bool:
        return has_effect(step, self._tools)

    def jobs(self, step: Step) -> list[Job]:
        whole = Job.whole(step)
        if step.for_each is None:
            return [whole]
        items = substitute(step.for_each, self.ids, lambda reference: self._look_up(reference, whole))
        if not isinstance(items, list):
            raise ToolError(f"for_each needs a list, and was given {as_text(items)[:80]}")
        if len(items) > self._fan_out:
            raise ToolError(f"for_each has {len(items)} items, past the limit fan_out={self._fan_out}.")
        return [replace(whole, key=f"{step.id}[{n}]", own_values={"item": item}) for n, item in enumerate(items)]

    def holds(self, condition: str | bool, job: Job) -> bool:
        return holds(condition, self.ids, lambda reference: self._look_up(reference, job))

    def prepare(self, job: Job) -> PreparedCall:
        tool, entry = self._tools[job.tool], self.entry(job)
        command = None
        if entry.edited:
            args = entry.args
        else:
            args = {name: self._argument(name, value, tool, job) for name, value in job.args.items()}
            if tool.builtin and tool.name == "shell" and "command" in args:
                command = self._bind(job)
                args["command"] = command.display
        marks = {name: self._marks(job.args.get(name), job.step) for name in args}
        known = {"effect": tool.effect, "idempotent": tool.idempotent, "fingerprint": fingerprint(tool.name, args)}
        is_controlled = bool(self._origins.deciding(job.step, job.is_fallback))
        call = Call(tool, args, marks, frozenset(job.step.marks), is_controlled)
        origins = partial(self._origins.in_words, job.step, job.args, call, job.is_fallback)
        return PreparedCall(call, entry.change(args=args, **known), command, origins)

    def _argument(self, name: str, template: Any, tool: Tool, job: Job) -> Any:
        schema = fields_of(tool.parameters).get(name, {})
        look_up = partial(self._look_up, job=job)
        write = LITERALS.get((tool.name, name)) if tool.builtin else None
        # A lone reference is the whole expression or query, and no value inside one.
        if write and isinstance(template, str) and len(pieces := split(template, self.ids)) > 1:
            return write(pieces, look_up)
        value = substitute(template, self.ids, look_up)
        if value is not None:
            if job.step.round and not any(references_in(template, self.ids)):
                # What a model wrote out has passed the check as it is.
                return value
            # A sub-recipe reads each value by the type that it declares.
            return str(value) if tool.is_subtask and isinstance(value, Spelled) else conform(value, schema)
        if name in tool.parameters.get("required", []) and not Draft202012Validator(schema).is_valid(None):
            raise ToolError(f'{template} is null, and "{name}" needs a value.')
        return None

    def _bind(self, job: Job) -> BoundCommand:
        pieces = split(as_text(job.args["command"]), self.ids)
        return bind_command(
            [p if isinstance(p, str) else Value(as_text(plain_inside(self._look_up(p, job)))) for p in pieces]
        )

    def _look_up(self, reference: Reference, job: Job) -> Any:
        values = {"params": self._params, **job.own_values}
        if reference.name not in values and (source := self._done(reference.name)):
            if cause := _gap_in(source, reference):
                raise ToolError(f"{reference} is not whole, so it is not passed on. {cause}")
            values[reference.name] = source.result
        return follow(reference, values)

    def _marks(self, template: Any, step: Step) -> frozenset[Mark]:
        marks: set[Mark] = set()
        for reference in references_in(template, self.ids):
            if reference.name == "item":
                marks |= self._marks(step.for_each, step.model_copy(update={"for_each": None}))
            elif reference.name == "params":
                marks |= self._param_marks
            elif source := self._done(reference.name):
                marks.update(source.marks)
        return frozenset(marks)

    def _done(self, step_id: str) -> Entry | None:
        return done_outcome(self._entries, step_id)


def _gap_in(source: Entry, reference: Reference) -> str | None:
    """Why the value is not whole. One item of a list that was cut short is."""
    if not source.cut:
        return None
    name, *rest = [*dropwhile(lambda part: not isinstance(part, str), reference.path)] or [""]
    if "" in source.cut or not name:
        return min(source.cut.values())
    is_one_item = rest and isinstance(rest[0], int) and rest[0] >= 0
    return None if is_one_item else source.cut.get(str(name))
