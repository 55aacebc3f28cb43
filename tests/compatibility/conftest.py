import pytest

pytest.register_assert_rewrite("tests.compatibility.scenario", "tests.compatibility.versions")
