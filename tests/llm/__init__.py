import pytest

pytest.register_assert_rewrite("tests.llm.every_library", "tests.llm.fixtures")
