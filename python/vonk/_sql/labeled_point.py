"""MLlib's record type, whose own module cannot be imported without a JVM's bindings."""

from __future__ import annotations

from typing import Any

from pyspark.mllib.linalg import Vector, Vectors


class LabeledPoint:
    """A label, and a vector of features."""

    def __init__(self, label: float, features: Any) -> None:
        self.label = float(label)
        self.features = features if isinstance(features, Vector) else Vectors.dense(features)

    def __str__(self) -> str:
        return f"({self.label},{self.features})"

    def __repr__(self) -> str:
        return f"LabeledPoint({self.label}, {self.features})"
