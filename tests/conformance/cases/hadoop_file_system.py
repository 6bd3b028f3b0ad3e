"""Hadoop's FileSystem, as programs reach it through `sc._jvm`."""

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


def contents(path):
    with open(path, "rb") as file:
        return file.read()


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


def case_writing_a_stream(sc, tmp):
    fs, path = set_up(sc, tmp)
    stream = fs.create(path("new/deep/f"))
    stream.write("é".encode())
    stream.write(bytearray(b"abcd"), 1, 2)
    stream.write(266)
    stream.writeBytes("x€")
    stream.writeUTF("\0é😀")
    stream.hflush()
    position = stream.getPos()
    stream.close()
    stream.close()
    fs.create(path("in/a.txt"), True).close()
    return (
        position,
        contents(f"{tmp}/new/deep/f"),
        contents(f"{tmp}/in/a.txt"),
        outcome(lambda: fs.create(path("in/b.csv"), False)),
        outcome(lambda: fs.create(path("in"))),
        outcome(lambda: fs.create(path("in/b.csv/below"))),
        [fs.createNewFile(path("marker")) for _ in range(2)],
    )


def case_reading_a_stream(sc, tmp):
    fs, path = set_up(sc, tmp)
    with open(f"{tmp}/f", "wb") as file:
        file.write(b"\0\x0a\xc0\x80\xc3\xa9\xed\xa0\xbd\xed\xb8\x80one\r\ntwo\r\xe9\n\nend")
    stream = fs.open(path("f"))
    seen = [stream.readUTF(), stream.available(), [stream.readLine() for _ in range(6)]]
    seen += [stream.read(), outcome(stream.readUTF), stream.close()]
    stream = fs.open(path("f"))
    seen += [stream.seek(12), stream.read()]
    seen += [bytes(stream.readNBytes(2)), stream.getPos(), bytes(stream.readAllBytes())]
    stream.close()
    return seen, outcome(lambda: fs.open(path("none"))), outcome(lambda: fs.open(path("in")))


def case_readers_and_writers(sc, tmp):
    fs, path = set_up(sc, tmp)
    java, apache = sc._jvm.java, sc._jvm.org.apache
    utf8 = java.nio.charset.StandardCharsets.UTF_8
    stream = java.io.BufferedOutputStream(fs.create(path("f")))
    writer = java.io.BufferedWriter(java.io.OutputStreamWriter(stream, utf8))
    writer.write("é\r\n\rb")
    writer.newLine()
    writer.close()
    reader = java.io.BufferedReader(java.io.InputStreamReader(fs.open(path("f")), "UTF-8"))
    lines = list(iter(reader.readLine, None))
    reader.close()
    memory = java.io.ByteArrayOutputStream()
    apache.hadoop.io.IOUtils.copyBytes(fs.open(path("f")), memory, 4096, True)
    return (
        lines,
        bytes(memory.toByteArray()),
        memory.toString("ISO-8859-1"),
        apache.commons.io.IOUtils.toString(fs.open(path("f")), "UTF-8"),
        bytes(apache.commons.io.IOUtils.toByteArray(fs.open(path("f")))),
        bytes(apache.hadoop.io.IOUtils.readFullyToByteArray(fs.open(path("f")))),
    )


def case_merging_part_files(sc, tmp):
    fs, path = set_up(sc, tmp)
    sc.parallelize("abc", 3).saveAsTextFile(f"{tmp}/out")
    merged, settings = fs.create(path("merged")), sc._jsc.hadoopConfiguration()
    for part in fs.globStatus(path("out/part-*")):
        sc._jvm.org.apache.hadoop.io.IOUtils.copyBytes(
            fs.open(part.getPath()), merged, settings, False
        )
    merged.close()
    return contents(f"{tmp}/merged")


def case_copying(sc, tmp):
    fs, path = set_up(sc, tmp)

    def copy(source, goal, *flags):
        tool, settings = sc._jvm.org.apache.hadoop.fs.FileUtil, sc._jsc.hadoopConfiguration()
        return outcome(lambda: tool.copy(fs, path(source), fs, path(goal), *flags, settings))

    seen = [
        copy("in/sub", "twin", False),
        copy("in/a.txt", "twin", False),
        copy("in/b.csv", "twin/a.txt", False, False),
        copy("in/b.csv", "twin/c.txt", True),
        copy("in", "in/sub/loop", False),
        copy("none", "twin", False),
    ]
    fs.copyFromLocalFile(path("in/a.txt"), path("up/a"))
    fs.copyFromLocalFile(True, True, path("in/_hidden"), path("up"))
    fs.copyToLocalFile(False, path("up"), path("down"), True)
    fs.copyToLocalFile(True, path("up/a"), path("moved"))
    files = [name for name in files_in(tmp) if not name.endswith(".crc")]
    return seen, {name: contents(f"{tmp}/{name}") for name in files}


def case_the_default_store(sc, tmp):
    fs, _ = set_up(sc, tmp)
    return (
        sc._jsc.hadoopConfiguration().get("fs.defaultFS"),
        fs.getUri().toString(),
        fs.makeQualified(sc._jvm.org.apache.hadoop.fs.Path("/a//b/")).toString(),
    )


def case_uris_are_escaped_and_paths_are_not(sc, tmp):
    Path, URI = sc._jvm.org.apache.hadoop.fs.Path, sc._jvm.java.net.URI
    uris = [Path(text).toUri() for text in ("/a b/c%20d", "file:/é#?[1]+=&", "s3a://b/{x}|y")]
    return (
        [(uri.toString(), uri.getPath(), Path(uri).toString()) for uri in uris],
        Path(URI("file:/a%20b")).getName(),
    )


def case_a_stream_outlives_its_reader(sc, tmp):
    fs, path = set_up(sc, tmp)
    io, stream = sc._jvm.java.io, fs.open(path("in/a.txt"))
    first = io.BufferedReader(io.InputStreamReader(stream)).readLine()
    stream.seek(3)
    return first, io.BufferedReader(io.InputStreamReader(stream)).readLine()


def case_writing_beyond_a_buffer(sc, tmp):
    fs, path = set_up(sc, tmp)
    stream = fs.create(path("f"))
    outcomes = [outcome(lambda part=part: stream.write(b"abc", *part)) for part in ((2, 5), (1, 2))]
    stream.close()
    return outcomes, (tmp / "f").read_text()
