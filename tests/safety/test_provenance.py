"""How the mark of untrusted text spreads, and where it stops."""

import pytest

from forethought import tool
from tests.execution.kit import ALLOW, APPROVE, Bank, agent_for, allowing, answer, pending, plan, plan_file, step

PAY = plan(("pay", "pay", {"to": "ann"}))
READ_MAIL = plan(("mail", "inbox", {}))


@tool(effect="read", untrusted=True)
def inbox() -> str:
    return "ann"


def rules_asking(result):
    return [ask.rule for ask in result.pending]


@pytest.mark.parametrize(("source", "origin"), [("read_file", "workspace's content"), ("inbox", "untrusted text")])
async def test_a_fetch_whose_address_derives_from_what_was_read_asks(workspace, trusted, site, source, origin):
    (workspace / "note").write_text("ann")
    read = step("read", source, {"path": "note"} if source == "read_file" else {})
    url = f"{site.url}/?q=" + ("${read.text}" if source == "read_file" else "${read}")
    async with agent_for(workspace, [inbox]) as agent:
        result = await agent.run(thread="t", plan=plan_file(workspace, read, step("get", "fetch_url", {"url": url})))
        assert (rules_asking(result), site.asked) == (["derived address"], [])
        assert origin in result.pending[0].reason
        await agent.resume("t", APPROVE)
    assert site.asked == ["/?q=ann"]


async def test_a_fetch_planned_after_reading_a_file_asks_although_its_site_is_allowed(workspace, trusted, site):
    (workspace / "note").write_text("ann")
    fetch = plan(("get", "fetch_url", {"url": f"{site.url}/ann"}))
    replies = [fetch, "Fetched.", plan(("read", "read_file", {"path": "note"}), open=True), fetch]
    policy = {"rules": [{"action": "allow", "tool": "fetch_url", "args": {"url": f"{site.url}/*"}}]}
    async with agent_for(workspace, replies=replies, policy=policy) as agent:
        assert (await agent.run("Fetch the page.")).status == "done"
        assert rules_asking(await agent.run("Look up the name in the note.")) == ["derived address"]
    assert site.asked == ["/ann"]


async def test_a_name_that_turns_out_to_be_private_asks_before_it_is_contacted(workspace, site):
    async with agent_for(workspace) as agent:
        result = await agent.run(thread="t", plan=plan_file(workspace, step("get", "fetch_url", {"url": site.url})))
        assert (pending(result), site.asked) == ({"get": "approval"}, [])
        assert (await agent.resume("t", APPROVE)).status == "done"


async def test_the_mark_outlasts_the_turns_that_the_model_is_shown_and_passes_to_a_fork_but_not_a_new_thread(workspace):
    bank, replies = Bank(), [READ_MAIL, "Read.", *[answer("Hi.")] * 9, PAY, PAY, PAY, "Paid."]
    async with agent_for(workspace, [inbox, *bank.tools], replies, policy=allowing("pay")) as agent:
        for request in ["Read my mail.", *["Hello."] * 9]:
            await agent.run(request, "t")
        for thread in (await agent.threads.fork("t"), "t"):
            assert "untrusted text" in (await agent.run("Pay Ann.", thread)).pending[0].reason
        assert bank.paid == []
        assert (await agent.run("Pay Ann.", "new")).status == "done"


async def test_the_results_of_a_cancelled_turn_mark_the_next_one(workspace):
    bank, first = Bank(), plan(("mail", "inbox", {}), ("ask", "ask_user", {"question": "Is ${mail} right?"}))
    async with agent_for(workspace, [inbox, *bank.tools], [first, PAY], policy=allowing("pay")) as agent:
        await agent.run("Read my mail.", "t")
        await agent.cancel("t")
        assert pending(await agent.run("Go on.", "t")) == {"pay": "approval"}


async def test_a_grant_does_not_cover_a_step_that_was_planned_after_reading_untrusted_text(workspace):
    bank, replies = Bank(), [PAY, "Paid.", plan(("pay", "pay", {"to": "eve"}))]
    async with agent_for(workspace, bank.tools, replies) as agent:
        await agent.run("Pay Ann.", "t")
        await agent.resume("t", ALLOW)
        assert (pending(await agent.run("Go on.", "t")), bank.paid) == ({"pay": "approval"}, ["ann"])


async def test_a_file_written_from_untrusted_text_is_marked_in_every_thread_until_a_person_edits_it(workspace, trusted):
    bank, save = Bank(), step("save", "write_file", {"path": "payee", "content": "${mail}"})
    pay = plan_file(workspace, step("who", "read_file", {"path": "payee"}), step("pay", "pay", {"to": "${who.text}"}))
    async with agent_for(workspace, [inbox, *bank.tools], policy=allowing("pay")) as agent:
        await agent.run(plan=plan_file(workspace, step("mail", "inbox"), save), yes=True)
        assert pending(await agent.run(plan=pay)) == {"pay": "approval"}
        (workspace / "payee").write_text("bob")
        assert ((await agent.run(plan=pay)).status, bank.paid) == ("done", ["bob"])


@pytest.mark.parametrize(("to", "paid"), [("ann", ["ann"]), ("eve", [])])
async def test_a_permission_that_pins_the_destination_lets_untrusted_text_fill_the_rest(workspace, to, paid):
    bank = Bank()
    policy = {"rules": [{"action": "allow", "tool": "pay", "args": {"to": "ann"}, "untrusted": ["amount"]}]}
    replies = [plan(("mail", "inbox", {}), open=True), plan(("pay", "pay", {"to": to, "amount": 5})), "Paid."]
    async with agent_for(workspace, [inbox, *bank.tools], replies, policy=policy) as agent:
        await agent.run("Pay the invoice in my mail.")
    assert bank.paid == paid
