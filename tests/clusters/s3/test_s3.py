"""S3, against MinIO. Faults, and services that only Amazon has, come from a mock on loopback."""

import base64
import hashlib
import itertools
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path

import pytest

from support import VONK, run, vonk, wait_for, write_program
from support.certificates import make_certificate
from support.faulty_proxy import CUT, CUT_QUIETLY, DROP, LOSE_REPLY, STALL, faulty_proxy
from support.minio import ACCESS_KEY, NO_KEYS, S3A, SECRET_KEY, minio, refusal
from support.storage import StoreTests, evaluate, read, save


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


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (DROP, "Empty reply"),
        (STALL, "no answer for"),
        (refusal(503, "SlowDown"), "SlowDown: No."),
        (refusal(400, "ExpiredToken"), "ExpiredToken: No."),
    ],
)
def test_retries_come_to_an_end(store, tmp_path, fault, reason):
    limit = "retry.throttle.limit" if "SlowDown" in reason else "retry.limit"
    options = [f"{S3A}{limit}=2", *[S3A + "connection.timeout=1000"] * (fault == STALL)]
    with faulty_proxy(None, lambda _: fault) as mock:
        assert reason in read(tmp_path, store.url, *options, env=store.through(mock))
        wait_for(lambda: len(mock.requests) >= 3, "the mock to note what it never answered")
    assert len(mock.requests) == 3


@pytest.mark.parametrize("spell", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_a_throttled_request_waits_as_long_as_it_is_asked_to(store, server, tmp_path, spell):
    store.put("in", b"a\n")
    times = []

    def throttle_once(_):
        times.append(time.monotonic())
        return refusal(503, "SlowDown", {"Retry-After": spell()}) if len(times) == 1 else None

    with faulty_proxy(server.address, throttle_once) as proxy:
        assert read(tmp_path, f"{store.url}/in", env=store.through(proxy)) == ["a"]
    assert times[1] - times[0] >= 1


def test_a_wrong_clock_is_corrected_from_the_servers(store, tmp_path):
    there = time.time() + 86400 * 400

    def insist(request):
        if not request.headers["x-amz-date"].startswith(time.strftime("%Y", time.gmtime(there))):
            return refusal(403, "RequestTimeTooSkewed", {"Date": formatdate(there, usegmt=True)})
        return 200, {}, b"a\n"

    with faulty_proxy(None, insist) as mock:
        assert read(tmp_path, f"{store.url}/in", env=store.through(mock)) == ["a"]


def test_an_object_that_may_not_be_read_gives_the_reason(store, server, tmp_path):
    def refuse_objects(request):
        return None if "list-type" in request.path else refusal(403, "InvalidObjectState")

    with faulty_proxy(server.address, refuse_objects) as proxy:
        assert "InvalidObjectState" in read(tmp_path, f"{store.url}/in", env=store.through(proxy))


def page(token, *keys):
    rows = "".join(f"<Contents><Key>{key}</Key><Size>2</Size></Contents>" for key in keys)
    more = f"<NextContinuationToken>{token}</NextContinuationToken>" if token else ""
    truncated = f"<IsTruncated>{str(token is not None).lower()}</IsTruncated>"
    return 200, {}, f"<ListBucketResult>{truncated}{more}{rows}</ListBucketResult>".encode()


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        (
            [page("1", "d/a"), (200, {}, b""), page("2"), (200, {}, b"<Li"), page(None, "d/b")],
            "['a', 'a']",
        ),
        ([page("1", "d/a"), page("2", "d/b"), page("1", "d/a")], "no way to go on"),
        ([page("", "d/a")], "no way to go on"),
    ],
    ids=["empty and broken pages", "a cycle", "no token"],
)
def test_a_listing_is_whole_or_an_error(store, server, tmp_path, pages, expected):
    pages = iter(pages)

    def serve(request):
        return next(pages) if "list-type" in request.path else (200, {}, b"a\n")

    with faulty_proxy(server.address, serve) as mock:
        assert expected in str(read(tmp_path, "s3a://data/d/*", env=store.through(mock)))


def test_https_needs_a_certificate_that_is_trusted_and_names_the_host(store, tmp_path):
    other = make_certificate(tmp_path / "other.crt", tmp_path / "other.key", "IP:127.0.0.1")
    source = """
        sc.range(7000, numSlices=1).map(lambda n: "%0999d" % n).saveAsTextFile("s3a://private/out")
        show(sc.textFile("s3a://private/out", 3).map(int).sum())
    """
    with minio(Path(tempfile.mkdtemp(dir="/run")), tls=True) as secure:
        env = {**store.env, **secure.env, "SSL_CERT_FILE": None}
        trusting = {**env, "AWS_CA_BUNDLE": secure.certificate}
        options = S3A + "multipart.size=5m", f"{S3A}endpoint={secure.address}"
        assert evaluate(tmp_path, source, *options, env=trusting) == [sum(range(7000))]
        assert run(*secure.curl("/private/out/part-00000")).stdout.count("\n") == 7000

        by_name = secure.url.replace("127.0.0.1", "localhost")
        for wrong, reason in [
            (env, "self-signed certificate; AWS_CA_BUNDLE"),
            ({**env, "AWS_CA_BUNDLE": other}, "certificate"),
            ({**env, "AWS_CA_BUNDLE": tmp_path / "absent"}, "absent"),
            ({**trusting, "AWS_ENDPOINT_URL": by_name}, "host name 'localhost'"),
        ]:
            assert reason in read(tmp_path, "s3a://private/out", env=wrong)


def test_event_logs_need_a_bucket_but_no_folder(store, server, tmp_path):
    options = "--conf=spark.eventLog.enabled=true", f"--conf=spark.eventLog.dir={store.url}/logs"
    evaluate(tmp_path, "sc.range(1).count(); sc.stop()", *options, env=store.env)
    [log] = store.names("logs")
    (tmp_path / "spark-defaults.conf").write_text(f"spark.hadoop.fs.s3a.endpoint {server.url}")
    env = {**store.env, **NO_KEYS, "AWS_ENDPOINT_URL": None, "SPARK_CONF_DIR": tmp_path}
    keys = f"{S3A}access.key={ACCESS_KEY}", f"{S3A}secret.key={SECRET_KEY}"
    for command in ("report", "simulate"):
        done = vonk(command, *keys, f"{store.url}/logs/{log}", env=env)
        assert done.stdout and "s3a" not in done.stderr
    with pytest.raises(AssertionError, match="spark.eventLog.dir: .*NoSuchBucket"):
        evaluate(tmp_path, "", *options, "--conf=spark.eventLog.dir=s3a://absent/x", env=store.env)


def test_throttling_and_broken_connections_change_nothing(store, server, tmp_path):
    text = b"".join(b"%d\n" % i for i in range(100_000))
    store.put("in", text)
    faults = {
        "GET": itertools.cycle([CUT, refusal(503, "SlowDown"), CUT_QUIETLY, None, None]),
        "HEAD": itertools.cycle([DROP, CUT_QUIETLY, None]),
        "PUT": itertools.cycle([LOSE_REPLY, refusal(400, "RequestTimeout"), None]),
        "POST": itertools.cycle([refusal(200, "InternalError"), (200, {}, b" "), LOSE_REPLY, None]),
        "DELETE": itertools.repeat(None),
    }
    source = f'sc.textFile("{store.url}/in", 3).coalesce(1).saveAsTextFile("{store.url}/out")'
    with faulty_proxy(server.address, lambda request: next(faults[request.command])) as proxy:
        evaluate(tmp_path, source, "--master=local", env=store.through(proxy))
    assert store.names("out") == ["_SUCCESS", "part-00000"]
    assert store.get("out/part-00000") == text


def test_a_completion_that_libcurl_repeats_by_itself_is_a_success(store, server, tmp_path):
    faults = iter([LOSE_REPLY])

    def lose_one(request):
        completes = request.command == "POST" and "uploadId" in request.path
        return next(faults, None) if completes else None

    with faulty_proxy(server.address, lose_one) as proxy:
        assert save(tmp_path, store.url, env=store.through(proxy)) is None
    assert store.get("part-00000") == b"a\n"


def only_half(status, headers, content):
    """A shorter range than was asked for, which says so."""
    first, size = re.match(r"bytes (\d+)-\d+/(\d+)", headers["Content-Range"]).groups()
    half = content[: len(content) // 2 + 1]
    extent = f"bytes {first}-{int(first) + len(half) - 1}/{size}"
    return status, {**headers, "Content-Length": len(half), "Content-Range": extent}, half


@pytest.mark.parametrize(
    "fault", ["short range", "short object", "error as data", "no ranges", "other tags"]
)
def test_a_reply_that_looks_whole_is_checked(store, server, tmp_path, fault):
    text = b"".join(b"%d\n" % i for i in range(10_000))
    store.put("d/in", text)
    replies = {
        "short range": itertools.cycle([only_half, None]),
        "short object": itertools.cycle([(200, {}, text[:1000]), None]),
        "error as data": itertools.cycle([refusal(200, "InternalError"), None]),
        "no ranges": itertools.repeat((200, {}, text)),
        "other tags": itertools.repeat(lambda s, headers, c: (s, {**headers, "ETag": "x"}, c)),
    }[fault]
    source = f'show(sc.textFile("{store.url}/d", 3).map(int).collect() == list(range(10_000)))'
    with faulty_proxy(server.address, lambda r: r.headers["Range"] and next(replies)) as proxy:
        assert evaluate(tmp_path, source, "--master=local", env=store.through(proxy)) == [True]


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


def test_uploads_under_another_basename_are_abandoned_too(store, tmp_path):
    """The fixture checks that no upload is left."""
    source = f"""
        def fail_second(pair):
            return pair if pair[0] == "a" else 1 / 0
        pairs = sc.parallelize([("a", 1), ("b", 2)], 2)
        text = "org.apache.hadoop.mapreduce.lib.output.TextOutputFormat"
        conf = {{"mapreduce.output.basename": "day"}}
        pairs.saveAsNewAPIHadoopFile("{store.url}/out", text, conf=conf)
        broken = pairs.map(fail_second)
        save = lambda: broken.saveAsNewAPIHadoopFile("{store.url}/no", text, conf=conf)
        show("ZeroDivision" in error(save))
    """
    assert evaluate(tmp_path, source, "--master=local[1]", env=store.env) == [True]
    assert store.names("out") == ["_SUCCESS", "day-r-00000", "day-r-00001"]


def test_a_bucket_goes_in_the_host_name_of_an_endpoint_that_has_a_domain(store, server, tmp_path):
    """libcurl takes every name under localhost to be loopback."""
    with faulty_proxy(server.address, lambda _: None) as proxy:
        host = proxy.address.replace("127.0.0.1", "s3.localhost")
        assert save(tmp_path, store.url, f"{S3A}endpoint=http://{host}", env=store.env) is None
    assert {headers["Host"] for *_, headers in proxy.requests} == {f"data.{host}"}
    assert store.get("part-00000") == b"a\n"


def test_the_buckets_region_is_learnt(store, server, tmp_path):
    store.put("in", b"a\n")

    def insist(request):
        if "/eu-west-3/" not in request.headers["Authorization"]:
            return refusal(301, "PermanentRedirect", {"x-amz-bucket-region": "eu-west-3"})

    with faulty_proxy(server.address, insist) as proxy:
        assert read(tmp_path, store.url, env=store.through(proxy)) == ["a"]


def test_settings_for_new_objects_are_sent_or_refused_but_never_ignored(store, tmp_path, server):
    algorithm = S3A + "encryption.algorithm="
    others = "acl.default=BucketOwnerFullControl", "create.storage.class=reduced_redundancy"
    options = [S3A + each for each in (*others, "requester.pays.enabled=true")]
    with faulty_proxy(server.address, lambda _: None) as proxy:
        save(tmp_path, store.url, algorithm + "AES256", *options, env=store.through(proxy))
    starts = [headers for method, _, headers in proxy.requests if method == "POST"]
    assert starts[0]["x-amz-server-side-encryption"] == "AES256"
    assert starts[0]["x-amz-acl"] == "bucket-owner-full-control"
    assert starts[0]["x-amz-storage-class"] == "REDUCED_REDUNDANCY"
    assert all(headers["x-amz-request-payer"] == "requester" for *_, headers in proxy.requests)
    assert "only AES256" in save(tmp_path, store.url, algorithm + "SSE-C", env=store.env)


def completes(request):
    return request.command == "POST" and "uploadId" in request.path


def test_throttling_of_a_commit_has_a_budget_of_its_own(store, server, tmp_path):
    faults = iter([refusal(503, "SlowDown"), (429, {}, b""), refusal(200, "SlowDown")])
    with faulty_proxy(server.address, lambda r: next(faults, None) if completes(r) else None) as to:
        assert save(tmp_path, store.url, S3A + "retry.limit=0", env=store.through(to)) is None
    assert store.get("part-00000") == b"a\n"


def test_every_upload_has_a_checksum_and_a_damaged_one_is_sent_again(store, server, tmp_path):
    sums, damage = [], iter([b"b\n"])

    def watch(request):
        if request.command == "PUT":
            expected = base64.b64encode(hashlib.md5(request.body).digest()).decode()
            sums.append(request.headers["Content-MD5"] == expected)
            request.body = next(damage, request.body)

    unsigned = S3A + "aws.credentials.provider=AnonymousAWSCredentialsProvider"
    with faulty_proxy(server.address, watch) as proxy:
        assert save(tmp_path, store.url, unsigned, env=store.through(proxy)) is None
    assert sums == [True] * 3
    assert store.get("part-00000") == b"a\n"


def test_a_bucket_with_object_lock_takes_output(store, server, tmp_path):
    rule = (
        b"<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule>"
        b"<DefaultRetention><Mode>GOVERNANCE</Mode><Days>1</Days></DefaultRetention>"
        b"</Rule></ObjectLockConfiguration>"
    )
    checksum = "Content-MD5:" + base64.b64encode(hashlib.md5(rule).digest()).decode()
    run(*server.curl("/locked", "-XPUT", "-H", "x-amz-bucket-object-lock-enabled:true"))
    run(*server.curl("/locked?object-lock=", "-XPUT", "-H", checksum, "-d", rule.decode()))
    assert save(tmp_path, "s3a://locked/out", env=store.env) is None
    assert read(tmp_path, "s3a://locked/out", env=store.env) == ["a"]


def test_the_folder_markers_of_emr_are_not_files(store, tmp_path):
    store.put("day=1/a", b"a\n")
    store.put("day=1_$folder$", b"")
    source = f'show(sc.wholeTextFiles("{store.url}/*").keys().collect())'
    assert evaluate(tmp_path, source, env=store.env) == [[f"{store.url}/day=1/a"]]


def test_a_directory_bucket_is_refused_by_name(store, tmp_path):
    message = read(tmp_path, "s3a://fast--usw2-az1--x-s3/in", env=store.env)
    assert "fast--usw2-az1--x-s3 is a directory bucket" in message


def test_a_commit_leaves_what_a_rival_wrote_at_the_last_moment(store, server, tmp_path):
    def write_first(request):
        if completes(request):
            store.put("part-00000", b"b\n")

    with faulty_proxy(server.address, write_first) as proxy:
        assert "something else has written" in save(tmp_path, store.url, env=store.through(proxy))
    assert (store.names(""), store.get("part-00000")) == (["part-00000"], b"b\n")


def test_a_server_without_conditional_writes_will_do(store, server, tmp_path):
    def know_less(request):
        return refusal(501, "NotImplemented") if request.headers["If-None-Match"] else None

    with faulty_proxy(server.address, know_less) as proxy:
        assert save(tmp_path, store.url, env=store.through(proxy)) is None
    assert store.get("part-00000") == b"a\n"


def test_an_old_part_and_its_success_mark_never_pass_for_new(store, server, tmp_path):
    store.put("part-00000", b"b\n")
    store.put("_SUCCESS", b"")
    merge = "--conf=spark.hadoop.validateOutputSpecs=false"
    gone = refusal(404, "NoSuchUpload")
    with faulty_proxy(server.address, lambda r: gone if completes(r) else None) as proxy:
        assert "NoSuchUpload" in save(tmp_path, store.url, merge, env=store.through(proxy))
    assert store.names("") == ["part-00000"]


@pytest.mark.parametrize("bundle", ["ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt"])
def test_https_trusts_the_systems_certificates_in_either_layout(store, tmp_path, bundle):
    """The program gets an /etc of its own, which has only that bundle."""
    etc = tmp_path / "etc"
    (etc / bundle).parent.mkdir(parents=True)
    run("cp", "/etc/ld.so.cache", "/etc/passwd", "/etc/hosts", etc)
    source = """
        import pyspark
        pyspark.SparkContext().parallelize("a", 1).saveAsTextFile("s3a://private/out")
    """
    with minio(Path(tempfile.mkdtemp(dir="/run")), tls=True) as secure:
        run("cp", secure.certificate, etc / bundle)
        isolated = "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', etc
        env = {**store.env, **secure.env, "SSL_CERT_FILE": None, "SSL_CERT_DIR": None}
        run(*isolated, VONK, "submit", write_program(tmp_path, source), env=env)
        assert run(*secure.curl("/private/out/part-00000")).stdout == "a\n"
