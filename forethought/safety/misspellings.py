"""Finds the rules that can match no call, since a misspelt `deny` protects nothing."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from forethought.config.settings import Settings
from forethought.state.rules import Rule
from forethought.state.shapes import fields_of
from forethought.text.display import did_you_mean
from forethought.tools.base import Tool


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
        for name in (name for name in rule.args if name not in known):
            yield f'names "{name}", which is no argument of {pattern}.{did_you_mean(name, known)}'
