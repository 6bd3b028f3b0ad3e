"""HDFS, against Hadoop's own NameNode and DataNode. Faults come from a proxy on loopback."""

import base64
import itertools
import json
import uuid

import pytest

from support.faulty_proxy import CUT, CUT_QUIETLY, DROP, LOSE_REPLY, faulty_proxy
from support.hadoop import cluster, names_in, webhdfs, write_site_file
from support.storage import StoreTests, evaluate, save

NAMENODE = "localhost:9870"
USER = {"HADOOP_CONF_DIR": None, "HADOOP_USER_NAME": "root"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("hadoop"), "hdfs") as conf:
        yield conf


class Folder:
    def __init__(self):
        self.path = f"/{uuid.uuid4().hex}"
        self.url = f"hdfs://localhost:8020{self.path}"
        self.env = USER
        webhdfs("PUT", self.path, "MKDIRS")

    def put(self, name, data):
        webhdfs("PUT", f"{self.path}/{name}", "CREATE", data)

    def get(self, name):
        return webhdfs("GET", f"{self.path}/{name}", "OPEN")

    def names(self, folder):
        return names_in(f"{self.path}/{folder}")


@pytest.fixture
def store(site):
    return Folder()


class TestHdfs(StoreTests):
    pass


def test_plain_paths_follow_the_default_file_system(store, site, tmp_path):
    for i in range(45):  # The server gives 20 names a page.
        store.put(f"many/{i}", b"%d\n" % i)
    source = f"""
        many = "{store.path}/many"
        show(sc.textFile(many).map(int).sum())
        show(sc.textFile(f"hdfs://{{many}}/4?,webhdfs://{NAMENODE}{{many}}/1", 1).count())
        sc.parallelize("a", 1).saveAsTextFile("relative")
    """
    assert evaluate(tmp_path, source, env={**USER, "HADOOP_CONF_DIR": site}) == [sum(range(45)), 6]
    assert names_in("/user/root/relative") == ["_SUCCESS", "part-00000"]


def test_tasks_prefer_the_hosts_of_their_blocks(store, tmp_path):
    store.put("in", (b"x" * 1023 + b"\n") * 3072)
    (tmp_path / "logs").mkdir()
    source = f'show(sc.textFile("{store.url}/in", 1).glom().count()); sc.stop()'
    settings = ["enabled=true", "dir=logs", "compress=false", "rolling.enabled=false"]
    options = [
        "--master=local-cluster[1,1,1024]",
        *(f"--conf=spark.eventLog.{s}" for s in settings),
    ]
    env = {**USER, "SPARK_LOCAL_HOSTNAME": "localhost"}
    assert evaluate(tmp_path, source, *options, env=env) == [3]
    [log] = (tmp_path / "logs").iterdir()
    events = [json.loads(line) for line in log.read_text().splitlines()]
    ends = [event for event in events if event["Event"] == "SparkListenerTaskEnd"]
    assert [event["Task Info"]["Locality"] for event in ends] == ["NODE_LOCAL"] * 3


def test_a_refusal_gives_hadoops_reason(store, tmp_path):
    stranger = {**USER, "HADOOP_USER_NAME": "stranger"}
    assert "Permission denied: user=stranger" in save(tmp_path, f"{store.url}/a", env=stranger)
    once = "--conf=vonk.hdfs.retries=0"
    assert "web address" in save(tmp_path, "webhdfs://localhost:8020/a", once, env=USER)

    webhdfs("PUT", store.path, "SETQUOTA", storagespacequota=1000)
    assert "quota" in save(tmp_path, f"{store.url}/a", once, env=USER)
    assert store.names("") == []


def test_a_delegation_token_comes_from_a_setting_or_a_containers_file(store, tmp_path):
    token = webhdfs("GET", "/", "GETDELEGATIONTOKEN")["Token"]["urlString"]
    fields = base64.urlsafe_b64decode(token + "==")
    (tmp_path / "tokens").write_bytes(b"HDTS\0\1\5alias" + fields + b"\0")
    with faulty_proxy(NAMENODE, lambda _: None) as proxy:
        url = f"webhdfs://{proxy.address}{store.path}"
        save(tmp_path, f"{url}/a", f"--conf=vonk.hdfs.delegationToken={token}", env=USER)
        save(tmp_path, f"{url}/b", env={**USER, "HADOOP_TOKEN_FILE_LOCATION": tmp_path / "tokens"})
    assert len(proxy.requests) >= 4
    assert all(f"&delegation={token}" in path for _, path, _ in proxy.requests)
    assert not any("user.name" in path for _, path, _ in proxy.requests)


def test_a_standby_or_dead_namenode_is_passed_over(store, tmp_path):
    refusal = json.dumps({"RemoteException": {"exception": "StandbyException", "message": "No."}})
    with (
        faulty_proxy(None, lambda _: DROP) as dead,
        faulty_proxy(None, lambda _: (403, {}, refusal.encode())) as standby,
    ):
        addresses = {"a": dead.address, "b": standby.address, "c": NAMENODE}
        nodes = {f"dfs.namenode.http-address.main.{name}": at for name, at in addresses.items()}
        write_site_file(tmp_path / "hdfs-site.xml", {"dfs.ha.namenodes.main": "a, b, c", **nodes})
        env = {**USER, "HADOOP_CONF_DIR": tmp_path}
        assert save(tmp_path, f"hdfs://main{store.path}/out", env=env) is None
    assert dead.requests and standby.requests
    assert store.get("out/part-00000") == b"a\n"


def test_broken_connections_change_nothing(store, tmp_path):
    text = b"".join(b"%d\n" % i for i in range(100_000))
    store.put("in", text)
    reads = itertools.cycle([CUT, CUT_QUIETLY, DROP, None])
    changes = itertools.cycle([LOSE_REPLY, None])

    def choose(request):
        if "op=OPEN" in request.path:
            return next(reads)
        return None if request.command == "GET" else next(changes)

    with faulty_proxy(NAMENODE, choose) as proxy:
        url = f"webhdfs://{proxy.address}{store.path}"
        source = f'sc.textFile("{url}/in", 3).coalesce(1).saveAsTextFile("{url}/out")'
        evaluate(tmp_path, source, "--master=local", env=USER)
    assert store.names("") == ["in", "out"]
    assert store.get("out/part-00000") == text
