"""Whether a rule speaks of a call. An allow rule must cover all that it names; any part sets off a deny or an ask."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any

from forethought.config.settings import Settings
from forethought.safety import commands, paths, urls
from forethought.safety.shell_syntax import look_through
from forethought.state.rules import Rule, argument_text
from forethought.state.scalars import is_number, number_in
from forethought.state.shapes import fields_of
from forethought.text.display import did_you_mean
from forethought.tools.base import Tool
from forethought.tools.calls import Call
from forethought.tools.workspace import Workspace


def matches(rule: Rule, call: Call, workspace: Workspace) -> bool:
    fits = _is_covered if rule.action == "allow" else _is_caught
    return concerns(rule, call) and all(
        _is_that_number(call.args.get(name), pattern) or fits(name, pattern, call, workspace)
        for name, pattern in rule.args.items()
    )


def _is_that_number(value: Any, pattern: str) -> bool:
    """A rule may spell it as 12.50, where the call has 12.5."""
    return is_number(value) and value == number_in(pattern)


def concerns(rule: Rule, call: Call) -> bool:
    # A tool that was renamed, because a newcomer has its name too, does not slip out from under a deny or an ask.
    names = [call.tool.name, *[call.tool.own_name] * (bool(call.tool.own_name) and rule.action != "allow")]
    is_named = any(fnmatchcase(name, pattern) for name in names for pattern in rule.tools)
    return rule.effect in (None, call.tool.effect) and is_named


def exact_value(name: str, pattern: str) -> str | None:
    """The one value that a pattern stands for, or None if it has wildcards."""
    if name == "url":
        return None if "*" in pattern or "://" not in pattern else pattern
    escaped = r"\[([*?\[])\]"
    if re.search(r"[*?\[]", re.sub(escaped, "", pattern)) or (name == "path" and pattern.endswith("/")):
        return None
    return re.sub(escaped, r"\1", pattern)


def _is_covered(name: str, pattern: str, call: Call, workspace: Workspace) -> bool:
    values = _values(name, call)
    if name == "command":
        # A line that is spelled out in full is allowed as it stands, whatever its syntax.
        fitting = (value == exact_value(name, pattern) or commands.allows(pattern, value) for value in values)
    elif name == "url":
        fitting = (urls.allows_url(pattern, value) for value in values)
    elif _is_path(name, call) and (call.tool.builtin or not pattern.startswith("/")):
        fitting = (paths.allows_path(pattern, value, workspace) for value in values)
    else:
        fitting = (fnmatchcase(value, pattern) and not (name == "path" and "/../" in value) for value in values)
    return bool(values) and all(fitting)


def _is_caught(name: str, pattern: str, call: Call, workspace: Workspace) -> bool:
    values = _values(name, _with_default(name, call))
    if any(fnmatchcase(value, pattern) for value in values):
        return True
    if name == "command":
        return any(commands.catches(pattern, look_through(value)) for value in values)
    if name == "url":
        return any(urls.catches_url(pattern, value) for value in values)
    if _is_path(name, call):
        reached = chain(values, paths.opened_files(call, workspace))
        return any(paths.catches_path(pattern, value, workspace) for value in reached)
    return False


def _with_default(name: str, call: Call) -> Call:
    """Leaving an argument out must not get round a rule about the value that it then has."""
    field = fields_of(call.tool.parameters).get(name)
    # A schema may be a bare `true`.
    default = field.get("default") if isinstance(field, dict) else None
    if default is None or call.partial or call.args.get(name) is not None:
        return call
    return replace(call, args=call.args | {name: default})


def _is_path(name: str, call: Call) -> bool:
    return name in ("path", paths.path_argument(call))


def _values(name: str, call: Call) -> list[str]:
    """A list is judged item by item, and a value that is not text as its JSON."""
    if call.is_builtin(*paths.FILE_TOOLS) and _is_path(name, call):
        return paths.named_paths(call)
    if name not in call.args:
        return []
    value: Any = call.args[name]
    items = value if isinstance(value, list) and value else [value]
    return [argument_text(item) for item in items]


def unknown_names(settings: Settings, tools: Mapping[str, Tool]) -> dict[str, list[str]]:
    planning = [*settings.planning.required_tools, *settings.planning.forbidden_tools]
    rules = [rule for rule in settings.policy.rules if rule.name != "forbidden_tools"]
    return {
        "policy": [f'The rule "{rule.label}" {doubt}' for rule in rules for doubt in _doubts(rule, tools)],
        "planning": [
            f'"{name}" is no tool here.{did_you_mean(name, tools)}' for name in planning if not _named(name, tools)
        ],
    }


def _named(pattern: str, tools: Mapping[str, Tool]) -> list[Tool]:
    return [
        tool
        for tool in tools.values()
        if any(fnmatchcase(one, pattern) for one in (tool.name, tool.own_name or tool.name))
    ]


def _doubts(rule: Rule, tools: Mapping[str, Tool]) -> Iterator[str]:
    for pattern in rule.tools:
        if not (named := _named(pattern, tools)):
            yield f'names "{pattern}", which is no tool here.{did_you_mean(pattern, tools)}'
            continue
        # `path` stands for whichever files a built-in tool opens.
        known = {name for tool in named for name in [*fields_of(tool.parameters), *["path"] * tool.builtin]}
        # Only a run under auto is offered this one.
        known |= {"outside" for tool in named if tool.builtin and tool.name == "shell"}
        for name in (name for name in rule.args if name not in known):
            yield f'names "{name}", which is no argument of {pattern}.{did_you_mean(name, known)}'
