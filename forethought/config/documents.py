"""Reads the YAML and JSON files that people write, and words what is wrong with them."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from forethought.errors import InputError
from forethought.state.scalars import scalar
from forethought.text.decoding import NOT_TEXT, decode
from forethought.text.display import did_you_mean

MAX_BYTES = 2_000_000
MAX_DEPTH = 32


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if len(content) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes. Make it smaller.")
    if (decoded := decode(content)) is None:
        raise InputError(f"{path} {NOT_TEXT}.")
    return decoded.text


def read_document(path: Path, max_bytes: int = MAX_BYTES, spelled: bool = False) -> Any:
    """A `.json` file as JSON and any other as YAML. Gives only values that JSON can hold."""
    is_json = path.suffix.lower() == ".json"
    return parse_document(read_text(path, max_bytes), str(path), is_json, MAX_DEPTH, max_bytes, spelled)


def parse_document(text: str, name: str, is_json: bool, max_depth: int, max_bytes: int, spelled: bool = False) -> Any:
    """With `spelled`, a number or a boolean whose spelling would be lost is a `Spelled`."""
    if is_json:
        return _parse_json(text, name, max_depth, spelled)
    from forethought.config.yaml_values import parse_yaml

    return parse_yaml(text, name, max_depth, max_bytes, spelled)


def _parse_json(text: str, path: str, max_depth: int, spelled: bool) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                raise InputError(f'{path}: the key "{key}" is repeated. Keep one.')
            mapping[key] = value
        return mapping

    def refuse_constant(name: str) -> None:
        raise InputError(f"{path}: {name} is not valid JSON. Write a number, or put it in quotes.")

    try:
        real = scalar if spelled else None
        document = json.loads(text, object_pairs_hook=without_repeats, parse_constant=refuse_constant, parse_float=real)
        if not deeper_than(document, max_depth):
            return document
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}.") from None
    except ValueError:
        raise InputError(f"{path}: a number has too many digits. Put it in quotes.") from None
    except RecursionError:
        pass
    raise InputError(f"{path}: values are nested more than {max_depth} levels deep. Flatten them.")


def deeper_than(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(deeper_than(child, levels - 1) for child in children)


def describe_errors(error: ValidationError, model: type[BaseModel]) -> list[str]:
    """One sentence for each problem, such as `limits.rounds: should be greater than 0.`"""
    return [f"{place}: {cause}" if place else cause for place, cause in causes_by_place(error, model).items()]


def causes_by_place(error: ValidationError, model: type[BaseModel]) -> dict[str, str]:
    by_place: dict[str, list[str]] = {}
    for problem in error.errors(include_url=False):
        place, fields = _locate(problem["loc"], model)
        by_place.setdefault(place, []).append(_cause(problem, fields))
    # A value that fits no member of a union fails once for each member.
    joined = {place: ", or ".join(dict.fromkeys(causes)) for place, causes in by_place.items()}
    return {place: cause if cause.endswith((".", "?")) else f"{cause}." for place, cause in joined.items()}


def _locate(location: Sequence[str | int], model: type[BaseModel]) -> tuple[str, list[str]]:
    """The path as a person writes it, and the fields that may stand at its end."""
    place, fields = "", []
    annotation: Any = model
    for part in location:
        if isinstance(part, int):
            place += f"[{part}]"
            continue
        if _is_union_label(part, annotation):
            continue
        place += f".{part}"
        owner = next(_models_in(annotation), None)
        fields = list(owner.model_fields) if owner else []
        annotation = owner.model_fields[part].annotation if owner and part in fields else None
    return place.removeprefix("."), fields


def _is_union_label(part: str, annotation: Any) -> bool:
    members = [member for member in get_args(annotation) if member is not type(None)]
    names = [getattr(member, "__name__", "").lower() for member in members]
    is_union = len(members) > 1 and getattr(annotation, "__origin__", None) is not dict
    return part == "[key]" or (is_union and part.partition("[")[0].lower() in names)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for member in get_args(annotation):
        yield from _models_in(member)


def _cause(problem: ErrorDetails, fields: list[str]) -> str:
    match problem["type"]:
        case "extra_forbidden":
            return "unknown field." + (did_you_mean(str(problem["loc"][-1]), fields) or " Remove it.")
        case "missing":
            return "is required"
        case "model_type" | "dict_type":
            return "should be a mapping of names to values"
        case "string_type":
            return "should be text"
        case "list_type":
            return "should be a list"
        case "int_type" | "int_parsing" | "int_from_float":
            return "should be a whole number"
        case "int_parsing_size":
            return "is too large"
        case "float_type" | "float_parsing":
            return "should be a number"
        case "bool_type" | "bool_parsing":
            return "should be true or false"
        case _:
            return problem["msg"].removeprefix("Value error, ").removeprefix("Input ").removeprefix("String ")
