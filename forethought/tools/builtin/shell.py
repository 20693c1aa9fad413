"""Runs a bash command in the workspace."""

import os
import re
import threading
from functools import partial

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.system.threads import run_in_daemon_thread
from forethought.tools.base import StepContext
from forethought.tools.builtin.sandbox import sandbox_arguments
from forethought.tools.functions import tool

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


@tool(effect="external")
async def shell(context: StepContext, command: str, check: bool = True) -> Completed:
    """Run a bash command; it fails on a non-zero exit unless check is false."""
    stop = threading.Event()
    script = command if context.script is None else context.script
    exit_code, stdout, stderr = await run_in_daemon_thread(partial(_run, script, context, stop), stop.set)
    if check and exit_code:
        streams = {"stdout": stdout.strip(), "stderr": stderr.strip()}
        said = [f"\n{name}: {text}" for name, text in streams.items() if text]
        raise ToolError(f"The command ended with exit code {exit_code}.{''.join(said)}")
    return {"exit_code": exit_code, "stdout": stdout, "stderr": stderr}


def _run(script: str, context: StepContext, stop: threading.Event) -> tuple[int, str, str]:
    from forethought.tools.builtin.processes import run_program

    if "\0" in script or len(script.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(f"A command is text of at most {MAX_COMMAND_BYTES:,} bytes. Write a script to a file instead.")
    # Values arrive on stdin, since the environment limits their size and would hand them to every child.
    if context.variables:
        reads = "".join(f"LC_ALL=C IFS= read -rd '' {name}; " for name in context.variables)
        script = f"{reads}exec </dev/null; {script}"
    values = b"".join(value.encode(errors="replace") + b"\0" for value in context.variables.values())
    environment = {
        name: value
        for name, value in os.environ.items()
        if not (SECRET_NAME.search(name) or SECRET_VALUE.search(value) or WAITS_FOR_A_PERSON.search(name))
    }
    if context.workspace.confined:
        environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(context.workspace.root)}
    # Both streams, escaped as JSON, should fit in one result.
    limit = context.result_bytes // 4
    try:
        sandbox = sandbox_arguments(context.workspace) if context.sandbox else []
        arguments = [*sandbox, "bash", "-c", "--", script]
        code, stdout, stderr = run_program(
            arguments, context.workspace.root, environment | UNATTENDED, values, limit, stop
        )
    except OSError as error:
        raise ToolError(f"bash could not be started in the workspace: {error}.") from None
    for name, flaw in {"stdout": stdout.flaw, "stderr": stderr.flaw}.items():
        if flaw:
            context.cut[name] = f"{flaw}. Have the command write to a file."
    return code, stdout.text(), stderr.text()
