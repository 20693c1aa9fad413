import os
import shutil

import httpx
import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.ui.served import PATIENCE_SECONDS, Endpoint, Server
from tests.ui.tab import Tab

# Whatever a page tries, it reaches no other machine. The tests still see that it tried.
NO_NETWORK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
# The headless shell draws no window of its own, which saves much work.
SYSTEM_BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


# Not for the session: while Playwright runs, its thread can start no other event loop.
@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        for path in [None, *filter(None, map(shutil.which, SYSTEM_BROWSERS))]:
            try:
                launched = playwright.chromium.launch(executable_path=path, args=[NO_NETWORK])
            except Error as error:
                cause = error.message.splitlines()[0]
                continue
            yield launched
            launched.close()
            return
    give_up = pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip
    give_up(f"needs Chromium: install it, or run `playwright install --with-deps chromium` ({cause})")


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint() as endpoint:
        yield endpoint
        endpoint.go_on.set()


@pytest.fixture(scope="module")
def server(browser, endpoint, tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("app"), OPENAI_BASE_URL=endpoint.url, FORETHOUGHT_MODEL="openai:stub"
    ) as server:
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def new_tab(browser):
    """Opens an address in a browser of its own. In every test, a page asks nothing of anyone but its server."""
    contexts, strays = [], []

    def open_at(server, path="", width=1280, height=800, provider=None, with_token=True, **options):
        signing_in = [f"{provider.issuer}/authorize?"] if provider else []

        def note(url):
            if not url.startswith((f"{server.url}/", f"ws://127.0.0.1:{server.port}/", "data:", "blob:", *signing_in)):
                strays.append(url)

        context = browser.new_context(viewport={"width": width, "height": height}, **options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.on("request", lambda request: note(request.url))
        # The content policy stops a load before it is a request.
        context.on("console", lambda said: "Content Security Policy" in said.text and strays.append(said.text))
        page = context.new_page()
        # In a fold or a sidebar that is still opening, a button moves between press and release, and the click is lost.
        context.new_cdp_session(page).send("Animation.setPlaybackRate", {"playbackRate": 1000})
        page.on("websocket", lambda socket: note(socket.url))
        address = httpx.URL(f"{server.url}/{path}")
        page.goto(str(address.copy_add_param("token", server.token) if server.token and with_token else address))
        return Tab(page)

    yield open_at
    for context in contexts:
        # Shown only if the test has failed.
        print("Left open:", *(page.url for page in context.pages))
        context.close()
    assert strays == []
