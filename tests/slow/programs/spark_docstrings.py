"""Runs the examples in the docstrings of an installed pyspark package, which is never imported.

    vonk submit spark_docstrings.py PYSPARK_FOLDER

The last line is JSON: for each docstring, how many examples it has and how many of them failed.
Spark's signatures are compared with ours on the way.
"""

import ast
import doctest
import importlib
import inspect
import json
import operator
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy
import pyspark
from pyspark.sql import SparkSession

MODULES = """
    accumulators conf core.broadcast core.context core.files core.rdd core.status profiler
    resource.information resource.profile resource.requests serializers statcounter storagelevel
    taskcontext util
""".split()  # noqa: SIM905
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def definitions(node, prefix=""):
    yield prefix, node
    for child in node.body if isinstance(node, ast.Module | ast.ClassDef) else ():
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            yield from definitions(child, f"{prefix}.{child.name}".lstrip("."))


class Checker(doctest.OutputChecker):
    """Our classes live in other modules, and our errors are subclasses of py4j's."""

    def check_output(self, want, got, optionflags):
        want = want.replace("<pyspark.core.", "<vonk.").replace("<pyspark.", "<vonk.")
        got = re.sub(r"^(vonk\.errors\.)?(Job|Vonk)Error", "Py4JJavaError", got)
        return super().check_output(want.removeprefix("py4j.protocol."), got, optionflags)


def run_examples(label, text, module, scratch):
    names = {name: getattr(source, name) for source in (pyspark, module) for name in source.__all__}
    names |= {"__name__": "__main__", "os": os, "operator": operator, "sys": sys}
    names |= {"tempfile": tempfile, "pyspark": pyspark}
    names["VersionUtils"] = pyspark.util.VersionUtils
    has_own_context = ">>> sc = SparkContext(" in text
    if has_own_context:
        pyspark.SparkContext.getOrCreate().stop()
    else:
        spark = SparkSession.builder.master("local[4]").appName("PythonTest").getOrCreate()
        spark.sparkContext.setCheckpointDir(scratch)
        names |= {"sc": spark.sparkContext, "spark": spark}
    test = doctest.DocTestParser().get_doctest(text, names, label, label, 0)
    failed, tried = doctest.DocTestRunner(Checker(), optionflags=FLAGS).run(test)
    if has_own_context or "sc.add" in text:  # Added files would clash with later ones.
        pyspark.SparkContext.getOrCreate().stop()
    return {"examples": tried, "failed": failed}


def is_public(name, path):
    """In `util`, whose __all__ is empty, only what libraries import counts."""
    owner = name.partition(".")[0]
    offered = path != "util" or owner in ("VersionUtils", *pyspark.__all__)
    return offered and not name.rpartition(".")[2].startswith("_")


def signature_differs(name, node, module):
    """Whether we lack a public method of a public class, or name its parameters otherwise."""
    owner, _, method = name.partition(".")
    if not method or owner not in pyspark.__all__ or method.startswith("_"):
        return False
    ours = inspect.getattr_static(getattr(module, owner), method, None)
    function = getattr(ours, "__func__", ours)
    if isinstance(ours, property) or any("overload" in ast.dump(d) for d in node.decorator_list):
        return False
    if function is None:
        return True
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    defaults = [p.default for p in named if p.default is not p.empty]
    same_defaults = len(defaults) == len(node.args.defaults) and all(
        not isinstance(theirs, ast.Constant) or theirs.value == mine
        for mine, theirs in zip(defaults, node.args.defaults)
    )
    return [p.name for p in named] != [arg.arg for arg in node.args.args] or not same_defaults


def main(home, scratch):
    numpy.set_printoptions(legacy="1.25")
    results, differing = {}, []
    for path in MODULES:
        module = importlib.import_module(f"pyspark.{path}")
        tree = ast.parse((home / f"{path.replace('.', '/')}.py").read_text())
        for name, node in definitions(tree):
            label, text = f"{path}:{name}", ast.get_docstring(node) or ""
            if ">>>" in text and is_public(name, path):
                results[label] = run_examples(label, text, module, scratch)
            if isinstance(node, ast.FunctionDef) and signature_differs(name, node, module):
                differing.append(name)
    print(json.dumps({"docstrings": results, "differing": differing}))


with tempfile.TemporaryDirectory() as folder:
    main(Path(sys.argv[1]), folder)
