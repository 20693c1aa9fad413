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


def test_apis_with_one_title_stay_apart_and_are_renamed_and_removed(server, new_tab):
    def stored():
        return {
            one.request: one for one in server.call(lambda agent: agent.apis.candidates()) if "pets" not in one.request
        }

    for name in ("bank", "mail"):
        paths = {path: {"get": {"operationId": f"{name}{path[1:].title()}"}} for path in ("/health", f"/{name}")}
        paths |= {"/more": {"$ref": "more.yaml"}} if name == "mail" else {}
        spec = {
            "openapi": "3.0.0",
            "info": {"title": "FastAPI"},
            "servers": [{"url": f"https://{name}.test"}],
            "paths": paths,
        }
        (server.workspace / f"{name}.json").write_text(json.dumps(spec))
    tab = new_tab(server, "tools?section=Candidates")
    tab.fill({"OpenAPI document": "bank.json", "Server": "not an address"})
    tab.click("Import")
    tab.expect_error("Server", "http")
    tab.fill({"Server": "https://other.test"})
    tab.double_click("Import")
    tab.expect_text("fastapi is imported, with 2 operations.")
    tab.double_click("Approve", tab.item("bankBank"), apart=700)
    expect(tab.button("Revoke", tab.item("bankBank"))).to_be_visible()
    tab.fill({"OpenAPI document": "mail.json"})
    tab.click("Import")
    expect(tab.item("mail.json")).to_contain_text("refers to files that were not read, such as more.yaml")
    assert {request: one.status for request, one in stored().items()} == {
        **dict.fromkeys(
            ["GET https://other.test/health", "GET https://mail.test/health", "GET https://mail.test/mail"], "candidate"
        ),
        "GET https://other.test/bank": "approved",
    }
    tab.fill({"OpenAPI document": "bank.json"})
    tab.click("Import")
    expect(tab.item("https://bank.test/bank")).to_contain_text("changed")
    tab.expect_text("Its server was https://other.test, and is now the document's own. That has ended 1 approval.")

    tab.click("Rename", tab.item("bank.json"))
    for name in ("my bank", "bank"):
        tab.fill({"New name": name})
        tab.click("Rename the API")
        tab.expect_text("1 to 64 letters" if " " in name else "Renamed.")
    tab.page.reload()
    tab.click("Remove", tab.item("mail.json"))
    tab.expect_text("Its 2 operations and 0 approvals go for good")
    tab.click("Remove the API")
    tab.expect_text("is removed.")
    assert {one.api for one in stored().values()} == {"bank"}


def test_bad_files_cost_a_message_and_no_page(server, new_tab):
    (server.home / "mcp.json").write_text(json.dumps({"mcpServers": {"odd": {"args": 3}}}))
    (server.home / "personas").mkdir()
    (server.home / "personas/odd.yaml").write_text("voice: Loud\ncolour: red")
    (server.home / "config.yaml").write_text("persona: odd")
    tab = new_tab(server)
    for path, texts in {
        "": ["What shall we do?", "colour: unknown field"],
        "memory?section=Profile": ["Its value", "colour: unknown field"],
        "tools": ["Give the text back."],
        "tools?section=Connections": ['The MCP server "odd" was not started.'],
        "settings?section=Policy": ["Trust this workspace"],
    }.items():
        tab.page.goto(f"{server.url}/{path}")
        for text in texts:
            tab.expect_text(text)
    (server.home / "policy.yaml").write_text("rules: 3")
    tab.page.reload()
    tab.fill({"Your rules, as YAML": "rules: []"})
    tab.click("Save the policy")
    tab.expect_text("Trust this workspace")
