"""S3, against MinIO. Faults, and services that only Amazon has, come from a mock on loopback."""

import itertools
import json
import os
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.faulty_proxy import CUT, CUT_QUIETLY, DROP, LOSE_REPLY, faulty_proxy
from support.minio import ACCESS_KEY, SECRET_KEY, minio
from support.storage import StoreTests, evaluate, save

S3A = "--conf=spark.hadoop.fs.s3a."
PROVIDER = S3A + "aws.credentials.provider=org.apache.hadoop.fs.s3a."
NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


@pytest.fixture(scope="module")
def server():
    # The sandbox's /run is in memory, where MinIO's syncs cost nothing.
    with minio(Path(tempfile.mkdtemp(dir="/run"))) as running:
        yield running


class Folder:
    def __init__(self, server, home):
        self.server, self.prefix = server, f"{uuid.uuid4().hex}/"
        self.url = f"s3a://data/{self.prefix[:-1]}"
        own = {name: None for name in os.environ if name.startswith("AWS_")}
        self.env = {**own, **server.env, "HOME": home}

    def put(self, name, data):
        self.server.put(self.prefix + name, data)

    def get(self, name):
        return self.server.request(self.prefix + name)

    def names(self, folder):
        prefix = self.prefix + (folder and f"{folder}/")
        return sorted({key[len(prefix) :].split("/")[0] for key in self.server.keys(prefix)} - {""})

    def through(self, proxy):
        return {**self.env, "AWS_ENDPOINT_URL": f"http://{proxy.address}"}


@pytest.fixture
def store(server, tmp_path):
    yield Folder(server, tmp_path)
    assert server.pending_uploads() == []


def refusal(status, code, headers=None):
    body = f"<Error><Code>{code}</Code><Message>No.</Message></Error>"
    return status, headers or {}, body.encode()


def read(folder, url, *options, **settings):
    """The lines at `url`, or the error."""
    source = f"""
        lines = []
        show(error(lambda: lines.extend(sc.textFile("{url}", 1).collect())) or lines)
    """
    return evaluate(folder, source, *options, **settings)[0]


class TestS3(StoreTests):
    pass


def test_a_prefix_of_5000_objects_is_listed_completely(store, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: store.put(f"many/{i}", b"%d\n" % i), range(5000)))
    source = f"""
        show(sc.textFile("{store.url}/many", 1).getNumPartitions())
        show(sc.textFile("{store.url}/many/49??".replace("s3a", "s3"), 1).map(int).sum())
    """
    assert evaluate(tmp_path, source, env=store.env) == [5000, sum(range(4900, 5000))]


def test_keys_come_from_settings_or_the_profile(store, server, tmp_path):
    url = f"s3a://private/{store.prefix}"
    settings = [f"endpoint={server.address}", "connection.ssl.enabled=false", "secret.key=wrong"]
    settings += [f"access.key={ACCESS_KEY}", f"bucket.private.secret.key={SECRET_KEY}"]
    bare = {**store.env, **NO_KEYS, "AWS_ENDPOINT_URL": None}
    assert save(tmp_path, url, *(S3A + each for each in settings), env=bare) is None

    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(
        "[default]\naws_access_key_id=other\n[work]\n"
        f"aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"
    )
    assert read(tmp_path, url, env={**store.env, **NO_KEYS, "AWS_PROFILE": "work"}) == ["a"]


def test_hadoop_configuration_reaches_the_tasks(store, tmp_path):
    store.put("in", b"a\n")
    source = f"""
        sc.parallelize([1]).count()
        hadoop = sc._jsc.hadoopConfiguration()
        hadoop.set("fs.s3a.access.key", "{ACCESS_KEY}")
        hadoop.set("fs.s3a.secret.key", "{SECRET_KEY}")
        sc.textFile("{store.url}/in", 1).saveAsTextFile("{store.url}/out")
    """
    evaluate(tmp_path, source, env={**store.env, **NO_KEYS})
    assert store.get("out/part-00000") == b"a\n"


@pytest.mark.parametrize(
    ("url", "changes", "reason"),
    [
        ("s3a://private/x", {"AWS_SECRET_ACCESS_KEY": "hunter2"}, "SignatureDoesNotMatch"),
        ("s3a://private/x", {"AWS_ACCESS_KEY_ID": "nobody"}, "InvalidAccessKeyId"),
        ("s3a://private/x", {"AWS_SESSION_TOKEN": "hunter2"}, "Token"),
        ("s3a://private/x", {"AWS_SECRET_ACCESS_KEY": None}, "but no secret key"),
        ("s3a://absent/x", {}, "NoSuchBucket"),
        ("s3a://absent/*", {}, "NoSuchBucket"),
        ("s3a://key:hunter2@private/x", {}, "may not hold credentials"),
    ],
)
def test_a_refusal_gives_its_reason_and_no_secret(store, tmp_path, url, changes, reason):
    message = read(tmp_path, url, env={**store.env, **changes})
    assert reason in message
    assert "hunter2" not in message


def test_retries_come_to_an_end(store, tmp_path):
    with faulty_proxy(None, lambda _: DROP) as mock:
        message = read(tmp_path, store.url, S3A + "retry.limit=2", env=store.through(mock))
    assert mock.address in message
    assert len(mock.requests) == 3


def test_anonymous_access_must_be_asked_for(store, tmp_path):
    store.put("in", b"a\n")
    env = {**store.env, **NO_KEYS}
    anonymous = PROVIDER + "AnonymousAWSCredentialsProvider"
    assert read(tmp_path, store.url, anonymous, env=env) == ["a"]
    assert "AccessDenied" in read(tmp_path, "s3a://private/x", anonymous, env=env)


def test_a_role_is_fetched_only_when_a_setting_asks(store, tmp_path):
    store.put("in", b"a\n")
    keys = {"AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY}
    role = json.dumps({**keys, "Expiration": "2999-01-01T00:00:00Z"}).encode()

    def metadata(request):
        shown = request.headers["X-aws-ec2-metadata-token"] or request.headers["Authorization"]
        if request.command == "PUT":
            return 200, {}, b"pass"
        if shown != "pass":
            return 401, {}, b""
        return 200, {}, role if request.path.endswith("/worker") else b"worker\n"

    asked = PROVIDER + "auth.IAMInstanceCredentialsProvider"
    with faulty_proxy(None, metadata) as mock:
        root = f"http://{mock.address}"
        env = {**store.env, **NO_KEYS, "AWS_EC2_METADATA_SERVICE_ENDPOINT": root}
        assert "no S3 credentials" in read(tmp_path, store.url, env=env)
        assert mock.requests == []
        assert read(tmp_path, store.url, asked, env=env) == ["a"]
        assert len(mock.requests) == 6  # Once in the driver and once in the runner.

        env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{root}/container/worker"
        assert "HTTP status 401" in read(tmp_path, store.url, asked, env=env)
        env["AWS_CONTAINER_AUTHORIZATION_TOKEN"] = "pass"
        assert read(tmp_path, store.url, asked, env=env) == ["a"]


def test_throttling_and_broken_connections_change_nothing(store, server, tmp_path):
    text = b"".join(b"%d\n" % i for i in range(100_000))
    store.put("in", text)
    faults = {
        "GET": itertools.cycle([CUT, refusal(503, "SlowDown"), CUT_QUIETLY, None, None]),
        "HEAD": itertools.cycle([DROP, None]),
        "PUT": itertools.cycle([LOSE_REPLY, refusal(400, "RequestTimeout"), None]),
        "POST": itertools.cycle([refusal(200, "InternalError"), LOSE_REPLY, None]),
        "DELETE": itertools.repeat(None),
    }
    source = f'sc.textFile("{store.url}/in", 3).coalesce(1).saveAsTextFile("{store.url}/out")'
    with faulty_proxy(server.address, lambda request: next(faults[request.command])) as proxy:
        evaluate(tmp_path, source, "--master=local", env=store.through(proxy))
    assert store.names("out") == ["_SUCCESS", "part-00000"]
    assert store.get("out/part-00000") == text


def test_a_read_never_resumes_in_a_newer_object(store, server, tmp_path):
    store.put("in", b"old\n" * 1000)

    def replace_midway(request):
        if request.headers["If-Match"]:
            store.put("in", b"new\n" * 1000)
        return CUT if request.headers["Range"] and not request.headers["If-Match"] else None

    with faulty_proxy(server.address, replace_midway) as proxy:
        message = read(tmp_path, f"{store.url}/in", "--master=local", env=store.through(proxy))
    assert "replaced while it was being read" in message


def test_a_failed_commit_takes_its_parts_back(store, server, tmp_path):
    def refuse_one(request):
        if request.command == "POST" and "part-00002?uploadId" in request.path:
            return refusal(403, "QuotaExceeded")

    source = f'show(error(lambda: sc.parallelize("abcd", 4).saveAsTextFile("{store.url}/out")))'
    with faulty_proxy(server.address, refuse_one) as proxy:
        assert "QuotaExceeded" in evaluate(tmp_path, source, env=store.through(proxy))[0]
    assert store.names("") == []


def test_the_buckets_region_is_learnt(store, server, tmp_path):
    store.put("in", b"a\n")

    def insist(request):
        if "/eu-west-3/" not in request.headers["Authorization"]:
            return refusal(301, "PermanentRedirect", {"x-amz-bucket-region": "eu-west-3"})

    with faulty_proxy(server.address, insist) as proxy:
        assert read(tmp_path, store.url, env=store.through(proxy)) == ["a"]


def test_encryption_is_asked_for_or_refused_but_never_ignored(store, tmp_path, server):
    algorithm = S3A + "encryption.algorithm="
    with faulty_proxy(server.address, lambda _: None) as proxy:
        save(tmp_path, store.url, algorithm + "AES256", env=store.through(proxy))
    starts = [headers for method, _, headers in proxy.requests if method == "POST"]
    assert starts[0]["x-amz-server-side-encryption"] == "AES256"
    assert "only AES256" in save(tmp_path, store.url, algorithm + "SSE-C", env=store.env)
