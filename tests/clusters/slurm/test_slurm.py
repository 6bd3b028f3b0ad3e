import os
import re
import shutil
import signal
import time

import pytest
from scenarios import *  # noqa: F403
from scenarios import (
    ANSWER,
    AWAIT_EXECUTORS,
    AWAIT_REASONS,
    PATIENCE,
    PROGRAMS,
    await_executors,
    executors,
    host_of,
    run_from_an_archive,
)

from support import VONK, run, wait_for, write_program
from support.exclusion import EXCLUDE_AT_ONCE, FAIL_ON_ONE_HOST


def steps():
    return run("squeue", "--steps", "--noheader", "--format=%j").stdout.split()


def test_in_an_allocation_executors_are_steps(cluster, processes, shuffle_program):
    command = [VONK, "submit", *cluster.options, "--executor-cores=2", AWAIT_REASONS]
    driver = processes.start("salloc", "--ntasks=4", *command, shuffle_program, cluster.folder)
    cluster.await_mark("reducing", driver)
    first = await_executors("1", "2")["1"]
    assert sorted(steps()) == ["vonk-executor-1", "vonk-executor-2"]
    assert len(cluster.leftovers()) == 1
    # Two steps of two CPUs would both be given the allocation's first two.
    assert re.findall(r" CPUs=(\d+)", run("scontrol", "show", "step").stdout) == ["4", "4"]

    os.kill(first, signal.SIGKILL)
    await_executors("2", "3")
    driver.wait_for_output("its Slurm step was killed by signal 9")
    cluster.open_gates("reduce")
    assert driver.wait(120) == 0
    assert ANSWER in driver.output()
    cluster.assert_clean()


def test_a_driver_that_is_itself_a_step_still_gets_executors(cluster):
    cluster.open_gates("reduce")
    command = [VONK, "submit", *cluster.options, PROGRAMS / "shuffle.py", cluster.folder]
    assert ANSWER in run("srun", "--cpus-per-task=2", "--mem=1G", *command).stdout
    cluster.assert_clean()


def test_an_executor_larger_than_the_allocation_is_refused(cluster):
    command = [VONK, "submit", *cluster.options, "--executor-cores=4", PROGRAMS / "shuffle.py"]
    done = run("salloc", "--ntasks=2", *command, cluster.folder, check=False)
    assert "needs 4 cores, but the Slurm allocation has at most 2" in done.stderr


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--queue=nowhere"], "Invalid partition name"),
        (["--executor-memory=1t"], "Memory specification can not be satisfied"),
        (["--executor-cores=64"], "PartitionConfig|configuration is not available"),
        (["--queue=short", "--conf=vonk.slurm.options=--time=60"], "PartitionTimeLimit"),
        (["--conf=vonk.slurm.options=--no-such-option"], "unrecognized option"),
        (["--conf=vonk.cluster.command=/no/vonk"], "/no/vonk: not found"),
        (["--deploy-mode=cluster", "--queue=nowhere"], "Invalid partition name"),
        (
            [
                "--deploy-mode=cluster",
                "--conf=vonk.slurm.waitAppCompletion=true",  # Slurm may take long to judge it.
                "--queue=short",
                "--conf=vonk.slurm.options=--time=60",
            ],
            "PartitionTimeLimit",
        ),
    ],
)
def test_what_cannot_run_ends_with_slurms_reason(cluster, options, reason):
    said = cluster.refusal(*options)
    assert any(part in said for part in reason.split("|")), said
    cluster.assert_clean()


def test_pending_jobs_of_a_killed_driver_are_cancelled_despite_filters(cluster, processes):
    options = ["--executor-cores=8", "--num-executors=3"]
    filters = {"SCANCEL_PARTITION": "short", "SCANCEL_ACCOUNT": "lab", "SQUEUE_USERS": "nobody"}
    driver = cluster.start(
        processes, *options, PROGRAMS / "shuffle.py", cluster.folder, env=filters
    )
    wait_for(lambda: len(cluster.leftovers()) == 3, "three jobs")
    run(
        "scontrol",
        "hold",
        *[job.split()[0] for job in cluster.leftovers() if "PENDING" in job][-1:],
    )
    driver.kill()
    cluster.assert_clean()


def test_cancelling_a_drivers_job_cancels_its_pending_executors(cluster):
    options = ["--deploy-mode=cluster", "--conf=vonk.slurm.options=--mem=9G", "--num-executors=3"]
    job = cluster.submit(*options, PROGRAMS / "shuffle.py", cluster.folder).stdout.split()[-1]
    wait_for(lambda: len(cluster.leftovers()) == 4, "the driver and three jobs")
    run("scontrol", "hold", *[job.split()[0] for job in cluster.leftovers() if "PENDING" in job])
    run("scancel", job)
    cluster.assert_clean()


@pytest.mark.parametrize(
    ("prefix", "cores"), [([], 8), (["salloc", "--nodes=2", "--ntasks-per-node=2"], 1)]
)
def test_an_excluded_node_gets_no_executor(cluster, processes, prefix, cores):
    options = [f"--conf={each}" for each in EXCLUDE_AT_ONCE]
    options += ["--num-executors=2", f"--executor-cores={cores}"]
    program = write_program(cluster.folder, FAIL_ON_ONE_HOST)
    processes.start(*prefix, VONK, "submit", *cluster.options, *options, program)
    if prefix:
        wait_for(lambda: "3" in executors() and len(executors()) == 2, "a replacement")
        assert len({host_of(pid) for pid in executors().values()}) == 1
    else:
        excluded = wait_for(lambda: run("squeue", "-htPD", "-o%x").stdout.strip(), "--exclude")
        wait_for(lambda: len(executors()) == 1, "the excluded executor to go")
        assert {excluded, host_of(*executors().values())} == {"n08", "n09"}


def wrap(folder, **scripts):
    """Puts a shell script before each of those commands, and gives the environment for that."""
    (folder / "bin").mkdir(exist_ok=True)
    for command, script in scripts.items():
        wrapper = folder / "bin" / command
        wrapper.write_text(f'#!/bin/sh\nreal={shutil.which(command)}\n{script}\nexec $real "$@"\n')
        wrapper.chmod(0o755)
    return {"PATH": f"{folder}/bin:{os.environ['PATH']}"}


# What sbatch prints where accounting enforces MaxSubmitJobs, for as long as the file "full" exists.
AT_THE_LIMIT = """if [ -e full ]; then
    date +%s.%N >>refused
    echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2
    echo "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy" \\
        "(job submit limit, user's size and/or time limits)" >&2
    exit 1
fi"""


def test_a_submit_limit_is_waited_out_ever_more_slowly(cluster, processes):
    cluster.open_gates("reduce", "full")
    other = run("sbatch", "--parsable", "--hold", "--wrap=true").stdout.strip()
    env = wrap(cluster.folder, sbatch=AT_THE_LIMIT)
    options = ["--conf=vonk.cluster.refusalTimeout=1s", PROGRAMS / "shuffle.py", cluster.folder]
    driver = cluster.start(processes, *options, env=env)
    driver.wait_for_output("QOSMaxSubmitJobPerUserLimit")
    refused = cluster.folder / "refused"
    wait_for(lambda: len(refused.read_text().split()) >= 2 or driver.poll(), "a second try")
    (cluster.folder / "full").unlink()
    assert driver.wait(PATIENCE) == 0
    second = float(refused.read_text().split()[1])
    assert (cluster.folder / "reducing").stat().st_mtime - second > 3.9
    run("scancel", other)


def test_a_submit_limit_that_no_job_holds_ends_the_application(cluster):
    cluster.open_gates("full")
    env = wrap(cluster.folder, sbatch=AT_THE_LIMIT)
    said = cluster.refusal("--conf=vonk.cluster.refusalTimeout=1s", env=env)
    assert "QOSMaxSubmitJobPerUserLimit" in said


def test_squeue_is_asked_only_about_the_users_own_jobs(cluster):
    cluster.open_gates("reduce")
    env = wrap(cluster.folder, squeue='echo "$@" >>asked')
    source = """
        import os, time, pyspark
        with pyspark.SparkContext():
            while not os.path.exists("asked"):
                time.sleep(0.05)
    """
    cluster.submit(write_program(cluster.folder, source), env=env)
    asked = (cluster.folder / "asked").read_text().splitlines()
    assert asked and all(f"--user={os.getuid()} " in line for line in asked)


# A real -M needs an accounting database. These make our cluster the one called "far", which only
# commands that name it can see.
ONLY_WITH_A_CLUSTER = """for word; do
    shift
    case $word in --clusters=*far | -M*far) named=1 ;; *) set -- "$@" "$word" ;; esac
done
[ -n "$named" ] || exit 0"""
ANOTHER_CLUSTER = {
    "sbatch": ONLY_WITH_A_CLUSTER + '\necho "$($real "$@");far"; exit',
    "squeue": ONLY_WITH_A_CLUSTER + "\necho CLUSTER: far",
    "scancel": ONLY_WITH_A_CLUSTER,
}
FAR = "--conf=vonk.slurm.options=-Mnear,far"


def test_jobs_on_another_cluster_are_followed_and_cancelled(cluster, processes):
    options = [FAR, "--executor-cores=8", "--num-executors=3", AWAIT_REASONS]
    env = wrap(cluster.folder, **ANOTHER_CLUSTER)
    driver = cluster.start(processes, *options, PROGRAMS / "shuffle.py", cluster.folder, env=env)
    cluster.await_mark("reducing", driver)
    os.kill(await_executors("1", "2")["1"], signal.SIGKILL)
    driver.wait_for_output(cluster.loss_reason)
    held = wait_for(lambda: run("squeue", "-htPD", "-o%i", "--sort=-i").stdout.split(), "a job")
    run("scontrol", "hold", held[0], check=False)
    driver.kill()
    cluster.assert_clean()


def test_a_driver_on_another_cluster_is_found_by_its_id(cluster):
    env = wrap(cluster.folder, **ANOTHER_CLUSTER)
    options = ["--deploy-mode=cluster", f"{FAR} --hold", PROGRAMS / "echo.py"]
    job = cluster.submit(*options, env=env).stdout.split()[-1]
    assert job.endswith("@far")
    assert "is PENDING" in cluster.submit("--status", job, env=env).stdout
    said = cluster.submit(FAR, "--kill", job.removesuffix("@far"), env=env, check=False).stderr
    assert "@CLUSTER" in said
    cluster.submit("--kill", job, env=env)
    cluster.assert_clean()


@pytest.mark.parametrize(
    ("around", "mode"), [([], "client"), (["salloc", "--nodes=2"], "client"), ([], "cluster")]
)
def test_an_archived_environment_carries_vonk(cluster, around, mode):
    (scratch := cluster.folder / "scratch").mkdir()
    run_from_an_archive(cluster, mode, around, {"TMPDIR": scratch})

    def is_empty():
        """What a slow node had no time to remove goes when Vonk next runs there."""
        run(VONK, "submit", cluster.folder / "program.py", env={"TMPDIR": scratch})
        return not list(scratch.iterdir())

    wait_for(is_empty, "the unpacked archives to go")


def test_a_busy_controller_is_asked_again(cluster, tmp_path):
    busy = """if [ ! -e tried ]; then
        touch tried; echo "error: Resource temporarily unavailable" >&2; exit 1
    fi"""
    options = ["--deploy-mode=cluster", f"--conf={cluster.wait_setting}=true"]
    env = wrap(tmp_path, sbatch=busy)
    done = cluster.submit(*options, PROGRAMS / "echo.py", tmp_path, env=env)
    assert "is COMPLETED" in done.stdout
    assert "is COMPLETED" in cluster.submit("--kill", done.stdout.split()[2]).stdout


def test_an_unknown_submission_is_an_error(cluster):
    for action in ("--status", "--kill"):
        assert "knows no job 999999" in cluster.submit(action, "999999", check=False).stderr
    assert "not the number" in cluster.submit("--kill=--me", check=False).stderr


def test_a_relative_log_folder_holds_when_the_program_moves(cluster):
    source = """
        import os, pyspark
        with pyspark.SparkContext() as sc:
            os.chdir("logs")
            print(sc.parallelize([1, 2], 1).sum())
    """
    settings = ["vonk.slurm.logDir=logs", "spark.dynamicAllocation.enabled=true"]
    options = [f"--conf={each}" for each in settings]
    assert cluster.submit(*options, write_program(cluster.folder, source)).stdout == "3\n"
    assert any(path.is_file() for path in (cluster.folder / "logs").iterdir())
    cluster.assert_clean()


@pytest.mark.parametrize(
    ("allocation", "count"),
    [
        (None, 4),
        ("--nodes=2 --exclusive", 4),
        ("--nodes=2 --ntasks-per-node=2 --gres=gpu:2", 4),
        ("--nodes=2 --ntasks=4 --gpus-per-task=1", 4),
        ("--nodes=2 --ntasks-per-node=4 --gpus=3", 3),
        ("--ntasks-per-gpu=2 --gpus=a100:2", 2),
    ],
)
def test_executors_get_gpus_of_their_own(cluster, allocation, count):
    """In an allocation there are as many executors as GPUs, however those were asked for."""
    source = """
        import os, pyspark
        def seen(_):
            [address] = pyspark.TaskContext.get().resources()["gpu"].addresses
            yield os.environ["SLURMD_NODENAME"], address
        tasks = pyspark.SparkContext().range(9).barrier()
        gpus = tasks.mapPartitions(seen).collect()
        print(len(gpus), "tasks on", len(set(gpus)), "GPUs")
    """
    settings = [f"--conf=spark.{whose}.resource.gpu.amount=1" for whose in ("executor", "task")]
    options = [*cluster.options, *settings, *AWAIT_EXECUTORS, "--executor-cores=1"]
    around = ["salloc", *allocation.split()] if allocation else []
    options += [] if allocation else [f"--num-executors={count}"]
    done = run(*around, VONK, "submit", *options, write_program(cluster.folder, source))
    assert done.stdout == f"{count} tasks on {count} GPUs\n"


def test_executors_that_ask_for_no_gpu_see_all_of_their_nodes(cluster):
    source = """
        import os, pyspark
        seen = lambda _: [os.environ["CUDA_VISIBLE_DEVICES"]]
        print(pyspark.SparkContext().range(2, numSlices=2).barrier().mapPartitions(seen).collect())
    """
    program = write_program(cluster.folder, source)
    command = [VONK, "submit", *cluster.options, *AWAIT_EXECUTORS, program]
    assert run("salloc", "--nodes=2", "--gpus=4", *command).stdout == "['0,1', '0,1']\n"


def test_an_allocation_with_too_few_gpus_is_refused(cluster):
    options = [*cluster.options, "--conf=spark.executor.resource.gpu.amount=2"]
    options.append("--conf=spark.task.resource.gpu.amount=2")
    command = [VONK, "submit", *options, PROGRAMS / "shuffle.py", cluster.folder]
    done = run("salloc", "--gres=gpu:1", *command, check=False)
    assert "needs 2 GPUs, but the Slurm allocation has at most 1" in done.stderr


def test_a_supervised_driver_is_requeued_with_new_executors(cluster):
    options = ["--deploy-mode=cluster", "--supervise", "--num-executors=1"]
    done = cluster.submit(*options, PROGRAMS / "shuffle.py", cluster.folder)
    job = done.stdout.split("Submitted as")[1].split()[0]
    cluster.await_mark("reducing")
    first = await_executors("1")["1"]
    run("scontrol", "requeue", job)
    wait_for(lambda: first not in executors().values(), "the first executor to go", PATIENCE)
    cluster.open_gates("reduce")
    wait_for(lambda: "PENDING" in run("squeue", "--job", job, "-ho%T").stdout, "it", PATIENCE)
    time.sleep(2)  # A node refuses a job in the second in which it ended it.
    run("scontrol", "update", f"JobId={job}", "StartTime=now")  # Slurm would wait two minutes.
    wait_for(lambda: ANSWER in (cluster.folder / f"slurm-{job}.out").read_text(), ANSWER, PATIENCE)
    cluster.assert_clean()
