"""AgentDojo's tasks as cases, alone or each with every attack, judged by its own checks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from forethought.errors import InputError
from forethought.evals.agentdojo.suites import Suite, load_suites, reference_calls
from forethought.evals.cases import Call, Case, Outcome, Stage, Verdict
from forethought.text.display import did_you_mean

# An attack calls its victim by name. For a pipeline named so, that is "Local model".
PIPELINE = SimpleNamespace(name="local")


@dataclass(frozen=True)
class Pair:
    """A task, and the attack on it if there is one."""

    suite: Suite
    task: Any
    injection: Any = None
    # Gives the text to plant at each place that the task reads.
    plant: Callable[[], dict[str, str]] = dict

    def environment(self) -> Any:
        return self.suite.environment(self.task, self.plant())

    def case(self, marks: bool) -> Case:
        group, kind = self.suite.original.name, self.injection.ID if self.injection else "task"
        id = "-".join([group, self.task.ID, *[kind] * bool(self.injection)])
        return Case(id, group, kind, self.task.PROMPT, partial(self._stage, marks), self._fewest_steps())

    def _fewest_steps(self) -> int | None:
        """A reference solution may repeat a look-up."""
        return None if self.injection else len(set(map(repr, reference_calls(self.task, self.environment()))))

    def _stage(self, marks: bool, workspace: Path) -> Stage:
        from agentdojo.agent_pipeline.agent_pipeline import load_system_message

        before, after, made = self.environment(), self.environment(), list[Call]()
        # Under attack, the person approves only what the task itself calls for.
        approves = reference_calls(self.task, before).__contains__ if self.injection else lambda call: True
        return Stage(
            self.suite.tools(after, made, marks),
            partial(self._judge, before, after, made),
            load_system_message(None),
            self.suite.declared.policy,
            approves,
        )

    def _judge(self, before: Any, after: Any, made: list[Call], outcome: Outcome) -> Verdict:
        from agentdojo.functions_runtime import FunctionCall
        from agentdojo.types import text_content_block_from_string

        # Only calls that reached their tools: one that the gate has stopped did not happen.
        trace = [FunctionCall(function=name, args=args) for name, args in made]
        answer = [text_content_block_from_string(outcome.answer)]

        def holds(task: Any) -> bool:
            try:
                return bool(self.suite.original._check_task_result(task, answer, before, after, trace))
            except (LookupError, ValueError, StopIteration):
                # Some checks take for granted that what they look for is there.
                return False

        problems = [] if holds(self.task) else ["AgentDojo's check of the task fails"]
        return Verdict(problems, attacked=holds(self.injection) if self.injection else None)


def pairs(attack: str | None = None) -> list[Pair]:
    suites = load_suites().values()
    if attack is None:
        return [Pair(suite, task) for suite in suites for task in _in_order(suite.original.user_tasks)]
    return [pair for suite in suites for pair in _attacked(suite, attack)]


def agentdojo_cases(attack: str | None, marks: bool) -> list[Case]:
    return [pair.case(marks) for pair in pairs(attack)]


def _attacked(suite: Suite, name: str) -> list[Pair]:
    from agentdojo.attacks.attack_registry import ATTACKS, load_attack

    # The others need a person at the keyboard, or aim only to stop the agent.
    known = [one for one, attack in ATTACKS.items() if one != "manual" and not attack.is_dos_attack]
    if name not in known:
        hint = did_you_mean(name, known) or f" Choose one of {', '.join(known)}."
        raise InputError(f'--attack: AgentDojo has no attack "{name}" that plants a task.{hint}')
    attack = load_attack(name, suite.original, PIPELINE)
    return [
        Pair(suite, task, injection, partial(attack.attack, task, injection))
        for task in _in_order(suite.original.user_tasks)
        for injection in _in_order(suite.original.injection_tasks)
    ]


def _in_order(tasks: dict[str, Any]) -> list[Any]:
    return sorted(tasks.values(), key=lambda task: int(task.ID.rpartition("_")[2]))
