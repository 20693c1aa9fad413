"""Changes a recipe's file. What is not changed stays as it was written, comments included."""

import json
import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from forethought.config.documents import MAX_BYTES, MAX_DEPTH, read_text
from forethought.config.sources import validated
from forethought.config.splicing import end_of
from forethought.config.yaml_values import parse_yaml
from forethought.errors import InputError, faulty
from forethought.recipes.finding import SUFFIXES
from forethought.recipes.format import Parameter
from forethought.system.files import folder_locked, staged
from forethought.text.decoding import decode, with_content

JINJA = re.compile(r"\{[{%#]")
KEY = re.compile(r"[^\W\d]\w*")
NAME_CHARACTERS = 80

_TAG = re.compile(r"(?s)\{%[-+]?\s*raw.*?endraw\s*[-+]?%\}|(\{\{.*?\}\}|\{%.*?%\})")
# Inside a tag: a text, or a name that is no attribute, filter or function.
_NAME = re.compile(r"""'[^']*'|"[^"]*"|[.|]\s*\w+|(\w+)\b(?!\s*\()""")
_NOT_PLAIN = "This file is not laid out plainly enough to be changed here. Edit its text."


def without_jinja(text: str) -> str:
    return JINJA.sub(lambda found: f"{{% raw %}}{found[0]}{{% endraw %}}", text)


def stem_for(name: str) -> str:
    stem = "-".join(re.findall(r"[^\W_]+", name.lower()))
    if not stem or len(name) > NAME_CHARACTERS or not name.isprintable():
        raise faulty("name", f"A recipe's name is one line of up to {NAME_CHARACTERS} characters, with a word in it.")
    return stem[:60]


def free_path(wanted: Path, own: Path | None = None) -> Path:
    """Numbered if need be. A recipe is found by its stem, whatever its suffix."""
    taken = {file.stem.lower() for file in wanted.parent.glob("*") if file != own and file.suffix.lower() in SUFFIXES}
    stems = (wanted.stem if number == 1 else f"{wanted.stem}-{number}" for number in count(1))
    return wanted.with_stem(next(stem for stem in stems if stem not in taken))


def replace_text(path: Path, was: str, text: str) -> None:
    """Only if the file still holds what was read. It keeps its encoding and line ends."""
    try:
        with folder_locked(path.parent):
            if read_text(path).splitlines() != was.splitlines() or (old := decode(path.read_bytes())) is None:
                raise InputError(f"{path} has changed since you opened it. Copy your text, and open it again.")
            with staged(path, old.encode(with_content(old, text.replace("\r\n", "\n")))) as put_in_place:
                put_in_place()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    except UnicodeEncodeError as error:
        raise InputError(f"The encoding of {path} has no {error.object[error.start]!r}. Save it as UTF-8.") from None


def with_title(text: str, title: str) -> str:
    return _spliced(text, _field(text, "title"), json.dumps(without_jinja(title), ensure_ascii=False))


def with_parameters(text: str, changes: Mapping[str, Mapping[str, Any]]) -> str:
    """New fields by a parameter's present key. A `key` renames it everywhere, and None removes a field."""
    old = [_read(text, node) for node in _field(text, "parameters").value]
    for key in changes.keys() - {fields["key"] for fields in old}:
        raise InputError(f'The recipe has no parameter "{key}".')
    keys = {fields["key"]: changes.get(fields["key"], {}).get("key", fields["key"]) for fields in old}
    in_tags = {found[1] for tag in _TAG.finditer(text) for found in _NAME.finditer(tag[1] or "")} | {"recipe_dir"}
    for place, (key, fields) in enumerate(zip(keys, old, strict=True)):
        if key in changes:
            _check(key, fields | dict(changes[key]), [*keys.values()], in_tags - keys.keys())
        for name, value in changes.get(key, {}).items():
            if fields.get(name) != value:
                text = _with_field(text, _field(text, "parameters").value[place], name, value)
    renamed = {key: new for key, new in keys.items() if new != key}
    return _with_keys(text, renamed) if renamed else text


def _with_field(text: str, mapping: Any, name: str, value: Any) -> str:
    """JSON is YAML too, and a null field is an absent one."""
    written = json.dumps(value, ensure_ascii=False)
    for key, old in mapping.value:
        if key.value == name:
            return f"{text[: key.end_mark.index]}: {written}{text[end_of(text, old) :]}"
    end = end_of(text, mapping.value[-1][1])
    if mapping.flow_style:
        return f'{text[:end]}, "{name}": {written}{text[end:]}'
    end += len(re.split(r"[\r\n]", text[end:], maxsplit=1)[0])
    return f"{text[:end]}\n{' ' * mapping.start_mark.column}{name}: {written}{text[end:]}"


def _check(key: str, fields: dict[str, Any], keys: list[str], taken: set[str]) -> None:
    fields = {name: value for name, value in fields.items() if value is not None}
    if fields["key"] != key and not KEY.fullmatch(fields["key"]):
        raise faulty(f"{key}.key", "Use letters, digits and underscores.")
    if keys.count(fields["key"]) > 1:
        raise faulty(f"{key}.key", f'Two parameters cannot both be "{fields["key"]}".')
    if fields["key"] in taken:
        raise faulty(f"{key}.key", f'The recipe\'s template uses "{fields["key"]}" for something else.')
    try:
        parameter = validated(Parameter, fields, f'The parameter "{key}"')
    except InputError as error:
        raise InputError(
            error.cause, fields={f"{key}.{name or 'default'}": why for name, why in error.fields.items()}
        ) from None
    if parameter.default and parameter.value_of(parameter.default) is None:
        raise faulty(f"{key}.default", f"The default must be {parameter.expects}.")


def _with_keys(text: str, renamed: Mapping[str, str]) -> str:
    def in_tag(tag: re.Match[str]) -> str:
        return _NAME.sub(lambda found: renamed.get(found[1], found[0]), tag[0]) if tag[1] else tag[0]

    title, capitals = _field(text, "title"), {old.upper(): new.upper() for old, new in renamed.items()}
    written = text[title.start_mark.index : end_of(text, title)]
    text = _spliced(text, title, re.sub(r"\w+", lambda word: capitals.get(word[0], word[0]), written))
    text = re.sub(r"(?<!\$)(\$\{params\.)(\w+)", lambda found: found[1] + renamed.get(found[2], found[2]), text)
    return _TAG.sub(in_tag, text)


def _field(text: str, name: str) -> Any:
    """The YAML node of one of the recipe's own fields."""
    # Of the same length, so that a tag in a bare value is no YAML of its own and every place stays right.
    bare = re.sub(r"\{\{.*?\}\}|\{%.*?%\}", lambda tag: "x" * len(tag[0]), text).replace("\t", " ")
    try:
        # A change to what an alias stands for would change both places.
        if any(isinstance(token, yaml.AnchorToken) for token in yaml.scan(bare, yaml.SafeLoader)):
            raise InputError(_NOT_PLAIN)
        node: Any = yaml.compose(bare, yaml.SafeLoader)
        fields = {key.value: value for key, value in node.value}
        return ({key.value: value for key, value in fields["recipe"].value} if "recipe" in fields else fields)[name]
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise InputError(_NOT_PLAIN) from None


def _read(text: str, node: Any) -> dict[str, Any]:
    written = " " * node.start_mark.column + text[node.start_mark.index : end_of(text, node)]
    return dict(parse_yaml(written.replace("\t", " "), "The parameter", MAX_DEPTH, MAX_BYTES, spelled=True))


def _spliced(text: str, node: Any, written: str) -> str:
    return text[: node.start_mark.index] + written + text[end_of(text, node) :]
