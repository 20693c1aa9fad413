"""The Settings page and the first page, as people use them."""

import pytest
from playwright.sync_api import expect

from tests.ui.served import Server, answer, plan, until


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    """With no model."""
    folder = tmp_path_factory.mktemp("fresh")
    with Server(folder, XDG_CACHE_HOME=str(folder / "cache"), FORETHOUGHT_LIMITS__FAN_OUT="7") as server:
        yield server
    assert "Traceback" not in server.log.read_text()


def stored(server):
    return server.call(lambda agent: agent.setup.settings())


def test_the_first_page_stays_until_a_model_has_passed_its_test(server, endpoint, new_tab):
    tab = new_tab(server)
    tab.fill({"Model": "stub"})
    tab.click("Save and test")
    tab.expect_error("Model", "Write provider:name")
    tab.fill({"Model": "openai:stub", "Endpoint": f"http://127.0.0.1:{server.port}/v1", "API key": "wrong"})
    tab.click("Save and test")
    tab.expect_text("The test failed.")
    expect(tab.page.locator(".ft-callout.is-good")).to_have_count(0)
    tab.page.reload()
    expect(tab.button("Save and test")).to_be_visible()
    tab = new_tab(server)
    tab.fill({"Endpoint": "no address", "API key": "other"})
    tab.click("Save and test")
    tab.expect_error("Endpoint", "http")
    assert (server.home / ".env").read_text() == "OPENAI_API_KEY=wrong\n"
    tab.fill({"Endpoint": endpoint.url, "API key": "right"})
    tab.double_click("Save and test")
    tab.expect_text("The test passed")
    assert (stored(server).base_url, (server.home / ".env").read_text()) == (endpoint.url, "OPENAI_API_KEY=right\n")
    endpoint.script("Are you there", answer("I am."))
    tab.ask("Are you there")
    tab.expect_answer("I am.")


def test_every_save_counts_and_a_refusal_keeps_what_was_typed(server, new_tab):
    tab = new_tab(server, "settings")
    tab.open_tab("Limits")
    tab.fill({"Steps at once": "many", "Planning rounds": "9"})
    tab.open_tab("Policy")
    for action in ("allow", "deny", "forbid", "ask", "deny"):
        tab.fill({"Your rules, as YAML": (text := f"rules: [{{action: {action}, tool: transfer}}]")})
        tab.double_click("Save the policy")
        if action == "forbid":
            tab.expect_error("Your rules, as YAML", "action")
            expect(tab.page.get_by_text("Saved.")).to_have_count(0)
        else:
            until(lambda action=action: [rule.action for rule in stored(server).policy.rules] == [action])
            tab.expect_no_error()
        expect(tab.field("Your rules, as YAML")).to_have_value(text)
    server.run("Pay Eve", "eve", plan(("t", "transfer", {"amount": 1, "payee": "Eve"})), "No.", "No.", yes=True)
    assert server.transfers("Eve") == []
    tab.fill(
        {"Your rules, as YAML": "rules: [{action: deny, tool: transfr}, {action: deny, tool: pay, args: {amout: 1}}]"}
    )
    tab.click("Save the policy")
    tab.expect_text('is no tool here. Did you mean "transfer"?')
    tab.expect_text('is no argument of pay. Did you mean "amount"?')
    for trusted in (True, False, True):
        tab.choose("Trust this workspace")
        until(lambda trusted=trusted: stored(server).trusted == trusted)

    tab.open_tab("Limits")
    tab.click("Save the limits")
    tab.expect_error("Steps at once", "“Steps at once” should be a whole number.")
    server.call(lambda agent: agent.setup.save({"limits": {"steps": 77}}))
    for value in (3, 5):
        tab.fill({"Steps at once": f"{value}.0"})
        tab.click("Save the limits")
        expect(tab.field("Steps at once")).to_have_value(str(value))
        assert stored(server).limits.model_dump(include={"parallel_steps", "rounds", "steps"}) == {
            "parallel_steps": value,
            "rounds": 9,
            "steps": 77,
        }
    tab.fill({"US dollars a run": "inf"})
    tab.click("Save the limits")
    tab.expect_error("US dollars a run", "should be a number")
    assert stored(server).limits.cost is None
    tab.fill({"Items a step may repeat for": "8", "US dollars a run": ""})
    tab.click("Save the limits")
    tab.expect_text("and that wins")
    tab.page.reload()
    expect(tab.field("Steps at once")).to_have_value("5")

    tab.open_tab("Planning")
    for effort in ("high", "normal"):
        tab.pick("Effort", effort)
        tab.click("Save the planning settings")
        until(lambda effort=effort: stored(server).planning.effort == effort)
