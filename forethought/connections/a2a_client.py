"""Gives one task to another agent over A2A, and waits for its outcome."""

import asyncio
from contextlib import suppress

import httpx
from a2a.client import A2ACardResolver, A2AClientError, Client, ClientConfig, create_client
from a2a.helpers import get_data_parts, get_text_parts, new_message, new_text_part
from a2a.types import CancelTaskRequest, GetTaskRequest, Part, Role, SendMessageRequest, Task, TaskState
from a2a.utils.errors import A2AError, InternalError, InvalidAgentResponseError
from google.protobuf.json_format import ParseError  # type: ignore[import-untyped]

from forethought.errors import OutcomeUnknown, ToolError
from forethought.state.placeholders import without_secrets
from forethought.state.references import as_text
from forethought.tools.http import CONNECT_SECONDS
from forethought.tools.outcome import outcome_is_unknown

CANCEL_SECONDS = 2
LONGEST_PAUSE = 2
MOST_FAILED_POLLS = 5
_UNDER_WAY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
# The SDK raises the last two for a reply that is JSON, but not the protocol's.
_FAILURES = (A2AError, ValueError, ParseError)
_NO_REFUSALS = (A2AClientError, InternalError, InvalidAgentResponseError, ValueError, ParseError)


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
        except _FAILURES as error:
            status = error.__cause__.response.status_code if isinstance(error.__cause__, httpx.HTTPStatusError) else 0
            advice = f" Check agents.{name}.token_variable." if status in (401, 403) else ""
            cause = without_secrets(str(error).partition("\n")[0], [token])
            kind = OutcomeUnknown if _may_have_begun(error, status) else ToolError
            raise kind(f'The agent "{name}" failed: {cause}{advice}') from error


def _may_have_begun(error: Exception, status: int) -> bool:
    if isinstance(error.__cause__, httpx.TransportError):
        return outcome_is_unknown(error)
    return status >= 500 if status else isinstance(error, _NO_REFUSALS)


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
        replies = [_text_of(list(one.parts)) for one in task.history if one.role == Role.ROLE_AGENT]
        return _text_of([part for one in task.artifacts for part in one.parts]) or said or "".join(replies[-1:])
    if state == TaskState.TASK_STATE_UNSPECIFIED:
        raise OutcomeUnknown(f'The agent "{name}" does not say what has become of the task. {said}'.strip())
    if state == TaskState.TASK_STATE_AUTH_REQUIRED:
        raise OutcomeUnknown(f'The agent "{name}" waits for permission, and may yet do the task. {said}')
    if state == TaskState.TASK_STATE_INPUT_REQUIRED:
        raise ToolError(f'The agent "{name}" waits for a reply. Send it with task_id "{task.id}". It asks: {said}')
    verb = "declined" if state == TaskState.TASK_STATE_REJECTED else "did not finish"
    raise ToolError(f'The agent "{name}" {verb} the task. {said}'.strip())


async def _ended(name: str, client: Client, task: Task) -> Task:
    pause, failed_polls = 0.05, 0
    try:
        while task.status.state in _UNDER_WAY:
            await asyncio.sleep(pause := min(pause * 1.5, LONGEST_PAUSE))
            try:
                task, failed_polls = await client.get_task(GetTaskRequest(id=task.id)), 0
            except _FAILURES as error:
                if (failed_polls := failed_polls + 1) == MOST_FAILED_POLLS:
                    raise OutcomeUnknown(f'The agent "{name}" took the task, and then stopped answering.') from error
    except asyncio.CancelledError:
        with suppress(*_FAILURES, TimeoutError):
            await asyncio.wait_for(client.cancel_task(CancelTaskRequest(id=task.id)), CANCEL_SECONDS)
        raise
    return task


def _text_of(parts: list[Part]) -> str:
    files = [_about_file(part) for part in parts if part.WhichOneof("content") in ("url", "raw")]
    return "\n".join([*get_text_parts(parts), *map(as_text, get_data_parts(parts)), *files])


def _about_file(part: Part) -> str:
    name = part.filename or part.media_type or "a file"
    return f"{name}: {part.url}" if part.url else f"(The agent gave {name}, which is not read.)"
