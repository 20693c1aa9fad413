"""One request to a service on a step's behalf: what its failure means, and no credential in what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from forethought.errors import OutcomeUnknown, ToolError
from forethought.state.operations import READING_METHODS
from forethought.state.placeholders import without_secrets
from forethought.tools.base import StepContext
from forethought.tools.http import Answer, UnreadBody, send

# A gateway gave up on the server behind it, which may have acted all the same.
GATEWAY_FAILURES = (502, 504)
ERROR_CHARACTERS = 500


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    secrets: tuple[str, ...] = ()
    # Added to the error of a 401 or 403.
    if_unauthorised: str = ""

    async def send(self, context: StepContext, approved: bool = True) -> Answer:
        """`approved` lets it reach a private address, which the user has done by naming the service."""
        try:
            parts = (self.method, self.url, self.headers, self.body)
            answer = await send(
                *parts, approved=approved, limit=context.result_bytes, judge_redirect=context.judge_redirect
            )
        except ToolError as error:
            has_acted = isinstance(error, UnreadBody) and self.method not in READING_METHODS
            raise (OutcomeUnknown if has_acted else type(error))(self.masked(str(error))) from error
        status = answer.response.status_code
        if answer.response.is_error:
            said = self.masked(answer.text[: 2 * ERROR_CHARACTERS])[:ERROR_CHARACTERS]
            advice = self.if_unauthorised if status in (401, 403) else ""
            message = self.masked(f"{self.method} {self.url} answered {answer.status}. {said} {advice}".strip())
            raise (OutcomeUnknown if status in GATEWAY_FAILURES else ToolError)(message)
        return answer

    def masked(self, value: Any) -> Any:
        return without_secrets(value, self.secrets)


def readable_text(answer: Answer) -> str:
    is_binary = "\0" in answer.text
    return f"({len(answer.body):,} bytes of {answer.media_type or 'binary data'})" if is_binary else answer.text
