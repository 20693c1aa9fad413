"""The tool `plan`, and how the calls of one reply become a round of steps.

Nothing is changed on the way: what is wrong goes back to the model.
"""

import re
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from forethought.models.prompt import ToolSpec, render
from forethought.state.plan import RESERVED_IDS, Fallback, Mark, Plan, Step, free_id, numbered
from forethought.state.references import Reference, escaped, join, map_texts, split, stray_in
from forethought.state.shapes import TEXT, Schema
from forethought.state.transcript import ToolCall
from forethought.text.display import excerpt
from forethought.tools.base import Tool, has_effect

_TEXTS: Schema = {"type": "array", "items": TEXT}
_OBJECT: Schema = {"type": "object", "additionalProperties": True}
_CALL = {"tool": TEXT, "args": _OBJECT, "inputs": _OBJECT}


class WrittenCall(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tool: str
    args: dict[str, Any] | None = None
    inputs: dict[str, Any] | None = None


class WrittenStep(WrittenCall):
    id: str = Field(pattern=r"^\w[\w-]*$", max_length=80, coerce_numbers_to_str=True)
    after: list[str] | None = None
    for_each: str | list[Any] | None = None
    when: str | bool | None = None
    until: str | None = None
    fallback: WrittenCall | None = None
    chance: float | None = Field(default=None, ge=0, le=1)
    requires: list[str] | None = None
    outcomes: list[str] | None = None


class WrittenPlan(BaseModel):
    model_config = ConfigDict(extra="forbid")

    steps: list[WrittenStep] | None = None
    independent: bool | None = None
    complete: bool | None = None
    answer: str | None = None
    strategy: str | None = None


def plan_name(tools: Collection[str]) -> str:
    return free_id("plan", tools)


def plan_spec(name: str, strategies: Mapping[str, str], steps: bool, own_steps: list[str], chances: bool) -> ToolSpec:
    """The schema is flat and small, since every provider must take it. The check holds each step to its tool's."""
    step = {"id": TEXT, **_CALL, "for_each": TEXT, "when": TEXT, "until": TEXT, "after": _TEXTS}
    step["fallback"] = _object(_CALL, "tool")
    step |= {"requires": _TEXTS, "outcomes": _TEXTS, "chance": {"type": "number"}} if chances else {}
    fields: dict[str, Schema] = {}
    if steps:
        fields["steps"] = {"type": "array", "items": _object(step, "id", "tool")}
        fields |= {"independent": {"type": "boolean"}, "answer": TEXT, "complete": {"type": "boolean"}}
    if strategies:
        fields["strategy"] = {"type": "string", "enum": list(strategies)}
    description = render("planning/plan_tool", strategies=strategies, steps=steps, own_steps=own_steps, chances=chances)
    return ToolSpec(name, description.messages[0].text, _object(fields, *["strategy"] * (not steps)))


def _object(properties: dict[str, Schema], *required: str) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required)}


@dataclass
class Round:
    steps: list[Step] = field(default_factory=list)
    # By call: the ids of its steps, each with the name that the model gave it. A plain call's has none.
    by_call: dict[str, dict[str, str]] = field(default_factory=dict)
    strategy: str = ""
    # Whether the model says that no result could call for another step.
    complete: bool = False
    foreseen: str = ""
    # With any of these, there are no steps.
    faults: list[str] = field(default_factory=list)


def read_round(calls: list[ToolCall], plan: Plan, tools: Mapping[str, Tool], marks: list[Mark]) -> Round:
    """The round that follows those of `plan`."""
    round = Round()
    plans = {call.id: _read_plan(call, round.faults) for call in calls if call.name == plan_name(tools)}
    round.faults += [
        f"the arguments of {call.name} are not a JSON object: {excerpt(call.unreadable, 300)}"
        for call in calls
        if call.unreadable is not None
    ]
    names = [step.id for one in plans.values() for step in one.steps or []]
    round.faults += [f'step "{name}": this id is repeated.' for name in dict.fromkeys(names) if names.count(name) > 1]
    round.faults += [f'step "{name}": this id is reserved. Choose another.' for name in RESERVED_IDS if name in names]
    round.strategy = next((one.strategy for one in plans.values() if one.strategy), "")
    round.complete = any(one.complete or one.answer for one in plans.values())
    if round.strategy and (names or len(calls) > 1):
        round.faults.append("a strategy is chosen by itself, with no steps and no other call.")
    if round.faults or round.strategy:
        return round

    # A name means the latest step that was given it, as a variable does.
    earlier = {step.id for step in plan.steps}
    ids = {numbered(step.id) if step.unnamed else step.alias or step.id: step.id for step in plan.steps}
    taken = {*earlier, *names, *RESERVED_IDS}
    for name in names:
        ids[name] = free_id(name, taken | set(ids)) if name in earlier else name
        taken.add(ids[name])
    reader, order = _StepReader(ids, round.faults), _Order(tools)
    own = {"round": plan.round + 1, "marks": marks, "on_error": "replan"}
    for call in calls:
        if written := plans.get(call.id):
            steps = list(map(reader.step, written.steps or []))
            round.foreseen = reader.answer(written) or round.foreseen
            round.by_call[call.id] = {step.id: step.alias or step.id for step in steps}
        else:
            steps = [Step(id=free_id(call.name, taken), tool=call.name, args=escaped(call.args), unnamed=True)]
            round.by_call[call.id] = {steps[0].id: ""}
            taken.add(steps[0].id)
        groups = [steps] if written and written.independent else [[step] for step in steps]
        for group in groups:
            ordered = order.place(group, items_too=not (written and written.independent))
            round.steps += [step.model_copy(update=own) for step in ordered]
    return Round(faults=round.faults) if round.faults else round


def _read_plan(call: ToolCall, faults: list[str]) -> WrittenPlan:
    try:
        written = WrittenPlan.model_validate(call.args)
    except ValidationError as error:
        faults += [f"{call.name}, {'.'.join(map(str, one['loc']))}: {one['msg']}." for one in error.errors()[:10]]
        return WrittenPlan()
    if not (written.steps or written.strategy or call.unreadable):
        faults.append(f"{call.name} needs at least one step.")
    return written


class _AnyName(Container[str]):
    def __contains__(self, name: object) -> bool:
        return True


@dataclass(frozen=True)
class _StepReader:
    """Gives a step in a plan file's form, where literals are escaped."""

    ids: Mapping[str, str]
    faults: list[str]

    def step(self, written: WrittenStep) -> Step:
        name, other = written.id, written.fallback
        return Step(
            id=self.ids[name],
            alias=name if self.ids[name] != name else "",
            tool=written.tool,
            args=self._arguments(written, name),
            after=[self.ids.get(one, one) for one in written.after or []],
            for_each=self._resolved(None if written.for_each == "" else written.for_each, name),
            when=self._resolved(None if written.when == "" else written.when, name),
            until=self._resolved(written.until or None, name),
            fallback=Fallback(tool=other.tool, args=self._arguments(other, name)) if other else None,
            chance=written.chance,
            requires=self._resolved(written.requires or [], name),
            outcomes=written.outcomes or [],
        )

    def answer(self, written: WrittenPlan) -> str:
        return str(self._resolved(written.answer or "", "answer"))

    def _arguments(self, written: WrittenCall, step: str) -> dict[str, Any]:
        args, inputs = written.args or {}, written.inputs or {}
        self.faults.extend(f'step "{step}": "{key}" is in both args and inputs.' for key in args if key in inputs)
        return {**escaped(args), **self._resolved(inputs, step)}

    def _resolved(self, value: Any, step: str) -> Any:
        def resolved(piece: str | Reference) -> str | Reference:
            if isinstance(piece, str) or piece.name in RESERVED_IDS:
                return piece
            if piece.name not in self.ids:
                known = f"The steps of this turn are {', '.join(list(self.ids)[-30:])}"
                self.faults.append(f'step "{step}": {piece} refers to no step. {known}. Put literal text in args.')
            return Reference(self.ids.get(piece.name, piece.name), piece.path)

        def rewritten(text: str) -> str:
            for name in re.findall(r"\$\$\{([\w-]+)[.\[]", text):
                if name in self.ids:
                    self.faults.append(f'step "{step}": $${{{name} is literal text. Keep a $ apart from a reference.')
            if stray := stray_in(text):
                self.faults.append(f'step "{step}": {stray} is no reference. Write one like ${{step.list[0].field}}.')
            return join(list(map(resolved, split(text, _AnyName()))))

        return map_texts(value, rewritten)


@dataclass
class _Order:
    """Reads run side by side. An effect keeps its place among the reads and the other effects."""

    tools: Mapping[str, Tool]
    _effects: list[str] = field(default_factory=list)
    _reads: list[str] = field(default_factory=list)

    def place(self, group: list[Step], items_too: bool) -> list[Step]:
        """The steps of one group do not wait for each other."""
        effects = [step.id for step in group if has_effect(step, self.tools)]
        placed = [
            step.model_copy(
                update={
                    "follows": [*self._effects, *(self._reads if step.id in effects else [])],
                    "in_order": items_too and step.id in effects and step.for_each is not None,
                }
            )
            for step in group
        ]
        reads = [step.id for step in group if step.id not in effects]
        self._effects, self._reads = (effects, reads) if effects else (self._effects, self._reads + reads)
        return placed
