"""`vonk simulate` on logs that are simple enough to work out by hand."""

import json

import pytest

from support import vonk
from support.eventlogs import EPOCH, Log, record, repaired_log
from support.whatif import dynamic_log, uneven_log, waves

FAIR = "--conf=spark.scheduler.mode=FAIR"
FAILURE = {"Reason": "ExceptionFailure", "Class Name": "KeyError"}


def events(log, kind):
    return [event for event in log.events if event["Event"] == f"SparkListener{kind}"]


def set_locality(log, stage_id, locality_of):
    for event in events(log, "TaskStart") + events(log, "TaskEnd"):
        if event["Stage ID"] == stage_id:
            event["Task Info"]["Locality"] = locality_of(event["Task Info"])


def in_pools(log, *pools):
    for event, pool in zip(events(log, "JobStart"), pools):
        event["Properties"] = {"spark.scheduler.pool": pool}
    return log


def eight_seconds(**options):
    """Eight tasks of a second each, on two slots."""
    return Log(**options).job(0, waves(0, 1000, [1000] * 8))


@pytest.fixture
def command(tmp_path):
    def run(log, *options, **more):
        events(log, "EnvironmentUpdate")[0]["Spark Properties"]["spark.master"] = "yarn"
        if not events(log, "ApplicationEnd") and more.pop("ended", True):
            log.end(10**7)
        return vonk("simulate", log.save(tmp_path / "log"), *options, **more)

    return run


@pytest.fixture
def simulate(command):
    return lambda log, *options, **more: json.loads(command(log, "--json", *options, **more).stdout)


def job_times(result):
    return [job["predicted_ms"] for job in result["jobs"]]


@pytest.mark.parametrize(
    ("options", "predicted_ms", "cores"),
    [
        ([], 4000, 2),
        (["--executors=2"], 2000, 4),
        (["--executor-cores=3"], 3000, 3),
        (["--executors=100"], 1000, 200),
        (["--conf=spark.task.cpus=2"], 8000, 2),
        (["--conf=spark.executor.instances=4", "--conf=spark.executor.cores=1"], 2000, 4),
    ],
)
def test_tasks_run_in_waves(simulate, options, predicted_ms, cores):
    got = simulate(eight_seconds(), *options)
    assert (got["recorded_ms"], got["replayed_ms"], got["warnings"]) == (4000, 4000, [])
    assert got["predicted_ms"] == job_times(got)[0] == predicted_ms
    assert got["core_hours"] == pytest.approx(cores * predicted_ms / 3.6e6)


def test_driver_time_stays_and_skew_bounds_the_gain(simulate):
    log = Log().job(
        0, waves(0, 0, [5000, 1000, 1000, 1000]), waves(1, 5200, [500] * 4, parents=[0])
    )
    log.job(1, waves(2, 9200, [1000] * 4))
    assert simulate(log, "--executors=8")["predicted_ms"] == 5000 + 200 + 500 + 3000 + 1000


def test_the_stages_of_a_join_run_side_by_side(simulate):
    right = {**waves(1, 2000, [3000] * 2), "start": 0}
    log = Log().job(0, waves(0, 0, [2000] * 2), right, waves(2, 5000, [100], parents=[0, 1]))
    got = simulate(log, "--executors=2")
    assert (got["replayed_ms"], got["predicted_ms"]) == (5100, 3100)


def test_warm_up_is_paid_once_by_each_executor(simulate):
    log = Log().job(0, waves(0, 0, [3000] * 2 + [1000] * 6))
    assert simulate(log, "--executor-cores=1")["predicted_ms"] == 12_000  # They were just larger.
    for event in events(log, "TaskEnd")[:2]:
        event["Task Metrics"] |= {"Executor Deserialize Time": 100, "Executor Run Time": 2900}
    assert simulate(log, "--executor-cores=1")["predicted_ms"] == 2000 + 8000
    assert simulate(log, "--executors=4")["predicted_ms"] == 2000 + 1000


def test_executors_arrive_when_they_did(simulate):
    log = Log(cores=1).add_executor("2", 1, at=3000)
    tasks = waves(0, 1000, [1000] * 4, 1)["tasks"] + waves(0, 3000, [1000] * 2, 1, "2")["tasks"]
    got = simulate(log.job(0, {"id": 0, "start": 1000, "tasks": tasks}), "--executors=5")
    assert (got["replayed_ms"], got["predicted_ms"]) == (4000, 3000)


def test_executors_take_no_tasks_until_their_plugins_have_loaded(simulate):
    log = Log().add_executor("2", 2, at=1100)
    events(log, "ExecutorAdded")[0]["Timestamp"] += 1050
    log.job(0, {**waves(0, 9000, [1000]), "start": 1000})
    set_locality(log, 0, lambda _: "PROCESS_LOCAL")
    assert simulate(log)["replayed_ms"] == 9000


def test_a_slow_starter_delays_whichever_task_it_gets_first(simulate):
    log = Log(cores=1).add_executor("2", 1).add_executor("3", 1).add_executor("4", 1, at=1000)
    log.job(0, waves(0, 0, [100] * 6, 1, "123"))
    log.job(1, waves(1, 2000, [100, 100, 100, 9100], 1, "1234"))
    events(log, "TaskEnd")[-1]["Task Metrics"] |= {"Executor Deserialize Time": 9000}
    for place in range(4):
        for event in events(log, "TaskStart")[6:] + events(log, "TaskEnd")[6:]:
            event["Task Info"]["Index"] = (event["Task Info"]["Task ID"] + place) % 4
        assert replays(simulate(log)) == [200, 9100]


def contest():
    """Under FIFO, a short job that came after 1.5 s waited behind one of ten seconds."""
    log = Log().job(0, waves(0, 0, [1000] * 20))
    log.job(1, {**waves(1, 10_000, [1000] * 2), "start": 1500})
    return in_pools(log.job(2, waves(2, 11_500, [1000])), "long", "short", "default")


def test_fair_helps_the_short_job_and_the_next_job_waits_for_both(simulate):
    assert job_times(simulate(contest())) == [10_000, 9500, 1000]
    got = simulate(contest(), FAIR)
    assert job_times(got) == [11_000, 2500, 1000]
    assert [job["predicted_start_ms"] for job in got["jobs"]] == [0, 1500, 11_500]


def test_a_pool_file_gives_a_minimum_share(simulate, tmp_path):
    pools = tmp_path / "pools.xml"
    pools.write_text('<allocations><pool name="short"><minShare>2</minShare></pool></allocations>')
    got = simulate(contest(), FAIR, f"--conf=spark.scheduler.allocation.file={pools}")
    assert job_times(got)[1] == 1500


def replays(result):
    return [job["replayed_ms"] for job in result["jobs"]]


def test_fifo_ranks_jobs_by_id_though_a_higher_one_was_submitted_first(simulate):
    first = waves(0, 0, [1000] * 2)
    first["tasks"] += waves(0, 3000, [1000] * 4)["tasks"]
    log = Log().job(1, first).job(0, {**waves(1, 1000, [1000] * 4), "start": 100})
    assert replays(simulate(log)) == [2900, 5000]


def test_a_wait_behind_failing_tasks_is_not_the_drivers_time(simulate):
    tries = [{"start": 0, "end": 4000, "reason": FAILURE}, {"start": 4000, "end": 5000}]
    log = Log().job(0, {"id": 0, "start": 0, "tasks": [*tries, {"start": 0, "end": 4000}]})
    log.job(1, {**waves(1, 4000, [1000]), "start": 100})
    set_locality(log, 1, lambda _: "PROCESS_LOCAL")
    got = simulate(log, "--executors=2")
    assert (replays(got), job_times(got)) == ([5000, 4900], [5000, 1000])


def fail(log, number, at):
    """Makes a job, and the stage of the same number, fail at that time."""
    [job] = [event for event in events(log, "JobEnd") if event["Job ID"] == number]
    job |= {"Completion Time": EPOCH + at, "Job Result": {"Result": "JobFailed"}}
    for event in events(log, "StageCompleted"):
        if event["Stage Info"]["Stage ID"] == number:
            event["Stage Info"] |= {"Completion Time": EPOCH + at, "Failure Reason": "it failed"}
    return log


def doomed_pair(cancelled_at):
    """The first job fails after 4 s. The second has a slot for one task, and is cancelled."""
    doomed = waves(0, 0, [1000] * 4, slots=1)
    doomed["tasks"] += waves(0, 4000, [0], slots=1)["tasks"]
    doomed["tasks"][3]["reason"] = FAILURE
    log = Log(cores=1).job(0, doomed).job(1, {**waves(1, 4000, [50]), "start": 10})
    return fail(fail(log, 0, 4000), 1, cancelled_at)


def test_a_job_that_anothers_failure_cancels_ends_with_it(simulate):
    got = simulate(doomed_pair(4300), "--executors=8")
    assert (replays(got), job_times(got)) == ([4000, 4290], [1000, 1290])


def test_a_cancellation_cuts_the_work_that_is_left(simulate):
    tasks = [{"start": 0, "end": 1000, "reason": FAILURE}, {"start": 1000, "end": 1000}]
    log = Log(cores=9).job(0, {"id": 0, "start": 0, "tasks": tasks})
    log.job(1, waves(1, 0, [1000] * 8, slots=8))
    assert job_times(simulate(fail(fail(log, 0, 1000), 1, 1100), "--executor-cores=1")) == [
        1000,
        1100,
    ]


def test_a_job_that_is_cancelled_much_later_keeps_its_own_time(simulate):
    assert job_times(simulate(doomed_pair(9000), "--executors=8")) == [1000, 5000]


def test_each_thread_keeps_its_own_chain_of_jobs(simulate):
    log = Log(cores=3).job(0, waves(0, 0, [2000] * 4)).job(1, waves(1, 10, [4030]))
    log.job(2, waves(2, 4100, [1000])).job(3, waves(3, 4140, [1000]))
    got = simulate(in_pools(log, "a", "b", "a", "b"), "--executor-cores=8")
    assert [job["predicted_start_ms"] for job in got["jobs"]] == [0, 10, 2100, 4140]


def test_speculation_cuts_a_straggler_but_not_a_large_partition(simulate):
    def log(large):
        stage = waves(0, 0, [1000] * 19 + [30_000], executors="12")
        for task in stage["tasks"]:
            task["read"] = large if task is stage["tasks"][-1] else 100
        return Log().add_executor("2", 2).job(0, stage)

    got = simulate(log(100), "--conf=spark.speculation=true")
    assert 6500 <= got["predicted_ms"] <= 6700 and "copies" in got["warnings"][0]
    assert simulate(log(3000), "--conf=spark.speculation=true")["predicted_ms"] == 34_000


def test_the_locality_wait_can_be_removed(simulate):
    near, far = waves(0, 0, [5000] * 2), waves(0, 3000, [5000] * 2, executors="2")
    log = Log().add_executor("2", 2).job(0, {**near, "tasks": near["tasks"] + far["tasks"]})
    set_locality(log, 0, lambda task: "NODE_LOCAL" if task["Executor ID"] == "1" else "ANY")
    got = simulate(log, "--conf=spark.locality.wait=0")
    assert (got["replayed_ms"], got["predicted_ms"]) == (8000, 5000)


def with_localities(log, *batches, number=0, start=0):
    """Adds a job of one stage. Each batch is a locality and the tasks that ran at it."""
    levels = [level for level, batch in batches for _ in batch["tasks"]]
    tasks = [task for _, batch in batches for task in batch["tasks"]]
    log.job(number, {"id": number, "start": start, "tasks": tasks})
    set_locality(log, number, lambda task: levels[task["Index"]])
    return log


def two_hosts():
    return Log(cores=1).add_executor("2", 1)


def test_a_host_that_sat_idle_did_not_have_the_input_of_waiting_tasks(simulate):
    near, far = waves(0, 0, [1000], 1), waves(0, 3000, [1000] * 8, 1, "12")
    got = simulate(
        with_localities(two_hosts(), ("NODE_LOCAL", near), ("ANY", far)),
        "--conf=spark.locality.wait=0",
    )
    assert (got["replayed_ms"], got["predicted_ms"]) == (7000, 5000)


def test_the_rack_has_a_wait_of_its_own(simulate):
    batches = [
        ("NODE_LOCAL", waves(0, 0, [1000], 1)),
        ("RACK_LOCAL", waves(0, 3000, [1000] * 2, 1, "12")),
        ("ANY", waves(0, 6000, [1000] * 2, 1, "12")),
    ]
    got = simulate(with_localities(two_hosts(), *batches), "--conf=spark.locality.wait.rack=0")
    assert (got["replayed_ms"], got["predicted_ms"]) == (7000, 5000)


def test_an_evicted_partition_no_longer_draws_its_task(simulate):
    log = with_localities(two_hosts(), ("PROCESS_LOCAL", waves(0, 0, [1000] * 4, 1, "12")))
    cached, evicted = waves(1, 2000, [10] * 2, 1, "12"), waves(1, 6000, [1000] * 2, 1, "12")
    with_localities(log, ("PROCESS_LOCAL", cached), ("ANY", evicted), number=1, start=2000)
    rdd = {"RDD ID": 0, "Number of Partitions": 4, "Storage Level": {"Use Memory": True}}
    for event in log.events:
        for info in event.get("Stage Infos", [event.get("Stage Info", {})]):
            info["RDD Info"] = [rdd]
    assert replays(simulate(log)) == [2000, 5000]


def test_dynamic_allocation_grows_and_gives_idle_executors_back(simulate):
    log = Log().job(0, waves(0, 0, [10_000] * 32)).job(1, waves(1, 500_000, [1000]))
    dynamic = ["--conf=spark.dynamicAllocation.enabled=true", "--executors=8"]
    got = simulate(log, *dynamic, "--conf=spark.shuffle.service.enabled=true")
    fixed = simulate(log, "--executors=8")
    assert (
        got["executors"] == 8 and fixed["predicted_ms"] < got["predicted_ms"] < got["recorded_ms"]
    )
    assert got["core_hours"] < fixed["core_hours"] / 3


def test_the_drivers_own_start_is_not_charged_to_each_new_executor(simulate):
    def predicted(driver_ms):
        log = Log(start=-20_000).job(0, waves(0, 0, [10_000] * 32))
        manager = {"Executor ID": "driver", "Host": "node0", "Port": 1}
        log.add("BlockManagerAdded", {"Block Manager ID": manager, "Timestamp": EPOCH + driver_ms})
        dynamic = ("dynamicAllocation.enabled", "shuffle.service.enabled")
        got = simulate(log, "--executors=16", *(f"--conf=spark.{key}=true" for key in dynamic))
        return got["predicted_ms"]

    assert predicted(-2000) + 10_000 < predicted(-20_000)


def test_recorded_failures_are_replayed(simulate, command):
    tasks = [{"start": 0, "end": 700, "reason": FAILURE}, {"start": 700, "end": 1700}]
    log = Log().job(0, {"id": 0, "start": 0, "tasks": tasks})
    assert simulate(log)["predicted_ms"] == 1700
    assert "job 0 would fail" in command(log, "--conf=spark.task.maxFailures=1", check=False).stderr


def test_a_lost_executor_takes_its_map_outputs_along(simulate):
    log = Log().add_executor("2", 2)
    maps, reducers = (
        waves(0, 0, [4000] * 4, 2, "12"),
        waves(1, 4000, [1000] * 8, 2, "12", parents=[0]),
    )
    log.job(0, maps, reducers)
    got = simulate(log, "--lose-executor-at=4.5s")
    assert got["loss"]["tasks_rerun"] >= 4 and 4000 <= got["loss"]["cost_ms"] <= 7000
    assert got["predicted_ms"] == 6000 + got["loss"]["cost_ms"]
    late = simulate(log, "--lose-executor-at=1m")
    assert late["loss"]["cost_ms"] == 0 and "no executor is lost" in late["warnings"][0]
    assert simulate(eight_seconds(), "--lose-executor-at=0")["predicted_ms"] == 5000 + 4000


def test_a_skipped_stage_that_runs_after_a_loss_lacks_no_tasks(simulate):
    got = simulate(repaired_log())
    assert got["warnings"] == []
    assert got["jobs"][1]["replayed_ms"] == got["jobs"][1]["recorded_ms"] == 1300


def amdahl():
    """Sixty seconds of parallel work and ten of serial work."""
    return Log(cores=1).job(0, waves(0, 0, [500] * 120, 1)).job(1, waves(1, 69_000, [1000], 1))


def test_a_sweep_marks_the_knee(simulate, command):
    got = simulate(amdahl(), "--sweep", "executors=1..200")
    assert [point["executors"] for point in got["sweep"]] == list(range(1, 201))
    assert (got["knee"], got["sweep"][5]["predicted_ms"]) == (6, 20_000)
    lines = command(amdahl(), "--sweep", "executors=1..200").stdout.splitlines()
    [knee] = [line for line in lines if line.endswith("<- knee")]
    assert knee.split()[:3] == ["6", "20.0", "s"] and "█" in knee


@pytest.mark.parametrize("deadline", ["70s", "0.5m", "13", "11s", "10500ms", "1m10s"])
def test_a_deadline_finds_the_size_that_a_full_sweep_finds(simulate, deadline):
    got = simulate(amdahl(), "--deadline", deadline)
    points = simulate(amdahl(), "--sweep=executors=1..130")["sweep"]
    in_time = [point for point in points if point["predicted_ms"] <= got["deadline"]["ms"]]
    best = min(in_time, key=lambda point: point["core_hours"])
    assert got["deadline"]["cheapest"] == best and got["executors"] == best["executors"]


def test_a_deadline_finds_a_size_between_two_that_miss_it(simulate):
    got = simulate(uneven_log(), "--deadline=3500ms")
    assert got["deadline"]["cheapest"]["executors"] == 3 and got["predicted_ms"] == 3000
    assert simulate(uneven_log(), "--deadline=1s")["deadline"]["fastest"]["executors"] == 3


def test_sweeps_and_deadlines_keep_dynamic_allocation(simulate, command):
    got = simulate(dynamic_log(), "--deadline=1h")
    assert got["dynamic_allocation"] and got["core_hours"] <= got["replayed_core_hours"]
    assert "is a maximum of" in command(dynamic_log(), "--deadline=1h").stdout
    *_, largest = simulate(dynamic_log(), "--sweep=1..50")["sweep"]
    assert largest["core_hours"] == got["replayed_core_hours"]


def test_a_fixed_size_says_that_it_turns_dynamic_allocation_off(simulate):
    got = simulate(dynamic_log(), "--executors=4")
    assert not got["dynamic_allocation"] and "dynamic allocation off" in got["warnings"][0]
    off = "--conf=spark.dynamicAllocation.enabled=false"
    assert simulate(dynamic_log(), "--executors=4", off)["warnings"] == []


def test_a_deadline_that_only_a_fixed_size_meets_names_that(simulate, command):
    deadline = simulate(dynamic_log(), "--deadline=312s")["deadline"]
    assert not deadline["met"] and deadline["fixed"]["executors"] == 2
    assert "it is met by 2 executors" in command(dynamic_log(), "--deadline=312s").stdout


def test_a_deadline_that_nothing_meets_is_said_so(command):
    assert "No size meets the deadline of 5.0 s" in command(amdahl(), "--deadline=5s").stdout
    assert "20.0 s in this sweep" in command(amdahl(), "--deadline=20s", "--sweep=1..3").stdout


def test_the_text_gives_the_replay_first_and_the_limits_and_keeps_names_inert(command):
    text = command(eight_seconds(name="a\x1b[2Jb"), "--executors=2").stdout
    order = [
        text.index(word) for word in ("Replayed", "Predicted", "Contention", "Memory", "Partition")
    ]
    assert order == sorted(order) and "\x1b" not in text


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--executors=0", "--executors"),
        ("--executor-cores=two", "--executor-cores"),
        ("--conf=spark.task.cpus=3", "an executor has only 2 cores"),
        ("--conf=spark.scheduler.mode=LIFO", "spark.scheduler.mode"),
        ("--conf=spark.locality.wait=soon", "spark.locality.wait"),
        ("--conf=spark.scheduler.allocation.file=/no/such.xml", "/no/such.xml"),
        ("--conf=spark.executor.instances=0", "spark.executor.instances"),
        ("--conf=nonsense", "KEY=VALUE"),
        ("--sweep=executors=9..1", "--sweep"),
        ("--sweep=memory=1..9", "--sweep"),
        ("--sweep=executors=1..5000", "1000 points"),
        ("--deadline=0", "--deadline"),
        ("--lose-executor-at=-5s", "--lose-executor-at"),
    ],
)
def test_an_impossible_setting_is_an_error(command, option, cause):
    done = command(eight_seconds(), option, check=False)
    assert done.returncode != 0 and cause in done.stderr and not done.stdout


def test_a_setting_that_cannot_be_modelled_is_named(simulate):
    [warning] = simulate(eight_seconds(), "--conf=spark.sql.shuffle.partitions=9")["warnings"]
    assert warning.startswith("spark.sql.shuffle.partitions is not a scheduler setting")


def without(log, doomed):
    log.events = [event for event in log.events if not any(event is other for other in doomed)]
    return log


def test_a_few_missing_tasks_warn_and_many_refuse(simulate, command):
    log = eight_seconds()
    got = simulate(without(log, events(log, "TaskEnd")[3:4]))
    assert got["predicted_ms"] == 4000 and "1 of 8 tasks are missing" in got["warnings"][0]
    assert "warning: 1 of 8" in command(log).stderr
    done = command(without(log, events(log, "TaskEnd")[:3]), check=False)
    assert done.returncode == 1 and "4 of its 8 tasks are missing" in done.stderr


def test_a_stage_without_events_is_not_taken_for_driver_time(command):
    log = eight_seconds()
    kinds = ("TaskStart", "TaskEnd", "StageSubmitted", "StageCompleted")
    done = command(without(log, [e for kind in kinds for e in events(log, kind)]), check=False)
    assert "8 of its 8 tasks are missing" in done.stderr


def test_unfinished_jobs_are_left_out_with_a_warning(simulate, command):
    log = eight_seconds().job(1, waves(1, 6000, [1000]))
    got = simulate(without(log, events(log, "JobEnd")[1:]), ended=False)
    assert len(got["jobs"]) == 1 and "1 of 2 jobs are unfinished" in got["warnings"][0]
    assert (
        "no job in it has finished"
        in command(without(log, events(log, "JobEnd")), check=False).stderr
    )


def test_logs_without_jobs_or_job_times_are_refused(command):
    assert "it has no jobs" in command(Log(), check=False).stderr
    log = eight_seconds()
    del events(log, "JobStart")[0]["Submission Time"]
    assert "it has no job times" in command(log, check=False).stderr


def test_a_wait_that_the_model_cannot_explain_is_not_echoed(simulate):
    log = eight_seconds()
    for event in events(log, "TaskStart")[4:] + events(log, "TaskEnd")[4:]:
        info = event["Task Info"]
        info.update(
            {key: info[key] + 4000 for key in ("Launch Time", "Finish Time") if key in info}
        )
    events(log, "StageCompleted")[0]["Stage Info"]["Completion Time"] = EPOCH + 9000
    events(log, "JobEnd")[0]["Completion Time"] = EPOCH + 9000
    got = simulate(log)
    assert (got["recorded_ms"], got["predicted_ms"]) == (8000, 4000)
    assert "the replay is 50% off" in got["warnings"][0]


def test_vonks_own_log_with_a_retry_and_a_skipped_stage(tmp_path):
    folder = tmp_path / "events"
    folder.mkdir()
    record(tmp_path, folder)
    got = json.loads(vonk("simulate", next(folder.iterdir()), "--executors=3", "--json").stdout)
    assert [job["id"] for job in got["jobs"]] == [0, 1] and got["recorded"]["executors"] == 1
    assert not [warning for warning in got["warnings"] if "missing" in warning]
