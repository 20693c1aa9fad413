"""Stands before Streamlit: checks each request's host, origin and sign-in, and forbids pages to load from elsewhere."""

import asyncio
import hmac
import secrets
from urllib.parse import parse_qs, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forethought.system.addresses import is_loopback
from forethought.ui.entry import Entry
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
    """With a password, any host name is served after a sign-in. With an `Entry`'s token, only a loopback name is.

    With `Members`, only the name in `app_url` is, and Streamlit sees to the sign-in.
    """

    def __init__(self, app: ASGIApp, port: int, way_in: str | Entry | Members) -> None:
        self._app = app
        self._way_in = way_in
        self._is_local = isinstance(way_in, Entry)
        # Cookies ignore ports, so two apps on one machine need two names.
        self._cookie = f"forethought_{port}"
        self._ticket = way_in.cookie if isinstance(way_in, Entry) else secrets.token_urlsafe(32)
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
        if self._is_local and not is_loopback(_name_in(host)):
            return PlainTextResponse("This app answers only at a local address, such as 127.0.0.1.", 403)
        if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
            return PlainTextResponse("This app takes no requests from other sites.", 403)
        if isinstance(self._way_in, Members):
            return _refusal_in_a_team(connection, self._way_in)
        secret = self._way_in if isinstance(self._way_in, str) else self._way_in.token
        has_ticket = _same(connection.cookies.get(self._cookie, ""), self._ticket)
        token = connection.query_params.get("token") if self._is_local else None
        if token is not None and (has_ticket or _same(token, secret)):
            return self._admission(connection)
        if has_ticket:
            return None
        if scope.get("method") == "POST":
            return await self._sign_in(Request(scope, receive), secret)
        return self._form(wrong=False)

    async def _sign_in(self, request: Request, secret: str) -> Response:
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > FORM_BYTES:
                return PlainTextResponse("That is too long for a password.", 413)
        given = parse_qs(body.decode(errors="replace")).get("password", [""])[0]
        # One guess at a time, however many connections make them.
        async with self._guessing:
            if not _same(given, secret):
                await asyncio.sleep(WRONG_PASSWORD_SECONDS)
                return self._form(wrong=True)
        return self._admission(request)

    def _admission(self, connection: HTTPConnection) -> Response:
        """Leads to the same page without the token, so that an address that is copied from it holds none."""
        url = connection.url.remove_query_params("token")
        page = f"./{url.path.rpartition('/')[2]}"
        response = RedirectResponse(f"{page}?{url.query}" if url.query else page, 303)
        secure = connection.headers.get("origin", "").startswith("https:")
        response.set_cookie(self._cookie, self._ticket, httponly=True, samesite="lax", secure=secure)
        return response

    def _form(self, wrong: bool) -> Response:
        page = render("sign_in", wrong=wrong, secret="token" if self._is_local else "password", icon=picture("icon"))
        return HTMLResponse(page, 401, {"Cache-Control": "no-store"})


def _refusal_in_a_team(connection: HTTPConnection, members: Members) -> Response | None:
    origin = members.sign_in.origin
    if connection.headers.get("host", "").lower() != urlsplit(origin).netloc:
        return PlainTextResponse(f"This app answers only at {origin}, which is its app_url setting.", 403)
    if connection.scope["path"].startswith(MEMBERS_PATHS) and not members.has_admitted(connection.cookies):
        return PlainTextResponse("Sign in first.", 401)
    return None


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))


def _name_in(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
