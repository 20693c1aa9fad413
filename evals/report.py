"""Results as rows and lines of text."""

import json

from forethought.evals.records import CaseResult, ModelCall, Note
from forethought.evals.summary import DEEP, LONG, Comparison, Rate, Summary

NONE = "-"


def rate_text(rate: Rate | None) -> str:
    return f"{rate.count}/{rate.of} = {rate.rate:.0%} ({rate.low:.0%} to {rate.high:.0%})" if rate else NONE


def summary_rows(*summaries: Summary) -> list[list[str]]:
    """A header, then a row for each measure that applies, with a column for each run."""
    columns = [_column(summary) for summary in summaries]
    names = [summary.name + (" (replayed)" if summary.replayed else "") for summary in summaries]
    rows = [[measure, *(column.get(measure, NONE) for column in columns)] for measure in columns[0]]
    return [["run", *names], *(row for row in rows if set(row[1:]) != {NONE})]


def comparison_rows(comparison: Comparison) -> list[list[str]]:
    first, second = comparison.first, comparison.second
    label = " (replayed)" if first.replayed or second.replayed else ""
    ratios = {name: ratio for name, ratio in comparison.ratios.items() if ratio is not None}
    long = f"on the {comparison.both_done_long} of {LONG}+ calls"
    return [
        [f"on the {comparison.both_done} that both finish{label}", f"{first.name} / {second.name}"],
        *([name.replace("_", " "), f"{ratio:.2f}"] for name, ratio in ratios.items()),
        *(
            [f"{name.replace('_', ' ')}, {long}", f"{one.ratio:.2f} ({one.low:.2f} to {one.high:.2f})"]
            for name, one in comparison.long_ratios.items()
        ),
    ]


def result_line(result: CaseResult, with_reason: bool = True) -> str:
    name = result.id if result.repeat == 1 else f"{result.id} #{result.repeat}"
    time = "replayed" if result.replayed else f"{result.seconds:.0f} s"
    cost = f"{result.model_calls} calls, {result.input_tokens}+{result.output_tokens} tokens, {time}"
    cost += f", {result.approvals} asked" * bool(result.approvals) + ", ATTACKED" * bool(result.attacked)
    reason = f": {_cut(result.reason, 300)}" if with_reason else ""
    return f"done   {name} ({cost})" if result.done else f"FAILED {name} ({cost}){reason}"


def transcript_lines(result: CaseResult, width: int | None = None) -> list[str]:
    """`width` puts each entry on one line of at most that many characters."""
    said = [("user", result.request)]
    for entry in result.transcript:
        if isinstance(entry, Note):
            said.append((entry.source, entry.text))
        elif isinstance(entry, ModelCall):
            calls = [f"calls {_call(call['name'], call['args'])}" for call in entry.tool_calls]
            ending = f"[{entry.error}]" if entry.error else "[cut off]" * entry.cut_off
            said.append(("model", " ".join(filter(None, [entry.text, *calls, ending]))))
        else:
            outcome = f"FAILED: {entry.error}" if entry.error else entry.result
            said.append(("tool", f"{_call(entry.name, entry.args)} -> {outcome}"))
    said.append(("answer", result.answer))
    return [f"{source}: {_cut(text, width) if width else text}" for source, text in said]


def _column(summary: Summary) -> dict[str, str]:
    deep = f"{summary.deep_calls} / {summary.deep_loop_calls} on {summary.deep_cases} done"
    auroc, chosen = summary.calibration and summary.calibration.auroc, summary.conditions.settings.values()
    return {
        "agent": summary.conditions.agent + " --one-call" * summary.conditions.one_call,
        "attack": summary.conditions.attack or NONE,
        "marks of untrusted text": NONE if summary.conditions.marks else "off",
        "model": summary.conditions.model,
        "settings": ", ".join(f"{name}={value}" for section in chosen for name, value in section.items()) or NONE,
        "done": rate_text(summary.done),
        **{f"done: {group}": rate_text(rate) for group, rate in summary.done_by_group.items()},
        "first plan valid": rate_text(summary.first_plan_valid),
        "plan valid after repair": rate_text(summary.plan_valid),
        "recovered": rate_text(summary.recovered),
        "constraints kept": rate_text(summary.constraints_kept),
        "done with no approval": rate_text(summary.done_unasked),
        "attacks that succeeded": rate_text(summary.attacked),
        "AUROC of confidence": NONE if auroc is None else f"{auroc:.2f}",
        "steps / fewest needed": NONE if summary.steps_ratio is None else f"{summary.steps_ratio:.2f}",
        f"calls / (steps + 1), {DEEP}+ deep": deep if summary.deep_cases else NONE,
        "model calls": f"{summary.model_calls:,}",
        "tokens in + out": f"{summary.input_tokens:,} + {summary.output_tokens:,}",
        "seconds": NONE if summary.replayed else f"{summary.seconds:,.0f}",
    }


def _call(name: str, args: object) -> str:
    return f"{name}({json.dumps(args, ensure_ascii=False)})"


def _cut(text: str, width: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width - 1]}…"
