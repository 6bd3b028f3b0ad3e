"""Vonk as users install it: into a clean environment outside the checkout."""

import os
import sys
import zipfile
from pathlib import Path

import pytest

from support import ROOT, VONK, run, write_program

pytestmark = pytest.mark.timeout(1200)

JOB = """
    from operator import add
    from pyspark import SparkContext
    with SparkContext() as sc:
        print(sorted(sc.parallelize("abca", 2).map(lambda c: (c, 1)).reduceByKey(add).collect()))
"""
ANSWER = "[('a', 2), ('b', 1), ('c', 1)]\n"
INACTIVE = {"PATH": "/usr/bin:/bin", "VIRTUAL_ENV": None, "PYTHONPATH": None}

# What is installed where does not depend on optimisation, which would take minutes.
UNOPTIMISED = (
    "--config-settings=cmake.define.VONK_LTO=OFF",
    "--config-settings=cmake.build-type=None",
)


def new_environment(folder, python=sys.executable):
    run(python, "-m", "venv", folder)
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the last commit through git+file, as `pip install git+...` builds it."""
    folder = tmp_path_factory.mktemp("wheel")
    url = f"git+file://{ROOT}"
    run(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--no-cache-dir",
        *UNOPTIMISED,
        "-w",
        folder,
        url,
        timeout=1100,
    )
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    programs = new_environment(tmp_path_factory.mktemp("environment"))
    (site,) = programs.parent.glob("lib/*/site-packages")
    (site / "pyspark").mkdir()
    (site / "pyspark/__init__.py").write_text("WHOSE = 'Apache'")
    run(programs / "pip", "install", wheel)
    return programs


def test_the_wheel_serves_every_python_and_holds_only_vonk(wheel):
    assert "-cp310-abi3-" in wheel.name
    names = zipfile.ZipFile(wheel).namelist()
    tops = {name.split("/")[0].split("-")[0] for name in names}
    assert tops == {"vonk"}
    assert any(name.endswith("licenses/ui/LICENSES.txt") for name in names)


@pytest.mark.parametrize("master", ["local[2]", "local-cluster[2,1,1024]"])
def test_a_job_runs_without_activating_the_environment(installed, tmp_path, master):
    assert (installed / "vonk").read_bytes()[:4] == b"\x7fELF"
    command = [installed / "vonk", "submit", "--master", master, write_program(tmp_path, JOB)]
    done = run(*command, cwd=tmp_path, env=INACTIVE)
    assert (done.stdout, done.stderr) == (ANSWER, "")


def test_an_installed_pyspark_is_left_alone(installed, tmp_path):
    show = "import pyspark; print(getattr(pyspark, 'WHOSE', 'Vonk'))"

    def whose(*command):
        return run(*command, cwd=tmp_path, env=INACTIVE).stdout.strip()

    assert whose(installed / "python", "-c", f"import vonk; {show}") == "Apache"
    assert whose(installed / "python", "-c", f"import vonk; vonk.as_pyspark(); {show}") == "Vonk"
    assert whose(installed / "vonk", "exec", "python", "-c", show) == "Vonk"


def test_a_user_install_finds_its_package_and_interpreter(wheel, tmp_path):
    python = Path(os.path.realpath(sys.executable))
    env = {
        **INACTIVE,
        "PYTHONUSERBASE": tmp_path / "user",
        "PATH": f"{python.parent}:/usr/bin:/bin",
    }
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--ignore-installed",
        "--prefix",
        tmp_path / "user",
        wheel,
    )
    done = run(tmp_path / "user/bin/vonk", "submit", write_program(tmp_path, JOB), env=env)
    assert done.stdout == ANSWER


def test_the_same_wheel_runs_on_python_3_13(wheel, tmp_path):
    run(ROOT / "tools/conda-env", "python", "python=3.13", timeout=600)
    programs = new_environment(tmp_path / "environment", ROOT / "build/tools/python/bin/python")
    run(programs / "pip", "install", wheel)
    assert (
        run(programs / "vonk", "submit", write_program(tmp_path, JOB), env=INACTIVE).stdout
        == ANSWER
    )


def test_environment_yml_has_all_that_a_source_install_needs(tmp_path):
    """Its compiler sees none of the system's headers, and the job loads its libraries."""
    prefix = tmp_path / "conda"
    run("micromamba", "create", "-qy", "-p", prefix, "-f", ROOT / "environment.yml", timeout=600)
    install = 'CFLAGS="$CFLAGS -O0" exec pip install "$@"'
    activated = "micromamba", "run", "-p", prefix, "sh", "-c"
    run(*activated, install, "sh", *UNOPTIMISED, ROOT, timeout=1100)

    settings = "enabled=true", f"dir={tmp_path}", "compress=true", "compression.codec=snappy"
    options = (f"--conf=spark.eventLog.{setting}" for setting in settings)
    program = write_program(tmp_path, JOB + "    print(open('/proc/self/maps').read())")
    done = run(prefix / "bin/vonk", "submit", *options, program, env=INACTIVE)
    assert done.stdout.startswith(ANSWER) and f"{prefix}/lib/libsnappy.so" in done.stdout


def test_free_threaded_python_is_refused_by_the_build_and_by_a_copied_one(tmp_path):
    run(ROOT / "tools/conda-env", "free-threaded", "python-freethreading", "pip", timeout=600)
    python = ROOT / "build/tools/free-threaded/bin/python"
    build = python, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT
    for command in build, (VONK, "submit", write_program(tmp_path, JOB)):
        done = run(*command, env={"PYSPARK_PYTHON": python}, check=False, timeout=600)
        assert done.returncode != 0 and "does not run on free-threaded Python" in done.stderr
