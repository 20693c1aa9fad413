"""Reading and calling a LangChain tool."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.tools import Tool as SingleInputTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from forethought.errors import ToolError
from forethought.system.threads import run_in_daemon_thread
from forethought.tools.base import StepContext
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

    async def run(arguments: dict[str, Any], context: StepContext) -> Any:
        if _is_async(tool):
            return _result_in(await tool.ainvoke(dict(arguments)))
        return await run_in_daemon_thread(lambda: _result_in(tool.invoke(dict(arguments))), runs_on=context.runs_on)

    return run


def _result_in(given: Any) -> Any:
    if isinstance(given, ToolMessage) and given.status == "error":
        raise ToolError(given.text)
    return as_json_value(given.content if isinstance(given, ToolMessage) else given)


def _is_async(tool: BaseTool) -> bool:
    if isinstance(tool, StructuredTool | SingleInputTool):
        return tool.coroutine is not None
    return type(tool)._arun is not BaseTool._arun
