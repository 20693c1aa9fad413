"""Follows untrusted text through a plan: what it has decided, and in words for a person, where a value came from."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from forethought.state.ledger import Entry, done_outcome
from forethought.state.outcomes import call_text
from forethought.state.plan import Plan, Step
from forethought.state.references import Reference, inputs_of, needs_of, references_in
from forethought.state.rules import argument_text
from forethought.text.display import listed, one_line
from forethought.tools.base import Tool
from forethought.tools.calls import Call

CALL_CHARACTERS = 100
# A shorter value is in any text by chance, and a longer one is the model's own prose.
VALUE_LENGTHS = range(2, 500)


class Origins:
    def __init__(self, plan: Plan, tools: Mapping[str, Tool], entries: Mapping[str, Entry], params_marked: bool):
        self._plan, self._tools, self._entries, self._params_marked = plan, tools, entries, params_marked

    @cached_property
    def _steps(self) -> dict[str, Step]:
        return {step.id: step for step in self._plan.steps}

    @cached_property
    def _has_choices(self) -> bool:
        return any(any(_choices_of(step)) or step.until for step in self._plan.latest_steps)

    def deciding(self, step: Step, is_fallback: bool) -> list[Reference]:
        """The untrusted values that decide whether it runs, or how often, also through the steps that it needs."""
        # A stranger's value can make a call fail, or keep a poll from ending, and so choose its fallback.
        written: list[Any] = [step.args, step.until] if is_fallback else []
        for one in self._needed(step) if self._has_choices else ():
            written += _choices_of(one) + [one.until] * (one is not step)
        return self._untrusted(written, step)

    def in_words(
        self, step: Step, template: Mapping[str, Any], call: Call, is_fallback: bool, request: str
    ) -> list[str]:
        """Sentences on the arguments that untrusted text has filled or may have chosen, and on what it decided."""
        said, filled, read = [], dict[str, list[str]](), self._read_before(step)
        for name, value in call.args.items():
            if references := self._untrusted(template.get(name), step):
                filled.setdefault(self._whence(references), []).append(f"{name} ({_listed(references)})")
            elif not any(references_in(template.get(name), self._steps)) and (rows := _holders(value, request, read)):
                whence = _listed(map(_spelled, rows))
                said.append(f"{name} is not in the request, and appears in untrusted text from {whence}.")
        if read and not said:
            said.append(f"The model wrote this call after it read untrusted text from {_listed(map(_spelled, read))}.")
        said += [f"Untrusted text from {whence} gave {', '.join(names)}." for whence, names in filled.items()]
        if references := self.deciding(step, is_fallback):
            said.append(f"Untrusted text from {self._whence(references)} decided that it runs ({_listed(references)}).")
        return said

    def _needed(self, step: Step) -> Iterator[Step]:
        """It and its round's steps that it needs. An earlier round's marks are on the step, since the model read it."""
        seen, left = {step.id}, [step]
        while left:
            yield (one := left.pop())
            needed = [self._steps[name] for name in needs_of(one, self._steps) if name not in seen]
            left += [other for other in needed if other.round == step.round]
            seen.update(other.id for other in needed)

    def _untrusted(self, template: Any, step: Step) -> list[Reference]:
        found: list[Reference] = []
        for reference in references_in(template, self._steps):
            if reference.name == "item":
                found += self._untrusted(step.for_each, step.model_copy(update={"for_each": None}))
            elif self._params_marked if reference.name == "params" else self._is_marked(reference.name):
                found.append(reference)
        return found

    def _is_marked(self, step_id: str) -> bool:
        return any("untrusted" in row.marks for row in self._rows(step_id))

    def _rows(self, step_id: str) -> list[Entry]:
        """The one with its result. Until it has one, those of all its calls."""
        done = done_outcome(self._entries, step_id)
        return [done] if done else [row for row in self._entries.values() if row.step_id == step_id]

    def _whence(self, references: list[Reference]) -> str:
        names = dict.fromkeys(reference.name for reference in references if reference.name != "params")
        return _listed(source for name in names for source in self._sources(name, set())) or "the run's parameters"

    def _sources(self, step_id: str, seen: set[str]) -> list[str]:
        """The calls that brought the text in. `think` and the like only pass it on."""
        seen.add(step_id)
        row = next((row for row in self._rows(step_id) if "untrusted" in row.marks), None)
        inputs = inputs_of(self._steps[step_id], self._steps)
        marked = [name for name in inputs if name != step_id and self._is_marked(name)]
        if row is None or self._brings_text(row) or not marked:
            return [_spelled(row)] if row else []
        return [source for name in marked if name not in seen for source in self._sources(name, seen)]

    def _brings_text(self, row: Entry) -> bool:
        tool = self._tools.get(row.tool)
        return tool is None or tool.source != "own" or tool.effect == "external"

    def _read_before(self, step: Step) -> list[Entry]:
        """The turn's calls whose untrusted results the model had seen when it wrote the step."""
        rows = (row for row in self._entries.values() if row.effect and row.round < step.round)
        return [row for row in rows if "untrusted" in row.marks and self._brings_text(row)]


def _holders(value: Any, request: str, rows: list[Entry]) -> list[Entry]:
    """Where a value that the model wrote out can be found, unless the user gave it."""
    parts = value if isinstance(value, list) else [value]
    texts = (argument_text(part) for part in parts if not isinstance(part, bool))
    patterns = [re.compile(rf"(?<!\w){re.escape(text)}(?!\w)") for text in texts if len(text) in VALUE_LENGTHS]
    strange = [pattern for pattern in patterns if not pattern.search(request)]
    return [row for row in rows if any(one.search(text) for one in strange for text in _leaves(row.result))]


def _choices_of(step: Step) -> list[Any]:
    return [step.when, step.for_each if isinstance(step.for_each, str) else None, step.preconditions]


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    else:
        yield argument_text(value)


def _spelled(row: Entry) -> str:
    """The row that sums up a `for_each` has no effect, and its arguments are not filled in."""
    return one_line(call_text(row), CALL_CHARACTERS) if row.effect else f"the calls of {row.tool}"


def _listed(things: Iterable[object]) -> str:
    return listed(list(dict.fromkeys(map(str, things))))
