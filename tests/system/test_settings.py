"""What users are told about their settings, and `vonk settings`."""

import re

import pytest

from support import VONK, submit, vonk
from support.eventlogs import serve_history, simple_log
from support.standalone import settings

JOB = """
    from pyspark import SparkContext
    with SparkContext() as sc:
        assert sc.parallelize(range(10), 2).sum() == 45
"""


def warnings(folder, conf, master="local"):
    lines = submit(folder, JOB, f"--master={master}", *settings(conf)).stderr.splitlines()
    return [line.partition("WARN")[2].lstrip(": ") for line in lines]


def test_a_near_miss_gets_a_hint_and_harmless_settings_pass_in_silence(tmp_path):
    conf = {
        "spark.executor.memroy": "1g",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.sql.ansi.enabled": "true",
        "spark.my.own": "1",
        "spark.executor.instances": "3",
        "spark.executorEnv.A": "b",
        "spark.home": "/",
        "spark.io.encryption.enabled": "False",
        "spark.history.fs.cleaner.enabled": "true",
    }
    assert warnings(tmp_path, conf) == [
        "spark.executor.memroy is not a setting; did you mean spark.executor.memory?"
    ]


def test_settings_that_would_mislead_get_a_warning_each(tmp_path):
    expected = {
        "vonk.ui.tokn": "did you mean vonk.ui.token?",
        "vonk.turbo": "`vonk settings` lists them",
        "spark.io.encryption.enabled": "not encrypted",
        "spark.ssl.ui.enabled": "plain HTTP",
        "spark.extraListeners": "no JVM",
        "spark.task.resource.gpu.amout": "keys of a resource",
        "spark.task.maxFailures": "local[N,F]",
        "spark.scheduler.allocation.file": "spark.scheduler.mode=FAIR",
    }
    lines = warnings(tmp_path, dict.fromkeys(expected, "2"))
    assert len(lines) == len(expected)
    for line, (key, words) in zip(lines, expected.items()):
        assert line.startswith(key) and words in line
    assert warnings(tmp_path, {"spark.task.maxFailures": 2}, "local[1,2]") == []


def test_an_encryption_that_is_asked_for_is_never_left_out(tmp_path):
    refused = submit(tmp_path, JOB, "--conf=spark.io.encryption.enabled=true", check=False)
    assert refused.returncode and "does not encrypt scratch files" in refused.stderr
    conf = settings({"spark.ssl.enabled": "true", "vonk.ui.token": "sesame"})
    refused = vonk("history", "--dir", tmp_path, "--host=0.0.0.0", "--port=0", *conf, check=False)
    assert refused.returncode and "pages on 0.0.0.0 would be plain HTTP" in refused.stderr


@pytest.mark.parametrize("option", ["--verbose", "--conf=spark.log.level=INFO"])
def test_every_setting_without_effect_is_named_on_request(tmp_path, option):
    conf = {
        "spark.eventLog.dir": "logs",
        "spark.speculation": "true",
        "spark.serializer": "any",
        "spark.python.worker.memory": "1g",
    }
    said = submit(tmp_path, JOB, option, *settings(conf)).stderr
    assert "spark.eventLog.dir has no effect without spark.eventLog.enabled=true" in said
    assert "spark.speculation has no effect under a local master" in said
    assert "spark.serializer means nothing to Vonk" in said
    assert "spark.python.worker.memory " not in said


@pytest.mark.parametrize(
    "master, idle",
    [
        (
            "local[2]",
            "spark.yarn.queue vonk.slurm.logDir spark.shuffle.service.enabled spark.cores.max",
        ),
        ("local-cluster[1,1,1024]", "spark.yarn.queue vonk.slurm.logDir"),
        ("slurm", "spark.shuffle.service.enabled"),
        ("yarn", "vonk.slurm.logDir spark.shuffle.service.enabled"),
    ],
)
def test_a_setting_that_the_master_does_not_heed_is_named(tmp_path, master, idle):
    conf = {
        "spark.deploy.defaultCores": 1,
        "spark.yarn.queue": "q",
        "vonk.slurm.logDir": "logs",
        "spark.shuffle.service.enabled": "true",
        "spark.cores.max": 1,
    }
    said = submit(tmp_path, "", "--verbose", f"--master={master}", *settings(conf)).stderr
    assert re.findall(r"Note: (\S+)", said) == ["spark.deploy.defaultCores", *idle.split()]


def test_every_command_that_takes_settings_notices_a_misspelling(tmp_path, processes):
    slip, hint = "--conf=vonk.history.maxLogSiz=1g", "did you mean vonk.history.maxLogSize?"
    log = simple_log().save(tmp_path / "app-1")
    assert hint in vonk("report", slip, log).stderr
    assert hint in vonk("status", slip, "not-a-url", check=False).stderr
    assert hint in vonk("submit", slip, "--kill=driver-1", check=False).stderr
    assert "the prediction ignores it" in vonk("simulate", slip, log).stderr

    others = settings({"spark.history.fs.cleaner.enabled": "true", "spark.plugins": "a.B"})
    said = serve_history(processes, tmp_path, slip, *others).server.output()
    assert hint in said and "deletes no log" in said and "spark.plugins" not in said
    ports = ["--port=0", "--webui-port=0", "--rest-port=0"]
    master = processes.start(VONK, "master", slip, *ports, env={"VONK_KEY_FILE": tmp_path / "key"})
    master.wait_for_output(hint)


def test_a_setting_answers_to_its_former_name(tmp_path):
    conf = {"spark.blacklist.enabled": "true", "spark.blacklist.task.maxTaskAttemptsPerNode": 9}
    refused = submit(tmp_path, JOB, *settings(conf), check=False)
    assert "spark.excludeOnFailure.task.maxTaskAttemptsPerNode (9) must be less" in refused.stderr
    assert warnings(tmp_path, {**conf, "spark.excludeOnFailure.enabled": "false"}) == []


def test_checkpoint_folder_library_path_and_no_limit_on_results(tmp_path):
    source = """
        import os
        from pyspark import SparkContext
        with SparkContext() as sc:
            rdd = sc.parallelize([0], 1).map(lambda _: os.environ["LD_LIBRARY_PATH"])
            rdd.checkpoint()
            print(*rdd.collect())
    """
    conf = {
        "spark.checkpoint.dir": "kept",
        "spark.executor.extraLibraryPath": "/first",
        "spark.driver.maxResultSize": "-1",
    }
    done = submit(tmp_path, source, *settings(conf), env={"LD_LIBRARY_PATH": "/second"})
    assert (done.stdout, done.stderr) == ("/first:/second\n", "")
    assert list(tmp_path.glob("kept/**/part-*"))


@pytest.mark.parametrize(
    "word, answer",
    [
        ("MEMORY", "spark.executor.memory\n"),
        ("spark.executorEnv.TZ", "spark.executorEnv.*\n"),
        ("spark.kubernetes.driver.label.team", "spark.kubernetes.{driver,executor}.label.*\n"),
        ("spark.yarn.executor.memoryOverhead", "spark.executor.memoryOverhead\n"),
        ("spark.plugins", "No effect."),
    ],
)
def test_settings_are_searched_by_word_or_key(word, answer):
    assert answer in vonk("settings", word).stdout


def test_a_search_can_find_nothing():
    assert vonk("settings", "no such thing", check=False).returncode == 1
    assert "No effect" not in vonk("settings", "spark.task.resource.gpu.amount").stdout


def test_no_setting_is_listed_as_both_present_and_lacking():
    present, lacking = vonk("settings", "--markdown").stdout.split("\n## ")
    for pattern in re.findall(r"^\| `(\S+)`", lacking, re.MULTILINE):
        head, words, tail = (re.split("[{}]", pattern) + ["", ""])[:3]
        assert not any(f"| `{head}{word}{tail}` |" in present for word in words.split(","))


def test_settings_refer_to_the_environment_and_to_each_other(tmp_path):
    (tmp_path / "logs-mine").mkdir()
    (tmp_path / "conf").write_text(
        "spark.eventLog.enabled true\nspark.eventLog.dir ${env:ROOT}/logs-${spark.app.name}\n"
        "spark.default.parallelism ${spark.width}\nspark.width ${env:WIDTH}\n"
    )
    source = """
        import pyspark
        with pyspark.SparkContext("local", "mine") as sc:
            print(sc.defaultParallelism, sc.getConf().get("spark.default.parallelism"))
    """
    done = submit(tmp_path, source, "--properties-file=conf", env={"ROOT": tmp_path, "WIDTH": 7})
    assert done.stdout == "7 ${spark.width}\n"
    assert len(list((tmp_path / "logs-mine").iterdir())) == 1
