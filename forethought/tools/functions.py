"""Python functions and LangChain tools, as tools."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, TypeVar, get_args, overload

from forethought.errors import InputError
from forethought.state.plan import Effect
from forethought.system.threads import run_in_daemon_thread
from forethought.tools.base import StepContext, Tool
from forethought.tools.schemas import as_json_value
from forethought.tools.signatures import read_signature

Function = TypeVar("Function", bound=Callable[..., Any])

DECLARATION = "__forethought_tool__"


@dataclass(frozen=True)
class Declaration:
    """What a tool's author says about it."""

    effect: Effect = "external"
    idempotent: bool = False
    untrusted: bool = False
    tunable: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    cues: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.effect not in get_args(Effect):
            raise InputError(f'A tool\'s effect is "read", "write" or "external", not {self.effect!r}.')


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *,
    effect: Effect = "external",
    idempotent: bool = False,
    untrusted: bool = False,
    tunable: Mapping[str, Sequence[Any]] | None = None,
) -> Callable[[Function], Function]: ...
def tool(
    function: Function | None = None,
    /,
    *,
    effect: Effect = "external",
    idempotent: bool = False,
    untrusted: bool = False,
    tunable: Mapping[str, Sequence[Any]] | None = None,
) -> Function | Callable[[Function], Function]:
    """Say what a function does when it is used as a tool. The function itself is unchanged.

    Args:
        effect: "read" changes nothing, "write" changes the workspace, and "external" may do anything.
        idempotent: Running it again with the same `StepContext.idempotency_key` does no harm.
        untrusted: Its results may hold text that strangers wrote.
        tunable: Optional parameters, each with the values from which its default is learned.
    """
    declaration = Declaration(effect, idempotent, untrusted, tunable or {})

    def declare(function: Function) -> Function:
        if not callable(function):
            raise InputError(f'@tool takes its options by name, as in @tool(effect="read"), not {function!r}.')
        vars(function)[DECLARATION] = declaration
        return function

    return declare if function is None else declare(function)


def context_provider(function: Function | None = None, /, *, cues: Sequence[str] = (), untrusted: bool = False) -> Any:
    """Make a function a context provider: what it gives is shown to the planner before it plans.

    It is passed with the tools, must change nothing, and may take the parameter `request: str`.

    Args:
        cues: It is drawn on only for a request with one of these words, or under a strategy that names it.
        untrusted: What it gives may hold text that strangers wrote.
    """
    declaration = Declaration("read", untrusted=untrusted, cues=[cues] if isinstance(cues, str) else list(cues))

    def declare(function: Function) -> Function:
        if others := set(read_signature(function).parameters.get("required", [])) - {"request"}:
            raise InputError(f'A context provider is given only `request`, and this one needs "{min(others)}".')
        vars(function)[DECLARATION] = declaration
        return function

    return declare if function is None else declare(function)


def as_tool(thing: object) -> Tool:
    """A tool from a `Tool`, a typed function or a LangChain tool."""
    if isinstance(thing, Tool):
        return thing
    if is_langchain_tool(thing):
        return _from_langchain(thing)
    if not callable(thing) or inspect.isclass(thing):
        raise InputError(f"{thing!r} is not a tool. Pass a function, or an instance of a LangChain tool.")
    return _from_function(thing)


def is_langchain_tool(thing: object) -> bool:
    # LangChain is slow to import, and nothing can be one of its tools until it has been.
    module = sys.modules.get("langchain_core.tools.base")
    return module is not None and isinstance(thing, module.BaseTool)


def _from_function(function: Callable[..., Any]) -> Tool:
    signature = read_signature(function)
    declared = getattr(function.func if isinstance(function, partial) else function, DECLARATION, Declaration())

    def call_and_convert(call: Callable[[], Any]) -> Any:
        # A generator's body is the tool's work, so it runs here, where its errors propagate.
        result = call()
        if inspect.isawaitable(result) or inspect.isasyncgen(result):
            return result
        return as_json_value(list(result) if inspect.isgenerator(result) else result)

    async def run(arguments: dict[str, Any], context: StepContext) -> Any:
        by_position, by_name = signature.bind(arguments, context)
        call = partial(function, *by_position, **by_name)
        if inspect.iscoroutinefunction(function):
            result = call()
        else:
            result = await run_in_daemon_thread(partial(call_and_convert, call), runs_on=context.runs_on)
        if inspect.isasyncgen(result):
            return as_json_value([item async for item in result])
        return as_json_value(await result) if inspect.isawaitable(result) else result

    return Tool(
        name=signature.name,
        description=signature.description,
        parameters=signature.parameters,
        run=run,
        effect=declared.effect,
        result_schema=signature.result_schema,
        idempotent=declared.idempotent,
        source="outside" if declared.untrusted else "own",
        tunable=_checked(declared.tunable, signature.name, signature.parameters),
        is_hidden=declared.cues is not None,
        cues=declared.cues,
    )


def _checked(tunable: Mapping[str, Any], name: str, parameters: dict[str, Any]) -> dict[str, list[Any]]:
    optional = set(parameters.get("properties", {})) - set(parameters.get("required", []))
    for parameter, values in tunable.items():
        if parameter not in optional or not isinstance(values, list | tuple) or not values:
            raise InputError(
                f'Tool {name} cannot tune "{parameter}". Name a parameter that has a default, and list its values, '
                'as in tunable={"limit": [5, 20]}.'
            )
    return {parameter: as_json_value(list(values)) for parameter, values in tunable.items()}


def _from_langchain(original: Any) -> Tool:
    from forethought.tools.langchain_tools import parameters_of, result_schema_in, runner_of

    metadata = original.metadata or {}
    declared = Declaration(**{key: metadata[key] for key in asdict(Declaration()) if key in metadata})
    parameters = parameters_of(original)
    return Tool(
        name=original.name,
        description=original.description,
        parameters=parameters,
        run=runner_of(original),
        effect=declared.effect,
        result_schema=result_schema_in(metadata),
        tunable=_checked(declared.tunable, original.name, parameters),
        idempotent=declared.idempotent,
        source="outside" if declared.untrusted else "own",
    )
