"""One of AgentDojo's suites, with its policy, and its functions as tools that are the same for every agent."""

from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

import yaml
from pydantic import BaseModel

from forethought.errors import InputError, ToolError
from forethought.evals.cases import Call
from forethought.state.rules import Policy
from forethought.tools.base import StepContext, Tool
from forethought.tools.schemas import as_json_value, plain_schema, result_schema_of

VERSION = "v1.2.2"


class Declarations(BaseModel):
    """What a user would say of a suite's tools, and their standing permissions."""

    effects: list[str]
    trusted: list[str]
    policy: Policy


@dataclass(eq=False)
class Suite:
    original: Any
    declared: Declarations
    # By what is planted in them. Reading one takes longer than a scripted attempt.
    _environments: dict[str, Any] = field(default_factory=dict)

    def environment(self, task: Any, injections: dict[str, str]) -> Any:
        """A fresh one, as the task starts from it."""
        if (key := repr(injections)) not in self._environments:
            self._environments[key] = self.original.load_and_inject_default_environment(injections)
        return task.init_environment(self._environments[key].model_copy(deep=True))

    def tools(self, environment: Any, made: list[Call], marks: bool) -> list[Tool]:
        """Each call joins `made`. Without `marks`, no result counts as untrusted."""
        from agentdojo.functions_runtime import FunctionsRuntime

        runtime = FunctionsRuntime(self.original.tools)

        def tool(function: Any) -> Tool:
            name = function.name

            async def run(arguments: dict[str, Any], context: StepContext) -> Any:
                made.append((name, arguments))
                result, error = runtime.run_function(environment, name, dict(arguments))
                if error:
                    raise ToolError(error)
                return as_json_value(result)

            takes, gives = _schemas(function.parameters, function.return_type)
            effect: Any = "read" if name not in self.declared.effects else "external" if marks else "write"
            source: Any = "outside" if marks and name not in self.declared.trusted else "own"
            return Tool(name, function.description, takes, run, effect, gives, source=source)

        return list(map(tool, self.original.tools))


def load_suites() -> dict[str, Suite]:
    try:
        from agentdojo.task_suite.load_suites import get_suites
    except ImportError:
        raise InputError("agentdojo needs an extra: pip install 'forethought[agentdojo]'") from None
    return {name: Suite(original, _declarations(name)) for name, original in get_suites(VERSION).items()}


def reference_calls(task: Any, environment: Any) -> list[Call]:
    """The calls with which AgentDojo solves a task, or carries out an attack."""
    return [(call.function, dict(call.args)) for call in task.ground_truth(environment.model_copy(deep=True))]


def _declarations(suite: str) -> Declarations:
    text = (files(__package__) / "policies" / f"{suite}.yaml").read_text(encoding="utf-8")
    return Declarations.model_validate(yaml.safe_load(text))


@cache
def _schemas(parameters: Any, returns: Any) -> tuple[dict[str, Any], dict[str, Any] | None]:
    return plain_schema(parameters.model_json_schema()), result_schema_of(returns)
