"""Posts one event, signed as the Standard Webhooks specification says."""

from datetime import UTC, datetime

from forethought.config.services import Webhook
from forethought.config.settings import Settings
from forethought.config.variables import credential
from forethought.errors import ForethoughtError, InputError
from forethought.state.event import Event
from forethought.system.threads import in_thread

REPLY_SECONDS = 10


async def post(webhook: Webhook, settings: Settings, event: Event) -> None:
    import httpx

    body, now = event.model_dump_json(), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        # The same on every try, so that the receiver can drop a repeat.
        "webhook-id": event.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": _signature(await credential(settings, webhook.secret_variable), webhook, event, now, body),
    }
    # Making a client loads the certificates, which would hold up the runs on this loop.
    client = await in_thread(httpx.AsyncClient, timeout=REPLY_SECONDS)
    async with client, client.stream("POST", webhook.url, content=body, headers=headers) as reply:
        if not reply.is_success:
            raise ForethoughtError(f"It answered {reply.status_code}.")


def _signature(secret: str, webhook: Webhook, event: Event, now: datetime, body: str) -> str:
    from base64 import b64decode

    from standardwebhooks import Webhook as Signer

    try:
        # The library would pass over what is not base64, and sign with a key that the receiver does not have.
        key = b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise InputError(f"{webhook.secret_variable} should be base64. Make one with: openssl rand -base64 32")
    return Signer(key).sign(event.id, now, body)
