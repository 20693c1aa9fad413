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
    tab.choose("Cypher")
    tab.click("Run the query")
    expect(tab.page.get_by_test_id("stDataFrame").locator("td").last).to_have_text("Ghent")
    tab.page.get_by_label("A query that only reads").fill("MATCH (n) DELETE n")
    tab.click("Run the query")
    tab.expect_text("The query failed")


def test_memories_are_added_found_and_forgotten_and_a_learned_plan_is_listed(server, new_tab):
    server.run("Echo Tern", "echo", plan(("say", "echo", {"text": "Tern"})), "Tern.")
    tab = new_tab(server, "memory")
    tab.page.get_by_label("Something to remember").fill(f"Crates {MARKUP}")
    tab.click("Remember")
    expect(tab.item("Echo Tern")).to_be_visible()
    expect(tab.item("Crates")).to_contain_text(MARKUP)
    tab.page.get_by_label("Search memories").fill("crate")
    tab.page.keyboard.press("Enter")
    expect(tab.item("Echo Tern")).to_have_count(0)
    tab.click("Forget", tab.item("Crates"))
    tab.expect_text("Nothing was found.")
    tab.choose("Plans")
    tab.click("Forget", tab.item("Echo ${params.text}"))
    until(lambda: not server.call(lambda agent: agent.learning.plans()))


def test_a_gap_is_closed_and_an_anomaly_leads_to_its_trace(server, new_tab):
    for number in range(4):
        server.run(
            f"Read note {number}",
            f"lost-{number}",
            plan(("r", "read_file", {"path": "gone.txt"})),
            *[answer("I cannot find it.")] * 3,
        )
    tab = new_tab(server, "knowledge")
    tab.choose("Gaps")
    tab.click("Close", tab.item("Read note 3"))
    expect(tab.item("Read note")).to_have_count(3)
    tab = new_tab(server, "monitor")
    tab.click("Trace", tab.item("read_file failed in 4 of its last 4 calls."))
    until(lambda: tab.page.wait_for_timeout(50) or "thread=lost-3" in tab.page.url)
