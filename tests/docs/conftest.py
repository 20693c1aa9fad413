import pytest

pytest.register_assert_rewrite("tests.docs.commands", "tests.docs.scenes", "tests.docs.section")
