import os

import pytest

pytest.register_assert_rewrite("scenarios")


def pytest_runtest_setup():
    if not os.environ.get("VONK_SANDBOX"):
        pytest.exit("these tests start system services; run them with ./dev test-clusters NAME")
