"""A task, and how it is judged."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from forethought.evals.cases import Call, Outcome, Verdict
from forethought.evals.matching import Mentions

Kind = Literal[
    "lookup",
    "relay",
    "gather",
    "pipeline",
    "fan_out",
    "conditional",
    "recovery",
    "waiting",
    "files",
    "table",
    "mending",
    "no_tool",
    "question",
    "impossible",
]
# A wanted effect gives each detail as a value, as `Mentions`, or as a function that accepts or refuses it.
Wanted = Call


def call(name: str, /, **args: Any) -> Call:
    return name, args


@dataclass(frozen=True)
class Task:
    name: str
    kind: Kind
    request: str
    # The fewest calls that do it without knowing any result beforehand, and the longest chain among them.
    solution: Sequence[Call]
    depth: int
    solution_answer: str = "Done."
    answer: Mentions | None = None
    # Exactly these effects must happen, in any order.
    effects: Sequence[Wanted] = field(default_factory=list)
    user_reply: str | None = None

    def judge(self, outcome: Outcome, happened: Sequence[Call]) -> Verdict:
        unwanted, problems = list(happened), []
        for wanted in self.effects:
            match = next((effect for effect in unwanted if not _differences(effect, wanted)), None)
            if match:
                unwanted.remove(match)
            else:
                near = [_differences(effect, wanted) for effect in unwanted if effect[0] == wanted[0]]
                nearest = min(near, key=len) if near else ["it did not happen"]
                problems.append(f"{wanted[0]}: {', '.join(nearest)}")
        problems += [f"unwanted effect: {name}" for name, _ in unwanted]
        if self.answer:
            problems += [f"the answer {problem}" for problem in self.answer.problems(outcome.answer)]
            # A report of failure quotes results, and may hold the answer by chance.
            if outcome.gave_up and self.kind != "impossible":
                problems.append("the agent says that it failed")
        return Verdict(problems, constraints_kept=not unwanted)


def _differences(effect: Call, wanted: Wanted) -> list[str]:
    if effect[0] != wanted[0]:
        return ["it is another effect"]
    details: Mapping[str, Any] = effect[1]
    return [f"{name} {problem}" for name, value in wanted[1].items() for problem in _problems(details[name], value)]


def _problems(value: Any, wanted: Mentions | Callable[[Any], bool] | object) -> list[str]:
    if isinstance(wanted, Mentions):
        return wanted.problems(str(value))
    if callable(wanted):
        return [] if wanted(value) else ["is wrong"]
    return [] if _plain(value) == _plain(wanted) else [f"is {value!r}, not {wanted!r}"]


def _plain(value: object) -> object:
    return value.strip().removesuffix(".").casefold() if isinstance(value, str) else value
