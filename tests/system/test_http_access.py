"""Who may read the servers' pages, and what those show of secrets."""

import os
import pwd
import re

import pytest

from support import VONK, run, wait_for, write_program
from support.eventlogs import serve_history, simple_log
from support.standalone import Cluster, fetch

OTHER = pwd.getpwnam("nobody")
needs_another_user = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")

IDLES = """
import time
from pyspark import SparkContext

with SparkContext(appName="Idles") as sc:
    sc.range(1).count()
    print(sc.uiWebUrl, sc.applicationId, "is ready", flush=True)
    time.sleep(600)
"""


def start_driver(processes, folder, *settings):
    options = [f"--conf={setting}" for setting in ("spark.ui.port=0", *settings)]
    program = write_program(folder, IDLES)
    driver = processes.start(VONK, "submit", "--master=local[1]", *options, program, cwd=folder)
    return re.search(r"(http://\S+) (\S+) is ready", driver.wait_for_output("is ready")).groups()


def status_for_another_user(url, *options):
    curl = ["curl", "-q", "-s", "--noproxy", "*", "-o", os.devnull, "-w", "%{http_code}"]
    return int(run(*curl, *options, url, user=OTHER.pw_uid, cwd="/").stdout)


@needs_another_user
def test_another_user_needs_the_token_on_every_server(processes, tmp_path):
    cluster = Cluster(processes, tmp_path)
    master, worker = cluster.start_master(), cluster.start_worker()
    token = f"vonk.ui.token={cluster.token}"
    (tmp_path / "logs").mkdir()
    history = serve_history(processes, tmp_path / "logs", f"--conf={token}")
    driver, _ = start_driver(processes, tmp_path, token)
    for url in (
        f"{master.page}/json/",
        f"{master.rest}/v1/submissions/readyz",
        f"{worker.page}/json/",
        f"{history.url}/api/v1/applications",
        f"{driver}/api/v1/applications",
    ):
        assert fetch(url)[0] == 200
        assert status_for_another_user(url) == 401
        assert status_for_another_user(url, "--user", f"any:{cluster.token}") == 200


@needs_another_user
@pytest.mark.parametrize(
    ("viewers", "status"), [("ann, nobody", 200), (OTHER.pw_uid, 200), ("*", 200), ("ann", 401)]
)
def test_a_setting_names_further_readers(processes, tmp_path, viewers, status):
    url, _ = start_driver(processes, tmp_path, f"spark.ui.view.acls={viewers}")
    assert status_for_another_user(url) == status
    assert status_for_another_user(f"{url}/jobs/job/kill/?id=0", "-X", "POST") == 401


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_the_owner_needs_no_token(processes, tmp_path, host):
    if ":" in host and "lo" not in run("cat", "/proc/net/if_inet6", check=False).stdout:
        pytest.skip("needs IPv6")
    simple_log().save(tmp_path / "app-1")
    assert serve_history(processes, tmp_path, f"--host={host}").get("applications")


def test_secrets_reach_no_page_log_or_terminal(processes, tmp_path):
    secrets = ["spark.executorEnv.API_KEY=hunter2", "spark.db=postgres://ann:hunter2@db/shop"]
    log = ["enabled=true", f"dir={tmp_path}", "compress=false", "rolling.enabled=false"]
    settings = [*secrets, *(f"spark.eventLog.{setting}" for setting in log)]
    url, app = start_driver(processes, tmp_path, *settings)
    [written] = tmp_path.glob("*.inprogress")
    verbose = ["submit", "--verbose", *(f"--conf={secret}" for secret in secrets)]
    for shown in (
        fetch(f"{url}/api/v1/applications/{app}/environment")[1],
        wait_for(lambda: "JobEnd" in (text := written.read_text()) and text),
        run(VONK, *verbose, write_program(tmp_path, "", "empty.py")).stderr,
    ):
        assert "hunter2" not in shown and "postgres://ann:*********(redacted)@db/shop" in shown
