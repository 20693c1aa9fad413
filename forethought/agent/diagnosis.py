"""Checks a set-up, for `doctor`."""

from dataclasses import dataclass

from forethought.config.settings import Settings
from forethought.errors import ForethoughtError
from forethought.events.budget import Budget
from forethought.events.journal import Journal
from forethought.models.cascade import Models
from forethought.models.local import is_ready, local_model_status
from forethought.models.pool import ModelPool
from forethought.models.prompt import Prompt
from forethought.safety import SecretMask
from forethought.state.transcript import Message
from forethought.system.threads import in_thread
from forethought.tools.builtin.sandbox import sandbox_works

_SCHEMA = {"type": "object", "properties": {"ready": {"type": "boolean"}}, "required": ["ready"]}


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
        await _try_model(settings, pool, has_own_model),
    ]


async def _try_model(settings: Settings, pool: ModelPool, has_own_model: bool) -> Finding:
    if settings.model == "local" and not has_own_model and not await in_thread(is_ready):
        return Finding("model", True, await in_thread(local_model_status))
    journal = Journal("", "")
    models = Models(pool, settings, journal, Budget(settings.limits))
    try:
        asking = Message(role="user", text='Reply with the JSON {"ready": true}.')
        await models.fill(Prompt("doctor", "", [asking]), _SCHEMA)
    except ForethoughtError as error:
        return Finding("model", False, SecretMask(settings)(str(error)))
    call = journal.take_unsaved()[-1]
    detail = f"{call.data['model']} answered in {call.seconds:.1f} s, in the format {call.data['format']}"
    return Finding("model", True, f"{detail}; a prompt may have {await models.prompt_tokens()} tokens")
