"""Results and history as a model reads them, cut to fit its context."""

from collections.abc import Callable, Mapping
from typing import Any

from forethought.errors import ModelMisconfigured
from forethought.prompts import Prompt
from forethought.state.ledger import Entry, outcome_of
from forethought.state.plan import Plan, Step
from forethought.state.references import as_text

# Characters of one result. The first that lets the prompt fit is used.
_SIZES = (12_000, 6000, 3000, 1500, 700, 300, 100)


def excerpt(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    head, tail = text[: size * 2 // 3], text[-(size // 3) :]
    return f"{head}\n[... an excerpt: {len(text) - len(head) - len(tail)} characters are left out ...]\n{tail}"


def spell_call(tool: str, args: dict[str, Any], size: int) -> str:
    spelled = (f"{name}={excerpt(as_text([value])[1:-1], size)}" for name, value in args.items())
    return f"{tool}({', '.join(spelled)})"


def spell_results(plan: Plan, entries: Mapping[str, Entry], size: int) -> list[str]:
    """One line for each step that has been tried. Failures are never left out: a model would fill the hole."""
    lines = []
    for step in plan.steps:
        for entry in _rows(step, entries):
            if entry.status != "done" and not entry.started_at and _was_planned_again(step, plan):
                continue
            call = spell_call(entry.tool, entry.args, max(size // 20, 60))
            if entry.status == "done":
                lines.append(f"{entry.key}: {call} gave {excerpt(_spell_value(entry.result), size)}")
            else:
                lines.append(f"{entry.key}: {call} {entry.status.upper()}: {excerpt(entry.error or '', size)}")
    return lines


def _was_planned_again(step: Step, plan: Plan) -> bool:
    return any(later.tool == step.tool and later.round > step.round for later in plan.steps)


def _rows(step: Step, entries: Mapping[str, Entry]) -> list[Entry]:
    """A short `for_each` is shown item by item, so that each result stands beside its arguments."""
    items: list[Entry] = []
    while step.for_each is not None and len(items) <= 20 and (item := outcome_of(entries, f"{step.id}[{len(items)}]")):
        items.append(item)
    whole = outcome_of(entries, step.id)
    return items if 0 < len(items) <= 20 else [whole] if whole else []


def _spell_value(value: Any) -> str:
    """Text of several lines is shown as it is. Escaped, code is hard to read and to quote for an edit."""
    if not isinstance(value, dict):
        return as_text(value)
    blocks = {name: text for name, text in value.items() if isinstance(text, str) and "\n" in text.strip()}
    rest = {name: inner for name, inner in value.items() if name not in blocks}
    return as_text(rest) + "".join(f"\n<{name}>\n{text}</{name}>" for name, text in blocks.items())


def fit(build: Callable[[int], Prompt], tokens: int) -> Prompt:
    for size in _SIZES:
        prompt = build(size)
        if prompt.tokens <= tokens:
            return prompt
    raise ModelMisconfigured(
        f"The prompt needs about {prompt.tokens} tokens and the model's context has room for {tokens}. "
        "Shorten the request, offer fewer tools, or raise model_settings.context_tokens."
    )
