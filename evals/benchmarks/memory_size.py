"""Recall among 100,000 memories, against recall among 10,000.

Embedding so many would take an hour, so a text's vector is the sum of a random one for each word. That also leaves out
the query's embedding, which costs the same at any size and would flatter the ratio.
"""

import sys
import time
import zlib
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from itertools import accumulate
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from forethought.config.loading import load_settings
from forethought.config.settings import LOCAL_USER
from forethought.evals.benchmarks.harness import leave_servers_alone, show_ratio
from forethought.memory import Search
from forethought.memory.search import relevant
from forethought.models.embeddings import Embedder
from forethought.runtime.records import Records
from forethought.state.memories import Memory

QUERIES = 200
# As in real text, a word's frequency falls with its rank.
WORDS = [f"w{rank}x" for rank in range(30_000)]
WEIGHTS = list(accumulate(1 / (rank + 10) for rank in range(len(WORDS))))


@cache
def _vector(word: str) -> Any:
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(384, np.float32)


class WordSums(Embedder):
    def __call__(self, texts: Sequence[str]) -> list[Any]:
        return [np.sum([_vector(word) for word in text.split()], axis=0) for text in texts]


def measure(sizes: Sequence[int]) -> list[tuple[float, float, float]]:
    """For each size: the median milliseconds, those of a first recall with the index closed, and the share found."""
    chance, figures = Random(0), []
    texts: list[list[str]] = []
    with TemporaryDirectory() as home:
        settings = load_settings(Path(home), Path(home))
        records = Records(settings, LOCAL_USER)
        with closing(records.database), closing(Search(records.memories, settings, lambda _: None)) as search:
            search.embedder = WordSums("word sums")

            def recall() -> tuple[float, bool]:
                words = chance.choice(texts)
                started = time.perf_counter()
                found = relevant(search, " ".join(chance.sample(words, 6)), ("knowledge",), (), "", 1200)
                return (time.perf_counter() - started) * 1000, " ".join(words) in [one.text for one in found]

            for size in sizes:
                with records.database.write() as connection:
                    while len(texts) < size:
                        texts.append(chance.choices(WORDS, cum_weights=WEIGHTS, k=12))
                        records.memories.add(connection, Memory(kind="note", text=" ".join(texts[-1])))
                recall()
                search.close()
                first, _ = recall()
                times, found = zip(*(recall() for _ in range(QUERIES)), strict=True)
                figures.append((median(times), first, sum(found) / QUERIES))
    return figures


if __name__ == "__main__":
    leave_servers_alone()
    largest = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    small, large = measure([largest // 10, largest])
    show_ratio(f"recall among {largest:,} / among {largest // 10:,}", large[0], small[0], "ms", 3)
    print(f"the first recall, which opens the index: {large[1]:.0f} / {small[1]:.0f} ms")
    print(f"the memory asked for was recalled: {large[2]:.0%} / {small[2]:.0%}")
