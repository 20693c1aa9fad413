"""Keeps runs in one background event loop that all sessions share, so that a run outlives its page."""

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from forethought import Agent, Decision, Event, ForethoughtError, InputError, Result, ThreadBusy
from forethought.config.loading import as_told
from forethought.state.event import progress_text
from forethought.team import Member

T = TypeVar("T")
Notify = Callable[[str], None]

CLOSE_SECONDS = 10


def sentence(error: BaseException) -> str:
    if isinstance(error, ForethoughtError):
        return error.cause if isinstance(error, InputError) else str(error)
    return f"Something went wrong inside Forethought ({type(error).__name__}). The server's log has the details."


@dataclass
class _Activity:
    """What is known of a run in this process, and is not in the database."""

    draft: str = ""
    begun: threading.Event = field(default_factory=threading.Event)
    refusal: Exception | None = None


class Runner:
    """Its methods block, and are for script threads. All that a page shows comes through them."""

    def __init__(self, make_agent: Callable[[Notify], Agent], say: Notify) -> None:
        self._say = say
        self._activities: dict[str, _Activity] = {}
        # The latest word on slow set-up, such as preparing the local model.
        self._notice = ""
        # Why a thread's run stopped without recording its end.
        self.failures: dict[str, str] = {}
        # Whether the first page has saved a model that has not passed its test.
        self.awaits_model_test = False
        self.agent = make_agent(self._notify)
        self._notice = ""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="runs", daemon=True)
        self._thread.start()

    @property
    def notice(self) -> str:
        return self._shown(self._notice)

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return self._shown(asyncio.run_coroutine_threadsafe(work, self._loop).result())
        except ForethoughtError as error:
            raise self._told(error) from None

    def start(self, thread: str, request: str, review: bool = False, auto: bool = False) -> None:
        """Returns once the run is on record, and raises if it is refused."""
        self.launch(thread, partial(self.agent.run, request, thread, review=review, auto=auto))

    def resume(self, thread: str, *decisions: Decision, **options: Any) -> None:
        self.launch(thread, partial(self.agent.resume, thread, *decisions, **options))

    def draft(self, thread: str) -> str:
        activity = self._activities.get(thread)
        return self._shown(activity.draft) if activity else ""

    def close(self) -> None:
        """What is running is left to be resumed."""
        if self._loop.is_closed():
            return
        self.call(self._interrupt())
        self.agent.close()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def launch(self, thread: str, work: Callable[..., Coroutine[Any, Any, Result]]) -> None:
        """Starts any call that runs something and takes `on_event`."""
        activity = _Activity()
        if self._activities.setdefault(thread, activity) is not activity:
            raise ThreadBusy("This thread is busy. Wait for its run, or stop it.")
        self.failures.pop(thread, None)
        asyncio.run_coroutine_threadsafe(self._see_through(thread, work, activity), self._loop)
        activity.begun.wait()
        if activity.refusal:
            raise self._told(activity.refusal)

    async def _see_through(
        self, thread: str, work: Callable[..., Coroutine[Any, Any, Result]], activity: _Activity
    ) -> None:
        def listen(event: Event) -> None:
            # Before any of these, a decision can still be refused.
            if event.type in ("run.started", "run.resumed", "node"):
                activity.begun.set()
            elif event.type in ("draft", "plan", "tool.call"):
                activity.draft = event.data.get("text", "")
            elif event.type == "tool.progress":
                activity.draft = f"{event.step_id}: {progress_text(event)}"
            elif event.type == "model.call":
                self._notice = ""

        try:
            await work(on_event=listen)
        except Exception as error:
            if not activity.begun.is_set():
                activity.refusal = error
                return
            self.failures[thread] = sentence(await asyncio.to_thread(self._told, error))
            if not isinstance(error, ForethoughtError):
                logging.getLogger(__name__).exception("The run of thread %r failed.", thread)
        finally:
            del self._activities[thread]
            activity.begun.set()
        with suppress(ForethoughtError):
            await self.agent.events.deliver()

    async def _interrupt(self) -> None:
        if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=CLOSE_SECONDS)

    def _shown(self, value: T) -> T:
        return self.agent.path_mask()(value) if isinstance(self.agent, Member) else value

    def _told(self, error: Exception) -> Exception:
        if isinstance(self.agent, Member) and isinstance(error, ForethoughtError):
            told = as_told(error, self.agent.settings)
            if isinstance(told, InputError):
                return type(told)(self._shown(told.cause), fields=self._shown(told.fields))
            return type(told)(self._shown(str(told)))
        return error

    def _notify(self, message: str) -> None:
        self._notice = message
        self._say(message)
