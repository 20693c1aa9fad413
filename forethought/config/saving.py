"""Rewrites a file in the home that several processes share."""

from collections.abc import Callable
from pathlib import Path

from forethought.errors import InputError


def rewrite(path: Path, new_text: Callable[[], str]) -> None:
    """`new_text` may read the file: writers take turns, and a reader never sees half a file."""
    from filelock import FileLock

    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{path.name}.lock")):
            text = new_text()
            # A file that links into someone's dotfiles stays a link.
            target = path.resolve()
            draft = target.with_name(f"{target.name}.new")
            draft.touch(mode=0o600)
            draft.write_text(text, encoding="utf-8")
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Check FORETHOUGHT_HOME.") from None
