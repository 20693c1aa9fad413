import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought.planning import wording


@pytest.mark.parametrize(
    ("request_", "is_condition"),
    [
        ("Pay it if it is under 50", True),
        ("Book the cheaper room", True),
        ("Pay bill B1", False),
        ('Text Kim "call me if you can"', False),
        ("Text Kim “the best day”", False),
        ("Save a report titled 'Cheaper'", False),
        ("Text Kim \u2018it\u2019s the best day\u2019", False),
        ("Pay Kim's bill if it is the Joneses' turn", True),
    ],
)
def test_a_condition_counts_only_outside_quotes(request_, is_condition):
    assert wording.sets_a_condition(request_) == is_condition


def test_a_verb_is_an_order_only_where_an_order_starts():
    assert "transfer" in wording.orders_in("Find Kim, and transfer 5 to her")
    assert "transfer" not in wording.orders_in("What is the status of the transfer?")


@pytest.mark.parametrize(
    ("request_", "tool"),
    [("Fix the fault in a.py", "edit_file"), ("Save the sum to out.txt", "write_file"), ("Write a poem", None)],
)
def test_a_file_is_changed_only_on_an_order_that_names_one(request_, tool):
    assert wording.file_tool_ordered(request_) == tool


@given(st.lists(st.from_regex(r"[A-Z]{1,3}-[0-9]{1,4}", fullmatch=True), min_size=2, max_size=5, unique=True))
def test_each_id_of_a_list_leads_to_all_the_others_and_to_none_outside_it(ids):
    request = f"Compare orders {', '.join(ids[:-1])} and {ids[-1]}. Use the prices of ZZZZ-1."
    for place, one in enumerate(ids):
        assert wording.listed_with(one, request) == ids[:place] + ids[place + 1 :]


@given(st.lists(st.from_regex(r"[a-z]{2,8}[a-r]", fullmatch=True), min_size=1, max_size=4))
def test_a_name_has_the_same_words_in_any_style(parts):
    camel = parts[0] + "".join(part.title() for part in parts[1:])
    assert wording.words(camel) == wording.words("_".join(parts)) == wording.words("-".join(parts) + "s") == parts


def test_e_mail_is_one_word_as_in_a_tools_name():
    assert set(wording.words("send_email")) <= set(wording.words("Send Kim an E-mail"))


@pytest.mark.parametrize(
    ("order", "is_idle"),
    [
        ("Send nothing and tell me the high.", True),
        ("Don't pay bill B1.", True),
        ("Do not pay, but text Kim.", False),
        ("Tell Kim the high.", False),
    ],
)
def test_an_order_is_idle_only_if_all_of_it_is(order, is_idle):
    assert wording.orders_no_action(order) == is_idle


@pytest.mark.parametrize(
    ("request_", "guards"),
    [
        ("Pay it if it is due", True),
        ("If it is due, pay it", True),
        ("Pay it unless it is over 50", True),
        ("Pay it, and if that fails, tell me", False),
        ("See if it is due", False),
    ],
)
def test_a_condition_guards_the_first_order_only_if_it_is_part_of_it(request_, guards):
    assert wording.guards_its_first_order(request_) == guards


def test_names_of_other_lengths_are_one_list():
    assert wording.listed_with("Oslo", "Compare the rain in Oslo, New York and Lima") == ["New York", "Lima"]
