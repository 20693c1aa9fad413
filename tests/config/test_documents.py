import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from forethought.config.documents import describe_errors, read_document
from forethought.config.yaml_values import parse_yaml
from forethought.errors import InputError
from forethought.state.plan import Plan
from forethought.state.rules import Policy
from forethought.text.display import did_you_mean


def read(folder, content, name="file.yaml", **options):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_document(path, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", "\ufeffa: [1, é]\r\nb: |\r\n  x\r\n  y\r\n"),
        ("a.yml", '---\na:\n- 1\n- é\nb: "x\\ny\\n"\n---\n'),
        ("a.json", '\ufeff{\r\n\t"a": [1, "é"],\r\n\t"b": "x\\ny\\n"\r\n}'),
        ("json.yaml", '{\n\t"a": [1, "é"],\n\t"b": "x\\ny\\n"\n}'),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name, content):
    assert read(tmp_path, content, name) == {"a": [1, "é"], "b": "x\ny\n"}


@pytest.mark.parametrize(
    "word", ["no", "yes", "on", "off", "007", "12:30", "2024-01-02", "1_000", ".nan", "1e999", "="]
)
def test_words_that_old_yaml_converts_stay_text(tmp_path, word):
    assert read(tmp_path, f"{word}: {word}") == {word: word}


def test_numbers_booleans_and_null_are_typed_unless_quoted(tmp_path):
    values = read(tmp_path, "[0, -3, 1.5, 1e3, true, False, null, ~, '1', !!str 2]")
    assert json.dumps(values) == '[0, -3, 1.5, 1000.0, true, false, null, null, "1", "2"]'


def test_aliases_and_merges_give_separate_copies(tmp_path):
    document = read(tmp_path, "a: &base {x: [1], y: 2}\nb: {y: 3, <<: *base}\n")
    assert document["b"] == {"x": [1], "y": 3}
    assert document["b"]["x"] is not document["a"]["x"]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 20))
ALIAS_CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 40))
FAULTS = [
    ("a.yaml", "a: 1\nb: 2\na: 3", 'line 3: the key "a" is repeated'),
    ("a.json", '{"a": 1, "a": 2}', 'the key "a" is repeated'),
    ("a.yaml", "a: 1\nb: c: d", "line 2"),
    ("a.yaml", "a:\n\tb: 1", "not tabs"),
    ("a.json", '{\n"a": 1,\n"b" 2}', "line 3"),
    ("a.yaml", "```yaml\na: 1\n```", "Remove the ```"),
    ("a.yaml", "a:\u00a01\nb: 2", "no-break space"),
    ("a.json", "[NaN]", "NaN is not valid"),
    ("a.json", "9" * 5000, "too many digits"),
    ("a.yaml", "a: 1".encode("utf-32"), "save it as UTF-8"),
    ("a.yaml", "a: \x01", "control characters"),
    ("a.yaml", "[" * 500_000, "32 levels"),
    ("a.json", "[" * 500_000, "32 levels"),
    ("a.json", "[" * 33 + "]" * 33, "32 levels"),
    ("a.yaml", ALIAS_CHAIN, "32 levels"),
    ("a.yaml", BOMB, "aliases expand"),
    ("a.yaml", "a: &a [*a]", "names no earlier value"),
    ("a.yaml", "a: !!python/name:os.getcwd ''", "is not supported"),
    ("a.yaml", "a: {{ name }}", "a key must be text"),
    ("a.yaml", "a: 1\n---\nb: 2", "second document"),
    ("a.yaml", "#" * 2_000_001, "2,000,000 bytes"),
]


@pytest.mark.parametrize(("name", "content", "cause"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_faulty_file_is_refused_with_its_name_and_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, content, name)
    assert name in str(refusal.value)
    assert cause in str(refusal.value)


@pytest.mark.parametrize("name", ["a.yaml", "a.json"])
def test_nesting_up_to_the_limit_is_read(tmp_path, name):
    text = "[" * 32 + "]" * 32
    assert read(tmp_path, text, name) == json.loads(text)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.yaml does not exist"):
        read_document(tmp_path / "gone.yaml")
    with pytest.raises(InputError, match="cannot be read"):
        read_document(tmp_path)


WORDS = st.text("ab :#-\n'\"é{[", max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner)
)


@given(VALUES)
def test_what_pyyaml_writes_is_read_back(value):
    assert parse_yaml(yaml.safe_dump(value), "x", 32, 10**6) == value


@given(st.text("a1 :-\n\t[]{},&*!|>'\"?<%", max_size=30))
def test_any_text_gives_plain_values_or_an_input_error(text):
    try:
        value = parse_yaml(text, "x.yaml", 32, 1000)
    except InputError as error:
        assert "x.yaml" in str(error)
    else:
        assert json.loads(json.dumps(value)) == value


def problems(model, values):
    with pytest.raises(ValidationError) as failure:
        model.model_validate(values)
    return describe_errors(failure.value, model)


def test_each_problem_is_one_sentence_with_its_path():
    step = {"id": "a", "retrys": 1, "for_each": 3, "fallback": {"tool": "x", "arg": {}}}
    assert problems(Plan, {"steps": [step]}) == [
        "steps[0].tool: is required.",
        "steps[0].for_each: should be text, or should be a list.",
        'steps[0].fallback.arg: unknown field. Did you mean "args"?',
        'steps[0].retrys: unknown field. Did you mean "retries"?',
    ]


@pytest.mark.parametrize(
    ("policy", "problem"),
    [
        ({"text": [{"name": "x", "pattern": "(", "action": "mask"}]}, "text[0].pattern: is not a valid regular"),
        ({"rules": [{"action": "permit"}]}, "rules[0].action: should be 'allow', 'ask' or 'deny'."),
        ({"rules": [{"action": "deny", "tool": "a, b"}]}, "rules[0].tool: should be a name"),
        ({"rules": [{"action": "deny", "untrusted": ["x"]}]}, "rules[0]: `untrusted` belongs to an allow rule"),
    ],
)
def test_a_rule_that_could_never_work_is_a_problem(policy, problem):
    assert problems(Policy, policy)[0].startswith(problem)


def test_a_suggestion_is_made_only_for_a_near_word():
    assert did_you_mean("Count", ["counts", "notes"]) == ' Did you mean "counts"?'
    assert did_you_mean("zebra", ["counts", "notes"]) == ""
