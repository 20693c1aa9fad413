"""What is installed only on request."""

from collections.abc import Iterator
from contextlib import contextmanager

from forethought.errors import InputError


@contextmanager
def needing(extra: str, what: str) -> Iterator[None]:
    """Around the imports of an extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"{what} needs an extra: pip install 'forethought[{extra}]' ({error})") from None
