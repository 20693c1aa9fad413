"""Errors, by who must act on them. Each message is a sentence that names the cause and the way out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager


class ForethoughtError(Exception):
    """The base of every error that is meant to be read without a traceback."""


class InputError(ForethoughtError):
    """The user must mend a file, an argument or a setting.

    `fields` has a sentence for each value at fault, by its name, for a form to show beside it. `in_terminal` is a way
    out that only the command line has: it ends the message, and is no part of `cause`.
    """

    def __init__(self, cause: str, *, fields: Mapping[str, str] | None = None, in_terminal: str = "") -> None:
        super().__init__(f"{cause} {in_terminal}" if in_terminal else cause)
        self.cause = cause
        self.fields = dict(fields or {})


def faulty(field: str, cause: str) -> InputError:
    return InputError(cause, fields={field: cause})


class NotFound(InputError):
    """The user has no thread, schedule or the like of that name."""


class QuotaExceeded(ForethoughtError):
    """A member of a team has used up their share, for now."""


class StorageUnavailable(ForethoughtError):
    """The database does not answer. A run that meets this is left as a crash would leave it."""


class ThreadBusy(ForethoughtError):
    """Another run holds the thread, or has taken it over."""


class RunStopped(ForethoughtError):
    """The run cannot go on. It ends with the results so far."""


class LimitReached(RunStopped):
    """A limit is used up. The user may raise it and resume."""

    def __init__(self, message: str, limit: str = "") -> None:
        super().__init__(message)
        self.limit = limit


class RunCancelled(RunStopped):
    """A person cancelled the run."""


class ModelUnavailable(RunStopped):
    """No model answered, after retries. The run can be resumed."""


class ModelMisconfigured(ModelUnavailable):
    """The key, the model's name or its context size is wrong, so trying again will not help."""


class ContextOverflow(ModelMisconfigured):
    """The provider has refused a prompt as too long."""


class TextBlocked(RunStopped):
    """A text rule forbids this text."""


class UnreadableReply(ForethoughtError):
    """The model answered, but the reply is cut off or not in the form that was asked for."""


class ToolError(ForethoughtError):
    """A tool failed, and knows that it did. The message is read by the model that replans."""


class OutcomeUnknown(ForethoughtError):
    """A tool cannot tell whether its effect happened. A person decides."""


class TryLater(ToolError):
    """A service has said how many seconds to wait before it is called again."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class ToolRefused(ToolError):
    """A tool met something that is never allowed, such as a path outside the workspace."""


class NeedsApproval(ForethoughtError):
    """A tool found, before it did anything, that it needs a person's approval."""


class NeedsAnswer(ForethoughtError):
    """A tool waits for a person to answer the question in the message.

    With no `key`, the answer is the step's result. With one, the tool is called again, and finds it under that key.
    """

    def __init__(self, question: str, key: str = "") -> None:
        super().__init__(question)
        self.key = key


@contextmanager
def needing(extra: str, what: str) -> Iterator[None]:
    """Around the imports of an extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"{what} needs an extra: pip install 'forethought[{extra}]' ({error})") from None
