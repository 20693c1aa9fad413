"""What a host's clients see of one node: streamed text and progress, and the messages that join the conversation."""

import json
import re
from collections.abc import Iterator
from contextvars import copy_context
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, AnyMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.messages.tool import ToolCall, tool_call, tool_call_chunk
from langgraph.config import get_stream_writer
from langgraph.graph.message import push_message

from forethought.models.view import BLOCKED
from forethought.runtime.services import Services
from forethought.safety import screen_text
from forethought.state.event import Event, new_id
from forethought.state.hosted import HostedState
from forethought.state.ledger import ENDED, outcome_of
from forethought.state.outcomes import outcome_text
from forethought.state.placeholders import without_placeholders
from forethought.state.references import map_texts
from forethought.state.results import as_shown
from forethought.state.run import Run
from forethought.text.display import excerpt

RESULT_CHARACTERS = 20_000
_PROGRESS = ("plan", "step.status", "tool.progress")


class ClientView:
    def __init__(self, state: HostedState, run: Run, shows_steps: bool) -> None:
        """A parent graph gains only the answer, so that no other model of its own reads a stranger's text unmarked."""
        self._state, self._run, self._shows_steps = state, run, shows_steps
        # The node's own. An event may come from a model call or a sub-task, each of which has another.
        self._context = copy_context()
        self.reply_id, self.streamed = state.bookmark.reply_id, state.bookmark.streamed
        self._draft = ""

    def follow(self, services: Services) -> None:
        """Before the node runs. The services are made with `on_event`, so they cannot be given sooner."""
        self._services = services

    def start_reply(self) -> None:
        self.reply_id, self.streamed = f"{self._run.id}-{new_id()}", ""

    def on_event(self, event: Event) -> None:
        if event.type in _PROGRESS:
            progress = event.model_dump(mode="json", include={"type", "thread_id", "round", "step_id", "data"})
            progress["data"] = self._shown(progress["data"])
            self._context.copy().run(lambda: get_stream_writer()(progress))
        elif event.type == "draft":
            self._draft = event.data["text"]
            # A chunk cannot be taken back, and half a secret is not recognised.
            self._stream(re.sub(r"[\w+/=.-]+\Z", "", self._draft, flags=re.ASCII))

    def changes(self, node: str, after: HostedState) -> list[Any]:
        """To the messages, once the node has brought the state to `after`."""
        if self._draft:
            self._stream(self._draft)
        has_ended = self._services.run.ended_at != self._run.ended_at
        changes = self._steps(node, after, has_ended) if self._shows_steps else []
        return [*changes, *self._answer(after)] if has_ended else changes

    def _steps(self, node: str, after: HostedState, has_ended: bool) -> list[Any]:
        if node == "screening":
            return self._request()
        if node == "metacognition":
            return [*self._left_behind(after), *([] if after.problems or after.halt else [self._calls(after)])]
        changes: list[Any] = list(self._results(has_ended))
        if node in ("planning", "replanning"):
            # A client that regenerates a message runs the node again that it first came from.
            if not self.streamed:
                self._push(content="")
            changes += [*self._without_the_draft(), AIMessage(self.streamed, id=self.reply_id)]
        return changes

    def _answer(self, after: HostedState) -> list[Any]:
        answer, removal = after.answer or "", self._without_the_draft()
        if (removal if self._shows_steps else self.streamed) and answer.startswith(self.streamed):
            if rest := answer[len(self.streamed) :]:
                self._push(content=rest)
            removal = []
        else:
            self.start_reply()
        notes = {"notes": after.confidence.notes} if after.confidence and after.confidence.notes else {}
        outcome = {"thread_id": after.thread_id, "status": after.status, **notes}
        message = AIMessage(answer, id=self.reply_id, response_metadata=outcome)
        self.reply_id = self.streamed = ""
        return [*removal, message]

    def _without_the_draft(self) -> list[RemoveMessage]:
        """The model's last reply is a draft until it has its calls, or is the answer."""
        replies = (one for one in self._state.messages[self._state.turn_start :] if isinstance(one, AIMessage))
        return [
            RemoveMessage(one.id or "")
            for one in replies
            if one.id == self._state.bookmark.reply_id and not one.tool_calls
        ]

    def _stream(self, text: str) -> None:
        text = screen_text(text, "answer", []).text
        if text and not text.startswith(self.streamed):
            # The model has been asked again.
            self.start_reply()
        if added := text[len(self.streamed) :]:
            self._push(content=added)
            self.streamed = text

    def _push(self, **fields: Any) -> None:
        self._context.copy().run(push_message, AIMessageChunk(id=self.reply_id, **fields), state_key=None)

    def _request(self) -> list[AnyMessage]:
        """A message with the id of the host's own replaces it."""
        services = self._services
        if self._state.recipe:
            return [HumanMessage(screen_text(services.recipe.request, "request", services.screen.rules).text)]
        sent = self._state.messages[-1]
        if (masked := screen_text(sent.text, "request", services.screen.rules).text) == sent.text:
            return []
        media = [block for block in sent.content if isinstance(block, dict) and block.get("type") != "text"]
        return [HumanMessage([*media, {"type": "text", "text": masked}] if media else masked, id=sent.id)]

    def _left_behind(self, after: HostedState) -> list[RemoveMessage]:
        """After an edit of the plan: this turn's messages from that round on."""
        turn = self._state.messages[self._state.turn_start :] if self._state.edited_steps else []
        replies = (place for place, one in enumerate(turn) if one.type == "ai")
        rounds = {place: turn[place].response_metadata.get("round", after.plan.round) for place in replies}
        first = next((place for place, round in rounds.items() if round >= after.plan.round), len(turn))
        return [RemoveMessage(one.id or "") for one in turn[first:]]

    def _calls(self, after: HostedState) -> AIMessage:
        ids = {step.id for step in after.plan.steps}
        calls: list[ToolCall] = [
            tool_call(name=step.tool, args=self._shown(as_shown(step.args, ids)), id=f"{self.reply_id}-{step.id}")
            for step in after.plan.latest_steps
        ]
        # LangGraph does not stream a message again.
        chunks = [
            tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=place)
            for place, call in enumerate(calls)
        ]
        self._push(content="", tool_call_chunks=chunks)
        return AIMessage(
            self.streamed, id=self.reply_id, tool_calls=calls, response_metadata={"round": after.plan.round}
        )

    def _results(self, has_ended: bool) -> Iterator[ToolMessage]:
        turn = self._state.messages[self._state.turn_start :]
        answered = {one.tool_call_id for one in turn if isinstance(one, ToolMessage)}
        for reply in (one for one in turn if isinstance(one, AIMessage)):
            for call in (call for call in reply.tool_calls if call["id"] not in answered):
                step = (call["id"] or "").removeprefix(f"{reply.id}-")
                row = outcome_of(self._services.entries, step)
                if has_ended or (row and row.status in ENDED):
                    text = excerpt(self._shown(outcome_text(step, self._services.entries)), RESULT_CHARACTERS)
                    status = "success" if row and row.status == "done" else "error"
                    yield ToolMessage(text, id=new_id(), tool_call_id=call["id"], name=call["name"], status=status)

    def _shown(self, value: Any) -> Any:
        """A person reads it, so the rules for answers hold."""

        def screened(text: str) -> str:
            found = screen_text(self._services.journal.mask(text), "answer", self._services.screen.rules)
            return BLOCKED if found.blocked_by else without_placeholders(found.text)

        return map_texts(value, screened)
