"""Every sample in the manual is run, loaded or parsed.

test_tutorial.py does those of the tutorial, and tests/examples those of the examples' README.
"""

import pytest

from tests.docs.pages import PAGES, TUTORIAL, Block, sections
from tests.docs.scenes import SCENES
from tests.docs.section import Section
from tests.docs.terminal import model  # noqa: F401

SAMPLES = {
    f"{page}#{heading}": blocks
    for page in PAGES
    for heading, blocks in sections(page).items()
    if blocks and page not in ("examples/README.md", TUTORIAL)
}


@pytest.fixture
def section(workspace, monkeypatch, model, request):  # noqa: F811
    monkeypatch.chdir(workspace)
    return lambda blocks: Section(blocks, model, request.getfixturevalue)


@pytest.mark.parametrize("place", SAMPLES)
def test_the_samples_work(section, place):
    samples = section(SAMPLES[place])
    SCENES.get(place, Section.play)(samples)
    samples.play()


def test_every_scene_is_for_a_heading_that_has_samples():
    assert set(SCENES) - set(SAMPLES) == set()


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("sh", "forethought serve --prot 80", "No such option"),
        ("sh", "forethought schedule lst", "No such command"),
        ("sh", "forethought trace nowhere", "nowhere"),
        ("sh", "forethougt doctor", "Nothing checks"),
        ("sh", "export FORETHOUGHT_MODLE=local", "Nothing reads"),
        ("sh", "pip install '.[server,postgress]'", None),
        ("yaml", "limits: {run_secs: 5}", "unknown field"),
        ("yaml", "steps: [{id: a, tool: raed_file}]", "raed_file"),
        ("python", "from forethought import Agnet", "Agnet"),
        ("toml", "a = 1", "Nothing covers"),
    ],
)
def test_a_wrong_sample_fails(section, language, text, complaint):
    with pytest.raises(Exception, match=complaint):
        section([Block(language, text)]).play()
