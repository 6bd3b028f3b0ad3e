import os

import pytest

pytest.register_assert_rewrite("support")

from support import TAG_VARIABLE  # noqa: E402
from support.processes import Processes  # noqa: E402

# The tests must not depend on the developer's own Spark set-up.
for name in list(os.environ):
    if name.startswith(("SPARK_", "PYSPARK_")) or name in ("MASTER", "DEPLOY_MODE"):
        del os.environ[name]
# Unbuffered, `print` writes word by word, and a line of the log can land between two of them.
os.environ.pop("PYTHONUNBUFFERED", None)


@pytest.fixture
def processes(tmp_path_factory, monkeypatch):
    """Tracks every process that the test starts, by any means, and ends them afterwards."""
    with Processes(tmp_path_factory.mktemp("logs")) as tracked:
        monkeypatch.setenv(TAG_VARIABLE, tracked.tag)
        yield tracked
