"""What a call asks for beyond a command or an edit that stays in the sandbox."""

import os
from dataclasses import replace

from forethought.safety.paths import named_paths
from forethought.safety.shell_syntax import look_through
from forethought.tools.calls import WRITERS, Call, Verdict, flag_in, secrets_in
from forethought.tools.workspace import Workspace

NAMED_SECRET = "named secret"
AUTO = Verdict("allow", "auto", "The run was started with --auto, and this stays in the sandbox.")


def privileges_of(call: Call, auto: bool) -> dict[str, Verdict]:
    """By argument, the question that it raises. A permission covers that only if it names the argument."""
    asked = {}
    if call.is_builtin("shell") and (names := secrets_in(call.args)):
        asked["secrets"] = Verdict("ask", NAMED_SECRET, f"The command is given the secret {' and '.join(names)}.")
    if call.is_builtin("shell") and auto and flag_in(call.args, "outside"):
        asked["outside"] = Verdict("ask", "leaves the sandbox", "The command would run outside the sandbox of --auto.")
    return asked


def order_file_in(call: Call, workspace: Workspace) -> str | None:
    """The file that a call changes, if that gives orders outside the sandbox. It blocks."""
    from forethought.tools.builtin.auto.survey import gives_orders

    paths = named_paths(call) if call.is_builtin(*WRITERS) else []
    return next((path for path in paths if gives_orders(workspace, workspace.resolve(path))), None)


def stays_inside(call: Call, secret_file: str | None, workspace: Workspace) -> bool:
    """For a call with no privilege and no order file. The sandbox hides a secret file, but not git's history of it."""
    if call.is_builtin(*WRITERS):
        return not secret_file
    if (command := call.builtin_text("shell", "command")) is None or call.is_server:
        return False
    words = (word for one in look_through(command).commands if one.program == "git" for word in one.operands)
    # In `git grep self.key`, the word is no file.
    paths = (word.rpartition(":")[2] for word in words if ":" in word or os.path.lexists(workspace.root / word))
    return not any(workspace.is_secret_file(workspace.root / path) for path in paths)


def together(*verdicts: Verdict | None) -> Verdict:
    """One approval answers all of these questions, so it must show them all."""
    asking = [verdict for verdict in verdicts if verdict and verdict.action == "ask"]
    return replace(asking[0], reason=" ".join(dict.fromkeys(verdict.reason for verdict in asking)))
