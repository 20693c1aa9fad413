"""What a command sees outside the workspace: the system and the user's toolchains.

The rest is left out, and not hidden piece by piece, since a key or a socket can be anywhere and have any name.
"""

# Unlike those of `Path`, the tests of `os.path` never raise.
# ruff: noqa: PTH110, PTH113

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from forethought.tools.builtin.auto.survey import way_to
from forethought.tools.workspace import is_secret_path

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/sys", "/snap", "/nix/store", "/gnu/store")
_SYSTEM_SETTINGS = ("/etc", "/usr/etc", "/usr/local/etc")
_WITH_PASSWORDS = ("environment", "pip.conf", "npmrc")
# In the user's home. None of these holds a login.
_TOOLCHAINS = (
    *(".pyenv", ".virtualenvs", ".cache/pypoetry/virtualenvs", ".cache/ms-playwright", ".local/bin", ".local/lib"),
    *(".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx/venvs", ".local/pipx/venvs"),
    *(".local/share/virtualenvs", ".local/share/hatch", ".local/share/mise", ".local/share/pnpm", ".conda/envs"),
    *(".rustup", ".cargo/bin", ".cargo/registry", ".nvm/versions", ".volta", ".bun/bin", ".rbenv", ".asdf"),
    *(".tool-versions", ".sdkman/candidates", ".m2/repository", "go/bin", "go/pkg/mod"),
    *(".config/git/ignore", ".config/git/attributes"),
)
_TOOLCHAIN_VARIABLES = ("PYENV_ROOT", "RUSTUP_HOME", "JAVA_HOME", "GOROOT", "DOTNET_ROOT", "HOMEBREW_CELLAR")
# An installation's other folders may be somebody's project, or hold its settings.
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
_KEPT_VARIABLE = re.compile(
    r"HOME|USER|LOGNAME|SHELL|TERM|TZ|CI|LANG(UAGE)?|NO_COLOR|CC|CXX|VIRTUAL_ENV|NODE_(ENV|OPTIONS)|GO(ROOT|TOOLCHAIN)"
    r"|DJANGO_SETTINGS_MODULE|(LC_|PYTHON|PYTEST_|CONDA_|RUST|OMP_|OPENBLAS_|GIT_AUTHOR_|GIT_COMMITTER_).*"
    r"|.*(PATH|FLAGS|_HOME|_ROOT|_DIR|_PREFIX|_VERSION)"
)


def needed_variables(environment: dict[str, str]) -> dict[str, str]:
    """Those that say where programs are and how they behave. Any other may be a secret under an odd name."""
    return {name: value for name, value in environment.items() if _KEPT_VARIABLE.fullmatch(name)}


def programs(root: Path) -> set[Path]:
    """The places outside that workspace which hold this user's programs."""
    home = Path.home()
    found = {*map(Path, _SYSTEM), *(home / name for name in _TOOLCHAINS)}
    found.update(Path(os.environ[name]) for name in _TOOLCHAIN_VARIABLES if os.environ.get(name))
    leads = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    leads += [Path(sys.prefix), *_environments_in(home)]
    for folder in map(Path, os.get_exec_path()):
        if not folder.is_absolute() or _real(folder).is_relative_to("/usr/bin"):
            continue
        links = [entry for entry in _listed(folder) if entry.is_symlink()]
        leads += [folder, *links]
        if not _leads_through(folder, root):
            targets = [_real(link) for link in links if os.path.isfile(link) and not _leads_through(link, root)]
            found.update([folder, *targets])
            for place in {folder, *(target.parent for target in targets)}:
                found.update(place.parent / name for name in _BESIDE_PROGRAMS if place.name == "bin")
    found = {path for path in found if not _leads_through(path, root)} | pythons(leads, root)
    return {path for path in found if path.is_absolute() and not _real(home).is_relative_to(_real(path))}


def pythons(leads: Iterable[Path], root: Path) -> set[Path]:
    """The virtual environments and Python installations that those paths lie in, and those that they are made from."""
    found: set[Path] = set()
    seen: set[Path] = set()
    waiting = [place for lead in leads for place in (lead, _real(lead))]
    while waiting:
        place = waiting.pop()
        if place in seen or place == place.parent:
            continue
        seen.add(place)
        waiting.append(place.parent)
        python = place / "bin/python3"
        if os.path.lexists(python) and (os.path.exists(place / "pyvenv.cfg") or any(place.glob("lib/py*/os.py"))):
            parts = (place / name for name in ("bin", *_BESIDE_PROGRAMS))
            found.update(part for part in parts if not _leads_through(part, root))
            waiting += [real := _real(python), *_base_of(place)]
            # With the links on the way to it, as from a version's short name to its full one.
            if real.name.startswith("py") and os.path.isfile(real) and any(real.parent.parent.glob("lib/py*/os.py")):
                found.add(python)
    return found


def paths_named_in(command: str, root: Path) -> list[Path]:
    """For `pythons`: a command may name an environment that nothing else leads to."""
    words = re.findall(r"(?:~|\$HOME|\$\{HOME\}|\.\.)?/[\w./+@-]{1,500}", command)[:100]
    return [Path(os.path.normpath(root / re.sub(r"^(~|\$\{?HOME\}?)", lambda _: str(Path.home()), w))) for w in words]


def system_secrets() -> set[Path]:
    """The system's settings that are not for everyone, and the keys that lie among the user's programs."""
    found: set[Path] = set()
    waiting = list(map(Path, _SYSTEM_SETTINGS))
    while waiting:
        for entry in _listed(waiting.pop()):
            with suppress(OSError):
                mode = entry.lstat().st_mode
                is_named = entry.name in _WITH_PASSWORDS or (is_secret_path(str(entry)) and "certs" not in entry.parts)
                if not mode & stat.S_IROTH or (is_named and stat.S_ISREG(mode)):
                    found.update([entry] if os.access(entry, os.R_OK) else [])
                elif stat.S_ISDIR(mode):
                    waiting.append(entry)
    folders = {_real(Path(folder)) for folder in os.get_exec_path() if folder.startswith("/")}
    beside = (entry for folder in folders if not folder.is_relative_to("/usr") for entry in _listed(folder))
    return found | {entry for entry in beside if is_secret_path(str(entry)) and not os.access(entry, os.X_OK)}


def listening_sockets() -> set[Path]:
    """A read-only mount would not stop a connection to one."""
    with suppress(OSError):
        lines = os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()
        return {_real(Path(line[line.index(" /") + 1 :])) for line in lines if " /" in line}
    return set()


def _leads_through(path: Path, root: Path) -> bool:
    """A command may have made a link in the workspace, to have a later one shown any place."""
    return any(place.is_relative_to(root) for place in way_to(path))


def _environments_in(home: Path) -> Iterator[Path]:
    for folder in _listed(home):
        inner = _listed(folder) if re.search(r"(?i)envs?$", folder.name) else []
        yield from (place for place in (folder, *inner) if os.path.exists(place / "pyvenv.cfg"))


def _base_of(environment: Path) -> list[Path]:
    with suppress(OSError):
        if (file := environment / "pyvenv.cfg").is_file():
            return list(map(Path, re.findall(r"(?m)^home *= *(/[^\0\n]*?)\s*$", os.fsdecode(file.read_bytes()))))
    return []


def _listed(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
