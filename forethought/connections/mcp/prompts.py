"""A server's prompts, which a person gives as commands: `/server:prompt arguments`."""

import shlex

import mcp_types

from forethought.connections.mcp.connection import Connection
from forethought.connections.mcp.hub import Hub
from forethought.connections.mcp.results import text_of
from forethought.errors import InputError, OutcomeUnknown, ToolError
from forethought.text.display import did_you_mean


def usage_of(server: str, prompt: mcp_types.Prompt) -> str:
    arguments = (f"{one.name}=..." if one.required else f"[{one.name}=...]" for one in prompt.arguments or [])
    return " ".join([f"/{server}:{prompt.name}", *arguments])


def request_for(connection: Connection, hub: Hub, name: str, written: str) -> str:
    """The prompt's text. It blocks."""
    if connection.error:
        raise InputError(connection.error)
    prompts = {prompt.name: prompt for prompt in connection.prompts}
    if name not in prompts:
        hint = did_you_mean(name, prompts) or " /prompts lists them."
        raise InputError(f'The MCP server "{connection.name}" has no prompt "{name}".{hint}')
    arguments = _arguments(written.strip(), connection.name, prompts[name])
    try:
        messages = hub.ask(connection, lambda client: client.get_prompt(name, arguments)).messages
    except (ToolError, OutcomeUnknown) as error:
        raise InputError(str(error)) from None
    texts = [("Assistant: " if one.role == "assistant" else "") + text_of(one.content) for one in messages]
    if not (text := "\n\n".join(texts).strip()):
        raise InputError(f'The MCP server "{connection.name}" gave an empty prompt.')
    return text


def _arguments(written: str, server: str, prompt: mcp_types.Prompt) -> dict[str, str]:
    """By name, or in their order. A prompt's only argument may be a whole sentence."""
    names, wrong = [one.name for one in prompt.arguments or []], InputError(f"Write: {usage_of(server, prompt)}")
    if len(names) == 1 and written and not written.startswith((f"{names[0]}=", '"')):
        return {names[0]: written}
    try:
        words = shlex.split(written)
    except ValueError:
        raise wrong from None
    named = {name: value for name, sign, value in (word.partition("=") for word in words) if sign and name in names}
    bare = [word for word in words if "=" not in word or word.partition("=")[0] not in names]
    free = [name for name in names if name not in named]
    given = named | dict(zip(free, bare, strict=False))
    if len(bare) > len(free) or any(one.required and one.name not in given for one in prompt.arguments or []):
        raise wrong
    return given
