"""What a server gives, as a step's result: data that later steps can refer to, with the words and images beside it."""

import json
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import mcp_types

from forethought.errors import ToolError
from forethought.state.references import as_text, map_texts, texts_in
from forethought.tools.base import StepContext
from forethought.tools.foreign_schemas import fault_in

ERROR_CHARACTERS = 2000

Block = mcp_types.ContentBlock | mcp_types.TextResourceContents | mcp_types.BlobResourceContents


async def result_of(reply: mcp_types.CallToolResult, is_wrapped: bool, context: StepContext) -> Any:
    if reply.is_error:
        said = _as_data(list(map(text_of, reply.content))) or reply.structured_content
        raise ToolError(as_text(said or "The tool failed, and did not say why.")[:ERROR_CHARACTERS])
    texts, whole = await _read(reply.content, context), reply.structured_content
    if whole is None:
        return _as_data(texts)
    result = whole.get("result") if is_wrapped and isinstance(whole, dict) else whole
    # A server may repeat an image's bytes in its structured result.
    read = {data: text for block, text in zip(reply.content, texts, strict=True) if (data := _data_of(block))}
    result = map_texts(result, lambda text: read.get(text, text)) if read else result
    repeated = [whole, result, *(result if isinstance(result, list) else [])]
    known = set(texts_in(result))
    context.remarks.extend(
        text for text in texts if text.strip() and text not in known and _parsed(text) not in repeated
    )
    return result


async def contents_of(blocks: Sequence[Block], context: StepContext) -> Any:
    return _as_data(await _read(blocks, context))


def misfit(reply: mcp_types.CallToolResult, schema: dict[str, Any]) -> str | None:
    """How it breaks its output schema."""
    if reply.structured_content is None and "structured_content" not in reply.model_fields_set:
        return "it has no structured content"
    return fault_in(reply.structured_content, schema)


def text_of(block: Block) -> str:
    if isinstance(block, mcp_types.ResourceLink):
        return f"{block.name}: {block.uri}"
    content = _content_of(block)
    return getattr(content, "text", None) or ("" if _data_of(block) is None else f"({content.mime_type} is not read.)")


async def _read(blocks: Sequence[Block], context: StepContext) -> list[str]:
    texts = []
    for place, block in enumerate(blocks, 1):
        if (data := _data_of(block)) is None or context.take_media is None:
            texts.append(text_of(block))
            continue
        content = _content_of(block)
        name = str(getattr(content, "uri", f"{context.step_id}#{place}"))
        try:
            text, images = await context.take_media(name, content.mime_type or "", b64decode(data))
        except ValueError:
            text, images = f"({name} was not read: its data is not base64.)", []
        texts.append(text)
        context.images.extend(images)
    return texts


def _content_of(block: Block) -> Any:
    return block.resource if isinstance(block, mcp_types.EmbeddedResource) else block


def _data_of(block: Block) -> str | None:
    content = _content_of(block)
    return getattr(content, "blob", getattr(content, "data", None))


def _as_data(texts: list[str]) -> Any:
    """Many servers write their JSON as text. It is read, so that later steps can refer to its fields."""
    parsed = list(map(_parsed, texts))
    if texts and all(isinstance(one, dict | list) for one in parsed):
        return parsed[0] if len(parsed) == 1 else parsed
    return "\n".join(texts)


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
