"""A prompt, and how one is made from a Jinja file in a package's `prompts` folder.

In such a file, a line such as `--- user` starts a message, and an empty message is left out.
"""

import hashlib
import re
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from forethought.state.references import as_text
from forethought.state.transcript import Image, Message

if TYPE_CHECKING:
    from jinja2 import Template


# Cautious on purpose: JSON and code take fewer characters a token than prose does.
CHARACTERS_A_TOKEN = 3
IMAGE_TOKENS = 800


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]
    result: dict[str, Any] | None = None
    only_reads: bool = False
    # It is still listed, so that the prompt begins as before.
    is_spent: bool = False


@dataclass(frozen=True)
class Prompt:
    name: str
    version: str
    messages: list[Message]
    # They go with the last message from the user.
    images: tuple[Image, ...] = ()
    tools: tuple[ToolSpec, ...] = ()
    # For a view of a transcript: the id of its last message.
    head: str = ""
    # Whether the turn has no step yet.
    opens_turn: bool = False
    # Whether a read has just failed, and another might give what it lacked.
    is_stalled: bool = False

    def with_spent(self, names: Container[str]) -> "Prompt":
        tools = tuple(replace(tool, is_spent=True) if tool.name in names else tool for tool in self.tools)
        return replace(self, tools=tools)

    @property
    def image_names(self) -> list[str]:
        return [image.name for image in (*(image for one in self.messages for image in one.images), *self.images)]

    @property
    def tokens(self) -> int:
        """An estimate that errs on the high side."""
        tools = sum(tokens_in([tool.name, tool.description, tool.parameters]) for tool in self.tools)
        return tools + sum(map(tokens_of, self.messages)) + IMAGE_TOKENS * len(self.images)


def tokens_in(value: Any) -> int:
    return len(as_text(value).encode(errors="replace")) // CHARACTERS_A_TOKEN


def tokens_of(message: Message) -> int:
    calls = sum(tokens_in([call.name, call.args]) for call in message.calls)
    return tokens_in(message.text) + calls + IMAGE_TOKENS * len(message.images)


def render(name: str, **values: Any) -> Prompt:
    """`name` is the package and the file, as in "planning/critique"."""
    package, _, purpose = name.partition("/")
    version, parts = _load(f"forethought.{package}", purpose)
    texts = [(role, template.render(values).strip()) for role, template in parts]
    messages = [Message.model_validate({"role": role, "text": text}) for role, text in texts if text]
    return Prompt(purpose, version, messages)


@cache
def _load(package: str, name: str) -> "tuple[str, list[tuple[str, Template]]]":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    # Split before rendering, so that no value can start a message of its own.
    source = (files(package) / "prompts" / f"{name}.jinja").read_text(encoding="utf-8")
    pieces = re.split(r"^--- (system|user|assistant)\n", source, flags=re.MULTILINE)[1:]
    loader = PackageLoader(package, "prompts")
    jinja = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    parts = [(role, jinja.from_string(text)) for role, text in zip(pieces[::2], pieces[1::2], strict=True)]
    return hashlib.sha256(source.encode()).hexdigest()[:8], parts
