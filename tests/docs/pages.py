"""The manual's pages, and the samples in them."""

import re
import shlex
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[2]
TUTORIAL = "docs/tutorial.md"
PAGES = ["README.md", "CONTRIBUTING.md", "examples/README.md"]
PAGES += sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))

_HEADING_OR_BLOCK = re.compile(r"^#+ ([^\n]*)|^ *(```+|~~~+)([^\n]*)\n(.*?)^ *\2$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    language: str
    text: str

    @property
    def lines(self):
        """Those of a shell sample that hold a command."""
        return [line for line in self.text.replace("\\\n", " ").splitlines() if commands_in(line)]


def sections(page):
    """The blocks under each heading."""
    found, heading = {}, ""
    for match in _HEADING_OR_BLOCK.finditer((ROOT / page).read_text(encoding="utf-8")):
        heading = match[1] or heading
        blocks = found.setdefault(heading, [])
        if match[2]:
            blocks.append(Block(match[3].strip(), dedent(match[4])))
    return found


def commands_in(line):
    """The words of each command in a line, its pipes and its substitutions."""
    words = shlex.shlex(line, posix=True, punctuation_chars="&;()")
    words.whitespace_split = True
    parts = groupby(words, lambda word: word in ("&&", "|", ";", "(", ")"))
    return [list(command) for is_operator, command in parts if not is_operator]
