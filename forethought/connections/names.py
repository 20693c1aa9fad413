"""Tool names that every provider accepts, and that stay apart."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from forethought.tools.base import Tool

LONGEST_NAME = 64


def valid_name(text: str) -> str:
    ascii_text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = text if re.fullmatch(r"[\w-]+", text, re.ASCII) else re.sub(r"[^\w-]+", "_", ascii_text).strip("_")
    return name if 0 < len(name) <= LONGEST_NAME else with_digest(name or "tool", text)


def with_digest(name: str, identity: str) -> str:
    """The ending depends on the thing alone, and not on its neighbours or their order."""
    ending = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:6]
    return f"{name[: LONGEST_NAME - len(ending) - 1]}_{ending}"


def kept_apart(tools: list[Tool], taken: Collection[str]) -> dict[str, Tool]:
    """A tool keeps its name unless another has it too. It then starts with the name of its origin."""
    uses = Counter([*taken, *(tool.name for tool in tools)])
    named: dict[str, Tool] = {}
    for tool in tools:
        name = tool.name
        if uses[name] > 1:
            name = valid_name(f"{tool.origin}_{tool.name}")
            while name in uses or name in named:
                name = with_digest(name, f"{tool.origin} {name}")
        named[name] = tool if name == tool.name else replace(tool, name=name, own_name=tool.own_name or tool.name)
    return named
