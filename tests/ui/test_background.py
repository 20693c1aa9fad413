"""The Recipes, Schedules and Inbox pages. They are drawn without a browser, which would take ten times as long."""

import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from streamlit.testing.v1 import AppTest

from forethought import Agent, Proposal, ScriptedModel
from forethought.ui.runner import Runner
from tests.execution.processes import wait_for
from tests.recipes.test_running import shell
from tests.recipes.test_subtasks import call, subs


def _script(name, site):
    from importlib import import_module

    import_module(f"forethought.ui.pages.{name}").PAGE.draw(site)


@pytest.fixture
def site(workspace, monkeypatch):
    # AppTest leaves its script as `__main__`, which the processes of later tests would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    with closing(Runner(lambda notify: Agent(ScriptedModel([]), workspace=workspace), print)) as runner:
        site = SimpleNamespace(member=None, runner=runner, went=[])
        site.go = lambda page, **query: site.went.append(query["thread"])
        site.open = lambda name: AppTest.from_function(_script, args=(name, site), default_timeout=120).run()
        site.ends = lambda thread: wait_for(lambda: runner.call(runner.agent.threads.result(thread)).status == "done")
        yield site


def click(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception


def text(app):
    return " ".join(element.proto.body for element in app.get("html"))


def test_a_recipe_s_form_gives_its_values_and_its_permissions_are_granted(site, recipe, workspace):
    kinds = {"who": {}, "loud": {"input_type": "boolean"}, "tone": {"input_type": "select", "options": ["dry", "warm"]}}
    kinds |= {"day": {"input_type": "date", "default": "2027-01-05"}}
    usual = {"input_type": "string", "requirement": "required", "description": "<b>x</b>"}
    step = call("write_file", args={"path": "out.txt", "content": "{{ who }} {{ loud }} {{ tone }} {{ day }}"})
    parameters = [usual | {"key": key} | fields for key, fields in kinds.items()]
    recipe(
        "recipes/a.yaml", parameters=parameters, plan=[step], permissions=[{"tool": "write_file", "name": "harmless"}]
    )
    click(app := site.open("recipes"), "Run")
    assert "Fill in who, tone" in text(app) and "&lt;b&gt;x" in text(app) and not site.went
    app.text_area[0].input("Ann: 'a'\nB")
    app.checkbox[0].check()
    app.selectbox[1].select("warm")
    click(app, "Preview")
    assert "allow write_file" in text(app) and "not granted" in text(app)
    click(app, "Grant for this version")
    click(app, "Run")
    site.ends(site.went[0])
    assert (workspace / "out.txt").read_text() == "Ann: 'a'\nB true warm 2027-01-05"


def test_a_schedule_is_added_and_run_and_its_sub_task_is_approved_in_the_inbox(site, recipe, workspace):
    recipe("child.yaml", plan=[shell("a", "touch ran")])
    file = recipe("recipes/a.yaml", plan=[call("child")], sub_recipes=subs("child", path="../child.yaml"))
    app, agent = site.open("schedules"), site.runner.agent
    app.selectbox[0].select(str(file)).run()
    app.text_input[0].input("nightly")
    app.text_input[1].input("0 25 * * *")
    click(app, "Add")
    assert "cannot be read" in text(app)
    app.text_input[1].input("0 3 * * *")
    click(app, "Add")
    click(app, "Pause")
    assert "No worker is alive" in text(app) and "paused" in text(app)
    click(app, "Run now")
    wait_for(lambda: [one.status for one in site.runner.call(agent.schedules.history("nightly"))] == ["waiting"])
    [waiting] = site.runner.call(agent.inbox.waiting())
    inbox = site.open("inbox")
    assert "touch ran" in text(inbox)
    click(inbox, "Approve")
    site.ends(waiting.thread_id)
    wait_for(lambda: "last: done" in text(app.run()))
    assert (workspace / "ran").exists()


def test_a_proposal_is_accepted_or_dismissed(site, recipe, workspace):
    agent, run = site.runner.agent, site.runner.call
    watcher = run(agent.watchers.add("w", workspace, recipe=recipe(plan=[call("now")])))
    for name in ("<i>a.txt", "b.txt"):
        run(agent._records()).watchers.propose(Proposal(watcher="w", path=name, task=watcher.task_for(name)), name)
    app = site.open("inbox")
    assert "&lt;i&gt;a.txt" in text(app)
    click(app, "Dismiss")
    click(app, "Accept")
    site.ends(site.went[0])
    assert run(agent.inbox.proposals()) == []
