import pytest
from network import NetworkedCluster


def pytest_addoption(parser):
    parser.addoption("--soak", type=float, metavar="MINUTES", help="run jobs under random kills")


@pytest.fixture
def cluster(processes, tmp_path):
    cluster = NetworkedCluster(processes, tmp_path)
    yield cluster
    cluster.stop()
    processes.assert_none_left("vonk")
    processes.assert_none_left("python")
