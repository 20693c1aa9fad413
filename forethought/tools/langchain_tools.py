"""Reading and calling a LangChain tool."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, get_args, get_origin, get_type_hints

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.tools import Tool as SingleInputTool
from langchain_core.tools.base import InjectedToolCallId, get_all_basemodel_annotations
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.runtime import get_runtime
from langgraph.types import Command

from forethought.errors import ToolError
from forethought.system.threads import run_in_daemon_thread
from forethought.tools.base import OUTER_RUNTIME, StepContext
from forethought.tools.schemas import as_json_value, plain_schema, result_schema_of


def parameters_of(tool: BaseTool) -> dict[str, Any]:
    if isinstance(tool, SingleInputTool) and tool.args_schema is None:
        return {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
    schema = plain_schema(convert_to_openai_tool(tool)["function"]["parameters"])
    return {"type": "object", "properties": {}, **schema}


def result_schema_in(metadata: dict[str, Any]) -> dict[str, Any] | None:
    declared = metadata.get("result_schema")
    return plain_schema(declared) if isinstance(declared, dict) else result_schema_of(declared)


def runner_of(original: BaseTool) -> Callable[[dict[str, Any], StepContext], Awaitable[Any]]:
    # With these on, a failure comes back as content, and the step would count as done.
    tool = original.model_copy(update={"handle_tool_error": False, "handle_validation_error": False})

    injected = _injected_into(tool)

    async def run(arguments: dict[str, Any], context: StepContext) -> Any:
        values = arguments | {
            name: _value_of(kind, context) for name, kind in injected.items() if kind is not InjectedToolCallId
        }
        # Only a whole call has an id to inject, and its result comes back as text.
        whole = {"type": "tool_call", "name": tool.name, "id": context.idempotency_key, "args": values}
        given = whole if InjectedToolCallId in injected.values() else values
        if _is_async(tool):
            return _result_in(await tool.ainvoke(given))
        return await run_in_daemon_thread(lambda: _result_in(tool.invoke(given)), runs_on=context.runs_on)

    return run


def _injected_into(tool: BaseTool) -> dict[str, Any]:
    """The parameters that the model is not shown, each with the marker of what it takes."""
    hints = get_all_basemodel_annotations(tool.get_input_schema())
    if function := getattr(tool, "func", None) or getattr(tool, "coroutine", None):
        with suppress(NameError, TypeError):
            hints |= get_type_hints(function, include_extras=True)
    injected: dict[str, Any] = {}
    for name, hint in hints.items():
        for marker in (hint, *get_args(hint)):
            kind = marker if isinstance(marker, type) else get_origin(marker) or type(marker)
            if kind in (InjectedToolCallId, InjectedState, InjectedStore, ToolRuntime):
                injected[name] = marker if isinstance(marker, InjectedState) else kind
    return injected


def _value_of(marker: Any, context: StepContext) -> Any:
    runtime, state = OUTER_RUNTIME.get() or get_runtime(), {"messages": list(context.messages)}
    if marker is ToolRuntime:
        shared = {"context": runtime.context, "store": runtime.store, "stream_writer": get_runtime().stream_writer}
        return ToolRuntime(state=state, config=get_config(), tool_call_id=context.idempotency_key, **shared)
    if marker is InjectedStore:
        if runtime.store is None:
            raise ToolError("The tool needs a store. Run the agent in Studio, or in a graph that is compiled with one.")
        return runtime.store
    if (field := getattr(marker, "field", None)) not in (None, "messages"):
        raise ToolError(f'The tool needs "{field}" of the graph\'s state, and this state has only "messages".')
    return state[field] if field else state


def _result_in(given: Any) -> Any:
    if isinstance(given, Command) and isinstance(update := given.update, dict):
        # The agent's state has no other field that a tool could change.
        results = (one for one in update.get("messages", []) if isinstance(one, ToolMessage))
        given = next(results, update)
    if isinstance(given, ToolMessage) and given.status == "error":
        raise ToolError(given.text)
    return as_json_value(given.content if isinstance(given, ToolMessage) else given)


def _is_async(tool: BaseTool) -> bool:
    if isinstance(tool, StructuredTool | SingleInputTool):
        return tool.coroutine is not None
    return type(tool)._arun is not BaseTool._arun
