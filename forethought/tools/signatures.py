"""What a function's signature and docstring say about how to call it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, get_args

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo

from forethought.errors import InputError, ToolError
from forethought.tools.base import StepContext
from forethought.tools.schemas import plain_schema, readable_by_pydantic, result_schema_of


@dataclass(frozen=True)
class ToolSignature:
    name: str
    description: str
    parameters: dict[str, Any]
    result_schema: dict[str, Any] | None
    signature: inspect.Signature
    arguments_model: type[BaseModel]

    def bind(self, arguments: dict[str, Any], context: StepContext) -> tuple[list[Any], dict[str, Any]]:
        """The checked arguments of a call: those passed by position, and those passed by name."""
        try:
            checked = self.arguments_model.model_validate(arguments)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
            raise ToolError(f"Wrong arguments for {self.name}. {'; '.join(problems)}.") from None
        by_position, by_name = [], dict(checked.model_extra or {})
        for parameter in _named_parameters(self.signature):
            value = context if _is_context(parameter) else getattr(checked, _field_name(parameter))
            if parameter.kind is parameter.POSITIONAL_ONLY:
                by_position.append(value)
            else:
                by_name[parameter.name] = value
        return by_position, by_name


def read_signature(function: Callable[..., Any]) -> ToolSignature:
    original = function.func if isinstance(function, partial) else function
    name = getattr(original, "__name__", type(original).__name__)
    if not name.isidentifier():
        raise InputError(f"A tool needs a name, and {name} has none. Define it with `def`.")
    description, notes = _read_docstring(inspect.getdoc(original) or "")
    try:
        signature = inspect.signature(function, eval_str=True)
        model = _arguments_model(name, signature)
        parameters = plain_schema(model.model_json_schema())
    except (NameError, TypeError, ValueError, PydanticUserError) as error:
        raise InputError(
            f"The signature of tool {name} cannot be used: {str(error).splitlines()[0].split('. ')[0]}. "
            "Give each parameter a type that JSON can hold, defined at the top level of its file."
        ) from error
    for parameter, schema in parameters["properties"].items():
        if parameter in notes:
            schema.setdefault("description", notes[parameter])
    result_schema = result_schema_of(signature.return_annotation)
    return ToolSignature(name, description or name.replace("_", " "), parameters, result_schema, signature, model)


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The description with what it returns, and the notes on parameters by name."""
    if "\n" not in text:
        return text, {}
    import docstring_parser

    parsed = docstring_parser.parse(text)
    notes = {note.arg_name: " ".join(note.description.split()) for note in parsed.params if note.description}
    gives = f"Returns: {parsed.returns.description}" if parsed.returns and parsed.returns.description else ""
    return f"{parsed.description or ''}\n{gives}".strip(), notes


def _arguments_model(name: str, signature: inspect.Signature) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for parameter in _named_parameters(signature):
        if _is_context(parameter):
            continue
        annotation = Any if parameter.annotation is parameter.empty else readable_by_pydantic(parameter.annotation)
        default = ... if parameter.default is parameter.empty else parameter.default
        if isinstance(default, FieldInfo):
            annotation, default = Annotated[annotation, default], ...
        fields[_field_name(parameter)] = Annotated[annotation, Field(alias=parameter.name)]
        if default is not ...:
            fields[_field_name(parameter)] = (fields[_field_name(parameter)], default)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    config = ConfigDict(extra="allow" if takes_any else "forbid", coerce_numbers_to_str=True)
    return create_model(name, __config__=config, **fields)


def _named_parameters(signature: inspect.Signature) -> list[inspect.Parameter]:
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [parameter for parameter in signature.parameters.values() if parameter.kind not in starred]


def _field_name(parameter: inspect.Parameter) -> str:
    # A parameter may be called `json`, `schema` or `_id`, which a pydantic field may not.
    return f"argument_{parameter.name}"


def _is_context(parameter: inspect.Parameter) -> bool:
    return StepContext in (parameter.annotation, *get_args(parameter.annotation))
