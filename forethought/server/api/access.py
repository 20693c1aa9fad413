"""Stands before every route: lets in only a member, at their rate, and takes the operator's paths out of the reply."""

import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import httpx
import jwt
from fastapi import Depends
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forethought.config.settings import LOCAL_USER
from forethought.config.team import Oidc
from forethought.errors import ForethoughtError, InputError, QuotaExceeded, StorageUnavailable
from forethought.server.api.docs_page import DOCS_PATH, docs_page
from forethought.server.api.errors import problem, reply_to
from forethought.system.threads import in_thread
from forethought.team import Keys, Member, Team, is_a_user_name

HEALTH_PATH = "/health"
RECHECK_SECONDS = 5
_CHALLENGE = {"WWW-Authenticate": "Bearer"}

# With any other, whoever knows the provider's public key could sign.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
CLOCK_SLACK_SECONDS = 30
PROVIDER_SECONDS = 10

# The rest is the page of docs, and its scripts.
_DATA = ("application/json", "text/event-stream", "text/plain")


class Tokens:
    def __init__(self, keys: Keys, oidc: Oidc | None) -> None:
        self._keys = keys
        self._oidc = oidc

    def user_of(self, token: str) -> str | None:
        """It blocks."""
        if token.count(".") != 2 or not (self._oidc and self._oidc.audience):
            return self._keys.user_of(token)
        try:
            claims = jwt.decode(
                token,
                self._signing_keys.get_signing_key_from_jwt(token),
                _ALGORITHMS,
                options={"require": ["exp"]},
                audience=self._oidc.audience,
                issuer=self._oidc.issuer,
                leeway=CLOCK_SLACK_SECONDS,
            )
            return self._oidc.user_in(claims)
        except jwt.PyJWKClientConnectionError as error:
            raise _unreachable() from error
        except (jwt.PyJWTError, InputError):
            return None

    @cached_property
    def _signing_keys(self) -> jwt.PyJWKClient:
        assert self._oidc is not None
        address = f"{self._oidc.issuer.rstrip('/')}/.well-known/openid-configuration"
        try:
            described = httpx.get(address, timeout=PROVIDER_SECONDS).raise_for_status().json()
            return jwt.PyJWKClient(described["jwks_uri"], timeout=PROVIDER_SECONDS)
        except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
            raise _unreachable() from error


@dataclass
class Visit:
    member: Member
    _token: str = field(repr=False)
    _tokens: Tokens
    # How many each member has open in this process.
    streams: Counter[str]
    _checked_at: float = field(default_factory=time.monotonic)

    async def is_still_welcome(self) -> bool:
        """A stream may outlast its token."""
        if time.monotonic() - self._checked_at < RECHECK_SECONDS:
            return True
        self._checked_at = time.monotonic()
        return await in_thread(self._tokens.user_of, self._token) == self.member.user


class Access:
    def __init__(self, app: ASGIApp, team: Team) -> None:
        self._app = app
        self._team = team
        self._tokens = Tokens(team.keys, team.settings.team.oidc)
        self._rate = RateLimitItemPerMinute(team.settings.team.requests_per_minute)
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        self._streams: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and scope["path"] != HEALTH_PATH:
            try:
                refusal = await self._admit(request := Request(scope))
                if not refusal:
                    send = masking(send, await in_thread(member_in(request).path_mask))
            except ForethoughtError as error:
                refusal = await reply_to(self._team.settings, Request(scope), error)
        await (refusal or self._app)(scope, receive, send)

    async def _admit(self, request: Request) -> Response | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        user = await in_thread(self._tokens.user_of, token.strip()) if scheme.lower() == "bearer" else None
        if user is None or user == LOCAL_USER or not is_a_user_name(user):
            if request.scope["path"] == DOCS_PATH:
                # A browser cannot send a token before it has been asked for one.
                return docs_page(401, _CHALLENGE)
            return problem(401, "A valid API key or OIDC token is needed, as: Authorization: Bearer TOKEN", _CHALLENGE)
        if not self._limiter.hit(self._rate, user):
            seconds = max(math.ceil(self._limiter.get_window_stats(self._rate, user).reset_time - time.time()), 1)
            return problem(429, f"You may send {self._rate.amount} requests a minute.", {"Retry-After": str(seconds)})
        request.state.visit = Visit(await self._team.member(user), token.strip(), self._tokens, self._streams)
        return None


def member_in(request: Request) -> Member:
    visit: Visit = request.state.visit
    return visit.member


async def _member(request: Request) -> Member:
    return member_in(request)


async def _streaming_visit(request: Request) -> AsyncIterator[Visit]:
    visit: Visit = request.state.visit
    user, most = visit.member.user, visit.member.settings.team.streams
    if visit.streams[user] >= most:
        raise QuotaExceeded(f"You may have {most} streams open. Close one.")
    visit.streams[user] += 1
    try:
        yield visit
    finally:
        visit.streams[user] -= 1


Me = Annotated[Member, Depends(_member)]
Streaming = Annotated[Visit, Depends(_streaming_visit)]


def _unreachable() -> StorageUnavailable:
    return StorageUnavailable("The sign-in provider's keys cannot be read. Check team.oidc.issuer.")


def masking(send: Send, mask: Callable[[str], str]) -> Send:
    """Each piece of a body is a whole reply or a whole event, so no path is split between two."""
    is_data = False

    async def send_masked(message: Message) -> None:
        nonlocal is_data
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            if is_data := headers.get("content-type", "").startswith(_DATA):
                del headers["content-length"]
        elif is_data and (body := message.get("body")):
            message["body"] = mask(body.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        await send(message)

    return send_masked
