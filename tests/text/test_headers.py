import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought.text.headers import linked_pages, retry_after


@pytest.mark.parametrize(
    "parameters", ['rel="next"', "rel=next", 'rel="next self"', 'REL="Next"', 'title="a=b, c"; rel="next"']
)
def test_the_next_page_is_found_however_it_is_written(parameters):
    assert linked_pages(f"</a.css>; rel=preload, </list?f=a;b&page=2>; {parameters}") == {"next": "/list?f=a;b&page=2"}


@given(st.text() | st.integers(0, 10**20).map("Wed, 21 Oct {} 07:28:00 GMT".format))
def test_no_retry_after_is_an_error(value):
    assert (retry_after({"retry-after": value}) or 0) >= 0
