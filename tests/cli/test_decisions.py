"""`fit`, the options of `predict` and `evaluate` that serve decisions, and `audit`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline

import fewfit as library


@pytest.fixture
def loans(fewfit):
    """200 rows, also in loans.csv as a German spreadsheet saves them. Debt decides both targets."""
    random = np.random.default_rng(0)
    debt = random.normal(size=200).round(3)
    frame = pd.DataFrame(
        {
            "debt": debt,
            "branch": random.choice([101, 205, 310], 200),
            "job": random.choice(["cook", "=pilot"], 200),
            "loss": (100 * debt + random.normal(500, 20, 200)).round(2),
            "label": np.where(debt + random.normal(0, 0.2, 200) > 0.7, "yes", "no"),
        }
    )
    frame.to_csv("loans.csv", sep=";", decimal=",", index=False)
    return frame


@pytest.fixture
def fitted(fewfit, loans):
    return fewfit(
        "fit", "loans.csv", "--ignore", "loss", "--type", "branch=category", "-o", "model"
    )


def test_the_command_and_python_fit_the_same_model(fewfit, fitted):
    assert re.search(r"branch +category", fitted.out)
    assert re.search(r"columns that mattered.*\n.*\ndebt", fitted.out)
    assert re.search(r"200 held-out rows +score +95% interval +doing nothing", fitted.out)
    assert "taken for classes" in fitted.out
    table = library.read_table("loans.csv")
    model = library.AutoClassifier(ignore=["loss"], types={"branch": "category"}, random_state=0)
    model.fit(table.drop(columns="label"), table["label"])
    np.testing.assert_array_equal(
        library.load("model").predict_proba(table), model.predict_proba(table)
    )
    library.save(model, "python")
    predict = "loans.csv", "--probabilities"
    assert fewfit("predict", "python", *predict).out == fewfit("predict", "model", *predict).out
    with pytest.warns(UserWarning, match="trained on 100%"):
        report = library.evaluate(model, table, table["label"])
    assert fewfit("evaluate", "model", "loans.csv", "--json").json == report


def test_unsure_rows_are_left_to_a_person(fewfit, loans):
    grades = pd.cut(loans["loss"], [0, 450, 550, 1_000], labels=["low", "usual", "high"])
    loans.assign(label=grades).drop(columns="loss").to_csv("grades.csv", index=False)
    fewfit("train", "grades.csv", "--method", "gp", "-o", "model")
    predict = "predict", "model", "grades.csv"
    lines = fewfit(*predict, "--threshold", 0.8, "--explain", "--probabilities").frame
    best = lines.filter(like="p(").astype(float).max(axis=1)
    is_sure = best >= 0.8
    assert 0.2 < is_sure.mean() < 0.9
    assert lines["probability"].astype(float).equals(best)
    assert lines["prediction"].equals(fewfit(*predict).frame["prediction"].where(is_sure, ""))
    assert (lines["column_1"][~is_sure] == "").all()
    in_python = library.load("model").predict(loans, threshold=0.8)
    assert in_python.tolist() == [name or None for name in lines["prediction"]]
    assert "" not in set(
        fewfit(*predict, "--threshold", 0.8, "--positive", "low").frame["prediction"]
    )

    table = fewfit("evaluate", "model", "grades.csv", "--json").json["thresholds"]
    [line] = [line for line in table if line["threshold"] == 0.8]
    assert (line["rows"], line["answered"]) == (is_sure.sum(), is_sure.mean())
    assert line["accuracy"] == (lines["prediction"] == grades)[is_sure].mean()
    assert line["accuracy_interval"][0] < line["accuracy"] <= line["accuracy_interval"][1]
    printed = fewfit("cv", "grades.csv", "--folds", 2, "--repeats", 1).out
    assert re.search(r"likeliest class at least +answered.*\n.*\n0 +1.0000", printed)


def test_amounts_are_told_from_classes(fewfit, loans):
    options = "loans.csv", "--target", "loss", "--ignore", "label"
    report = fewfit("fit", *options, "-o", "model", "--json").json
    assert report["task"] == "regression"
    assert report["score"]["r2"] > 0.9 > report["score"]["baseline"]["r2"]
    predicted = fewfit("predict", "model", "loans.csv").frame.astype(float)
    assert loans["loss"].between(predicted["low"], predicted["high"]).mean() > 0.85
    assert fewfit("evaluate", "model", "loans.csv", "--json").json["rmse"] < 30
    cv = fewfit("cv", *options, "--method", "gp", "--repeats", 1, "--folds", 2)
    assert re.search(r"\nr2 +0\.9", cv.out)
    refused = fewfit("predict", "model", "loans.csv", "--threshold", 0.5)
    assert refused.err.endswith(
        "--threshold is for classes, and this model predicts an amount; leave it out.\n"
    )
    branch = "fit", "loans.csv", "--target", "branch", "-o", "model", "--json"
    assert fewfit(*branch).json["classes"] == ["101", "205", "310"]
    assert fewfit(*branch, "--task", "regression").json["task"] == "regression"


def test_amounts_may_come_in_a_batch(fewfit, loans):
    loans[["debt", "job"]].to_csv("pool.csv", index=False)
    loans["loss"][:60].rename("label").rename_axis("row").to_csv("batch.csv", sep=";", decimal=",")
    assert fewfit("fit", "pool.csv", "batch.csv", "-o", "model", "--json").json["labelled"] == 60
    assert library.load("model").score(loans, loans["loss"]) > 0.9


def test_thresholds_shortlists_reasons_and_given_labels(fewfit, loans, fitted, monkeypatch):
    monkeypatch.setattr("fewfit.workflow.predictions.PART_ROWS", 64)
    predict = "predict", "model", "loans.csv"
    p = fewfit(*predict, "--probabilities").frame["p(yes)"].astype(float)
    flagged = fewfit(*predict, "--threshold", 0.05).frame["prediction"] == "yes"
    assert flagged.tolist() == (p >= 0.05).tolist()
    for _ in range(2):  # its own output may be replaced
        assert (
            fewfit(
                *predict, "--top", 7, "--explain", "--novelty", "--given", "-o", "top.csv"
            ).status
            == 0
        )
    top = pd.read_csv("top.csv")
    assert top["p(yes)"].tolist() == pytest.approx(p.nlargest(7).tolist(), abs=1e-5)
    assert top["given"].tolist() == loans["label"][top["row"]].tolist()
    assert set(top["column_1"]) == {"debt"}
    assert set(top["job"]) <= {"cook", "'=pilot"}
    assert (top["novelty"] < 0.01).all()
    loans.drop(columns="label").to_csv("pool.csv", index=False)
    Path("batch.csv").write_text("row,label\n2,maybe\n")
    given = fewfit("predict", "model", "pool.csv", "batch.csv").frame["given"]
    assert given[:4].tolist() == ["", "", "maybe", ""]
    assert (
        "no class 'maybe'; give --positive"
        in fewfit(*predict, "--top", 3, "--positive", "maybe").err
    )
    evaluated = fewfit("evaluate", "model", "loans.csv", "--plot", "curves.svg")
    assert re.search(r"p\(yes\) at least +rows flagged +precision", evaluated.out)
    assert "precision" in Path("curves.svg").read_text()


def test_a_random_batch_is_a_fair_sample(fewfit, loans):
    loans[["debt", "job"]].to_csv("pool.csv", index=False)
    for strategy, earlier in ("coverage", []), ("random", ["coverage.csv"]):
        batch = fewfit("pick", "pool.csv", *earlier, "-n", 40, "--strategy", strategy).frame
        batch["label"] = loans["label"][batch["row"].astype(int)].to_numpy()
        batch.sort_values("debt").to_csv(f"{strategy}.csv", index=False)
    assert "no fair sample" in fewfit("fit", "pool.csv", "coverage.csv", "-o", "model").out
    assert "fair" not in fewfit("evaluate", "model", "pool.csv", "random.csv").err
    both = fewfit("fit", "pool.csv", "coverage.csv", "random.csv", "-o", "model", "--json").json
    assert (both["labelled"], both["score"]["rows"], both["score"]["picked"]) == (80, 40, False)


def test_an_audit_is_corrected_and_given_back(fewfit, animals):
    animals.loc[[3, 50], "label"] = ["cat", "007"]
    animals.to_csv("animals.csv", index=False)
    assert fewfit("audit", "animals.csv", "-o", "audit.csv").status == 0
    audit = pd.read_csv("audit.csv", dtype=str, keep_default_na=False)
    assert list(audit)[:6] == ["row", "label", "suggested", "p(label)", "p(suggested)", "tag"]
    assert set(audit["row"]) == {"3", "50"}
    audit.assign(label=audit["suggested"]).to_csv("audit.csv", index=False)
    assert fewfit("audit", "animals.csv", "audit.csv").frame.empty
    assert "batch with labels" in fewfit("audit", "animals.csv", "-o", "audit.csv").err


def test_train_with_fixed_settings_is_that_svm(fewfit, loans):
    X, y = loans[["debt", "loss"]].to_numpy() / [1, 500], (loans["label"] == "yes").astype(int)
    dump_svmlight_file(X, y, "data.svm", zero_based=False)
    assert fewfit("train", "data.svm", "-C", 7, "--kernel", "poly", "-o", "model").status == 0
    expected = library.SVC(7, kernel="poly", gamma=0.5).fit(X, y)
    np.testing.assert_allclose(
        library.load("model").estimator_.intercept_, expected.intercept_, atol=0.01
    )


def test_pipelines_and_plain_estimators_from_python_predict(fewfit, loans):
    numbers, y = loans[["loss", "debt"]], loans["label"]
    numbers.to_csv("numbers.csv", index=False)
    dump_svmlight_file(numbers, y == "yes", "numbers.svm", zero_based=False)
    for model, X, files in [
        (
            make_pipeline(library.TableEncoder(), library.SVC()),
            loans[["job", "debt"]],
            ["loans.csv"],
        ),
        (library.KNNClassifier(), numbers, ["loans.csv"]),
        (library.SVC(), numbers.to_numpy(), ["numbers.csv", "numbers.svm"]),
        (library.AutoClassifier("knn"), numbers.to_numpy(), ["numbers.csv", "numbers.svm"]),
    ]:
        library.save(model.fit(X, y), "model")
        for file in files:
            predicted = fewfit("predict", "model", file).frame["prediction"]
            assert predicted.tolist() == model.predict(X).tolist()
