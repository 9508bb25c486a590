"""What fewfit 0.2.0 stored still opens, and gives the answers that it gave."""

import io
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewfit import load

V2 = Path(__file__).parents[1] / "fixtures" / "v2"
ANSWERS = json.loads((V2 / "answers.json").read_text("utf-8"))
rows = runpy.run_path(str(V2 / "make.py"))["rows"]


@pytest.fixture(autouse=True)
def in_version_2(run, monkeypatch):
    monkeypatch.chdir("../v2")


@pytest.mark.parametrize("name", ANSWERS["python"])
def test_a_model_answers_in_python_as_it_did(name):
    model, case = load(f"{name}.fewfit"), ANSWERS["python"][name]
    for method, expected in case["answers"].items():
        actual = np.asarray(getattr(model, method)(rows(case["input"])))
        if actual.dtype.kind == "f":  # another CPU rounds float32 in another way
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)
        else:
            assert actual.tolist() == expected


@pytest.mark.parametrize("name", ANSWERS["commands"])
def test_a_model_answers_the_command_as_it_did(name, run):
    case = ANSWERS["commands"][name]
    texts = run(f"predict {name}.fewfit {case['line']}"), case["printed"]
    printed, expected = (pd.read_csv(io.StringIO(text), keep_default_na=False) for text in texts)
    pd.testing.assert_frame_equal(printed, expected, rtol=1e-3, atol=1e-3)


def test_batches_and_an_audit_still_give_their_labels(run):
    train = "train --method knn -o model --json ../v1/"
    assert json.loads(run(f"{train}unlabelled.csv picked.csv random.csv"))["labelled"] == 24
    report = json.loads(run(f"{train}messy-train.csv audit.csv"))
    assert (report["labelled"], report["classes"]) == (59, ["007", "NA", "cat", "dog"])


def test_an_export_has_the_features_and_labels_that_it_had(run):
    run("export gp.fewfit --format onnx -o again")
    old, new = (json.loads(Path(f"{n}.json").read_text("utf-8")) for n in ("export.onnx", "again"))
    assert old["version"] == 2
    for key in "version", "labels", "features", "spellings":
        assert new[key] == old[key]
