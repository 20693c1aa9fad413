"""The folder that file tools are kept inside."""

import re
from dataclasses import dataclass
from fnmatch import translate
from pathlib import Path
from posixpath import splitext

from forethought.errors import ToolError, ToolRefused

SECRET_FOLDERS = frozenset({".ssh", ".aws", ".azure", ".gnupg", ".kube", ".password-store"})
SECRET_NAMES = (
    *(".env*", "*.env", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *(".git-credentials", ".vault-token", "*.tfstate", "*.tfstate.backup", "*.tfvars", "kubeconfig"),
    *("client_secret*.json", "service[-_]account*.json", "*[-_]credentials.json", "token.json"),
)
SECRET_PATHS = (".docker/config.json", ".config/gh/hosts.yml")
# Such a name is a secret as a data file, but not as source code: secrets.yaml, not secrets.py.
SECRET_STEMS = frozenset({"credentials", ".credentials", "secret", "secrets", ".secrets"})
DATA_SUFFIXES = frozenset({"", ".json", ".yaml", ".yml", ".toml", ".ini", ".txt", ".csv", ".xml", ".db"})
PUBLIC_SUFFIXES = frozenset({".example", ".sample", ".template", ".dist", ".pub"})
_SECRET_NAME = re.compile("|".join(map(translate, SECRET_NAMES)))
_SECRET_ENDINGS = tuple(f"/{ending}" for ending in SECRET_PATHS)


@dataclass(frozen=True)
class Workspace:
    # Both are absolute, with symlinks resolved.
    root: Path
    home: Path
    # The agent's own files that are neither in the home nor in .forethought.
    own_files: frozenset[Path] = frozenset()
    # Whether it is a member's, beside those of the rest of a team.
    confined: bool = False
    # The code and the recipes that the run has loaded, which act outside any sandbox.
    loaded_files: frozenset[Path] = frozenset()

    def resolve(self, path: str) -> Path:
        """The real place of a path, refused if it is outside the workspace."""
        try:
            real = (self.root / path).resolve()
        except (OSError, RuntimeError, ValueError) as error:
            raise ToolError(f"{path!r} is not a usable path: {error}.") from None
        if not real.is_relative_to(self.root):
            raise ToolRefused(f"{path} is outside the workspace.")
        return real

    def is_agent_file(self, real: Path) -> bool:
        """Whether a resolved path is one of the agent's own settings, policies or records."""
        if ".forethought" in self._inner(real).parts or _folded(real) in map(_folded, self.own_files):
            return True
        if self.home in self.root.parents and real.is_relative_to(self.root):
            return False
        return _folded(real).is_relative_to(_folded(self.home))

    def is_git_file(self, real: Path) -> bool:
        """Whether a resolved path is inside `.git`, where a written hook or setting would run as a program."""
        return ".git" in self._inner(real).parts

    def is_secret_file(self, real: Path) -> bool:
        """Whether a path's name says that it holds keys or passwords."""
        return is_secret_path(real.as_posix())

    def _inner(self, real: Path) -> Path:
        return _folded(real.relative_to(self.root) if real.is_relative_to(self.root) else real)


def is_secret_path(path: str) -> bool:
    """It takes text, which is much quicker than `Path` for every file of a tree."""
    parts = (path := path.casefold()).split("/")
    stem, suffix = splitext(parts[-1])
    return suffix not in PUBLIC_SUFFIXES and (
        not SECRET_FOLDERS.isdisjoint(parts)
        or (stem in SECRET_STEMS and suffix in DATA_SUFFIXES)
        or bool(_SECRET_NAME.match(parts[-1]))
        or f"/{path}".endswith(_SECRET_ENDINGS)
    )


def _folded(path: Path) -> Path:
    # On macOS and Windows, .ENV opens .env.
    return Path(str(path).casefold())
