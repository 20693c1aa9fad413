"""What needs no browser."""

import csv
import io
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import Agent, Event, InputError, ScriptedModel
from forethought.ui.charting import chart_of
from forethought.ui.markup import label_for, markdown, render
from forethought.ui.navigation import change_query, has_arrived
from forethought.ui.rows import as_csv, exact_columns
from forethought.ui.uploads import save_upload, split_attachments, with_attachments
from forethought.ui.visit import Visit
from forethought.ui.waterfall import lay_out


@pytest.mark.parametrize("cell", ["=1+1", " =1+1", "@SUM(A1)", "+A1", "-1+A1", "\t1"])
def test_a_formula_in_a_cell_or_a_heading_is_downloaded_as_text(cell):
    text = as_csv([{cell: cell, "number": -2}]).decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(text))) == [[f"'{cell}", "number"], [f"'{cell}", "-2"]]


def test_an_answer_keeps_its_formatting_and_only_web_links():
    html = markdown("**Bold** [web](https://example.com) [file](file:///notes) ![picture](https://example.com/a.png)")
    assert "<strong>Bold</strong>" in html
    assert re.findall(r'<(\w+) (?:href|src)="(\w+):', html) == [("a", "https"), ("a", "https")]


def test_characters_that_could_disguise_a_command_are_spelled_out():
    assert "ls \\u202etxt\\x1b" in render("callout", text="ls \u202etxt\x1b", tone="info")


@pytest.mark.parametrize("name", ["../../up.txt", "/root.txt", ".env", "a, b $(c).txt", "..", "x" * 400, "naïve.csv"])
def test_an_upload_stays_in_its_folder_and_replaces_nothing(workspace, name):
    paths = [save_upload(workspace, name, content) for content in (b"first", b"second")]
    assert [(workspace / path).read_bytes() for path in paths] == [b"first", b"second"]
    assert {(workspace / path).resolve().parent for path in paths} == {workspace / "uploads"}
    assert split_attachments(with_attachments("Look", paths)) == ("Look", paths)


def test_an_upload_does_not_follow_a_link_out_of_the_workspace(workspace, tmp_path):
    (workspace / "uploads").symlink_to(tmp_path)
    with pytest.raises(InputError, match="is a link"):
        save_upload(workspace, "a.txt", b"")


def test_a_long_wait_for_a_person_does_not_flatten_the_work_in_a_trace():
    def event(type, at, seconds=None, **data):
        return Event(type=type, thread_id="t", run_id="r", at=at, seconds=seconds, data=data)

    events = [event("node", 0, 1, name="plan"), event("run.resumed", 3601), event("node", 3601, 1, name="work")]
    waterfall = lay_out(events)
    assert [round(bar.width) for bar in waterfall.bars] == [48, 0, 48]
    assert waterfall.waited == 3600
    assert waterfall.ticks == pytest.approx([0, 0.525, 1, 1.475, 2])


def test_the_page_in_the_docs_joins_the_menu_as_one_file(tmp_path, monkeypatch):
    from forethought.ui import app, pages

    docs = (Path(__file__).parents[2] / "docs/ui.md").read_text(encoding="utf-8")
    (tmp_path / "corrections.py").write_text(re.search(r"```python\n(.*?)```", docs, re.DOTALL)[1])
    monkeypatch.setattr(pages, "__path__", [*pages.__path__, str(tmp_path)])
    menu = list(app.find_pages())
    assert menu.index("monitor") < menu.index("corrections") < menu.index("settings")


def test_the_footer_shows_the_cost_of_a_priced_model(workspace):
    prices = {"input_price": 1000, "output_price": 1000}
    result = Agent(ScriptedModel([ScriptedModel.answer("Hi")]), workspace=workspace, model_settings=prices).run_sync(
        "Hi"
    )
    dollars = (result.usage.input_tokens + result.usage.output_tokens) / 1000
    assert f"${dollars:.4f}" in render("footer", result=result, correction="")


LABELS = st.sampled_from(
    ["Rome", "1. Rome", "", None, 1, "1", "2025-01", "2025-01-01", "2025-13-01", "2025-01-01T12:00+02:00"]
)


@given(st.lists(st.fixed_dictionaries({"a": LABELS, "b": LABELS, "n": st.integers(0, 9)}), min_size=2, max_size=8))
def test_a_chart_has_one_mark_for_each_row_and_no_two_share_a_bar_or_a_point_of_a_line(rows):
    chart = chart_of(rows, "n")
    assert [point["value"] for point in chart.points] == [row["n"] for row in rows]
    places = [(one["at"], one["line"]) if chart.mark["type"] == "line" else one["label"] for one in chart.points]
    assert chart.mark["type"] == "circle" or len(set(places)) == len(rows)


@pytest.mark.parametrize(
    ("times", "hours", "title"),
    [
        (["12:00", "13:00"], [12, 13], "at"),
        (["12:00-05:00", "13:00-05:00"], [12, 13], "at (UTC-05:00)"),
        (["12:00-05:00", "13:00-04:00"], [17, 17], "at (UTC)"),
    ],
)
def test_times_are_drawn_as_written_unless_their_zones_differ(times, hours, title):
    chart = chart_of([{"at": f"1970-01-01T{time}", "n": 1} for time in times], "n")
    assert ([point["at"] / 3_600_000 for point in chart.points], chart.encoding["x"]["title"]) == (hours, title)


@given(
    st.lists(st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False), min_size=1)
)
def test_a_cell_reads_back_as_its_value_after_a_browser_has_made_it_a_double(values):
    shown = exact_columns([{"a": value} for value in values])["a"]
    read = [json.loads(one) if isinstance(one, str) else one if one is None else float(one) for one in shown]
    assert read == values


@pytest.mark.parametrize(
    ("name", "label"),
    [("from-account", "from-account"), ("_id_", "`_id_`"), ("`![x](y)\n:red[a]", "`'![x](y) :red[a]`")],
)
def test_a_field_s_name_is_shown_and_is_never_markdown(name, label):
    assert label_for(name) == label


@pytest.mark.parametrize(
    ("firsts", "others", "mark", "ticks"),
    [
        (["2009-10", "2010-11", "2011-12"], "abc", "bar", None),
        (["2025-01", "2025-02", "2025-03"], "abc", "line", "%Y-%m"),
        (["2025-01-01", "2025-01-01", "2025-01-02"], "aba", "line", "%Y-%m-%d"),
        (["2025-01-01", "2025-01-01", "2025-01-02"], [1, 2, 1], "circle", "%Y-%m-%d"),
    ],
)
def test_a_line_joins_only_a_series_over_time_and_its_axis_is_as_fine_as_the_cells(firsts, others, mark, ticks):
    chart = chart_of([{"at": at, "n": 1, "other": other} for at, other in zip(firsts, others, strict=True)], "n")
    assert (chart.mark["type"], chart.encoding["x"].get("axis", {}).get("format")) == (mark, ticks)


def test_a_request_from_before_a_choice_does_not_undo_it_and_a_later_step_back_does(monkeypatch):
    class Query(dict):
        to_dict = dict.copy

    def drawn(page, **sent):
        monkeypatch.setattr("streamlit.query_params", query := Query(sent))
        has_arrived(visit, page, {})
        return query

    visit = Visit(address=("evals", None))
    drawn("evals", run="old", case="1")
    change_query(visit, {"run": "new", "case": None})
    assert drawn("evals", run="old", case="1") == {"run": "new"}
    assert drawn("trace", run="old", case="1")["run"] == "old"
    visit.last_move = replace(visit.last_move, at=visit.last_move.at - 60)
    assert drawn("evals", run="old", case="1")["run"] == "old"
