import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forethought.text.decoding import decode

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"))
FORMS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
]


@settings(max_examples=500)
@given(TEXT, st.sampled_from(FORMS))
def test_unicode_text_is_read_as_it_is_and_written_back_to_the_same_bytes(text, form):
    data = form[0] + text.encode(form[1])
    read = decode(data)
    assert (read.text, read.encode(read.text), read.is_assumed) == (text, data, False)


@pytest.mark.parametrize("text", ["Müller", "£", "Größe;Preis\r\n½;5 €\r\n", "x" * 100_000 + "é"], ids=len)
def test_other_text_is_taken_for_windows_1252(text):
    read = decode(text.encode("cp1252"))
    assert (read.text, read.encode(text), read.is_assumed) == (text, text.encode("cp1252"), True)


def test_a_file_that_names_another_encoding_is_still_read_by_its_bytes():
    text = "# coding: cp1252\nname = 'Müller'\n"
    assert decode(text.encode()).text == text


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0", b"a\0b", b"\x81\x8d\x8f"])
def test_bytes_that_are_no_text_are_not_decoded(data):
    assert decode(data) is None
