"""What fewfit 0.1.0 stored still opens, and gives the answers that it gave."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewfit import load, save
from fewfit.cli import main

V1 = Path(__file__).parents[1] / "fixtures" / "v1"
ANSWERS = json.loads((V1 / "answers.json").read_text("utf-8"))
NOTES = ("export.svm.json", "again.json")


def assert_same(actual, expected):
    if np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)
    else:
        assert np.asarray(actual).tolist() == expected


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", ANSWERS["python"])
def test_a_model_answers_in_python_as_it_did(name, saved_again, inputs, tmp_path):
    model, case = load(V1 / f"{name}.fewfit"), ANSWERS["python"][name]
    if saved_again:
        save(model, tmp_path / "again")
        model = load(tmp_path / "again")
    for method, expected in case["answers"].items():
        assert_same(getattr(model, method)(inputs(case["input"])), expected)


@pytest.mark.parametrize("name", ANSWERS["commands"])
def test_a_model_answers_the_command_as_it_did(name, run):
    case = ANSWERS["commands"][name]
    printed = table(run(f"predict {name}.fewfit {case['new']} --probabilities"))
    expected = table(case["printed"])
    assert list(printed) == list(expected)
    for column, cells in expected.items():
        kind = float if column.startswith("p(") else str
        assert_same(printed[column].astype(kind), cells.astype(kind).tolist())
    assert load(f"{name}.fewfit").classes_.tolist() == case["classes"]


def test_parameters_and_documented_attributes_come_back():
    unfitted = load(V1 / "unfitted.fewfit")
    assert (unfitted.C, unfitted.class_weight) == (np.inf, "balanced")
    assert not hasattr(unfitted, "classes_")
    assert load(V1 / "svc.fewfit").class_weight == {1: 2.0}
    documented = {
        "svc-two": "classes_ class_weight_ coef_ dual_coef_ intercept_ support_ support_vectors_ "
        "n_support_ probA_ probB_ n_iter_ fit_status_ shape_fit_ gamma_ kkt_violation_ "
        "n_features_in_ feature_names_in_",
        "multilevel": "classes_ C_ gamma_ class_weight_ scaler_ svc_ levels_ feature_names_in_",
        "knn": "classes_ index_ n_features_in_",
        "lsh": "hashing_ n_features_in_",
        "encoder": "columns_ n_features_in_ feature_names_in_",
    }
    for name, attributes in documented.items():
        model = load(V1 / f"{name}.fewfit")
        assert [each for each in attributes.split() if not hasattr(model, each)] == []


def test_a_model_still_knows_its_training_rows(run, capsys):
    for data, is_known in (("messy-train.csv", True), ("messy-new.csv", False)):
        assert main(["evaluate", "messy-svm.fewfit", data]) == 0
        assert ("flatter" in capsys.readouterr().err) == is_known


def test_a_batch_still_gives_its_labels(run):
    report = json.loads(run("train unlabelled.csv batch.csv --method knn -o model --json"))
    assert (report["labelled"], report["classes"]) == (23, ["007", "NA", "cat"])
    batch = table(Path("batch.csv").read_text("utf-8-sig")).query("label != ''")
    predicted = table(run("predict model unlabelled.csv")).set_index("row")["prediction"]
    assert predicted[batch["row"]].tolist() == batch["label"].tolist()


def test_an_export_has_the_features_and_labels_that_it_had(run):
    run("export messy-svm.fewfit --format libsvm -o again")
    old, new = (json.loads(Path(name).read_text("utf-8")) for name in NOTES)
    assert set(old) <= set(new)
    assert (new["version"], new["labels"]) == (old["version"], old["labels"])
    for before, after in zip(old["features"], new["features"], strict=True):
        assert before.items() <= after.items()
    for name in ("", ".range"):
        lines = Path(f"again{name}").read_text().splitlines()
        released = Path(f"export.svm{name}").read_text().splitlines()
        assert [line for line in lines if not line.startswith("prob")] == released
