"""The settings that name services and programs. A credential is always the name of a variable, never its value."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from forethought.state.event import Detail

HookTime = Literal["before_tool", "after_tool", "run_end"]


def _web_address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("should start with http:// or https://")
    return url


def _variable(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("should be the name of an environment variable, such as API_TOKEN, and not its value")
    return name


def _tool_names(names: str) -> str:
    if not re.fullmatch(r" *[\w.*?-]+( *\| *[\w.*?-]+)* *", names):
        raise ValueError('should be a name, a glob, or several parted by "|", as in write_file|edit_file')
    return names


WebAddress = Annotated[str, AfterValidator(_web_address)]
Variable = Annotated[str, AfterValidator(_variable)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Secret(_Section):
    variable: Variable
    # "api.example.com" means https on its usual port. Any other is written out: "http://localhost:8080".
    # With none, it is only for commands.
    host: str = ""
    header: str = "Authorization"
    # Left out, it is "Bearer " in an Authorization header and nothing in any other.
    prefix: str | None = None


class SearchSettings(_Section):
    provider: Literal["searxng", "brave", "tavily"] | None = None
    url: WebAddress | None = None


class Registry(_Section):
    # A file or a URL.
    spec: str
    base_url: WebAddress | None = None
    # By security scheme.
    credentials: dict[str, Variable] = {}


class OtherAgent(_Section):
    url: WebAddress
    description: str = ""
    token_variable: Variable | None = None


class AttachmentSettings(_Section):
    caption_model: str | None = None
    # An OpenAI-compatible server of its own for that model, and the variable that holds its key.
    caption_url: WebAddress | None = None
    caption_key_variable: Variable | None = None
    speech_model: str = "openai/whisper-base"


class CallerSettings(_Section):
    """What other agents may do when they call this one."""

    may_approve: bool = False
    # In words, the tasks that are taken over A2A. Any other is declined.
    scope: str = ""


class EventSettings(_Section):
    detail: Detail = "full"
    # Left out, events are kept for as long as their thread.
    retention_days: PositiveFloat | None = None


class Webhook(_Section):
    url: WebAddress
    secret_variable: Variable
    # Names of event types, or globs of them.
    types: list[str] = ["*"]


class Hook(_Section):
    on: HookTime
    # For bash. It gets the call or the run as JSON on stdin.
    command: str
    # As in a rule: a name, a glob, or several parted by "|".
    tool: Annotated[str, AfterValidator(_tool_names)] = "*"
    timeout: float = Field(30, gt=0, le=3600)

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if not self.command.strip():
            raise ValueError("needs a command")
        if self.on == "run_end" and self.tool != "*":
            raise ValueError("`tool` belongs to a hook on before_tool or after_tool. Remove it")
        return self


class Addressed(_Section):
    # One that holds a password or a token belongs in a variable.
    url: str | None = None
    url_variable: Variable | None = None

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.url) == bool(self.url_variable):
            raise ValueError("needs either a url or a url_variable")
        return self


class Notification(Addressed):
    """The address is an Apprise URL."""

    on: list[Literal["waiting", "failed", "done"]] = ["waiting", "failed", "done"]
