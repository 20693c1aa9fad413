"""Hands what is typed during a chat's run to that run, and keeps what came too late for the next turn."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from forethought import Agent, ForethoughtError, Result
from forethought.cli.progress import Progress
from forethought.cli.typing_ahead import TypingAhead


class Steerer:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        # The chat takes these as if they were typed at its prompt.
        self.later: list[str] = []

    async def beside(self, work: Callable[[], Coroutine[Any, Any, Result]], progress: Progress) -> Result:
        typing = TypingAhead()
        sending = asyncio.ensure_future(self._send(typing.lines, progress))
        try:
            async with typing.listening(lambda: progress.show_typing(typing.line)):
                result = await work()
            progress.has_begun.set()
            await typing.lines.join()
        finally:
            sending.cancel()
            while not typing.lines.empty():
                progress.tell(f"Not sent: {typing.lines.get_nowait()}")
        return result

    async def take_unread(self, result: Result) -> list[str]:
        """What the run ended without reading. It is the next request, unless the run has fallen short."""
        if result.status == "waiting" or (result.halt and result.halt.resumable):
            return []
        typed = await self._agent.threads.steering(result.thread_id)
        unread = [one.text for one in typed if one.turn == result.turn and not one.was_read]
        if unread and result.status == "done":
            self.later.insert(0, "\n".join(unread))
            return []
        return unread

    async def _send(self, lines: asyncio.Queue[str], progress: Progress) -> None:
        await progress.has_begun.wait()
        while True:
            line = await lines.get()
            try:
                if line == "/cancel":
                    await self._agent.cancel(str(progress.thread))
                elif not line.startswith("/") and await self._agent.steer(str(progress.thread), line):
                    progress.tell(f"> {line}")
                else:
                    self.later.append(line)
            except ForethoughtError as error:
                progress.tell(f"Not sent: {line}\n{error}")
            finally:
                lines.task_done()
