"""A model's review of a call against the user's principles, and of a caller's task against the user's scope."""

from typing import TYPE_CHECKING

from forethought.errors import UnreadableReply
from forethought.models.prompt import render
from forethought.state.references import as_text
from forethought.state.shapes import object_of
from forethought.text.display import excerpt
from forethought.tools.calls import Call, Verdict

if TYPE_CHECKING:
    from forethought.models.cascade import Models


_CALL_VERDICT = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "verdict": {"type": "string", "enum": ["allow", "ask", "deny"]}},
    "required": ["reason", "verdict"],
    "additionalProperties": False,
}

TASK_CHARACTERS = 4000
_SCOPE_VERDICT = object_of({"about": {"type": "string"}, "is_one_of_those": {"type": "boolean"}})


async def review_call(models: "Models", principles: list[str], request: str, call: Call) -> Verdict:
    prompt = render("safety/review", principles=principles, request=request, tool=call.tool, args=as_text(call.args))
    if prompt.tokens > await models.prompt_tokens():
        return Verdict("ask", "principles", "The step is too long for the model to review.")
    reply = await models.fill(prompt, _CALL_VERDICT)
    if reply["verdict"] not in ("allow", "ask", "deny"):
        raise UnreadableReply("The model's review gave no verdict.")
    return Verdict(reply["verdict"], "principles", str(reply["reason"]))


async def is_in_scope(models: "Models", scope: str, task: str) -> bool:
    if not scope:
        return True
    verdict = await models.fill(
        render("safety/scope", scope=scope, task=excerpt(task, TASK_CHARACTERS)), _SCOPE_VERDICT
    )
    return verdict["is_one_of_those"] is True
