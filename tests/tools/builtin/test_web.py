import gzip
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from forethought.errors import NeedsApproval, ToolError, ToolRefused
from forethought.tools.http import check_addresses

APPROVED = {"approved": True}


@pytest.fixture
def site():
    """A server on this machine. `pages` maps a path to its status, headers and body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.hosts.append(self.headers["Host"])
            status, headers, body = server.pages[self.path]
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.hosts, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def test_html_becomes_markdown_after_a_redirect(call, site):
    html = "<script>x()</script><h1>Café</h1><a href='b'>next</a>".encode("latin-1")
    site.pages["/"] = (302, {"Location": "/a"}, b"")
    site.pages["/a"] = (200, {"Content-Type": "text/html; charset=latin-1"}, html)
    page = await call("fetch_url", APPROVED, url=site.url)
    assert page == {"url": f"{site.url}/a", "status": 200, "text": f"# Café\n\n[next]({site.url}/b)"}


async def test_json_is_parsed(call, site):
    site.pages["/"] = (200, {"Content-Encoding": "gzip"}, gzip.compress(b'{"a": [1]}'))
    assert (await call("fetch_url", APPROVED, url=site.url))["json"] == {"a": [1]}


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ((404, {}, b"no such order"), "404 Not Found. no such order"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b"x" * 6_000_000)), "larger than the limit"),
        ((200, {"Content-Type": "image/png"}, b"\x89PNG\0"), "image/png, not text"),
        ((200, {"Content-Encoding": "gzip, gzip"}, b""), "not asked for"),
        ((302, {"Location": "/"}, b""), "more than 10 times"),
        ((302, {"Location": "file:///notes.txt"}, b""), "not a web address"),
    ],
    ids=["missing", "large", "binary", "nested", "loop", "scheme"],
)
async def test_a_bad_reply_is_an_error_that_says_why(call, site, page, message):
    site.pages["/"] = page
    with pytest.raises(ToolError, match=message):
        await call("fetch_url", APPROVED, url=site.url)


async def test_a_private_address_is_not_contacted_without_approval(call, site):
    with pytest.raises(NeedsApproval):
        await call("fetch_url", url=site.url)
    assert site.hosts == []


async def test_an_approval_does_not_cover_a_redirect_to_another_port(call, site):
    with socket.create_server(("127.0.0.1", 0)) as other:
        site.pages["/"] = (302, {"Location": f"http://127.0.0.1:{other.getsockname()[1]}/"}, b"")
        with pytest.raises(ToolRefused, match="redirects to the private address"):
            await call("fetch_url", APPROVED, url=site.url)


async def test_a_name_is_looked_up_once_and_that_address_is_used(call, site, monkeypatch):
    asked, look_up = [], socket.getaddrinfo

    def resolver(host, *arguments, **options):
        asked.append(host)
        return look_up("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolver)
    site.pages["/"] = (200, {}, b"hi")
    host = f"shop.test:{site.server_port}"
    assert (await call("fetch_url", APPROVED, url=f"http://{host}/"))["text"] == "hi"
    assert (asked, site.hosts) == (["shop.test"], [host])
    with pytest.raises(NeedsApproval):
        await call("fetch_url", url=f"http://{host}/")


def test_one_link_local_address_refuses_even_an_approved_fetch():
    url = httpx.URL("http://shop.test")
    check_addresses(url, ["8.8.8.8"], url, approved=False)
    with pytest.raises(ToolRefused, match="link-local"):
        check_addresses(url, ["8.8.8.8", "169.254.169.254"], url, approved=True)
