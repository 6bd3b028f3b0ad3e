"""A real YARN and HDFS: Hadoop's own daemons, with the nodes node1 and localhost, in one JVM."""

import json
import urllib.request

import pytest
from scenarios import Cluster

from support import hadoop

STAGING = f"{hadoop.HOME}/.vonkStaging"
LIVE = "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING"


class Yarn(Cluster):
    wait_setting = "spark.yarn.submit.waitAppCompletion"
    loss_reason = "ended with exit code 137"

    def __init__(self, folder):
        self.folder = folder
        self.options = ["--master=yarn"]

    def ask(self, path, change=None, method="PUT"):
        url = f"http://node1:8088/ws/v1/cluster/{path}"
        request = urllib.request.Request(url, headers={"Content-Type": "application/json"})
        if change is not None:
            request.method, request.data = method, json.dumps(change).encode()
        with urllib.request.urlopen(request) as reply:
            return json.loads(reply.read() or "null")

    def applications(self, states=""):
        """The oldest first."""
        found = (self.ask(f"apps?states={states}")["apps"] or {}).get("app", [])
        return sorted(found, key=lambda application: application["id"])

    def kill_application(self, application):
        self.ask(f"apps/{application['id']}/state", {"state": "KILLED"})

    def evict(self):
        for application in self.applications(LIVE):
            self.kill_application(application)
        for name in hadoop.names_in(STAGING):
            hadoop.webhdfs("DELETE", f"{STAGING}/{name}", "DELETE", recursive="true")

    def leftovers(self):
        return self.applications(LIVE) + hadoop.names_in(STAGING)


@pytest.fixture(scope="module")
def hadoop_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("hadoop")
    with hadoop.cluster(home, "yarn") as conf, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HADOOP_HOME", str(home))
        patch.setenv("HADOOP_CONF_DIR", str(conf))
        hadoop.webhdfs("PUT", STAGING, "MKDIRS")
        yield home


@pytest.fixture
def cluster(hadoop_home, tmp_path):
    yarn = Yarn(tmp_path)
    yield yarn
    yarn.clear()
