"""The corpora in tests/conformance and tests/conformance_more, with answers from Spark."""

import json

import pytest

from support import ROOT, vonk

RUNNER = ROOT / "tests" / "conformance" / "run.py"


@pytest.mark.parametrize("master", ["local[2]", "local-cluster[2,1,1024]"])
@pytest.mark.parametrize("name", ["conformance", "conformance_more"])
def test_every_case_gives_sparks_answer(name, master, tmp_path):
    corpus = ROOT / "tests" / name
    recorded = sum(len(json.loads(path.read_text())) for path in corpus.glob("expected/*.json"))
    done = vonk(
        *("submit", "--master", master, RUNNER, "--cases", corpus / "cases"),
        cwd=tmp_path,
        env={"LC_ALL": "C.UTF-8"},
        timeout=280,
    )
    assert done.stdout.splitlines()[-1] == f"{recorded} passed, 0 failed"


def test_further_corners_give_sparks_answers(tmp_path):
    cases = ROOT / "tests/python/corners/cases"
    done = vonk("submit", "--master", "local[2]", RUNNER, "--cases", cases, cwd=tmp_path)
    assert done.stdout.splitlines()[-1].endswith(" passed, 0 failed")
