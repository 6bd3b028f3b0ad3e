"""The corpus in tests/conformance, whose answers were recorded from Spark."""

import json

import pytest

from support import ROOT, vonk

CORPUS = ROOT / "tests/conformance"
DIFFER_ON_PURPOSE = ["files_in.case_other_encodings"]  # Spark garbles UTF-16.
NAME_THEIR_MASTER = ["private_api.case_facts_of_the_java_context"]


@pytest.mark.parametrize(
    "master, options",
    [
        ("local[2]", []),
        ("local[2]", ["--conf", "vonk.python.compileAfter=0"]),
        ("local-cluster[2,1,1024]", []),
    ],
    ids=["local", "compiled", "cluster"],
)
def test_every_case_gives_sparks_answer(master, options, tmp_path):
    recorded = sum(len(json.loads(path.read_text())) for path in CORPUS.glob("expected/*.json"))
    skipped = DIFFER_ON_PURPOSE + ([] if master == "local[2]" else NAME_THEIR_MASTER)
    done = vonk(
        *("submit", "--master", master, *options, CORPUS / "run.py", "--skip", *skipped),
        cwd=tmp_path,
        env={"LC_ALL": "C.UTF-8"},
        timeout=280,
    )
    assert done.stdout.splitlines()[-1] == f"{recorded - len(skipped)} passed, 0 failed"
