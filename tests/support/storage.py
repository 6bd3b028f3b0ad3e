"""What the suites of the remote stores share: short programs, and tests for every store."""

import json
import textwrap

from support import submit, vonk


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


ODD_NAMES = ["a b", "a+b", "a%20b", "a=b&c", "a?b#c", "a;b", "\u00e9\u4e16", "it's"]


class StoreTests:
    """A suite subclasses this, and gives the fixture `store`: an empty folder, with

    url, env, put(name, data), get(name) and names(folder).
    """

    def test_lines_cross_splits(self, store, tmp_path):
        store.put("in.txt", b"".join(b"%d\r\n" % i for i in range(400_000)))
        source = f"""
            lines = sc.textFile("{store.url}/in.txt", 7)
            show([lines.getNumPartitions(), lines.map(int).collect() == list(range(400_000))])
            show(lines.first())
        """
        assert evaluate(tmp_path, source, env=store.env) == [[7, True], "0"]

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
            sizes = sc.parallelize([12_000, 1, 0], 3)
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
            b"%0999d\n" % i for i in range(12_000)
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
        store.put("helper.py", b"def double(x):\n    return 2 * x\n")
        program = f"""
            import helper, pyspark
            with pyspark.SparkContext() as sc:
                sc.setCheckpointDir("{store.url}/checkpoints")
                doubled = sc.parallelize(range(100), 3).map(helper.double)
                doubled.checkpoint()
                print(doubled.count(), doubled.isCheckpointed(), doubled.sum())
        """
        store.put("program.py", textwrap.dedent(program).encode())
        settings = {
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": f"{store.url}/logs",
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
        }
        done = vonk(
            *("submit", "--master=local[2]", f"--py-files={store.url}/helper.py"),
            *(f"--conf={key}={value}" for key, value in settings.items()),
            f"{store.url}/program.py",
            env=store.env,
            cwd=tmp_path,
        )
        assert done.stdout == "100 True 9900\n"
        assert len(store.names("checkpoints")) == 1
        _, log = store.names("logs")
        events = [json.loads(line)["Event"] for line in store.get(f"logs/{log}").splitlines()]
        assert (events[0], events[-1]) == ("SparkListenerLogStart", "SparkListenerApplicationEnd")
