"""A model's review of one call against the user's written principles."""

from forethought.errors import UnreadableReply
from forethought.models.cascade import Models
from forethought.prompts import render
from forethought.state.references import as_text
from forethought.tools.calls import Call, Verdict

_SCHEMA = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "verdict": {"type": "string", "enum": ["allow", "ask", "deny"]}},
    "required": ["reason", "verdict"],
    "additionalProperties": False,
}


async def review_call(models: Models, principles: list[str], request: str, call: Call) -> Verdict:
    prompt = render("review", principles=principles, request=request, tool=call.tool, args=as_text(call.args))
    if prompt.tokens > await models.prompt_tokens():
        return Verdict("ask", "principles", "The step is too long for the model to review.")
    reply = await models.fill(prompt, _SCHEMA)
    if reply["verdict"] not in ("allow", "ask", "deny"):
        raise UnreadableReply("The model's review gave no verdict.")
    return Verdict(reply["verdict"], "principles", str(reply["reason"]))
