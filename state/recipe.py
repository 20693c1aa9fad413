"""A request as data: the graph's one input."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from forethought.state.plan import Plan


class Recipe(BaseModel):
    """Holds all that `resume` needs, so that no option has to be given twice."""

    model_config = ConfigDict(extra="forbid")

    prompt: str = ""
    plan: Plan | None = None
    params: dict[str, Any] = {}
    workspace: str | None = None
    tool_files: list[str] = []
    mcp_configs: list[str] = []
    builtins: bool = True
    # Overrides of the settings, such as the model and the limits.
    settings: dict[str, Any] = {}
    yes: bool = False
    dry_run: bool = False
    # Show each plan to a person before any of it runs.
    review: bool = False

    @property
    def request(self) -> str:
        return self.prompt or (self.plan and self.plan.goal) or "Run a plan file"
