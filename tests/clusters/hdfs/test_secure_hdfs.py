"""Kerberos, delegation tokens and HTTPS, against Hadoop's own servers and MIT's KDC."""

import uuid
from pathlib import Path

import pytest

from support import run
from support.certificates import make_certificate
from support.hadoop import JARS
from support.hadoop.secure import NAMENODE, secure_cluster
from support.standalone import Cluster
from support.storage import StoreTests, evaluate, read, save


@pytest.fixture(scope="module")
def hdfs(tmp_path_factory):
    with secure_cluster(tmp_path_factory.mktemp("secure"), "hdfs") as running:
        yield running


class Folder:
    def __init__(self, hdfs):
        self.hdfs, self.path = hdfs, f"/{uuid.uuid4().hex}"
        self.url = f"hdfs://localhost:8020{self.path}"
        self.stranger = {**hdfs.env, "HADOOP_CONF_DIR": hdfs.conf, "KRB5CCNAME": "MEMORY:none"}
        self.env = {**self.stranger, **hdfs.ticket}
        hdfs.ask("PUT", self.path, "MKDIRS")

    def put(self, name, data):
        self.hdfs.ask("PUT", f"{self.path}/{name}", "CREATE", data, overwrite="true")

    def get(self, name):
        return self.hdfs.ask("GET", f"{self.path}/{name}", "OPEN")

    def names(self, folder):
        listing = self.hdfs.ask("GET", f"{self.path}/{folder}", "LISTSTATUS")
        return [entry["pathSuffix"] for entry in listing["FileStatuses"]["FileStatus"]]

    def owner(self, name):
        return self.hdfs.ask("GET", f"{self.path}/{name}", "GETFILESTATUS")["FileStatus"]["owner"]


@pytest.fixture
def store(hdfs):
    return Folder(hdfs)


@pytest.fixture
def token(hdfs):
    return hdfs.ask("GET", "/", "GETDELEGATIONTOKEN")["Token"]["urlString"]


class TestWithATicket:
    test_reading = StoreTests.test_lines_cross_splits
    test_writing = StoreTests.test_large_small_and_empty_parts
    test_the_rest = StoreTests.test_programs_checkpoints_and_event_logs


def test_a_ticket_is_shown_when_the_server_asks_and_missed_by_name(store, tmp_path):
    url, bare = f"swebhdfs://{NAMENODE}{store.path}/out", {"HADOOP_CONF_DIR": None}
    assert "Kerberos ticket from kinit" in save(tmp_path, url, env={**store.stranger, **bare})
    assert "Kerberos ticket from kinit" in save(tmp_path, url, env=store.stranger)
    assert save(tmp_path, url, env={**store.env, **bare}) is None
    assert store.owner("out/part-00000") == "alice"


def test_a_certificate_must_be_trusted_and_name_the_host(store, tmp_path):
    other = make_certificate(tmp_path / "other.crt", tmp_path / "other.key", "DNS:localhost")
    for trusted in (None, other):
        assert "certificate" in read(
            tmp_path, store.url, env={**store.env, "SSL_CERT_FILE": trusted}
        )
    assert "host name '127.0.0.1'" in read(tmp_path, "swebhdfs://127.0.0.1/a", env=store.env)


def test_a_token_stands_for_a_ticket_until_it_is_cancelled(store, hdfs, token, tmp_path):
    given = f"--conf=vonk.hdfs.delegationToken={token}"
    assert save(tmp_path, f"{store.url}/out", given, env=store.stranger) is None
    assert read(tmp_path, f"{store.url}/out", given, env=store.stranger) == ["a"]
    assert store.owner("out/part-00000") == "alice"

    hdfs.ask("PUT", "/", "CANCELDELEGATIONTOKEN", token=token)
    message = read(tmp_path, f"{store.url}/out", given, env=store.stranger)
    assert "can't be found in cache" in message
    assert token not in message


def test_the_drivers_file_of_tokens_serves_the_executors_too(store, token, tmp_path, processes):
    run("java", "-cp", JARS, Path(__file__).with_name("Tokens.java"), token, tmp_path)
    standalone = Cluster(processes, tmp_path)
    standalone.start_master()
    standalone.start_worker(env={**store.stranger, "HADOOP_CONF_DIR": None})
    for name in ("WRITABLE", "PROTOBUF"):
        env = {**store.stranger, **standalone.env, "HADOOP_TOKEN_FILE_LOCATION": tmp_path / name}
        source = f'sc.parallelize("a", 1).saveAsTextFile("{store.url}/{name}")'
        evaluate(tmp_path, source, f"--master={standalone.url}", env=env)
        assert store.owner(f"{name}/part-00000") == "alice"

    (tmp_path / name).write_text(token)
    assert "PROTOBUF is not a whole file of tokens" in read(tmp_path, store.url, env=env)
