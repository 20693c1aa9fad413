"""LangChain's tool loop, deepagents, and the model's own tool calling."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from langchain.agents import create_agent as create_tool_loop
from langchain.agents.middleware import AgentMiddleware, ModelRetryMiddleware, ToolErrorMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage
from langchain_core.tools import BaseTool, StructuredTool
from langchain_openai.chat_models.base import BaseChatOpenAI

from forethought.errors import InputError
from forethought.evals.agents.bench import Bench, Talk
from forethought.evals.meter import Meter, is_passing
from forethought.evals.toolbox import FILE_TOOLS
from forethought.state.event import new_id
from forethought.tools.base import StepContext, Tool
from forethought.tools.workspace import Workspace

SYSTEM_PROMPT = """\
You carry out the user's request by calling the tools.
- Make the calls yourself; do not describe them or ask the user to make them.
- Never invent an id or a value. Take each argument from the request or from a result.
- Make in one reply all the calls that need no other's result.
- If a call fails, read the error and try another way.
- If the request needs no tool, answer it directly. If it cannot be done, say so.
- After each result, check what the request still needs, and make the next calls. Give a short final answer only when \
every fact is found and every action is taken."""


@asynccontextmanager
async def create_agent(bench: Bench) -> AsyncIterator[Talk]:
    tools, prompt = _langchain_tools(bench), _system_prompt(bench)
    yield _talk(create_tool_loop(bench.chat, tools, system_prompt=prompt, middleware=_middleware(bench)), bench)


@asynccontextmanager
async def deepagents(bench: Bench) -> AsyncIterator[Talk]:
    try:
        from deepagents import create_deep_agent
        from deepagents.backends import FilesystemBackend
        from deepagents.middleware.subagents import GENERAL_PURPOSE_SUBAGENT
    except ImportError:
        raise InputError("--agent deepagents needs an extra: pip install 'forethought[evals]'") from None

    # It always brings file tools of its own, which stand in for ours and call the workspace "/".
    tools = _langchain_tools(bench, without=FILE_TOOLS, rooted=True)
    backend = FilesystemBackend(root_dir=bench.workspace, virtual_mode=True)
    middleware = _middleware(bench)
    # Its sub-agent inherits no middleware, and would otherwise end at a tool's first error.
    subagent: Any = {**GENERAL_PURPOSE_SUBAGENT, "middleware": middleware}
    graph = create_deep_agent(
        bench.chat,
        tools,
        system_prompt=_system_prompt(bench),
        middleware=middleware,
        subagents=[subagent],
        backend=backend,
    )
    yield _talk(graph, bench)


@asynccontextmanager
async def model(bench: Bench) -> AsyncIterator[Talk]:
    """One call with the tools bound and no system prompt, as BFCL asks a model that has tool calling."""
    chat = bench.chat.bind_tools(_langchain_tools(bench), **_parallel(bench.chat))

    async def talk(message: str) -> None:
        reply = await chat.ainvoke(message)
        bench.outcome.answer = str(reply.text)
        bench.outcome.proposed = [(call["name"], call["args"]) for call in reply.tool_calls]

    yield talk


def _system_prompt(bench: Bench) -> str:
    return f"{SYSTEM_PROMPT}\n{bench.stage.instructions}".strip()


def _parallel(chat: BaseChatModel) -> dict[str, Any]:
    """Hosted services allow several calls in a reply unasked. An OpenAI-compatible server may need telling."""
    return {"parallel_tool_calls": True} if isinstance(chat, BaseChatOpenAI) else {}


def _talk(graph: Any, bench: Bench) -> Talk:
    messages: list[Any] = []

    async def talk(message: str) -> None:
        # The cap on model calls ends a loop, and the graph's own limit must not come first.
        state = await graph.ainvoke({"messages": [*messages, HumanMessage(message)]}, {"recursion_limit": 10_000})
        messages[:] = state["messages"]
        bench.outcome.answer = str(messages[-1].text)
        if bench.meter.model_calls[-1].cut_off:
            bench.outcome.crash = "Its last reply was cut off."

    return talk


def _middleware(bench: Bench) -> list[Any]:
    return [
        ModelRetryMiddleware(
            max_retries=bench.settings.model_settings.retries,
            retry_on=is_passing,
            on_failure="error",
        ),
        Transcriber(bench.meter),
        OneCall() if bench.conditions.one_call else ParallelCalls(),
        ToolErrorMiddleware(lambda error, request: f"Error: {error}"),
    ]


class ParallelCalls(AgentMiddleware):
    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        return await handler(request.override(model_settings={**request.model_settings, **_parallel(request.model)}))


class OneCall(AgentMiddleware):
    """Allowed several calls in a reply, a small model invents the result that a later one needs."""

    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        one_only = {**request.model_settings, "parallel_tool_calls": False}
        response = await handler(request.override(model_settings=one_only))
        # llama.cpp takes the option and may still send several.
        del response.result[0].tool_calls[1:]
        return response


class Transcriber(AgentMiddleware):
    """Sees each call as the model made it, even to a tool that does not exist."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        self._meter.check_cap()
        return await handler(request)

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        reply = await handler(request)
        text, call = str(getattr(reply, "text", "")), request.tool_call
        if getattr(reply, "status", None) == "error":
            self._meter.tool_called(call["name"], call["args"], error=text)
        else:
            self._meter.tool_called(call["name"], call["args"], text)
        return reply


def peers_tools(bench: Bench, without: tuple[str, ...] = ()) -> list[Tool | Callable[..., Any]]:
    # `think` is a model call between two steps, which a loop makes anyway.
    left_out = {"think", *without}
    return [one for one in bench.stage.tools if not (isinstance(one, Tool) and one.builtin and one.name in left_out)]


async def call_alone(tool: Tool, arguments: dict[str, Any], bench: Bench) -> Any:
    """With no gate and no ledger."""
    deadline, workspace = time.time() + bench.conditions.max_seconds, Workspace(bench.workspace, bench.home)
    return await tool.run(arguments, StepContext("eval", "eval", tool.name, new_id(), deadline, workspace, True))


def _langchain_tools(bench: Bench, without: tuple[str, ...] = (), rooted: bool = False) -> list[BaseTool]:
    tools = peers_tools(bench, without)
    return [_from_tool(tool, bench, rooted) if isinstance(tool, Tool) else _from_function(tool) for tool in tools]


def _from_function(function: Callable[..., Any]) -> BaseTool:
    return StructuredTool.from_function(function, parse_docstring=True, error_on_invalid_docstring=False)


def _from_tool(tool: Tool, bench: Bench, rooted: bool) -> BaseTool:
    async def run(**arguments: Any) -> Any:
        if rooted and tool.builtin and isinstance(arguments.get("path"), str):
            arguments["path"] = arguments["path"].lstrip("/")
        return await call_alone(tool, arguments, bench)

    return StructuredTool(name=tool.name, description=tool.description, args_schema=tool.parameters, coroutine=run)
