"""References such as `${orders.rows[0].id}`: finding them in a step, and following them into results."""

import json
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from graphlib import TopologicalSorter
from typing import Any

from forethought.errors import ToolError
from forethought.state.plan import Step
from forethought.state.scalars import Spelled, plain

_PART = re.compile(r"""\.([^.\[\]{}$]+)|\[(-?\d+)\]|\[(\*)\]|\["([^"]*)"\]|\['([^']*)'\]""")
_REFERENCE = re.compile(rf"\$\$\{{|\$\{{(?P<name>\w[\w-]*)(?P<path>(?:{_PART.pattern})*)\}}")

# The path part `[*]`: every item of a list.
EVERY = slice(None)
Part = str | int | slice


@dataclass(frozen=True)
class Reference:
    name: str
    path: tuple[Part, ...] = ()

    def __str__(self) -> str:
        return "${" + self.name + "".join(map(_spell, self.path)) + "}"


def _spell(part: Part) -> str:
    if isinstance(part, str):
        return f'["{part}"]' if re.search(r"[.\[\]{}$]", part) else f".{part}"
    return "[*]" if part == EVERY else f"[{part}]"


def _read_part(match: re.Match[str]) -> Part:
    field, index, every, double_quoted, single_quoted = match.groups()
    return int(index) if index else EVERY if every else field or double_quoted or single_quoted or ""


@lru_cache(maxsize=4096)
def _reference(name: str, path: str) -> Reference:
    """A step's references are read by each stage of a run."""
    return Reference(name, tuple(map(_read_part, _PART.finditer(path))))


def split(text: str, names: Container[str]) -> list[str | Reference]:
    """Cut text into literal pieces and references. An undotted name outside `names`, like `${HOME}`, is literal."""
    if "${" not in text:
        return [text] if text else []
    if (lone := _REFERENCE.fullmatch(text)) and lone["name"] and lone["name"] in names:
        return [_reference(lone["name"], lone["path"])]
    pieces: list[str | Reference] = []
    position = 0
    for match in _REFERENCE.finditer(text):
        pieces.append(text[position : match.start()])
        position = match.end()
        name, path = match["name"], match["path"]
        if name is None:
            pieces.append("${")
        elif name in names or name in ("item", "params") or "." in path:
            pieces.append(_reference(name, path))
        else:
            pieces.append(match[0])
    return [piece for piece in [*pieces, text[position:]] if piece]


def join(pieces: list[str | Reference]) -> str:
    """The inverse of `split`."""
    return "".join(piece.replace("${", "$${") if isinstance(piece, str) else str(piece) for piece in pieces)


def lone_reference(value: Any, names: Container[str]) -> Reference | None:
    pieces = split(value, names) if isinstance(value, str) else []
    return pieces[0] if len(pieces) == 1 and isinstance(pieces[0], Reference) else None


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts_in(inner)


def references_in(value: Any, names: Container[str]) -> list[Reference]:
    if isinstance(value, str):
        return [piece for piece in split(value, names) if isinstance(piece, Reference)] if "${" in value else []
    found = []
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            if inner:
                found += references_in(inner, names)
    return found


def params_in(value: Any) -> set[str]:
    """The keys that it refers to as `${params.KEY}`."""
    return {str(one.path[0]) for one in references_in(value, ()) if one.name == "params" and one.path}


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: map_texts(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [map_texts(inner, change) for inner in value]
    return change(value) if isinstance(value, str) and not isinstance(value, Spelled) else value


def escaped(value: Any) -> Any:
    """So that no text in it is taken for a reference."""
    return map_texts(value, lambda text: join([text]))


def literal(value: Any, names: Container[str] = ()) -> Any:
    """The inverse of `escaped`. A reference stays as it is written."""
    return substitute(value, names, str)


def apart(args: dict[str, Any], names: Container[str]) -> dict[str, dict[str, Any]]:
    """A plan file's arguments as a model writes them: `args` are literal, and `inputs` have the references."""
    inputs = {key: value for key, value in args.items() if any(references_in(value, names))}
    literals = {key: literal(value, names) for key, value in args.items() if key not in inputs}
    spelled = map_texts(inputs, lambda text: join(split(text, names)))
    return {"args": literals, **({"inputs": spelled} if inputs else {})}


def stray_in(text: str) -> str | None:
    """The first `${` that is neither a reference nor escaped, with what follows it."""
    found = re.search(r"\$\{[^}]{0,60}\}?", _REFERENCE.sub(" ", text))
    return found and found[0]


def inputs_of(step: Step, ids: Container[str]) -> list[str]:
    """The steps whose results this one reads. `until` may read the step's own."""
    read = references_in(
        [step.args, step.for_each, step.when, step.requires, step.fallback and step.fallback.args], ids
    )
    if step.until:
        read += [reference for reference in references_in(step.until, ids) if reference.name != step.id]
    return list({reference.name: None for reference in read if reference.name in ids})


def needs_of(step: Step, ids: Container[str]) -> list[str]:
    """The steps without which this one is skipped."""
    return list(dict.fromkeys([*inputs_of(step, ids), *step.after]))


def steps_needing(names: Iterable[str], steps: Sequence[Step]) -> list[Step]:
    """Those that need one of the named steps, directly or not, each after those of them that it needs."""
    by_id, reached = {step.id: step for step in steps}, set(names)
    needs, found = {step.id: needs_of(step, by_id) for step in steps}, []
    for name in TopologicalSorter(needs).static_order():
        if reached.intersection(needs.get(name, ())):
            reached.add(name)
            found.append(by_id[name])
    return found


def dependencies_of(step: Step, ids: Container[str]) -> list[str]:
    return list(dict.fromkeys([*inputs_of(step, ids), *step.after, *step.follows]))


def as_text(value: Any) -> str:
    return str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def plain_inside(value: Any) -> Any:
    """A list or a mapping becomes JSON, where 3.10 is a number and not text."""
    return value if isinstance(value, str) else plain(value)


def follow(reference: Reference, values: Mapping[str, Any]) -> Any:
    def walk(value: Any, path: tuple[Part, ...]) -> Any:
        if not path:
            return value
        part = path[0]
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if isinstance(value, list):
            if part == EVERY:
                return [walk(item, path[1:]) for item in value]
            if isinstance(part, int) and -len(value) <= part < len(value):
                return walk(value[part], path[1:])
            found = f"a list of {len(value)}"
        elif isinstance(value, dict):
            if isinstance(part, str) and part in value:
                return walk(value[part], path[1:])
            found = f"an object with the fields {', '.join(list(value)[:30]) or '(none)'}"
        else:
            found = f"the value {as_text(value)[:80]}"
        raise ToolError(f"{reference} has no value: there is no {_spell(part)} in {found}.")

    if reference.name not in values:
        raise ToolError(f"{reference} has no value: {reference.name} gave no result.")
    return walk(values[reference.name], reference.path)


def substitute(value: Any, names: Container[str], look_up: Callable[[Reference], Any]) -> Any:
    """Fill in references. A lone one keeps its type, and what is filled in is never scanned again."""

    def fill(text: str) -> Any:
        pieces = split(text, names)
        if len(pieces) == 1 and isinstance(pieces[0], Reference):
            return look_up(pieces[0])
        return "".join(piece if isinstance(piece, str) else as_text(plain_inside(look_up(piece))) for piece in pieces)

    return map_texts(value, fill)
