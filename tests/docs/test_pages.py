import re

import pytest

from tests.docs.pages import PAGES, ROOT, sections


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text(encoding="utf-8")):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in sections(target)]


@pytest.mark.parametrize("page", PAGES)
def test_every_fence_belongs_to_a_sample_that_is_found(page):
    fences = re.findall(r"^[ >]*(?:```|~~~)", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE)
    assert len(fences) == 2 * sum(map(len, sections(page).values()))


def test_the_paths_that_contributors_are_sent_to_exist():
    text = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    to_be_written = re.findall(r"(?:is|as)\s`(\S+\.py)`", text)
    paths = set(re.findall(r"`([\w.]+/[\w./]*)`", text)) - set(to_be_written)
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text(encoding="utf-8")))
    assert set(PAGES) - linked == {"README.md"}


def test_the_files_on_a_request_s_way_exist():
    paths = re.findall(r"`(\w+/\w+\.py)`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert len(paths) >= 12 and [path for path in paths if not (ROOT / "forethought" / path).exists()] == []
