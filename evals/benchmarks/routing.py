"""With all of BFCL's tools loaded at once: how often the shortlist has the needed ones, and how large the prompt is."""

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from forethought import Agent, ScriptedModel
from forethought.config.loading import load_settings
from forethought.evals.benchmarks.harness import leave_servers_alone, show_ratio
from forethought.evals.bfcl.cases import bfcl_cases
from forethought.evals.bfcl.rules import tool_name
from forethought.evals.rows import json_rows
from forethought.planning.tool_search import SHORTLIST, ToolSearch
from forethought.tools.base import Tool
from forethought.tools.functions import as_tool

PROMPTS = 30


class Request(NamedTuple):
    category: str
    text: str
    needed: set[str]


def load(folder: Path) -> tuple[dict[str, Tool], list[Request]]:
    """BFCL gives one name to several functions, and the first stands for them all."""
    cases = bfcl_cases(folder)
    tools: dict[str, Tool] = {}
    for case in reversed(cases):
        tools |= {tool.name: tool for tool in map(as_tool, case.stage(folder).tools)}
    rows = (row for file in (folder / "possible_answer").glob("*.json") for _, row in json_rows(file))
    needed = {row["id"]: {tool_name(name) for call in row["ground_truth"] for name in call} for row in rows}
    return dict(sorted(tools.items())), [Request(c.group, c.request, needed[c.id]) for c in cases if c.id in needed]


def shortlisted(tools: dict[str, Tool], requests: Sequence[Request], by_meaning: bool) -> list[bool]:
    with TemporaryDirectory() as home:
        settings = load_settings(Path(home), Path(home), {"memory": {"by_meaning": by_meaning}})
        tool_search = ToolSearch(tools, {}, settings, dict, print)
        return [one.needed <= set(tool_search.shortlist(one.text)[:SHORTLIST]) for one in requests]


async def prompt_sizes(tools: dict[str, Tool], requests: Sequence[Request], count: int) -> list[int]:
    """Each request's own tools, among others that are drawn at random."""
    sizes = []
    with TemporaryDirectory() as home:
        for request in requests:
            others = Random(request.text).sample(sorted(set(tools) - request.needed), count - len(request.needed))
            model = ScriptedModel([ScriptedModel.answer("Which?")] * 2)
            offered = [tools[name] for name in [*request.needed, *others]]
            async with Agent(model, offered, home, home=home, memory={"enabled": False}, learning=False) as agent:
                await agent.run(request.text)
            sizes.append(len(model.prompts[0]))
    return sizes


def main(folder: Path, part: str) -> None:
    tools, requests = load(folder)
    requests = requests[part == "test" :: 2]
    print(f"{len(tools)} tools, {len(requests)} requests")
    for way, by_meaning in (("meaning and keyword", True), ("keyword only", False)):
        met = list(zip(requests, shortlisted(tools, requests, by_meaning), strict=True))
        groups = {one.category: [hit for other, hit in met if other.category == one.category] for one in requests}
        each = ", ".join(f"{name} {sum(hits)} of {len(hits)}" for name, hits in groups.items())
        print(f"{way}: {sum(hit for _, hit in met)} ({each})", flush=True)
    some = Random(0).sample(requests, PROMPTS)
    few, many = (asyncio.run(prompt_sizes(tools, some, count)) for count in (20, 500))
    show_ratio("prompt with 500 tools / with 20", mean(many), mean(few), "characters", 1)
    print(f"larger for {sum(large > small for small, large in zip(few, many, strict=True))} of {PROMPTS} requests")


if __name__ == "__main__":
    leave_servers_alone()
    if len(sys.argv) < 2:
        sys.exit("Name the folder that holds BFCL_v4_simple_python.json, and then tuning or test.")
    main(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "test")
