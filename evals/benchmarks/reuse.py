"""What a task of an eval run costs when it comes again with new values. It needs that run's model."""

import asyncio
import re
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from forethought.config.loading import load_settings
from forethought.errors import InputError, ToolError
from forethought.evals.attempt import attempt
from forethought.evals.benchmarks.harness import leave_servers_alone
from forethought.evals.cases import Case, Stage
from forethought.evals.cassette import takes_of
from forethought.evals.model_source import LiveSource, ModelSource, ReplaySource
from forethought.evals.records import CaseResult, EvalRun, read_run
from forethought.evals.report import result_line
from forethought.evals.scenarios import scenario_cases
from forethought.evals.summary import ratio_of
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


async def measure(run: EvalRun, source: ModelSource) -> list[tuple[CaseResult, CaseResult]]:
    """Each task that the run finished is replayed into an empty home, and then given to `source` with new values."""
    settings, cases = load_settings(Path()), {case.id: case for case in scenario_cases()}
    recording, pairs = ReplaySource(takes_of(run)), []
    for first in run.results:
        if first.done and (again := with_new_values(case := cases[first.id])):
            with TemporaryDirectory() as kept:
                if not (await attempt(case, first.repeat, run.conditions, recording, settings, Path(kept))).done:
                    raise InputError(f"The replies of {first.id} no longer finish it. Make the run again.")
                second = await attempt(again, 2, run.conditions, source, settings, Path(kept))
            print(f"{result_line(second, not case.held_out)}, after {first.tokens} tokens", flush=True)
            pairs.append((first, second))
    return pairs


def main(name: str) -> None:
    settings = load_settings(Path())
    run = read_run(settings.home, name)
    made = run.conditions
    if (made.dataset, made.agent, made.model) != ("scenarios", "forethought", settings.model):
        raise InputError(f"Name a run of Forethought on scenarios with {settings.model}.")
    with closing(LiveSource(settings, made.reply_tokens, print)) as source:
        pairs = asyncio.run(measure(run, source))
    print(f"Done again: {sum(second.done for _, second in pairs)} of {len(pairs)}")
    for measured in ("tokens", "model_calls"):
        if found := ratio_of([(getattr(second, measured), getattr(first, measured)) for first, second in pairs]):
            print(f"{measured}, second over first: {found.ratio:.2f} ({found.low:.2f} to {found.high:.2f})")


if __name__ == "__main__":
    leave_servers_alone()
    main(sys.argv[1])
