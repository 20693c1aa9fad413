"""How often the message that holds the answer is among the top five, on BFCL's memory questions."""

import asyncio
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from forethought import Agent
from forethought.config.settings import MemorySettings
from forethought.evals.benchmarks.harness import leave_servers_alone
from forethought.models.embeddings import embedder_named
from forethought.text.words import terms

TOP = 5
WAYS = ("meaning and keyword", "keyword only", "plain vector search")


def _lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def holders(source: str, messages: list[str]) -> set[int]:
    """The source is a loose quotation, so its messages are those with the most of its words and pairs of words."""

    def parts(text: str) -> set[tuple[str, ...]]:
        words = terms(text)
        return {(word,) for word in words} | {tuple(words[place : place + 2]) for place in range(len(words) - 1)}

    shared = [len(parts(source) & parts(message)) for message in messages]
    return {place for place, count in enumerate(shared) if count == max(shared)}


async def _ranked(messages: list[str], questions: list[str], by_meaning: bool) -> list[list[int]]:
    with TemporaryDirectory() as folder:
        async with Agent(home=folder, workspace=folder, memory={"by_meaning": by_meaning}) as agent:
            places = {(await agent.memory.add(message)).id: place for place, message in enumerate(messages)}
            return [[places[hit.id] for hit in await agent.memory.search(question, TOP)] for question in questions]


def _by_whole_vectors(messages: list[str], questions: list[str]) -> list[list[int]]:
    embed = embedder_named(MemorySettings().embedding_model)
    return [list(np.argsort(-row)[:TOP]) for row in np.array(embed(questions)) @ np.array(embed(messages)).T]


async def measure(folder: Path, *scenarios: str) -> dict[str, dict[str, list[bool]]]:
    """By scenario and way, whether each question was met. With no scenario named, all are measured."""
    sources = {line["id"]: line["source"] for line in _lines(folder / "possible_answer/BFCL_v4_memory.json")}
    cases, met = _lines(folder / "BFCL_v4_memory.json"), {}
    for scenario in scenarios or dict.fromkeys(case["scenario"] for case in cases):
        talks = _lines(folder / f"memory_prereq_conversation/memory_{scenario}.json")
        messages = [said["content"] for talk in talks for turn in talk["question"] for said in turn]
        asked = [case for case in cases if case["scenario"] == scenario]
        questions = [case["question"][0][0]["content"] for case in asked]
        wanted = [holders(sources[case["id"]], messages) for case in asked]
        rankings = [await _ranked(messages, questions, by_meaning) for by_meaning in (True, False)]
        met[scenario] = {
            way: [bool(right & set(top)) for right, top in zip(wanted, ranking, strict=True)]
            for way, ranking in zip(WAYS, [*rankings, _by_whole_vectors(messages, questions)], strict=True)
        }
    return met


if __name__ == "__main__":
    leave_servers_alone()
    if len(sys.argv) != 2:
        sys.exit("Name the folder that holds BFCL_v4_memory.json.")
    results = asyncio.run(measure(Path(sys.argv[1])))
    for way in WAYS:
        each = ", ".join(f"{name} {sum(one[way])} of {len(one[way])}" for name, one in results.items())
        print(f"{way}: {sum(sum(one[way]) for one in results.values())} ({each})")
