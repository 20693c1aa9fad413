import socket
import subprocess
import threading
import urllib.error
import urllib.request
from itertools import pairwise

import httpx
import pytest
import requests

from forethought.errors import OutcomeUnknown, ToolError
from forethought.tools.outcome import outcome_is_unknown


def with_requests(url):
    with requests.Session() as session:
        session.trust_env = False
        session.post(url, timeout=0.1)


CLIENTS = {
    "urllib": lambda url: urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, b"x", timeout=0.1),
    "httpx": lambda url: httpx.post(url, timeout=0.1, trust_env=False, verify=False),
    "requests": with_requests,
}


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(("server", "unknown"), [("refuses", False), ("is silent", True), ("hangs up", True)])
def test_only_a_request_that_may_have_arrived_is_in_doubt(client, server, unknown):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if server != "refuses":
            listener.listen()
        if server == "hangs up":
            threading.Thread(target=lambda: listener.accept()[0].close(), daemon=True).start()
        with pytest.raises((OSError, httpx.HTTPError)) as caught:
            CLIENTS[client](f"http://127.0.0.1:{listener.getsockname()[1]}")
    assert outcome_is_unknown(caught.value) is unknown


def chained(*errors):
    for later, earlier in pairwise(errors):
        later.__context__ = earlier
    return errors[0]


@pytest.mark.parametrize(
    ("error", "unknown"),
    [
        (OutcomeUnknown(), True),
        (subprocess.TimeoutExpired("pay", 1), True),
        (chained(ToolError(), ConnectionResetError()), True),
        (ExceptionGroup("", [ValueError(), TimeoutError()]), True),
        (chained(httpx.ConnectError("second try"), httpx.ReadTimeout("first try")), True),
        (chained(ConnectionRefusedError("second try"), TimeoutError("first try")), True),
        (chained(httpx.ConnectTimeout(""), TimeoutError()), False),
        (requests.ConnectTimeout(), False),
        (urllib.error.URLError(socket.gaierror()), False),
        (ValueError("timeout"), False),
    ],
)
def test_the_chain_of_errors_decides(error, unknown):
    assert outcome_is_unknown(error) is unknown
