"""A request as data: the graph's one input."""

import json
import re
import shlex
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, model_validator

from forethought.state.plan import Mark, Plan
from forethought.state.rules import Rule
from forethought.state.scalars import Place, restore_spelled

REQUEST_CHARACTERS = 200_000
ATTACHED_BYTES = 1_000_000
CHECK_SECONDS = 300
ON_FAILURE_SECONDS = 600

SUBTASK = "subtask"
# No Python function can have this name, so no tool of the user's takes its place.
PHASE = "run-phase"


class Server(BaseModel):
    """An MCP server that a recipe brings. It is started only once the gate has allowed that."""

    # In the address, a header or the folder, this stands for one of its secrets.
    VARIABLE: ClassVar[re.Pattern[str]] = re.compile(r"\$(?:\{(\w+)\}|(\w+))")

    name: str
    # The program and its arguments, or else an address.
    command: list[str] = []
    url: str = ""
    headers: dict[str, str] = {}
    env: dict[str, str] = {}
    # The names of the variables that it is given. Their values are never stored.
    secrets: list[str] = []
    cwd: str = ""
    # With none listed, all its tools are offered.
    tools: list[str] = []

    @property
    def command_line(self) -> str:
        """All that a person must know to approve it, as a shell would say it."""
        variables = [f"{shlex.quote(name)}={shlex.quote(value)}" for name, value in self.env.items()]
        variables += [f"{shlex.quote(name)}=${shlex.quote(name)}" for name in self.secrets]
        return " ".join([*[f"cd {shlex.quote(self.cwd)} &&"] * bool(self.cwd), *variables, shlex.join(self.command)])

    @property
    def shown_headers(self) -> str:
        return json.dumps(self.headers, ensure_ascii=False)


class Retry(BaseModel):
    """Commands that must succeed once the work is done, and how often the work may start over if they do not."""

    max_retries: int
    checks: list[str]
    on_failure: str | None = None
    timeout_seconds: float = CHECK_SECONDS
    on_failure_timeout_seconds: float = ON_FAILURE_SECONDS


class SubRecipe(BaseModel):
    """Another recipe file, which a plan calls as a tool."""

    name: str
    file: str
    # Of the file when its parent was read. One that has changed since does not run.
    version: str
    description: str = ""
    values: dict[str, str] = {}
    parameters: dict[str, Any] = {}
    response_schema: dict[str, Any] | None = None
    one_at_a_time: bool = False


class Parent(BaseModel):
    """The step that a sub-task runs for."""

    thread_id: str
    run_id: str
    root_id: str
    step: str
    depth: int
    # The settings that the sub-recipe puts over its parent's, which a resume may have changed.
    overrides: dict[str, Any] = {}
    # Whether it has the tools of the parent recipe's servers.
    lends_tools: bool = True


class Phase(BaseModel):
    """What the run of one phase knows of the goal."""

    goal: str
    done_when: str
    # A summary of each phase that it follows, by title.
    earlier: dict[str, str] = {}


class Recipe(BaseModel):
    """Holds all that `resume` needs, so that no option has to be given twice."""

    model_config = ConfigDict(extra="forbid")

    prompt: str = ""
    # Untrusted texts that came with the prompt, by name.
    attachments: dict[str, str] = {}
    plan: Plan | None = None
    params: dict[str, Any] = {}
    # Where `params` has a number that keeps the spelling that it was given in.
    spelled: list[Place] = []
    # What the prompt and the parameters derive from, when they are not the user's own words.
    marks: list[Mark] = []
    workspace: str | None = None
    tool_files: list[str] = []
    mcp_configs: list[str] = []
    builtins: bool = True
    # Whether the servers, APIs and agents that the user has connected come with the built-in tools.
    connections: bool = True
    # Each of these narrows the tools, unless it is None: the built-in ones, a program's own, and all.
    builtin_tools: list[str] | None = None
    program_tools: list[str] | None = None
    only_tools: list[str] | None = None
    # Overrides of the settings, such as the model and the limits.
    settings: dict[str, Any] = {}
    yes: bool = False
    # Edits and commands run unasked, inside the sandbox and after a snapshot.
    auto: bool = False
    dry_run: bool = False
    # Show each plan to a person before any of it runs.
    review: bool = False

    # What a recipe file adds.
    file: str = ""
    title: str = ""
    instructions: str = ""
    servers: list[Server] = []
    sub_recipes: list[SubRecipe] = []
    response_schema: dict[str, Any] | None = None
    retry: Retry | None = None
    # Rules for this run. Those that allow are here only if the user has granted them.
    permissions: list[Rule] = []

    parent: Parent | None = None
    phase: Phase | None = None
    # For a turn that is run again, when its first try began.
    first_try: float | None = None
    schedule: str = ""
    # What the schedule's last runs answered, one line each.
    earlier: list[str] = []
    earlier_marks: list[Mark] = []

    @model_validator(mode="after")
    def _restore_spelled(self) -> Self:
        restore_spelled(self.params, self.spelled)
        return self

    @property
    def request(self) -> str:
        return self.prompt or (self.plan and self.plan.goal) or "Run a plan file"

    @property
    def is_typed(self) -> bool:
        """Whether a person has just said this, and not a file, a schedule or another run."""
        return not (self.plan or self.file or self.parent or self.schedule or self.marks)

    def with_settings(self, overrides: dict[str, Any]) -> "Recipe":
        return self.model_copy(update={"settings": merged(self.settings, overrides)})


def merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    def value(name: str) -> Any:
        are_sections = isinstance(below.get(name), dict) and isinstance(above[name], dict)
        return merged(below[name], above[name]) if are_sections else above[name]

    return below | {name: value(name) for name in above}
