"""Lineages as text, in the layout of Spark's."""

from __future__ import annotations

from vonk._lineage import Dataset, Step

_DEEPEST_INDENT = 120  # Or a loop of shuffles would print a quadratic amount.


def title(dataset: Dataset) -> str:
    name = f"{dataset.name} " if dataset.name else ""
    return f"{name}{dataset.kind}[{dataset.id()}] at {dataset.call_site}"


def lineage(root: Dataset) -> str:
    lines = []
    shown = set()
    pending = [(root, "", f"({root.count_partitions()}) ")]
    while pending:
        dataset, indent, marker = pending.pop()
        if isinstance(dataset, Step) and dataset.step is None:
            pending.append((dataset.parents[0], indent, marker))
            continue
        lines.append(f"{indent}{marker}{title(dataset)} [{dataset.level or ''}]")
        if dataset in shown:
            continue
        shown.add(dataset)
        if dataset.checkpointed:
            kind = "Reliable" if dataset.checkpoint_path else "Local"
            lines.append(
                f"{indent} |  {kind}CheckpointRDD {dataset.checkpoint_path or ''}".rstrip()
            )
        for parent in reversed(dataset.parents):
            if dataset.shuffles:
                deeper = indent + "   " if len(indent) < _DEEPEST_INDENT else indent
                pending.append((parent, deeper, f"+-({parent.count_partitions()}) "))
            else:
                pending.append((parent, indent, " |  "))
    return "\n".join(lines)
