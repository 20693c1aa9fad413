"""Where a referenced value stands in a bash command: inside which quotes, and whether bash would evaluate it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from forethought.errors import ToolError
from forethought.tools.shell_evaluation import Demand, demand_at, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

Quoting = Literal["argument", "bare", "double", "single", "ansi", "operand", "heredoc", "literal_heredoc", "comment"]

QUOTINGS: dict[str, Quoting] = {
    "string": "double",
    "raw_string": "single",
    "ansi_c_string": "ansi",
    "expansion": "operand",
    "comment": "comment",
    "command_substitution": "bare",
    "process_substitution": "bare",
}
CLOSERS = {b"$(": b")", b"${": b"}", b"$[": b"]", b"`": b"`"}
UNREADABLE = (
    "The command's quoting cannot be followed, so a referenced value cannot be placed in it safely. "
    'Check its syntax, or assign the reference to a variable first and use "$name".'
)


@dataclass(frozen=True)
class Place:
    quoting: Quoting
    demand: Demand | None = None
    in_backticks: bool = False


@dataclass(frozen=True)
class Heredoc:
    """Byte offsets of `<<END`, of the body, and of the closing line without its newline."""

    opener: tuple[int, int]
    body: tuple[int, int]
    closer: tuple[int, int]
    delimiter: str
    is_literal: bool
    strips_tabs: bool


def parse(source: bytes) -> "Node":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language())).parse(source).root_node


def heredocs_in(root: "Node", source: bytes) -> Iterator[Heredoc]:
    nodes = [root]
    while nodes:
        node = nodes.pop()
        if node.type == "heredoc_redirect":
            yield _read_heredoc(node, source)
        nodes.extend(child for child in node.children if child.type != "heredoc_body")


def _read_heredoc(node: "Node", source: bytes) -> Heredoc:
    parts = {child.type: child for child in node.children}
    operator, start, end = parts.get("<<") or parts["<<-"], parts["heredoc_start"], parts["heredoc_end"]
    delimiter = re.sub(r"""['"\\]""", "", text_of(start))
    body = _body_start(node, start.end_byte, source)
    indent = rb"\t*" if operator.type == "<<-" else b""
    closer = re.compile(b"^" + indent + re.escape(delimiter.encode()) + b"$", re.MULTILINE).search(source, body)
    # The parser also ends a body at a line that only starts with the delimiter, which bash does not.
    if closer is None or closer.end() != end.end_byte:
        raise ToolError(f"{UNREADABLE} The heredoc must end at the first line that starts with {delimiter}.")
    opener = (operator.start_byte, start.end_byte)
    return Heredoc(opener, (body, closer.start()), closer.span(), delimiter, delimiter != text_of(start), bool(indent))


def _body_start(heredoc: "Node", opener_end: int, source: bytes) -> int:
    """The line after the opener. The parser's own answer is late when a body starts with white space or a backslash."""
    for token in re.compile(rb"\\.|\n", re.DOTALL).finditer(source, opener_end):
        enclosing = (node for node in _ancestors(heredoc, token.start()) if node.start_byte >= opener_end)
        if token[0] == b"\n" and not any(node.type in QUOTINGS for node in enclosing):
            return token.end()
    raise ToolError(UNREADABLE)


def place_of(root: "Node", source: bytes, offset: int, heredocs: list[Heredoc]) -> Place:
    """The place of the value whose stand-in word starts at this offset."""
    for heredoc in heredocs:
        start, end = heredoc.body
        if start <= offset < end:
            if any(map(_is_backticks, _ancestors(root, heredoc.opener[0]))):
                raise ToolError(UNREADABLE)
            if heredoc.is_literal:
                return Place("literal_heredoc")
            return _place_in_heredoc(source[start:end], offset - start)
    ancestors = _ancestors(root, offset)
    backticks = [node for node in ancestors if _is_backticks(node)]
    if _is_beyond_the_parser(ancestors) or any("\\" in text_of(node) for node in backticks):
        return Place("bare", "number")
    quoting: Quoting = next((QUOTINGS[node.type] for node in ancestors if node.type in QUOTINGS), "bare")
    if quoting == "bare" and ancestors[1].type in ("command", "file_redirect"):
        quoting = "argument"
    return Place(quoting, None if quoting == "comment" else demand_at(ancestors), bool(backticks))


def _ancestors(root: "Node", offset: int) -> list["Node"]:
    """The nodes around an offset, innermost first."""
    ancestors = []
    node = root.descendant_for_byte_range(offset, offset + 1)
    while node is not None:
        ancestors.append(node)
        node = node.parent
    return ancestors


def _is_backticks(node: "Node") -> bool:
    return node.type == "command_substitution" and text_of(node).lstrip().startswith("`")


def _is_beyond_the_parser(ancestors: list["Node"]) -> bool:
    leaf = ancestors[0]
    if leaf.type in ("heredoc_start", "heredoc_end"):
        return True
    # Patterns are not parsed any further, and "${x:-'...'}" has quotes that are not quotes.
    if leaf.type in ("regex", "extglob_pattern", "word"):
        return re.search(r"""['"`]|\$[({\[]""", re.sub(r"\\.", "", text_of(leaf))) is not None
    in_expansion = any(node.type == "expansion" for node in ancestors[1:3])
    return in_expansion and leaf.type in ("raw_string", "ansi_c_string")


def _place_in_heredoc(body: bytes, offset: int) -> Place:
    """The parser misses expansions in a heredoc's body, so each is cut out and parsed alone."""
    position = 0
    while opener := re.compile(rb"\\.|\$[({\[]|`", re.DOTALL).search(body, position, offset):
        position = opener.end()
        if opener[0] not in CLOSERS:
            continue
        for closer in re.compile(re.escape(CLOSERS[opener[0]])).finditer(body, position):
            source = b": " + body[opener.start() : closer.end()]
            if not (root := parse(source)).has_error:
                position = closer.end()
                break
        else:
            raise ToolError(UNREADABLE)
        if position > offset:
            place = place_of(root, source, offset - opener.start() + 2, list(heredocs_in(root, source)))
            return place if opener[0] == b"$(" else replace(place, demand=place.demand or "word")
    return Place("heredoc")
