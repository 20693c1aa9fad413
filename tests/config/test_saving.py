import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from forethought.config import sources
from forethought.config.saving import save_settings
from forethought.errors import InputError

MODEL = {"model": "openai:b"}
ROUNDS = {"limits": {"rounds": 7}}


def saved(home, data, changes):
    home.mkdir(exist_ok=True)
    (home / "config.yaml").write_bytes(data)
    save_settings(home, changes)
    return (home / "config.yaml").read_bytes()


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        ("# é😀\n\n'model':\t  local  # b\n", MODEL, "# é😀\n\n'model':\t  openai:b  # b\n"),
        ("limits:\n    depth: 1 # a\n\n# b\n", ROUNDS, "limits:\n    depth: 1 # a\n    rounds: 7\n\n# b\n"),
        ("model: local", ROUNDS, "model: local\nlimits:\n  rounds: 7"),
        ("limits: # a\n  # depth: 1\n", ROUNDS, "limits: # a\n  rounds: 7\n  # depth: 1\n"),
        ("limits: {rounds: 5} # a\n", ROUNDS, "limits: {rounds: 7} # a\n"),
        ("limits: {depth: 1}\n", ROUNDS, "limits: {depth: 1, rounds: 7}\n"),
        ("limits: {}\n", ROUNDS, "limits: {rounds: 7}\n"),
        ("", MODEL, "model: openai:b\n"),
        ("{}\n", MODEL, "model: openai:b\n"),
        ("# a", MODEL, "# a\nmodel: openai:b\n"),
        ("---\n# a\n", MODEL, "---\n# a\nmodel: openai:b\n"),
        ("---\nsandbox: yes\n...\n", MODEL, "---\nsandbox: yes\nmodel: openai:b\n...\n"),
        ("model: local\n# a\nsandbox: true\n", {"model": None}, "# a\nsandbox: true\n"),
        ("limits: # a\n  # b\n  rounds: 1 # c\n\n# d\n", {"limits": None}, "# a\n# b\n# c\n\n# d\n"),
        ('{\n  "sandbox": true,\n  "model": "a"\n}\n', {"model": None}, '{\n  "sandbox": true\n}\n'),
        ("fallback_models:\n- a # b\n- c\n", {"fallback_models": ["d"]}, "# b\nfallback_models:\n- d\n"),
        ("fallback_models: [a] # b\n", {"fallback_models": ["a", "c"]}, "fallback_models: [a, c] # b\n"),
        ("instructions: a # b\n", {"instructions": "c\nd"}, "instructions: |- # b\n  c\n  d\n"),
        ("instructions: a\n  # b\n", {"instructions": "c\nd"}, 'instructions: "c\\nd"\n  # b\n'),
        ("instructions: |\n  a", MODEL, "instructions: |-\n  a\nmodel: openai:b"),
        ("instructions: |+\n  a\n\n", MODEL, "instructions: |+\n  a\n\nmodel: openai:b\n"),
        ("base_url: http://a\n", {"base_url": ""}, ""),
        ("limits: {cost: 1e999, depth: +007}\n", ROUNDS, "limits: {cost: 1e999, depth: +007, rounds: 7}\n"),
        ("planning: {critique: false}\n", {"planning": {"critique": "off"}}, "planning: {critique: false}\n"),
        ("limits: {depth: &a 1, steps: *a}\n", ROUNDS, "limits: {depth: &a 1, steps: *a, rounds: 7}\n"),
    ],
)
def test_only_what_changed_is_touched(home, before, changes, after):
    assert saved(home, before.encode(), changes).decode() == after


@pytest.mark.parametrize("encoding", ["utf_8", "utf_8_sig", "utf_16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_encoding_and_line_ends_stay(home, encoding, end):
    before, after = f"# café{end}model: local{end}", f"# café{end}model: openai:b{end}limits:{end}  rounds: 7{end}"
    assert saved(home, before.encode(encoding), MODEL | ROUNDS) == after.encode(encoding)


@pytest.mark.parametrize(
    ("before", "changes", "cause"),
    [
        (b"limits: {rounds: &a 1, steps: *a}", ROUNDS, "line 1 has an anchor"),
        (b"limits:\n  steps: &a 1\n  rounds: *a", ROUNDS, "line 3 has an anchor"),
        (b"memory: &a {enabled: true}\nlearning: *a", {"memory": {"enabled": False}}, "other settings would change"),
        (b"<<: {model: a}", {"model": None}, "anchor"),
        (b"# caf\xe9\n", {"instructions": "日本"}, "encoding has no '日'"),
    ],
)
def test_what_cannot_be_spliced_is_refused(home, before, changes, cause):
    with pytest.raises(InputError, match=rf"config\.yaml: .*{cause}.*by hand"):
        saved(home, before, changes)
    assert (home / "config.yaml").read_bytes() == before


# Each @ becomes a comment of its own.
LAYOUTS = {
    "model": ["model: local @", '"model":   @\n  "openai:a"'],
    "instructions": ["instructions: | @\n  a\n  # text", "instructions: 'a # b' @", "instructions: a\n  b"],
    "fallback_models": ["fallback_models: [a, @\n  b] @", "fallback_models: @\n  - a @\n  @\n  - b"],
    "limits": [
        "limits: @",
        "limits: { @\n}",
        "limits: {rounds: 5, @\n  depth: 1,} @",
        "limits:\n   @\n   rounds: 5 @\n\n   cost: 2",
    ],
    "model_settings": ["model_settings:\n  options: @\n    a: {b: 1} @", "model_settings: {options: {a: 1}}"],
}
TEXT = st.text("a1e \n\t#:,'\"{-é😀\x85", max_size=6)
VALUES = {
    "model": st.just("openai:b"),
    "instructions": TEXT,
    "fallback_models": st.lists(TEXT, max_size=2),
    "limits": st.dictionaries(st.sampled_from(["rounds", "depth", "cost"]), st.integers(1, 9)),
    "model_settings": st.fixed_dictionaries(
        {"options": st.dictionaries(st.sampled_from("ab"), st.none() | st.just(True) | TEXT | st.just({"c": [1]}))}
    ),
}


@st.composite
def files(draw):
    names = draw(st.lists(st.sampled_from(list(LAYOUTS)), unique=True))
    parts = [draw(st.sampled_from(["", "\n", "@\n"])) + draw(st.sampled_from(LAYOUTS[name])) for name in names]
    text = draw(st.sampled_from(["", "---\n", "@\n"])) + "\n".join(parts) + draw(st.sampled_from(["", "\n", "\n@"]))
    return re.sub("@", lambda found: f"# note {found.start()}.", text).replace(
        "\n", draw(st.sampled_from(["\n", "\r\n"]))
    )


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(files(), st.fixed_dictionaries({}, optional={name: st.none() | value for name, value in VALUES.items()}))
def test_values_read_back_and_every_comment_is_kept(home, text, changes):
    path = home / "config.yaml"
    assert saved(home, text.encode(), {}) == text.encode()
    merged = sources.nest(sources.from_config_file(path) + sources.from_config(changes, "the test"))
    after = saved(home, text.encode(), changes).decode()
    expected = {name: value for name, value in merged.items() if changes.get(name, value) is not None}
    assert sources.nest(sources.from_config_file(path)) == expected
    assert sorted(re.findall(r"# note \d+\.", after)) == sorted(re.findall(r"# note \d+\.", text))
