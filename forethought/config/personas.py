"""Personas are data files: those in the home's `personas` folder, and three that ship."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from forethought.config.documents import read_document
from forethought.config.settings import ContextMode
from forethought.config.sources import validated
from forethought.errors import InputError
from forethought.state.limits import Limits
from forethought.text.display import did_you_mean

_SHIPPED = Path(__file__).with_name("shipped_personas")


class Persona(BaseModel):
    model_config = ConfigDict(extra="forbid")

    description: str = ""
    voice: str = Field(min_length=1, max_length=4000)
    planning: str = Field(default="", max_length=4000)
    strategy: str = "auto"
    # What it will not do, in words for the model. A rule that must hold belongs in the policy.
    boundaries: list[str] = Field(default=[], max_length=20)
    limits: Limits = Limits()
    context: ContextMode = "balanced"

    @property
    def settings(self) -> dict[str, Any]:
        """Every other source of settings wins over these."""
        limits = self.limits.model_dump(exclude_unset=True)
        return {"context": self.context, "limits": limits, "planning": {"strategy": self.strategy}}


def persona_files(home: Path) -> dict[str, Path]:
    files = [file for folder in (_SHIPPED, home / "personas") for file in sorted(folder.glob("*.*"))]
    return {file.stem.lower(): file for file in files if file.suffix.lower() in (".yaml", ".yml", ".json")}


def load_persona(name: str, home: Path) -> Persona:
    files = persona_files(home)
    if (file := files.get(name.lower())) is None:
        raise InputError(
            f'There is no persona "{name}".{did_you_mean(name, files)} Choose one of {", ".join(files)}, '
            f"or add a file to {home / 'personas'}."
        )
    return validated(Persona, read_document(file) or {}, str(file))
