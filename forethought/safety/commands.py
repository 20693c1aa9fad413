"""Compares a shell line with a rule's pattern. Allowing is strict, and forbidding is generous."""

import re
import shlex
from fnmatch import fnmatchcase

from forethought.safety.shell_syntax import PYTHON, Command, Line, after_options, parse_line, wrapped_words
from forethought.tools.shell_evaluation import SHELLS

_CHECK_NAME = r"(?i)(.*[^a-z])?(tests?|checks?|lint|typecheck|runtests)([^a-z].*)?"
_CHECKERS = (
    r"(pytest|py\.test|unittest|doctest|tox|nox|mypy|pyright|flake8|pylint|pyflakes|lint-imports|shellcheck"
    r"|eslint|jest|vitest|mocha|rspec|phpunit|ctest|ruff check|golangci-lint run|tsc( .*)? --noEmit"
    r"|(ruff format|black|prettier|cargo fmt)( .*)? --check|cargo (test|check|clippy)|go (test|vet)"
    r"|(dotnet|deno|bun|mix|swift) test|node --test)( .*)?"
)
_REWRITING_OPTION = r"--(fix|write|update-?[sS]napshots?|snapshot-update|add-noqa)\b.*"
_OUTPUT_FILTERS = ("tail", "head", "grep", "cat", "wc")


def allows(pattern: str, command: str) -> bool:
    """Whether every command in the line matches, and the line does nothing else."""
    line = parse_line(command)
    return line.plain and bool(line.commands) and all(_is_allowed(pattern, each) for each in line.commands)


def _is_allowed(pattern: str, command: Command) -> bool:
    # Where the shell may expand a word, its quotes decide what it means: `rm '*'` is not `rm *`.
    may_expand = re.search(r"[$`*?\[{~]", command.source)
    spellings = [command.source] if may_expand else [command.source, shlex.join(command.words)]
    return any(fnmatchcase(text, form) for text in spellings for form in (pattern, pattern.removesuffix(" *")))


def catches(pattern: str, line: Line) -> bool:
    """Whether any command in a line from `look_through` matches, with or without further arguments."""
    # A pattern copied from a web page may hold no-break spaces, and would silently forbid nothing.
    pattern = " ".join(pattern.split())
    forms = (pattern, pattern.removesuffix(" *"), f"{pattern} *")
    return any(
        fnmatchcase(text, form)
        for command in line.commands
        for text in (command.source, " ".join(command.words), " ".join((command.program, *command.words[1:])))
        for form in forms
    )


def is_check(command: str) -> bool:
    """Whether the line only runs tests or linters, so that running it again repeats no effect."""
    line = parse_line(command)
    work = [each for each in line.commands if not _is_trimming(each)]
    return line.understood and not line.writes and bool(work) and all(map(_checks, work))


def _is_trimming(command: Command) -> bool:
    return command.program == "cd" or (command.pipeline is not None and command.program in _OUTPUT_FILTERS)


def _checks(command: Command) -> bool:
    for _ in range(3):
        if command.program not in ("find", "xargs", "sudo") and (inner := next(wrapped_words(command), ())):
            command = Command(inner)
    program, rest = command.program, command.words[1:]
    if any(re.fullmatch(_REWRITING_OPTION, word) for word in rest):
        return False
    if program in ("make", "just", "gradle", "gradlew", "mvn"):
        targets = [word for word in after_options(rest, "-C -f") if not re.match(r"-|\w+=|\d+$", word)]
        return bool(targets) and all(map(_is_check_name, targets))
    if program in ("npm", "pnpm", "yarn"):
        return _is_check_name(next((word for word in command.operands if word != "run"), ""))
    if program in SHELLS or re.fullmatch(f"{PYTHON}|node|ruby", program):
        script = next(iter(command.operands), "")
        return not {"-c", "-e"} & set(rest[:1]) and _is_check_name(script.rpartition("/")[2])
    if "/" in command.words[0] and _is_check_name(program):
        return True
    return bool(re.fullmatch(_CHECKERS, " ".join((program, *rest))))


def _is_check_name(name: str) -> bool:
    return len(name) < 100 and " " not in name and bool(re.fullmatch(_CHECK_NAME, name))
