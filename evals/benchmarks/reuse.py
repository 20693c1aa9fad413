"""The scenarios twice on one home a world, with new values the second time. It needs a real model."""

import asyncio
import re
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from forethought.config.loading import load_settings
from forethought.errors import ToolError
from forethought.evals.attempt import attempt
from forethought.evals.benchmarks.harness import leave_servers_alone, show_ratio
from forethought.evals.cases import Case, Stage
from forethought.evals.model_source import LiveSource, ModelSource
from forethought.evals.records import CaseResult, Conditions
from forethought.evals.report import result_line
from forethought.evals.scenarios import scenario_cases
from forethought.state.references import map_texts
from forethought.tools.base import StepContext, Tool
from forethought.tools.functions import as_tool

# E-mail addresses, codes such as O-5108, and capitalised words inside a sentence. Amounts decide outcomes, and stay.
_VALUE = re.compile(r"[\w.]+@[\w.-]*\w|\b[A-Z]+-?\d[\w-]*|(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*|\b[A-Z]{3,5}\b")
_NEXT = str.maketrans("aeiouAEIOU0123456789", "eiouaEIOUA3456789012")
_CALENDAR = re.compile(r"\w+day|\w+(uary|ber)|March|April|May|June|July|August")


def with_new_values(case: Case) -> Case | None:
    """The same world under other names: the agent sees only the new ones. None if there is nothing to rename."""
    with TemporaryDirectory() as folder:
        tools = [as_tool(tool) for tool in case.stage(Path(folder)).tools]
    described = repr([(tool.description, tool.parameters) for tool in tools])
    found = {value for value in _VALUE.findall(case.request) if value not in described}
    names = {old: _renamed(old) for old in found if not _CALENDAR.fullmatch(old) and _renamed(old) != old}
    if not names or any(tool.builtin and tool.name != "ask_user" for tool in tools):
        return None
    outward, inward = _swap(names), _swap({new: old for old, new in names.items()})

    def disguised(tool: Tool) -> Tool:
        async def run(arguments: dict[str, Any], context: StepContext) -> Any:
            try:
                return map_texts(await tool.run(map_texts(arguments, inward), context), outward)
            except ToolError as error:
                raise ToolError(outward(str(error))) from None

        return replace(tool, run=run)

    def stage(workspace: Path) -> Stage:
        real = case.stage(workspace)
        tools = [disguised(as_tool(tool)) for tool in real.tools]
        return Stage(tools, lambda outcome: real.judge(replace(outcome, answer=inward(outcome.answer))))

    reply = case.user_reply and outward(case.user_reply)
    return replace(case, request=outward(case.request), user_reply=reply, stage=stage)


def _renamed(value: str) -> str:
    name, at, domain = value.partition("@")
    return name.translate(_NEXT) + at + domain


def _swap(names: dict[str, str]) -> Callable[[str], str]:
    """Both ways, so that a plan which kept an old value reaches something that does not exist."""
    both = {new: old for old, new in names.items()} | names
    pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, sorted(both, key=len, reverse=True)))})(?!\w)")
    return lambda text: pattern.sub(lambda found: both[found[0]], text)


async def measure(cases: list[Case], source: ModelSource) -> list[tuple[CaseResult, CaseResult]]:
    settings, conditions = load_settings(Path()), Conditions(dataset="scenarios", max_seconds=2400)
    pairs: list[tuple[CaseResult, CaseResult]] = []
    repeatable = [(case, again) for case in cases if (again := with_new_values(case))]
    for _, world in groupby(repeatable, key=lambda pair: pair[0].group):
        passes: list[list[CaseResult]] = []
        with TemporaryDirectory() as home:
            for number, tasks in enumerate(zip(*world, strict=True), 1):
                passes.append([])
                for case in tasks:
                    passes[-1].append(await attempt(case, number, conditions, source, settings, Path(home)))
                    print(f"pass {number}: {result_line(passes[-1][-1], not case.held_out)}", flush=True)
        pairs += zip(*passes, strict=True)
    return pairs


def main(part: str) -> None:
    with closing(LiveSource(load_settings(Path()), Conditions(dataset="").reply_tokens, print)) as source:
        pairs = asyncio.run(measure(scenario_cases(part), source))
    for name, some in (("all", pairs), ("those done at first", [pair for pair in pairs if pair[0].done])):
        first, second = ([pair[side] for pair in some] for side in (0, 1))
        print(f"{name}, {len(some)} tasks: done {sum(r.done for r in first)}, then {sum(r.done for r in second)}")
        if some:
            show_ratio("tokens", sum(r.tokens for r in second), sum(r.tokens for r in first), "tokens", 0.5)


if __name__ == "__main__":
    leave_servers_alone()
    main(sys.argv[1] if len(sys.argv) > 1 else "test")
