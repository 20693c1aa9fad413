"""The three ways to offer a model tools, and how to read its reply: `tools`, `json_schema` and `xml`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from forethought.errors import UnreadableReply
from forethought.models import strict, xml_replies
from forethought.models.endpoint import Endpoint
from forethought.models.profile import STANDARD, Help
from forethought.models.prompt import Prompt, ToolSpec, render
from forethought.models.providers import Dialect
from forethought.models.reply import Reply, tool_call
from forethought.models.request import Request
from forethought.models.small_grammar import STEERING_KEYS, calls_schema, may_mix, small_reply
from forethought.models.structured_output import request_for, takes_schemas, takes_tools
from forethought.state.shapes import TEXT, Schema, field_of, fields_of, items_of, object_of, types_of, without_null
from forethought.state.transcript import Message

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


_FENCE = re.compile(r"\A```\w*\s*|\s*```\Z")

_SHORT = {"string": "str", "integer": "int", "boolean": "bool", "array": "list"}


def calling_formats(chat: "BaseChatModel", endpoint: Endpoint, help: Help) -> list[str]:
    """Best first."""
    able = {"tools": takes_tools(chat), "json_schema": takes_schemas(chat, endpoint), "xml": True}
    return sorted((name for name, can in able.items() if can), key=lambda name: name != help.format)


def request_in(format: str, prompt: Prompt, endpoint: Endpoint, help: Help) -> Request | None:
    """None if the tools are past what this provider takes in this format."""
    # Another model cannot read a provider's own blocks, and would copy another format.
    messages = [
        one if one.original is None or (one.model, one.format) == (endpoint.name, format) else without_original(one)
        for one in prompt.messages
    ]
    if format == "tools":
        return Request(
            format, replace(prompt, messages=list(map(_well_named, messages))), tools=list(_functions(prompt.tools))
        )
    schema = _reply_schema(prompt, help, format)
    values = {"tools": list(map(signature, prompt.tools)), "examples": help.examples, "mixes": may_mix(prompt.tools)}
    form = xml_replies.instructions(schema) if format == "xml" and prompt.tools else ""
    rules = render("models/calling", **values, in_tags=format == "xml", form=form).messages[0].text
    system = Message(role="system", text=f"{messages[0].text}\n\n{rules}")
    prompt = replace(prompt, messages=[system, *in_words(messages[1:], help)], tools=())
    return Request(format, prompt) if format == "xml" else request_for(format, prompt, schema, endpoint.dialect)


def in_words(messages: list[Message], help: Help = STANDARD) -> list[Message]:
    """For a model that is offered no tools natively. Some chat templates refuse two messages in a row from the user."""
    plain: list[Message] = []
    # A small model's examples give each result under its tool's name.
    names = {call.id: call.name for message in messages if help.examples for call in message.calls}
    for is_reply, group in groupby(messages, lambda message: message.role == "assistant"):
        said = list(group)
        text = "\n\n".join(_spell(one, names.get(one.call_id)) for one in said)
        images = [image for one in said for image in one.images]
        plain.append(Message(role="assistant" if is_reply else "user", text=text, images=images))
    return plain


def read_message(reply: Reply, format: str, prompt: Prompt, help: Help, dialect: Dialect) -> Message:
    """Raises UnreadableReply with a clause that says what is wrong."""
    if format == "tools":
        message = Message(role="assistant", text=reply.text, calls=reply.calls, original=reply.blocks)
    else:
        written = _written(reply.text, format, _reply_schema(prompt, help, format), dialect)
        message = _from_object(written, reply.text)
    if not (message.text or message.calls):
        raise UnreadableReply("it is empty")
    return message


def answer_so_far(text: str, format: str) -> str:
    """What may be shown of a reply that is still arriving."""
    if format == "tools" or not text.startswith(("{", "`", "<")):
        return text if format == "tools" else text.partition("<reply>")[0]
    try:
        found = from_json(text, allow_partial="trailing-strings")
    except ValueError:
        return ""
    return answer if isinstance(found, dict) and isinstance(answer := found.get("answer"), str) else ""


def without_original(message: Message) -> Message:
    return message.model_copy(update={"original": None})


def _well_named(message: Message) -> Message:
    """A provider refuses a history with a name that no tool could have, which a model may have made up."""
    names = [re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[:64] or "_" for call in message.calls]
    calls = [call.model_copy(update={"name": name}) for call, name in zip(message.calls, names, strict=True)]
    return message if calls == message.calls else without_original(message).model_copy(update={"calls": calls})


def _functions(tools: tuple[ToolSpec, ...]) -> Iterator[dict[str, Any]]:
    """Each with the shape of its result, which a plan's references follow. A long one is spelled only once."""
    first_with: dict[str, str] = {}
    for tool in tools:
        description = tool.description
        if types_of(tool.result):
            shape = _result(tool.result)
            other = first_with.setdefault(shape, tool.name)
            description += f"\nResult: {shape if other == tool.name else min(shape, f'as of {other}', key=len)}"
        function = {"name": tool.name, "description": description, "parameters": tool.parameters}
        yield {"type": "function", "function": function}


def _spell(message: Message, tool: str | None) -> str:
    if message.role == "tool":
        return f"{tool} gave: {message.text}" if tool else f"<tool_response>\n{message.text}\n</tool_response>"
    if isinstance(message.original, str):
        return message.original
    if not message.calls:
        return message.text
    calls = [{"name": call.name, "arguments": call.args} for call in message.calls]
    return json.dumps({"thought": message.text, "calls": calls}, ensure_ascii=False)


def _reply_schema(prompt: Prompt, help: Help, format: str) -> Schema:
    if help.calls_a_round and format != "xml":
        return small_reply(prompt, help)
    calls = {"calls": calls_schema(prompt.tools, help)}
    if format == "xml":
        # An answer is plain text, with no tags.
        return object_of(calls)
    return object_of({"thought": TEXT, **(calls if prompt.tools else {}), "answer": TEXT}, ["thought"])


def _written(text: str, format: str, schema: Schema, dialect: Dialect) -> dict[str, Any] | None:
    """The reply's object, or None if it is prose. Calls count only as the whole reply: an answer may quote some."""
    bare = _FENCE.sub("", text)
    if format == "xml" and not bare.startswith("{") and re.search(r"<reply>\s*<calls>", bare):
        in_tags = xml_replies.read_tagged(bare, schema) if bare.startswith("<reply>") else None
        if not isinstance(in_tags, dict):
            raise UnreadableReply("<reply> and its <calls> must be all of a reply that calls tools")
        return in_tags
    keys = {"thought", "calls", "answer"}
    with suppress(ValueError):
        found = json.loads(bare, strict=False)
        own = set(found) if isinstance(found, dict) else set()
        own -= STEERING_KEYS if "thought" in own else set()
        # In `xml` an answer is never wrapped, and may be JSON with these keys by chance.
        if set() < own <= keys and (format != "xml" or _has_calls(found)):
            is_strict = format == "json_schema" and dialect in ("openai", "anthropic")
            return dict(strict.restore(found, schema) if is_strict else found)
        return None
    if (re.match if format == "xml" else re.search)(r'\{\s*"(thought"|calls"\s*:\s*\[)', bare):
        raise UnreadableReply("it is not the JSON that was asked for, with nothing around it")
    return None


def _has_calls(found: dict[str, Any]) -> bool:
    return isinstance(found.get("calls"), list) and any(isinstance(call, dict) for call in found["calls"])


def _from_object(written: dict[str, Any] | None, text: str) -> Message:
    if written is None:
        return Message(role="assistant", text=text)
    listed, answer = written.get("calls") or [], written.get("answer") or ""
    if not isinstance(listed, list) or not all(isinstance(call, dict) and "name" in call for call in listed):
        raise UnreadableReply('"calls" is not a list of objects with "name" and "arguments"')
    calls = [tool_call(str(call["name"]), call.get("arguments")) for call in listed]
    said = written.get("thought") or answer if calls else answer
    said = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
    return Message(role="assistant", text=said.encode(errors="replace").decode().strip(), calls=calls, original=text)


def signature(tool: ToolSpec) -> str:
    """All of it on one line."""
    gives = f" -> {_result(tool.result)}" if types_of(tool.result) else ""
    description = " ".join(" ".join([tool.description, "; ".join(_notes(tool.parameters))]).split())
    return f"{tool.name}({_parameters(tool.parameters)}){gives}  {description}".rstrip()


def _notes(schema: Schema) -> Iterator[str]:
    for name, inner in (fields_of(schema) or fields_of(items_of(schema))).items():
        if text := inner.get("description"):
            yield f"{name}: {text}"
        yield from _notes(inner)


def _parameters(schema: Schema) -> str:
    required = schema.get("required", [])
    return ", ".join(f"{name}{'' if name in required else '?'}: {_type(p)}" for name, p in fields_of(schema).items())


def _type(schema: Schema) -> str:
    if choices := without_null(schema).get("enum"):
        return "|".join(json.dumps(choice, ensure_ascii=False) for choice in choices)
    if fields_of(schema):
        return f"{{{_parameters(without_null(schema))}}}"
    if items := items_of(schema):
        return f"[{_type(items)}]"
    return "|".join(_SHORT.get(kind, kind) for kind in sorted(types_of(schema))) or "any"


def _result(schema: Schema | None) -> str:
    if fields := fields_of(schema):
        # Most fields are text, which goes without saying.
        shapes = {name: _result(inner) for name, inner in fields.items()}
        return "{" + ", ".join(n if shape in ("str", "any") else f"{n}: {shape}" for n, shape in shapes.items()) + "}"
    if values := field_of(schema, ""):
        return f"{{[key]: {_result(values)}}}"
    return f"[{_result(items_of(schema))}]" if "array" in types_of(schema) else _type(schema or {})
