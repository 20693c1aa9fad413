"""Runs, and the decisions that they wait for, in a real browser."""

from itertools import cycle, islice

import psutil
import pytest
from playwright.sync_api import expect

from forethought.tools.builtin.sandbox import sandbox_works
from tests.ui.served import PAUSE, answer, plan, until
from tests.ui.tab import Tab


def write(name, content="Hello\n"):
    return name, "write_file", {"path": f"{name}.txt", "content": content}


def wait_for(name):
    return "wait", "wait_for", {"name": name}


def test_a_person_asks_watches_approves_and_reads_the_answer_and_then_asks_again(server, endpoint, new_tab):
    steps = plan(wait_for("parcel"), write("label", "Seen: ${wait}"))
    endpoint.script("Label the parcel", steps, f"It is labelled. {PAUSE} it waits.")
    tab = new_tab(server)
    tab.ask("Label the parcel")
    tab.expect_step("wait", "running")
    tab.expect_step("label", "pending")
    tab.step("wait").locator("summary").click()

    (server.workspace / "parcel").touch()
    expect(tab.cards).to_contain_text("Create label.txt?")
    expect(tab.cards).to_contain_text("+Seen: parcel is there")
    expect(tab.cards).to_contain_text("Rule: writes ask")
    assert not (server.workspace / "label.txt").exists()

    tab.click("Approve")
    expect(tab.page.locator(".ft-draft")).to_have_text("It is labelled.")
    endpoint.go_on.set()
    tab.expect_answer(f"It is labelled. {PAUSE} it waits.")
    tab.expect_step("label", "done")
    assert (server.workspace / "label.txt").read_text() == "Seen: parcel is there"
    # The step that was opened while it ran is still open.
    expect(tab.step("wait").get_by_text("parcel is there")).to_be_visible()

    endpoint.script("Thank you", answer("You are welcome."))
    tab.ask("Thank you")
    tab.expect_answer("You are welcome.")
    expect(tab.answers).to_have_count(2)


def test_of_two_cards_one_is_rejected_with_a_reason_and_one_is_edited(server, endpoint, new_tab):
    steps = plan(write("kept"), ("stamp", "shell", {"command": "touch stamped"}))
    endpoint.script("Write and stamp", steps, answer("I left the stamp out."), "I left the stamp out.")
    tab = new_tab(server)
    tab.ask("Write and stamp")
    expect(tab.cards.locator(".ft-command")).to_have_text("touch stamped")

    tab.click("Edit", tab.cards.first)
    tab.page.get_by_label("content").fill("Edited")
    tab.click("Approve with these changes")
    tab.expect_step("kept", "done")
    expect(tab.cards).to_have_count(1)
    tab.click("Reject")
    tab.page.get_by_label("Why?").fill("Stamps are dear")
    tab.click("Reject it")

    tab.expect_answer("I left the stamp out.")
    tab.expect_step("stamp", "denied")
    assert (server.workspace / "kept.txt").read_text() == "Edited"
    assert not (server.workspace / "stamped").exists()
    assert endpoint.was_told("Stamps are dear")


def test_what_is_allowed_for_a_thread_is_not_asked_again(server, endpoint, new_tab):
    endpoint.script("Keep a diary", plan(write("diary", "One")), "Begun.")
    tab = new_tab(server)
    tab.ask("Keep a diary")
    tab.click("Allow for this thread")
    tab.expect_answer("Begun.")
    endpoint.script("Go on with it", plan(write("diary", "Two")), "Carried on.")
    tab.ask("Go on with it")
    tab.expect_answer("Carried on.")
    assert (server.workspace / "diary.txt").read_text() == "Two"


def test_with_the_switch_on_even_a_read_waits_for_review(server, endpoint, new_tab):
    endpoint.script("Say hello", plan(("say", "echo", {"text": "hello"})), "It said hello.")
    tab = new_tab(server)
    tab.choose("Review every plan first")
    tab.ask("Say hello")
    expect(tab.cards).to_contain_text("Run this plan of 1 step?")
    tab.expect_step("say", "pending")
    tab.click("Approve")
    tab.expect_answer("It said hello.")


@pytest.mark.skipif(not sandbox_works(), reason="needs a working bubblewrap")
def test_with_auto_on_a_command_runs_unasked(server, endpoint, new_tab):
    endpoint.script("Count the lines", plan(("count", "shell", {"command": "echo 3"})), "There are three.")
    tab = new_tab(server)
    tab.choose("Auto: work unasked in a sandbox")
    tab.ask("Count the lines")
    tab.expect_answer("There are three.")


def test_a_question_is_answered_and_a_payment_in_doubt_is_settled_without_paying_again(server, endpoint, new_tab):
    question = ("who", "ask_user", {"question": "Which carrier?"})
    endpoint.script("Pay the carrier", plan(question, open=True), plan(("bill", "pay", {"amount": 40})), "Paid.")
    tab = new_tab(server)
    tab.ask("Pay the carrier")
    expect(tab.cards).to_contain_text("Which carrier?")
    tab.click("Answer")
    tab.expect_text("The answer is empty")
    tab.page.get_by_placeholder("Your answer").fill("Ghent Rail")
    tab.click("Answer")
    tab.click("Approve")
    expect(tab.cards).to_contain_text("Did pay happen?")
    tab.click("It happened")
    tab.expect_answer("Paid.")
    assert (server.workspace / "payments.txt").read_text() == "40\n"
    assert endpoint.was_told("Ghent Rail")


def test_stop_ends_a_run_and_the_thread_takes_another_request(server, endpoint, new_tab):
    endpoint.script("Wait for ever", plan(wait_for("never")))
    tab = new_tab(server)
    tab.ask("Wait for ever")
    tab.expect_step("wait", "running")
    tab.click("Stop")
    tab.expect_answer("cancelled")
    endpoint.script("Never mind", answer("Very well."))
    tab.ask("Never mind")
    tab.expect_answer("Very well.")


def test_two_browsers_keep_to_their_threads_and_a_reload_finds_its_run_going_on(server, endpoint, new_tab):
    endpoint.script("Watch the door", plan(wait_for("door")), "The door opened.")
    endpoint.script("Watch the gate", plan(wait_for("gate")), "The gate opened.")
    door, gate = new_tab(server), new_tab(server)
    door.ask("Watch the door")
    gate.ask("Watch the gate")
    door.expect_step("wait", "running")
    gate.expect_step("wait", "running")

    door.page.reload()
    (server.workspace / "gate").touch()
    expect(gate.answers).to_have_text(["The gate opened."])
    door.expect_step("wait", "running")
    (server.workspace / "door").touch()
    expect(door.answers).to_have_text(["The door opened."])
    events = server.call(lambda agent: agent.threads.events(door.thread))
    assert [event.step_id for event in events if event.type == "tool.call"] == ["wait"]


def test_a_model_that_fails_gives_a_sentence_and_the_run_can_be_resumed(server, endpoint, new_tab):
    tab = new_tab(server)
    tab.ask("Catch it unready")
    tab.expect_answer("No reply is scripted for this")
    endpoint.script("Catch it unready", answer("Ready now."))
    tab.click("Resume")
    tab.expect_answer("Ready now.")


def test_fifty_reruns_and_closed_tabs_leave_no_threads_connections_or_processes_behind(server, new_tab):
    for name in ("first", "second"):
        server.run("Echo", "steady", plan((name, "echo", {"text": name})), "It is said.")
    process = psutil.Process(server.process.pid)

    def held():
        return process.num_threads(), len(process.net_connections()), len(process.children())

    def visit(tabs, reruns):
        context = new_tab(server, "_stcore/health").page.context
        for _ in range(tabs):
            tab = Tab(context.new_page())
            tab.page.goto(f"{server.url}/?thread=steady")
            # Each click is two reruns.
            for turn, name in islice(cycle(enumerate(("first", "second"))), reruns // 2):
                tab.click("Plan", tab.turns.nth(turn))
                tab.expect_step(name, "done")
            tab.page.close()
        context.close()

    visit(tabs=1, reruns=2)
    threads, connections, children = held()
    visit(tabs=5, reruns=10)
    # The event loop's pool may still grow by a thread or two. A leak would add one for each tab at least.
    until(lambda: all(now <= most for now, most in zip(held(), (threads + 2, connections, children), strict=True)))


def test_runs_outlive_a_killed_server(server, endpoint, new_tab):
    endpoint.script("Write after the restart", plan(write("later")), "Written after all.")
    endpoint.script("Wait until the window opens", plan(wait_for("window")), "The window opened.")
    waiting, running = new_tab(server), new_tab(server)
    waiting.ask("Write after the restart")
    running.ask("Wait until the window opens")
    expect(waiting.cards).to_contain_text("Create later.txt?")
    running.expect_step("wait", "running")

    server.kill()
    server.start()
    (server.workspace / "window").touch()
    # One tab is reloaded, and the other finds the server again by itself.
    waiting.page.reload()
    waiting.click("Approve")
    waiting.expect_answer("Written after all.")
    assert (server.workspace / "later.txt").read_text() == "Hello\n"
    running.expect_text("Finished steps are kept")
    running.click("Resume")
    running.expect_answer("The window opened.")
