"""Finds the commands that other commands run: `sudo x`, `xargs x`, `bash -c "x"`, `find -exec x`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from forethought.safety.shell_syntax import Command, Line, parse_line
from forethought.tools.shell_evaluation import SHELLS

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
