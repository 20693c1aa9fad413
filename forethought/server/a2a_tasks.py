"""Takes or declines an A2A task, and runs it on a thread of its context."""

import asyncio
import hashlib
import logging
from contextlib import suppress

from a2a.helpers import get_text_parts, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import Message, TaskState

from forethought import Agent, Decision, ForethoughtError, InputError, Result, ThreadBusy
from forethought.config.loading import as_told
from forethought.errors import NotFound, QuotaExceeded
from forethought.server.reports import for_the_user, open_to_callers, report_of
from forethought.state.outcomes import note_lines, spell_call, with_notes
from forethought.system.threads import in_thread

MOST_RUNNING = 4
MOST_OPEN = 100
WATCH_SECONDS = 1
_OPEN = ("waiting", "running")
_ENDINGS = {
    "done": TaskState.TASK_STATE_COMPLETED,
    "planned": TaskState.TASK_STATE_COMPLETED,
    "refused": TaskState.TASK_STATE_REJECTED,
    "cancelled": TaskState.TASK_STATE_CANCELED,
}


class TaskExecutor(AgentExecutor):
    def __init__(self, agent: Agent, owner: str) -> None:
        self._agent = agent
        self._owner = owner
        self._running = 0
        # The thread of each task that has a run which has not ended.
        self._threads: dict[str, str] = {}
        # The turn of each task that waits for its caller's reply. The user may end that run meanwhile.
        self._asking: dict[str, int] = {}

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message is not None
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id or "", context.context_id or "")
        try:
            await self._report(await self._work(context, context.message, task), task)
            return
        except ForethoughtError as error:
            told = await in_thread(as_told, error, self._agent.settings)
        except Exception:
            # The SDK would pass its text on to the caller.
            logging.getLogger("forethought.server").exception("The A2A task %s failed.", task.task_id)
            told = ForethoughtError("Something went wrong inside Forethought. The server's log has the details.")
        self._threads.pop(task.task_id, None)
        is_declined = context.current_task is None and isinstance(told, InputError | ThreadBusy | QuotaExceeded)
        await _say(task, TaskState.TASK_STATE_REJECTED if is_declined else TaskState.TASK_STATE_FAILED, str(told))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await self._let_go_if_ended(context.task_id or "")
        self._asking.pop(context.task_id or "", None)
        if thread := self._threads.pop(context.task_id or "", None):
            with suppress(InputError):
                await self._agent.cancel(thread)
        await TaskUpdater(event_queue, context.task_id or "", context.context_id or "").cancel()

    async def _work(self, context: RequestContext, message: Message, task: TaskUpdater) -> Result:
        texts, plan_only = get_text_parts(message.parts), context.metadata.get("planOnly") is True
        # What follows the task tells other agents in words what `planOnly` tells this one.
        text = "\n".join(texts[:1] if plan_only else texts)
        is_text = len(texts) == len(message.parts)
        self._running += 1
        try:
            if context.current_task is not None:
                # A client may send a message again. Its "approve" must not reach what has been asked since.
                is_a_repeat = any(one.message_id == message.message_id for one in context.current_task.history)
                await task.start_work()
                if (turn := self._asking.pop(task.task_id, None)) is None:
                    raise InputError("This task has ended.")
                result = await self._agent.threads.result(self._thread_of(task), turn)
                return await self._reply(result, text) if is_text and not is_a_repeat else result
            if not is_text:
                raise InputError("This agent takes only text.")
            for other, thread in list(self._threads.items()):
                if thread == self._thread_of(task) or len(self._threads) >= MOST_OPEN:
                    await self._let_go_if_ended(other)
            if self._running > MOST_RUNNING or len(self._threads) >= MOST_OPEN:
                raise InputError("This agent is busy. Try again later.")
            if self._thread_of(task) in self._threads.values():
                raise InputError("An earlier task of this context has not ended.")
            self._threads[task.task_id] = self._thread_of(task)
            if not await self._agent.is_in_scope(text):
                raise InputError(
                    f"This agent takes only these tasks: {(await self._agent.setup.settings()).callers.scope}"
                )
            await task.start_work()
            return await self._agent.run(text, self._thread_of(task), dry_run=plan_only)
        finally:
            self._running -= 1

    async def _let_go_if_ended(self, task_id: str) -> None:
        if task_id in self._asking and task_id in self._threads:
            with suppress(NotFound):
                result = await self._agent.threads.result(self._threads[task_id], self._asking[task_id])
                if result.status in _OPEN:
                    return
            self._threads.pop(task_id, None)

    async def _reply(self, result: Result, text: str) -> Result:
        """The reply is to the first thing that the caller may settle, which is what it was asked."""
        for ask in open_to_callers(result, await self._may_approve())[:1]:
            word = "answer" if ask.kind == "question" else text.strip().lower().rstrip(".")
            if word in ("approve", "reject") or ask.kind == "question":
                return await self._agent.resume(
                    result.thread_id, Decision.model_validate({"action": word, "steps": [ask.step], "text": text})
                )
        return result

    async def _report(self, result: Result, task: TaskUpdater) -> None:
        told = None
        while result.status in _OPEN:
            for ask in open_to_callers(result, await self._may_approve())[:1]:
                approval = f'{spell_call(ask.tool, ask.args, 2000)} needs approval. Reply "approve" or "reject".'
                question = ask.reason if ask.kind == "question" else approval
                self._asking[task.task_id] = result.turn
                await _say(task, TaskState.TASK_STATE_INPUT_REQUIRED, question)
                return
            if result.pending and result.pending != told:
                told, needs = result.pending, " ".join(ask.reason for ask in result.pending)
                await _say(task, TaskState.TASK_STATE_AUTH_REQUIRED, f"{needs} {for_the_user(result)}")
            # The user settles it in another process.
            await asyncio.sleep(WATCH_SECONDS)
            result = await self._agent.threads.result(result.thread_id, result.turn)
        self._threads.pop(task.task_id, None)
        report, ending = report_of(result), _ENDINGS.get(result.status, TaskState.TASK_STATE_FAILED)
        if ending == TaskState.TASK_STATE_COMPLETED:
            about = report.model_dump(mode="json", include={"confidence", "sources", "notes"})
            parts = list(map(new_text_part, [report.answer, *note_lines(report.notes)]))
            await task.add_artifact(parts, name="answer", metadata=about)
        await _say(task, ending, with_notes(report.answer, report.notes))

    async def _may_approve(self) -> bool:
        return (await self._agent.setup.settings()).callers.may_approve

    def _thread_of(self, task: TaskUpdater) -> str:
        """A caller chooses its context's id, and must not reach the user's own threads with it, nor another's."""
        named = "\n".join(filter(None, [self._owner, task.context_id]))
        return f"a2a-{hashlib.sha256(named.encode()).hexdigest()[:16]}"


async def _say(task: TaskUpdater, state: TaskState, text: str) -> None:
    await task.update_status(state, task.new_agent_message([new_text_part(text)]))
