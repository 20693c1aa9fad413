"""Turns text from people, tools and models into HTML in which it is still only text.

Streamlit reads Markdown in labels, captions, alerts and toasts. Outside text therefore goes through these templates,
which escape it, and never into one of those.
"""

import json
import re
import time
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from forethought.text.display import one_line, printable

ASSETS = Path(__file__).parent / "assets"
SHOWN_CHARACTERS = 20_000


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html").render(values)


def picture(name: str) -> str:
    return (ASSETS / f"{name}.svg").read_text(encoding="utf-8")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2, default=str)


def excerpt(value: Any, most: int = SHOWN_CHARACTERS) -> str:
    text = as_text(value)
    return text if len(text) <= most else f"{text[:most]}\n… and {len(text) - most:,} more characters"


def markdown(text: str) -> Markup:
    """Formatting and web links. HTML stays text, and an image becomes a link that nobody has followed."""
    parser = MarkdownIt("js-default", {"breaks": True}).disable("image")
    parser.validateLink = lambda url: url.lower().startswith(("http://", "https://"))  # type: ignore[method-assign]
    tokens = parser.parse(printable(text))
    for link in (child for token in tokens for child in token.children or [] if child.type == "link_open"):
        link.attrs |= {"target": "_blank", "rel": "noopener noreferrer", "title": link.attrs["href"]}
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {int(seconds % 60)} s"


def percent(share: float) -> str:
    return f"{share:.0%}"


def ago(moment: float) -> str:
    seconds = time.time() - moment
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"


def label_for(name: str) -> str:
    """A widget's label is Markdown, so a name that could hold some is shown as code."""
    if re.fullmatch(r"[^\W_]+([_ -][^\W_]+)*", name):
        return name
    return "`{}`".format(one_line(name, 80).replace("`", "'") or " ")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _shown(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (ago, as_text, counted, duration, excerpt, markdown, one_line, percent)
    environment.filters |= {function.__name__: function for function in filters}
    return environment
