"""Puts referenced values into a shell command as data, never as code."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from forethought.errors import ToolError
from forethought.tools.shell_syntax import UNREADABLE, Heredoc, Place, heredocs_in, parse, place_of

NUMBER = re.compile(r"[+-]?[0-9]+")
PLAIN_WORD = re.compile(r"[A-Za-z0-9_@%+=:,./-]+")


@dataclass
class Value:
    """Referenced data, as opposed to the code that the command's author wrote."""

    text: str


@dataclass(frozen=True)
class BoundCommand:
    # What bash runs, and the variables that it reads the values from.
    script: str
    variables: dict[str, str]
    # The same command with the values quoted in place, for people and for the gate.
    display: str


@dataclass(frozen=True)
class Slot:
    """One value: the word that stands in for it while the command is parsed, and where that word is."""

    stand_in: str
    variable: str
    text: str
    place: Place


def bind_command(parts: Sequence[str | Value]) -> BoundCommand:
    """Join code and values so that each value is one word, whatever quotes are around it."""
    code = "".join(part for part in parts if isinstance(part, str))
    values = [part.text for part in parts if isinstance(part, Value)]
    if not values:
        return BoundCommand(code, {}, code)
    prefix = "FORETHOUGHT_VALUE"
    while any(prefix in text for text in (code, *values)):
        prefix += "X"
    stand_ins = [f"{prefix}_{number}_" for number in range(len(values))]
    remaining = iter(stand_ins)
    source = "".join(part if isinstance(part, str) else next(remaining) for part in parts).encode()
    root = parse(source)
    if root.has_error:
        raise ToolError(UNREADABLE)
    heredocs = list(heredocs_in(root, source))
    slots = [
        Slot(stand_in, stand_in.rstrip("_"), text, place_of(root, source, source.index(stand_in.encode()), heredocs))
        for stand_in, text in zip(stand_ins, values, strict=True)
    ]
    slots = [_checked(slot) for slot in slots]
    return BoundCommand(
        script=_render(source, heredocs, slots, as_script=True),
        variables={slot.variable: slot.text for slot in slots},
        display=_render(source, heredocs, slots, as_script=False),
    )


def _checked(slot: Slot) -> Slot:
    if "\0" in slot.text:
        raise ToolError("A referenced value holds a NUL character, which no command can take. Pass it in a file.")
    if slot.place.demand == "number":
        # A number often comes from a command's output, with its newline.
        if not NUMBER.fullmatch(slot.text.strip()):
            raise ToolError(
                f"The value {slot.text[:60]!r} stands where bash would evaluate it, as in arithmetic, "
                "so it must be a whole number. Pass it as an ordinary argument instead."
            )
        return replace(slot, text=slot.text.strip())
    if slot.place.demand == "word" and not PLAIN_WORD.fullmatch(slot.text):
        raise ToolError(
            f"The value {slot.text[:60]!r} stands where bash would read it as code or as a variable's name. "
            """Pass it as an ordinary argument instead, as in: sh -c 'wc "$1"' sh VALUE"""
        )
    return slot


def _render(source: bytes, heredocs: list[Heredoc], slots: list[Slot], as_script: bool) -> str:
    edits: list[tuple[tuple[int, int], str]] = []
    for heredoc in heredocs:
        body = source[slice(*heredoc.body)].decode()
        if inside := [slot for slot in slots if slot.stand_in in body]:
            edits += _heredoc_edits(heredoc, body, inside, as_script)
    for (start, end), text in sorted(edits, reverse=True):
        source = source[:start] + text.encode() + source[end:]
    command = source.decode()
    return _fill(command, [slot for slot in slots if slot.stand_in in command], as_script)


def _heredoc_edits(
    heredoc: Heredoc, body: str, slots: list[Slot], as_script: bool
) -> list[tuple[tuple[int, int], str]]:
    """Rewrite a heredoc so that it expands its variables, and no value can end it or lose its tabs."""
    if heredoc.strips_tabs:
        body = re.sub(r"(?m)^\t+", "", body)
    if heredoc.is_literal and as_script:
        body = _escape(body, "$`")
    body = _fill(body, slots, as_script)
    delimiter = heredoc.delimiter if heredoc.delimiter.isidentifier() else "END"
    while re.search(rf"(?m)^\s*{delimiter}", body.replace("\\\n", "")) or f"\n{delimiter}" in body:
        delimiter += "_"
    opener = f"<<'{delimiter}'" if heredoc.is_literal and not as_script else f"<<{delimiter}"
    return [(heredoc.opener, opener), (heredoc.body, body), (heredoc.closer, delimiter)]


def _fill(code: str, slots: list[Slot], as_script: bool) -> str:
    filled = ""
    for slot in slots:
        before, _, code = code.partition(slot.stand_in)
        filled += _closed_off(before, slot.place)
        if slot.place.demand == "number":
            filled += slot.text
        elif as_script:
            filled += _as_variable(slot)
        else:
            stands_alone = filled[-1:] == " " and code[:1] in " \n;|&)"
            quoted = _as_quoted(slot, stands_alone)
            filled += _escape(quoted, "`") if slot.place.in_backticks else quoted
    return filled + code


def _closed_off(code: str, place: Place) -> str:
    r"""The code before a value, changed so that a last `\`, `$` or `$name` cannot join with the value."""
    if place.quoting in ("single", "literal_heredoc", "comment"):
        return code
    *_, last = [None, *re.finditer(r"\\.|\\\Z|\$\$|\$(?:[A-Za-z_]\w*)?\Z", code, re.DOTALL)]
    if last is None or last.end() < len(code):
        return code
    if last[0] == "\\" or (last[0] == "$" and place.quoting != "ansi"):
        return f"{code[:-1]}\\{last[0]}"
    if last[0][0] == "$" and last[0] != "$$" and place.quoting != "ansi":
        return f"{code[: last.start()]}${{{last[0][1:]}}}"
    return code


def _as_variable(slot: Slot) -> str:
    expansion = f"${{{slot.variable}}}"
    match slot.place.quoting:
        case "double" | "heredoc" | "literal_heredoc":
            return expansion
        case "single":
            return f"'\"{expansion}\"'"
        case "ansi":
            return f"'\"{expansion}\"$'"
    return f'"{expansion}"'


def _as_quoted(slot: Slot, stands_alone: bool) -> str:
    text = slot.text
    match slot.place.quoting:
        case "argument" if stands_alone and PLAIN_WORD.fullmatch(text):
            return text
        case "double":
            return _escape(text, '$`"')
        case "operand":
            # Inside "${x:-"..."}", bash looks for the end of a <( even though it is quoted.
            return '"' + re.sub(r"(?<=[<>])\(", '""(', _escape(text, '$`"')) + '"'
        case "single":
            return text.replace("'", "'\"'\"'")
        case "ansi":
            return _escape(text, "'")
        case "heredoc":
            return _escape(text, "$`")
        case "literal_heredoc":
            return text
        case "comment":
            return " ".join(text.split())
    return "'" + text.replace("'", "'\"'\"'") + "'"


def _escape(text: str, special: str) -> str:
    return re.sub(rf"([\\{special}])", r"\\\1", text)
