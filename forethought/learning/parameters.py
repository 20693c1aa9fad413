"""Decides which of a request's values a plan may be run with others of.

A plan that holds a value from nowhere, such as a ticker for a company's name or half of an amount, may have worked it
out from any of the request's. It then gets no parameters.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from forethought.learning.slots import Slot, has_value, slot_for, standing_alone, tidy, values_in, with_references
from forethought.state.plan import Step
from forethought.state.references import as_text, split
from forethought.state.shapes import Schema, fields_of, items_of, types_of, without_null
from forethought.text.words import terms
from forethought.tools.base import Tool

_CODE = ("sql", "command", "expression", "pattern", "query", "url", "code")
_PROSE = re.compile(r"subject|body|text|message|content|title|note|memo|comment|description|task|question|reason")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
# Code needs these to round, to limit and to give a percentage.
_PLAIN_NUMBERS = {"0", "1", "2", "100"}


@dataclass(frozen=True)
class Leaf:
    """One scalar of a step's arguments."""

    name: str
    value: Any
    schema: Schema
    # A number is spelled as the request spells it, such as 12.50.
    text: str

    @property
    def is_number(self) -> bool:
        return type(self.value) in (int, float)


def leaves_of(step: Step, tool: Tool, request: str) -> Iterator[Leaf]:
    def spelled(number: float) -> str:
        found = [value for value, form in values_in(request) if form == "number" and float(value) == number]
        return found[-1] if found else as_text(number)

    def walk(name: str, value: Any, schema: Schema) -> Iterator[Leaf]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from walk(key, inner, fields_of(schema).get(key, {}))
        elif isinstance(value, list):
            for inner in value:
                yield from walk(name, inner, items_of(schema))
        elif value is not None:
            yield Leaf(name, value, schema, spelled(value) if type(value) in (int, float) else as_text(value))

    yield from walk("", step.args, tool.parameters)
    yield from walk("item", step.for_each, {})


def find_slots(
    request: str, steps: list[Step], tools: Mapping[str, Tool], later: Sequence[Step] = ()
) -> list[Slot] | None:
    """None if the plan has a value from nowhere, or code, which may have worked the request's values in.

    `later` has the steps that the model wrote after these, and will write anew.
    """
    if any(step.tool == "compute" and tools[step.tool].builtin for step in steps):
        return None
    request, ids = tidy(request), {step.id for step in steps}
    leaves = [leaf for step in steps for leaf in leaves_of(step, tools[step.tool], request)]
    slots = [slot for slot in _candidates(request, leaves) if _is_sure(slot, leaves, ids) and _users(slot, leaves, ids)]
    further = [leaf for step in later for leaf in leaves_of(step, tools[step.tool], request)]
    slots = _named([*slots, *_left_for(further, leaves, request)], [*leaves, *further], request)
    fixed = " ".join(piece for piece in with_references([request], slots) if isinstance(piece, str))
    sources = fixed.lower()
    # As with the "Hello Jo" that an address gave, or a subject that sums up a quoted text.
    parts = {word for slot in slots for word in terms(slot.example.partition("@")[0]) if word.isalpha()}
    constants = {word for leaf in leaves if leaf.name != "sql" for word in terms(" ".join(_rest(leaf, slots, ids)))}
    if parts & constants - set(terms(fixed)):
        return None
    return slots if all(_is_accounted_for(leaf, slots, sources, ids) for leaf in leaves) else None


def _candidates(request: str, leaves: list[Leaf]) -> Iterator[Slot]:
    written = [value for value, _ in values_in(request)]
    whole = [leaf.text for leaf in leaves if not isinstance(leaf.value, bool) and leaf.text.strip()]
    for value in dict.fromkeys([*(text for text in whole if has_value(request, text)), *written]):
        takers = [leaf for leaf in leaves if leaf.text == value]
        choices = [one for leaf in takers[:1] for one in without_null(leaf.schema).get("enum", [])]
        is_whole = any(types_of(leaf.schema) - {"null"} in ({"integer"}, {"string"}) for leaf in takers)
        if slot := slot_for(value, request, list(map(as_text, choices)), is_whole and "." not in value):
            yield slot.model_copy(update={"numeric": any(leaf.is_number for leaf in takers)})


def _left_for(further: list[Leaf], leaves: list[Leaf], request: str) -> list[Slot]:
    """The values that only later steps take, each as a whole argument, such as the address for a result."""
    taken, early = {leaf.text for leaf in further}, " ".join(leaf.text for leaf in leaves).casefold()
    found = (slot for slot in _candidates(request, further) if slot.form not in ("word", "choice"))
    return [slot for slot in found if slot.example in taken and slot.example.casefold() not in early]


def _rest(leaf: Leaf, slots: list[Slot], ids: set[str]) -> list[str]:
    return [piece for piece in with_references(split(leaf.text, ids), slots) if isinstance(piece, str)]


def _users(slot: Slot, leaves: list[Leaf], ids: set[str]) -> list[Leaf]:
    holders = (leaf for leaf in leaves if slot.example in leaf.text)
    return [leaf for leaf in holders if _rest(leaf, [slot], ids) != _rest(leaf, [], ids)]


def _is_sure(slot: Slot, leaves: list[Leaf], ids: set[str]) -> bool:
    """Whether each place where the plan has the value is surely that value, and there is no other."""
    users = _users(slot, leaves, ids)
    inside = [leaf for leaf in users if leaf.text != slot.example]
    # In "order 1", a quantity of 1 or a LIMIT 1 is the same by chance.
    places = {leaf.name for leaf in users if not _PROSE.search(leaf.name)}
    times = max((len(re.findall(standing_alone(slot.example), leaf.text)) for leaf in inside), default=0)
    by_chance = len(slot.example) < 3 and (
        len(places) > 1 or times > 1 or (slot.example in _PLAIN_NUMBERS and bool(inside))
    )
    # Such text could end a quote in SQL or a command.
    breaks_code = slot.form in ("quoted", "url") and any(leaf.name in _CODE for leaf in inside)
    # Outside quotes, only a number is a value there. Anything else, such as a column's name, is part of the code.
    unquoted = (_QUOTED.sub(" ", leaf.text) for leaf in inside if leaf.name in ("sql", "expression"))
    breaks_code |= slot.form != "number" and any(has_value(text, slot.example) for text in unquoted)
    disguised = len(slot.example) > 2 and any(
        slot.example.lower() in piece.lower() for leaf in leaves for piece in _rest(leaf, [slot], ids)
    )
    return not (by_chance or breaks_code or disguised)


def _named(slots: list[Slot], leaves: list[Leaf], request: str) -> list[Slot]:
    """Named for the parameter that takes it. A value that the request has only inside a longer one is dropped."""
    numbered = [slot.model_copy(update={"name": f"v{place}"}) for place, slot in enumerate(slots)]
    shown = {piece.path[0] for piece in with_references([request], numbered) if not isinstance(piece, str)}
    named: dict[str, Slot] = {}
    for slot in (slot for slot in numbered if slot.name in shown):
        takers = (leaf.name for leaf in leaves if leaf.text == slot.example and leaf.name.isidentifier())
        stem = next(takers, slot.form)
        name = next(name for n in range(1, len(slots) + 1) if (name := f"{stem}_{n}" if n > 1 else stem) not in named)
        named[name] = slot.model_copy(update={"name": name})
    return list(named.values())


def _is_accounted_for(leaf: Leaf, slots: list[Slot], sources: str, ids: set[str]) -> bool:
    rest = " ".join(_rest(leaf, slots, ids)).strip()
    if not rest or leaf.value == leaf.schema.get("default", ...) or _occurs(rest, sources):
        return True
    if leaf.name in _CODE:
        constants = re.findall(r"'([^']*)'|(?<![\w.])(\d+(?:\.\d+)?)", rest)
        particulars = [text.strip(" %") or number for text, number in constants if number not in _PLAIN_NUMBERS]
        particulars += [value for value, form in values_in(rest) if form in ("file", "url", "email")]
        # A search's words are all constants.
        particulars += rest.split() if leaf.name in ("query", "url") else []
    elif _PROSE.search(leaf.name):
        particulars = [value for value, form in values_in(rest) if form != "quoted"]
    else:
        particulars = re.findall(r"[^\W_]+", rest)
    return all(_occurs(value, sources) for value in particulars if value)


def _occurs(value: str, sources: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(value.lower())}s?(?![^\W_])", sources))
