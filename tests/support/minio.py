"""A real S3 server on loopback. The bucket `data` is public, so that tests can look into it."""

import contextlib
import json
import urllib.request
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from support import ROOT, free_port, run, wait_for
from support.certificates import make_certificate
from support.processes import Processes

ACCESS_KEY, SECRET_KEY = "vonk", "vonk/secret+key"
S3A = "--conf=spark.hadoop.fs.s3a."
NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
PUBLIC = {
    "Version": "2012-10-17",
    "Statement": [
        {
            "Effect": "Allow",
            "Principal": "*",
            "Action": "s3:*",
            "Resource": ["arn:aws:s3:::data", "arn:aws:s3:::data/*"],
        }
    ],
}


def refusal(status, code, headers=None):
    body = f"<Error><Code>{code}</Code><Message>No.</Message></Error>"
    return status, headers or {}, body.encode()


class Minio:
    def __init__(self, port, certificate=None):
        self.address, self.certificate = f"127.0.0.1:{port}", certificate
        self.url = f"{'https' if certificate else 'http'}://{self.address}"
        self.env = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        }

    def curl(self, path, *options):
        """The words of a signed request."""
        return [
            *(
                "curl",
                "--silent",
                "--fail",
                "--noproxy",
                "*",
                "--aws-sigv4",
                "aws:amz:us-east-1:s3",
            ),
            *("-u", f"{ACCESS_KEY}:{SECRET_KEY}", "-H", "x-amz-content-sha256:UNSIGNED-PAYLOAD"),
            *(["--cacert", self.certificate] if self.certificate else []),
            *options,
            self.url + path,
        ]

    def request(self, key, method="GET", data=None, **query):
        url = f"{self.url}/data/{quote(key)}?{urlencode(query)}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request(url, data, method=method)) as reply:
            return reply.read()

    def put(self, key, data):
        self.request(key, "PUT", data)

    def keys(self, prefix, **query):
        listing = ElementTree.fromstring(self.request("", prefix=prefix, **query))
        return [key.text for key in listing.findall(".//{*}Key")]

    def pending_uploads(self):
        return self.keys("", uploads="")


@contextlib.contextmanager
def minio(folder, tls=False, **settings):
    certificates = folder / "certs"
    certificates.mkdir()
    pair = certificates / "public.crt", certificates / "private.key"
    server = Minio(free_port(), make_certificate(*pair, "IP:127.0.0.1") if tls else None)
    variables = {
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_DOMAIN": "s3.localhost",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_API_ODIRECT": "off",
        **settings,
    }
    with Processes(folder) as processes:
        processes.start(
            *(ROOT / "build/tools/s3/bin/minio", "server", "--quiet", "--address", server.address),
            *("--certs-dir", certificates, folder / "objects"),
            env=variables,
        )
        # It takes buckets before its policies and users have loaded. This route waits for those.
        health = server.curl("/minio/health/cluster")
        wait_for(lambda: run(*health, check=False).returncode == 0, "MinIO", 240)
        for bucket in "/data", "/private":
            run(*server.curl(bucket, "-XPUT"))
        run(*server.curl("/data?policy=", "-XPUT", "--data-binary", json.dumps(PUBLIC)))
        yield server
