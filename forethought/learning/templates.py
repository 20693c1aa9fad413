"""A plan that worked, with the request's values as parameters."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from forethought.learning.parameters import find_slots, leaves_of
from forethought.learning.slots import Slot, has_value, match, tidy, with_references
from forethought.planning.coverage import as_written
from forethought.state.plan import Mark, Plan, Step
from forethought.state.references import Reference, as_text, join, lone_reference, map_texts, split
from forethought.tools.base import Tool

_DATE = re.compile(r"\b(19|20)\d\d\b")


class Template(BaseModel):
    id: str
    # The request that it was made for, and the same with `${params.NAME}` for its values.
    request: str
    shape: str
    slots: dict[str, Slot]
    plan: Plan
    # The version of each tool that it calls.
    tools: dict[str, str]
    # A hash of what else the planner was told.
    context: str
    uses: int = 0
    # Why it is no longer used.
    retired: str | None = None

    def fill(self, request: str, marks: list[Mark]) -> Plan | None:
        """None unless the request has this shape."""
        values = match(self.shape, self.slots, request)
        return None if values is None else self._filled(values, marks).model_copy(update={"goal": request[:200]})

    def as_example(self) -> str:
        """As the planner's prompt shows its own examples."""
        plan = self._filled({name: slot.example for name, slot in self.slots.items()}, [])
        ids = {step.id for step in plan.steps}
        calls = [as_written(step, ids) for step in plan.steps]
        steps = [{"tool": c.tool, "args": c.args, **({"id": c.name} if c.name != c.tool else {})} for c in calls]
        return f"Request: {self.request}\nIts steps: {json.dumps(steps, ensure_ascii=False)}"

    def _filled(self, values: Mapping[str, str], marks: list[Mark]) -> Plan:
        ids = {step.id for step in self.plan.steps}

        def spell(piece: str | Reference) -> str | Reference:
            return values[str(piece.path[0])] if isinstance(piece, Reference) and piece.name == "params" else piece

        def fill(text: str) -> Any:
            lone = lone_reference(text, ids)
            if lone and lone.name == "params" and (slot := self.slots[str(lone.path[0])]).numeric:
                return slot.value(values[slot.name])
            return join(list(map(spell, split(text, ids))))

        def filled(step: Step) -> Step:
            changes = {"args": map_texts(step.args, fill), "for_each": map_texts(step.for_each, fill)}
            return step.model_copy(update={**changes, "marks": sorted({*step.marks, *marks})})

        return self.plan.model_copy(update={"steps": list(map(filled, self.plan.steps))})


def make_template(
    request: str, plan: Plan, tools: Mapping[str, Tool], known: str, context: str, stood_alone: bool
) -> Template | None:
    """`stood_alone` says that no earlier turn can have given the plan a value."""
    request, ids = tidy(request), {step.id for step in plan.steps}
    steps = [_without_learned_defaults(step, tools[step.tool], request) for step in plan.steps]
    slots = find_slots(request, steps, tools, known, plan.open)
    if slots is None:
        # A date that the request does not spell out will be wrong tomorrow.
        constants = " ".join(leaf.text for step in steps for leaf in leaves_of(step, tools[step.tool], request))
        if not stood_alone or any(found[0] not in request for found in _DATE.finditer(constants)):
            return None
    shape = join(with_references([request], slots or []))
    return Template(
        id=hashlib.sha256(" ".join(shape.lower().split()).encode()).hexdigest()[:8],
        request=request,
        shape=shape,
        slots={slot.name: slot for slot in slots or []},
        plan=plan.model_copy(update={"steps": [_with_parameters(step, slots or [], ids) for step in steps]}),
        tools={step.tool: tools[step.tool].version for step in steps},
        context=context,
    )


def _without_learned_defaults(step: Step, tool: Tool, request: str) -> Step:
    learned = [name for name in tool.tunable if name in step.args and not has_value(request, as_text(step.args[name]))]
    args = {name: value for name, value in step.args.items() if name not in learned}
    return step.model_copy(update={"args": args})


def _with_parameters(step: Step, slots: list[Slot], ids: set[str]) -> Step:
    numbers = {float(slot.example): slot.name for slot in slots if slot.numeric}

    def change(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: change(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(change, value))
        if type(value) in (int, float) and value in numbers:
            return str(Reference("params", (numbers[value],)))
        return join(with_references(split(value, ids), slots)) if isinstance(value, str) else value

    return step.model_copy(update={"args": change(step.args), "for_each": change(step.for_each)})
