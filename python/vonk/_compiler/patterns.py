"""Restates a regular expression for PCRE2, if it has only parts that mean the same there.

Python's own parser reads the pattern, and Python's own matcher says which characters each part
takes. So neither the two syntaxes nor their ideas of a letter, a space or a case need agree.
"""

from __future__ import annotations

import functools
import re
from typing import Any

from vonk._stdlib import regex_modules

_parser, _compiler = regex_modules()
_WORD = _parser.parse(r"\w")[0]
_SINGLE_CHARACTERS = ("LITERAL", "NOT_LITERAL", "IN", "ANY")
# PCRE2 refuses a pattern well before its classes take this much to spell.
_MOST_SPELLED = 1 << 19


class _Different(Exception):
    """PCRE2 might match this part otherwise, or would refuse it."""


@functools.cache
def _alphabet(size: int) -> str:
    return "".join(map(chr, range(size)))


class _Writer:
    def __init__(self, flags: int, alphabet: str) -> None:
        self._flags, self._alphabet = flags, alphabet
        self._classes: dict[str, str] = {}
        self._spelled = 0

    def sequence(self, parts: Any, may_capture: bool) -> str:
        return "".join(self._part(code, detail, may_capture) for code, detail in parts)

    def _part(self, code: Any, detail: Any, may_capture: bool) -> str:
        if code.name == "LITERAL" and not self._flags & re.IGNORECASE:
            return rf"\x{{{min(detail, len(self._alphabet)):x}}}"
        if code.name in _SINGLE_CHARACTERS:
            return self._class((code, detail))
        match code.name, detail:
            case "AT", place:
                return self._anchor(place.name)
            case "BRANCH", (_, choices):
                # The empty assertion stops the JIT of PCRE2 10.42 from assuming that the choices
                # are equally long, which makes `(b|)b*?bc` miss "bc".
                return f"(?:{'|'.join(self.sequence(each, may_capture) for each in choices)})(?=)"
            case "SUBPATTERN", (group, 0, 0, body) if may_capture or not group:
                return f"({'' if group else '?:'}{self.sequence(body, may_capture)})"
            case "MAX_REPEAT" | "MIN_REPEAT", (fewest, most, body):
                return self._repeat(fewest, most, body, may_capture) + "?" * ("MIN" in code.name)
            case "ASSERT" | "ASSERT_NOT", (direction, body):
                # PCRE2 takes a match's first character from a positive lookahead, and may then want
                # it twice: `(?=a)b?a` misses "a". It takes nothing from two negative ones.
                denial = f"(?{'<' * (direction < 0)}!{self.sequence(body, may_capture=False)})"
                return f"(?!{denial})" if code.name == "ASSERT" else denial
        raise _Different

    def _repeat(self, fewest: int, most: int, body: Any, may_capture: bool) -> str:
        """The two end a loop of empty matches differently, and keep other groups from its turns."""
        if most == 0 or (most > 1 and body.getwidth()[0] == 0):
            raise _Different
        text = self.sequence(body, may_capture and most == 1)
        if len(body) != 1 or body[0][0].name not in _SINGLE_CHARACTERS:
            text = f"(?:{text})"
        return f"{text}{{{fewest},{'' if most == _parser.MAXREPEAT else most}}}"

    def _anchor(self, name: str) -> str:
        if name == "AT_BOUNDARY":
            word = self._class(_WORD, uses=4)
            return f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
        by_line = self._flags & re.MULTILINE
        anchors = {
            "AT_BEGINNING": r"(?<![^\n])" if by_line else r"\A",
            "AT_END": r"(?![^\n])" if by_line else r"(?=\n?\z)",
            "AT_BEGINNING_STRING": r"\A",
            "AT_END_STRING": r"\z",
        }
        if name not in anchors:
            raise _Different
        return anchors[name]

    def _class(self, part: Any, uses: int = 1) -> str:
        """A list of words has thousands, few of which differ."""
        key = repr(part)
        if key not in self._classes:
            self._classes[key] = self._spell(part)
        self._spelled += uses * len(self._classes[key])
        if self._spelled > _MOST_SPELLED:
            raise _Different
        return self._classes[key]

    def _spell(self, part: Any) -> str:
        runs = _parser.parse("x+", self._flags)
        runs[0][1][2][0] = part
        found = _compiler.compile(runs).finditer(self._alphabet)
        edges, size = [edge for run in found for edge in run.span()], len(self._alphabet)
        # PCRE2 is quicker with the few that `\S` or `.` leaves out.
        is_negated = size in edges[-1:]
        if is_negated:
            edges = [0, *edges[:-1]]
        ranges = [(a, b - 1) for a, b in zip(edges[::2], edges[1::2]) if a < b] or [(size, size)]
        return (
            f"[{'^' * is_negated}" + "".join(rf"\x{{{a:x}}}-\x{{{b:x}}}" for a, b in ranges) + "]"
        )


@functools.lru_cache(maxsize=256)
def restate(question: tuple[Any, int]) -> tuple[str, tuple[str | None, ...]] | None:
    """The source, and the groups' names. It holds for as many code points as the question says."""
    pattern, code_points = question
    if type(pattern) is not re.Pattern or type(pattern.pattern) is not str:
        return None
    if pattern.flags & re.DEBUG:  # Parsing it would print.
        return None
    try:
        parts = _parser.parse(pattern.pattern, pattern.flags)
        source = _Writer(pattern.flags, _alphabet(code_points)).sequence(parts, may_capture=True)
    except _Different:
        return None
    names = {number: name for name, number in pattern.groupindex.items()}
    return source, (*map(names.get, range(pattern.groups + 1)),)
