"""Stands before Streamlit: checks each request's host, origin and sign-in, and forbids pages to load from elsewhere."""

import asyncio
import hmac
import secrets
from urllib.parse import parse_qs, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forethought.tools.addresses import is_loopback
from forethought.ui.markup import picture, render
from forethought.ui.members import Members

FORM_BYTES = 4096
WRONG_PASSWORD_SECONDS = 1
# Streamlit itself gives downloads to anyone, and takes uploads from anyone.
MEMBERS_PATHS = ("/media/", "/_stcore/upload_file/", "/_stcore/metrics")
# Streamlit's own scripts need the two "unsafe" words. No address but the app's own is allowed.
CONTENT_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' blob: 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
)


class Guard:
    """With a password, any host name is served after a sign-in. Without one, only a loopback name is.

    With `members`, only the name in `app_url` is, and Streamlit sees to the sign-in.
    """

    def __init__(self, app: ASGIApp, password: str, port: int, members: Members | None = None) -> None:
        self._app = app
        self._members = members
        self._password = password.encode(errors="replace")
        # Cookies ignore ports, so two apps on one machine need two names.
        self._cookie = f"forethought_{port}"
        self._token = secrets.token_urlsafe(32)
        self._guessing = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.append("Content-Security-Policy", CONTENT_POLICY)
                headers["Referrer-Policy"] = "same-origin"
            await send(message)

        refusal = None if scope["type"] == "lifespan" else await self._refusal(scope, receive)
        if refusal and scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await (refusal or self._app)(scope, receive, send_with_policy)

    async def _refusal(self, scope: Scope, receive: Receive) -> Response | None:
        connection = HTTPConnection(scope)
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        # A page elsewhere can point its own name at 127.0.0.1, or open a socket to this port.
        if not (self._password or self._members or is_loopback(_name_in(host))):
            return PlainTextResponse("This app answers only at a local address, such as 127.0.0.1.", 403)
        if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
            return PlainTextResponse("This app takes no requests from other sites.", 403)
        if self._members:
            return _refusal_in_a_team(connection, self._members)
        token = connection.cookies.get(self._cookie, "")
        if not self._password or hmac.compare_digest(token.encode(), self._token.encode()):
            return None
        if scope.get("method") == "POST":
            return await self._sign_in(Request(scope, receive))
        return _sign_in_form(wrong=False)

    async def _sign_in(self, request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > FORM_BYTES:
                return PlainTextResponse("That is too long for a password.", 413)
        given = parse_qs(body.decode(errors="replace")).get("password", [""])[0]
        # One guess at a time, however many connections make them.
        async with self._guessing:
            if not hmac.compare_digest(given.encode(), self._password):
                await asyncio.sleep(WRONG_PASSWORD_SECONDS)
                return _sign_in_form(wrong=True)
        response = RedirectResponse(f"?{request.url.query}", 303)
        secure = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(self._cookie, self._token, httponly=True, samesite="lax", secure=secure)
        return response


def _refusal_in_a_team(connection: HTTPConnection, members: Members) -> Response | None:
    origin = members.sign_in.origin
    if connection.headers.get("host", "").lower() != urlsplit(origin).netloc:
        return PlainTextResponse(f"This app answers only at {origin}, which is its app_url setting.", 403)
    if connection.scope["path"].startswith(MEMBERS_PATHS) and not members.has_admitted(connection.cookies):
        return PlainTextResponse("Sign in first.", 401)
    return None


def _sign_in_form(wrong: bool) -> Response:
    return HTMLResponse(render("sign_in", wrong=wrong, icon=picture("icon")), 401, {"Cache-Control": "no-store"})


def _name_in(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
