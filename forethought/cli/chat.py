"""The loop of `forethought chat`."""

import asyncio
import threading
from functools import partial

from forethought.agent import chat_commands
from forethought.agent.agent import Agent
from forethought.cli.conversation import read_line, see_through
from forethought.cli.output import say, show_result
from forethought.errors import ForethoughtError
from forethought.state.event import new_id

_HELP = "/resume goes on with an unfinished run, /cancel ends it, /new starts a thread, and /exit or Ctrl-D leaves."


def converse(agent: Agent, thread: str | None, yes: bool, review: bool) -> None:
    thread = thread or new_id()
    say(f"Thread {thread}. {_HELP}")
    while True:
        if agent.memory.pending:
            # While the user reads and types.
            threading.Thread(target=lambda: asyncio.run(agent.memory.settle()), daemon=True).start()
        try:
            line = read_line("\n> ")
        except (EOFError, KeyboardInterrupt):
            return say("")
        try:
            match line:
                case "":
                    continue
                case "/exit" | "/quit":
                    return None
                case "/help":
                    say(f"{_HELP}\n{chat_commands.HELP}")
                case "/new":
                    say(f"Thread {(thread := new_id())}.")
                case "/cancel":
                    say(f"The run is {asyncio.run(agent.cancel(thread)).status}.")
                case "/resume":
                    so_far = asyncio.run(agent.threads.result(thread))
                    show_result(see_through(agent, thread, partial(agent.resume, thread), True, so_far), as_json=False)
                case _ if reply := asyncio.run(agent.command(line)):
                    say(reply)
                case _:
                    work = partial(agent.run, line, thread, yes=yes, review=review)
                    show_result(see_through(agent, thread, work, may_ask=True), as_json=False)
        except ForethoughtError as error:
            say(str(error))
