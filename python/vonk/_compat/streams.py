"""Java's streams, readers and writers, as programs wrap them around Hadoop's files."""

from __future__ import annotations

import io
import shutil
import tempfile
import weakref
from collections.abc import Callable
from typing import IO, Any

from vonk import _values
from vonk._compat.java import Java, JavaClass
from vonk.errors import VonkError


def open_file(path: str, mode: str) -> IO[bytes]:
    try:
        return open(path, mode)
    except OSError as error:
        raise VonkError(f"cannot open {path}: {error.strerror}") from None


def scratch_file(named: bool = True) -> IO[bytes]:
    """It is removed when it is closed. Only one with no name outlasts the context."""
    make: Any = tempfile.NamedTemporaryFile if named else tempfile.TemporaryFile
    engine = _values.engine
    file: IO[bytes] = make(dir=engine.scratch_folder if engine else None)
    return file


def _part(data: Any, start: int, length: int | None) -> Any:
    end = len(data) if length is None else start + length
    if not 0 <= start <= end <= len(data):
        raise VonkError(f"IndexOutOfBoundsException: {start} to {end} is not within {len(data)}")
    return data[start:end]


class Input(Java):
    """There is no `read(buffer)`: py4j would fill a copy of the buffer."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__("org.apache.hadoop.fs.FSDataInputStream")
        self._file = file
        self.close, self.getPos = file.close, file.tell

    def read(self) -> int:
        return (self._file.read(1) or [-1])[0]

    def readAllBytes(self) -> bytes:
        return self._file.read()

    def readNBytes(self, count: int) -> bytes:
        return self._file.read(count)

    def readLine(self) -> str | None:
        start = self._file.tell()
        lines = self._file.readline().splitlines(keepends=True)
        if not lines:
            return None
        self._file.seek(start + len(lines[0]))
        return lines[0].rstrip(b"\r\n").decode("latin-1")

    def readUTF(self) -> str:
        header = self._file.read(2)
        data = self._file.read(size := int.from_bytes(header, "big"))
        if len(header) < 2 or len(data) < size:
            raise VonkError("EOFException: the file ends within a string")
        halves = data.replace(b"\xc0\x80", b"\0").decode(errors="surrogatepass")
        return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def seek(self, position: int) -> None:
        self._file.seek(position)

    def available(self) -> int:
        here = self._file.tell()
        return self._file.seek(0, io.SEEK_END) - self._file.seek(here)


def _publish_and_close(file: IO[bytes], publish: Callable[[], object]) -> None:
    if not file.closed:
        with file:
            file.flush()
            publish()


class Output(Java):
    """`publish` is called at the close, when the file holds all that was written.

    If the store is `appendable`, as HDFS is, what was synced or never closed is published too.
    """

    def __init__(
        self,
        file: IO[bytes],
        publish: Callable[[], object] = lambda: None,
        appendable: bool = False,
    ) -> None:
        super().__init__("org.apache.hadoop.fs.FSDataOutputStream")
        self._file, self._publish, self._appendable = file, publish, appendable
        self.flush = file.flush
        self.getPos = self.size = file.tell
        if appendable:
            weakref.finalize(self, _publish_and_close, file, publish)

    def hsync(self) -> None:
        self._file.flush()
        if self._appendable:
            self._publish()

    hflush = hsync

    def write(self, data: Any, start: int = 0, length: int | None = None) -> None:
        is_byte = isinstance(data, int)
        self._file.write(bytes([data & 0xFF]) if is_byte else _part(data, start, length))

    def writeBytes(self, text: str) -> None:
        """The low byte of each UTF-16 unit, as in Java."""
        self._file.write(text.encode("utf-16-le")[::2])

    def writeUTF(self, text: str) -> None:
        """A length, then Java's UTF-8, which encodes UTF-16 units and has no zero byte."""
        units = memoryview(text.encode("utf-16")[2:]).cast("H")
        data = "".join(map(chr, units)).encode(errors="surrogatepass").replace(b"\0", b"\xc0\x80")
        if len(data) > 0xFFFF:
            raise VonkError(f"writeUTF takes at most 65535 bytes, not {len(data)}")
        self._file.write(len(data).to_bytes(2, "big") + data)

    def close(self) -> None:
        _publish_and_close(self._file, self._publish)


class _Memory(Output):
    def __init__(self, capacity: int = 0) -> None:
        memory = io.BytesIO()
        super().__init__(memory)
        self.toByteArray = memory.getvalue

    def toString(self, charset: str = "UTF-8") -> str:
        return self.toByteArray().decode(charset, "replace")

    def close(self) -> None:
        pass


class _BorrowedText(io.TextIOWrapper):
    def close(self) -> None:
        """Collecting a reader must leave its stream open."""


class _Reader(Java):
    def __init__(self, stream: Input, charset: str = "UTF-8") -> None:
        super().__init__("java.io.Reader")
        self._stream = stream  # A fetched file lasts as long as this does.
        self._text = _BorrowedText(stream._file, charset, "replace")
        self.close = stream.close

    def readLine(self) -> str | None:
        line = self._text.readline()
        return line.removesuffix("\n") if line else None


class _Writer(Java):
    def __init__(self, stream: Output, charset: str = "UTF-8") -> None:
        super().__init__("java.io.Writer")
        self._stream, self._charset = stream, charset
        self.flush, self.close = stream.flush, stream.close

    def write(self, text: str, start: int = 0, length: int | None = None) -> None:
        self._stream.write(_part(text, start, length).encode(self._charset, "replace"))

    def newLine(self) -> None:
        self.write("\n")


def _buffered(stream: object, size: int = 0) -> object:
    return stream


def _to_string(stream: Input, charset: str = "UTF-8") -> str:
    return stream.readAllBytes().decode(charset, "replace")


def _copy_bytes(source: Input, goal: Output, size_or_conf: object, closes: object = None) -> None:
    """Given settings and no flag, Hadoop closes both."""
    shutil.copyfileobj(source._file, goal._file)
    if closes or (closes is None and not isinstance(size_or_conf, int)):
        goal.close()
        source.close()


_BUFFERED = ("Reader", "Writer", "InputStream", "OutputStream")
CLASSES = (
    *(JavaClass(f"java.io.Buffered{kind}", _buffered) for kind in _BUFFERED),
    JavaClass("java.io.ByteArrayOutputStream", _Memory),
    JavaClass("java.io.InputStreamReader", _Reader),
    JavaClass("java.io.OutputStreamWriter", _Writer),
    JavaClass("java.nio.charset.StandardCharsets", UTF_8="UTF-8", ISO_8859_1="ISO-8859-1"),
    JavaClass("org.apache.commons.io.IOUtils", toString=_to_string, toByteArray=Input.readAllBytes),
    JavaClass(
        "org.apache.hadoop.io.IOUtils",
        copyBytes=_copy_bytes,
        readFullyToByteArray=Input.readAllBytes,
    ),
)
