"""Gives one task to another agent over A2A, and waits for its outcome."""

import asyncio
from contextlib import suppress

import httpx
from a2a.client import A2ACardResolver, Client, ClientConfig, create_client
from a2a.helpers import get_data_parts, get_text_parts, new_message, new_text_part
from a2a.types import CancelTaskRequest, GetTaskRequest, Part, Role, SendMessageRequest, Task, TaskState
from a2a.utils.errors import A2AError

from forethought.errors import OutcomeUnknown, ToolError
from forethought.safety.secrets import without_secrets
from forethought.state.references import as_text
from forethought.tools.http import CONNECT_SECONDS

CANCEL_SECONDS = 2
LONGEST_PAUSE = 2
_UNDER_WAY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)


async def ask_agent(
    name: str, url: str, token: str, texts: list[str], task_id: str = "", plan_only: bool = False
) -> str:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    # An agent may hold its reply until the task ends, which the step's own timeout bounds.
    timeout = httpx.Timeout(None, connect=CONNECT_SECONDS)
    http = await asyncio.to_thread(httpx.AsyncClient, headers=headers, timeout=timeout, trust_env=False)
    async with http:
        client = await _connect(name, url, http)
        message = new_message(list(map(new_text_part, texts)), task_id=task_id or None, role=Role.ROLE_USER)
        request = SendMessageRequest(message=message, metadata={"planOnly": True} if plan_only else None)
        try:
            return str(without_secrets(await _outcome(name, client, request), [token]))
        except A2AError as error:
            status = error.__cause__.response.status_code if isinstance(error.__cause__, httpx.HTTPStatusError) else 0
            advice = f" Check agents.{name}.token_variable." if status in (401, 403) else ""
            cause = without_secrets(str(error).partition("\n")[0], [token])
            raise (OutcomeUnknown if status >= 500 else ToolError)(
                f'The agent "{name}" failed: {cause}{advice}'
            ) from error


async def _connect(name: str, url: str, http: httpx.AsyncClient) -> Client:
    try:
        card = await A2ACardResolver(http, url).get_agent_card()
        # The task and the token go to the host that the user named, whichever one the card gives.
        for interface in card.supported_interfaces:
            interface.url = str(httpx.URL(url).copy_with(raw_path=httpx.URL(interface.url).raw_path))
        config = ClientConfig(False, True, http, supported_protocol_bindings=["JSONRPC", "HTTP+JSON"])
        return await create_client(card, config)
    except (A2AError, ValueError, httpx.InvalidURL) as error:
        cause = str(error).partition("\n")[0]
    # Outside the handler, since nothing was sent that could be in doubt.
    raise ToolError(f'The agent "{name}" cannot be reached: {cause}')


async def _outcome(name: str, client: Client, request: SendMessageRequest) -> str:
    [reply] = [reply async for reply in client.send_message(request)]
    if reply.HasField("message"):
        return _text_of(list(reply.message.parts))
    task = await _ended(name, client, reply.task)
    said, state = _text_of(list(task.status.message.parts)), task.status.state
    if state == TaskState.TASK_STATE_COMPLETED:
        return _text_of([part for artifact in task.artifacts for part in artifact.parts]) or said
    if state == TaskState.TASK_STATE_AUTH_REQUIRED:
        raise OutcomeUnknown(f'The agent "{name}" waits for permission, and may yet do the task. {said}')
    if state == TaskState.TASK_STATE_INPUT_REQUIRED:
        raise ToolError(f'The agent "{name}" waits for a reply. Send it with task_id "{task.id}". It asks: {said}')
    verb = "declined" if state == TaskState.TASK_STATE_REJECTED else "did not finish"
    raise ToolError(f'The agent "{name}" {verb} the task. {said}'.strip())


async def _ended(name: str, client: Client, task: Task) -> Task:
    pause = 0.05
    try:
        while task.status.state in _UNDER_WAY:
            await asyncio.sleep(pause := min(pause * 1.5, LONGEST_PAUSE))
            task = await client.get_task(GetTaskRequest(id=task.id))
    except A2AError as error:
        raise OutcomeUnknown(f'The agent "{name}" took the task, and then stopped answering.') from error
    except asyncio.CancelledError:
        with suppress(A2AError, TimeoutError):
            await asyncio.wait_for(client.cancel_task(CancelTaskRequest(id=task.id)), CANCEL_SECONDS)
        raise
    return task


def _text_of(parts: list[Part]) -> str:
    return "\n".join([*get_text_parts(parts), *map(as_text, get_data_parts(parts))])
