"""Which result of the user's tools can feed which parameter, going by their names."""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from forethought.planning.naming import (
    is_bare_key,
    is_code,
    is_identifier,
    is_named_for,
    is_search_term,
    meaning_of,
    subject_of,
)
from forethought.planning.ordering import only_looks
from forethought.planning.wording import words
from forethought.state.references import EVERY, Part
from forethought.state.shapes import Schema, fields_of, items_of, paths_in, shape_at, types_of
from forethought.tools.base import Tool

LONGEST_CHAIN = 3
_LISTED_FIELDS = re.compile(r"(?i)\b(?:returns?|gives|with|fields|keys):? (\w+(?:, \w+)*,? and \w+)(?:[.;]|$)")
_ONE_VALUE = {"string", "integer"}

Path = tuple[Part, ...]


def key_of(tool: Tool) -> str | None:
    """The parameter by which a look-up of the user's finds its one thing."""
    required = tool.parameters.get("required", [])
    return str(required[0]) if len(required) == 1 and only_looks(tool) and not tool.builtin else None


@dataclass(frozen=True)
class Wiring:
    tools: Mapping[str, Tool]
    # Result schemas by tool, declared or remembered.
    known: Mapping[str, Schema]

    @cached_property
    def look_ups(self) -> dict[str, str]:
        """Each look-up's key."""
        return {name: key for name, tool in self.tools.items() if (key := key_of(tool))}

    @cached_property
    def identifiers(self) -> set[str]:
        own = [tool for tool in self.tools.values() if not tool.builtin]
        meanings = (meaning_of(name, tool) for tool in own for name in fields_of(tool.parameters))
        return {name for name in meanings if is_identifier(name) and name != "id"}

    @cached_property
    def finders(self) -> list[str]:
        """The look-ups that go by a name, and not by a key."""
        return [name for name, key in self.look_ups.items() if is_search_term(key)]

    def mistakes_for_a_name(self, look_up: str, args: Mapping[str, object]) -> bool:
        """Whether a finder is given what seems to be the key of another look-up."""
        has_keys = any(map(is_identifier, self.look_ups.values()))
        return has_keys and look_up in self.finders and is_code(args.get(self.look_ups[look_up]))

    @cached_property
    def takes_numbers(self) -> bool:
        """Whether some look-up's key is an integer id."""
        keys = (
            fields_of(self.tools[name].parameters)[key] for name, key in self.look_ups.items() if is_identifier(key)
        )
        return any("integer" in types_of(key) for key in keys)

    def is_a_role(self, parameter: str) -> bool:
        """Whether no tool is about its subject. With no tool for managers, an employee's id is a `manager_id`."""
        return parameter.endswith("_id") and not any(subject_of(parameter) in words(name) for name in self.tools)

    def wants(self, look_up: str) -> str:
        return meaning_of(self.look_ups[look_up], self.tools[look_up])

    def path_for(self, parameter: str, shape: Schema, giver: str) -> Path | None:
        """Where the result of the tool `giver` has the one value, or list of values, that is named for a parameter."""
        paths = [path for path in paths_in(shape) if not fields_of(shape_at(shape, path))]
        if not paths:
            return self._whole_for(parameter, shape, giver)
        spelled = {place: [part for part in path if isinstance(part, str)] for place, path in enumerate(paths)}
        subject = subject_of(parameter)
        is_about_it = bool(subject) and set(words(subject)) <= set(words(giver))
        tests = (
            lambda names: names[-1] == parameter,
            lambda names: is_named_for("_".join(names), parameter),
            lambda names: len(names) == 1 and is_named_for(f"{giver}_{names[0]}", parameter),
            lambda names: len(names) == 1 and is_about_it and is_bare_key(names[0]),
            lambda names: is_named_for(names[-1], subject),
        )
        found = next(filter(None, ([paths[n] for n in spelled if test(spelled[n])] for test in tests)), [])
        if len(found) != 1 or fields_of(items_of(shape_at(shape, found[0]))):
            return None
        last = shape_at(shape, tuple(0 if part == EVERY else part for part in found[0]))
        return (*found[0], EVERY) if "array" in types_of(last) else found[0]

    @cached_property
    def shapes(self) -> dict[str, Schema]:
        """The known schemas, and for the other tools the fields that their descriptions mention."""
        return {name: self.known.get(name, {}) for name in self.tools} | {
            name: {"type": "object", "properties": fields, "additionalProperties": True}
            for name, tool in self.tools.items()
            if self.is_unseen(name) and (fields := self._mentioned(tool))
        }

    def is_unseen(self, name: str) -> bool:
        """Whether it gives an object, or may, whose fields are not known."""
        shape = self.known.get(name)
        return name in self.tools and not fields_of(shape) and types_of(shape) <= {"object"}

    def route(self, shape: Schema, giver: str, field: str, unused: set[str]) -> list[str] | None:
        """The fewest of the `unused` look-ups that lead from a result to a field, if there is one such way."""
        ways: deque[tuple[Schema, list[str]]] = deque([(shape, [giver])])
        while ways:
            arrived = [way[1:] for at, way in ways if self.path_for(field, at, way[-1]) is not None]
            if arrived or len(ways[0][1]) > LONGEST_CHAIN:
                return arrived[0] if len(arrived) == 1 else None
            ways = deque(
                (self.shapes[name], [*way, name])
                for at, way in ways
                for name in self.next_look_ups(at, way[-1])
                if name in unused and name not in way
            )
        return None

    def next_look_ups(self, shape: Schema, giver: str) -> list[str]:
        others = (name for name in self.look_ups if name != giver)
        return [name for name in others if self.path_for(self.wants(name), shape, giver) is not None]

    def _whole_for(self, parameter: str, shape: Schema, giver: str) -> Path | None:
        """A bare value, or a list of them, that the tool describes as this key: "Ids of a member's books"."""
        tool, is_list = self.tools.get(giver), "array" in types_of(shape)
        kinds = types_of(items_of(shape) if is_list else shape)
        if tool is None or tool.builtin or not (kinds and kinds <= _ONE_VALUE and is_identifier(parameter)):
            return None
        is_its_own = any(meaning_of(name, tool) == parameter for name in fields_of(tool.parameters))
        is_described = set(words(parameter)) <= set(words(f"{giver} {tool.description}"))
        return (EVERY,) * is_list if is_described and not is_its_own else None

    def _mentioned(self, tool: Tool) -> dict[str, Schema]:
        own = {name for key in fields_of(tool.parameters) for name in (key, meaning_of(key, tool))}
        text = tool.description
        fields: dict[str, Schema] = {name: {} for name in re.findall(r"\b[a-z]+(?:_[a-z]+)+\b", text)}
        fields |= {name: {} for listed in _LISTED_FIELDS.findall(text) for name in re.split(r",? and |, ", listed)}
        for name in self.identifiers - own:
            if found := re.search(rf"(?i)\b{'[ _]?'.join(words(name))}(s?)\b", text):
                is_spelled_out = any(is_named_for(field, name) for field in fields)
                fields |= {} if is_spelled_out else {name + found[1]: {}}
        lists = {name for name in fields if name.endswith("s") and is_identifier(name[:-1])}
        return {
            name: {"type": "array"} if name in lists else {}
            for name in sorted(fields)
            if name not in own and name not in self.tools
        }
