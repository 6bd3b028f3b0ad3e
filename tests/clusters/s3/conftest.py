import os
import tempfile
import uuid
from pathlib import Path

import pytest

from support.minio import minio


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
        self.env = {**own, **server.env, "HOME": home, "AWS_METADATA_SERVICE_TIMEOUT": 600}
        self.for_driver = server.env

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
