"""A plain loop under a grammar: each reply is a thought, and then one typed call or the answer. It mends nothing."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from forethought.evals.agents.bench import Bench, Talk
from forethought.evals.agents.peers import call_alone, peers_tools
from forethought.models.prompt import ToolSpec
from forethought.models.shapes import simplify
from forethought.models.tool_calling import signature
from forethought.state.references import as_text
from forethought.state.shapes import TEXT, Schema, object_of
from forethought.tools.base import Tool
from forethought.tools.functions import as_tool

ROUNDS = 10
THOUGHT = TEXT | {"maxLength": 400}
PROMPT = """\
You do what the user asks, one tool call at a time. Reply with one line of JSON: a "thought" of one sentence, and then \
either "tool" and "arguments", or your final "answer". Take ids and values from the request or from results.

An example, with other tools:
User: When is the author of the book Emma speaking?
{"thought": "I need the book's author.", "tool": "find_book", "arguments": {"title": "Emma"}}
Result: {"author_id": "A-12"}
{"thought": "Now I can look up the talks of A-12.", "tool": "list_talks", "arguments": {"author_id": "A-12"}}
Result: [{"day": "9 May"}]
{"thought": "I have the day.", "answer": "On 9 May."}

Your tools:"""


@asynccontextmanager
async def stepwise(bench: Bench) -> AsyncIterator[Talk]:
    tools = {tool.name: tool for tool in map(as_tool, peers_tools(bench))}
    lines = [signature(ToolSpec(t.name, t.description, t.parameters, t.result_schema)) for t in tools.values()]
    messages: list[BaseMessage] = [SystemMessage("\n".join([bench.stage.instructions, PROMPT, *lines]).strip())]
    form = {"type": "json_schema", "json_schema": {"name": "reply", "schema": _reply_schema(list(tools.values()))}}

    async def talk(message: str) -> None:
        messages.append(HumanMessage(message))
        for _ in range(ROUNDS):
            text = (await bench.chat.ainvoke(messages, response_format=form)).text
            messages.append(AIMessage(text))
            reply = json.loads(text)
            if "answer" in reply:
                bench.outcome.answer = as_text(reply["answer"])
                return
            messages.append(HumanMessage(f"Result: {await _result(tools[reply['tool']], reply['arguments'], bench)}"))
        bench.outcome.crash = f"It used all of its {ROUNDS} rounds."

    yield talk


def _reply_schema(tools: list[Tool]) -> Schema:
    calls = [{"tool": TEXT | {"enum": [tool.name]}, "arguments": simplify(tool.parameters)} for tool in tools]
    return {"anyOf": [object_of({"thought": THOUGHT, **then}) for then in [*calls, {"answer": TEXT}]]}


async def _result(tool: Tool, arguments: dict[str, Any], bench: Bench) -> str:
    try:
        result = await call_alone(tool, arguments, bench)
    except Exception as error:
        bench.meter.tool_called(tool.name, arguments, error=str(error))
        return f"Error: {error}"
    bench.meter.tool_called(tool.name, arguments, result)
    return as_text(result)
