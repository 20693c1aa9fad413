"""The Memory and Knowledge pages, and the chat's commands, in a real browser."""

from playwright.sync_api import expect

from forethought import ScriptedModel
from tests.ui.served import answer, plan, until

MARKUP = '<img src="http://other.test/a.png"> ![b](http://other.test/b.png) "\\N'


def test_a_preference_set_in_the_chat_reaches_the_model_and_a_fact_reaches_the_graph(server, endpoint, new_tab):
    endpoint.script("I live in Ghent.", answer("Noted."), ScriptedModel.facts(("I", "lives in", "Ghent")))
    tab = new_tab(server)
    tab.page.get_by_placeholder("Ask for something").fill("/set_preference style concise")
    tab.page.get_by_test_id("stChatInputSubmitButton").click()
    tab.expect_text("Your preference for style is now: concise")
    tab.ask("I live in Ghent.")
    tab.expect_answer("Noted.")
    assert endpoint.was_told("as few words")
    until(lambda: server.call(lambda agent: agent.memory.list("fact")))
    server.call(lambda agent: agent.memory.add_cause(MARKUP[:30], MARKUP[-30:]))

    tab = new_tab(server, "knowledge")
    drawing = tab.page.get_by_test_id("stGraphVizChart")
    for text in ("lives in", "Ghent", MARKUP[:30], MARKUP[-30:]):
        expect(drawing).to_contain_text(text)
    tab.open_tab("Cypher")
    tab.click("Run the query")
    expect(tab.page.get_by_test_id("stDataFrame").locator("td").last).to_have_text("Ghent")
    tab.page.get_by_label("A query that only reads").fill("MATCH (n) DELETE n")
    tab.click("Run the query")
    tab.expect_error("A query that only reads", "The query failed")
    expect(tab.page.get_by_test_id("stDataFrame")).to_have_count(0)
    tab.fill({"A query that only reads": "RETURN 123456789012345678 AS id"})
    tab.double_click("Run the query")
    expect(tab.page.get_by_test_id("stDataFrame").locator("td")).to_have_text(["123456789012345678"])
    tab.expect_no_error()
    tab.page.reload()
    expect(tab.button("Run the query")).to_be_visible()


def test_a_gap_is_closed_and_an_anomaly_leads_to_its_trace(server, new_tab):
    for number in range(4):
        server.run(
            f"Read note {number}",
            f"lost-{number}",
            plan(("r", "read_file", {"path": "gone.txt"})),
            *[answer("I cannot find it.")] * 3,
        )
    tab = new_tab(server, "knowledge")
    tab.open_tab("Gaps")
    tab.double_click("Close", tab.item("Read note 3"), apart=700)
    tab.expect_text("The gap is closed.")
    assert len([gap for gap in server.call(lambda agent: agent.memory.gaps()) if "Read note" in gap.request]) == 3
    tab = new_tab(server, "monitor")
    tab.click("Trace", tab.item("read_file failed in 4 of its last 4 calls."))
    until(lambda: tab.page.wait_for_timeout(50) or "thread=lost-3" in tab.page.url)


def test_memories_and_the_profile_keep_what_is_typed_and_say_what_goes(server, new_tab):
    def texts(kind):
        return [one.text for one in server.call(lambda agent: agent.memory.list(kind))]

    def persona():
        return server.call(lambda agent: agent.setup.settings()).persona

    server.run("Echo Tern", "echo", plan(("say", "echo", {"text": "Tern"})), "Tern.")
    server.run(
        "My heron is called Otto.", "heron", answer("Noted."), ScriptedModel.facts(("heron", "is called", "Otto"))
    )
    tab, long = new_tab(server, "memory"), "Sails. " * 200 + "The last word."
    tab.fill({"Something to remember": "x" * 20_001})
    tab.click("Remember")
    tab.expect_error("Something to remember", "20,000 characters")
    expect(tab.field("Something to remember")).to_have_value("x" * 20_001)
    for note in (f"Crates {MARKUP}", long):
        tab.fill({"Something to remember": note})
        tab.double_click("Remember")
        tab.expect_text(f"Remembered: {note[:6]}")
        expect(tab.field("Something to remember")).to_have_value("")
        tab.expect_no_error()
    expect(tab.item("Crates")).to_contain_text(MARKUP)
    tab.item("Sails.").locator("summary").click()
    tab.expect_text("The last word.")
    tab.double_click("Forget", tab.item("Sails."), apart=700)
    tab.expect_text("Forgotten.")
    assert long not in texts("note") and f"Crates {MARKUP}" in texts("note")

    tab.choose("Episodes")
    tab.field("Search memories").fill("heron")
    tab.page.keyboard.press("Enter")
    expect(tab.item("Echo Tern")).to_have_count(0)
    tab.click("Forget", tab.item("Otto"))
    tab.expect_text("note: My heron is called Otto.")
    tab.click("Forget it")
    tab.expect_text("more with it.")
    assert not any("Otto" in text for text in texts(None))

    tab.open_tab("Plans")
    tab.click("Forget", tab.item("Echo ${params.text}"))
    until(lambda: not server.call(lambda agent: agent.learning.plans()))

    (server.home / "personas").mkdir()
    (server.home / "personas/odd.yaml").write_text("voice: Loud\ncolour: red")
    tab.open_tab("Profile")
    first, second, third = [name for name in server.call(lambda agent: agent.setup.personas()) if name != "odd"]
    for name in (first, second, third):
        tab.pick("Persona", name)
        until(lambda name=name: persona() == name)
    tab.pick("Persona", "odd")
    tab.expect_text("colour: unknown field")
    assert persona() == third
    tab.fill({"Preference": "two words", "Its value": "short"})
    tab.click("Set")
    tab.expect_error("Preference", "one word")
    tab.fill({"Preference": "length"})
    tab.click("Set")
    expect(tab.item("length: short")).to_be_visible()
    tab.fill({"Preference": "length"})
    tab.click("Set")
    tab.expect_error("Its value", "is empty")
    tab.page.reload()
    expect(tab.item("length: short")).to_be_visible()
