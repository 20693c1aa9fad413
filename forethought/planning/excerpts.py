"""Calls and results in words, whole or cut short."""

from typing import Any

from forethought.state.references import as_text


def excerpt(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    head, tail = text[: size * 2 // 3], text[-(size // 3) :]
    return f"{head}\n[... an excerpt: {len(text) - len(head) - len(tail)} characters are left out ...]\n{tail}"


def spell_call(tool: str, args: dict[str, Any], size: int) -> str:
    spelled = (f"{name}={excerpt(as_text([value])[1:-1], size)}" for name, value in args.items())
    return f"{tool}({', '.join(spelled)})"


def spell_value(value: Any) -> str:
    """Text of several lines is shown as it is. Escaped, code is hard to read and to quote for an edit."""
    if not isinstance(value, dict):
        return as_text(value)
    blocks = {name: text for name, text in value.items() if isinstance(text, str) and "\n" in text.strip()}
    rest = {name: inner for name, inner in value.items() if name not in blocks}
    return as_text(rest) + "".join(f"\n<{name}>\n{text}</{name}>" for name, text in blocks.items())
