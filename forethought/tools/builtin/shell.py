"""Runs a bash command in the workspace, to its end or in the background."""

import asyncio
import os
import re
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.state.placeholders import spellings_of
from forethought.system.threads import in_thread
from forethought.tools.base import StepContext, Tool
from forethought.tools.builtin.commands import Command, RunCommands
from forethought.tools.functions import as_tool, tool

if TYPE_CHECKING:
    from forethought.tools.builtin.processes import Program

# A background command that fails at once is reported by the step that starts it.
START_SECONDS = 1
# Under auto, a command is stopped this long before its step would time out.
MARGIN_SECONDS = 2
POLL_SECONDS = 0.005
MOST_IN_BACKGROUND = 10
MAX_COMMAND_BYTES = 120_000
SECRET_NAME = re.compile(
    r"KEYS?(_|$)|TOKENS?(_|$)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|COOKIE|CONNECTION_?STRING|AUTHORIZATION"
    r"|(^|_)(PASS|PAT|DSN|JWT|AUTH|HEADERS)$|_PWD$"
    # Git refuses to start with a part of these, and GIT_CONFIG_KEY_0 is dropped above.
    r"|^GIT_CONFIG_(COUNT|VALUE_)",
    re.IGNORECASE,
)
SECRET_VALUE = re.compile(r"://[^/\s@]*:[^/\s@]+@|PRIVATE KEY-----|^(sk-|gh[pousr]_|github_pat_|xox[a-z]-|hf_)\S{16}")
# Whatever would open an editor, a pager or a dialog, which nobody is there to close.
WAITS_FOR_A_PERSON = re.compile(r"(EDITOR|VISUAL|PAGER|ASKPASS|GPG_TTY)$")
# Git takes the message or the list that it has prepared. Unlike GIT_EDITOR, these yield to a command's own `git -c`.
GIT_SETTINGS = {"core.editor": "true", "sequence.editor": "true", "core.askPass": ""}
UNATTENDED = {
    **{"EDITOR": "false", "VISUAL": "false", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"},
    **{"GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never", "DEBIAN_FRONTEND": "noninteractive"},
    "GIT_CONFIG_COUNT": str(len(GIT_SETTINGS)),
    **{f"GIT_CONFIG_KEY_{place}": name for place, name in enumerate(GIT_SETTINGS)},
    **{f"GIT_CONFIG_VALUE_{place}": value for place, value in enumerate(GIT_SETTINGS.values())},
}


class Completed(TypedDict):
    exit_code: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Options:
    check: bool = True
    background: bool = False
    # Whether it leaves the sandbox of auto. That of the settings cannot be left.
    outside: bool = False
    # The secrets that it is given, by variable.
    secrets: Mapping[str, str] = field(default_factory=dict)
    # Other secrets' values, which it may come across, and the variables that hold any.
    masked: Collection[str] = ()
    withheld: Collection[str] = ()

    def is_guarded(self, context: StepContext) -> bool:
        """Whether it runs in the sandbox of auto."""
        return context.auto and not self.outside


@tool(effect="external")
async def shell(context: StepContext, command: str, check: bool = True) -> Completed:
    """Run a bash command; it fails on a non-zero exit unless check is false."""
    with closing(RunCommands()) as commands:
        return cast(Completed, await run_command(context, commands, command, Options(check)))


def shell_tool() -> Tool:
    """A run extends it from within, so that whatever wraps it, such as an eval's sandbox, still sees every call."""
    alone = as_tool(shell)
    return replace(alone, run=lambda arguments, context: (context.run_shell or alone.run)(arguments, context))


async def run_command(context: StepContext, commands: RunCommands, text: str, options: Options) -> dict[str, Any]:
    # A recipe's retry starts its steps over.
    if earlier := commands.background.get(context.step_id):
        await in_thread(earlier.stop)
    if options.background and len(commands.running) >= MOST_IN_BACKGROUND:
        raise ToolError(f"{MOST_IN_BACKGROUND} commands are running in the background already. Stop one first.")
    command = _start(context, commands, text if context.script is None else context.script, options)
    left = context.deadline - time.time()
    # All that it can have done is in the workspace, so nobody need be asked how it ended.
    seconds = max(left - MARGIN_SECONDS, left * 0.8) if command.is_guarded else None
    try:
        if options.background:
            await until(lambda: command.program.has_started or command.exit_code.done(), seconds)
        has_ended = await until(command.exit_code.done, min(START_SECONDS, left / 2) if options.background else seconds)
    except asyncio.CancelledError:
        await in_thread(command.stop)
        raise
    if options.background and not has_ended:
        commands.background[context.step_id] = command
        return {**output_of(command, context, commands), "id": context.step_id}
    if not has_ended:
        await in_thread(command.stop)
    result = output_of(command, context, commands)
    if not has_ended or (options.check and result["exit_code"]):
        late = f"The command was killed after {seconds or 0:.0f} seconds. Start a long one in the background."
        cause = f"The command ended with exit code {result['exit_code']}." if has_ended else late
        said = [f"{name}: {text}" for name in ("stdout", "stderr") if (text := result[name].strip())]
        raise ToolError("\n".join([cause, *said, *context.remarks]))
    return result


async def until(condition: Callable[[], bool], seconds: float | None) -> bool:
    began = time.monotonic()
    while not condition() and (seconds is None or time.monotonic() < began + seconds):
        await asyncio.sleep(min(POLL_SECONDS + (time.monotonic() - began) / 20, 0.1))
    return condition()


def output_of(command: Command, context: StepContext, commands: RunCommands) -> dict[str, Any]:
    """What it has written since the last look. The exit code is None while it runs."""
    try:
        result: dict[str, Any] = {"exit_code": command.exit_code.result() if command.exit_code.done() else None}
    except OSError as error:
        raise ToolError(f"bash could not be started in the workspace: {error}.") from None
    for name, output in {"stdout": command.program.stdout.take(), "stderr": command.program.stderr.take()}.items():
        result[name] = output.text()
        if output.flaw:
            context.cut[name] = f"{output.flaw}. Have the command write to a file."
    context.remarks.extend(commands.enclosure.take_news() if context.auto else [])
    context.remarks.extend(lost_command(key) for key in commands.lost if key not in commands.told)
    commands.told.update(commands.lost)
    return result


def lost_command(key: str) -> str:
    return (
        f'The background command "{key}" is gone, with its unread output: the run was interrupted, or has gone on in '
        "another process. If it had not ended by then, it was killed. Start it again if you need it."
    )


def _start(context: StepContext, commands: RunCommands, script: str, options: Options) -> Command:
    from forethought.tools.builtin.processes import Program, Stream

    if "\0" in script or len(script.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(f"A command is text of at most {MAX_COMMAND_BYTES:,} bytes. Write a script to a file instead.")
    # Values arrive on stdin, since the environment limits their size and would hand them to every child.
    if variables := {**context.variables, **options.secrets}:
        reads = "".join(f"LC_ALL=C IFS= read -rd '' {name}; " for name in variables)
        script = f"{reads}{''.join(f'export {name}; ' for name in options.secrets)}exec </dev/null; {script}"
    values = b"".join(value.encode(errors="replace") + b"\0" for value in variables.values())
    secrets = list({*options.secrets.values(), *spellings_of([*options.secrets.values(), *options.masked])})
    # Both streams, escaped as JSON, should fit in one result.
    stdout, stderr = (Stream(context.result_bytes // 4, secrets) for _ in range(2))
    program = Program(context.workspace.root, _environment(context, options), values, stdout, stderr)
    command = Command(program, options.is_guarded(context))
    work = _runner(command.program, ["bash", "-c", "--", script], context, commands, options)

    def run() -> None:
        try:
            command.exit_code.set_result(work())
        except BaseException as error:
            command.exit_code.set_exception(error)

    # bubblewrap ends a command when the thread that started it ends, so each has one of its own.
    threading.Thread(target=run, daemon=True).start()
    return command


def _runner(
    program: "Program", words: list[str], context: StepContext, commands: RunCommands, options: Options
) -> Callable[[], int]:
    workspace, background = context.workspace, options.background
    if options.is_guarded(context):
        return partial(commands.enclosure.run_guarded, program, words, workspace, context.left_out, background)
    if context.sandbox:
        return partial(commands.enclosure.run, program, words, workspace, background)
    return partial(program.run, words)


def _environment(context: StepContext, options: Options) -> dict[str, str]:
    if context.workspace.confined:
        bare = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(context.workspace.root)}
        return bare | UNATTENDED
    environment = {
        name: value
        for name, value in os.environ.items()
        if not (SECRET_NAME.search(name) or SECRET_VALUE.search(value) or WAITS_FOR_A_PERSON.search(name))
        and name not in options.withheld
    }
    if options.is_guarded(context):
        from forethought.tools.builtin.auto.machine import needed_variables

        environment = needed_variables(environment)
    return environment | UNATTENDED
