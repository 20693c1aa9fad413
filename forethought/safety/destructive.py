"""Commands that are plainly destructive. This catches accidents; it cannot see into a script or a variable."""

import posixpath
import re
from collections.abc import Iterator

from forethought.safety.shell_syntax import PYTHON, Command, Line
from forethought.tools.shell_evaluation import SHELLS

# Each of these is vital down to its direct children, as in /usr/bin or /home/ada.
_VITAL = r"/|/(bin|boot|dev|etc|home|lib|lib64|proc|sbin|sys|usr|var|Users|System|Library)(/[^/]+)?"
_VITAL_ALONE = ("/root", "/opt", "/srv", "/mnt", "/media", "/Applications", "/Volumes")
_DEVICE = r"/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper/|dm-|md|loop|k?mem).*"
_SYSTEM_FILE = r"/etc/(passwd|shadow|sudoers|fstab)|/boot/.+|/proc/sysrq-trigger"
_POWER = ("shutdown", "reboot", "halt", "poweroff")
_DOWNLOADERS = ("curl", "wget")
_DOWNLOADED = r"(\$\(|<\(|`)\s*(\S*/)?(curl|wget)\s"
# Stands for the user's home folder, whatever its real name.
_HOME = "/home/~"


def destruction_in(line: Line) -> str | None:
    """What the line would destroy, as a phrase that follows "it"."""
    return next(_harms(line), None)


def _harms(line: Line) -> Iterator[str]:
    if line.forks_itself:
        yield "is a fork bomb"
    for target in line.writes:
        if re.fullmatch(f"{_DEVICE}|{_SYSTEM_FILE}", _absolute(target, "")):
            yield f"writes over {target}"
    folder = ""
    downloading: set[int | None] = set()
    for command in line.commands:
        if command.program in ("cd", "pushd"):
            folder = _absolute(next(iter(command.operands), "~"), folder)
        if command.program in _DOWNLOADERS and command.pipeline is not None:
            downloading.add(command.pipeline)
        if (command.pipeline in downloading and _runs_its_input(command)) or _runs_a_substituted_download(command):
            yield "runs a download as a program, unread"
        if not {"--help", "--version"} & set(command.words[1:2]):
            yield from _harms_to_files(command, folder)
            yield from _harms_to_machine(command)


def _harms_to_files(command: Command, folder: str) -> Iterator[str]:
    program, words = command.program, command.words[1:]
    recursive = any(re.fullmatch(r"-[a-zA-Z]*[rR][a-zA-Z]*|--recursive", word) for word in words)
    for target in command.operands[:-1] if program == "mv" else command.operands:
        if not _is_vital(_absolute(target, folder)):
            continue
        if (program == "rm" and recursive) or (program == "find" and _deletes_all_it_finds(words)):
            yield f"deletes everything in {target}"
        elif program in ("chmod", "chown", "chgrp") and recursive:
            yield f"changes who may use everything in {target}"
        elif program == "mv" and not target.endswith("*") and "." not in posixpath.basename(target):
            yield f"moves {target} away"


def _deletes_all_it_finds(words: tuple[str, ...]) -> bool:
    filtered = any(re.fullmatch(r"-i?(name|path|regex)|-[acm](time|min)|-empty|-newer|-size", word) for word in words)
    return not filtered and ("-delete" in words or "rm" in words)


def _harms_to_machine(command: Command) -> Iterator[str]:
    program, words, operands = command.program, command.words[1:], command.operands
    targets = [word.removeprefix("of=") for word in words if word.startswith("of=")] if program == "dd" else operands
    devices = [target for target in targets if re.fullmatch(_DEVICE, _absolute(target, ""))]
    if re.fullmatch(r"mkfs(\..+)?|mke2fs|mkswap", program):
        yield "formats a disk"
    elif devices and (program in ("dd", "shred", "wipefs", "blkdiscard", "tee") or _copies_to(command, devices)):
        yield f"writes over {devices[0]}"
    elif _shuts_down(program, next(iter(operands), "")):
        yield "shuts the machine down"
    elif program == "kill" and "-1" in words[1:]:
        yield "ends every process"


def _shuts_down(program: str, action: str) -> bool:
    if program in ("init", "telinit"):
        return action in ("0", "6")
    return (action if program == "systemctl" else program) in _POWER


def _copies_to(command: Command, devices: list[str]) -> bool:
    return command.program == "cp" and command.words[-1] in devices


def _runs_its_input(command: Command) -> bool:
    if command.program in SHELLS:
        return not command.operands or "-s" in command.words or command.operands[0] == "/dev/stdin"
    return bool(re.fullmatch(f"{PYTHON}|perl|ruby|node|php", command.program)) and command.words[1:2] in ((), ("-",))


def _runs_a_substituted_download(command: Command) -> bool:
    scripts = command.operands[:1] if command.program in (*SHELLS, "source", ".") else []
    return any(re.match(_DOWNLOADED, word) for word in (command.words[0], *scripts))


def _is_vital(path: str) -> bool:
    parts = path.split("/")
    while parts[-1] in ("*", "**", ".*"):
        parts.pop()
    whole = "/".join(parts) or path[:1]
    return whole in _VITAL_ALONE or bool(re.fullmatch(_VITAL, whole))


def _absolute(path: str, folder: str) -> str:
    """The path from the root, or nothing where it is relative to the workspace."""
    path = re.sub(r"^(~[\w-]*|\$HOME|\$\{HOME(:?[-?][^}]*)?\})(?=/|$)", _HOME, path)
    path = posixpath.join(folder, path) if path else ""
    return posixpath.normpath("/" + path.lstrip("/")) if path.startswith("/") else ""
