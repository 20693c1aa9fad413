"""What a finished turn offers, the threads, and the other pages, in a real browser."""

import io
import json
import subprocess

import yaml
from PIL import Image
from playwright.sync_api import expect

from tests.ui.served import Server, answer, plan, until

SQL = "SELECT region, sum(amount) AS total FROM data GROUP BY region ORDER BY region"

KEEP_THE_SIDEBAR_S_TIMER = """
const every = setInterval;
setInterval = (call, ms) => every(ms === 3000 ? (window.refresh = call) : call, ms);
"""
# The browser is kept busy, so that it refreshes before it has heard what the server made of the click.
# The link is found and clicked in one go: one that was redrawn in between would load the page afresh.
CLICK_AND_REFRESH_LATE = """() => {
  const link = document.querySelector("a[data-choice=left]");
  if (!link || !window.refresh) return false;
  link.click();
  setTimeout(() => {
    for (const until = Date.now() + 1500; Date.now() < until; );
    window.refresh();
    window.refreshed = true;
  }, 5);
  return true;
}"""


def test_rows_files_and_the_plan_can_be_seen_and_downloaded(server, new_tab):
    (server.workspace / "sales.csv").write_text("region,amount\nNorth,2\nNorth,3\n=South(),4\n")
    look = plan(("look", "query_table", {"path": "sales.csv"}), open=True)
    steps = plan(
        ("totals", "query_table", {"path": "sales.csv", "sql": SQL}),
        ("note", "shell", {"command": "echo North leads > note.txt"}),
    )
    server.run("Sum the sales", "sales", look, steps, "North sold 5.", yes=True)
    tab = new_tab(server, "?thread=sales")

    expect(tab.page.get_by_test_id("stDataFrame").locator("td").last).to_have_text("5")
    assert tab.download("CSV").splitlines() == ["region,total", "'=South(),4", "North,5"]
    tab.choose("Chart")
    expect(tab.page.locator(".stVegaLiteChart .role-mark path")).to_have_count(2)
    tab.choose("SQL")
    tab.expect_text(SQL)
    tab.pick("Step", "look")
    tab.expect_text("only the file's first rows")
    tab.choose("Wrote 1 file")
    expect(tab.page.get_by_test_id("stCode").last).to_have_text("North leads")
    assert tab.download("Download") == "North leads\n"
    assert [step["id"] for step in yaml.safe_load(tab.download("Plan file"))["steps"]] == ["look", "totals", "note"]
    tab.page.locator(".ft-footer summary").click()
    tab.expect_text("Steps behind it")


def test_a_replan_says_why_and_feedback_reaches_the_trace(server, new_tab):
    first, second = plan(("guess", "read_file", {"path": "gone.txt"})), plan(("say", "echo", {"text": "found"}))
    result = server.run("Find the note", "replan", first, second, "It was found.")
    tab = new_tab(server, "?thread=replan")
    replan = tab.plan.locator(".ft-replan")
    expect(replan).to_contain_text("gone.txt")
    expect(replan.locator("del")).to_have_text(["guess"])
    expect(replan.locator("ins")).to_have_text(["say"])

    tab.page.get_by_test_id("stFeedback").locator("button").last.dblclick(delay=40)
    until(lambda: server.call(lambda agent: agent.feedback.find("replan")))
    tab.click("Correct it")
    tab.page.get_by_label("What should the answer have been?").fill("It is in the drawer.")
    tab.click("Save the correction")
    tab.expect_text("Your correction: It is in the drawer.")
    [given] = server.call(lambda agent: agent.feedback.find("replan"))
    assert (given.run_id, given.rating) == (result.run_id, "down")

    tab.page.keyboard.press("Escape")
    tab.click("Trace")
    tab.expect_text("Feedback: thumbs down. It is in the drawer.")
    call = tab.page.locator(".ft-span.of-model").last
    call.locator("summary").click()
    expect(call.get_by_text("The prompt also has the 4 earlier messages")).to_be_visible()
    expect(call.locator("pre", has_text="say gave: found")).to_be_visible()
    expect(call.locator("pre").last).to_have_text("It was found.")
    step = tab.page.locator(".ft-span.of-tool").last
    step.locator("summary").click()
    expect(step.get_by_text("allow", exact=True)).to_be_visible()
    assert {json.loads(line)["run_id"] for line in tab.download("JSONL").splitlines()} == {result.run_id}


def test_the_trace_draws_parallel_steps_over_the_same_stretch(server, new_tab, tmp_path):
    # Each step can end only while the other runs.
    steps = [
        {"id": "left", "tool": "wait_for", "args": {"name": "begun"}},
        {"id": "right", "tool": "shell", "args": {"command": "sleep 0.3; touch begun"}},
    ]
    (tmp_path / "plan.json").write_text(json.dumps({"steps": steps}))
    server.run("", "parallel", plan=tmp_path / "plan.json", yes=True)
    bars = new_tab(server, "trace?thread=parallel").page.locator(".ft-span.of-tool i")
    expect(bars).to_have_count(2)
    boxes = [bar.bounding_box() for bar in bars.all()]
    assert max(box["x"] for box in boxes) < min(box["x"] + box["width"] for box in boxes)


def test_a_long_plan_folds_what_went_well_and_shows_what_failed(server, new_tab, tmp_path):
    steps = [{"id": f"say{n}", "tool": "echo", "args": {"text": str(n)}, "phase": "Talk"} for n in range(59)]
    steps.append({"id": "read", "tool": "read_file", "args": {"path": "lost.txt"}, "phase": "Read"})
    (tmp_path / "plan.json").write_text(json.dumps({"steps": steps}))
    server.run("", "sixty", plan=tmp_path / "plan.json")
    tab = new_tab(server, "?thread=sixty")
    tab.expect_answer("lost.txt does not exist")
    expect(tab.step("read")).to_be_in_viewport()
    tab.choose("Talk")
    expect(tab.step("say0")).to_be_visible()


def test_a_thread_from_the_command_line_is_found_renamed_forked_and_deleted(server, endpoint, new_tab):
    endpoint.script("Name a river", answer("The Scheldt."))
    assert server.command("run", "Name a river", "--thread", "a river/1", stdout=subprocess.DEVNULL).wait() == 0
    server.run("Name a hill", "hill", answer("The Kemmelberg."))
    tab = new_tab(server)
    tab.page.get_by_placeholder("Search").fill("scheldt name")
    tab.page.keyboard.press("Enter")
    expect(tab.threads).to_have_count(1)
    tab.threads.click()
    tab.expect_answer("The Scheldt.")
    assert tab.thread == "a river/1"

    tab.click("Thread")
    tab.page.get_by_label("Title").fill("Rivers")
    tab.click("Rename")
    expect(tab.threads).to_contain_text(["Rivers"])
    tab.choose("Export")
    assert json.loads(tab.download("As JSON"))["title"] == "Rivers"
    tab.click("Fork")
    expect(tab.page.locator(".ft-title").first).to_have_text("Fork of Rivers")
    tab.expect_answer("The Scheldt.")
    fork = tab.thread

    tab.click("Thread")
    tab.choose("Delete")
    tab.click("Delete this thread")
    tab.expect_text("What shall we do?")
    assert [found.title for found in server.call(lambda agent: agent.threads.find("scheldt"))] == ["Rivers"]
    tab.page.goto(f"{server.url}/?thread={fork}")
    tab.expect_text(f'There is no thread "{fork}"')


def test_a_long_thread_opens_at_its_end_and_shows_earlier_turns_on_request(server, new_tab):
    async def talk(agent):
        for number in range(12):
            await agent.run(f"Request {number}", "long")

    server.call(talk, *(answer(f"Reply {letter}.") for letter in "ABCDEFGHIJKL"))
    tab = new_tab(server, "?thread=long")
    expect(tab.page.get_by_text("Reply L.")).to_be_in_viewport()
    expect(tab.answers).to_have_count(10)
    tab.click("Show earlier turns (2)")
    expect(tab.answers.first).to_have_text("Reply A.")


def test_an_example_starts_a_thread_and_uploads_land_in_the_workspace(server, endpoint, new_tab):
    endpoint.script("What can you do with your tools?", answer("Plenty."))
    tab = new_tab(server)
    tab.choose("What can you do with your tools?")
    tab.expect_answer("Plenty.")

    picture = io.BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "PNG")
    files = [
        {"name": "my list.txt", "mimeType": "text/plain", "buffer": b"eggs"},
        {"name": "dot.png", "mimeType": "image/png", "buffer": picture.getvalue()},
    ]
    endpoint.script("uploads/my_list.txt", answer("Both arrived."))
    tab.attach(*files)
    tab.ask("Take these")
    tab.expect_answer("Both arrived.")
    assert (server.workspace / "uploads/my_list.txt").read_text() == "eggs"
    expect(tab.page.locator(".st-key-conversation img")).to_have_js_property("naturalWidth", 8)


def test_the_monitor_cancels_a_waiting_run_and_draws_a_history_that_no_deletion_shrinks(server, new_tab):
    server.run("Miss a file", "miss", plan(("miss", "read_file", {"path": "no.txt"})), answer("No."), "No.")
    server.run("Hang about", "idle", plan(("touch", "shell", {"command": "touch idle"})))
    tab = new_tab(server, "monitor")
    tab.double_click("Cancel", tab.item("Hang about"))
    tab.expect_text("Hang about: cancelled")
    tab.expect_text("Nothing is running or waiting.")
    assert server.call(lambda agent: agent.threads.result("idle")).status == "cancelled"
    runs = len(server.call(lambda agent: agent.statistics()).runs)
    expect(tab.page.locator(".ft-tiles b").first).to_have_text(str(runs))
    server.call(lambda agent: agent.threads.delete("miss"))
    tab.choose("Week")
    tab.expect_text("Tokens, summed for each 6 hours")
    tab.page.reload()
    tab.expect_text("Tokens, summed for each 6 hours")
    expect(tab.page.locator(".ft-tiles b").first).to_have_text(str(runs))
    charts = tab.page.locator(".stVegaLiteChart")
    expect(charts).to_have_count(4)
    for chart in charts.all():
        expect(chart.locator(".role-mark path").first).to_be_visible()
        expect(chart.locator(".role-axis-label text", has_text=":").first).to_be_attached()


def test_the_plan_shows_its_scores_and_a_critique_that_the_settings_have_switched_on(browser, new_tab, tmp_path):
    with Server(tmp_path) as server:
        tab = new_tab(server, "settings")
        tab.page.get_by_role("tab", name="Planning").click()
        tab.page.get_by_label("Forbidden tools").fill("pay, shell")
        tab.page.get_by_label("Critique plans").click()
        tab.page.get_by_role("option", name="always").click()
        tab.click("Save the planning settings")
        tab.expect_text("Saved.")
        planning = server.call(lambda agent: agent.setup.settings()).planning
        assert (planning.critique, planning.forbidden_tools) == ("always", ["pay", "shell"])

        said = dict.fromkeys(planning.reflections, "<b>None.</b>") | {"verdict": "keep", "change": ""}
        server.run("Echo A17 and notes.md", "weighed", plan(("say", "echo", {"text": "A17"})), said, "A17.")
        tab.page.goto(f"{server.url}/?thread=weighed")
        reasons = tab.plan.locator(".ft-reasons")
        reasons.locator("summary").click()
        for text in ("Tool chain", "No step uses notes.md.", "Add a step", "A critique kept the plan.", "<b>None."):
            expect(reasons).to_contain_text(text)
        tab.click("Trace")
        tab.expect_text("Confidence is")


def test_on_a_phone_every_page_fits_and_the_sidebar_makes_way(server, new_tab):
    server.run("Echo " + "x" * 300, "wide", plan(("say", "echo", {"text": "y" * 300})), "z" * 300)
    tab = new_tab(server, "_stcore/health", width=390, height=844)
    for path, drawn in {"": ".ft-step", "trace": ".ft-span", "monitor": ".ft-tiles", "settings": ".stForm"}.items():
        tab.page.goto(f"{server.url}/{path}?thread=wide")
        expect(tab.page.locator(drawn).first).to_be_visible()
        assert tab.page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 390
    tab.page.get_by_test_id("stExpandSidebarButton").click()
    tab.threads.first.click()
    expect(tab.page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")
    tab.expect_answer("zzz")


def test_a_timed_refresh_of_the_page_that_was_left_does_not_blank_the_next(server, new_tab):
    server.run("Echo left", "left", plan(("say", "echo", {"text": "left"})), "It was left.")
    tab, crashes = new_tab(server, "_stcore/health"), []
    tab.page.on("pageerror", lambda error: crashes.append(error.message))
    tab.page.add_init_script(KEEP_THE_SIDEBAR_S_TIMER)
    tab.page.goto(f"{server.url}/settings")
    expect(tab.page.locator(".stForm").first).to_be_visible()
    tab.page.wait_for_function(CLICK_AND_REFRESH_LATE)
    tab.page.wait_for_function("window.refreshed")
    tab.expect_answer("It was left.")
    assert crashes == []
