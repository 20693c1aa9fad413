"""The Recipes, Schedules, Inbox and Evals pages, as people use them."""

import re

import pytest
from playwright.sync_api import expect

from forethought import Proposal
from forethought.config.yaml_values import write_yaml
from forethought.evals import CaseResult
from forethought.evals.records import Conditions, add_result, open_run
from forethought.tools.builtin.sandbox import sandbox_works
from forethought.ui.components.composer import AUTO_LABEL
from tests.ui.served import plan, until

TRANSFER = {"id": "send", "tool": "transfer", "args": {"amount": "{{ amount }}", "payee": "{{ payee }}"}}


def payment(server, name, **fields):
    usual = {"requirement": "required", "description": "<b>x</b>"}
    parameters = [usual | {"key": "amount", "input_type": "number"}, usual | {"key": "payee", "input_type": "string"}]
    recipe = {"title": "Pay AMOUNT to PAYEE", "description": "Pays", "parameters": parameters, "plan": [TRANSFER]}
    (file := server.workspace / "recipes" / name).parent.mkdir(exist_ok=True)
    file.write_text(write_yaml(recipe | fields))
    return file


def test_a_recipe_runs_and_is_granted_with_the_values_in_view(server, new_tab):
    def is_granted(payee):
        return server.call(lambda agent: agent.recipes.permissions(file, {"amount": "40", "payee": payee})).granted

    file = payment(server, "pay.yaml", permissions=[{"tool": "transfer", "args": TRANSFER["args"]}])
    tab = new_tab(server, f"recipes?file={file}")
    tab.expect_text("<b>x</b>")
    tab.click("Run")
    tab.expect_error("payee (required)", "“payee” needs a value.")
    tab.fill({"amount (required)": "forty", "payee (required)": "Ann"})
    tab.click("Preview")
    tab.expect_error("amount (required)", "must be a number")
    tab.fill({"amount (required)": "40"})
    tab.click("Preview")
    tab.expect_text("allow transfer amount=40 payee=Ann")
    tab.expect_no_error()
    for payee in ("Bob", "Cy"):
        tab.fill({"payee (required)": payee})
        tab.click("Grant for this version")
        tab.expect_text(f"Granted:\nallow transfer amount=40 payee={payee}")
    tab.click("Revoke")
    tab.expect_text("Revoked:")
    assert [is_granted(payee) for payee in ("Ann", "Bob", "Cy")] == [False, True, False]
    tab.fill({"payee (required)": "Bob"})
    tab.double_click("Run", apart=300)
    tab.expect_answer("sent")
    expect(tab.page.locator(".ft-title").first).to_have_text("Pay 40 to Bob")
    assert server.transfers("Bob") == [40]


@pytest.mark.skipif(not sandbox_works(), reason="needs a working bubblewrap")
def test_with_auto_on_a_recipe_and_a_daily_schedule_run_a_command_unasked(server, new_tab):
    step = {"id": "count", "tool": "shell", "args": {"command": "echo counted | tee -a counts.txt"}}
    file = payment(server, "count.yaml", title="Count", parameters=[], plan=[step])
    tab = new_tab(server, f"recipes?file={file}")
    tab.choose(AUTO_LABEL)
    tab.click("Run")
    tab.expect_answer("counted")
    tab.page.goto(f"{server.url}/schedules")
    tab.choose("Add a schedule")
    tab.pick("What to run", "count.yaml")
    tab.fill({"Name": "count", "When": "@daily"})
    tab.choose(AUTO_LABEL)
    tab.click("Add")
    tab.click("Run now", tab.item("count.yaml"))
    expect(tab.item("count.yaml")).to_contain_text("last: done")
    assert (server.workspace / "counts.txt").read_text() == "counted\n" * 2
    server.call(lambda agent: agent.schedules.remove("count"))


def test_every_kind_of_parameter_reaches_the_run(server, new_tab):
    kinds = {"who": {}, "loud": {"input_type": "boolean"}, "tone": {"input_type": "select", "options": ["dry", "warm"]}}
    kinds |= {"day": {"input_type": "date", "default": "2027-01-05"}}
    usual = {"input_type": "string", "requirement": "required", "description": "Any"}
    step = {"id": "say", "tool": "echo", "args": {"text": "{{ who }} {{ loud }} {{ tone }} {{ day }}"}}
    file = payment(
        server, "kinds.yaml", title="Kinds", parameters=[usual | {"key": k} | f for k, f in kinds.items()], plan=[step]
    )
    tab = new_tab(server, f"recipes?file={file}")
    tab.fill({"who (required)": "Ann: 'a'\nB"})
    tab.choose("loud (required)")
    tab.pick("tone", "warm")
    tab.click("Run")
    tab.expect_answer("true")
    assert server.call(lambda agent: agent.threads.result(tab.thread)).answer == "Ann: 'a'\nB true warm 2027-01-05"


def test_a_thread_is_saved_under_a_name_and_the_recipe_is_edited_renamed_and_deleted(server, new_tab):
    def saved():
        return server.call(lambda agent: agent.recipes.list(server.home / "recipes"))

    steps = plan(("w", "write_file", {"path": "hello.txt", "content": "Hi Alice"}))
    server.run("Greet Alice in hello.txt", "greet", steps, "Done.", yes=True)
    tab = new_tab(server, "?thread=greet")
    tab.click("Thread")
    tab.choose("Save as a recipe")
    expect(tab.field("Parameters")).to_have_value("path = hello.txt\nname = Alice")
    tab.fill({"Name": "Greeting", "Parameters": "who = Alicia"})
    tab.click("Save the recipe")
    tab.expect_error("Parameters", 'no value "Alicia"')
    tab.fill({"Parameters": "who = Alice"})
    tab.double_click("Save the recipe")
    tab.expect_text("Saved as greeting.yaml.")
    assert [(one.title, [p.key for p in one.parameters]) for one in saved()] == [("Greeting", ["who"])]

    tab.open_tab("Edit")
    for key in ("guest", "two words", "friend"):
        tab.fill({"Parameter": key, "Default": f"A {key}"})
        tab.click("Save the parameters")
        if " " in key:
            tab.expect_error("Parameter", "letters, digits")
        else:
            expect(tab.field("The recipe's text")).to_have_value(re.compile(f'key: "{key}"'))
            until(lambda key=key: [(p.key, p.default) for p in saved()[0].parameters] == [(key, f"A {key}")])
    text = (server.home / "recipes/greeting.yaml").read_text()
    expect(tab.field("The recipe's text")).to_have_value(text)
    tab.fill({"The recipe's text": text.replace("Hi ", "Hi {{ nobody }} ")})
    tab.click("Save the text")
    tab.expect_error("The recipe's text", '"nobody" is used')
    tab.fill({"The recipe's text": text.replace("Hi ", "Hello ")})
    tab.click("Save the text")
    tab.expect_no_error()
    tab.fill({"Name": "Say hello"})
    tab.click("Rename")
    tab.expect_text("Its file is say-hello.yaml.")
    tab.page.reload()
    expect(tab.field("Name")).to_have_value("Say hello")
    assert "Hello ${params.friend}" in (server.home / "recipes/say-hello.yaml").read_text()
    tab.click("Delete")
    tab.double_click("Delete this recipe", apart=300)
    tab.expect_text("say-hello.yaml is deleted.")
    assert saved() == [] and (server.workspace / "recipes/pay.yaml").exists()


def test_a_schedule_is_added_run_once_for_a_double_click_and_removed_with_its_cards(server, new_tab):
    def firings(name):
        return [one.status for one in server.call(lambda agent: agent.schedules.history(name))]

    payment(server, "rent.yaml")
    tab = new_tab(server, "schedules", timezone_id="America/New_York")
    tab.choose("Add a schedule")
    tab.pick("What to run", "rent.yaml")
    tab.fill({"Name": "rent", "amount (required)": "9", "When": "0 25 * * *"})
    for label, error, text in (("payee (required)", "needs a value", "Lord"), ("When", "cannot be read", "0 3 * * *")):
        tab.click("Add")
        tab.expect_error(label, error)
        tab.fill({label: text})
    tab.double_click("Add")
    expect(tab.item("rent")).to_contain_text("Pay AMOUNT to PAYEE · rent.yaml\namount: 9, payee: Lord")
    tab.fill({"Name": "rent", "Request": "Say hello", "When": "1h"})
    tab.click("Add")
    tab.expect_error("Name", "already")
    tab.fill({"Name": "hello"})
    tab.click("Add")
    tab.double_click("Pause", tab.item("Say hello"), apart=700)
    expect(tab.item("Say hello")).to_contain_text("paused")
    found = server.call(lambda agent: agent.schedules.list())
    assert [(one.name, one.paused, one.timezone) for one in found] == [
        ("hello", True, "America/New_York"),
        ("rent", False, "America/New_York"),
    ]

    tab.double_click("Run now", tab.item("rent.yaml"), apart=300)
    expect(tab.item("rent.yaml")).to_contain_text("last: waiting")
    tab.click("Run now", tab.item("rent.yaml"))
    tab.expect_text("You started it at")
    assert firings("rent") == ["waiting"]
    tab.page.reload()
    (server.workspace / "recipes/rent.yaml").write_text("title: [")
    tab.click("Run now", tab.item("rent.yaml"))
    # The badge comes with a later refresh, which the error must outlast.
    tab.expect_text("not valid YAML")
    tab.click("Remove", tab.item("rent.yaml"))
    tab.expect_text("It has 1 waiting run, which will be cancelled.")
    expect(tab.item("rent.yaml").get_by_role("alert")).to_contain_text("not valid YAML")
    tab.click("Remove it and its history")
    tab.expect_text("The schedule rent is removed.")
    assert server.call(lambda agent: agent.inbox.waiting()) == [] and server.transfers("Lord") == []


def test_a_card_in_the_inbox_pays_once_stays_in_its_place_and_says_what_came_of_it(server, new_tab):
    file = payment(server, "dues.yaml")

    async def fire(agent):
        for name, amount in (("dues", 5), ("dues", 5), ("large", 5000)):
            if name not in [one.name for one in await agent.schedules.list()]:
                await agent.schedules.add(name, recipe=file, params={"amount": amount, "payee": "Club"}, every="1d")
            await agent.schedules.run_now(name)
        watcher = await agent.watchers.add(
            "w", server.workspace, recipe=file, params={"amount": 2, "payee": "Post"}, program_model=False
        )
        for name in ("<i>a.txt", "b.txt"):
            (await agent._core.records()).watchers.propose(
                Proposal(watcher="w", path=name, task=watcher.task_for(name)), name
            )

    server.call(fire)
    second = server.call(lambda agent: agent.inbox.waiting())[1]
    tab = new_tab(server, "inbox", timezone_id="Asia/Tokyo", height=1400)
    expect(tab.cards.nth(1)).to_contain_text(f"JST, in turn 1 of thread {second.thread_id}")
    place = tab.cards.nth(1).bounding_box()
    tab.double_click("Approve", tab.cards.first, apart=1500)
    expect(tab.settled).to_contain_text("The step is done.")
    assert abs(tab.cards.first.bounding_box()["y"] - place["y"]) < 3
    assert server.transfers("Club") == [5]

    tab.click("Edit", tab.cards.first)
    for amount, error in (("six", "not valid JSON"), ("6.5", "not of type 'integer'"), ("6", None)):
        tab.fill({"amount": amount})
        tab.click("Approve with these changes")
        if error:
            tab.expect_error("amount", error)
    expect(tab.settled.nth(1)).to_contain_text("Approved with your changes")
    expect(tab.settled.nth(1)).to_contain_text(re.compile(r"amount\s*6\s*payee"))
    tab.click("Approve")
    expect(tab.settled.last).to_contain_text("The step failed: The account has too little.")
    assert server.transfers("Club") == [5, 6]

    tab.double_click("Dismiss", tab.item("<i>a.txt"), apart=700)
    tab.expect_text("Dismissed.")
    tab.page.reload()
    tab.expect_text("No run waits for you.")
    tab.double_click("Accept", tab.item("b.txt"))
    tab.click("Approve")
    tab.expect_answer("sent")
    assert server.transfers("Post") == [2] and server.call(lambda agent: agent.inbox.proposals()) == []


def test_evals_pass_over_a_stray_file_name_their_failures_and_keep_the_choice(server, new_tab):
    for name in ("before", "after"):
        run = open_run(server.home, name, Conditions(dataset="made"), resume=False)
        counts = dict.fromkeys(["steps", "model_calls", "input_tokens", "output_tokens", "seconds"], 1)
        words = dict.fromkeys(["group", "kind", "request", "answer"], "any")
        add_result(server.home, run, CaseResult(id="one", done=False, reason=f"Wrong {name}", **counts, **words))
    (server.home / "evals/my notes.json").write_text("[]")
    tab = new_tab(server, "evals?run=gone")
    tab.expect_text("my notes.json is left out")
    tab.expect_text("There is no such run.")
    for name in ("after", "before"):
        tab.pick("Run", name)
        tab.expect_text(f"Failed cases of {name}")
    tab.pick("Case", "one #1")
    tab.expect_text("Wrong before")
    tab.pick("Compare with", "after")
    tab.expect_text("Failed cases of after")
    tab.page.reload()
    tab.expect_text("Wrong before")
    tab.expect_text("Failed cases of after")


def test_a_recipe_s_unsaved_text_is_not_lost_and_never_replaces_what_it_has_not_seen(server, new_tab):
    text = (file := payment(server, "shared.yaml")).read_text()
    tab = new_tab(server, f"recipes?file={file}&section=Edit")
    tab.fill({"The recipe's text": (mine := f"# Mine\n{text}"), "Name": "Other"})
    tab.click("Rename")
    tab.expect_text("You have changed the text.")
    file.write_text(theirs := f"# Theirs\n{text}")
    for typed in (mine, mine + "# Again\n"):
        tab.fill({"The recipe's text": typed})
        tab.click("Save the text")
        tab.expect_error("The recipe's text", "has changed since")
    assert file.read_text() == theirs
    tab.button("Undo").last.click()
    expect(tab.field("The recipe's text")).to_have_value(theirs)


def test_a_value_does_not_pass_to_another_recipe_s_field_of_another_kind(server, new_tab):
    step = {"id": "say", "tool": "echo", "args": {"text": "{{ go }}"}}
    for kind, default in (("string", "x"), ("date", "2027-01-05"), ("boolean", "false")):
        one = {"key": "go", "input_type": kind, "requirement": "optional", "default": default, "description": kind}
        payment(server, f"as-{kind}.yaml", title="Go", parameters=[one], plan=[step])
    tab = new_tab(server, "schedules")
    tab.choose("Add a schedule")
    tab.pick("What to run", "as-string.yaml")
    tab.fill({"go": "no", "Name": "kinds", "When": "1d"})
    for kind in ("date", "boolean"):
        tab.pick("What to run", f"as-{kind}.yaml")
        expect(tab.page.get_by_text(kind, exact=True)).to_be_visible()
    tab.click("Add")
    tab.expect_text("kinds is added.")
    found = server.call(lambda agent: agent.schedules.list())
    assert [one.params for one in found if one.name == "kinds"] == [{"go": "false"}]
