import pytest

from support.application import Application


@pytest.fixture
def app(tmp_path, processes):
    """Starts a context in this process. Once it has stopped, nothing of it may be left."""
    application = Application(tmp_path)
    yield application
    application.stop()
    processes.assert_none_left()
    assert application.files("*") == []
