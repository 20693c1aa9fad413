"""Decides what an error from a provider means, and what to do about it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from forethought.config.settings import Settings
from forethought.models.endpoint import Endpoint
from forethought.text.headers import retry_after

LONGEST_WAIT = 60
FIRST_WAIT = 0.5
QUICK_WAIT = 0.2

# Compatible servers share no error codes, so their wording is all there is to go by.
_OVERFLOW = re.compile(r"exceed_context_size|context[ _](length|size|window)|(prompt|input) (is )?too long", re.I)
_STALE = re.compile(r"signature.{0,20}thinking|thinking.{0,60}cannot be modified|invalid_encrypted_content", re.I)
# Gemini says how long to wait in its error's body.
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
# Inside a stream, Bedrock's errors have only a name.
_BUSY = re.compile(r"\((throttling|serviceUnavailable|internalServer|modelStreamError)Exception\)", re.I)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|model identifier is invalid|(invalid|unknown|no such) model|not a valid model"
    r"|\bmodel\b.{0,80}(not found|not exist)",
    re.I,
)
_SPENT = re.compile(
    r"insufficient_quota|credit.balance|spend_limit_(exceeded|reached)|usage_limit_exceeded|API usage limits"
    r"|billing_not_active"
)
_NOT_SIGNED_IN = {"ModelAuthenticationError", "ModelPermissionDeniedError", "NoCredentialsError"}
_BROKEN = {
    "TransportError",
    "ConnectionError",
    "APIError",
    "HTTPClientError",
    "ClientConnectionError",
    "ClientPayloadError",
}
_FORMAT = re.compile(r"response_format|json.schema|grammar|\btools?\b|tool.(choice|call)|structured output", re.I)


@dataclass(frozen=True)
class Failure:
    kind: Literal["passing", "unreachable", "lasting", "rejected", "stale", "overflow", "misconfigured"]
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
    status, headers = _response(error)
    name, said = endpoint.name, describe(error, settings)
    text = f"{error} {getattr(error, 'body', '')}"

    # First, since Anthropic says so with the status of a faulty request, and OpenAI with that of a rate limit.
    if _SPENT.search(text):
        return Failure("lasting", f"{name} failed ({said}).")
    if status in (400, 403, 422, 500, 501) and "logprobs" in said.lower():
        return Failure("rejected", f"{name} rejected the request ({said}).")
    if status in (401, 403) or "API_KEY_INVALID" in text or classes & _NOT_SIGNED_IN:
        # The server's own words are left out: they often quote part of the key.
        setting = "the key of the model that you passed" if endpoint.given else endpoint.key_variable
        also = ", or your AWS credentials and their access to the model" * (endpoint.provider == "bedrock_converse")
        return Failure("misconfigured", f"{name} refused access (HTTP {status or 401}). Check {setting}{also}.")
    if status == 400 and _STALE.search(text):
        return Failure("stale", f"{name} refused its earlier reasoning ({said}).")
    if status != 429 and ("ContextOverflowError" in classes or _OVERFLOW.search(text)):
        advice = "Set model_settings.context_tokens to the size that the server really has."
        return Failure("overflow", f"The prompt does not fit the context of {name} ({said}). {advice}")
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
    if classes & {"ConnectError", "ConnectTimeout", "ConnectionRefusedError", "EndpointConnectionError"}:
        return Failure("unreachable", _unreachable(endpoint))
    if classes & {"TimeoutError", "TimeoutException", "ModelTimeoutError"}:
        return Failure(
            "passing", f"{name} did not answer in {settings.model_settings.timeout:g} s (model_settings.timeout)."
        )
    if "IncompleteStreamError" in classes:
        return Failure("passing", f"The reply of {name} stopped halfway.")
    busy = status in (408, 409, 429) or status >= 500 or getattr(error, "is_retryable", False) or _BUSY.search(text)
    broken = not status and classes & _BROKEN
    if (busy or broken) and headers.get("x-should-retry") != "false":
        return Failure("passing", f"{name} failed ({said}).", _retry_after(headers, text))
    advice = (
        f" Check that OPENAI_BASE_URL ({endpoint.address}) is an OpenAI-compatible API." if endpoint.base_url else ""
    )
    if isinstance(error, AttributeError | LookupError | TypeError):
        return Failure("lasting", f"{name} gave a reply that is not in its API's form ({said}).{advice}")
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
    status, _ = _response(error)
    return (f"HTTP {status}: " if status else "") + " ".join(text.split())[:240].rstrip(".")


def _response(error: Exception) -> tuple[int, Mapping[str, str]]:
    """The status is 0 if it has none. Nor has an error inside a stream, though Anthropic's client gives it a 200."""
    statuses, headers = [], dict[str, str]()
    for cause in _causes(error):
        response = getattr(cause, "response", None)
        in_botocore = response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}
        statuses += [
            getattr(cause, "status_code", None),
            getattr(cause, "code", None),
            in_botocore.get("HTTPStatusCode"),
        ]
        given = [getattr(cause, name, None) for name in ("headers", "litellm_response_headers")]
        for found in filter(None, [*given, getattr(response, "headers", None), in_botocore.get("HTTPHeaders")]):
            headers |= {name.lower(): value for name, value in found.items()}
    return next((status for status in statuses if isinstance(status, int) and 300 <= status < 600), 0), headers


def _unreachable(endpoint: Endpoint) -> str:
    if endpoint.base_url:
        return f"Nothing answers at {endpoint.address}. Start the server, or correct OPENAI_BASE_URL."
    if endpoint.provider == "ollama":
        return "Ollama does not answer. Start it with `ollama serve`, or correct OLLAMA_HOST."
    if endpoint.provider == "local":
        return "The local model's server has stopped. `forethought local status` names the folder with its log."
    also = ", or set OPENAI_BASE_URL for a server of your own" if endpoint.provider == "openai" else ""
    return f"{endpoint.name} cannot be reached. Check the network{also}."


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    delay = _RETRY_DELAY.search(text)
    return float(delay[1]) if delay else retry_after(headers)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
