"""`vonk submit`, `exec`, `shell` and the command line around them."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from support import ROOT, VONK, run, submit, vonk, wait_for, write_program

PRINT_CONF = """
    import json
    from pyspark import SparkConf
    print(json.dumps(dict(SparkConf().getAll())))
"""
SMALL_JOB = """
    from pyspark import SparkContext
    with SparkContext() as sc:
        print(sc.master, sc.appName, sc.parallelize(range(10), 2).sum())
"""


def settings(folder, *options, **more):
    return json.loads(submit(folder, PRINT_CONF, *options, **more).stdout)


def test_sub_1_all_after_the_program_is_passed_to_it(tmp_path):
    arguments = ["--master", "x", "--help", "", "a b", "--"]
    source = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(7)"
    done = submit(tmp_path, source, arguments=arguments, check=False)
    assert (json.loads(done.stdout), done.stderr, done.returncode) == (arguments, "", 7)


def test_sub_1_version_and_help():
    assert vonk("--version").stdout == vonk("submit", "--version").stdout
    assert "4.1.2" in vonk("--version").stdout
    assert "--py-files FILES" in vonk("submit", "--help").stdout
    assert "submit" in vonk("--help").stdout
    assert "run by `vonk submit`" in vonk("job.py", check=False).stderr


def test_sub_1_verbose_prints_the_settings_but_no_secret(tmp_path):
    done = submit(tmp_path, "", "--verbose", "--name=n", "-c", "spark.my.password=hunter2")
    assert "spark.app.name=n" in done.stderr
    assert "spark.my.password" in done.stderr
    assert "hunter2" not in done.stderr


def test_sub_2_each_option_gives_its_setting(tmp_path):
    (tmp_path / "a.txt").touch()
    (tmp_path / "b.zip").touch()
    options = {
        "--master": ("spark.master", "local[3]"),
        "--deploy-mode": ("spark.submit.deployMode", "client"),
        "--name": ("spark.app.name", ' né "x" \\ \n'),
        "--jars": ("spark.jars", "x.jar"),
        "--files": ("spark.files", f"{tmp_path}/a.txt"),
        "--archives": ("spark.archives", f"{tmp_path}/b.zip#env"),
        "--py-files": ("spark.submit.pyFiles", f"{tmp_path}/b.zip"),
        "--driver-memory": ("spark.driver.memory", "2g"),
        "--driver-cores": ("spark.driver.cores", "2"),
        "--driver-class-path": ("spark.driver.extraClassPath", "/cp"),
        "--driver-library-path": ("spark.driver.extraLibraryPath", "/lp"),
        "--driver-java-options": ("spark.driver.extraJavaOptions", "-Da=b -Dc=d"),
        "--executor-memory": ("spark.executor.memory", "3g"),
        "--executor-cores": ("spark.executor.cores", "4"),
        "--total-executor-cores": ("spark.cores.max", "5"),
        "--num-executors": ("spark.executor.instances", "6"),
        "--queue": ("spark.yarn.queue", "q"),
    }
    words = [word for name, (_, value) in options.items() for word in (name, value)]
    given = settings(tmp_path, *words, "--supervise", "--class", "Main", "--proxy-user", "u")
    assert given == {**dict(options.values()), "spark.driver.supervise": "true"}


def test_sub_2_defaults(tmp_path):
    assert settings(tmp_path) == {
        "spark.master": "local[*]",
        "spark.submit.deployMode": "client",
        "spark.app.name": "program.py",
    }


def test_sub_3_precedence(tmp_path):
    key = "spark.executor.memory"
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/spark-defaults.conf").write_text(f"{key} 2g\nspark.only.default yes\n")
    (tmp_path / "own.conf").write_text(f"{key}=3g\n")
    env = {"SPARK_EXECUTOR_MEMORY": "1500m"}
    assert settings(tmp_path, env=env)[key] == "1500m"
    env["SPARK_HOME"] = tmp_path
    assert settings(tmp_path, env=env)[key] == "2g"

    options = ["--properties-file", "own.conf"]
    given = settings(tmp_path, *options, env=env)
    assert (given[key], given.get("spark.only.default")) == ("3g", None)
    given = settings(tmp_path, *options, "--load-spark-defaults", env=env)
    assert (given[key], given.get("spark.only.default")) == ("3g", "yes")

    options = ["--conf", f"{key}=4g", *options]
    assert settings(tmp_path, *options, env=env)[key] == "4g"
    assert settings(tmp_path, "--executor-memory=5g", *options, env=env)[key] == "5g"


def test_sub_3_the_program_outranks_the_command_line(tmp_path):
    source = SMALL_JOB.replace("SparkContext()", "SparkContext('local[1]', 'own')")
    done = submit(tmp_path, source, "--master", "local[2]", "--name", "given")
    assert (done.stdout, done.stderr) == ("local[1] own 45\n", "")


def test_sub_3_other_keys_are_dropped_with_a_warning(tmp_path):
    done = submit(tmp_path, PRINT_CONF, "--conf", "hive.x=1")
    assert "hive.x" not in done.stdout
    assert "ignoring hive.x" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("submit", "no program"),
        ("submit --executor-memory 0 p.py", "--executor-memory"),
        ("submit --driver-memory lots p.py", "expected a size"),
        ("submit --executor-cores -1 p.py", "--executor-cores"),
        ("submit --total-executor-cores 0 p.py", "--total-executor-cores"),
        ("submit --deploy-mode sideways p.py", "client|cluster"),
        ("submit --deploy-mode cluster p.py", "the master is local[*]"),
        ("shell --deploy-mode cluster --master slurm", "a shell cannot"),
        ("submit --master lokal p.py", "lokal"),
        ("submit --mastr local p.py", "did you mean --master?"),
        ("submit --conf spark.x p.py", "KEY=VALUE"),
        ("submit --properties-file nowhere.conf p.py", "nowhere.conf"),
        ("submit --py-files nothing.zip p.py", "nothing.zip does not exist"),
        ("submit --kill driver-1", "--master of a cluster"),
        ("submit --name", "needs a value"),
        ("submit missing.py", "missing.py"),
        ("submit --class Main app.jar", "needs a JVM"),
        ("submit -c spark.pyspark.python=/no/python p.py", "cannot run /no/python"),
        ("sumbit p.py", "did you mean submit?"),
        ("exec no-such-command", "cannot run no-such-command"),
    ],
)
def test_sub_4_errors(tmp_path, arguments, message):
    write_program(tmp_path, "print('ran')", "p.py")
    done = vonk(*arguments.split(), cwd=tmp_path, check=False)
    assert done.returncode > 0
    assert message in done.stderr
    assert done.stdout == ""


def test_quotes_and_trailing_comments_in_a_properties_file_get_a_warning(tmp_path):
    (tmp_path / "own.conf").write_text('spark.a "x"\nspark.b x  # why\nspark.c x.zip#"y"\n')
    quotes, comment = submit(tmp_path, "", "--properties-file=own.conf").stderr.splitlines()
    assert "own.conf: the quotes around the value of spark.a" in quotes
    assert "own.conf: the # in spark.b" in comment


def test_settings_stay_out_of_the_command_line_and_environment(tmp_path):
    source = """
        from pyspark import SparkConf
        exposed = open("/proc/self/cmdline").read() + open("/proc/self/environ").read()
        secret = SparkConf().get("spark.my.secret")
        print(secret, secret in exposed)
    """
    assert submit(tmp_path, source, "-c", "spark.my.secret=hunter2").stdout == "hunter2 False\n"


def test_a_child_of_the_submitted_program_gets_the_settings(tmp_path):
    write_program(tmp_path, PRINT_CONF, "child.py")
    source = "import subprocess, sys; subprocess.run([sys.executable, 'child.py'], check=True)"
    assert json.loads(submit(tmp_path, source, "--name", "n").stdout)["spark.app.name"] == "n"


def test_py_files_can_be_imported_before_there_is_a_context(tmp_path):
    for name in ("lib", "tmp"):
        (tmp_path / name).mkdir()
    (tmp_path / "lib/lone.py").write_text("VALUE = 1")
    (tmp_path / "lib/json.py").write_text("raise SystemExit('a neighbour was imported')")
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as archive:
        archive.writestr("packed.py", "VALUE = 2")
    source = "import json, lone, packed; print(lone.VALUE, packed.VALUE)"
    env = {"TMPDIR": tmp_path / "tmp"}
    assert submit(tmp_path, source, "--py-files=lib/lone.py,*.zip", env=env).stdout == "1 2\n"
    wait_for(lambda: not os.listdir(tmp_path / "tmp"), "the staging folder to go")


@pytest.mark.parametrize("name", ["a,b", "a:b", "a#b"])
def test_files_go_by_their_new_names_from_a_folder_with_any_name(tmp_path, name):
    (folder := tmp_path / name).mkdir()
    (folder / "lone.py").write_text("VALUE = 1")
    (folder / "data").write_text("3")
    with zipfile.ZipFile(folder / "packed.zip", "w") as archive:
        archive.writestr("packed.py", "VALUE = 2")
    source = """
        import packed, pyspark, renamed
        with pyspark.SparkContext():
            print(renamed.VALUE, packed.VALUE, open(pyspark.SparkFiles.get("data")).read())
    """
    options = ["--py-files=lone.py#renamed.py,packed.zip#lib.zip", "--files=data"]
    assert submit(folder, source, *options).stdout == "1 2 3\n"


def test_a_repeated_list_of_files_gets_a_warning(tmp_path):
    (tmp_path / "b").touch()
    done = submit(tmp_path, PRINT_CONF, "--files=a", "--files=b")
    assert json.loads(done.stdout)["spark.files"] == f"{tmp_path}/b"
    assert "only the last --files counts" in done.stderr


def test_a_glob_has_braces_and_passes_over_hidden_files(tmp_path):
    for name in ("a.txt", "b.csv", ".secret.txt"):
        (tmp_path / name).touch()
    done = submit(tmp_path, PRINT_CONF, "--files=*.txt,?.{csv}")
    assert json.loads(done.stdout)["spark.files"] == f"{tmp_path}/a.txt,{tmp_path}/b.csv"


def test_a_glob_that_finds_a_name_with_a_comma_is_refused(tmp_path):
    (tmp_path / "a,b.txt").touch()
    assert "a,b.txt has a comma" in submit(tmp_path, "", "--files=*.txt", check=False).stderr


def test_an_executable_is_run_from_the_current_folder(tmp_path):
    shutil.copy(shutil.which("echo"), tmp_path / "true")
    assert vonk("submit", "true", "a", "b", cwd=tmp_path).stdout == "a b\n"


def test_a_script_with_crlf_is_not_said_to_be_missing(tmp_path):
    (tmp_path / "job.sh").write_bytes(b"#!/bin/sh\r\necho hi\r\n")
    (tmp_path / "job.sh").chmod(0o755)
    assert "CRLF" in vonk("submit", "job.sh", cwd=tmp_path, check=False).stderr


def test_a_relative_event_log_folder_holds_when_the_program_moves(tmp_path):
    (tmp_path / "logs").mkdir()
    source = "import os, pyspark\nwith pyspark.SparkContext(): os.chdir('logs')"
    options = ["--conf=spark.eventLog.enabled=true", "--conf=spark.eventLog.dir=logs"]
    assert submit(tmp_path, source, *options).stderr == ""
    [status] = tmp_path.glob("logs/*/appstatus_*")
    assert status.suffix != ".inprogress"


def test_the_interpreter_is_found_without_an_active_environment(tmp_path):
    (tmp_path / "link").symlink_to(VONK)
    program = write_program(tmp_path, "import sys; print(sys.prefix, sys.flags.hash_randomization)")
    done = run(tmp_path / "link", "submit", program, env={"PATH": "/nowhere"})
    assert done.stdout == f"{Path(sys.prefix).resolve()} 0\n"


def test_exec_reads_pyspark_submit_args(tmp_path):
    env = {"PYSPARK_SUBMIT_ARGS": "--master local[1] --name 'two words' pyspark-shell"}
    done = vonk("exec", "python", write_program(tmp_path, SMALL_JOB), env=env)
    assert done.stdout == "local[1] two words 45\n"


def test_exec_has_spark_submit_and_satisfies_findspark(tmp_path):
    source = "import findspark; findspark.init(); import pyspark; print(pyspark.__file__)"
    done = vonk("exec", "spark-submit", write_program(tmp_path, source))
    assert "/vonk/" in done.stdout


def test_shell_has_a_context():
    typed = "print('sum', sc.parallelize(range(5)).map(lambda x: x * 2).sum(), sc.appName)\n"
    assert "sum 20 PySparkShell" in vonk("shell", "--master=local[1]", input=typed).stdout


def test_the_demo_program_counts_words(tmp_path):
    (tmp_path / "in.txt").write_text("b a B\nc b 1\n")
    done = vonk("submit", ROOT / "examples/python/wordcount.py", tmp_path / "in.txt")
    assert done.stdout.split()[:8] == ["3", "b", "1", "a", "1", "c", "5", "words,"]
