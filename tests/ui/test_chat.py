"""Changing one's mind in the chat, and the truth of what it shows."""

from playwright.sync_api import expect

from forethought import ScriptedModel
from tests.ui.served import answer, plan, until


def test_an_edited_write_keeps_its_line_ends_and_shows_any_other_file_that_it_would_replace(server, new_tab):
    (server.workspace / "other.txt").write_text("Precious\n")
    content = "".join(f"Line {number}\r\n" for number in range(40))
    server.run("Write the lines", "lines", plan(("w", "write_file", {"path": "lines.txt", "content": content})))
    tab = new_tab(server, "?thread=lines")
    expect(tab.button("Approve")).to_be_in_viewport(ratio=1)
    tab.click("Edit")
    expect(tab.button("Approve")).to_have_count(0)
    expect(tab.button("Approve with these changes")).to_be_in_viewport(ratio=1)
    tab.field("content").press("Control+Home")
    tab.page.keyboard.type("A")
    tab.fill({"path": "other.txt"})
    tab.page.keyboard.press("Enter")
    tab.double_click("Approve with these changes", apart=700)
    tab.expect_error("path", "That file exists.")
    expect(tab.cards).to_contain_text("-Precious")
    assert (server.workspace / "other.txt").read_text() == "Precious\n"
    tab.click("Approve with these changes")
    tab.expect_step("w", "done")
    assert (server.workspace / "other.txt").read_bytes() == f"A{content}".encode()
    assert not (server.workspace / "lines.txt").exists()


def test_a_card_follows_its_file_and_says_when_an_edit_cannot_match(server, new_tab):
    (file := server.workspace / "list.txt").write_text("eggs\n")
    server.run("Swap", "swap", plan(("e", "edit_file", {"path": "list.txt", "old": "milk", "new": "tea"})))
    tab = new_tab(server, "?thread=swap")
    expect(tab.cards).to_contain_text("this would fail: list.txt does not contain old.")
    file.write_text("eggs\nmilk\n")
    expect(tab.cards.locator(".is-removed")).to_have_text("-milk")
    tab.click("Approve")
    tab.expect_step("e", "done")
    assert file.read_text() == "eggs\ntea\n"


def test_a_card_says_as_text_where_a_value_came_from(server, new_tab):
    (server.workspace / "<b>bill.txt").write_text("Eve")
    steps = plan(
        ("bill", "read_file", {"path": "<b>bill.txt"}), ("pay", "transfer", {"amount": 3, "payee": "${bill.text}"})
    )
    server.run("Pay the bill", "origin", steps)
    tab = new_tab(server, "?thread=origin")
    expect(tab.cards).to_contain_text('Untrusted text from read_file(path="<b>bill.txt") gave payee (${bill.text}).')


def test_a_step_is_removed_put_back_and_changed_in_the_tree_before_the_plan_is_approved(server, endpoint, new_tab):
    def press(name):
        tab.plan.get_by_role("button", name=name).click()

    steps = plan(
        ("name", "echo", {"text": "Ann"}),
        ("send", "transfer", {"amount": 3, "payee": "${name}"}),
        ("tip", "transfer", {"amount": 1, "payee": "Waiter"}),
    )
    endpoint.script("Settle the bill", steps, "Settled.")
    tab = new_tab(server, "?review=true")
    tab.ask("Settle the bill")
    expect(tab.plan).to_contain_text("would also skip: send")
    press("Remove name")
    tab.expect_text("name is removed. That skips send.")
    tab.expect_step("send", "skipped")
    expect(tab.cards.first).to_contain_text("Run this plan of 1 step?")
    press("Put back name")
    tab.expect_step("send", "pending")
    press("Remove tip")
    tab.expect_step("tip", "skipped")
    press("Change send")
    for amount, error in (('"lots"', "not of type 'integer'"), ("4", None)):
        tab.fill({"amount": amount, "payee": "Dr ${name}"})
        tab.click("Save the step")
        if error:
            tab.expect_error("amount", error)
    tab.expect_text("send is changed.")
    tab.page.reload()
    expect(tab.cards).to_contain_text("Run this plan of 2 steps?")
    tab.double_click("Approve", apart=1500)
    expect(tab.cards).to_contain_text("Dr Ann")
    assert server.transfers("Ann") == []
    tab.click("Approve")
    tab.expect_answer("Settled.")
    assert (server.transfers("Dr Ann"), server.transfers("Waiter")) == ([4], [])


def test_a_message_is_edited_and_an_answer_tried_again_each_on_one_new_thread(server, endpoint, new_tab):
    def answers():
        found = server.call(lambda agent: agent.threads.find("colour"))
        return sorted(
            [turn.answer for turn in server.call(lambda agent, one=one: agent.history(one.thread_id))] for one in found
        )

    server.run("Name a colour", "colours", answer("Red."))
    server.run("And a fruit", "colours", answer("Fig."))
    tab = new_tab(server, "?thread=colours")
    tab.turns.nth(1).get_by_role("button", name="Edit message").click()
    tab.fill({"Your message": " "})
    tab.click("Run from here")
    tab.expect_error("Your message", "is empty")
    endpoint.script("And a tree", answer("Oak."))
    tab.fill({"Your message": "And a tree"})
    tab.double_click("Run from here", apart=300)
    expect(tab.answers).to_have_text(["Red.", "Oak."])
    assert "fruit" not in str(endpoint.requests[-1])
    endpoint.script("And a tree", answer("Elm."), answer("Elm."))
    tab.double_click("Try again", tab.turns.last, apart=300)
    expect(tab.answers).to_have_text(["Red.", "Elm."])
    tab.page.reload()
    tab.choose("Open the thread that it came from")
    expect(tab.answers).to_have_text(["Red.", "Oak."])
    assert answers() == [["Red.", "Elm."], ["Red.", "Fig."], ["Red.", "Oak."]]


def test_a_refused_message_goes_back_into_the_box_and_a_limit_is_raised_where_it_was_reached(server, endpoint, new_tab):
    tab = new_tab(server)
    (box := tab.page.get_by_placeholder("Ask for something")).fill("/set_preference a+b c")
    box.press("Enter")
    tab.expect_text("one word")
    expect(box).to_have_value("/set_preference a+b c")

    async def run_out(agent):
        await agent.setup.save({"limits": {"model_calls": 1}})
        await agent.run("Echo twice", "limited")
        await agent.setup.save({"limits": {"model_calls": None}})

    server.call(run_out, plan(("say", "echo", {"text": "Once"})))
    tab.page.goto(f"{server.url}/?thread=limited")
    tab.expect_answer("reached its limit")
    assert "--" not in tab.answers.inner_text()
    endpoint.script("Echo twice", "Echoed.")
    for value in ("more", "5"):
        tab.fill({"Model calls a run": value})
        tab.click("Resume")
        tab.expect_text("should be a whole number" if value == "more" else "Echoed.")


def test_at_sixty_rounds_the_finished_ones_fold_and_the_running_step_is_in_view(server, endpoint, new_tab):
    rounds = [plan((f"say{n}", "echo", {"text": f"word {n}"}), open=True) for n in range(59)]
    last = plan(*((f"last{n}", "echo", {"text": str(n)}) for n in range(15)), ("wait", "wait_for", {"name": "bell"}))
    endpoint.script("Go round", *rounds, last, "Round.")
    tab = new_tab(server)
    tab.ask("Go round")
    tab.expect_step("wait", "running")
    expect(tab.step("wait")).to_be_in_viewport(ratio=1)
    expect(tab.plan.locator(".ft-round > summary").filter(visible=True)).to_have_count(14)
    tab.choose("Rounds 1 to 10")
    tab.choose("Round 3")
    (server.workspace / "bell").touch()
    tab.expect_answer("Round.")
    expect(tab.step("say2")).to_be_visible()


def test_charts_and_tables_show_the_rows_as_they_are(server, new_tab):
    def show(name, rows):
        server.run("Show", name, plan(("rows", "rows_of", {"rows": rows})), "Here.")
        tab.page.goto(f"{server.url}/?thread={name}")

    tab = new_tab(server, "_stcore/health", timezone_id="America/New_York")
    chart = tab.page.locator(".stVegaLiteChart")
    show("hours", [{"at": f"2025-01-15 {hour}:00:00", "n": hour} for hour in (11, 12, 13)])
    tab.choose("Chart")
    expect(chart.locator(".role-axis-label").first).to_contain_text("12 PM")
    expect(chart).not_to_contain_text("05 PM")
    show("rome", [{"city": "Rome", "month": month, "t": t} for month, t in (("Jun", 25), ("Jul", 30), ("Aug", 30))])
    tab.choose("Chart")
    expect(chart.locator(".role-mark path")).to_have_count(3)
    expect(chart).to_contain_text("Rome · Jul")
    expect(chart).not_to_contain_text("80")
    show("ids", [{"id": 123456789012345678, "x": 0.000012345}, {"id": None, "x": 1234.56789012}])
    expect(tab.page.get_by_test_id("stDataFrame").locator("td")).to_have_text(
        ["123456789012345678", "0.000012345", "", "1234.56789012"]
    )


def test_links_lead_to_the_thread_and_the_turn_that_they_name(server, new_tab):
    async def talk(agent):
        for number in range(1, 25):
            await agent.run(f"Request {number}.", "old")
        await agent.run("Newer", "new")

    server.call(talk, *[ScriptedModel.answer("Some words.")] * 25)
    tab = new_tab(server, "?thread=old")
    tab.expect_text("Request 24.")
    tab.page.get_by_role("link", name="Trace").click()
    expect(tab.page.locator(".ft-goal")).to_have_text("Request 24.")
    for turn in ("3", "1", "2"):
        tab.page.get_by_role("combobox", name="Turn").click()
        tab.page.keyboard.type(turn)
        tab.page.get_by_role("option", name=turn, exact=True).click()
        expect(tab.page.locator(".ft-goal")).to_have_text(f"Request {turn}.")
    tab.page.reload()
    expect(tab.page.locator(".ft-goal")).to_have_text("Request 2.")
    tab.double_click("Open the chat")
    expect(tab.page.locator(".ft-bubble", has_text="Request 2.")).to_be_in_viewport()
    tab.expect_text("Plan of turn 2")
    tab.page.goto(f"{server.url}/?thread=old&turn=20")
    expect(tab.page.locator(".ft-bubble", has_text="Request 20.")).to_be_in_viewport()
    for query, said in (("thread=gone", 'There is no thread "gone"'), ("thread=old&turn=99", 'no turn "99"')):
        tab.page.goto(f"{server.url}/trace?{query}")
        tab.expect_text(said)
        expect(tab.page.locator(".ft-waterfall")).to_have_count(0)
    tab.pick("Thread", "Newer")
    expect(tab.page.locator(".ft-goal")).to_have_text("Newer")


def test_a_command_that_is_stopped_or_lost_lists_its_own_files_and_is_in_the_trace(server, endpoint, new_tab):
    def begin(name):
        endpoint.script(f"Make {name}", plan(("make", "shell", {"command": f"echo x > {name}.txt; sleep 20"})), "Made.")
        tab = new_tab(server)
        tab.ask(f"Make {name}")
        tab.click("Approve")
        until((server.workspace / f"{name}.txt").exists)
        return tab

    tab = begin("stopped")
    tab.click("Stop")
    tab.expect_text("Wrote 1 file")

    tab = begin("lost")
    server.kill()
    server.start()
    other = new_tab(server)
    endpoint.scripts = {"uploads/late.txt": [answer("Got it.")]} | endpoint.scripts
    other.attach({"name": "late.txt", "mimeType": "", "buffer": b"x"})
    other.ask("Take this")
    other.expect_answer("Got it.")
    (server.workspace / "by hand.txt").write_text("x")
    tab.page.reload()
    tab.click("It happened")
    tab.expect_answer("Made.")
    tab.expect_text("Wrote 1 file")
    tab.click("Trace")
    expect(tab.page.locator(".ft-span.of-tool")).to_contain_text("lost.txt; sleep 20")


def test_a_card_that_is_being_edited_submits_what_it_shows_after_a_change_in_the_tree(server, endpoint, new_tab):
    server.run("Pay Una", "una", plan(("t", "transfer", {"amount": 500, "payee": "Una"})))
    endpoint.script("Pay Una", "Paid Una.")
    tab = new_tab(server, "?thread=una")
    tab.click("Edit")
    tab.fill({"amount": "7"})
    tab.plan.get_by_role("button", name="Change t").click()
    tab.page.get_by_role("dialog").get_by_label("amount", exact=True).fill("9")
    tab.click("Save the step")
    tab.expect_text("t is changed.")
    expect(tab.field("amount")).to_have_value("9")
    tab.click("Approve with these changes")
    expect(tab.settled).to_have_count(1)
    tab.click("Approve")
    tab.expect_answer("Paid Una.")
    assert server.transfers("Una") == [9]


def test_a_message_that_is_typed_during_a_run_reaches_its_next_round(server, endpoint, new_tab):
    waits = "until [ -e go ]; do sleep 0.1; done"
    endpoint.script("Wait for it", plan(("wait", "shell", {"command": waits})), "Fini.")
    tab = new_tab(server)
    tab.ask("Wait for it")
    tab.click("Approve")
    tab.page.get_by_placeholder("Add to the task while it runs").fill("In <b>French</b>.")
    tab.page.get_by_test_id("stChatInputSubmitButton").click()
    tab.expect_text("It reaches the model at its next round.")
    tab.page.get_by_placeholder("Add to the task while it runs").fill("Half a")
    (server.workspace / "go").touch()
    tab.expect_answer("Fini.")
    expect(tab.page.get_by_placeholder("Ask for something")).to_have_value("Half a")
    expect(tab.page.locator(".ft-request").last).to_have_text("In <b>French</b>.")
    assert endpoint.was_told("while you work: In <b>French</b>.")
