"""What real PySpark programs touch beyond the RDD API. Nothing here is needed by new code."""

import sys


def misuse(kind: type[Exception], condition: str | None, message: str) -> Exception:
    """A builtin error. In a PySpark program it is PySpark's subclass of it, with that condition."""
    if "pyspark" not in sys.modules:
        return kind(message)
    __import__("pyspark.errors")
    error: Exception = getattr(sys.modules["pyspark.errors"], f"PySpark{kind.__name__}")(
        message, condition
    )
    return error
