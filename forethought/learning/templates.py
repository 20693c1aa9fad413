"""A plan that worked, with the request's values as parameters."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Any

from pydantic import BaseModel

from forethought.errors import faulty
from forethought.learning.parameters import find_slots, leaves_of
from forethought.learning.slots import Slot, has_value, slot_for, tidy, values_in, with_references
from forethought.state.ledger import Entry, done_outcome
from forethought.state.plan import Mark, Plan, Step
from forethought.state.references import Reference, apart, as_text, join, lone_reference, map_texts, params_in, split
from forethought.state.run import Run
from forethought.state.scalars import scalar
from forethought.tools.base import Tool, has_effect

# The model is told the date, so that counts as a value. No parameter can have this name.
TODAY = "the day"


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
    workspace: str | None = None
    day: str = ""
    # `shape` with its letter case, spaces and last signs as they were written.
    verbatim: str = ""
    # The parameters for which the model has written this same plan with another value.
    varied: list[str] = []
    uses: int = 0
    # Why it is no longer used.
    retired: str | None = None

    def changed_by(self, values: Mapping[str, str]) -> set[str]:
        changed = {name for name, text in values.items() if text != self.slots[name].example}
        return changed | ({TODAY} if self.day != str(date.today()) else set())

    def is_sure_for(self, request: str, values: Mapping[str, str], tools: Mapping[str, Tool]) -> bool:
        """A value that looks copied may have been worked out. After a read the model sees that, and can mend it."""
        only_reads = not any(has_effect(step, tools) for step in self.plan.steps)
        is_borne_out = only_reads or self.changed_by(values) <= set(self.varied)
        return is_borne_out and self.holds_no_other_value(tools) and self._is_spelled_alike(request, values, tools)

    def _is_spelled_alike(self, request: str, values: Mapping[str, str], tools: Mapping[str, Tool]) -> bool:
        """A shape fits in any letter case and spacing, which may matter in text that the plan has copied."""
        if not self._constants(tools):
            return all(value in request for value in values.values())
        pieces = split(self.verbatim, ())
        return "".join(p if isinstance(p, str) else values[str(p.path[0])] for p in pieces) == request.strip()

    def _constants(self, tools: Mapping[str, Tool]) -> list[str]:
        """The text of its arguments, but for references and defaults."""
        ids = {step.id for step in self.plan.steps}
        leaves = (leaf for step in self.plan.steps for leaf in leaves_of(step, tools[step.tool], self.request))
        texts = (leaf.text for leaf in leaves if leaf.value != leaf.schema.get("default"))
        return [piece for text in texts for piece in split(text, ids) if isinstance(piece, str)]

    def holds_no_other_value(self, tools: Mapping[str, Tool]) -> bool:
        """Whether each word and figure of its arguments is the request's, or a default. A date would go stale."""

        def words(pieces: Iterable[str | Reference]) -> set[str]:
            texts = (piece.casefold() for piece in pieces if isinstance(piece, str))
            return {word for text in texts for word in re.findall(r"-?\d+(?:[.,:/-]\d+)*|\w+", text)}

        return words(self._constants(tools)) <= words(split(self.shape, ()))

    def as_example(self) -> str:
        plan = self.filled({name: slot.example for name, slot in self.slots.items()}, [])
        ids = {step.id for step in plan.steps}
        steps = [
            {"id": step.id, "tool": step.tool, **apart(step.args, ids)}
            | step.model_dump(include={"for_each"}, exclude_none=True)
            for step in plan.steps
        ]
        return f"The request was: {self.request}\nIts first steps: {as_text(steps)}"

    def filled(self, values: Mapping[str, str], marks: list[Mark]) -> Plan:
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
    request: str, plan: Plan, slots: list[Slot], tools: Mapping[str, Tool], context: str = "", workspace: str = ""
) -> Template:
    verbatim = verbatim_of(request, slots)
    request, ids = tidy(request), {step.id for step in plan.steps}
    shape = join(with_references([request], slots))
    return Template(
        id=hashlib.sha256(" ".join([workspace, *shape.lower().split()]).encode()).hexdigest()[:8],
        request=request,
        shape=shape,
        slots={slot.name: slot for slot in slots},
        plan=plan.model_copy(update={"steps": [_with_parameters(step, slots, ids) for step in plan.steps]}),
        tools={name: tools[name].version for name in dict.fromkeys(step.tool for step in plan.steps)},
        context=context,
        workspace=workspace or None,
        day=str(date.today()),
        verbatim=verbatim,
    )


def verbatim_of(request: str, slots: list[Slot]) -> str:
    return join(with_references([request.strip()], slots))


def first_round(request: str, plan: Plan, tools: Mapping[str, Tool]) -> Plan:
    """What the model wrote from the request alone. It may have chosen all the rest by what it read."""

    def as_written(step: Step) -> Step:
        tuned = [
            n for n in tools[step.tool].tunable if n in step.args and not has_value(request, as_text(step.args[n]))
        ]
        return step.model_copy(update={"args": {n: value for n, value in step.args.items() if n not in tuned}})

    steps = [as_written(step) for step in plan.steps if step.round == 1]
    return Plan(goal=plan.goal, strategy=plan.strategy, steps=steps, open=plan.round > 1, complete=plan.complete)


def can_be_a_template(plan: Plan) -> bool:
    """Only arguments get parameters, so a condition would keep the old request's values."""
    steps = plan.steps
    has_more = any(s.when is not None or s.until or s.fallback or s.preconditions or s.verifies for s in steps)
    return bool(steps) and not has_more and not params_in([[step.args, step.for_each] for step in steps])


def calls_of(plan: Plan) -> list[Any]:
    """What a plan does, whatever its steps are called."""
    places = {step.id: str(place) for place, step in enumerate(plan.steps)}

    def renamed(text: str) -> str:
        pieces = split(text, places)
        return join([p if isinstance(p, str) else Reference(places.get(p.name, p.name), p.path) for p in pieces])

    return [
        [step.tool, map_texts([step.args, step.for_each, step.when], renamed), sorted(map(places.__getitem__, waits))]
        for step in plan.steps
        for waits in [{*step.after, *step.follows}]
    ]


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


def generalise(
    run: Run,
    entries: Mapping[str, Entry],
    tools: Mapping[str, Tool],
    wanted: Mapping[str, str] | None,
    may_be_default: Callable[[str], bool],
) -> tuple[str, dict[str, Any], Plan | None]:
    """The request with references for its values, those values, and the plan if it can be fixed."""
    request, plan = run.recipe.request, run.plan
    chosen = None if wanted is None else _chosen(request, wanted, may_be_default)
    is_as_planned = all((row := done_outcome(entries, step.id)) and not row.is_edited for step in plan.steps)
    is_known = all(step.tool in tools for step in plan.steps)
    # After reads alone, the model may have found that nothing was to be done this time.
    is_all = plan.complete or any(has_effect(step, tools) for step in plan.steps)
    if plan.round == 1 and is_as_planned and is_known and is_all:
        whole = first_round(request, plan, tools)
        parameters = find_slots(request, whole.steps, tools) if can_be_a_template(whole) else None
        if parameters is not None and chosen is not None:
            # The plan may have been worked out from any other value, so only a model can plan for a new one.
            sure = {slot.example: slot for slot in parameters}
            named = [sure[one.example].model_copy(update={"name": one.name}) for one in chosen if one.example in sure]
            parameters = named if len(named) == len(chosen) else None
        if parameters is not None:
            template = make_template(request, whole, parameters, tools)
            values = {name: scalar(one.example) if one.numeric else one.example for name, one in template.slots.items()}
            if may_be_default(as_text(list(values.values()))):
                # No model will word the answer, so it shows all that the model's rested on.
                shown = [step.id for step in template.plan.steps]
                return template.shape, values, template.plan.model_copy(update={"answer": shown})
    found = filter(None, (slot_for(value, request) for value, _ in dict.fromkeys(values_in(request))))
    slots = [
        one.model_copy(update={"name": f"{one.form}_{n}"}) for n, one in enumerate(found, 1) if "{" not in one.example
    ]
    shape = join(with_references([request], slots := slots if chosen is None else chosen))
    return shape, {slot.name: slot.example for slot in slots if f".{slot.name}}}" in shape}, None


def _chosen(request: str, wanted: Mapping[str, str], may_be_default: Callable[[str], bool]) -> list[Slot]:
    slots = [Slot(name=key, form="quoted", example=value, pattern=".+") for key, value in wanted.items()]
    shown = params_in(join(with_references([request], (slot for slot in slots if slot.example))))
    for slot in slots:
        if slot.name not in shown or not may_be_default(slot.example):
            raise faulty("parameters", f'The request has no value "{slot.example}" of its own. Copy one exactly.')
    return slots
