"""Whether a failed call may have had its effect all the same."""

import socket
from collections.abc import Iterator

from forethought.errors import OutcomeUnknown

# Classes are known by package and name, so that no HTTP library is imported to ask.
NETWORK_PACKAGES = frozenset(
    {"builtins", "subprocess", "http", "ssl", "smtplib", "urllib", "urllib3", "requests", "aiohttp"}
    | {"httpx", "httpx2", "httpcore", "httpcore2"}
)
NEVER_CONNECTED = frozenset(
    {"ConnectionRefusedError", "ConnectError", "ConnectTimeout", "ConnectTimeoutError", "PoolTimeout"}
    | {"NewConnectionError", "SSLCertVerificationError", "ClientConnectorError", "ConnectionTimeoutError"}
)
REPLY_LOST = frozenset(
    {"TimeoutError", "TimeoutExpired", "TimeoutException", "Timeout", "ConnectionError", "IncompleteRead"}
    | {"ReadError", "WriteError", "RemoteProtocolError", "ProtocolError", "ChunkedEncodingError", "SSLEOFError"}
    | {"BadStatusLine", "ContentTooShortError", "SMTPServerDisconnected", "ServerDisconnectedError"}
    | {"ClientPayloadError", "ClientOSError"}
)


def outcome_is_unknown(error: BaseException) -> bool:
    """True after a timeout or a lost connection; false if no connection was made, and for any other error."""
    chain = list(_chain(error))
    return any(_leaves_doubt(link, later=chain[:place], earlier=chain[place + 1 :]) for place, link in enumerate(chain))


def never_connected(error: BaseException) -> bool:
    return any(map(_never_connected, _chain(error)))


def _leaves_doubt(error: BaseException, later: list[BaseException], earlier: list[BaseException]) -> bool:
    if isinstance(error, OutcomeUnknown):
        return True
    if isinstance(error, BaseExceptionGroup):
        return any(outcome_is_unknown(inner) for inner in error.exceptions)
    names = _class_names(error)
    if _never_connected(error) or not names & REPLY_LOST:
        return False
    # Libraries raise a connect timeout from a plain timeout, and requests wraps a refusal in its ConnectionError.
    # Any other lost reply counts, even if a second try could not connect.
    if type(error) is TimeoutError:
        return not (later and _never_connected(later[-1]) and "Timeout" in type(later[-1]).__name__)
    return not (type(error).__name__ == "ConnectionError" and any(map(_never_connected, earlier)))


def _never_connected(error: BaseException) -> bool:
    return isinstance(error, socket.gaierror) or bool(_class_names(error) & NEVER_CONNECTED)


def _class_names(error: BaseException) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__ if kind.__module__.split(".")[0] in NETWORK_PACKAGES}


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The error and those that led to it, latest first."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        # urllib keeps the underlying error as `reason`.
        reason = getattr(error, "reason", None)
        error = error.__cause__ or (reason if isinstance(reason, BaseException) else error.__context__)
