"""bundle.py CONDA_PREFIX ZOOKEEPER_ROOT FOLDER: gathers the libraries that the wheel carries.

FOLDER/lib gets each library that Vonk loads at first use, and those that it needs in turn.
FOLDER/licenses gets their licences, and those of the libraries that are linked statically.

A process may hold another OpenSSL or Expat already, and calls must not cross between the two. Each
file and each symbol therefore gets the prefix that src/base/os/dynlib.c looks for.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = "vonk_"
ZOOKEEPER = "libzookeeper_mt.so.2"
# Every manylinux system has these, and a process must not have two of any.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|m|pthread|resolv|rt|stdc\+\+|util))\.so")

Libraries = dict[str, Path]  # By soname.


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def binutil(name: str) -> str:
    return os.environ["CC"].removesuffix("gcc") + name


def loaded_at_first_use() -> list[str]:
    sources = "".join(path.read_text() for path in ROOT.glob("src/**/*.c"))
    return re.findall(r'^VK_DYNLIB\(\w+,\s*"([^"]+)"', sources, re.MULTILINE)


def linked_statically() -> list[str]:
    return re.findall(r"\blib\w+\.a\b", (ROOT / "cmake/dependencies.cmake").read_text())


def needs(library: Path) -> list[str]:
    names = run("patchelf", "--print-needed", library).split()
    return [name for name in names if not SYSTEM.match(name)]


def with_needs(sonames: list[str], folder: Path) -> Libraries:
    found: Libraries = {}
    for soname in sonames:  # It grows meanwhile.
        if soname not in found:
            found[soname] = folder / soname
            sonames += needs(folder / soname)
    return found


def exports(library: Path) -> set[str]:
    listing = run(binutil("nm"), "--dynamic", "--defined-only", library)
    rows = (line.split() for line in listing.splitlines())
    return {name.split("@")[0] for _, kind, name in rows if kind != "A"}  # A: a version's name.


def link_zookeeper(root: Path, library: Path) -> None:
    (archive,) = root.glob("usr/lib/*/libzookeeper_mt.a")
    options = f"-Wl,-soname,{ZOOKEEPER},-Bsymbolic,--no-undefined"
    whole = ("-Wl,--whole-archive", archive, "-Wl,--no-whole-archive")
    run(os.environ["CC"], "-shared", "-pthread", options, *whole, "-o", library)


def copy_privately(soname: str, source: Path, prefix: Path, folder: Path) -> None:
    target = folder / (PREFIX + soname)
    # OpenSSL and others would read settings and plug-ins from where the builder had them.
    nowhere = b"/nonexistent".ljust(len(bytes(prefix)), b"/")
    target.write_bytes(source.read_bytes().replace(bytes(prefix), nowhere))
    run(binutil("strip"), "--strip-unneeded", target)

    needed = needs(source)
    providers = [source, *with_needs(needed.copy(), prefix / "lib").values()]
    symbols = set().union(*map(exports, providers))
    with tempfile.NamedTemporaryFile("w") as names:
        names.writelines(f"{symbol} {PREFIX}{symbol}\n" for symbol in sorted(symbols))
        names.flush()
        run("patchelf", "--rename-dynamic-symbols", names.name, target)
    replacements = [word for name in needed for word in ("--replace-needed", name, PREFIX + name)]
    run("patchelf", "--set-soname", target.name, *replacements, target)
    run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", target)


def copy_licenses(libraries: set[str], prefix: Path, zookeeper: Path, folder: Path) -> None:
    index = ["The libraries in this wheel. Their sources are at these addresses.\n"]
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if not any(f"lib/{name}" in package["files"] for name in libraries):
            continue
        info = Path(package["extracted_package_dir"], "info")
        home = json.loads((info / "about.json").read_text())["home"]
        index.append(f"{package['name']} {package['version']}, {package['license']}: {home}")
        if package["license"] != "blessing":  # SQLite is in the public domain.
            shutil.copytree(info / "licenses", folder / package["name"])

    index.append("zookeeper, Apache-2.0 and BSD-3-Clause: https://zookeeper.apache.org")
    (folder / "zookeeper").mkdir()
    for name in "doc/libzookeeper-mt-dev/copyright", "common-licenses/Apache-2.0":
        shutil.copy(zookeeper / "usr/share" / name, folder / "zookeeper")
    (folder / "README.txt").write_text("\n".join(index) + "\n")


def main(prefix: Path, zookeeper: Path, folder: Path) -> None:
    from_conda = [name for name in loaded_at_first_use() if name != ZOOKEEPER]
    libraries = with_needs(from_conda, prefix / "lib")
    libraries[ZOOKEEPER] = folder / ZOOKEEPER
    link_zookeeper(zookeeper, libraries[ZOOKEEPER])
    (folder / "lib").mkdir()
    for soname, source in libraries.items():
        copy_privately(soname, source, prefix, folder / "lib")
    copy_licenses({*libraries, *linked_statically()}, prefix, zookeeper, folder / "licenses")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
