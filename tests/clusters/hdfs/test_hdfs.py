"""HDFS, against Hadoop's own NameNode and DataNode. Faults come from a proxy on loopback."""

import itertools
import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from scenarios import AWAIT_EXECUTORS

from support import hadoop
from support.faulty_proxy import CUT, CUT_QUIETLY, DROP, LOSE_REPLY, STALL, faulty_proxy
from support.hadoop import cluster, names_in, webhdfs, write_site_file
from support.standalone import Cluster
from support.storage import StoreTests, evaluate, read, save

NAMENODE = "localhost:9870"
USER = {"HADOOP_CONF_DIR": None, "HADOOP_USER_NAME": hadoop.USER}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("hadoop"), "hdfs") as conf:
        yield conf


class Folder:
    def __init__(self):
        self.path = f"/{uuid.uuid4().hex}"
        self.url = f"hdfs://localhost:8020{self.path}"
        self.env = USER
        self.for_driver = {"HADOOP_USER_NAME": "owner"}
        webhdfs("PUT", self.path, "MKDIRS")
        webhdfs("PUT", self.path, "SETOWNER", owner="owner")

    def put(self, name, data):
        webhdfs("PUT", f"{self.path}/{name}", "CREATE", data, overwrite="true")

    def get(self, name):
        return webhdfs("GET", f"{self.path}/{name}", "OPEN")

    def names(self, folder):
        return names_in(f"{self.path}/{folder}")


@pytest.fixture
def store(site):
    return Folder()


def refusal(status, exception):
    remote = {"exception": exception, "message": "No."}
    return status, {}, json.dumps({"RemoteException": remote}).encode()


class TestHdfs(StoreTests):
    pass


def test_plain_paths_follow_the_default_file_system(store, site, tmp_path):
    with ThreadPoolExecutor(8) as pool:  # The server gives 20 names a page.
        list(pool.map(lambda i: store.put(f"many/{i}", b"%d\n" % i), range(45)))
    source = f"""
        many = "{store.path}/many"
        show(sc.textFile(many).map(int).sum())
        show(sc.textFile(f"hdfs://{{many}}/4?,webhdfs://{NAMENODE}{{many}}/1", 1).count())
        sc.parallelize("a", 1).saveAsTextFile("relative")
        sc.addFile(f"hdfs://{{many}}/7")
        show(open(pyspark.SparkFiles.get("7")).read())
        for folder in ("{store.path}/c", "hdfs://{store.path}/c"):
            sc.setCheckpointDir(folder)
            show(os.path.dirname(sc.getCheckpointDir()))
    """
    shown = evaluate(tmp_path, source, env={**USER, "HADOOP_CONF_DIR": site})
    assert shown == [sum(range(45)), 6, "7\n", f"{store.url}/c", f"{store.url}/c"]
    assert names_in(f"{hadoop.HOME}/relative") == ["_SUCCESS", "part-00000"]


def localities(tmp_path, source, *options, env):
    """The (host, locality) of each task that `source` runs."""
    (tmp_path / "logs").mkdir()
    settings = ["enabled=true", "dir=logs", "compress=false", "rolling.enabled=false"]
    options = *options, *(f"--conf=spark.eventLog.{setting}" for setting in settings)
    evaluate(tmp_path, f"{source}; sc.stop()", *options, env=env)
    [log] = (tmp_path / "logs").iterdir()
    events = [json.loads(line) for line in log.read_text().splitlines()]
    ends = [event["Task Info"] for event in events if event["Event"] == "SparkListenerTaskEnd"]
    return [(task["Host"], task["Locality"]) for task in ends]


def test_tasks_go_to_the_host_of_their_blocks(store, tmp_path, processes):
    """The only DataNode is on localhost. The name service is known only to the driver."""
    store.put("in", (b"x" * 1023 + b"\n") * 4096)
    standalone = Cluster(processes, tmp_path)
    standalone.start_master()
    for host in ("node1", "localhost"):
        standalone.start_worker(cores=1, host=host, env=USER)
    write_site_file(tmp_path / "hdfs-site.xml", {"dfs.namenode.http-address.main": NAMENODE})
    tasks = localities(
        tmp_path,
        f'sc.textFile("hdfs://main{store.path}/in", 1).count()',
        f"--master={standalone.url}",
        "--conf=spark.locality.wait=1h",
        "--conf=spark.cores.max=2",
        *AWAIT_EXECUTORS,
        env={**USER, **standalone.env, "HADOOP_CONF_DIR": tmp_path},
    )
    assert tasks == [("localhost", "NODE_LOCAL")] * 4


def test_an_older_server_or_a_gateway_will_do(store, tmp_path):
    def know_less(request):
        request.path = re.sub("&renameoptions=[A-Z]*", "", request.path)
        if re.search("op=(LISTSTATUS_BATCH|GETFILEBLOCKLOCATIONS|APPEND)", request.path):
            return refusal(400, "IllegalArgumentException")

    store.put("in/a", b"new\n")
    store.put("out/part-00000", b"old\n")
    with faulty_proxy(NAMENODE, know_less) as proxy:
        url = f"webhdfs://{proxy.address}{store.path}"
        source = f'[sc.textFile("{url}/in", 1).saveAsTextFile("{url}/" + o) for o in ("out", "o")]'
        options = (
            "--master=local-cluster[1,1,1024]",
            "--conf=spark.hadoop.validateOutputSpecs=false",
        )
        env = {**USER, "SPARK_LOCAL_HOSTNAME": "localhost"}
        assert localities(tmp_path, source, *options, env=env) == [("localhost", "NODE_LOCAL")] * 2
    assert store.get("out/part-00000") == store.get("o/part-00000") == b"new\n"


@pytest.mark.parametrize(
    ("operation", "reply", "reason"),
    [
        ("RENAME", (200, {}, b'{"boolean": false}'), "did not rename"),
        ("RENAME", refusal(200, "IOException"), "IOException: No."),
        ("MKDIRS", (200, {}, b'{"boolean": false}'), "did not create"),
        ("GETFILESTATUS", (200, {}, b"<html>Please log in"), "is not WebHDFS"),
        ("GETFILESTATUS", STALL, "no answer for"),
    ],
)
def test_a_reply_of_200_is_not_yet_a_success(store, tmp_path, operation, reply, reason):
    options = ["--conf=spark.hadoop.dfs.webhdfs.socket.read-timeout=300ms"] * (reply == STALL)
    with faulty_proxy(NAMENODE, lambda r: reply if operation in r.path else None) as proxy:
        url = f"webhdfs://{proxy.address}{store.path}/out"
        assert reason in save(tmp_path, url, *options, env=USER)
    assert store.names("") == []


def test_new_files_follow_the_clients_settings(store, tmp_path):
    options = "--conf=spark.hadoop.dfs.replication=2", "--conf=spark.hadoop.dfs.blocksize=3m"
    assert save(tmp_path, f"{store.url}/out", *options, env=USER) is None
    status = webhdfs("GET", f"{store.path}/out/part-00000", "GETFILESTATUS")["FileStatus"]
    assert (status["replication"], status["blockSize"]) == (2, 3 << 20)


def permissions(*paths):
    return [webhdfs("GET", path, "GETFILESTATUS")["FileStatus"]["permission"] for path in paths]


@pytest.mark.parametrize(
    ("umask", "folder", "file"),
    [(None, "755", "644"), ("077", "700", "600"), ("ug=rwx,o=", "770", "660")],
)
def test_output_follows_the_umask_of_the_site_files(store, tmp_path, umask, folder, file):
    write_site_file(
        tmp_path / "core-site.xml", {"fs.permissions.umask-mode": umask} if umask else {}
    )
    assert save(tmp_path, f"{store.url}/out", env={**USER, "HADOOP_CONF_DIR": tmp_path}) is None
    paths = (f"{store.path}/out{name}" for name in ("", "/part-00000", "/_SUCCESS"))
    assert permissions(*paths) == [folder, file, file]


def test_an_event_log_is_for_its_owner_and_group(store, tmp_path):
    store.put("logs/.keep", b"")
    settings = "enabled=true", f"dir={store.url}/logs", "rolling.enabled=true"
    options = (f"--conf=spark.eventLog.{setting}" for setting in settings)
    [app] = evaluate(tmp_path, "show(sc.applicationId); sc.stop()", *options, env=USER)
    log = f"{store.path}/logs/eventlog_v2_{app}"
    assert permissions(log, *(f"{log}/{name}" for name in names_in(log))) == ["770", "660", "660"]


def test_a_namenode_without_webhdfs_gets_the_setting_named(tmp_path):
    with faulty_proxy(None, lambda _: (404, {}, b"<html>Error 404 Not Found")) as namenode:
        message = read(tmp_path, f"webhdfs://{namenode.address}/in", env=USER)
    assert "dfs.webhdfs.enabled=true" in message


def test_a_refusal_gives_hadoops_reason(store, tmp_path):
    stranger = {**USER, "HADOOP_USER_NAME": "stranger"}
    assert "Permission denied: user=stranger" in save(tmp_path, f"{store.url}/a", env=stranger)
    once = "--conf=vonk.hdfs.retries=0"
    assert "web address" in save(tmp_path, "webhdfs://localhost:8020/a", once, env=USER)

    webhdfs("PUT", store.path, "SETQUOTA", storagespacequota=1000)
    assert "quota" in save(tmp_path, f"{store.url}/a", once, env=USER)
    for lines in (10_000, 40_000):  # In one request, and streamed.
        rdd = f'sc.range({lines}, numSlices=1).map(lambda _: "x" * 999)'
        source = f'show(error(lambda: {rdd}.saveAsTextFile("{store.url}/a")))'
        assert "quota" in evaluate(tmp_path, source, env=USER)[0]
    assert store.names("") == []


def test_a_standby_or_dead_namenode_is_passed_over(store, tmp_path):
    with (
        faulty_proxy(None, lambda _: DROP) as dead,
        faulty_proxy(None, lambda _: refusal(403, "StandbyException")) as standby,
    ):
        addresses = {"a": dead.address, "b": standby.address, "c": NAMENODE}
        nodes = {f"dfs.namenode.http-address.main.{name}": at for name, at in addresses.items()}
        write_site_file(tmp_path / "hdfs-site.xml", {"dfs.ha.namenodes.main": "a, b, c", **nodes})
        env = {**USER, "HADOOP_CONF_DIR": tmp_path}
        assert save(tmp_path, f"hdfs://main{store.path}/out", env=env) is None
    assert dead.requests and standby.requests
    assert store.get("out/part-00000") == b"a\n"


def test_a_standby_does_not_hide_why_the_other_namenode_failed(store, tmp_path):
    with (
        faulty_proxy(None, lambda _: refusal(403, "SafeModeException")) as active,
        faulty_proxy(None, lambda _: refusal(403, "StandbyException")) as standby,
    ):
        addresses = {"a": active.address, "b": standby.address}
        nodes = {f"dfs.namenode.http-address.main.{name}": at for name, at in addresses.items()}
        write_site_file(tmp_path / "hdfs-site.xml", {"dfs.ha.namenodes.main": "a, b", **nodes})
        options = "hdfs://main/in", "--conf=vonk.hdfs.retries=1"
        assert "SafeMode" in read(tmp_path, *options, env={**USER, "HADOOP_CONF_DIR": tmp_path})


def test_broken_connections_change_nothing(store, tmp_path):
    text = b"".join(b"%d\n" % i for i in range(100_000))
    store.put("in", text)
    reads = itertools.cycle([CUT, CUT_QUIETLY, DROP, None])
    changes = itertools.cycle([LOSE_REPLY, None])

    answers = itertools.cycle([CUT_QUIETLY, None, None])

    def choose(request):
        if "op=OPEN" in request.path:
            return next(reads)
        return next(answers if request.command == "GET" else changes)

    with faulty_proxy(NAMENODE, choose) as proxy:
        url = f"webhdfs://{proxy.address}{store.path}"
        source = f'sc.textFile("{url}/in", 3).coalesce(1).saveAsTextFile("{url}/out")'
        evaluate(tmp_path, source, "--master=local", env=USER)
    assert store.names("") == ["in", "out"]
    assert store.get("out/part-00000") == text


def datanode_of(path):
    reply = json.loads(webhdfs("GET", path, "OPEN", noredirect="true"))
    return urlsplit(reply["Location"]).netloc


def test_a_datanode_that_fails_is_passed_over(store, tmp_path):
    store.put("in", b"a\n")
    datanode = datanode_of(f"{store.path}/in")

    def name_the_dead_one(request):
        if "op=OPEN" in request.path and "excludedatanodes=127.0.0.1" not in request.path:
            return 307, {"Location": f"http://{dead.address}/"}, b""
        if "op=OPEN" in request.path:
            query = f"{request.path}&namenoderpcaddress=localhost:8020"
            return 307, {"Location": f"http://{datanode}{query}"}, b""

    with (
        faulty_proxy(None, lambda _: DROP) as dead,
        faulty_proxy(NAMENODE, name_the_dead_one) as to,
    ):
        assert read(tmp_path, f"webhdfs://{to.address}{store.path}/in", env=USER) == ["a"]


def test_an_event_log_outlives_failed_appends(store, tmp_path):
    store.put("logs/.keep", b"")
    datanode = datanode_of(f"{store.path}/logs/.keep")

    def keep_alive(status, headers, content):
        return status, {**headers, "Connection": "keep-alive"}, content

    faults = itertools.cycle([keep_alive, LOSE_REPLY, keep_alive, DROP, keep_alive])

    def detour(status, headers, content):
        location = headers.get("Location", "").replace(datanode, unsteady.address)
        return status, {**headers, "Location": location}, content

    source = f"""
        from urllib.request import urlopen
        def size():
            url = "http://{NAMENODE}/webhdfs/v1{store.path}?op=GETCONTENTSUMMARY"
            return json.load(urlopen(url))["ContentSummary"]["length"]
        for _ in range(5):
            before = size()
            sc.range(1).count()
            while size() <= before:
                pass
        sc.stop()
    """
    with (
        faulty_proxy(datanode, lambda _: next(faults)) as unsteady,
        faulty_proxy(NAMENODE, lambda _: detour) as namenode,
    ):
        logs = f"dir=webhdfs://{namenode.address}{store.path}/logs"
        settings = "enabled=true", logs, "compress=false", "rolling.enabled=false"
        evaluate(tmp_path, source, *(f"--conf=spark.eventLog.{s}" for s in settings), env=USER)
    assert any("op=APPEND" in path for _, path, _ in unsteady.requests)
    _, log = store.names("logs")
    events = [json.loads(line) for line in store.get(f"logs/{log}").splitlines()]
    assert [e["Job ID"] for e in events if e["Event"] == "SparkListenerJobEnd"] == list(range(5))
