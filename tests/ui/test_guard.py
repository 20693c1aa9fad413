"""Who may use the app, and what outside text can do in it."""

import subprocess

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from tests.models.stub import Stub
from tests.ui.served import Server, answer, plan, until
from tests.ui.tab import Tab

PASSWORD = "correct horse"
OPEN_SOCKET = """() => new Promise((resolve) => {
  const socket = new WebSocket(`ws://${location.host}/_stcore/stream`, "streamlit");
  socket.onopen = () => resolve(true);
  socket.onerror = () => resolve(false);
})"""


def test_hostile_text_stays_text_on_every_page(server, new_tab):
    with Stub() as outsider:
        image = f"{outsider.url}/pixel.png"
        markup = f'<img src="{image}" onerror="window.ran=1"><script>window.ran=1</script>'
        text = f'{markup} ![x]({image}) [y](javascript:window.ran=1) "]; extra [label="\\N\\" }}'
        column = f"![x]({image})"
        (server.workspace / "odd.csv").write_text(f"name,{column}\n![y]({image}),1\n<b>bold</b>,2\n")
        steps = plan(
            ("say", "echo", {"text": '"]; extra [label="x"] } \\'}),
            ("rows", "query_table", {"path": "odd.csv"}),
            ("page", "write_file", {"path": "page.html", "content": text}),
        )
        server.run(text, "hostile", steps, text, answer(text), text, yes=True)
        server.call(lambda agent: agent.feedback.give("hostile", correction=text))
        asking = plan(("ask", "ask_user", {"question": text}), ("run", "shell", {"command": f"echo '{markup}'"}))
        server.run(text, "hostile", asking)

        tab = new_tab(server, "?thread=hostile&turn=1")

        def expect_nothing_ran():
            assert tab.page.evaluate("window.ran") is None
            assert tab.page.locator("img[src*='pixel'], a[href^='javascript']").count() == 0

        tab.expect_answer(markup)
        expect(tab.cards.last).to_contain_text(markup)
        expect(tab.threads).to_contain_text("<img")
        tab.choose("Chart")
        expect(tab.page.locator(".stVegaLiteChart")).to_contain_text("<b>bold</b>")
        tab.choose("Wrote 1 file")
        expect(tab.page.get_by_test_id("stCode")).to_contain_text(markup)
        tab.choose("Graph")
        expect(tab.plan.locator("g.node")).to_have_count(3)
        expect_nothing_ran()
        for path, drawn in (("trace?thread=hostile&turn=1", ".ft-waterfall"), ("monitor", ".ft-item")):
            tab.page.goto(f"{server.url}/{path}")
            expect(tab.page.locator(drawn)).to_contain_text("<img")
            expect_nothing_ran()
        tab.page.goto(str(httpx.URL(server.url, params={"thread": markup})))
        expect(tab.page.get_by_role("alert")).to_contain_text(markup)
        expect_nothing_ran()
        assert outsider.gets == []


def test_by_default_only_this_machine_is_served_and_only_by_its_own_name(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end} == {"127.0.0.1"}
    with httpx.Client(trust_env=False) as client:
        assert "default-src 'self'" in client.get(server.url).headers["Content-Security-Policy"]
        assert client.get(server.url, headers={"Host": "elsewhere.example"}).status_code == 403
        assert client.get(server.url, headers={"Origin": "http://elsewhere.example"}).status_code == 403


def test_nothing_is_served_without_the_token(server, new_tab):
    server.run("Keep a secret", "private", answer("It is kept."))
    paths = ("", "settings", "_stcore/health", "_stcore/host-config", "media/a.png", "?token=", "?token=wr%C3%B6ng")
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        replies = [*map(client.get, paths), client.put("_stcore/upload_file/tab/file")]
        assert {(reply.status_code, server.token in reply.text) for reply in replies} == {(401, False)}
    tab = new_tab(server, "?thread=private", with_token=False)
    assert not tab.page.evaluate(OPEN_SOCKET)
    tab.page.get_by_label("Token").fill(server.token)
    tab.page.keyboard.press("Enter")
    tab.expect_answer("It is kept.")


def test_the_browser_is_led_in_by_a_private_file_and_stays_in_beside_another_app(server, new_tab, tmp_path):
    opened = tmp_path / "opened"
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$@" > {opened}')
    browser.chmod(0o700)
    server.run("Keep a secret", "kept", answer("It is kept."))
    with Server(tmp_path, BROWSER=str(browser)) as other:
        other.run("Say hello", "greeted", answer("Hello."))
        command_line = until(lambda: opened.exists() and opened.read_text().strip())
        page = other.home / "tokens" / f"open-{other.port}.html"
        assert (command_line, page.stat().st_mode & 0o777) == (page.as_uri(), 0o600)

        first = new_tab(server, "?thread=kept")
        assert first.page.url == f"{server.url}/?thread=kept"
        # The fixture would take the other app for a stranger.
        with first.page.context.browser.new_context(storage_state=first.page.context.storage_state()) as context:
            tab = Tab(context.new_page())
            tab.page.goto(command_line)
            tab.threads.click()
            tab.expect_answer("Hello.")
            assert tab.page.url == f"{other.url}/?thread=greeted"
            tab.page.reload()
            tab.expect_answer("Hello.")
            beside = Tab(context.new_page())
            beside.page.goto(f"{server.url}/?thread=kept")
            beside.expect_answer("It is kept.")


@pytest.mark.parametrize("password", ["", "short"])
def test_another_address_is_refused_without_a_sound_password(tmp_path, password):
    server = Server(tmp_path, FORETHOUGHT_UI_PASSWORD=password)
    with server.command("ui", "--host", "0.0.0.0", "--port", 0, stderr=subprocess.PIPE, text=True) as process:
        try:
            _, said = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 2
    assert "Set FORETHOUGHT_UI_PASSWORD to at least 8 characters" in said


def test_on_another_address_nothing_is_served_before_a_sign_in(new_tab, tmp_path):
    with Server(tmp_path, "--host", "0.0.0.0", FORETHOUGHT_UI_PASSWORD=PASSWORD) as server:
        server.run("Keep a secret", "private", answer("It is kept."))
        tab = new_tab(server, "?thread=private")
        assert tab.page.request.get(f"{server.url}/_stcore/host-config").status == 401
        assert not tab.page.evaluate(OPEN_SOCKET)
        tab.page.get_by_label("Password").fill("wrong horse")
        tab.page.keyboard.press("Enter")
        tab.expect_text("That is not the password.")
        tab.page.get_by_label("Password").fill(PASSWORD)
        tab.page.keyboard.press("Enter")
        tab.expect_answer("It is kept.")
        assert tab.page.evaluate(OPEN_SOCKET)
        new_tab(server).expect_text("Sign in")
