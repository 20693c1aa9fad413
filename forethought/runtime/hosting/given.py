"""Takes in what a host gives beside the request: its instructions, earlier messages, images and files."""

import re
from base64 import b64decode
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage

from forethought.errors import InputError, TextBlocked
from forethought.models.transcript import Transcript
from forethought.models.view import BLOCKED
from forethought.runtime.hosting.branches import run_id_in
from forethought.runtime.services import Services
from forethought.state.ledger import ASIDE, ATTACHED, GIVEN, Entry
from forethought.state.plan import Mark
from forethought.state.transcript import Image, Message, ToolCall
from forethought.storage.runs import Runs
from forethought.system.threads import in_thread
from forethought.text.display import one_line


def instructions_in(messages: list[AnyMessage]) -> str:
    return "\n\n".join(dict.fromkeys(_text_of(one) for one in messages if one.type == "system" and one.text.strip()))


def has_attachments(message: AnyMessage) -> bool:
    return bool(_attachments_of(message))


@dataclass
class GivenMessages:
    """A result or a file becomes a row of the ledger, so it is marked, and shown in parts if long, as any other."""

    services: Services
    _rows: list[Entry] = field(default_factory=list)

    async def take_in(self, known: list[AnyMessage], new: list[AnyMessage], request: AnyMessage | None) -> str:
        """The transcript has the `known` ones. Gives its head, if that has moved."""
        services, said = self.services, list[Message]()
        # A client may fill the gap that a call of an unfinished turn has left. The transcript says what really ran.
        settled = {call["id"] for one in known if isinstance(one, AIMessage) for call in one.tool_calls}
        results = {one.tool_call_id: one for one in new if isinstance(one, ToolMessage)}
        for message in new:
            if isinstance(message, AIMessage):
                settled |= {call["id"] for call in message.tool_calls}
                said += await self._reply(message, results)
            elif isinstance(message, ToolMessage):
                said += [] if message.tool_call_id in settled else [await self._result(message, Message(role="note"))]
            elif message.type != "system":
                said.append(
                    Message(role="user", text=self._screened(message), steps=await self._attached(message, GIVEN))
                )
        if request:
            await self._attached(request, ATTACHED)
        await services.recorder.ledger.save(*self._rows)
        if not said:
            return ""
        transcript = Transcript(services.lease, services.run, services.entries)
        await in_thread(transcript.open, "")
        if not transcript.messages and said[0].role == "assistant":
            # Some providers refuse a conversation that the model opens.
            said.insert(0, Message(role="note", text="The conversation begins."))
        for one in said:
            transcript.add(one.model_copy(update={"given": True}))
        return await in_thread(transcript.save)

    async def _reply(self, message: AIMessage, results: dict[str, ToolMessage]) -> list[Message]:
        """Each call gets an id that every provider takes, and a message that answers it."""
        calls = [ToolCall(name=call["name"], args=call["args"]) for call in message.tool_calls]
        reply = Message(
            role="assistant", text=_text_of(message), calls=calls, marks=await in_thread(self._marks, message)
        )
        said = [reply] if reply.text or calls else []
        for call, given in zip(calls, message.tool_calls, strict=True):
            answer = Message(role="tool", call_id=call.id)
            if result := results.get(given["id"] or ""):
                said.append(await self._result(result, answer))
            else:
                said.append(answer.model_copy(update={"text": "No result of it is known."}))
        return said

    def _marks(self, reply: AIMessage) -> list[Mark]:
        """One that names no run of ours may still be the answer of a turn that is now on another branch."""
        ours = self._runs.get(run_id) if (run_id := run_id_in(reply)) else None
        return ours.marks if ours else self._marks_left_behind

    @cached_property
    def _marks_left_behind(self) -> list[Mark]:
        left = set(self.services.run.abandoned)
        turns = self._runs.of_thread(self.services.run.thread_id) if left else []
        return sorted({mark for turn in turns if turn.id in left for mark in turn.marks})

    @property
    def _runs(self) -> Runs:
        return Runs(self.services.lease.database, self.services.lease.user)

    async def _result(self, message: ToolMessage, answer: Message) -> Message:
        name = "" if answer.call_id else f"The tool {message.name or ''}".strip()
        steps = {self._add(GIVEN, _text_of(message), []): name} | await self._attached(message, GIVEN)
        return answer.model_copy(update={"steps": steps, "is_error": message.status == "error"})

    def _screened(self, message: AnyMessage) -> str:
        try:
            return self.services.screen(_text_of(message), "request")
        except TextBlocked:
            return BLOCKED

    async def _attached(self, message: AnyMessage, tool: str) -> dict[str, str]:
        names = {}
        for place, block in enumerate(_attachments_of(message), 1):
            name = _name_of(block) or f"{block['type']} {place}"
            names[self._add(tool, *await self._read(name, block), name=name)] = f"The attachment {name}"
        return names

    async def _read(self, name: str, block: dict[str, Any]) -> tuple[str, list[Image]]:
        # LangChain's JavaScript library names these otherwise.
        data, media_type = block.get("base64") or block.get("data"), block.get("mime_type") or block.get("mimeType")
        if isinstance(block.get("text"), str):
            return _storable(block["text"]), []
        if inline := re.match(r"data:([^;,]*)[^,]*;base64,(.*)", str(data or block.get("url")), re.DOTALL):
            media_type, data = inline[1] or media_type, inline[2]
        try:
            if block["type"] == "image" and str(block.get("url")).startswith(("http://", "https://")):
                [image] = await self.services.images.load([block["url"]])
                data, media_type = image.base64, image.media_type
            if not isinstance(data, str):
                raise InputError("It came with no data. Send it as base64.")
            content = b64decode("".join(data.split()), validate=True)
        except InputError as error:
            return f"({name} was not read: {error})", []
        except ValueError:
            return f"({name} was not read: its data is not base64.)", []
        return await self.services.images.reader.take(name, str(media_type or ""), content)

    def _add(self, tool: str, text: str, images: list[Image], name: str = "") -> str:
        key, most = f"{tool}/{len(self._rows) + 1}", self.services.settings.limits.result_bytes
        if len(text.encode()) > most:
            text = f"({name or 'It'} was not read: it is past the limit result_bytes={most}.)"
        row = Entry(key=key, step_id=key, round=ASIDE, tool=tool, args={"name": name}, size=len(text.encode()))
        self._rows.append(row.end("done", result=text, images=images, marks=["untrusted"]))
        return key


def _attachments_of(message: AnyMessage) -> list[dict[str, Any]]:
    return [dict(block) for block in message.content_blocks if block["type"] not in ("text", "reasoning")]


def _name_of(block: dict[str, Any]) -> str:
    holders = [block, block.get("extras"), block.get("metadata"), (block.get("extras") or {}).get("metadata")]
    names = (one.get(key) for one in holders if isinstance(one, dict) for key in ("filename", "name", "title"))
    return one_line(_storable(next((name for name in names if isinstance(name, str)), "")), 200)


def _text_of(message: AnyMessage) -> str:
    return _storable(message.text)


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
