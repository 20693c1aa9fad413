"""The app of a team, whose members sign in at an OIDC provider."""

import socket

import httpx
import pytest
from playwright.sync_api import expect

from tests.team.provider import CLIENT_ID, CLIENT_SECRET, Provider
from tests.ui.served import Server, answer, plan

RECIPE = """
title: Note
description: Writes a note
prompt: Write a note.
permissions: [{action: allow, tool: write_file}]
"""


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def server(browser, endpoint, provider, tmp_path_factory):
    variables = {"OPENAI_BASE_URL": endpoint.url, "FORETHOUGHT_MODEL": "openai:stub"}
    server = Server(tmp_path_factory.mktemp("team"), "--host", "0.0.0.0", **variables)
    with socket.create_server(("127.0.0.1", 0)) as free:
        server.port = free.getsockname()[1]
    (server.home / "recipes").mkdir(parents=True)
    (server.home / "recipes" / "note.yaml").write_text(RECIPE)
    (server.home / ".env").write_text(f"OIDC_CLIENT_SECRET={CLIENT_SECRET}")
    (server.home / "config.yaml").write_text(
        f"app_url: http://127.0.0.1:{server.port}\n"
        f"team: {{oidc: {{issuer: '{provider.issuer}', client_id: {CLIENT_ID}, user_claim: email}}}}"
    )
    with server:
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def sign_in(server, provider, new_tab):
    def as_user(email, path="", **claims):
        tab = new_tab(server, path, provider=provider)
        expect(tab.button("Sign in")).to_be_visible()
        expect(tab.page.get_by_test_id("stTopNavLink")).to_have_count(0)
        expect(tab.page.get_by_role("button")).to_have_count(1)
        provider.claims = {"sub": f"id-{email}", "email": email} | claims
        tab.click("Sign in")
        expect(tab.button("Sign out")).to_be_visible()
        return tab

    return as_user


def test_each_member_reaches_only_their_own_and_nothing_that_is_shared(server, endpoint, sign_in):
    writing = plan(("note", "write_file", {"path": "note.txt", "content": "A surprise"}))
    endpoint.script("Plan the party", writing, "It is planned.", answer("It is planned."))
    ann = sign_in("ann@example.com", name="<b>Ann</b>")
    ann.expect_text("<b>Ann</b>")
    ann.attach({"name": "guests.txt", "mimeType": "", "buffer": b"Six"})
    ann.page.get_by_placeholder("Ask for something").fill("Plan the party")
    ann.page.get_by_test_id("stChatInputSubmitButton").click()
    expect(ann.button("Reject")).to_be_visible()
    expect(ann.button("Allow for this thread")).to_have_count(0)
    ann.click("Approve")
    ann.expect_answer("It is planned.")
    folder = server.home / "workspaces" / "ann@example.com"
    assert [(folder / name).read_text() for name in ("note.txt", "uploads/guests.txt")] == ["A surprise", "Six"]
    with ann.page.expect_download() as started:
        ann.click("Plan file")
    assert started.value.suggested_filename == "plan.yaml"
    assert "A surprise" in ann.page.request.get(started.value.url).text()
    assert httpx.get(started.value.url, trust_env=False).status_code == 401
    assert httpx.get(started.value.url, trust_env=False, cookies={"_streamlit_user": "x"}).status_code == 401
    ann.click("Thread")
    expect(ann.button("Fork")).to_be_visible()
    expect(ann.button("Save as a recipe")).to_have_count(0)
    ann.page.keyboard.press("Escape")
    thread = ann.thread
    ann.click("Sign out")
    expect(ann.button("Sign in")).to_be_visible()
    assert "_streamlit_user" not in [cookie["name"] for cookie in ann.page.context.cookies()]

    bob = sign_in("bob@example.com", f"trace?thread={thread}")
    bob.page.goto(f"{server.url}/?thread={thread}")
    bob.expect_text(f'There is no thread "{thread}"')
    bob.expect_text("Your threads will be here.")
    menu = bob.page.get_by_test_id("stTopNavLink").filter(visible=True)
    assert [text.split()[-1] for text in menu.all_inner_texts()] == [
        *("Chat", "Inbox", "Recipes", "Schedules", "Trace", "Monitor", "Memory", "Knowledge")
    ]
    for page, shown, left_out in (
        ("Recipes", "not granted", "Grant for this version"),
        ("Memory", "Nothing is remembered yet.", "Persona"),
        ("Knowledge", "Gaps", "Cypher"),
    ):
        menu.filter(has_text=page).click()
        bob.expect_text(shown)
        expect(bob.page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
        expect(bob.page.get_by_text(left_out, exact=True)).to_have_count(0)
    bob.page.goto(f"{server.url}/settings")
    bob.expect_text("Page not found")
    bob.expect_text("What shall we do?")


def test_no_page_shows_the_operators_paths(server, endpoint, sign_in):
    (server.home / "recipes" / "odd.yaml").write_text("title: [")
    endpoint.script("Write a note.", answer(f"It is in {server.home}/workspaces/cy@example.com/note.txt."))
    cy = sign_in("cy@example.com")
    cy.page.goto(f"{server.url}/recipes?file=odd.yaml")
    expect(cy.page.get_by_role("alert")).to_contain_text("odd.yaml")
    shown = cy.page.content()
    cy.page.goto(f"{server.url}/recipes?file=note.yaml")
    cy.click("Run")
    cy.expect_answer("It is in ./note.txt.")
    cy.click("Thread")
    cy.choose("Export")
    shown += cy.page.content() + (export := cy.download("As JSON"))
    assert '"recipe": "note.yaml"' in export and server.home.parent.name not in shown


def test_an_address_that_is_not_verified_gets_no_page_and_no_workspace(server, sign_in):
    tab = sign_in("eve@example.com", email_verified=False)
    tab.expect_text("eve@example.com is not verified")
    expect(tab.page.get_by_role("button")).to_have_count(1)
    assert not (server.home / "workspaces" / "eve@example.com").exists()


def test_only_the_apps_own_address_is_served_and_no_upload_before_a_sign_in(server):
    with httpx.Client(trust_env=False) as client:
        assert "default-src 'self'" in client.get(server.url).headers["Content-Security-Policy"]
        assert server.url in client.get(server.url, headers={"Host": "elsewhere.example"}).text
        assert client.get(server.url, headers={"Origin": "http://elsewhere.example"}).status_code == 403
        assert client.put(f"{server.url}/_stcore/upload_file/tab/file").status_code == 401
