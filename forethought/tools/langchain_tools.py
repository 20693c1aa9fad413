"""Reading and calling a LangChain tool."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.tools import Tool as SingleInputTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from forethought.errors import ToolError
from forethought.tools.base import StepContext
from forethought.tools.schemas import as_json_value, plain_schema, result_schema_of
from forethought.tools.threads import run_in_daemon_thread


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
            result = await tool.ainvoke(dict(arguments))
        else:
            result = await run_in_daemon_thread(partial(tool.invoke, dict(arguments)))
        if isinstance(result, ToolMessage):
            if result.status == "error":
                raise ToolError(result.text)
            result = result.content
        return as_json_value(result)

    return run


def _is_async(tool: BaseTool) -> bool:
    if isinstance(tool, StructuredTool | SingleInputTool):
        return tool.coroutine is not None
    return type(tool)._arun is not BaseTool._arun
