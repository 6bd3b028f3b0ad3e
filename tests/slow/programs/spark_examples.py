"""Runs the examples of an installed pyspark package, unchanged, and prints their output as JSON.

    vonk submit --master 'local[2]' --conf spark.default.parallelism=2 THIS_FILE PYSPARK_FOLDER

tests/fixtures/spark_examples.json is what this prints under spark-submit.
"""

import contextlib
import io
import json
import random
import runpy
import sys
import tempfile
from pathlib import Path

import numpy


def output_of(home, name, *arguments):
    sys.argv = [str(home / "examples/src/main/python" / f"{name}.py"), *map(str, arguments)]
    numpy.random.seed(1)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(sys.argv[0], run_name="__main__")
    return output.getvalue().splitlines()


def main(home, scratch):
    draw = random.Random(1)
    words, numbers, points = scratch / "words", scratch / "numbers", scratch / "points"
    words.write_text("to be or not to be\nthat is the question\n\nto  be\n")
    numbers.write_text("".join(f"{draw.randrange(50)} {draw.randrange(9)}\n" for _ in range(20)))
    rows = (
        [draw.choice((-1, 1)), *(draw.randrange(-9, 9) / 9 for _ in range(10))] for _ in range(30)
    )
    points.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    runs = {
        "wordcount": [words],
        "sort": [numbers],
        "pagerank": [home / "data/mllib/pagerank_data.txt", 5],
        "kmeans": [home / "data/mllib/kmeans_data.txt", 2, 0.01],
        "pi": [4],
        "transitive_closure": [2],
        "logistic_regression": [points, 5],
        "als": [12, 15, 3, 3, 2],
    }
    print(json.dumps({name: output_of(home, name, *runs[name]) for name in runs}, indent=1))


with tempfile.TemporaryDirectory() as folder:
    main(Path(sys.argv[1]), Path(folder))
