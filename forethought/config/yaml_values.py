"""Builds plain values from YAML's parse events.

PyYAML's own loaders follow YAML 1.1 (`no` is false, `12:30` is 750), keep the last of two equal keys, and set no
bound on nesting or aliases. Its C parser has none of these faults, so only that is used.
"""

import copy
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from forethought.errors import InputError
from forethought.state.scalars import Spelled, scalar

LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_CONSTANTS = (
    dict.fromkeys(["", "~", "null", "Null", "NULL"])
    | dict.fromkeys(["true", "True", "TRUE"], True)
    | dict.fromkeys(["false", "False", "FALSE"], False)
)
_INTEGER = r"[-+]?(0|[1-9][0-9]{0,99})"
_FLOAT = rf"({_INTEGER}(\.[0-9]+)?|[-+]?\.[0-9]+)([eE][-+]?[0-9]+)?"
_PLAIN_TAGS = (None, "!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:seq", "tag:yaml.org,2002:map")
# What one value counts for beside its text, so that many empty values are a large document too.
_VALUE_SIZE = 8


def parse_yaml(text: str, name: str, max_depth: int, max_alias_size: int, spelled: bool = False) -> Any:
    events = yaml.parse(text, Loader=LOADER)
    try:
        return _Builder(events, name, max_depth, max_alias_size, spelled).document()
    except yaml.MarkedYAMLError as error:
        # Recent versions of libyaml look far enough ahead to meet a limit of their own first.
        if "nesting depth" in str(error.problem):
            raise InputError(f"{name}: values are nested more than {max_depth} levels deep. Flatten them.") from None
        mark, start = error.problem_mark, error.context_mark
        place = f"{name}, line {mark.line + 1}, column {mark.column + 1}" if mark else name
        context = f" {error.context} from line {start.line + 1}" if start and error.context else ""
        advice = _advice(text.split("\n")[: mark.line + 1][-2:] if mark else [])
        raise InputError(f"{place}: not valid YAML: {error.problem}{context}. {advice}") from None
    except yaml.YAMLError:
        raise InputError(f"{name} holds control characters. Save it as plain UTF-8 text.") from None


def _advice(last_lines: list[str]) -> str:
    if any(line.startswith("```") for line in last_lines):
        return "Remove the ``` lines."
    if any("\N{NO-BREAK SPACE}" in line for line in last_lines):
        return "Replace the no-break space on or above this line with a plain one."
    if any(line.lstrip(" ").startswith("\t") for line in last_lines):
        return "Indent with spaces, not tabs."
    return "Check the indentation, quotes and brackets."


def write_yaml(values: Any, inline: bool = False) -> str:
    class Dumper(yaml.SafeDumper):
        """Also quotes text such as 1e3, which only YAML 1.2 takes for a number."""

    Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(f"{_FLOAT}$"), list("+-.0123456789"))
    Dumper.add_representer(str, _as_a_block_if_long)
    Dumper.add_representer(Spelled, _without_quotes)
    return yaml.dump(
        values, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=math.inf, default_flow_style=inline
    )


def _as_a_block_if_long(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # YAML takes these three for line breaks, and only double quotes keep them as they are.
    style = '"' if re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _without_quotes(dumper: yaml.SafeDumper, text: Spelled) -> yaml.ScalarNode:
    resolver: Any = dumper
    return dumper.represent_scalar(resolver.resolve(yaml.ScalarNode, text, (True, False)), str(text))


class _Built(NamedTuple):
    value: Any
    size: int
    levels: int


@dataclass
class _Builder:
    events: Iterator[Any]
    name: str
    max_depth: int
    alias_allowance: int
    spelled: bool
    anchors: dict[str, _Built] = field(default_factory=dict)

    def document(self) -> Any:
        document = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                value = self._build(event, 0).value
                if value is not None and document is not None:
                    raise self._fault(event, "a second document starts here. Remove the --- line above it.")
                document = document if value is None else value
        return document

    def _build(self, event: Any, depth: int) -> _Built:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag not in _PLAIN_TAGS:
            raise self._fault(event, f"the tag {event.tag} is not supported. Remove it, or put the value in quotes.")
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else _plain_value(event.value)
            value = scalar(event.value) if self.spelled and isinstance(value, int | float) else value
            built = _Built(value, _VALUE_SIZE + len(event.value), 0)
        else:
            self._check_depth(event, depth + 1)
            built = self._list(depth + 1) if isinstance(event, yaml.SequenceStartEvent) else self._mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = built
        return built

    def _list(self, depth: int) -> _Built:
        items = [self._build(event, depth) for event in self._until_end()]
        return _holding([item.value for item in items], items)

    def _mapping(self, depth: int) -> _Built:
        entries: dict[str, _Built] = {}
        inherited: dict[str, Any] = {}
        for key in self._until_end():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._fault(key, "a key must be text. Put a value that starts with { or [ in quotes.")
            if key.value in entries:
                raise self._fault(key, f'the key "{key.value}" is repeated. Keep one.')
            entries[key.value] = entry = self._build(next(self.events), depth)
            if key.value == "<<":
                for source in entry.value if isinstance(entry.value, list) else [entry.value]:
                    if not isinstance(source, dict):
                        raise self._fault(key, "<< merges mappings only. Give it an alias of one.")
                    inherited = source | inherited
        own = {key: entry.value for key, entry in entries.items() if key != "<<"}
        return _holding(inherited | own, list(entries.values()), sum(map(len, entries)))

    def _alias(self, event: Any, depth: int) -> _Built:
        built = self.anchors.get(event.anchor)
        if built is None:
            raise self._fault(event, f"the alias *{event.anchor} names no earlier value. If it is text, quote it.")
        self.alias_allowance -= built.size
        if self.alias_allowance < 0:
            raise self._fault(event, "aliases expand past the size limit. Use fewer of them.")
        self._check_depth(event, depth + built.levels)
        return built._replace(value=copy.deepcopy(built.value))

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > self.max_depth:
            raise self._fault(event, f"values are nested more than {self.max_depth} levels deep. Flatten them.")

    def _fault(self, event: Any, cause: str) -> InputError:
        return InputError(f"{self.name}, line {event.start_mark.line + 1}: {cause}")


def _holding(value: Any, children: list[_Built], key_size: int = 0) -> _Built:
    size = _VALUE_SIZE + key_size + sum(child.size for child in children)
    return _Built(value, size, 1 + max((child.levels for child in children), default=0))


def _plain_value(text: str) -> Any:
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if re.fullmatch(_INTEGER, text):
        return int(text)
    if re.fullmatch(_FLOAT, text) and math.isfinite(float(text)):
        return float(text)
    return text
