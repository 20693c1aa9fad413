from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought.errors import UnreadableReply
from forethought.models.xml_replies import instructions, read_tagged
from tests.models.runs import SCHEMA


def args_of(tool, tags):
    item = f"<item><id>a</id><tool>{tool}</tool>{tags}</item>"
    text = f"Here:\n<reply><needs/><next><steps>{item}<!-- more --></steps><open>true</open></next></reply>"
    return read_tagged(text, SCHEMA)["next"]["steps"][0]["args"]


@pytest.mark.parametrize(
    ("tool", "tags", "args"),
    [
        ("read", "<args><path>12</path><limit>5</limit></args>", {"path": "12", "limit": 5}),
        ("read", "<args><limit>${a.count}</limit></args>", {"limit": "${a.count}"}),
        ("read", "<args><path>a < b && <b>c</b></path></args>", {"path": "a < b && <b>c</b>"}),
        ("read", "<args>\n <path>\n  a.txt\n </path>\n</args>", {"path": "a.txt"}),
        ("post", '<args><body>{"a": [1]}</body><limit>5</limit></args>', {"body": {"a": [1]}, "limit": "5"}),
        ("now", "<args></args>", {}),
        ("now", "<args/>", {}),
    ],
)
def test_the_tools_schema_decides_how_an_argument_is_read(tool, tags, args):
    assert args_of(tool, tags) == args


@given(st.lists(st.sampled_from(["</path>", "<", "&amp;", "\n", "  ", "]]", "é"])).map("".join))
def test_text_in_cdata_arrives_unchanged(text):
    assert args_of("read", f"<args><path><![CDATA[{text}]]></path></args>") == {"path": text}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("<reply><needs>a", "<needs> is never closed"),
        ("<reply><needs>a</needs> so <next/></reply>", "other than tags"),
        ("<reply><needs>a</needs><needs>b</needs></reply>", "twice"),
    ],
)
def test_broken_tags_are_refused(text, problem):
    with pytest.raises(UnreadableReply, match=problem):
        read_tagged(text, SCHEMA)


@given(st.lists(st.sampled_from(["<next>", "</next>", "<steps>", "</steps>", "<item>", "</item>", "</reply>", "x"])))
def test_any_jumble_of_tags_is_read_or_refused(pieces):
    with suppress(UnreadableReply):
        assert isinstance(read_tagged("<reply>" + "".join(pieces), SCHEMA), dict | str)


def test_the_instructions_show_each_tool_with_its_arguments():
    assert "<tool>read</tool><args><path>TEXT</path><limit>NUMBER | TEXT</limit><!-- optional --></args>" in "".join(
        line.strip() for line in instructions(SCHEMA).splitlines()
    )
