"""The fields of a recipe file. As in goose, unknown keys are ignored at every level."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from forethought.config.planning import ConfidenceSettings, PlanningSettings
from forethought.state.limits import Limits
from forethought.state.recipe import CHECK_SECONDS, ON_FAILURE_SECONDS
from forethought.state.references import as_text, plain_inside
from forethought.state.rules import Rule
from forethought.state.scalars import number_in, scalar

# In these, a number is a number. Everywhere else a bare scalar keeps its spelling, so `default: 1.10` is "1.10".
TYPED_FIELDS = ("response", "planning", "confidence", "limits", "permissions")

_EXPECTED = {"number": "a number such as 12 or -0.5", "boolean": "true or false", "date": "a date such as 2025-01-31"}
_BOOLEANS = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(["false", "no", "off", "0"], False)

Text = Annotated[str, BeforeValidator(lambda value: as_text(value) if isinstance(value, str | int | float) else value)]


class _Section(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: Any) -> Any:
        return {k: v for k, v in fields.items() if v is not None} if isinstance(fields, dict) else fields


class Parameter(_Section):
    key: Text
    input_type: Literal["string", "number", "boolean", "date", "file", "select"]
    requirement: Literal["required", "optional", "user_prompt"]
    description: Text
    default: Text | None = None
    options: list[Text] = []

    @model_validator(mode="after")
    def _default_fits(self) -> Self:
        if self.input_type == "file" and self.default is not None:
            raise ValueError(f'"{self.key}" is a file, so it cannot have a default')
        if self.requirement == "optional" and self.default is None:
            raise ValueError(f'"{self.key}" is optional, so it needs a `default`')
        return self

    @property
    def expects(self) -> str:
        """What a value must be, in words. Empty if any text will do."""
        return _EXPECTED.get(self.input_type, "")

    @property
    def example(self) -> str:
        return "2025-01-31" if self.input_type == "date" else next(iter(self.options), "1")

    def value_of(self, text: str) -> Any:
        """None if the text is not of its type. An empty default is how an optional parameter has no value."""
        if not self.expects or text == self.default == "":
            return text
        if self.input_type == "number":
            return None if number_in(text) is None else scalar(text.strip())
        if self.input_type == "boolean":
            return _BOOLEANS.get(text.strip().lower())
        try:
            return date.fromisoformat(text.strip()).isoformat()
        except ValueError:
            return None


class Extension(_Section):
    type: Literal["builtin", "platform", "stdio", "streamable_http", "frontend", "inline_python"]
    name: Text
    available_tools: list[Text] = []
    timeout: NonNegativeFloat | None = None
    cmd: Text = ""
    args: list[Text] = []
    envs: dict[str, Text] = {}
    env_keys: list[Text] = []
    cwd: Text = ""
    uri: Text = ""
    headers: dict[str, Text] = {}
    socket: Text = ""
    code: Text = ""
    dependencies: list[Text] = []

    @model_validator(mode="after")
    def _has_its_place(self) -> Self:
        needed = {"stdio": "cmd", "streamable_http": "uri", "inline_python": "code"}.get(self.type)
        if needed and not getattr(self, needed):
            raise ValueError(f"an extension of type {self.type} needs `{needed}`")
        return self


class ModelChoice(_Section):
    goose_provider: Text = ""
    goose_model: Text = ""
    temperature: NonNegativeFloat | None = None
    max_turns: PositiveInt | None = None


class Response(_Section):
    json_schema: dict[str, Any] | None = Field(None, min_length=1)


class Check(_Section):
    type: Literal["shell", "Shell"]
    command: Text


class RetrySection(_Section):
    max_retries: PositiveInt
    checks: list[Check]
    on_failure: Text | None = None
    timeout_seconds: PositiveFloat = CHECK_SECONDS
    on_failure_timeout_seconds: PositiveFloat = ON_FAILURE_SECONDS


class SubRecipeEntry(_Section):
    name: Text
    path: Text
    description: Text = ""
    values: dict[str, Annotated[str, BeforeValidator(lambda value: as_text(plain_inside(value)))]] = {}
    sequential_when_repeated: bool = False


class Outline(_Section):
    """What is read before any value is filled in."""

    title: Text
    description: Text
    parameters: list[Parameter] = []
    instructions: Text = ""
    prompt: Text = ""
    sub_recipes: list[SubRecipeEntry] = []
    plan: dict[str, Any] | list[Any] | None = None
    persona: Text | None = None


def _allowing(rule: Any) -> Any:
    return {"action": "allow", **rule} if isinstance(rule, dict) else rule


class Fields(Outline):
    extensions: list[Extension] | None = None
    settings: ModelChoice = ModelChoice()
    response: Response = Response()
    retry: RetrySection | None = None
    planning: PlanningSettings = PlanningSettings()
    confidence: ConfidenceSettings = ConfidenceSettings()
    limits: Limits = Limits()
    auto: bool = False
    permissions: list[Annotated[Rule, BeforeValidator(_allowing)]] = []
