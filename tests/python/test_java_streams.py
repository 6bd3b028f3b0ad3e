"""What becomes of a stream to a remote store, for which a local folder stands in here."""

import pytest

from support import submit

PROGRAM = """
import os, pyspark
from vonk._compat import hadoop

with pyspark.SparkContext() as sc:
    fs = hadoop.Path("/").getFileSystem(sc._jsc.hadoopConfiguration())
    ask = fs._ask
    fs._prepare_file = lambda path, overwrite: path
    fs._ask = lambda call, draft, goal: ask(call, draft, hadoop.Path("file:" + goal._path))
    streams = {name: fs.create(hadoop.Path(f"%s://store{os.getcwd()}/out-{name}"))
               for name in ("dropped", "synced", "closed-late", "open")}
    for stream in streams.values():
        stream.write(b"x")
    del streams["dropped"]
    streams["synced"].hsync()
    print(*sorted(name for name in os.listdir() if name.startswith("out-")))
streams["closed-late"].close()
"""


@pytest.mark.parametrize(
    ("scheme", "early", "late"),
    [
        ("hdfs", ["out-dropped", "out-synced"], {"closed-late", "dropped", "open", "synced"}),
        ("s3a", [], {"closed-late"}),
    ],
)
def test_only_s3_drops_a_stream_that_is_never_closed(scheme, early, late, tmp_path):
    assert submit(tmp_path, PROGRAM % scheme).stdout.split() == early
    found = {path.name: path.read_bytes() for path in tmp_path.glob("out-*")}
    assert found == {f"out-{name}": b"x" for name in late}
