"""What the suites of the remote stores share: short programs, and tests for every store."""

import json
import subprocess
import textwrap

import pytest

from support import VONK, sql_extra, submit, vonk, wait_for, write_program
from support.eventlogs import serve_history
from support.standalone import Cluster


def evaluate(folder, source, *options, **settings):
    """Runs `source` with a context `sc`, and gives the values that it passed to `show`.

    `error(action)` there gives the message of what the action raises.
    """
    program = textwrap.dedent("""
        import json, os, pyspark
        sc = pyspark.SparkContext()
        def show(value):
            print(json.dumps(value))
        def error(action):
            try:
                action()
            except Exception as failure:
                return str(failure)
    """)
    done = submit(
        folder, program + textwrap.dedent(source), "--master=local[2,2]", *options, **settings
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def save(folder, url, *options, **settings):
    """Saves the line "a" there. Gives None, or the error."""
    source = f'show(error(lambda: sc.parallelize("a", 1).saveAsTextFile("{url}")))'
    return evaluate(folder, source, *options, **settings)[0]


def read(folder, url, *options, **settings):
    """The lines at `url`, or the error."""
    source = f"""
        lines = []
        show(error(lambda: lines.extend(sc.textFile("{url}", 1).collect())) or lines)
    """
    return evaluate(folder, source, *options, **settings)[0]


ODD_NAMES = ["a b", "a+b", "a%20b", "a=b&c", "a?b#c", "a;b", "\u00e9\u4e16", "it's", '<x>"~$@!']


class StoreTests:
    """A suite subclasses this, and gives the fixture `store`: an empty folder, with

    url, env, put(name, data), get(name), names(folder), and for_driver: the variables without
    which a process cannot write there.
    """

    def test_lines_cross_splits(self, store, tmp_path):
        store.put("in.txt", b"".join(b"%d\r\n" % i for i in range(400_000)))
        source = f"""
            lines = sc.textFile("{store.url}/in.txt", 7)
            show([lines.getNumPartitions(), lines.map(int).collect() == list(range(400_000))])
            show(lines.first())
        """
        assert evaluate(tmp_path, source, env=store.env) == [[7, True], "0"]

    def test_dataframes_are_written_and_read(self, store, tmp_path):
        if not (extra := sql_extra.if_installed()):
            pytest.skip("./dev test tests/dataframes installs the sql extra")
        source = f"""
            spark = pyspark.sql.SparkSession(sc)
            frame = spark.range(0, 50_000, 1, 2).selectExpr("id", "int(id % 2) k")
            for name in ("parquet", "csv"):
                for mode in ("error", "overwrite", "append"):
                    frame.write.partitionBy("k").save("{store.url}/" + name, name, mode)
                table = spark.read.load("{store.url}/" + name, name, frame.schema)
                show(table.filter("k = 1").groupBy().sum("id").first()[0])
        """
        found = evaluate(tmp_path, source, env={**store.env, "PYTHONPATH": extra})
        assert found == [2 * sum(range(1, 50_000, 2))] * 2
        assert store.names("parquet") == ["_SUCCESS", "k=0", "k=1"]

    def test_hadoop_s_file_system_lists_moves_and_deletes(self, store, tmp_path):
        for name in ("d/a", "d/sub/b", "dd"):
            store.put(name, b"123")
        source = f"""
            Path = sc._jvm.org.apache.hadoop.fs.Path
            home = Path("{store.url}")
            fs = home.getFileSystem(sc._jsc.hadoopConfiguration())
            d = Path(home.toUri().getPath(), "d")
            show([[str(s.getPath()), s.isDirectory()] for s in fs.listStatus(d)])
            show([fs.getContentSummary(d).getLength(), fs.rename(Path(d, "a"), Path(home, "z"))])
            show([fs.delete(d, True), fs.exists(d), fs.delete(d, True)])
        """
        listed, *answers = evaluate(tmp_path, source, env=store.env)
        assert listed == [[f"{store.url}/d/a", False], [f"{store.url}/d/sub", True]]
        assert answers == [[6, True], [True, False, False]]
        assert store.names("") == ["dd", "z"]

    def test_hadoops_streams_and_copies(self, store, tmp_path):
        source = f"""
            Path, io = sc._jvm.org.apache.hadoop.fs.Path, sc._jvm.java.io
            file = Path("{store.url}/d/a b")
            fs = file.getFileSystem(sc._jsc.hadoopConfiguration())
            out = fs.create(file)
            out.write(b"one")
            out.close()
            show(io.BufferedReader(io.InputStreamReader(fs.open(file))).readLine())
            fs.copyToLocalFile(file.getParent(), Path("down"))
            fs.copyFromLocalFile(Path("down"), Path("{store.url}/up"))
        """
        assert evaluate(tmp_path, source, env=store.env) == ["one"]
        assert store.get("d/a b") == store.get("up/a b") == b"one"

    def test_globs_folders_and_odd_names(self, store, tmp_path):
        for name in [*ODD_NAMES, "_hidden"]:
            store.put(f"d/{name}", name.encode())
        store.put("e/empty", b"")
        source = f"""
            root = "{store.url}"
            show(sc.textFile(root + "/d").collect())
            show(sc.textFile(root + "/*/a[ +]b," + root + "/{{d,e}}/i*").collect())
            show(sc.wholeTextFiles(root + "/e").collect())
            show(error(sc.textFile(root + "/absent").count))
        """
        everything, some, whole, missing = evaluate(tmp_path, source, env=store.env)
        assert everything == sorted(ODD_NAMES)
        assert some == ["a b", "a+b", "it's"]
        assert whole == [[f"{store.url}/e/empty", ""]]
        assert f"Input path does not exist: {store.url}/absent" in missing

    def test_large_small_and_empty_parts(self, store, tmp_path):
        source = f"""
            sizes = sc.parallelize([18_000, 1, 0], 3)
            lines = sizes.flatMap(lambda n: ("%0999d" % i for i in range(n)))
            lines.saveAsTextFile("{store.url}/\u00f6+u t")
            show(error(lambda: lines.saveAsTextFile("{store.url}/\u00f6+u t")))
            sc.parallelize([(1, "a"), (2, "b")], 2).saveAsSequenceFile("{store.url}/pairs")
            show(sc.sequenceFile("{store.url}/pairs").collect())
        """
        small_parts = "--conf=spark.hadoop.fs.s3a.multipart.size=5m"
        refusal, pairs = evaluate(tmp_path, source, small_parts, env=store.env)
        assert "already exists" in refusal
        assert pairs == [[1, "a"], [2, "b"]]
        assert store.names("\u00f6+u t") == ["_SUCCESS", "part-00000", "part-00001", "part-00002"]
        assert store.get("\u00f6+u t/part-00000") == b"".join(
            b"%0999d\n" % i for i in range(18_000)
        )
        assert store.get("\u00f6+u t/part-00002") == b""

    def test_nothing_of_a_failed_attempt_or_job_shows(self, store, tmp_path):
        source = f"""
            def crashes_once(_):
                attempt = pyspark.TaskContext.get().attemptNumber()
                yield from ["x" * 999] * 7000 if attempt == 0 else ["second"]
                if attempt == 0:
                    os.kill(os.getpid(), 9)
            sc.parallelize([1], 1).mapPartitions(crashes_once).saveAsTextFile("{store.url}/out")
            quotients = sc.parallelize([1, 2, 0], 3).map(lambda x: 1 / x)
            show(error(lambda: quotients.saveAsTextFile("{store.url}/failed")))
        """
        small_parts = "--conf=spark.hadoop.fs.s3a.multipart.size=5m"
        [failure] = evaluate(tmp_path, source, small_parts, env=store.env)
        assert "ZeroDivisionError" in failure
        assert store.names("") == ["out"]
        assert store.names("out") == ["_SUCCESS", "part-00000"]
        assert store.get("out/part-00000") == b"second\n"

    def test_programs_checkpoints_and_event_logs(self, store, tmp_path):
        store.put("logs/.keep", b"")
        store.put("table.txt", b"shipped")
        store.put("helper.py", b"def double(x):\n    return 2 * x\n")
        program = f"""
            import helper, pyspark
            with pyspark.SparkContext() as sc:
                sc.setCheckpointDir("{store.url}/checkpoints")
                doubled = sc.parallelize(range(100), 3).map(helper.double)
                doubled.checkpoint()
                print(doubled.count(), doubled.isCheckpointed(), doubled.sum())
                print(*sc.range(1).map(lambda _: open(pyspark.SparkFiles.get("t")).read()).take(1))
        """
        store.put("program.py", textwrap.dedent(program).encode())
        settings = {
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": f"{store.url}/logs",
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
        }
        done = vonk(
            *("submit", "--master=local[2]", f"--py-files={store.url}/help*.py"),
            f"--files={store.url}/table.txt#t",
            *(f"--conf={key}={value}" for key, value in settings.items()),
            f"{store.url}/program.py",
            env=store.env,
            cwd=tmp_path,
        )
        assert done.stdout == "100 True 9900\nshipped\n"
        assert len(store.names("checkpoints")) == 1
        _, log = store.names("logs")
        events = [json.loads(line)["Event"] for line in store.get(f"logs/{log}").splitlines()]
        assert (events[0], events[-1]) == ("SparkListenerLogStart", "SparkListenerApplicationEnd")

    def test_a_folder_is_renamed_whole(self, store, tmp_path):
        for name in ("old/a +b", "old/deep/c", "older/d"):
            store.put(name, name.encode())
        source = f"""
            Path = sc._jvm.org.apache.hadoop.fs.Path
            old = Path("{store.url}/old")
            files = old.getFileSystem(sc._jsc.hadoopConfiguration())
            show(files.rename(old, Path("{store.url}/n")))
        """
        assert evaluate(tmp_path, source, env=store.env) == [True]
        assert store.names("") == ["n", "older"]
        assert (store.get("n/a +b"), store.get("n/deep/c")) == (b"old/a +b", b"old/deep/c")

    def test_the_tools_read_a_rolling_event_log(self, store, tmp_path, processes):
        store.put("logs/.keep", b"")
        logs = f"{store.url}/logs"
        settings = ["enabled=true", f"dir={logs}", "rolling.enabled=true", "compress=true"]
        source = "sc.range(9, numSlices=3).repartition(2).sum(); show(sc.applicationId); sc.stop()"
        options = [f"--conf=spark.eventLog.{setting}" for setting in settings]
        [app] = evaluate(tmp_path, source, *options, env=store.env)
        log = f"eventlog_v2_{app}"
        assert store.names(f"logs/{log}") == [f"appstatus_{app}", f"events_1_{app}.zstd"]

        copy = tmp_path / "copy"
        copy.write_bytes(store.get(f"logs/{log}/events_1_{app}.zstd"))
        for command in (["report"], ["simulate", "--executors=3"]):
            there = vonk(*command, "--json", f"{logs}/{log}", env=store.env)
            assert json.loads(there.stdout) == json.loads(vonk(*command, "--json", copy).stdout)
        api = serve_history(processes, logs, env=store.env)
        [job] = api.get(f"applications/{app}/jobs")
        assert (job["status"], job["numCompletedTasks"]) == ("SUCCEEDED", 5)
        assert api.get("applications")[0]["attempts"][0]["completed"]

    def test_the_history_server_finds_logs_that_come_later(self, store, tmp_path, processes):
        store.put("logs/.keep", b"")
        logs = f"{store.url}/logs"
        api = serve_history(
            processes, logs, "--conf=spark.history.fs.update.interval=100ms", env=store.env
        )
        assert api.get("applications") == []
        settings = ["enabled=true", f"dir={logs}", "rolling.enabled=false"]
        options = [f"--conf=spark.eventLog.{setting}" for setting in settings]
        source = "sc.range(9, numSlices=3).sum(); show(sc.applicationId); sc.stop()"
        [app] = evaluate(tmp_path, source, *options, env=store.env)
        wait_for(lambda: [each["id"] for each in api.get("applications?status=completed")] == [app])

        def tasks():
            """The log may be renamed while the server is reading it."""
            status, text = api.fetch(f"/api/v1/applications/{app}/jobs")
            return status == 200 and [job["numCompletedTasks"] for job in json.loads(text)]

        wait_for(lambda: tasks() == [3], "the job's tasks")

    def test_utf16_is_read_whole_and_a_zip_is_refused(self, store, tmp_path):
        lines = [f"{i}\u010a" for i in range(9000)]
        store.put("wide", "\r\n".join(lines).encode("utf-16"))
        store.put("zip", b"PK\5\6" + bytes(18))
        source = f"""
            show(sc.textFile("{store.url}/wide", 3).collect())
            show(error(sc.textFile("{store.url}/zip").count))
        """
        wide, refusal = evaluate(tmp_path, source, env=store.env)
        assert wide == lines
        assert "/zip: it is zip data" in refusal

    def test_a_file_that_changed_since_it_was_listed_is_refused(self, store, tmp_path, processes):
        store.put("in/a", b"old\n" * 1000)
        source = f"""
            import pyspark
            sc = pyspark.SparkContext()
            inputs = [sc.textFile("{store.url}/in" + name, 2) for name in ("", "/a")]
            print([lines.count() for lines in inputs], flush=True)
            input()
            for lines in inputs:
                try:
                    print(lines.count())
                except Exception as failure:
                    print(failure)
        """
        command = VONK, "submit", "--master=local", write_program(tmp_path, source)
        driver = processes.start(*command, env=store.env, stdin=subprocess.PIPE)
        driver.wait_for_output("[1000, 1000]")
        store.put("in/a", b"new\n" * 1000)
        driver.communicate(b"\n", timeout=120)
        assert "\n1000\n" not in driver.output()
        assert "/in/a: the file was replaced while it was being read" in driver.output()

    def test_executors_need_nothing_but_what_the_driver_has(self, store, tmp_path, processes):
        store.put("in", b"a\nb\n")
        cluster = Cluster(processes, tmp_path)
        cluster.start_master()
        cluster.start_worker(env=dict.fromkeys(store.for_driver))
        source = f"""
            sc.setCheckpointDir("{store.url}/checkpoints")
            lines = sc.textFile("{store.url}/in", 1)
            lines.checkpoint()
            lines.count()
            lines.saveAsTextFile("{store.url}/out")
            show([lines.isCheckpointed(), sc.getConf().getAll()])
        """
        env = {**store.env, **store.for_driver, **cluster.env}
        [(checkpointed, shown)] = evaluate(tmp_path, source, f"--master={cluster.url}", env=env)
        assert checkpointed
        assert not any("AWS_" in key or "HDFS_" in key for key, _ in shown)
        assert store.get("out/part-00000") == b"a\nb\n"
