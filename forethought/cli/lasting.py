"""Runs a process that stays until it is told to stop."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from forethought.cli.output import log_to_stderr

if TYPE_CHECKING:
    import asyncio

# Python's own number goes by the cores, but these threads mostly wait for the database.
THREADS = 32


def until_stopped(work: Callable[["asyncio.Event"], Coroutine[Any, Any, None]]) -> None:
    """SIGTERM or Ctrl-C sets the event, and a second one cancels the work."""
    import asyncio
    import gc
    import signal
    from concurrent.futures import ThreadPoolExecutor

    async def main() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        loop.set_default_executor(ThreadPoolExecutor(THREADS))
        working = asyncio.ensure_future(work(stop))
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, lambda: working.cancel() if stop.is_set() else stop.set())
        await asyncio.wait([working])
        if not working.cancelled():
            working.result()

    log_to_stderr("INFO")
    # Python's own threshold. The one that speeds a command's start lets garbage pile up in a process that stays.
    gc.set_threshold(700)
    asyncio.run(main())
