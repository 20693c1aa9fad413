import sys

from streamlit.testing.v1 import AppTest

from forethought import ScriptedModel
from tests.models.stub import Stub


def page():
    from types import SimpleNamespace

    from forethought import Agent
    from forethought.ui.pages.evals import PAGE

    PAGE.draw(SimpleNamespace(runner=SimpleNamespace(agent=Agent())))


def test_the_page_shows_scores_a_comparison_and_a_failed_case_as_text(evaluate, workspace, monkeypatch):
    # AppTest leaves its script as `__main__`, which the processes of later tests would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    app = AppTest.from_function(page, default_timeout=120).run()
    assert not app.exception and not app.dataframe
    (workspace / "cases.csv").write_text("request,expected\nSky?,blue\nGrass?,green\n")
    for name, replies in {"old": ["blue", "green"], "run": ["blue", "<b>**grey**</b>"]}.items():
        with Stub(replies) as stub:
            evaluate("cases.csv", "--agent", "create_agent", "--name", name, stub=stub)
    app.run().selectbox[1].select("old").run()
    assert ["done", "1/2 = 50% (9% to 91%)", "2/2 = 100% (34% to 100%)"] in app.dataframe[0].value.values.tolist()
    assert not app.code
    app.selectbox[2].select("2 #1").run()
    assert not app.exception
    assert app.code[0].value.endswith("answer: <b>**grey**</b>")


def test_the_page_plots_reliability_for_a_run_that_has_confidence(evaluate, workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    (workspace / "cases.csv").write_text("request,expected\nSky?,blue\nGrass?,green\n")
    with Stub(map(ScriptedModel.answer, ["blue", "grey"])) as stub:
        evaluate("cases.csv", stub=stub)
    app = AppTest.from_function(page, default_timeout=120).run()
    assert "**Reliability of confidence**" in [text.value for text in app.markdown]
    assert '"confidence"' in app.get("vega_lite_chart")[-1].proto.spec
