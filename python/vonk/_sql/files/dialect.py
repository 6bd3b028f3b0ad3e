"""The grammar of CSV: splitting text into fields, and telling where Arrow would split it alike."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyspark.errors import IllegalArgumentException

from vonk._sql.files.lines import as_string
from vonk._sql.files.options import Options

BLANKS = "".join(map(chr, range(33)))  # What Java trims.
_ESCAPES = {"t": "\t", "r": "\r", "b": "\b", "f": "\f"}

# A record's text and fields, of which an empty one is None unless it is quoted.
Record = tuple[str, list[str | None]]


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else _ESCAPES.get(match[2], match[2])


class Dialect:
    """How records are written. Unlike Spark, it always reads a doubled quote as a quote."""

    def __init__(self, options: Options, trims: bool, spans_lines: bool = False) -> None:
        self.spans_lines = spans_lines  # Whether a quoted field may.
        given = options.get("sep", "delimiter")
        if given == "":
            raise IllegalArgumentException("the option sep cannot be empty")
        self.separator = re.sub(r"\\u([0-9a-fA-F]{4})|\\(.)", _unescaped, given or ",")
        self.quote = options.character("quote", '"')
        self.escape = options.character("escape", "\\")
        self.comment = options.character("comment", "")
        self.trims_left = options.flag("ignoreLeadingWhiteSpace", trims)
        self.trims_right = options.flag("ignoreTrailingWhiteSpace", trims)

    @functools.cached_property
    def _field(self) -> re.Pattern[str]:
        separator, quote = re.escape(self.separator), re.escape(self.quote)
        escape = re.escape(self.escape or self.quote)
        blank = rf"(?:(?!{separator})[ \t])*"
        end = rf"(?P<end>{separator}|\n|\Z)"
        before = blank if self.trims_left else ""
        plain = rf"(?:(?!{separator})[^\n])*"
        if not self.quote:
            return re.compile(rf"{before}(?P<quoted>(?!))?(?P<plain>{plain}){end}")
        run = rf"[^{quote}{escape}]*"
        pair = rf"{quote}{quote}" if escape == quote else rf"{escape}.|{quote}{quote}"
        inside = rf"{run}(?:(?:{pair}){run})*"
        quoted = rf"{quote}(?!\Z)(?P<quoted>{inside})(?:{quote}{blank}|\Z)"
        stray = rf"(?:{quote}{inside}{quote})?"  # Text follows its closing quote, so both stay.
        return re.compile(rf"{before}(?:{quoted}|(?P<plain>{stray}{plain})){end}", re.DOTALL)

    @functools.cached_property
    def _escaped(self) -> re.Pattern[str]:
        quote, escape = re.escape(self.quote), re.escape(self.escape or self.quote)
        return re.compile(rf"{escape}[{quote}{escape}]|{quote}{quote}")

    def _trimmed(self, text: str) -> str | None:
        text = text.lstrip(BLANKS) if self.trims_left else text
        return (text.rstrip(BLANKS) if self.trims_right else text) or None

    def records(self, text: str) -> Iterator[Record]:
        return (record for _, record in self._placed_records(text))

    def _placed_records(self, text: str) -> Iterator[tuple[int, Record]]:
        at = 0
        while at < len(text):
            start, stop = at, text.find("\n", at) % (len(text) + 1)
            line, at = text[start:stop], stop + 1
            if not line.strip(BLANKS) or (self.comment and line.startswith(self.comment)):
                continue
            if not self.quote or self.quote not in line:
                yield start, (line, [*map(self._trimmed, line.split(self.separator))])
                continue
            fields: list[str | None] = []
            at, end = start, self.separator
            while end == self.separator and (match := self._field.match(text, at)):
                if match["quoted"] is None:
                    fields.append(self._trimmed(match["plain"]))
                else:
                    fields.append(self._escaped.sub(lambda pair: pair[0][1], match["quoted"]))
                at, end = match.end(), match["end"]
            yield start, (text[start:at].removesuffix("\n"), fields)

    def _marks_for_re2(self) -> list[str]:
        marks = (self.separator, self.quote, self.escape or self.quote)
        return [f"\\x{ord(mark):02x}" for mark in marks]

    def _any_record(self) -> str:
        separator, quote, escape = self._marks_for_re2()
        escaped = "" if escape == quote else rf"|{escape}(?s:.)"
        quoted = rf"{quote}(?:[^{quote}{escape}]|{quote}{quote}{escaped})*{quote}"
        field = rf"(?:{quoted})?(?:[^{quote}{separator}\n][^{separator}\n]*)?"
        return rf"(?:{field}(?:{separator}{field})*\n)"

    def _regular_record(self, escapes: bool) -> str:
        """With `escapes` Arrow drops every escape character, and otherwise none."""
        separator, quote, escape = self._marks_for_re2()
        end = "" if self.spans_lines else r"\n"
        inside, banned = rf"[^{quote}{escape}{end}]|{quote}{quote}", ""
        if escapes:
            inside, banned = rf"{inside}|{escape}[{quote}{escape}]", escape
        elif escape != quote:
            inside += rf"|{escape}[^{quote}{escape}{end}]"
        plain = rf"[^{quote}{separator}{banned}\n][^{separator}{banned}\n]*"
        field = rf"(?:{quote}(?:{inside})*{quote}|{plain}|)"
        return rf"(?:{field}(?:{separator}{field})*\n)"

    def _suits_arrow(self, data: bytes) -> bool:
        is_simple = (
            len(self.separator) == 1 and (self.separator + self.quote + self.escape).isascii()
        )
        has_comment = self.comment and f"\n{self.comment}".encode() in b"\n" + data
        return is_simple and not (has_comment or self.trims_left or self.trims_right)

    def _has_quotes(self, data: bytes) -> bool:
        return bool(self.quote) and self.quote.encode() in data

    def arrow_options(self, data: bytes, width: int) -> pyarrow.csv.ParseOptions | None:
        """With which Arrow finds the same fields in these whole lines, or else fails."""
        if width == 1 or not self._suits_arrow(data):
            return None
        blank_row = f"\n{self.separator * (width - 1)}\n".encode()
        if self.separator in BLANKS and blank_row in b"\n" + data:
            return None
        if not self._has_quotes(data):
            return pyarrow.csv.ParseOptions(delimiter=self.separator, quote_char=False)
        for escapes in (False, True) if self.escape not in ("", self.quote) else (False,):
            pattern = rf"\A{self._regular_record(escapes)}*\z"
            if pc.match_substring_regex(as_string(data).view(pa.binary()), pattern)[0].as_py():
                return pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=self.quote,
                    escape_char=escapes and self.escape,
                )
        return None

    def finished(self, data: bytes) -> int:
        """How many bytes of these whole lines surely hold whole records."""
        if not self._has_quotes(data):
            return len(data)
        if self._suits_arrow(data):
            whole, records = as_string(data).view(pa.binary()), rf"\A{self._any_record()}*"
            rest = pc.replace_substring_regex(whole, records, "", max_replacements=1)
            return len(data) - len(rest[0].as_buffer())
        text = data.decode()
        last = max((start for start, _ in self._placed_records(text)), default=len(text))
        return len(text[:last].encode())
