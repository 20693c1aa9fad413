"""The Tools page, in a real browser."""

import json

import psutil
from playwright.sync_api import expect

from tests.connections.test_mcp import SHOP
from tests.ui.served import plan

MARKUP = '<img src="http://other.test/a.png"> ![b](http://other.test/b.png)'


def test_connections_and_records_are_shown_and_a_candidate_is_approved(server, new_tab):
    server.run("Echo Tern", "echo", plan(("say", "echo", {"text": "Tern"})), "Tern.")
    broken = {"command": "sh", "args": ["-c", f"echo '{MARKUP}' >&2"]}
    (server.home / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": SHOP, "broken": broken}}))
    paths = {"/pets": {"delete": {"operationId": "dropPets", "summary": MARKUP}}}
    (server.workspace / "pets.json").write_text(json.dumps({"openapi": "3.0.0", "paths": paths}))

    tab = new_tab(server, "tools")
    expect(tab.item("Give the text back.")).to_contain_text("1 of 1 call worked")
    expect(tab.item("get-order")).to_contain_text("shop")
    [shop] = psutil.Process(server.process.pid).children()
    tab.choose("Connections")
    expect(tab.item("shop")).to_contain_text("connected")
    expect(tab.item("broken")).to_contain_text(MARKUP)

    tab.choose("Candidates")
    tab.page.get_by_label("OpenAPI document").fill("pets.json")
    tab.page.get_by_label("Server", exact=True).fill("https://pets.test")
    tab.click("Import")
    for text in (MARKUP, "DELETE https://pets.test/pets", "Deletes data."):
        expect(tab.item("dropPets")).to_contain_text(text)
    tab.click("Approve", tab.item("dropPets"))
    expect(tab.button("Revoke")).to_be_visible()

    expect(new_tab(server, "tools").item("dropPets")).to_contain_text("external")
    # Every rerun and tab has used the one server.
    assert [child for child in psutil.Process(server.process.pid).children() if child.name() != "sh"] == [shop]
