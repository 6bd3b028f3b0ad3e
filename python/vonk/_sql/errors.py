"""Spark's exception for a plan that cannot be run."""

from __future__ import annotations

from pyspark.errors import AnalysisException


def refusal(condition: str, message: str) -> Exception:
    """`condition` is Spark's name for the kind of error."""
    error: Exception = AnalysisException(message, condition, {})
    return error
