"""The three ways to ask for a structured reply, and how to read one."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from forethought.errors import UnreadableReply
from forethought.models import strict, xml_replies
from forethought.models.endpoint import Endpoint
from forethought.models.prompt import Prompt
from forethought.models.providers import Dialect
from forethought.models.request import Request
from forethought.models.shapes import branches, simplify
from forethought.state.shapes import Schema
from forethought.state.transcript import Message

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

# Each try may read to the end of the text, so a reply made of braces needs a bound.
_MOST_JSON_STARTS = 200


def takes_tools(chat: "BaseChatModel") -> bool:
    from langchain_core.language_models import BaseChatModel

    is_able = (chat.profile or {}).get("tool_calling") is not False
    return is_able and type(chat).bind_tools is not BaseChatModel.bind_tools


def takes_schemas(chat: "BaseChatModel", endpoint: Endpoint) -> bool:
    return bool(endpoint.dialect) and (chat.profile or {}).get("structured_output") is not False


def formats_of(chat: "BaseChatModel", endpoint: Endpoint) -> list[str]:
    """The formats that this kind of chat model can be asked in, best first."""
    able = {"json_schema": takes_schemas(chat, endpoint), "tools": takes_tools(chat), "xml": True}
    return [name for name, can in able.items() if can]


def can_be_forced(chat: "BaseChatModel", endpoint: Endpoint) -> bool:
    """Whether it can be made to call a tool. Claude cannot while it thinks, which its newer models always do."""
    on_bedrock = getattr(chat, "supports_tool_choice_values", ["any"])
    return "any" in on_bedrock and not endpoint.is_claude and (chat.profile or {}).get("tool_choice") is not False


def request_for(format: str, prompt: Prompt, schema: Schema, dialect: Dialect, forced: bool = True) -> Request | None:
    """None if the schema is past what this provider takes in this format."""
    if format == "xml":
        return Request(format, with_note(prompt, xml_replies.instructions(schema)))
    if format == "tools":
        function = {"name": "reply", "description": "Give your reply.", "parameters": schema}
        asking = prompt if forced else with_note(prompt, "Give your reply by calling the tool `reply`.")
        tools = [{"type": "function", "function": function}]
        return Request(format, asking, tools=tools, call_is_reply=True, must_call=forced)
    fit = {"openai": strict.for_openai, "anthropic": strict.for_anthropic}.get(dialect or "")
    sent = fit(schema) if fit else schema
    if sent is None:
        return None
    wanted = {"name": "reply", "schema": sent} | ({"strict": True} if fit else {})
    return Request(format, prompt, response_format={"type": "json_schema", "json_schema": wanted})


def with_note(prompt: Prompt, note: str) -> Prompt:
    """The note joins the last message, since some chat templates refuse two in a row from the user."""
    *earlier, last = prompt.messages
    if last.role not in ("user", "note"):
        return replace(prompt, messages=[*prompt.messages, Message(role="note", text=note)])
    return replace(prompt, messages=[*earlier, last.model_copy(update={"text": f"{last.text}\n\n{note}"})])


def read_reply(text: str, format: str, schema: Schema, dialect: Dialect) -> dict[str, Any]:
    """Raises UnreadableReply with a clause that says what is wrong."""
    in_tags = format == "xml" and "<reply>" in text and not text.startswith("{")
    problem = "it is not in the form that was asked for"
    for found in [xml_replies.read_tagged(text, schema)] if in_tags else _json_objects(text):
        if not isinstance(found, dict):
            continue
        if missing := [name for name in schema.get("required", ()) if name not in found]:
            problem = f"it lacks {', '.join(missing)}"
        elif format == "json_schema" and dialect in ("openai", "anthropic"):
            return dict(strict.restore(found, schema))
        else:
            return _unquote(found, schema) if format == "tools" else found
    raise UnreadableReply(problem)


def _json_objects(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(strict=False), 0
    starts = (match.start() for match in re.finditer(r'\{\s*["}]', text) if match.start() >= end)
    for _, start in zip(range(_MOST_JSON_STARTS), starts, strict=False):
        with suppress(ValueError, RecursionError):
            value, end = decoder.raw_decode(text, start)
            yield value


def _unquote(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """In a tool call, models tend to write a nested object as a string of JSON."""
    for name, part in simplify(schema).get("properties", {}).items():
        nested = all(branch.get("type") in ("object", "array") for branch in branches(part))
        if nested and isinstance(arguments.get(name), str):
            with suppress(ValueError):
                arguments[name] = json.loads(arguments[name])
    return arguments
