"""Which workspaces the user trusts. The record is in the home, so a workspace cannot vouch for itself."""

import json
from pathlib import Path

from forethought.config.documents import read_document
from forethought.config.saving import rewrite
from forethought.errors import InputError

_RECORD = "trusted.json"


def is_trusted(home: Path, workspace: Path) -> bool:
    return _nearest_choice(_read_choices(home), workspace.expanduser().resolve())


def set_trusted(home: Path, workspace: Path, trusted: bool) -> None:
    folder = workspace.expanduser().resolve()

    def updated() -> str:
        choices = _read_choices(home)
        choices.pop(str(folder), None)
        # Distrust is recorded only where it makes an exception to a trusted parent.
        if trusted or _nearest_choice(choices, folder):
            choices[str(folder)] = trusted
        return json.dumps(choices, indent=2, sort_keys=True) + "\n"

    rewrite(home / _RECORD, updated)


def _nearest_choice(choices: dict[str, bool], folder: Path) -> bool:
    return next((choices[str(place)] for place in (folder, *folder.parents) if str(place) in choices), False)


def _read_choices(home: Path) -> dict[str, bool]:
    path = home / _RECORD
    choices = read_document(path) if path.exists() else {}
    if not isinstance(choices, dict) or not all(isinstance(choice, bool) for choice in choices.values()):
        raise InputError(f"{path} should map folders to true or false. Delete it, and trust the folders again.")
    return choices
