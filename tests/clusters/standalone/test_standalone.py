"""Faults in mid-job, on three machines whose shuffles have to cross TLS."""

import os
import re
import signal

from scenarios import ANSWER, AWAIT_EXECUTORS, PROGRAMS

from support import ROOT, run, wait_for
from support.standalone import fetch, settings

SHUFFLE = PROGRAMS / "shuffle.py"
# Every worker has an executor before the first task, and so holds map output.
SPREAD = ["--total-executor-cores=3", *AWAIT_EXECUTORS]


def start_three(cluster, conf=None):
    if not cluster.master:
        cluster.start_master(conf)
    return [cluster.start_worker() for _ in range(3)]


def wait_until_reducing(cluster):
    wait_for((cluster.folder / "reducing").exists, "the reducers", 120)


def start_job(cluster, *options):
    job = cluster.start_app(SHUFFLE, *SPREAD, *options, arguments=[cluster.folder])
    wait_until_reducing(cluster)
    return job


def let_it_finish(cluster):
    (cluster.folder / "reduce").touch()


def assert_answers(job):
    assert job.wait(120) == 0 and ANSWER in job.output()


def assert_driver_answers(cluster, driver):
    assert cluster.wait_for_end(driver)["state"] == "FINISHED"
    assert cluster.log(driver) == ANSWER + "\n"


def executor_pids(cluster):
    return {e["pid"] for worker in cluster.workers for e in cluster.children(worker, "executors")}


def test_shuffles_cross_the_network(cluster):
    workers = start_three(cluster)
    # How much crosses depends on where the tasks happen to run, so each record says where it began.
    program = cluster.program("""
        import os, random
        from pyspark import SparkContext

        machine = lambda: os.readlink("/proc/self/ns/net")
        noise = lambda n: random.Random(n).randbytes(10_000)
        numbers = SparkContext().parallelize(range(1200), 6)
        records = numbers.map(lambda n: (n, (noise(n), machine())))
        arrived = records.partitionBy(6).filter(lambda r: r[1][0] == noise(r[0]))
        moved = arrived.map(lambda r: r[1][1] != machine()).collect()
        print("whole", len(moved), "moved", sum(moved))
    """)
    job = cluster.start_app(program, *SPREAD)
    assert job.wait(120) == 0
    moved = int(re.search(r"^whole 1200 moved (\d+)$", job.output(), re.MULTILINE)[1])
    assert sum(worker.machine.bytes_sent() for worker in workers) > moved * 10_000 > 0
    assert fetch(f"{workers[0].page}/json/")[0] == 401


def test_a_c_program_runs_in_both_deploy_modes(cluster):
    start_three(cluster)
    flags = cluster.vonk("config", "--cflags", "--libs").stdout.split()
    program = cluster.folder / "wordcount"
    run("cc", "-o", program, ROOT / "examples/c/wordcount.c", *flags)
    # No two counts are equal: the order of a tie depends on the number of partitions.
    text = cluster.program("one two two three three three\n" * 1000, "text")
    expected = run(program, text).stdout
    assert "2000" in expected
    assert cluster.vonk("submit", "--master", cluster.url, program, text).stdout == expected
    driver = cluster.submit_driver(program, "--files=text", arguments=[text])
    program.unlink()
    assert cluster.wait_for_end(driver)["state"] == "FINISHED"
    assert cluster.log(driver) == expected


def test_a_killed_worker(cluster):
    victim, *_ = start_three(cluster)
    job = start_job(cluster)
    victim.kill()
    wait_for(lambda: cluster.worker_state(victim) == "DEAD")
    let_it_finish(cluster)
    assert_answers(job)


def test_a_worker_that_is_cut_off_and_healed(cluster):
    victim, *_ = start_three(cluster, {"spark.worker.timeout": "8s"})
    job = start_job(cluster, "--conf=spark.network.timeout=20s")
    victim.machine.cut_off()
    let_it_finish(cluster)
    wait_for(lambda: cluster.worker_state(victim) == "DEAD")
    victim.machine.heal()
    assert_answers(job)
    wait_for(lambda: cluster.worker_state(victim) == "ALIVE")
    wait_for(lambda: not executor_pids(cluster))


def test_trap_18_a_cut_off_driver_is_relaunched_and_its_old_self_killed(cluster):
    start_three(cluster, {"spark.worker.timeout": "8s"})
    old = cluster.submit_driver(SHUFFLE, "--supervise", *SPREAD, arguments=[cluster.folder])
    wait_until_reducing(cluster)
    victim = cluster.worker_of(old)
    victim.machine.cut_off()
    new = cluster.wait_for_end(old)["relaunchedas"]
    victim.machine.heal()
    victim.wait_for_output(f"{old} is KILLED")
    let_it_finish(cluster)
    assert_driver_answers(cluster, new)
    assert cluster.driver(old)["state"] == "RELAUNCHING"


def test_a_killed_supervised_driver(cluster):
    start_three(cluster)
    driver = cluster.submit_driver(SHUFFLE, "--supervise", *SPREAD, arguments=[cluster.folder])
    wait_until_reducing(cluster)
    os.kill(cluster.children(cluster.worker_of(driver), "drivers")[0]["pid"], signal.SIGKILL)
    let_it_finish(cluster)
    assert_driver_answers(cluster, driver)
    wait_for(lambda: len(cluster.state()["completedapps"]) == 2)


def test_a_killed_master(cluster):
    start_three(cluster, cluster.recovery_on_disk())
    job = start_job(cluster)
    before = executor_pids(cluster)
    queued = cluster.submit_driver(SHUFFLE, "--driver-cores=2", arguments=[cluster.folder])
    cluster.restart_master()
    wait_for(lambda: cluster.state()["status"] == "ALIVE")
    assert executor_pids(cluster) == before and cluster.state()["coresused"] == 3

    cluster.master.kill()  # The job ends with no master at all.
    let_it_finish(cluster)
    assert_answers(job)
    cluster.master.conf["spark.deploy.recoveryTimeout"] = "3s"
    cluster.restart_master()
    assert_driver_answers(cluster, queued)


def test_rec_1_rec_4_failover_through_zookeeper(cluster):
    zookeeper, conf = cluster.start_zookeeper()
    first = cluster.start_master(conf)
    first.wait_for_output("is ALIVE", 120)
    standbys = [cluster.start_master(conf) for _ in range(2)]
    assert cluster.state()["status"] == "STANDBY" and cluster.rest("GET", "readyz")[0] == 503
    assert cluster.rest("POST", "killall")[1]["success"] is False
    cluster.url = "spark://" + ",".join(f"{cluster.host}:{m.port}" for m in [*standbys, first])
    start_three(cluster)

    job = start_job(cluster)
    before = executor_pids(cluster)
    (cluster.folder / "ballast").write_bytes(ballast := os.urandom(3 << 20))
    options = ["--driver-cores=2", "--files=ballast"]
    queued = cluster.submit_driver(SHUFFLE, *options, arguments=[cluster.folder])

    def next_leader():
        return wait_for(lambda: [m for m in standbys if cluster.state(m)["status"] == "ALIVE"])[0]

    first.kill()
    standbys.remove(second := next_leader())
    second.send_signal(signal.SIGSTOP)  # It misses its session's end, and must not act afterwards.
    cluster.master = standbys[0]
    next_leader()
    second.send_signal(signal.SIGCONT)
    assert second.wait(60) == 1 and "lead" in second.output()
    assert executor_pids(cluster) == before

    let_it_finish(cluster)
    assert_answers(job)
    assert_driver_answers(cluster, queued)
    assert (cluster.worker_of(queued).folder / queued / "ballast").read_bytes() == ballast

    other_key = {"VONK_KEY_FILE": cluster.folder / "other.key"}
    stranger = cluster.start("master", "--port=0", *settings(conf), env=other_key)
    assert stranger.wait(60) == 1 and "another key" in stranger.output()
    zookeeper.kill()
    assert cluster.master.wait(60) == 1
