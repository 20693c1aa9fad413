"""The folder that file tools are kept inside."""

from dataclasses import dataclass
from pathlib import Path

from forethought.errors import ToolRefused


@dataclass(frozen=True)
class Workspace:
    # Both are absolute, with symlinks resolved.
    root: Path
    home: Path

    def resolve(self, path: str) -> Path:
        """The real place of a path, refused if it is outside the workspace."""
        real = (self.root / path).resolve()
        if not real.is_relative_to(self.root):
            raise ToolRefused(f"{path} is outside the workspace.")
        return real

    def is_agent_file(self, real: Path) -> bool:
        """Whether a resolved path is one of the agent's own settings, policies or records."""
        return real.is_relative_to(self.home) or ".forethought" in real.relative_to(self.root).parts

    def is_secret_file(self, real: Path) -> bool:
        return real.name.startswith(".env")
