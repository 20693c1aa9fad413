"""Prompts are Jinja files in this folder. A line such as `--- user` starts a message, and an empty one is left out."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

# Cautious on purpose: JSON and code take fewer characters a token than prose does.
CHARACTERS_A_TOKEN = 3
IMAGE_TOKENS = 800


@dataclass(frozen=True)
class Image:
    name: str
    media_type: str
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class Prompt:
    name: str
    version: str
    # (role, text), where the role is "system", "user" or "assistant".
    messages: list[tuple[str, str]]
    # They go with the last message.
    images: tuple[Image, ...] = ()

    @property
    def tokens(self) -> int:
        """An estimate that errs on the high side."""
        return sum(len(text.encode()) for _, text in self.messages) // CHARACTERS_A_TOKEN + IMAGE_TOKENS * len(
            self.images
        )


def render(name: str, **values: Any) -> Prompt:
    version, parts = _load(name)
    messages = [(role, template.render(values).strip()) for role, template in parts]
    return Prompt(name, version, [(role, text) for role, text in messages if text])


@cache
def _load(name: str) -> tuple[str, list[tuple[str, Template]]]:
    # Split before rendering, so that no value can start a message of its own.
    source = (files(__name__) / f"{name}.jinja").read_text(encoding="utf-8")
    pieces = re.split(r"^--- (system|user|assistant)\n", source, flags=re.MULTILINE)[1:]
    loader = PackageLoader(__name__, "")
    jinja = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    parts = [(role, jinja.from_string(text)) for role, text in zip(pieces[::2], pieces[1::2], strict=True)]
    return hashlib.sha256(source.encode()).hexdigest()[:8], parts
