"""SQL text as tokens: enough to find names, calls and clauses. Sail does the parsing."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

_TOKEN = re.compile(
    r"""--[^\n]* | /\*.*?\*/ | \s+
      | [rR]'[^']*' | [rR]"[^"]*" | '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | `(?:[^`]|``)*`
      | \d+\.\d*(?:[eE][-+]?\d+)?\w* | \d+[eE][-+]\d+\w* | \w+ | \|\| | .""",
    re.VERBOSE | re.DOTALL,
)
_FORMATS = ("avro", "binaryfile", "csv", "delta", "json", "orc", "parquet", "text", "xml", "arrow")
_ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "%": r"\%", "_": r"\_"}


def split(text: str) -> list[str]:
    """Joined, they are the text again."""
    return _TOKEN.findall(text)


def is_blank(token: str) -> bool:
    return not token or token.isspace() or token.startswith(("--", "/*"))


def solid(tokens: Iterable[str]) -> list[str]:
    """Those that are not blank, in lower case but for strings."""
    return [token if is_string(token) else token.lower() for token in tokens if not is_blank(token)]


def put(tokens: list[str], span: range, text: str) -> None:
    """The text goes in the span's first token and the rest are emptied, so that no place moves."""
    tokens[span.start : span.stop] = text, *[""] * (len(span) - 1)


def is_string(token: str) -> bool:
    return len(token) > 1 and token[-1] in "'\""


def name_in(token: str) -> str | None:
    """What an identifier names."""
    if len(token) > 1 and token[0] == "`":
        return token[1:-1].replace("``", "`")
    return token if re.fullmatch(r"\w+", token) else None


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else _ESCAPES.get(match[2], match[2])


def string_in(token: str) -> str:
    if token[0] in "rR":
        return token[2:-1]
    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|(.))", _unescaped, token[1:-1], flags=re.DOTALL)


def string(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"


def words(text: str) -> set[str]:
    return {token.lower() for token in split(text)}


def name_parts(name: str) -> list[str]:
    """Of a name such as db.`a table`."""
    return [part for token in split(name) if (part := name_in(token)) is not None]


def dotted_names(tokens: list[str]) -> list[tuple[int, list[str]]]:
    """Where each name such as a.b.c starts, and its parts."""
    found: list[tuple[int, list[str]]] = []
    for at, token in enumerate(tokens):
        if (name := name_in(token)) is None:
            continue
        if found and at == found[-1][0] + 2 * len(found[-1][1]) and tokens[at - 1] == ".":
            found[-1][1].append(name)
        else:
            found.append((at, [name]))
    return found


def names_files(tokens: list[str], at: int) -> bool:
    """Whether the name at that place is like csv.`/data/in`."""
    format, dot, path = (*tokens[at : at + 3], "", "")[:3]
    is_format = format.lower().strip("`") in _FORMATS
    before = (
        next((token for token in reversed(tokens[:at]) if not is_blank(token)), "")
        if is_format
        else ""
    )
    is_path = path.startswith("`") and not {*path}.isdisjoint("/.:")
    return is_format and dot == "." and (is_path or before.lower() in ("from", "join", "table"))


def next_solid(tokens: list[str], at: int) -> int:
    """The first place from `at` on that is not blank, or the end."""
    while at < len(tokens) and is_blank(tokens[at]):
        at += 1
    return at


def outermost(tokens: list[str], start: int = 0) -> Iterator[int]:
    """The places from `start` on that are outside brackets, up to an unmatched closing one.

    An opening bracket and that closing one are among them.
    """
    depth = 0
    for at in range(start, len(tokens)):
        if depth == 0 and not is_blank(tokens[at]):
            yield at
        depth += (tokens[at] in ("(", "[")) - (tokens[at] in (")", "]"))
        if depth < 0:
            return


def argument_spans(tokens: list[str], opening: int) -> tuple[list[range], int]:
    """The places between the commas of a bracket, and the place after its end."""
    found, start = [], opening + 1
    for at in outermost(tokens, start):
        if tokens[at] in (",", ")"):
            found.append(range(start, at))
            start = at + 1
    return [span for span in found if next_solid(tokens, span.start) < span.stop], start


def arguments(tokens: list[str], opening: int) -> tuple[list[str], int]:
    spans, end = argument_spans(tokens, opening)
    return ["".join(tokens[span.start : span.stop]) for span in spans], end
