"""What is pending, as a host's clients show it, and the decisions in the value that they resume with."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from forethought.errors import InputError
from forethought.state.ledger import Decision
from forethought.state.references import as_text
from forethought.state.run import Pending
from forethought.state.shapes import TEXT, conform, object_of
from forethought.tools.base import Tool

# agent-chat-ui has no control to respond with, so a question is shown as an argument to fill in.
_ANSWER = object_of({"answer": TEXT})
_MEANINGS = {"in_doubt": " Approve to run it again, respond with its result if it happened, or reject to give it up."}


class _Action(BaseModel):
    name: str
    args: dict[str, Any]


class _Choice(BaseModel):
    type: Literal["approve", "edit", "reject", "respond"]
    message: str | None = None
    edited_action: _Action | None = None


class _Choices(BaseModel):
    """The form of LangChain's human-in-the-loop middleware: a decision for each action, in their order."""

    decisions: list[_Choice]


RESPONSE_SCHEMA = TypeAdapter(_Choices | str | bool | Decision | list[Decision]).json_schema()


def review_request(pending: list[Pending], tools: Mapping[str, Tool], error: str) -> dict[str, Any]:
    """Beside `pending`, it has the fields from which agent-chat-ui and Agent Inbox make their buttons."""
    # A host has the fields of a decision where the command line has options.
    error = re.sub(r"--(approve|reject|answer)", r'"\1"', error).replace("--step", '"steps"')
    actions, configs = [], []
    for ask in pending:
        takes = _ANSWER if ask.kind == "question" else tools[ask.tool].parameters if ask.tool in tools else {}
        description = " ".join([error, ask.reason + _MEANINGS.get(ask.kind, ""), *ask.origins]).strip()
        args = {"answer": ""} if ask.kind == "question" else ask.args
        actions.append({"name": ask.tool, "args": args, "description": description})
        configs.append({"action_name": ask.tool, "allowed_decisions": _allowed(ask, tools), "args_schema": takes})
    value = {"pending": [ask.model_dump() for ask in pending], "action_requests": actions, "review_configs": configs}
    return value | ({"error": error} if error else {})


def _allowed(ask: Pending, tools: Mapping[str, Tool]) -> list[str]:
    if ask.kind == "in_doubt":
        return ["approve", "respond", "reject"]
    if ask.kind == "question":
        return ["edit", "respond", "reject"]
    return ["approve", "edit", "reject"] if ask.tool in tools and ask.rule != "review" else ["approve", "reject"]


def decisions_in(reply: Any, pending: list[Pending], tools: Mapping[str, Tool]) -> list[Decision]:
    """The reply has decisions as objects, or is a word, a boolean or an answer."""
    if isinstance(reply, bool):
        return [Decision(action="approve" if reply else "reject")]
    if isinstance(reply, str):
        word = reply.strip().lower()
        if any(ask.kind == "question" for ask in pending) and word != "reject":
            return [Decision(action="answer", text=reply)]
        reply = {"action": {"yes": "approve", "y": "approve", "no": "reject", "n": "reject"}.get(word, word)}
    try:
        if not (isinstance(reply, dict) and "decisions" in reply):
            return TypeAdapter(list[Decision]).validate_python(reply if isinstance(reply, list) else [reply])
        choices = _Choices.model_validate(reply).decisions
    except ValidationError as error:
        ways = '"approve", "allow", "reject", {"decisions": [{"type": ...}]} or {"action": ..., "steps": [...]}'
        raise InputError(f"Reply {ways}.") from error
    if len(choices) != len(pending):
        raise InputError(f"There are {len(pending)} actions and {len(choices)} decisions. Give one for each.")
    return [_decision(choice, ask, tools) for choice, ask in zip(choices, pending, strict=True)]


def _decision(choice: _Choice, ask: Pending, tools: Mapping[str, Tool]) -> Decision:
    if choice.type not in (allowed := _allowed(ask, tools)):
        raise InputError(f'Step "{ask.step}" takes {" or ".join(allowed)}, and not {choice.type}.')
    if choice.type != "edit":
        action: Any = "answer" if choice.type == "respond" else choice.type
        return Decision(action=action, steps=[ask.step], text=choice.message or "")
    edited = choice.edited_action
    if ask.kind == "question":
        if not (text := as_text(edited.args.get("answer", "")).strip() if edited else ""):
            raise InputError('Write the answer under "answer".')
        return Decision(action="answer", steps=[ask.step], text=text)
    if edited is None or edited.name != ask.tool or not edited.args.keys() >= ask.args.keys():
        raise InputError(f'An edit of step "{ask.step}" keeps its tool, and gives a value for each of its arguments.')
    # A form sends a number that was typed into it as text.
    args = conform(edited.args, tools[ask.tool].parameters)
    return Decision(action="approve", steps=[ask.step], args=None if args == ask.args else args)
