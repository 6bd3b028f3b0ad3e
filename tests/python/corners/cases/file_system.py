"""Hadoop's FileSystem, as programs reach it through `sc._jvm`. See corners.py for recording."""

import os

from py4j.protocol import Py4JJavaError


def set_up(sc, tmp):
    for name in ("in/a.txt", "in/b.csv", "in/_hidden", "in/sub/c.txt", "x[1].txt"):
        os.makedirs(os.path.dirname(f"{tmp}/{name}"), exist_ok=True)
        with open(f"{tmp}/{name}", "w") as file:
            file.write(name)
    hadoop = sc._jvm.org.apache.hadoop.fs
    return hadoop.FileSystem.get(sc._jsc.hadoopConfiguration()), lambda name: hadoop.Path(
        f"{tmp}/{name}"
    )


def outcome(action):
    try:
        return action()
    except Py4JJavaError:
        return "refused"


def names(statuses):
    return statuses and sorted(status.getPath().getName() for status in statuses) or []


def files_in(tmp):
    found = (os.path.join(at, name) for at, _, files in os.walk(tmp) for name in files)
    return sorted(os.path.relpath(path, tmp) for path in found)


def case_overwriting_an_output(sc, tmp):
    fs, path = set_up(sc, tmp)
    seen = []
    for number in range(2):
        seen.append((fs.exists(path("out")), fs.delete(path("out"), True)))
        sc.parallelize([number], 1).saveAsTextFile(f"{tmp}/out")
    return seen, sc.textFile(f"{tmp}/out").collect()


def case_deleting(sc, tmp):
    fs, path = set_up(sc, tmp)
    return (
        outcome(lambda: fs.delete(path("in"), False)),
        fs.delete(path("in/*"), True),
        fs.delete(path("in/a.txt"), False),
        fs.delete(path("in/sub")),
        fs.mkdirs(path("new/empty")),
        fs.mkdirs(path("new/empty")),
        fs.delete(path("new/empty"), False),
        outcome(lambda: fs.mkdirs(path("in/b.csv"))),
        files_in(tmp),
    )


def case_listing(sc, tmp):
    fs, path = set_up(sc, tmp)
    walk, walked = fs.listFiles(path("in"), True), []
    while walk.hasNext():
        walked.append(walk.next())
    return (
        names(fs.listStatus(path("in"))),
        names(fs.listStatus(path("in/a.txt"))),
        outcome(lambda: fs.listStatus(path("none"))),
        names(fs.globStatus(path("in/*.{txt,csv}"))),
        names(fs.globStatus(path("in/*"))),
        len(fs.globStatus(path("none/*"))),
        fs.globStatus(path("none")),
        names(walked),
    )


def case_status(sc, tmp):
    fs, path = set_up(sc, tmp)
    file, folder = fs.getFileStatus(path("x[1].txt")), fs.getFileStatus(path("in/"))
    return (
        (file.getLen(), file.isFile(), file.isDirectory(), folder.isDirectory(), folder.isDir()),
        str(folder.getPath()) == folder.getPath().toString() == f"file:{tmp}/in",
        file.getPath().toUri().getPath() == f"{tmp}/x[1].txt",
        abs(file.getModificationTime() / 1000 - os.path.getmtime(f"{tmp}/x[1].txt")) < 1,
        [(fs.isFile(path(name)), fs.isDirectory(path(name))) for name in ("in", "none")],
        outcome(lambda: fs.getFileStatus(path("none"))),
        fs.getContentSummary(path("in")).getLength(),
    )


def case_renaming(sc, tmp):
    fs, path = set_up(sc, tmp)
    moves = [
        ("in/a.txt", "a.txt"),
        ("in/b.csv", "in/sub"),
        ("in/sub", "new/deep"),
        ("a.txt", "x[1].txt"),
    ]
    done = [outcome(lambda a=a, b=b: fs.rename(path(a), path(b))) for a, b in moves]
    return done, outcome(lambda: fs.rename(path("none"), path("other"))), files_in(tmp)


def case_paths(sc, tmp):
    Path = sc._jvm.org.apache.hadoop.fs.Path
    paths = [Path("/a//b/"), Path("s3a://b/c/d"), Path("file:///a"), Path("a/b"), Path("/a/../b")]
    paths += [Path("/a", "b"), Path(Path("hdfs://h:1/a"), "/b"), Path("/a", "s3a://b/c")]
    return (
        [(str(p), p.getName(), str(p.getParent()), p.toUri().getScheme()) for p in paths],
        Path("/").getParent(),
        Path("/a").suffix(".txt").toString(),
        Path("/a") == Path("/a/"),
    )


def case_other_ways_to_a_file_system(sc, tmp):
    _, path = set_up(sc, tmp)
    jvm, conf = sc._gateway.jvm, sc._jsc.hadoopConfiguration()
    FileSystem = jvm.org.apache.hadoop.fs.FileSystem
    systems = [
        path("in").getFileSystem(conf),
        FileSystem.get(jvm.java.net.URI("file:///"), conf),
        FileSystem.get(jvm.java.net.URI.create(f"file://{tmp}"), conf),
        FileSystem.get(path("in").toUri(), jvm.org.apache.hadoop.conf.Configuration()),
        FileSystem.getLocal(conf),
    ]
    return [fs.exists(path("in/a.txt")) for fs in systems]
