"""The standalone daemons, cluster deploy mode, REST and recovery. Most drivers here are scripts."""

import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import sys
import tarfile
import time

import pytest

from support import ROOT, free_port, wait_for
from support.standalone import Cluster, fetch, settings

WAIT = "--conf=spark.standalone.submit.waitAppCompletion=true"
SLEEPER = "#!/bin/sh\necho started\nexec sleep 600\n"
UNTIL_GO = '#!/bin/sh\necho started\nuntil [ -e "$1" ]; do sleep 0.02; done\n'


@pytest.fixture
def cluster(processes, tmp_path):
    cluster = Cluster(processes, tmp_path)
    yield cluster
    cluster.stop()


@pytest.fixture
def running(cluster):
    cluster.start_master()
    cluster.start_worker()
    return cluster


def on_disk(cluster):
    folder = cluster.folder / "state"
    return {"spark.deploy.recoveryMode": "FILESYSTEM", "spark.deploy.recoveryDirectory": folder}


def start_script(cluster, source, *options, **arguments):
    driver = cluster.submit_driver(cluster.program(source, "job.sh"), *options, **arguments)
    wait_for(lambda: "started" in cluster.log(driver), f"the start of {driver}")
    return driver


def run_driver(cluster, program, *options, arguments=(), **how):
    options = [f"--master={cluster.url}", "--deploy-mode=cluster", WAIT, *options]
    done = cluster.vonk("submit", *options, program, *arguments, **how)
    found = re.search(r"driver-\d{14}-\d{4}", done.stdout)
    return done, found and found[0]


def rest_request(program, **more):
    return {
        "action": "CreateSubmissionRequest",
        "clientSparkVersion": "4.1.2",
        "appResource": str(program),
        "mainClass": "",
        "sparkProperties": {"spark.app.name": "by <REST>"},
        **more,
    }


def test_mst_2_one_machine_needs_no_configuration(cluster):
    unset = dict.fromkeys(["VONK_KEY_FILE", "XDG_CONFIG_HOME", "XDG_STATE_HOME"])
    cluster.env = {"HOME": cluster.folder, **unset}
    url = f"spark://localhost:{(port := free_port())}"
    worker = cluster.start("worker", "--webui-port=0", url)  # Before its master.
    master = cluster.start_master(port=port)
    worker.wait_for_output("registered")
    assert (cluster.folder / ".config/vonk/cluster.key").stat().st_mode & 0o777 == 0o600
    assert (cluster.folder / ".local/state/vonk/work").is_dir()
    state = json.loads(fetch(f"{master.page}/json/")[1])
    assert (state["status"], state["aliveworkers"]) == ("ALIVE", 1)
    assert json.loads(fetch(f"{master.page}/json/status")[1]) == {"status": "ALIVE"}
    assert re.fullmatch(r"worker-\d{14}-127\.0\.0\.1-\d+", state["workers"][0]["id"])
    assert state["workers"][0]["id"] in cluster.vonk("status", url).stdout
    usage = cluster.vonk("master", "--help").stdout
    assert all(f"Default: {port}" in usage for port in (7077, 8080, 6066))
    worker.terminate()
    assert worker.wait(60) == 0


def test_a_wrong_key_is_refused_and_one_step_mends_it(running):
    other = {"VONK_KEY_FILE": running.folder / "other" / "key"}
    for command in ["status"], ["worker", f"--work-dir={running.folder / 'w'}"]:
        done = running.vonk(*command, running.url, env=other, check=False)
        assert done.returncode == 1
        assert "different keys" in done.stderr and "vonk key --import" in done.stderr
    running.master.wait_for_output("wrong key")
    key = running.vonk("key").stdout
    running.vonk("key", "--import", input=key, env=other)
    assert "ALIVE" in running.vonk("status", running.url, env=other).stdout
    assert key.strip() not in running.master.output() + running.workers[0].output()


def test_names_cannot_command_the_terminal(running):
    run_driver(running, running.program("#!/bin/sh\n", "job.sh"), "--name=\x1b[2J\u009b\u202eé")
    text = running.vonk("status", running.url).stdout
    assert text.replace("\n", "").isprintable() and "\\x1b[2J" in text and "é" in text


def test_rubbish_on_any_port_leaves_the_daemons_serving(running):
    ports = [running.master.port, running.state()["workers"][0]["port"]]
    for port in ports:
        for rubbish in b"GET / HTTP/1.1\r\n\r\n", b"\xff" * 4096, b"\x16\x03\x01\xff\xff":
            with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
                client.sendall(rubbish)
                try:
                    while client.recv(4096):
                        pass
                except ConnectionResetError:
                    pass
    assert run_driver(running, running.program("#!/bin/sh\n", "job.sh"))[0].returncode == 0


def test_mst_4_a_frozen_worker_is_given_up_and_comes_back(cluster):
    cluster.start_master({"spark.worker.timeout": "1s"})
    worker = cluster.start_worker()
    worker.send_signal(signal.SIGSTOP)
    wait_for(lambda: cluster.worker_state(worker) == "DEAD")
    worker.send_signal(signal.SIGCONT)
    wait_for(lambda: cluster.worker_state(worker) == "ALIVE")


def test_drv_1_drv_2_sub_2_a_driver_takes_its_files_along(running):
    sources = running.folder / "sources"
    (sources / "tree/deep").mkdir(parents=True)
    (sources / "tree/deep/leaf").write_text("leaf")
    (sources / "empty").touch()
    (sources / "big").write_bytes(big := os.urandom(1_500_000))
    program = running.program(
        '#!/bin/sh\nprintf "%s\\n" "$@" "$SPARK_USER" "$SPARK_FLAVOUR"; echo oops >&2\n', "job.sh"
    )
    files = ",".join(str(sources / name) for name in ("tree", "empty", "big"))
    done, driver = run_driver(
        running,
        program,
        f"--files={files}",
        "--proxy-user=alice",
        "--driver-cores=2",
        "--conf=spark.my.password=hunter2",
        arguments=["a b", "--conf", "$(x)", "{{USER_JAR}}", "{{WORKER_URL}}"],
        env={"SPARK_FLAVOUR": "plain"},
    )
    assert f"State of {driver} is FINISHED" in done.stdout
    folder = running.workers[0].folder / driver
    port = running.state()["workers"][0]["port"]
    assert running.log(driver).splitlines() == [
        *["a b", "--conf", "$(x)", str(folder / "job.sh"), f"spark://Worker@127.0.0.1:{port}"],
        *["alice", "plain"],
    ]
    assert (folder / "stderr").read_text() == running.log(driver, "stderr") == "oops\n"
    assert (folder / "big").read_bytes() == big
    assert (folder / "tree/deep/leaf").read_text() == "leaf"
    assert (folder / "empty").read_bytes() == b""
    assert running.driver(driver)["cores"] == 2
    assert "hunter2" not in json.dumps(running.state()) + running.master.output()
    assert running.call(f"{running.workers[0].page}/log/?driverId=..&logType=stdout")[0] == 400


def test_a_driver_finds_its_files_and_its_python_in_its_folder(running):
    folder = running.folder
    (folder / "python").write_text(f'#!/bin/sh\nPACKED=yes exec "{sys.executable}" "$@"\n')
    (folder / "python").chmod(0o755)
    with tarfile.open(folder / "env.tar.gz", "w:gz") as archive:
        archive.add(folder / "python", "bin/python")
    for name in "sent", "shared":
        (folder / name).write_text(name)
    source = """
        import os
        print(os.environ["PACKED"], open("renamed").read(), open("shared").read())
        if not os.path.exists("again"):
            raise SystemExit(open("again", "w").write("x"))
    """
    options = [f"--files=sent#renamed,local:{folder}/shared", "--archives=env.tar.gz#env"]
    options += ["--supervise", "--conf=spark.pyspark.python=./env/bin/python"]
    _, driver = run_driver(running, running.program(source, "job.py"), *options)
    assert running.log(driver) == "yes sent shared\n" * 2
    assert "WARN" not in running.log(driver, "stderr")


def test_files_that_cannot_share_a_folder_are_refused(running):
    for name in "a/data", "b/data", "stdout":
        (running.folder / name).parent.mkdir(exist_ok=True)
        (running.folder / name).touch()
    program = running.program(SLEEPER, "job.sh")
    for files, reason in ("a/data,b/data", "same name"), ("stdout", "driver's log"):
        done, driver = run_driver(running, program, f"--files={files}", check=False)
        assert (done.returncode, driver) == (1, None) and reason in done.stderr


def test_drv_3_failure_and_error_say_why(running):
    program = running.program("#!/bin/sh\necho out of cheese >&2; exit 3\n", "job.sh")
    done, driver = run_driver(running, program, check=False)
    assert done.returncode == 1 and running.driver(driver)["state"] == "FAILED"
    assert "exited with code 3 on 127.0.0.1: out of cheese" in done.stderr
    done, driver = run_driver(running, "local:/no/such/program", check=False)
    assert running.driver(driver)["state"] == "ERROR" and "/no/such/program" in done.stderr


def test_drv_4_a_supervised_driver_restarts_under_its_id(running):
    source = "#!/bin/sh\necho started; [ -e again ] || { touch again; exit 1; }\n"
    _, driver = run_driver(running, running.program(source, "job.sh"), "--supervise")
    assert running.log(driver) == "started\n" * 2

    driver = start_script(running, "#!/bin/sh\necho started; exit 1\n", "--supervise")
    running.workers[0].wait_for_output(f"restarting {driver} in 2")
    running.vonk("submit", "--master", running.url, "--kill", driver)
    assert running.wait_for_end(driver)["state"] == "KILLED"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_drv_2_drv_5_drivers_end_with_their_worker(running, processes, how):
    supervised = start_script(running, SLEEPER, "--supervise")
    plain = start_script(running, SLEEPER)
    running.workers[0].send_signal(how)
    running.workers[0].wait(60)
    processes.assert_none_left("sleep 600")
    assert running.wait_for_end(plain)["state"] == "ERROR"
    old = running.wait_for_end(supervised)
    assert old["state"] == "RELAUNCHING"
    running.start_worker()
    wait_for(lambda: "started" in running.log(old["relaunchedas"]))


@pytest.mark.parametrize("port", ["rpc", "rest"])
def test_drv_6_sub_1_kill_and_status(cluster, processes, port):
    cluster.start_master()
    worker = cluster.start_worker(conf={"spark.worker.driverTerminateTimeout": "100ms"})
    url = cluster.url if port == "rpc" else cluster.master.rest.replace("http", "spark")
    driver = start_script(cluster, "#!/bin/sh\ntrap '' TERM\necho started\nsleep 600\n")
    status = cluster.vonk("submit", "--master", url, "--status", driver).stdout
    assert "RUNNING" in status and worker.id in status
    cluster.vonk("submit", "--master", url, "--kill", driver)
    assert cluster.wait_for_end(driver)["state"] == "KILLED"
    processes.assert_none_left("sleep 600")
    for action, target in ("--kill", driver), ("--kill", "driver-0"), ("--status", "driver-0"):
        done = cluster.vonk("submit", "--master", url, action, target, check=False)
        assert done.returncode == 1 and target in done.stderr


def test_sub_5_rest_is_used_only_when_the_submitter_asks(running):
    program = running.program("#!/bin/sh\necho $SPARK_USER\n", "job.sh")
    rest = ["--conf=spark.master.rest.enabled=true", "--proxy-user=bob"]
    assert running.log(run_driver(running, program, *rest)[1]) == "bob\n"  # Falls back to RPC.
    running.url = running.master.rest.replace("http", "spark")
    assert "REST port" in run_driver(running, program, check=False)[0].stderr
    assert running.log(run_driver(running, program, *rest)[1]) == "bob\n"


def test_mst_6_a_driver_that_can_never_fit_says_so_at_once(running):
    program = running.program(SLEEPER, "job.sh")
    options = [f"--master={running.url}", "--deploy-mode=cluster", "--driver-memory=1t"]
    done = running.vonk("submit", *options, program)
    assert "no worker can ever satisfy" in done.stderr and "SUBMITTED" in done.stdout
    assert "waits: the driver needs 1 core, 1" in running.vonk("status", running.url).stdout


def test_rest_1_rest_2_the_routes(running):
    program = running.program('#!/bin/sh\necho "$1$A"\nexec sleep 600\n', "job.sh")
    body = rest_request(f"file:{program}", appArgs=["x"], environmentVariables={"A": "y"}, odd=1)
    status, made = running.rest("POST", "create", body)
    driver = made["submissionId"]
    assert (status, made) == (
        200,
        {
            "action": "CreateSubmissionResponse",
            "serverSparkVersion": "4.1.2",
            "success": True,
            "message": f"Driver successfully submitted as {driver}",
            "submissionId": driver,
            "unknownFields": ["odd"],
        },
    )
    wait_for(lambda: running.log(driver) == "xy\n")
    seen = running.rest("GET", f"status/{driver}")[1]
    assert (seen["action"], seen["driverState"]) == ("SubmissionStatusResponse", "RUNNING")
    assert seen["workerId"].endswith(seen["workerHostPort"].replace(":", "-"))

    others = [running.rest("POST", "create", body)[1]["submissionId"] for _ in range(2)]
    for method, route, action in [
        ("POST", f"kill/{driver}", "KillSubmissionResponse"),
        ("POST", "killall", "KillAllSubmissionResponse"),
        ("GET", "readyz", "ReadyzResponse"),
    ]:
        status, answer = running.rest(method, route)
        assert (status, answer["action"], answer["success"]) == (200, action, True)
    assert {running.wait_for_end(each)["state"] for each in [driver, *others]} == {"KILLED"}
    assert running.rest("POST", "clear")[1]["action"] == "ClearResponse"
    assert running.state()["completeddrivers"] == []


def test_rest_3_bad_requests(cluster):
    master = cluster.start_master()
    good = rest_request("/job.py")
    bodies = [b"{", b"", b"[" * 100_000, [], {**good, "appArgs": "x"}, {**good, "action": "No"}]
    bodies += [{k: v for k, v in good.items() if k != missing} for missing in good]
    bodies += [{**good, "sparkProperties": {"spark.driver.cores": "-1"}}]
    requests = [("POST", "create", body) for body in bodies]
    requests += [("GET", "status/"), ("POST", "kill"), ("GET", "nothing"), ("GET", "/")]
    for request in requests:
        status, answer = cluster.rest(*request)
        assert (status, answer["action"]) == (400, "ErrorResponse") and answer["message"], request
    for request in ("GET", "status/driver-0"), ("POST", "kill/driver-0"):
        status, answer = cluster.rest(*request)
        assert (status, answer["success"], answer["submissionId"]) == (200, False, "driver-0")
    status, answer = cluster.rest("GET", "/v2/submissions/readyz")
    assert (status, answer["highestProtocolVersion"]) == (468, "v1")

    create = f"{master.rest}/v1/submissions/create"
    for headers in {}, {"Authorization": "Bearer " + cluster.vonk("key").stdout.strip()}:
        assert fetch(create, "POST", json.dumps(good).encode(), headers)[0] == 401
    assert fetch(f"{master.page}/json/", headers={"Host": "example.org"})[0] == 403
    assert cluster.state()["activedrivers"] == []


def test_rec_1_rec_2_nothing_acknowledged_is_lost_with_the_master(cluster):
    cluster.start_master(on_disk(cluster))
    worker = cluster.start_worker()
    go, go_sooner = cluster.folder / "go", cluster.folder / "go-sooner"
    runs_on = start_script(cluster, UNTIL_GO, arguments=[go])
    ends_unseen = start_script(cluster, UNTIL_GO, "--supervise", arguments=[go_sooner])
    queued = cluster.submit_driver(cluster.folder / "job.sh", "--driver-cores=2", arguments=[go])
    (cluster.folder / "job.sh").unlink()

    cluster.master.kill()
    go_sooner.touch()
    worker.wait_for_output(f"{ends_unseen} is FINISHED")
    cluster.restart_master()
    wait_for(lambda: cluster.state()["status"] == "ALIVE")
    drivers = runs_on, ends_unseen, queued
    assert [cluster.driver(d)["state"] for d in drivers] == ["RUNNING", "FINISHED", "SUBMITTED"]
    go.touch()
    for driver in drivers:
        assert cluster.wait_for_end(driver)["state"] == "FINISHED"
        assert cluster.log(driver) == "started\n"
    assert (cluster.folder / "state/master.db").stat().st_mode & 0o777 == 0o600


def test_rec_2_rec_4_workers_find_a_master_at_another_address(cluster):
    first = cluster.start_master(on_disk(cluster))
    cluster.url = f"spark://127.0.0.1:{free_port()},{first.url.removeprefix('spark://')}"
    worker = cluster.start_worker()
    second = cluster.start("master", "--port=0", *settings(on_disk(cluster)))
    assert second.wait(60) == 1 and "another master uses it" in second.output()
    first.kill()
    first.wait()
    cluster.start_master(on_disk(cluster))
    wait_for(lambda: cluster.worker_state(worker) == "ALIVE")


def test_rec_3_a_state_file_of_version_1_still_opens(cluster):
    (cluster.folder / "state").mkdir()
    shutil.copy(ROOT / "tests/fixtures/formats/master-v1.db", cluster.folder / "state/master.db")
    cluster.start_master({**on_disk(cluster), "spark.deploy.recoveryTimeout": "1ms"})
    wait_for(lambda: cluster.state()["status"] == "ALIVE")
    [driver] = cluster.state()["activedrivers"]
    cluster.start_worker()
    assert cluster.wait_for_end(driver["id"])["state"] == "FINISHED"
    assert cluster.log(driver["id"]) == "from version 1\n"


@pytest.mark.parametrize("damage", ["empty", "text", "cut", "record", "newer"])
def test_a_damaged_state_file_is_reported_and_kept(cluster, damage):
    path = cluster.folder / "state/master.db"
    path.parent.mkdir()
    good = (ROOT / "tests/fixtures/formats/master-v1.db").read_bytes()
    changed = {"empty": b"", "text": b"hello\n" * 999, "cut": good[: len(good) // 2]}
    path.write_bytes(changed.get(damage, good.replace(b"job.sh", b"jab.sh")))
    if damage == "newer":
        with sqlite3.connect(path) as database:
            database.execute("PRAGMA user_version = 2")
        database.close()
    before = path.read_bytes()
    ports = ["--port=0", "--webui-port=0", "--rest-port=0"]
    done = cluster.vonk("master", *ports, *settings(on_disk(cluster)), check=False)
    assert done.returncode == 1 and str(path) in done.stderr
    assert ("version 2" if damage == "newer" else "is damaged") in done.stderr
    assert path.read_bytes() == before


def test_old_work_folders_are_removed(cluster):
    cluster.start_master()
    sweeps = {"spark.worker.cleanup.interval": "20ms", "spark.worker.cleanup.appDataTtl": "1h"}
    work = cluster.start_worker(conf=sweeps).folder
    active = work / start_script(cluster, SLEEPER)
    recent, foreign = work / "app-20200101000000-0000", work / "app-notes"
    old = work / "app-20200101000000-0001"
    for folder in recent, foreign, old / "0":
        folder.mkdir(parents=True)
    for folder in active, foreign, old:
        os.utime(folder, (time.time() - 7200,) * 2)
    wait_for(lambda: not old.exists())
    assert active.exists() and recent.exists() and foreign.exists()


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (["worker", "--cores=0", "spark://127.0.0.1:1"], "--cores"),
        (["worker", "--memory=lots", "spark://127.0.0.1:1"], "--memory"),
        (["worker", "http://127.0.0.1:1"], "spark://HOST:PORT"),
        (["master", "--port=70000"], "--port"),
        (["master", "--port=0", "--conf=spark.deploy.recoveryMode=filesystem"], "Directory"),
        (
            [
                "master",
                "--port=0",
                "--conf=spark.deploy.recoveryMode=filesystem",
                "--conf=spark.deploy.recoveryDirectory=hdfs:///state",
            ],
            "a local or mounted folder",
        ),
        (["master", "--port=0", "--conf=spark.deploy.recoveryMode=ZOOKEEPER"], "zookeeper.url"),
    ],
)
def test_bad_options_are_named(cluster, command, reason):
    done = cluster.vonk(*command, check=False)
    assert done.returncode != 0 and reason in done.stderr
