"""Checks a set-up, for `doctor`."""

from dataclasses import dataclass
from random import randrange

from forethought.config.settings import Settings
from forethought.errors import ForethoughtError
from forethought.events.budget import Budget
from forethought.events.journal import Journal
from forethought.models.cascade import Models
from forethought.models.local import is_ready, local_model_status
from forethought.models.pool import ModelPool
from forethought.models.prompt import Prompt, ToolSpec
from forethought.safety import SecretMask
from forethought.state.shapes import TEXT, object_of
from forethought.state.transcript import Message
from forethought.system.threads import in_thread
from forethought.text.display import one_line
from forethought.tools.builtin.sandbox import sandbox_works

_TOOL = ToolSpec("get_code", "Gives the code of a door.", object_of({"door": TEXT}), only_reads=True)
_QUESTION = "What is the code of the north door? Use the tool, and then tell me."


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str


async def diagnose(settings: Settings, pool: ModelPool, has_own_model: bool) -> list[Finding]:
    sandbox = await in_thread(sandbox_works)
    trust = "trusted" if settings.trusted else "not trusted"
    return [
        Finding("home", True, str(settings.home)),
        Finding("workspace", True, f"{settings.workspace} ({trust})"),
        *(Finding("setting", False, message) for message in settings.ignored),
        Finding(
            "policy", True, f"{len(settings.policy.rules)} rules and {len(settings.policy.text)} text rules of yours"
        ),
        Finding(
            "sandbox",
            sandbox or not settings.sandbox,
            f"{'on' if settings.sandbox else 'off'}; bubblewrap {'works' if sandbox else 'does not work'} here",
        ),
        *await _try_model(settings, pool, has_own_model),
    ]


async def _try_model(settings: Settings, pool: ModelPool, has_own_model: bool) -> list[Finding]:
    """The model must call a tool, and then read its result."""
    if settings.model == "local" and not has_own_model and not await in_thread(is_ready):
        return [Finding("model", True, await in_thread(local_model_status))]
    journal, mask, drafts = Journal("", ""), SecretMask(settings), list[str]()
    models = Models(pool, settings, journal, Budget(settings.limits))
    said = [Message(role="system", text="You are a helpful assistant."), Message(role="user", text=_QUESTION)]
    try:
        reply = await models.converse(Prompt("doctor", "", said, tools=(_TOOL,)), drafts.append)
    except ForethoughtError as error:
        return [Finding("model", False, mask(str(error)))]
    call = journal.take_unsaved()[-1]
    room = f"a prompt may have {await models.prompt_tokens()} tokens"
    answered = Finding("model", True, f"{call.data['model']} answered in {call.seconds:.1f} s; {room}")
    if not reply.calls or any(one.name != _TOOL.name or "door" not in one.args for one in reply.calls):
        advice = "Turn the server's tool calling on, or set model_settings.format to json_schema or xml."
        return [answered, Finding("tool call", False, f"It wrote: {one_line(mask(call.data['reply']), 200)} {advice}")]
    called, code = Finding("tool call", True, f"made in the format {reply.format}"), str(randrange(1000, 10_000))
    said += [reply, *(Message(role="tool", call_id=one.id, text=code) for one in reply.calls)]
    try:
        answer = await models.converse(Prompt("doctor", "", said, tools=(_TOOL,)), drafts.append)
    except ForethoughtError as error:
        return [answered, called, Finding("tool result", False, mask(str(error)))]
    call = journal.take_unsaved()[-1]
    is_read = code in answer.text
    read = "read back" if is_read else f"The result was {code}, and it wrote: {one_line(mask(call.data['reply']), 200)}"
    abilities = [
        "streams" if len(drafts) > 1 else "does not stream",
        "gives no token counts" if call.data.get("estimated") else "counts tokens",
        "has no known price" if call.data["cost"] is None else "has a price",
        "takes images" if await models.sees_images() else "takes no images",
    ]
    return [answered, called, Finding("tool result", is_read, read), Finding("abilities", True, "; ".join(abilities))]
