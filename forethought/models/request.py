"""One request to a chat model, and its form for LangChain."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

from forethought.models.profile import CachePoints
from forethought.models.prompt import Prompt
from forethought.state.transcript import Image, Message

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel, LanguageModelInput
    from langchain_core.messages import AIMessage, BaseMessage
    from langchain_core.runnables import Runnable

# Each token of a reply, with the probability that the model gave it.
TokenProbabilities = list[tuple[str, float]]

_CACHE_POINT = {"cache_control": {"type": "ephemeral"}}


@dataclass(frozen=True)
class Request:
    format: str
    prompt: Prompt
    response_format: dict[str, Any] | None = None
    # The functions that are offered natively.
    tools: Sequence[dict[str, Any]] = ()
    # Whether the arguments of the one tool are the reply, and whether the model is made to call it.
    call_is_reply: bool = False
    must_call: bool = False
    cache_points: CachePoints = None
    # Makes the reply stream. It gets the text so far.
    on_text: Callable[[str], None] | None = None
    # Asks for log-probabilities, and is given them with a reply that could be read.
    on_probabilities: Callable[[TokenProbabilities], None] | None = None


def bound(chat: "BaseChatModel", request: Request) -> "Runnable[LanguageModelInput, AIMessage]":
    # "any" forces the only tool. Naming it would too, but llama.cpp ignores a name.
    forced: dict[str, Any] = {"tool_choice": "any"} if request.must_call else {}
    if request.tools and any(base.__name__ == "ChatGoogleGenerativeAI" for base in type(chat).__mro__):
        return chat.bind(tools=[_for_gemini(request.tools)], **forced)
    return chat.bind_tools(request.tools, **forced) if request.tools else chat


def _for_gemini(tools: Sequence[dict[str, Any]]) -> Any:
    """LangChain's own conversion makes every nested field required, and leaves a free object with no fields."""
    from google.genai.types import FunctionDeclaration, Tool

    declared = [
        FunctionDeclaration(name=one["name"], description=one["description"], parameters_json_schema=one["parameters"])
        for one in (tool["function"] for tool in tools)
    ]
    return Tool(function_declarations=declared)


def options_of(request: Request) -> dict[str, Any]:
    options: dict[str, Any] = {"response_format": request.response_format} if request.response_format else {}
    # llama.cpp gives none unless it is asked for an alternative too.
    options |= {"logprobs": True, "top_logprobs": 1} if request.on_probabilities else {}
    return options | (_CACHE_POINT if request.cache_points == "option" else {})


@contextmanager
def unstreamed() -> Iterator[None]:
    """Tracers see a call that is made within. A graph's streams do not, since no text rule has seen the reply yet."""
    from langchain_core.callbacks import BaseCallbackManager
    from langchain_core.runnables.config import var_child_runnable_config

    config = (var_child_runnable_config.get() or {}).copy()
    if isinstance(callbacks := config.get("callbacks"), BaseCallbackManager):
        config["callbacks"] = callbacks = callbacks.copy()
        for handler in [one for one in callbacks.handlers if hasattr(one, "tap_output_aiter")]:
            callbacks.remove_handler(handler)
    before = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(before)


def messages_of(request: Request) -> list["BaseMessage"]:
    prompt, messages = request.prompt, list["BaseMessage"]()
    last_request = next((one for one in reversed(prompt.messages) if one.role == "user"), None)
    for are_results, group in groupby(prompt.messages, lambda message: message.role == "tool"):
        said = list(group)
        messages += [_for_langchain(one, prompt.images if one is last_request else ()) for one in said]
        # Few providers take an image in a tool's message.
        if are_results and (images := [image for one in said for image in one.images]):
            messages.append(_for_langchain(Message(role="note", text="These images are of the results."), images))
    if request.cache_points == "blocks":
        # All of them, since LiteLLM drops the reasoning that follows a message whose form has changed.
        for message in (one for one in messages if one.type != "ai" and isinstance(one.content, str)):
            message.content = [_text(message.text)]
        # The next thread begins with the same tools and instructions, and the next prompt with all of this one.
        for message in (messages[0], messages[-1]):
            blocks: list[Any] = list(message.content)
            message.content = [*blocks[:-1], blocks[-1] | _CACHE_POINT]
    return messages


def _for_langchain(message: Message, more_images: Sequence[Image]) -> "BaseMessage":
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

    if message.role == "system":
        return SystemMessage(message.text)
    if message.role == "tool":
        return ToolMessage(
            message.text, tool_call_id=message.call_id, status="error" if message.is_error else "success"
        )
    if message.role == "assistant":
        said = message.original if isinstance(message.original, dict) else {"content": message.text}
        return AIMessage(**said, tool_calls=[{"id": c.id, "name": c.name, "args": c.args} for c in message.calls])
    blocks: list[Any] = []
    for image in (*message.images, *more_images):
        blocks += [_text(image.name), {"type": "image", "base64": image.base64, "mime_type": image.media_type}]
    return HumanMessage([*blocks, _text(message.text)] if blocks else message.text)


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
