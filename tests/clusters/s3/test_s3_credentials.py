"""Where keys come from. MinIO gives out roles; a mock on loopback is the metadata service."""

import base64
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from support import run, wait_for
from support.faulty_proxy import DROP, STALL, faulty_proxy
from support.minio import ACCESS_KEY, NO_KEYS, S3A, SECRET_KEY, minio, refusal
from support.storage import evaluate, read, save

PROVIDER = S3A + "aws.credentials.provider=org.apache.hadoop.fs.s3a."
ASSUMED = PROVIDER + "auth.AssumedRoleCredentialProvider"
WEB_IDENTITY = (
    S3A + "aws.credentials.provider=com.amazonaws.auth.WebIdentityTokenCredentialsProvider"
)
ARN = "arn:aws:iam::123456789012:role/reader"
ROLE = f"{S3A}assumed.role.arn={ARN}"
KEY_LINES = f"aws_access_key_id={ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}\n"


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
        ("s3a://private/x", {**NO_KEYS, "AWS_PROFILE": "wrok"}, "have no profile [wrok]"),
        ("s3a://key:hunter2@private/x", {}, "may not hold credentials"),
    ],
)
def test_a_refusal_gives_its_reason_and_no_secret(store, tmp_path, url, changes, reason):
    message = read(tmp_path, url, env={**store.env, **changes})
    assert reason in message
    assert "hunter2" not in message


def with_config(store, folder, text):
    (folder / "config").write_text(text)
    return {**store.env, **NO_KEYS, "AWS_CONFIG_FILE": "~/config"}


def test_a_profile_can_name_the_server_and_come_first(store, server, tmp_path):
    store.put("in", b"a\n")
    env = with_config(store, tmp_path, f"[default]\nendpoint_url={server.url}\n{KEY_LINES}")
    assert read(tmp_path, store.url, env={**env, "AWS_ENDPOINT_URL": None}) == ["a"]
    stale = {**env, "AWS_ACCESS_KEY_ID": "old", "AWS_SECRET_ACCESS_KEY": "old"}
    assert read(tmp_path, store.url, PROVIDER + "ProfileCredentialsProvider", env=stale) == ["a"]


@pytest.mark.parametrize(
    "rest", [f"source_profile=base\n[base]\n{KEY_LINES}", f"source_profile=default\n{KEY_LINES}"]
)
def test_a_profile_assumes_its_role(store, server, tmp_path, rest):
    store.put("in", b"a\n")
    env = with_config(store, tmp_path, f"[default]\nrole_arn={ARN}\n{rest}")
    with faulty_proxy(server.address, lambda _: None) as watched:
        env["AWS_ENDPOINT_URL"] = f"http://{watched.address}"
        assert read(tmp_path, store.url, env=env) == ["a"]
    reads = [headers for method, _, headers in watched.requests if method != "POST"]
    assert reads and all(headers["X-Amz-Security-Token"] for headers in reads)


def test_each_role_of_a_chain_is_asked_for_with_the_keys_of_the_one_before(store, tmp_path):
    store.put("in", b"a\n")
    env = with_config(
        store,
        tmp_path,
        "[default]\nrole_arn=last\nsource_profile=hop\n"
        "external_id=a&b\nrole_session_name=night\nduration_seconds=900\n"
        "[profile hop]\nrole_arn=first\nsource_profile=base\n"
        "[profile base]\naws_access_key_id=own\naws_secret_access_key=x\n",
    )
    asked = {}

    def token_service(request):
        form = dict(parse_qsl(request.body.decode()))
        signer = request.headers["Authorization"].split("Credential=")[1].split("/")[0]
        asked[form["RoleArn"]] = {**form, "signer": signer}
        key = ACCESS_KEY if form["RoleArn"] == "last" else "lent"
        keys = f"<AccessKeyId>{key}</AccessKeyId><SecretAccessKey>{SECRET_KEY}</SecretAccessKey>"
        keys += "<Expiration>2999-01-01T00:00:00Z</Expiration>"
        return 200, {}, f"<R><Result><Credentials>{keys}</Credentials></Result></R>".encode()

    with faulty_proxy(None, token_service) as sts:
        env["AWS_ENDPOINT_URL_STS"] = f"http://{sts.address}"
        assert read(tmp_path, store.url, env=env) == ["a"]
    assert asked["first"]["signer"] == "own" and "DurationSeconds" not in asked["first"]
    fields = "signer", "ExternalId", "RoleSessionName", "DurationSeconds"
    assert [asked["last"][field] for field in fields] == ["lent", "a&b", "night", "900"]


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        (KEY_LINES, "has role_arn but no source_profile"),
        ("source_profile=bsae", "have no profile [bsae]"),
        ("source_profile=default", "leads in a circle"),
        ("source_profile=b\n[b]\nrole_arn=y\nsource_profile=default", "leads in a circle"),
        ("source_profile=b\n[b]\nsso_session=s", "'b' has sso_session"),
        ("source_profile=b\n[b]\naws_access_key_id=k", "but no secret key"),
        (f"source_profile=default\nmfa_serial=m\n{KEY_LINES}", "has mfa_serial"),
        ("credential_source=Ec2InstanceMetadata", "has credential_source"),
    ],
)
def test_a_profile_is_never_half_understood(store, tmp_path, rest, reason):
    store.put("in", b"a\n")
    env = with_config(store, tmp_path, f"[default]\nrole_arn={ARN}\n{rest}")
    then_anonymous = PROVIDER + "ProfileCredentialsProvider,AnonymousAWSCredentialsProvider"
    assert reason in read(tmp_path, store.url, then_anonymous, env=env)


def test_a_containers_role_needs_only_its_variables(store, tmp_path):
    store.put("in", b"a\n")
    role = {"AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY}
    role["Expiration"] = "2999-01-01T00:00:00Z"
    (tmp_path / "token").write_text("pass\n")
    with faulty_proxy(None, lambda _: (200, {}, json.dumps(role).encode())) as agent:
        variables = {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"http://{agent.address}/v1/credentials",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": tmp_path / "token",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        assert read(tmp_path, store.url, env={**store.env, **variables}) == ["a"]
        # libcurl takes every name under localhost to be loopback, but Vonk must not.
        named = f"http://{agent.address.replace('127.0.0.1', 'agent.localhost')}/"
        env = {**store.env, **NO_KEYS, **variables}
        elsewhere = {**env, "AWS_CONTAINER_CREDENTIALS_FULL_URI": named}
        assert "must use HTTPS" in read(tmp_path, store.url, env=elsewhere)
        assert agent.requests == []
        assert read(tmp_path, store.url, env=env) == ["a"]
    assert {headers["Authorization"] for *_, headers in agent.requests} == {"pass"}


def test_a_silent_agent_is_given_up(store, tmp_path):
    with faulty_proxy(None, lambda _: STALL) as agent:
        env = {**store.env, **NO_KEYS, "AWS_METADATA_SERVICE_TIMEOUT": "100ms"}
        env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"http://{agent.address}/"
        assert "no answer for 100 ms" in read(tmp_path, store.url, env=env)


def with_process(store, folder, source):
    (folder / "get keys.py").write_text(source)
    command = f'"{sys.executable}" "{folder}/get keys.py"'
    return with_config(store, folder, f"[default]\ncredential_process = {command}\n")


@pytest.mark.parametrize("expiry", [{}, {"Expiration": "2999-01-01T00:00:00+02:00"}])
def test_a_credential_process_runs_once_in_each_process(store, tmp_path, expiry):
    store.put("in", b"a\n")
    keys = {"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, **expiry}
    source = f"open('{tmp_path}/runs', 'a').write('x'); print({json.dumps(keys)!r})"
    assert read(tmp_path, store.url, env=with_process(store, tmp_path, source)) == ["a"]
    assert (tmp_path / "runs").read_text() == "xx"


@pytest.mark.parametrize(
    ("source", "reason"),
    [("raise SystemExit('log in first')", "log in first"), ("print('hunter2')", '"Version": 1')],
)
def test_a_credential_process_that_fails_says_why(store, tmp_path, source, reason):
    message = read(tmp_path, store.url, env=with_process(store, tmp_path, source))
    assert "credential_process" in message and reason in message and "hunter2" not in message


def test_anonymous_access_must_be_asked_for(store, tmp_path):
    store.put("in", b"a\n")
    env = {**store.env, **NO_KEYS}
    anonymous = PROVIDER + "AnonymousAWSCredentialsProvider"
    assert read(tmp_path, store.url, anonymous, env=env) == ["a"]
    assert "AccessDenied" in read(tmp_path, "s3a://private/x", anonymous, env=env)


def test_an_instances_role_is_fetched_only_when_a_setting_asks(store, tmp_path):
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

        disabled = {**env, "AWS_EC2_METADATA_DISABLED": "True"}
        assert "AWS_EC2_METADATA_DISABLED" in read(tmp_path, store.url, asked, env=disabled)
        assert len(mock.requests) == 6

        env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{root}/container/worker"
        assert "HTTP status 401" in read(tmp_path, store.url, asked, env=env)
        env["AWS_CONTAINER_AUTHORIZATION_TOKEN"] = "pass"
        assert read(tmp_path, store.url, asked, env=env) == ["a"]


def test_an_assumed_role_may_do_only_what_its_policy_allows(store, tmp_path):
    url = f"s3a://private/{store.prefix}"
    assert save(tmp_path, url + "in", ASSUMED, ROLE, env=store.env) is None
    allowed = {"Effect": "Allow", "Action": ["s3:Get*", "s3:List*"], "Resource": "arn:aws:s3:::*"}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
    options = ASSUMED, ROLE, f"{S3A}bucket.private.assumed.role.policy={policy}"
    source = f"""
        lines = sc.textFile("{url}in", 1)
        show(lines.collect())
        show("AccessDenied" in error(lambda: lines.saveAsTextFile("{url}out")))
        lines.saveAsTextFile("{store.url}/out")
    """
    assert evaluate(tmp_path, source, *options, env=store.env) == [["a"], True]
    assert store.get("out/part-00000") == b"a\n"


def test_a_role_is_kept_until_it_expires_and_asked_for_with_patience(store, server, tmp_path):
    store.put("in", b"a\n")
    faults = [DROP, refusal(400, "Throttling"), refusal(400, "IDPCommunicationError")]

    def expire_first(status, headers, content):
        return status, headers, content.replace(b"<Expiration>2", b"<Expiration>1")

    faults.append(expire_first)
    source = f"""
        path = sc._jvm.org.apache.hadoop.fs.Path("{store.url}/in")
        fs = path.getFileSystem(sc._jsc.hadoopConfiguration())
        show([fs.getFileStatus(path).getLen() for _ in range(5)])
    """
    with faulty_proxy(server.address, lambda _: faults.pop(0) if faults else None) as sts:
        endpoint = f"{S3A}assumed.role.sts.endpoint=http://{sts.address}"
        assert evaluate(tmp_path, source, ASSUMED, ROLE, endpoint, env=store.env) == [[2] * 5]
    assert len(sts.requests) == 5


@pytest.mark.parametrize(
    ("options", "changes", "reason"),
    [
        ([ASSUMED], {}, "needs spark.hadoop.fs.s3a.assumed.role.arn"),
        ([ASSUMED, ROLE], {"AWS_SECRET_ACCESS_KEY": "hunter2"}, "role/reader at http://127"),
        ([ASSUMED, ROLE], {"AWS_SECRET_ACCESS_KEY": "hunter2"}, "does not match the signature"),
        ([ASSUMED, ROLE], NO_KEYS, "assumed.role.credentials.provider"),
        ([ASSUMED, ROLE, S3A + "assumed.role.policy=hunter"], {}, "InvalidParameterValue"),
        ([ASSUMED, ROLE, S3A + "assumed.role.credentials.provider=AssumedRole"], {}, "must give"),
        ([WEB_IDENTITY], {}, "AWS_WEB_IDENTITY_TOKEN_FILE is not set"),
        ([WEB_IDENTITY], {"AWS_WEB_IDENTITY_TOKEN_FILE": "/absent"}, "/absent"),
    ],
)
def test_a_role_that_cannot_be_had_never_leaves_other_keys_in_use(
    store, tmp_path, options, changes, reason
):
    store.put("in", b"a\n")
    message = read(tmp_path, store.url, *options, env={**store.env, **changes})
    assert reason in message
    assert "hunter2" not in message


class Issuer:
    """An OpenID provider, as a Kubernetes cluster is for its pods."""

    def __init__(self, folder):
        self.key = folder / "issuer.key"
        run("openssl", "genrsa", "-out", self.key, "2048")
        said = run("openssl", "rsa", "-in", self.key, "-noout", "-modulus").stdout
        modulus = self.encode(bytes.fromhex(said.split("=")[1]))
        self.public = {"kty": "RSA", "alg": "RS256", "kid": "1", "n": modulus, "e": "AQAB"}

    @staticmethod
    def encode(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    def answer(self, request):
        home = f"http://{request.server.address}"
        document = {"issuer": home, "jwks_uri": home, "keys": [self.public]}
        return 200, {}, json.dumps(document).encode()

    def token(self, seconds):
        claims = {"sub": "pod", "aud": "sts", "policy": "readwrite"}
        parts = {"alg": "RS256", "kid": "1"}, {**claims, "exp": int(time.time()) + seconds}
        text = ".".join(self.encode(json.dumps(part).encode()) for part in parts)
        command = ["openssl", "dgst", "-sha256", "-sign", self.key]
        return f"{text}.{self.encode(subprocess.check_output(command, input=text.encode()))}\n"


def test_a_web_identity_token_is_exchanged_only_when_a_setting_asks(store, tmp_path):
    issuer, token, url = Issuer(tmp_path), tmp_path / "token", "s3a://private/out"
    token.write_text(issuer.token(3600))
    with (
        faulty_proxy(None, issuer.answer) as provider,
        minio(
            Path(tempfile.mkdtemp(dir="/run")),
            MINIO_IDENTITY_OPENID_CONFIG_URL=f"http://{provider.address}",
            MINIO_IDENTITY_OPENID_CLIENT_ID="sts",
        ) as server,
    ):
        env = {**store.env, **server.env, **NO_KEYS, "AWS_WEB_IDENTITY_TOKEN_FILE": token}
        env["AWS_EC2_METADATA_DISABLED"] = "true"
        wait_for(lambda: save(tmp_path, url, WEB_IDENTITY, env=env) is None, "MinIO to trust it")
        assert read(tmp_path, url, PROVIDER + "DefaultCredentialsProvider", env=env) == ["a"]
        assert "no S3 credentials" in read(tmp_path, url, env=env)

        token.write_text(issuer.token(-3600))
        message = read(tmp_path, url, WEB_IDENTITY, env=env)
        assert "expired" in message and token.read_text()[-20:-1] not in message
