"""Changes values in YAML text, by the places that the parser marks. All else stays as it was written."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from forethought.config.yaml_values import LOADER, write_yaml


class Unspliceable(Exception):
    """Its message is the cause."""


def end_of(text: str, node: Any) -> int:
    """A block's own end is where the next thing starts, past any comment."""
    return len(text[: _last(node).end_mark.index].rstrip(" \t\r\n"))


def differences(
    old: Mapping[str, Any], new: Mapping[str, Any], above: tuple[str, ...] = ()
) -> Iterator[tuple[str, ...]]:
    for name in {**new, **old}:
        if isinstance(old.get(name), dict) and isinstance(new.get(name), dict):
            yield from differences(old[name], new[name], (*above, name))
        # To Python, true is 1.
        elif name not in old or name not in new or json.dumps(old[name]) != json.dumps(new[name]):
            yield (*above, name)


def spliced(text: str, path: tuple[str, ...], whole: Mapping[str, Any], inline: bool) -> str:
    """Gives `path` what it has in `whole`, or removes it. Lines end in LF. The caller checks how the result reads."""
    tokens = list(yaml.scan(text, LOADER))
    node, values = _root(text, tokens), whole
    if not (isinstance(node, yaml.MappingNode) and node.value):
        return _started(text, node, _entry(path[0], values, 0, inline))
    for name in path:
        key, value = next((pair for pair in node.value if pair[0].value == name), (None, None))
        if key is None:
            return _added(text, node, name, values, inline) if name in values else text
        if name not in values or not isinstance(values[name], dict) or not isinstance(value, yaml.MappingNode):
            break
        node, values = value, values[name]
    else:
        # The section is there already, with no value in it.
        for name in values:
            text = spliced(text, (*path, name), whole, inline)
        return text
    comments = _comments(text, tokens, key.start_mark.index, end_of(text, value))
    if name not in values:
        return _removed(text, node, key, value, comments)
    is_flow = inline or node.flow_style or getattr(value, "flow_style", False)
    return _replaced(text, key, value, _entry(name, values, key.start_mark.column, is_flow), comments)


def _root(text: str, tokens: list[Any]) -> Any:
    # An alias would have the marks of its anchor, so a word of the same length stands in for it.
    for token in tokens:
        if isinstance(token, yaml.AliasToken):
            text = f"{text[: token.start_mark.index]}x{text[token.start_mark.index + 1 :]}"
    documents = list(yaml.compose_all(text, LOADER))
    return next((node for node in documents if isinstance(node, yaml.MappingNode)), next(iter(documents), None))


def _last(node: Any) -> Any:
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return node


def _line_end(text: str, place: int) -> int:
    return f"{text}\n".index("\n", place)


def _entry(name: str, values: Mapping[str, Any], column: int, inline: bool) -> str:
    if name not in values:
        return ""
    written = write_yaml({name: values[name]}, inline)
    # A block that keeps its last blank lines ends the document, so it must be quoted.
    if written.endswith("\n...\n"):
        return _entry(name, values, column, inline=True)
    return re.sub(r"\n(?=.)", "\n" + " " * column, written[1:-2] if inline else written[:-1])


def _comments(text: str, tokens: list[Any], start: int, end: int) -> list[str]:
    """Those in a stretch that is about to go. Comments can move, but an anchor or an alias would be lost."""
    comments: list[str] = []
    for token in [token for token in tokens if start <= token.start_mark.index < end]:
        if isinstance(token, yaml.AnchorToken | yaml.AliasToken):
            raise Unspliceable(f"line {token.start_mark.line + 1} has an anchor (&) or an alias (*)")
        comments += re.findall("#.*", text[start : token.start_mark.index])
        if getattr(token, "style", None) in ("|", ">"):
            comments += re.findall("#.*", text[token.start_mark.index : _line_end(text, token.start_mark.index)])
        start = token.end_mark.index
    return comments


def _started(text: str, node: Any, entry: str) -> str:
    """The first entry, where the file has only comments, a --- line, a null or {}."""
    if not entry:
        return text
    place = len(text)
    if node is not None:
        start, place = node.start_mark.index, node.end_mark.index
        if "#" not in text[start:place]:
            text, place = text[:start] + text[place:], start
    before, after = text[:place], text[place:].removeprefix("\n")
    return before + "\n" * (before[-1:] not in ("", "\n")) + f"{entry}\n{after}"


def _added(text: str, mapping: Any, name: str, values: Mapping[str, Any], inline: bool) -> str:
    if mapping.flow_style:
        place = end_of(text, mapping.value[-1][1]) if mapping.value else text.index("{", mapping.start_mark.index) + 1
        return text[:place] + ", " * bool(mapping.value) + _entry(name, values, 0, inline=True) + text[place:]
    column, last = mapping.value[0][0].start_mark.column, _last(mapping)
    place = _line_end(text, end_of(text, last))
    before = text[:place]
    if getattr(last, "style", None) in ("|", ">"):
        start = last.start_mark.index
        if place == len(text):
            # The line break that it gets now must not become part of its value.
            before = text[:start] + re.sub(r"([|>])[-+]?(\d?)[-+]?", r"\1\2-", text[start:], count=1)
        elif last.value.endswith("\n\n"):
            place = text.rindex("\n", start, last.end_mark.index)
            before = text[:place]
    return f"{before}\n{' ' * column}{_entry(name, values, column, inline)}{text[place:]}"


def _replaced(text: str, key: Any, value: Any, entry: str, comments: list[str]) -> str:
    start, end = key.start_mark.index, end_of(text, value)
    # The key keeps its quotes, and a value on its line keeps its column.
    name_end = next(token for token in yaml.scan(entry, LOADER) if isinstance(token, yaml.ValueToken)).end_mark.index
    first, newline, rest = entry[name_end:].partition("\n")
    gap = text[key.end_mark.index : value.start_mark.index]
    first = gap + first[1:] if first and re.fullmatch(r"[ \t]*:[ \t]+", gap) else f":{first}"
    line_end = _line_end(text, end) if newline else end
    above = "".join(f"{comment}\n{' ' * key.start_mark.column}" for comment in comments)
    written = above + text[start : key.end_mark.index] + first + text[end:line_end] + newline + rest
    return text[:start] + written + text[line_end:]


def _removed(text: str, mapping: Any, key: Any, value: Any, comments: list[str]) -> str:
    before, after = text[: key.start_mark.index], text[end_of(text, value) :]
    if mapping.flow_style:
        after = re.sub(r"\A((?:\s|#.*\n)*),", r"\1", after)
        # JSON allows no comma after the last entry.
        if key is mapping.value[-1][0] and len(mapping.value) > 1:
            previous = end_of(text, mapping.value[-2][1])
            before = before[:previous] + before[previous:].removeprefix(",")
    before += "".join(f"{comment}\n{' ' * key.start_mark.column}" for comment in comments)
    after = after.lstrip(" \t")
    if after[:1] in ("", "\n") and before.rstrip(" \t")[-1:] in ("", "\n"):
        return before.rstrip(" \t") + after[1:]
    return before + after
