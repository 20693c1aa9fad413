"""Ranks tools for a text, by meaning and by keyword. Its functions block."""

import hashlib
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from forethought.config.private_files import private_folder
from forethought.config.settings import Settings
from forethought.models.embeddings import Embedder, NoEmbeddings, embedder_named
from forethought.state.shapes import fields_of
from forethought.text.words import KEYWORD_WEIGHT, TOKENIZER, spaced, terms
from forethought.tools.base import Tool

MOST_TERMS = 64
# A word counts for this much in a tool's name, its description and its parameters.
COLUMN_WEIGHTS = (2.0, 1.0, 0.5)


def score_tools(
    tools: Sequence[Tool], texts: Sequence[str], settings: Settings, notify: Callable[[str], None]
) -> list[dict[str, float]]:
    """For each text, the tools that it has anything to do with."""
    words, meanings = _by_keyword(tools, texts), [dict[str, float]() for _ in texts]
    if settings.memory.by_meaning:
        try:
            meanings = _by_meaning(tools, texts, embedder_named(settings.memory.embedding_model), settings.home)
        except NoEmbeddings as error:
            notify(str(error))
    return [
        {name: near.get(name, 0) + KEYWORD_WEIGHT * said.get(name, 0) for name in said | near}
        for said, near in zip(words, meanings, strict=True)
    ]


def _columns(tool: Tool) -> tuple[str, str, str]:
    fields = fields_of(tool.parameters).items()
    notes = (f"{spaced(name)} {field.get('description', '')} {field.get('enum', '')}" for name, field in fields)
    return spaced(tool.name), tool.description, f"{' '.join(notes)} {spaced(tool.origin)}"


def _by_keyword(tools: Sequence[Tool], texts: Sequence[str]) -> list[dict[str, float]]:
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(f"CREATE VIRTUAL TABLE tools USING fts5(a, b, c, tokenize = '{TOKENIZER}')")
        index.executemany("INSERT INTO tools VALUES (?, ?, ?)", map(_columns, tools))
        ranked = f"SELECT rowid, -bm25(tools, {', '.join(map(str, COLUMN_WEIGHTS))}) FROM tools WHERE tools MATCH ?"
        found = []
        for text in texts:
            query = " OR ".join(f'"{term}"' for term in terms(f"{text} {spaced(text)}")[:MOST_TERMS])
            rows = index.execute(ranked, [query]).fetchall() if query else []
            best = max((score for _, score in rows), default=1)
            found.append({tools[row - 1].name: score / best for row, score in rows})
        return found


def _by_meaning(tools: Sequence[Tool], texts: Sequence[str], embed: Embedder, home: Path) -> list[dict[str, float]]:
    import numpy as np

    passages = [
        f"{spaced(tool.name)}: {tool.description} {', '.join(map(spaced, fields_of(tool.parameters)))}"
        for tool in tools
    ]
    cosines = np.array(embed(texts)) @ np.array(_kept_vectors(passages, embed, home / "indexes" / "tools.db")).T
    return [{tool.name: float(cosine) for tool, cosine in zip(tools, row, strict=True)} for row in cosines]


def _kept_vectors(passages: list[str], embed: Embedder, file: Path) -> list[Any]:
    """Each passage is embedded once. The file is only a cache, so one that is damaged is thrown away."""
    import numpy as np

    keys = [hashlib.sha256(f"{embed.name} {text}".encode(errors="replace")).digest() for text in passages]
    kept = _exchange(file, {})
    missing = {key: text for key, text in zip(keys, passages, strict=True) if key not in kept}
    new = dict(zip(missing, (vector.tobytes() for vector in embed(list(missing.values()))), strict=True))
    if new:
        _exchange(file, new)
    return [np.frombuffer(new.get(key) or kept[key], np.float32) for key in keys]


def _exchange(file: Path, new: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    try:
        private_folder(file.parent)
        with closing(sqlite3.connect(file)) as cache, cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
            return dict(cache.execute("SELECT key, vector FROM vectors"))
    except (sqlite3.OperationalError, OSError):
        # It is busy or out of reach, and may well be sound.
        pass
    except sqlite3.DatabaseError:
        file.unlink(missing_ok=True)
    return {}
