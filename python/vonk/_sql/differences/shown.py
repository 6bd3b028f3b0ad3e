"""The text that `show` prints."""

from __future__ import annotations

import re


def table(shown: str, is_vertical: bool) -> str:
    """Spark has no line end after its note of further rows."""
    shown = re.sub(r"(\nonly showing top \d+ rows?)\n\Z", r"\1", shown)
    return _vertical_table(shown) if is_vertical else shown


def _vertical_table(shown: str) -> str:
    """Spark gives the names three places at least, and its rules are as long as the lines."""
    lines = [re.sub(r"^ (.{1,2}) \|", lambda m: f" {m[1]:3} |", line) for line in shown.split("\n")]
    width = len(lines[1]) if len(lines) > 1 else 0
    ruled = (x.rstrip("-").ljust(width, "-") if x.startswith("-RECORD") else x for x in lines)
    return "\n".join(ruled)
