"""Saves what a person attaches inside the workspace, and names it in the request."""

import re
from itertools import count
from pathlib import Path

from forethought import InputError

FOLDER = "uploads"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_HEADING = "Attached files: "
_NAME = rf"{FOLDER}/\w[\w.-]*"


def save_upload(workspace: Path, name: str, content: bytes) -> str:
    """Gives its path in the workspace. No file is ever replaced."""
    # A plain name, which a request and a shell command can hold as one word.
    plain = Path(re.sub(r"[^\w.-]+", "_", name).strip(".-") or "file")
    folder = workspace / FOLDER
    if folder.is_symlink():
        raise InputError(f"{FOLDER} in the workspace is a link. Make it an ordinary folder.")
    numbered = (f"{plain.stem[:48]}{f'-{n}' if n > 1 else ''}{plain.suffix[:12]}" for n in count(1))
    try:
        folder.mkdir(exist_ok=True)
        while True:
            path = folder / next(numbered)
            try:
                with path.open("xb") as file:
                    file.write(content)
            except FileExistsError:
                continue
            return f"{FOLDER}/{path.name}"
    except OSError as error:
        raise InputError(f"{plain} cannot be saved in {FOLDER}: {error.strerror}.") from None


def with_attachments(text: str, paths: list[str]) -> str:
    return f"{text}\n\n{_HEADING}{', '.join(paths)}".strip() if paths else text


def split_attachments(request: str) -> tuple[str, list[str]]:
    text, _, last = request.rpartition("\n\n")
    if re.fullmatch(rf"{_HEADING}{_NAME}(, {_NAME})*", last):
        return text, last.removeprefix(_HEADING).split(", ")
    return request, []
