"""The wheel needs nothing: no root, no compiler and no library beyond the C library's own."""

import re
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

from support import ROOT, run, wait_for, write_program
from support.browser import chromium
from support.minio import minio
from support.standalone import Cluster

SHUFFLE = """
    from operator import add
    from pyspark import SparkContext
    sc = SparkContext()
    counts = sc.parallelize("abca", 2).map(lambda c: (c, 1)).reduceByKey(add)
    print(sorted(counts.collect()), flush=True)
"""
ANSWER = "[('a', 2), ('b', 1), ('c', 1)]\n"
LOCAL_CLUSTER = "--master=local-cluster[2,1,1024]"


def elf_files(package):
    files = (path for path in package.rglob("*") if path.is_file())
    return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]


def test_the_wheel_is_small_and_has_its_licences(wheel):
    assert wheel.name.endswith("-cp310-abi3-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size < 25e6
    names = "\n".join(zipfile.ZipFile(wheel).namelist())
    assert "vonk/share/vonk/vonk-yarn.jar" in names and "vonk/_sql/sail_gate.so" in names
    for owner in "ui", "bundled/openssl", "bundled/gnutls", "bundled/libuv", "bundled/zookeeper":
        assert re.search(rf"\.dist-info/licenses/{owner}/\w", names)


def test_nothing_needs_a_newer_glibc_or_looks_in_the_builders_folders(installed):
    prefix = bytes((ROOT / "build/tools/wheel").resolve())
    builders = re.compile(re.escape(prefix) + rb"(?!/include/)")  # Assertions name headers.
    minors = set()
    for path in elf_files(installed):
        needs = run("readelf", "--version-info", path).stdout
        minors.update(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", needs)))
        assert not builders.search(path.read_bytes()), path
    assert max(minors) <= 28


def test_every_bundled_library_loads_and_keeps_to_its_own_names(user, installed):
    libraries = list(installed.glob("lib/bundled/*"))
    load = "import ctypes, os, sys; ctypes.CDLL(sys.argv[1], os.RTLD_NOW)"
    assert libraries
    for library in libraries:
        user.run("python", "-c", load, library)
        symbols = run("nm", "--dynamic", "--defined-only", library).stdout
        assert re.findall(r" [^A] (?!vonk_)(\S+)", symbols) == []


def test_kerberos_starts_from_its_default_settings(user, installed):
    source = """
        import ctypes, sys
        print(ctypes.CDLL(sys.argv[1]).vonk_krb5_init_context(ctypes.byref(ctypes.c_void_p())))
    """
    (library,) = installed.glob("lib/bundled/vonk_libkrb5.so.*")
    assert user.run("python", write_program(user.folder, source), library).stdout == "0\n"


def test_a_shuffle_runs_on_a_local_cluster(user):
    done = user.run("vonk", "submit", LOCAL_CLUSTER, write_program(user.folder, SHUFFLE))
    assert (done.stdout, done.stderr) == (ANSWER, "")


@pytest.mark.parametrize("codec", ["snappy", "lzf", "zstd", "lz4"])
def test_the_command_reads_what_the_package_compressed(user, codec):
    settings = "enabled=true", f"dir={user.folder}", f"compression.codec={codec}", "compress=true"
    options = (f"--conf=spark.eventLog.{setting}" for setting in settings)
    user.run("vonk", "submit", *options, write_program(user.folder, SHUFFLE))
    (log,) = user.folder.rglob(f"*.{codec}")
    assert "2 stages" in user.run("vonk", "report", log).stdout


def test_an_archive_is_unpacked(user):
    source = """
        from pyspark import SparkContext, SparkFiles
        read = lambda name: open(SparkFiles.get(name)).readline().strip()
        print(*SparkContext().parallelize(["papers/LICENSE"], 1).map(read).collect())
    """
    (user.folder / "LICENSE").write_text("free\n")
    with tarfile.open(user.folder / "papers.tar.xz", "w:xz") as archive:
        archive.add(user.folder / "LICENSE", "LICENSE")
    options = LOCAL_CLUSTER, "--archives=papers.tar.xz#papers"
    done = user.run("vonk", "submit", *options, write_program(user.folder, source))
    assert done.stdout == "free\n"


def test_a_copy_of_the_environment_uses_its_own_libraries(user, installed):
    """As on a node that has unpacked an archive of it."""
    user.run("cp", "-a", installed.parents[3], "copy")
    source = """
        from pyspark import SparkContext
        codec = "org.apache.hadoop.io.compress.SnappyCodec"
        SparkContext().parallelize("a", 1).saveAsTextFile("out", codec)
    """
    program = write_program(user.folder, source)
    trace = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": user.folder / "trace"}
    user.run("copy/bin/vonk", "submit", LOCAL_CLUSTER, program, env={**trace, "PATH": "/usr/bin"})
    traces = "".join(path.read_text() for path in user.folder.glob("trace.*"))
    loaded = re.findall(r"calling init: (\S+/bundled/\S+)", traces)
    assert any("snappy" in path for path in loaded)
    assert all(path.startswith(f"{user.folder}/copy/") for path in loaded)


class UsersCluster(Cluster):
    def __init__(self, processes, user):
        self.user = user
        super().__init__(processes, user.folder)

    def vonk(self, *arguments):
        return self.user.run("vonk", *arguments, env=self.env)

    def start(self, *arguments):
        return self.processes.start(*self.user.command("vonk", *arguments, env=self.env))


def test_a_standalone_master_recovers_its_queue(user, processes):
    cluster = UsersCluster(processes, user)
    recovery = {"recoveryMode": "FILESYSTEM", "recoveryDirectory": "state"}
    cluster.start_master({f"spark.deploy.{key}": value for key, value in recovery.items()})
    driver = cluster.submit_driver(cluster.program(SHUFFLE))
    cluster.restart_master()
    cluster.start_worker()
    assert cluster.wait_for_end(driver)["state"] == "FINISHED"
    assert cluster.log(driver) == ANSWER


def test_the_ui_draws_its_charts(user, processes):
    source = (
        SHUFFLE + "    print(sc.uiWebUrl, 'is ready', flush=True); __import__('signal').pause()"
    )
    program = write_program(user.folder, source)
    driver = processes.start(*user.command("vonk", "submit", "--conf=spark.ui.port=0", program))
    url = re.search(r"(http://\S+) is ready", driver.wait_for_output("is ready"))[1]
    with chromium() as browser:
        wait_for(lambda: "2 / 2" in browser.open(url, "stages/stage?id=0"), "the stage's end")
        assert browser.colours(".plot canvas") > 2 and browser.texts(".node.rdd")


@pytest.mark.parametrize("bundle", ["ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt"])
def test_s3_is_read_over_https_once_the_system_trusts_it(user, debian, bundle):
    source = """
        from pyspark import SparkContext
        print(SparkContext().textFile("s3a://private/books").collect())
    """
    command = "vonk", "submit", LOCAL_CLUSTER, write_program(user.folder, source)
    trusted = debian / "etc" / bundle
    for layout in "ssl", "pki":
        shutil.rmtree(debian / "etc" / layout, ignore_errors=True)
    trusted.parent.mkdir(parents=True)
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", trusted)
    with minio(Path(tempfile.mkdtemp(dir="/run")), tls=True) as server:
        run(*server.curl("/private/books/a.txt", "-XPUT", "--data-binary", "to be\nor not\n"))
        refused = user.run(*command, env=server.env, check=False)
        shutil.copy(server.certificate, trusted)
        done = user.run(*command, env=server.env)
    assert refused.returncode != 0 and "self-signed certificate" in refused.stderr
    assert (done.stdout, done.stderr) == ("['to be', 'or not']\n", "")


def test_a_c_example_builds_against_the_wheel(user):
    """The compiler is this system's, since that one has none."""
    flags = user.run("vonk", "config", "--cflags", "--libs").stdout.split()
    run("cc", ROOT / "examples/c/wordcount.c", "-o", user.folder / "wordcount", *flags)
    (user.folder / "text").write_text("to be to\n")
    assert user.run("./wordcount", "text").stdout == "to 2\nbe 1\n"
    assert user.run("vonk", "submit", LOCAL_CLUSTER, "wordcount", "text").stdout == "to 2\nbe 1\n"
