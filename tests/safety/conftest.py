import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from forethought.config.trust import set_trusted


@pytest.fixture
def trusted(home, workspace):
    set_trusted(home, workspace, True)


@pytest.fixture
def site(monkeypatch):
    """The test's own server, as pages.test. No other name resolves. It serves `page`, and notes what is `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(server.page.encode())

        def log_message(self, *_): ...

    def look_up(host, *args, real=socket.getaddrinfo, **options):
        assert host in ("pages.test", "127.0.0.1", b"127.0.0.1")
        return real("127.0.0.1", *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.page, server.asked, server.url = "A page.", [], f"http://pages.test:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
