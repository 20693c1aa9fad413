"""Takes a shell line apart with tree-sitter, down to the commands that other commands run. Nothing is expanded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from forethought.tools.shell_evaluation import SHELLS, text_of
from forethought.tools.shell_syntax import parse

if TYPE_CHECKING:
    from tree_sitter import Node


MAX_CHARACTERS = 200_000
MAX_PARTS = 10_000

# Syntax that only joins commands and spells their words. Anything else (an assignment, a loop, a function,
# arithmetic, a here-document) can change what a command does without showing in its words.
_PLAIN_SYNTAX = (
    *("program", "list", "pipeline", "subshell", "redirected_statement", "comment"),
    *("command", "command_name", "word", "number", "string", "string_content", "raw_string", "concatenation"),
    *("simple_expansion", "expansion", "variable_name", "special_variable_name"),
    *("command_substitution", "process_substitution", "file_redirect", "file_descriptor"),
)
_HARMLESS_REDIRECT = r"\d?[<>]&[ \t]*[\d-]|(\d|&)?(>>?|<)[ \t]*/dev/null"
_ESCAPE = r"(?s)\\(.)"

PYTHON = r"python[\d.]*"
_MAX_DEPTH = 8

# For each wrapper, its options that take a value.
_WRAPPERS = {
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group --host --prompt --chdir",
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "xargs": "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs",
    "timeout": "-k -s --kill-after --signal",
    "nice": "-n --adjustment",
    "ionice": "-c -n",
    "stdbuf": "-i -o -e",
    "time": "-f -o",
    "watch": "-n --interval",
    "exec": "-a",
    **dict.fromkeys(["command", "builtin", "nohup", "setsid", "busybox", "uvx", "npx", "coproc"], ""),
}
_PROJECT_RUNNERS = ("uv", "poetry", "pipenv", "pdm", "hatch", "pipx")


@dataclass(frozen=True)
class Command:
    # Without their quotes. An expansion stays as it was written.
    words: tuple[str, ...]
    source: str = ""
    # The same for all the commands of one pipeline.
    pipeline: int | None = None
    # A here-document or here-string.
    input_text: str = ""

    @property
    def program(self) -> str:
        return PurePosixPath(self.words[0]).name

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if not word.startswith("-")]


@dataclass
class Line:
    commands: list[Command] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    assigned_values: list[str] = field(default_factory=list)
    forks_itself: bool = False
    too_long: bool = False
    # Whether `commands` is sure to hold every command in the line.
    understood: bool = True
    # Whether the line does nothing but run `commands`.
    plain: bool = True


def parse_line(text: str) -> Line:
    if len(text) > MAX_CHARACTERS:
        return Line(too_long=True, understood=False, plain=False)
    source = _respelled(text).encode(errors="replace")
    root = parse(source)
    if root.descendant_count > MAX_PARTS:
        return Line(too_long=True, understood=False, plain=False)
    line = Line(understood=not root.has_error and not re.search(r"[\x00-\x08\x0b-\x1f]", text))
    waiting: list[tuple[Node, int | None, list[Node]]] = [(root, None, [])]
    while waiting:
        node, pipeline, redirects = waiting.pop()
        _record(node, pipeline, redirects, line)
        line.understood &= _is_read_as_bash_would(node, source)
        line.plain &= _is_plain(node)
        if node.type == "pipeline" and pipeline is None:
            pipeline = node.start_byte
        # The grammar hangs the redirections of a list's last command on the whole list.
        children = node.named_children
        own = node.children_by_field_name("redirect") if node.type == "redirected_statement" else []
        heir = next((child for child in reversed(children) if child not in own), None)
        passed = [] if node.type == "command" else own + redirects
        waiting += [(child, pipeline, passed if child == heir else []) for child in reversed(children)]
    line.understood &= source == text.encode(errors="replace")
    line.plain &= line.understood
    return line


def _respelled(text: str) -> str:
    """The grammar takes a backslash at the start of a line, or at the end of one inside a word, for a space."""
    # In a comment, a backslash joins nothing.
    joined = text if "#" in text else re.sub(r"(?<=[^\s\\])\\\n(?=\S)", "", text)
    return re.sub(r"\n\\(?=\w)", "\n", joined)


def _record(node: "Node", pipeline: int | None, redirects: "list[Node]", line: Line) -> None:
    if node.type == "command":
        redirects = redirects + node.children_by_field_name("redirect")
        words = node.children_by_field_name("name") + node.children_by_field_name("argument")
        # In `rm > log -rf /`, the grammar gives every later word to the redirection.
        words += [word for redirect in redirects for word in redirect.children_by_field_name("destination")[1:]]
        if words:
            given = "\n".join(_input_text(redirect) for redirect in redirects).strip()
            line.commands.append(Command(tuple(map(_unquoted, words)), text_of(node), pipeline, given))
    elif node.type == "file_redirect" and not re.fullmatch(_HARMLESS_REDIRECT, text_of(node)):
        targets = line.reads if any(child.type == "<" for child in node.children) else line.writes
        targets += map(_unquoted, node.children_by_field_name("destination")[:1])
    elif node.type == "variable_assignment":
        line.assigned_values += map(_unquoted, node.children_by_field_name("value"))
    elif node.type == "function_definition":
        name = re.escape(text_of(node.named_children[0]))
        line.forks_itself |= bool(re.search(rf"[\s{{(;]{name}\s*[|&]\s*{name}[\s&;)}}]", text_of(node)))


def _input_text(redirect: "Node") -> str:
    if redirect.type == "herestring_redirect":
        return " ".join(map(_unquoted, redirect.named_children))
    return "".join(text_of(child) for child in redirect.children if child.type == "heredoc_body")


def _is_read_as_bash_would(node: "Node", source: bytes) -> bool:
    """False where the grammar is known to hide a command, as in `a \\ #; b` or `${x:-`b`}`."""
    if node.type in ("word", "string_content", "regex"):
        hidden = r"`|\$[(\[]" if node.type == "string_content" else r"`|[$<>]\(|\$\[|\n"
        return not re.search(hidden, re.sub(_ESCAPE, "", text_of(node)))
    if node.type == "comment":
        before = source[max(node.start_byte - 2, 0) : node.start_byte]
        return not before or (before[-1:].isspace() and not before.startswith(b"\\"))
    if node.type == "command_substitution" and text_of(node).startswith("`"):
        return "\\" not in text_of(node) and text_of(node).count("`") == 2
    if node.type == "heredoc_redirect":
        quoted = any(child.type == "heredoc_start" and text_of(child)[:1] in "'\"\\" for child in node.children)
        return quoted or "`" not in text_of(node)
    if node.type in ("string", "heredoc_body"):
        return True
    gaps = [source[left.end_byte : right.start_byte] for left, right in pairwise(node.children)]
    if node.type == "program" and node.children:
        gaps += [source[: node.children[0].start_byte], source[node.children[-1].end_byte :]]
    blanks = b" \t" if node.type in ("command", "file_redirect", "redirected_statement") else b" \t\n"
    return all(not gap.replace(b"\\\n", b"").strip(blanks) for gap in gaps)


def _is_plain(node: "Node") -> bool:
    if node.type == "file_redirect":
        return bool(re.fullmatch(_HARMLESS_REDIRECT, text_of(node)))
    if node.type == "expansion":
        return bool(re.fullmatch(r"\$\{\w+\}", text_of(node)))
    return node.type in _PLAIN_SYNTAX


def _unquoted(node: "Node") -> str:
    match node.type:
        case "command_name" | "concatenation":
            return "".join(map(_unquoted, node.children))
        case "word":
            return re.sub(_ESCAPE, r"\1", text_of(node))
        case "raw_string":
            return text_of(node)[1:-1]
        case "string":
            return re.sub(r'\\([$`"\\])', r"\1", text_of(node)[1:-1])
        case "ansi_c_string":
            return re.sub(r"\\x([0-9a-fA-F]{2})", lambda code: chr(int(code[1], 16)), text_of(node)[2:-1])
        case _:
            return text_of(node)


def look_through(text: str) -> Line:
    """The line, with each command followed by those that it runs."""
    line = parse_line(text)
    waiting = [(command, 0) for command in reversed(line.commands)]
    line.commands = []
    while waiting:
        command, depth = waiting.pop()
        line.commands.append(command)
        # Only the shell knows which program an expansion names.
        line.understood &= not re.search(r"[$`{*?]", command.program)
        inner = [replace(command, words=words, source="") for words in wrapped_words(command) if words]
        if script := _script(command):
            inner += _absorb(parse_line(script), line, command)
        if inner and depth == _MAX_DEPTH:
            line.understood = False
        else:
            waiting += [(each, depth + 1) for each in reversed(inner)]
    return line


def wrapped_words(command: Command) -> Iterator[tuple[str, ...]]:
    program, rest = command.program, command.words[1:]
    if program == "command" and rest[:1] in (("-v",), ("-V",)):
        return
    if program in _WRAPPERS:
        words = after_options(rest, _WRAPPERS[program])
        yield words[1:] if program == "timeout" else words
    elif program in _PROJECT_RUNNERS and rest[:1] == ("run",):
        yield after_options(rest[1:], "--with --python -p --project --directory --extra --group")
    elif re.fullmatch(PYTHON, program) and "-m" in takewhile(lambda word: word.startswith("-"), rest):
        yield rest[rest.index("-m") + 1 :]
    elif program == "git" and rest and rest[0].startswith("-"):
        yield ("git", *after_options(rest, "-C -c --git-dir --work-tree"))
    elif program == "find":
        words_left = iter(rest)
        for word in words_left:
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                yield tuple(takewhile(lambda part: part not in (";", "+"), words_left))


def after_options(words: tuple[str, ...], with_value: str) -> tuple[str, ...]:
    position = 0
    while position < len(words) and re.match(r"-|\w+=", words[position]):
        position += 2 if words[position] in with_value.split() else 1
    return words[position:]


def _script(command: Command) -> str:
    """Text that the command runs as a shell line."""
    program, rest = command.program, command.words[1:]
    if program == "eval":
        return " ".join(rest)
    if program in ("watch", "trap"):
        return next((word for word in command.operands if " " in word), "")
    flag = r"-S|--split-string" if program == "env" else r"-[a-zA-Z]*c[a-zA-Z]*|--command"
    if program in (*SHELLS, "su", "env"):
        for position, word in enumerate(rest):
            if re.fullmatch(flag, word):
                return next((later for later in rest[position + 1 :] if not later.startswith("-")), "")
    return command.input_text if program in SHELLS else ""


def _absorb(script: Line, line: Line, runner: Command) -> list[Command]:
    line.reads += script.reads
    line.writes += script.writes
    line.assigned_values += script.assigned_values
    line.forks_itself |= script.forks_itself
    line.too_long |= script.too_long
    line.understood &= script.understood
    own_pipeline = -len(line.commands)
    return [
        replace(each, pipeline=runner.pipeline if each.pipeline is None else own_pipeline) for each in script.commands
    ]
