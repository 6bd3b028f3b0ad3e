"""An ordinary user of a Debian 13 that has only Python and pip, who installs dist/vonk-*.whl."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support import ROOT, run

DEBIAN = Path("/run/debian")
HOME = Path("/run/home")  # The same folder inside and outside.
USER = 1000


class User:
    def __init__(self, folder):
        self.folder = folder
        os.chown(folder, USER, USER)

    def command(self, *words, env=None):
        """The words that run a command in the user's folder, with none of our environment."""
        variables = {"HOME": self.folder, "PATH": f"{HOME}/env/bin:/usr/bin", **(env or {})}
        return [
            *("chroot", f"--userspec={USER}:{USER}", f"--groups={USER}", DEBIAN),
            *("/usr/bin/env", "--ignore-environment", f"--chdir={self.folder}"),
            *(f"{name}={value}" for name, value in variables.items()),
            *words,
        ]

    def run(self, *words, env=None, **options):
        return run(*self.command(*words, env=env), **options)


@pytest.fixture(scope="session")
def wheel():
    (built,) = ROOT.glob("dist/vonk-*.whl")
    return built


@pytest.fixture(scope="session")
def debian():
    """Only /etc, /run and /tmp can be written, and they end with the sandbox."""
    unpacked = ROOT / "build/tools/debian-13"
    DEBIAN.mkdir()
    HOME.mkdir()
    run("mount", "--bind", "--read-only", unpacked, DEBIAN)
    for name in "etc", "run", "tmp":
        run("mount", "-t", "tmpfs", "tmpfs", DEBIAN / name)
    shutil.copytree(unpacked / "etc", DEBIAN / "etc", symlinks=True, dirs_exist_ok=True)
    for name in "etc/hosts", "etc/ssl/certs/ca-certificates.crt":  # Packages' scripts make these.
        shutil.copy(f"/{name}", DEBIAN / name)
    (DEBIAN / "etc/passwd").write_text(f"user:x:{USER}:{USER}::{HOME}:/bin/sh\n")
    (DEBIAN / HOME.relative_to("/")).mkdir()
    for folder in Path("/dev"), Path("/proc"), HOME:
        run("mount", "--rbind", folder, DEBIAN / folder.relative_to("/"))
    return DEBIAN


@pytest.fixture(scope="session")
def installed(debian, wheel):
    """The folder of the package."""
    user = User(HOME)
    shutil.copytree(ROOT / "build/tools/downloads", HOME / "downloads")
    shutil.copy(wheel, HOME)
    user.run("python3", "-m", "venv", "env")
    user.run("pip", "install", "--no-index", "--find-links=downloads", wheel.name)
    (package,) = HOME.glob("env/lib/*/site-packages/vonk")
    return package


@pytest.fixture
def user(installed):
    return User(Path(tempfile.mkdtemp(dir=HOME)))
