import numpy as np
import pandas as pd
import pytest

GUESSES = "--guesses", "rule"


@pytest.fixture
def loans(fewfit):
    """loans.csv has no label; known.csv has them all; new.csv has them, and no guesses."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(400, 3)).round(3), columns=["debt", "income", "age"])
    frame["rule"] = np.where(frame.debt > 0.3, "Bad", "Good")
    frame["label"] = np.where(frame.debt - 0.3 * frame.income > 0.3, "bad", "good")
    frame[:200].drop(columns="label").to_csv("loans.csv", index=False)
    frame[:200].to_csv("known.csv", index=False)
    frame[200:].drop(columns="rule").to_csv("new.csv", index=False)
    return frame


def test_from_no_labels_by_way_of_a_batch_to_new_rows(fewfit, loans):
    first = fewfit("fit", "loans.csv", *GUESSES, "-o", "m.fewfit")
    assert "only presumed" in first.out
    assert "too few labels to hold some out" in first.out
    batch = fewfit("pick", "loans.csv", *GUESSES, "-n", 15).frame
    batch.assign(label=loans.label[batch.row.astype(int)].to_numpy()).to_csv("b.csv", index=False)

    report = fewfit("fit", "loans.csv", "b.csv", *GUESSES, "-o", "m.fewfit", "--json").json
    right = np.mean(loans.rule.str.lower().eq(loans.label)[batch.row.astype(int)])
    assert (report["guesses"]["checked"], report["guesses"]["score"]) == (15, right)
    assert report["guesses"]["trust"] > 0
    assert report["score"]["rows"] == 15
    assert {c["name"]: (c["note"], c["features"]) for c in report["columns"]}["rule"] == (
        "--guesses",
        0,
    )

    assert fewfit("evaluate", "m.fewfit", "new.csv", "--json").json["accuracy"] > 0.85
    assert fewfit("evaluate", "m.fewfit", "known.csv", "--json").json["rows"] == 200
    assert set(fewfit("predict", "m.fewfit", "loans.csv").frame.prediction) == {"bad", "good"}


def test_cv_and_simulate_learn_from_the_guesses(fewfit, loans):
    frame = loans[:200].assign(label=loans.label.where(np.arange(400) < 12))
    frame.to_csv("few.csv", index=False)
    assert (
        fewfit("cv", "few.csv", *GUESSES, "--folds", 2, "--repeats", 1, "--json").json["rows"] == 12
    )
    settings = "-n", 2, "--batch-size", 1, "--seeds", 1, "--strategy", "auto", "--json"
    curves = fewfit("simulate", "known.csv", *GUESSES, *settings).json["strategies"]
    assert min(curves["auto"]["accuracy"] + curves["random"]["accuracy"]) > 0.8


def test_guessed_amounts_say_that_a_few_numbers_are_amounts(fewfit, loans):
    frame = loans.assign(rule=loans.debt * 10, label=(loans.debt * 9).round()[:3])
    frame[:100].to_csv("costs.csv", index=False)
    report = fewfit("fit", "costs.csv", *GUESSES, "-o", "m.fewfit", "--json").json
    assert report["task"] == "regression"
    assert report["guesses"]["trust"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "known.csv", "--guesses", "rules"], "give --guesses one of: 'debt'"),
        (["fit", "known.csv", "--guesses", "label"], "both the labels and the guesses"),
        (["train", "known.csv", *GUESSES], "--guesses has no effect on --method svm"),
        (["fit", ".", *GUESSES, "--scheduler", "local"], "--guesses works on one machine only"),
    ],
)
def test_mistakes_get_a_clear_word(fewfit, loans, arguments, message):
    result = fewfit(*arguments, "-o", "m.fewfit")
    assert result.status
    assert message in result.err
