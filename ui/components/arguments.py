"""A step's arguments as the fields of a form."""

import json
from collections.abc import Mapping
from typing import Any

from forethought.errors import faulty
from forethought.text.decoding import Decoded, with_content
from forethought.ui.components.forms import Form, Values
from forethought.ui.markup import as_text, label_for

# These may be given more lines than they have. In any other, Enter would only add a line break that nobody sees.
_PROSE = ("content", "old", "new", "body", "text", "message", "command", "sql", "data", "task", "description")


def draw_arguments(form: Form, args: Mapping[str, Any]) -> None:
    for name, value in args.items():
        text = as_text(value)
        has_lines = name in _PROSE or "\n" in text or "\r" in text or (len(text) > 80 and text.count(" ") > 8)
        (form.area if has_lines else form.text)(f"args.{name}", label_for(name), text)


def changed_arguments(args: Mapping[str, Any], values: Values) -> dict[str, Any]:
    """Text keeps its line ends, which a browser does not."""
    changes = {}
    for field, text in values.changed.items():
        old = args[name := field.removeprefix("args.")]
        try:
            if isinstance(old, str):
                changes[name] = with_content(Decoded(old), text)
            else:
                changes[name] = text if text.startswith("${") else json.loads(text)
        except (ValueError, RecursionError):
            raise faulty(field, f"is not valid JSON. It was {as_text(old)[:60]}") from None
    return changes
