"""Errors, by who must act on them. Each message is a sentence that names the cause and the way out."""


class ForethoughtError(Exception):
    """The base of every error that is meant to be read without a traceback."""


class InputError(ForethoughtError):
    """The user must mend a file, an argument or a setting."""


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


class RunCancelled(RunStopped):
    """A person cancelled the run."""


class ModelUnavailable(RunStopped):
    """No model answered, after retries. The run can be resumed."""


class ModelMisconfigured(ModelUnavailable):
    """The key, the model's name or its context size is wrong, so trying again will not help."""


class TextBlocked(RunStopped):
    """A text rule forbids this text."""


class UnreadableReply(ForethoughtError):
    """The model answered, but the reply is cut off or not in the form that was asked for."""


class ToolError(ForethoughtError):
    """A tool failed, and knows that it did. The message is read by the model that replans."""


class OutcomeUnknown(ForethoughtError):
    """A tool cannot tell whether its effect happened. A person decides."""


class ToolRefused(ToolError):
    """A tool met something that is never allowed, such as a path outside the workspace."""


class NeedsApproval(ForethoughtError):
    """A tool found, before it did anything, that it needs a person's approval."""


class NeedsAnswer(ForethoughtError):
    """A tool waits for a person to answer the question in the message."""
