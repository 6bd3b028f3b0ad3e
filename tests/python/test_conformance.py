"""The corpus in tests/conformance, whose answers were recorded from Spark."""

import json

import pytest

from support import ROOT, vonk

CORPUS = ROOT / "tests" / "conformance"


@pytest.mark.parametrize("master", ["local[2]", "local-cluster[2,1,1024]"])
def test_every_case_gives_sparks_answer(master, tmp_path):
    recorded = sum(len(json.loads(path.read_text())) for path in CORPUS.glob("expected/*.json"))
    done = vonk(
        *("submit", "--master", master, CORPUS / "run.py"),
        cwd=tmp_path,
        env={"LC_ALL": "C.UTF-8"},
        timeout=280,
    )
    assert done.stdout.splitlines()[-1] == f"{recorded} passed, 0 failed"


def test_further_corners_give_sparks_answers(tmp_path):
    cases = ROOT / "tests/python/corners/cases"
    done = vonk("submit", "--master", "local[2]", CORPUS / "run.py", "--cases", cases, cwd=tmp_path)
    assert done.stdout.splitlines()[-1].endswith(" passed, 0 failed")
