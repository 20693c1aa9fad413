"""Decides what an error from a provider means, and what to do about it."""

import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Literal

from forethought.config.settings import Settings
from forethought.models.endpoint import Endpoint

LONGEST_WAIT = 60
FIRST_WAIT = 0.5
QUICK_WAIT = 0.2

# Compatible servers share no error codes, so their wording is all there is to go by.
_OVERFLOW = re.compile(r"exceed_context_size|context[ _](length|size|window)|(prompt|input) is too long", re.I)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|no such) model|not a valid model|\bmodel\b.{0,80}(not found|not exist)", re.I
)
_SPENT = re.compile(
    r"insufficient_quota|credit.balance|spend_limit_(exceeded|reached)|usage_limit_exceeded|API usage limits"
    r"|billing_not_active"
)
_FORMAT = re.compile(r"response_format|json.schema|grammar|\btools?\b|tool.(choice|call)|structured output", re.I)


@dataclass(frozen=True)
class Failure:
    kind: Literal["passing", "unreachable", "lasting", "rejected", "misconfigured"]
    message: str
    retry_after: float | None = None

    def wait(self, retries_made: int, retries: int) -> float | None:
        """Seconds until the next attempt, or None to give this model up."""
        if retries_made >= retries:
            return None
        if self.kind == "unreachable":
            return None if retries_made else QUICK_WAIT
        if self.kind != "passing" or (self.retry_after or 0) > LONGEST_WAIT:
            return None
        return min(FIRST_WAIT * 2**retries_made, LONGEST_WAIT) if self.retry_after is None else self.retry_after


def diagnose(error: Exception, endpoint: Endpoint, settings: Settings) -> Failure:
    # By class name, since each SDK has its own classes and its own copy of httpx.
    classes = {base.__name__ for cause in _causes(error) for base in type(cause).__mro__}
    status = _status(error)
    name, said = endpoint.name, describe(error, settings)
    text = f"{error} {getattr(error, 'body', '')}"

    # First, since Anthropic says so with the status of a faulty request, and OpenAI with that of a rate limit.
    if _SPENT.search(text):
        return Failure("lasting", f"{name} failed ({said}).")
    if status in (400, 403, 422, 500, 501) and "logprobs" in said.lower():
        return Failure("rejected", f"{name} rejected the request ({said}).")
    if status in (401, 403) or classes & {"ModelAuthenticationError", "ModelPermissionDeniedError"}:
        # The server's own words are left out: they often quote part of the key.
        setting = "the key of the model that you passed" if endpoint.given else endpoint.key_variable
        return Failure("misconfigured", f"{name} refused access (HTTP {status or 401}). Check {setting}.")
    if "ContextOverflowError" in classes or (status != 429 and _OVERFLOW.search(text)):
        advice = "Set model_settings.context_tokens to the size that the server really has."
        return Failure("misconfigured", f"The prompt does not fit the context of {name} ({said}). {advice}")
    if status in (404, 500) and _FORMAT.search(text):
        return Failure("rejected", f"{name} rejected the request ({said}).")
    if status == 404 or "ModelNotFoundError" in classes or (status in (400, 422) and _UNKNOWN_MODEL.search(text)):
        also = f", and OPENAI_BASE_URL ({endpoint.address})" if endpoint.base_url else ""
        return Failure("misconfigured", f"{name} was not found ({said}). Check FORETHOUGHT_MODEL{also}.")
    if status in (400, 422, 501) or "ModelInvalidRequestError" in classes or isinstance(error, NotImplementedError):
        return Failure("rejected", f"{name} rejected the request ({said}).")
    # Given a schema, OpenAI's client asserts that the stream had a chunk.
    if "No generation chunks" in text or (isinstance(error, AssertionError) and endpoint.base_url):
        return Failure("rejected", f"{name} did not stream its reply.")
    if classes & {"ConnectError", "ConnectTimeout", "ConnectionRefusedError"}:
        return Failure("unreachable", _unreachable(endpoint))
    if classes & {"TimeoutError", "TimeoutException", "ModelTimeoutError"}:
        return Failure(
            "passing", f"{name} did not answer in {settings.model_settings.timeout:g} s (model_settings.timeout)."
        )
    if "IncompleteStreamError" in classes:
        return Failure("passing", f"The reply of {name} stopped halfway.")
    busy = status in (408, 409, 429) or status >= 500 or getattr(error, "is_retryable", False)
    broken = not status and classes & {"TransportError", "ConnectionError", "APIError"}
    headers = getattr(getattr(error, "response", None), "headers", {})
    if (busy or broken) and headers.get("x-should-retry") != "false":
        return Failure("passing", f"{name} failed ({said}).", _retry_after(headers))
    advice = (
        f" Check that OPENAI_BASE_URL ({endpoint.address}) is an OpenAI-compatible API." if endpoint.base_url else ""
    )
    return Failure("lasting", f"{name} failed ({said}).{'' if status else advice}")


def describe(error: Exception, settings: Settings) -> str:
    """The error in one short line, with no key in it."""
    body = getattr(error, "body", None)
    body = body.get("error", body) if isinstance(body, dict) else body
    message = body.get("message") if isinstance(body, dict) else body
    text = str(message or error) or type(error).__name__
    for key in filter(None, (secret.get_secret_value() for secret in settings.keys.values())):
        # Whole words only, since a server that needs no key is often given one such as "x".
        text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", text)
    status = _status(error)
    return (f"HTTP {status}: " if status else "") + " ".join(text.split())[:240].rstrip(".")


def _status(error: Exception) -> int:
    """0 if it has none. Nor has an error inside a stream, though Anthropic's client gives it the stream's 200."""
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) and status != 200 else 0


def _unreachable(endpoint: Endpoint) -> str:
    if endpoint.base_url:
        return f"Nothing answers at {endpoint.address}. Start the server, or correct OPENAI_BASE_URL."
    if endpoint.provider == "local":
        return "The local model's server has stopped. `forethought doctor` names the folder with its log."
    also = ", or set OPENAI_BASE_URL for a server of your own" if endpoint.provider == "openai" else ""
    return f"{endpoint.name} cannot be reached. Check the network{also}."


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, a_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / a_second
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(0, mktime_tz(date) - time.time()) if date else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
