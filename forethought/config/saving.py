"""Rewrites a file in the home that several processes share."""

from collections.abc import Callable
from pathlib import Path

from forethought.config.private_files import close_home, open_private
from forethought.errors import InputError


def rewrite(path: Path, new_text: Callable[[], str]) -> None:
    """`new_text` may read the file: writers take turns, and a reader never sees half a file."""
    from filelock import FileLock

    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        close_home(path.parent)
        with FileLock(path.with_name(f"{path.name}.lock")):
            text = new_text()
            # A file that links into someone's dotfiles stays a link.
            target = path.resolve()
            draft = target.with_name(f"{target.name}.new")
            try:
                with open_private(draft) as file:
                    file.write(text)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Check FORETHOUGHT_HOME.") from None
