"""Java's regular expressions, for Sail's engine and for Python's."""

from __future__ import annotations

import functools
import re

# In Java these classes have only ASCII.
_CLASSES = {"w": "0-9A-Za-z_", "d": "0-9", "s": r" \t\n\x0b\f\r"}
_NAMED = {
    "Alpha": "A-Za-z",
    "Alnum": "0-9A-Za-z",
    "Digit": "0-9",
    "XDigit": "0-9A-Fa-f",
    "Lower": "a-z",
    "Upper": "A-Z",
    "Punct": r"!-/:-@\[-`{-~",
    "Space": _CLASSES["s"],
    "ASCII": r"\x00-\x7f",
    "Blank": r" \t",
    "Cntrl": r"\x00-\x1f\x7f",
    "Graph": "!-~",
    "Print": " -~",
}
_PIECE = re.compile(r"\\Q(?P<quoted>.*?)(?:\\E|\Z)|\\[pP]\{(?P<name>\w+)\}|\\.|.", re.DOTALL)
_BACKTRACKING = re.compile(r"\(\?(?:[=!>]|<[=!])|\\[1-9Z]|[*+?}]\+")


def _translated(pattern: str, nests_classes: bool) -> str:
    pieces: list[str] = []
    depth = 0
    for match in _PIECE.finditer(pattern):
        piece = match[0]
        members = _NAMED.get(match["name"]) or _CLASSES.get(
            piece.lower().removeprefix("\\") if len(piece) == 2 else ""
        )
        if match["quoted"] is not None:
            piece = re.sub(r"([^\w\s<>])", r"\\\1", match["quoted"], flags=re.ASCII)
        elif members and piece[1].islower():
            piece = members if depth and not nests_classes else f"[{members}]"
        elif members and (nests_classes or not depth):
            piece = f"[^{members}]"
        elif not nests_classes and depth > (piece == "]") and piece in "[]":
            piece = ""  # A class within a class adds its members.
        elif piece == ":" and depth and pieces[-1] == "[":  # Java has no [[:alpha:]].
            piece = r"\:"
        elif piece == "." and not depth and not re.search(r"\(\?\w*s", pattern):
            piece = "[^\\n\\r\x85\u2028\u2029]"
        elif piece in (r"\<", r"\>"):  # To Sail they are the ends of a word.
            piece = piece[1]
        depth = max(0, depth + (match[0] == "[") - (match[0] == "]"))
        pieces.append(piece)
    return "".join(pieces)


def _can_be_empty(pattern: str) -> bool:
    try:
        return for_python(pattern).fullmatch("") is not None and pattern not in ("^$", r"^\s*$")
    except re.error:
        return False


def for_sail(pattern: str, finds_all: bool) -> str | None:
    """None for one that looks around or back, which its engine cannot.

    It also passes over some empty matches, which matters to a function that finds all.
    """
    if finds_all and _can_be_empty(pattern):
        return None
    unescaped = re.sub(r"\\[^1-9Z]|\[(?:\\.|[^\]\\])*\]", "x", pattern)
    return None if _BACKTRACKING.search(unescaped) else _translated(pattern, nests_classes=True)


def ends_at_line_end(pattern: str) -> bool:
    """In Java its last `$` also matches before a final line end."""
    return bool(re.search(r"(?<!\\)(\\\\)*\$\Z", pattern)) and not re.search(r"\(\?\w*m", pattern)


@functools.lru_cache(256)
def for_python(pattern: str) -> re.Pattern[str]:
    named = re.sub(r"\(\?<(?=\w)", "(?P<", _translated(pattern, nests_classes=False))
    return re.compile(named, re.ASCII)


def _replacement(text: str, group: str, escapes: dict[str, str]) -> str:
    def translate(match: re.Match[str]) -> str:
        if name := match[1] or match[2]:
            return group % name
        return escapes.get(match[0][-1], match[0][-1])

    return re.sub(r"\$(\d)|\$\{(\w+)\}|\\.|\$", translate, text, flags=re.DOTALL)


def replacement_for_sail(text: str) -> str | None:
    """None for one with a backslash of its own, which Sail may take for the start of a group."""
    translated = _replacement(text, "${%s}", {"$": "$$"})
    return None if "\\" in translated else translated


def replacement_for_python(text: str) -> str:
    return _replacement(text, r"\g<%s>", {"\\": r"\\"})
