import pytest

from forethought.tools.misfits import UncheckableSchema, misfit


@pytest.mark.parametrize(
    ("pattern", "fitting"),
    [("^/users/{id}$", "/users/{id}"), ("^x{d}$", "x{d}"), (r"^\{a{2}b{1,}\}$", "{aab}"), (r"^\p{Lu}$", "É")],
)
def test_a_brace_is_a_count_only_where_it_holds_one(pattern, fitting):
    assert misfit(fitting, {"pattern": pattern}) == ""
    assert "does not match" in misfit("x", {"pattern": pattern})


@pytest.mark.parametrize(("pattern", "told"), [("^(a|a)*$", "takes over"), ("(", "cannot be read")])
def test_a_pattern_that_cannot_be_matched_is_named_also_behind_a_reference(pattern, told, monkeypatch):
    monkeypatch.setattr("forethought.tools.misfits.PATTERN_SECONDS", 0.01)
    fields = {"code": {"pattern": pattern}, "child": {"$ref": "#"}}
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "properties": fields}
    with pytest.raises(UncheckableSchema, match=told):
        misfit({"child": {"code": "a" * 80 + "!"}}, schema)
