import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from fewfit import load

KNN = ("--method", "knn", "-o", "model")


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def fill_in(path, truth):
    batch = read(path)
    batch.assign(label=truth[batch["row"].astype(int)].to_numpy()).to_csv(path, index=False)
    return set(batch["row"])


def test_pick_fill_in_pick_train_predict(fewfit, animals):
    animals.assign(label="").to_csv("pool.csv", index=False)
    assert fewfit("pick", "pool.csv", "-n", 10, "-o", "one.csv").status == 0
    assert list(read("one.csv")) == ["row", "tag", "weight", "height", "coat", "label"]
    first = fill_in("one.csv", animals["label"])
    fewfit("pick", "pool.csv", "one.csv", "-n", 10, "-o", "two.csv")
    assert len(first | fill_in("two.csv", animals["label"])) == 20

    report = fewfit("train", "pool.csv", "one.csv", "two.csv", "-o", "model", "--json").json
    assert (report["labelled"], report["classes"]) == (20, ["007", "NA", "cat"])
    predictions = fewfit("predict", "model", "pool.csv").frame
    assert list(predictions) == ["row", "prediction"]
    assert (predictions["prediction"] == animals["label"]).mean() > 0.95
    assert load("model").predict(animals).tolist() == predictions["prediction"].tolist()
    assert "no fair sample" in fewfit("evaluate", "model", "pool.csv", "one.csv").err
    cv = fewfit("cv", "pool.csv", "one.csv", "two.csv", "--method", "knn", "--repeats", 1)
    assert "no fair sample" in cv.err


def test_a_blank_batch_is_not_handed_out_twice_and_the_pool_runs_out(fewfit, animals):
    animals.head(12).drop(columns=["label", "tag"]).to_csv("pool.csv", index=False)
    fewfit("pick", "pool.csv", "-n", 9, "-o", "one.csv")
    rest = fewfit("pick", "pool.csv", "one.csv", "-n", 9, "-o", "two.csv")
    assert "warning" in rest.err
    assert sorted(map(int, [*read("one.csv")["row"], *read("two.csv")["row"]])) == list(range(12))
    assert fewfit("pick", "pool.csv", "one.csv", "two.csv", "-n", 9).frame.empty


def test_the_seed_decides_the_picks(fewfit, animals):
    animals.drop(columns="label").to_csv("pool.csv", index=False)
    pick = ("pick", "pool.csv", "-n", 5, "--strategy", "random")
    assert fewfit(*pick).out == fewfit(*pick, "--seed", 0).out != fewfit(*pick, "--seed", 1).out


def test_train_shows_columns_and_levels_and_passes_its_options_on(fewfit, animals):
    options = ["--effort", "fast", "--scoring", "gmean", "--time-limit", 30, "--ignore", "coat"]
    result = fewfit("train", "animals.csv", "-o", "model", *options)
    for line in ("tag +left out +looks like an ID", "weight +number", "coat +left out +--ignore"):
        assert re.search(line, result.out)
    assert re.search(r"support vectors +C +gamma +gmean.*\n.*\n1 \(chosen\)", result.out)
    svm = load("model").estimator_
    assert (svm.effort, svm.scoring, svm.time_limit) == ("fast", "gmean", 30)


def test_encoding_and_scaling_come_from_unlabelled_rows_too(fewfit, animals):
    animals.loc[30:, ["label", "coat"]] = ["", "curly"]
    animals.to_csv("part.csv", index=False)
    assert fewfit("train", "part.csv", *KNN, "--json").json["features"] == 5
    assert load("model").transform(animals)[:, 0].mean() == pytest.approx(0, abs=1e-4)


def test_25_rows_in_21_classes_train(fewfit, animals):
    animals.head(25).assign(label=np.arange(25) % 21).to_csv("few.csv", index=False)
    assert len(fewfit("train", "few.csv", "-o", "model", "--json").json["classes"]) == 21


def test_predict_copies_the_id_and_gives_probabilities(fewfit, animals):
    fewfit("train", "animals.csv", *KNN, "--id", "tag")
    animals.iloc[:, ::-1].rename(columns=str.upper).assign(new=1).to_parquet("new.parquet")
    frame = fewfit("predict", "model", "new.parquet", "--probabilities").frame
    assert list(frame) == ["row", "TAG", "prediction", "p(007)", "p(NA)", "p(cat)"]
    assert frame["TAG"].tolist() == animals["tag"].tolist()
    np.testing.assert_allclose(frame.iloc[:, 3:].astype(float).sum(axis=1), 1, atol=1e-5)


def test_predict_numbers_rows_across_parts_and_takes_a_file_with_none(fewfit, animals):
    fewfit("train", "animals.csv", *KNN)
    pd.concat([animals] * 300).to_csv("long.csv", index=False)
    frame = fewfit("predict", "model", "long.csv").frame
    assert frame["row"].astype(int).tolist() == list(range(45_000))
    assert frame["prediction"].tolist() == animals["label"].tolist() * 300
    animals.head(0).to_csv("none.csv", index=False)
    assert fewfit("predict", "model", "none.csv").out == "row,prediction\n"


def test_evaluate_one_class_against_the_rest(fewfit, animals):
    animals[:120].to_csv("train.csv", index=False)
    test = animals[120:].copy()
    test.loc[[120, 121], "label"] = ["Cat.", "cat"]
    test.to_csv("test.csv", index=False)
    fewfit("train", "train.csv", *KNN, "--positive", "cat")
    result = fewfit("evaluate", "model", "test.csv", "--json")
    assert result.json["classes"] == ["cat", "not cat"]
    assert result.json["confusion_matrix"] == [[10, 2], [0, 18]]
    assert result.json["gmean"] == pytest.approx((10 / 12) ** 0.5)
    assert "trained on" not in result.err
    overlapping = fewfit("evaluate", "model", "animals.csv")
    assert "trained on 80% of these rows" in overlapping.err
    assert re.search(r"accuracy +1.0000", overlapping.out)


def test_evaluate_counts_a_class_that_the_model_lacks_as_wrong(fewfit, animals):
    animals[animals["label"] != "cat"].to_csv("two.csv", index=False)
    fewfit("train", "two.csv", *KNN)
    result = fewfit("evaluate", "model", "animals.csv", "--json")
    assert result.json["accuracy"] == pytest.approx(2 / 3)
    assert "never trained on 'cat'" in result.err


def test_cv_reports_the_folds(fewfit, animals):
    report = fewfit("cv", "animals.csv", "--positive", "NA", "--repeats", 2, "--json").json
    assert len(report["each_fold"]) == 10
    assert np.sum(report["confusion_matrix"], axis=1).tolist() == [100, 200]
    assert min(report[name] for name in ("accuracy", "sensitivity", "specificity", "gmean")) > 0.97
    assert report["train_seconds"] > 0


def test_cv_learns_nothing_from_a_counter_or_its_test_fold(fewfit):
    noise = np.random.default_rng(0).normal(size=200)
    labels = ["a"] * 100 + ["rare"] + ["b"] * 99
    pd.DataFrame({"n": range(200), "x": noise, "label": labels}).to_csv("sorted.csv", index=False)
    result = fewfit("cv", "sorted.csv", "--method", "knn", "--repeats", 1, "--json")
    assert result.json["accuracy"] < 0.65
    assert result.json["per_class"]["rare"]["recall"] == 0


def test_vectors_give_the_features_and_data_what_people_see(fewfit, animals):
    np.save("vectors.npy", (animals[["weight", "height"]] / [5_000, 1]).to_numpy(np.float16))
    animals[["tag"]].to_csv("tags.csv", index=False)
    fewfit("pick", "tags.csv", "--vectors", "vectors.npy", "-n", 15, "-o", "batch.csv")
    assert list(read("batch.csv")) == ["row", "tag", "label"]
    fill_in("batch.csv", animals["label"])
    fewfit("train", "tags.csv", "batch.csv", "--vectors", "vectors.npy", "-o", "model")
    for data in (["tags.csv", "--vectors", "vectors.npy"], ["vectors.npy"]):
        assert (fewfit("predict", "model", *data).frame["prediction"] == animals["label"]).all()
    assert "--vectors" in fewfit("predict", "model", "tags.csv").err


def test_npy_data_with_npy_labels_or_a_batch(fewfit, animals):
    np.save("x.npy", animals[["weight", "height"]].to_numpy())
    np.save("y.npy", animals["label"].to_numpy(str))
    fewfit("train", "x.npy", "y.npy", *KNN)
    fewfit("pick", "x.npy", "-n", 6, "-o", "batch.csv")
    fill_in("batch.csv", animals["label"])
    assert fewfit("evaluate", "model", "x.npy", "batch.csv", "--json").json["accuracy"] == 1


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_files_need_not_be_equally_wide(fewfit, zero_based):
    codes = np.arange(60) % 3
    X = np.eye(5)[codes]
    X[0, 3] = 0.1
    dump_svmlight_file(X, codes, "train.svm", zero_based=zero_based)
    fewfit("train", "train.svm", "-o", "model")
    model = load("model")
    assert sparse.issparse(model.estimator_.svc_.support_vectors_)
    assert model.predict(sparse.csr_array(X[:3, :4])).tolist() == ["0", "1", "2"]
    for row in (X[1], X[1] + np.eye(5)[4]):
        dump_svmlight_file([row], [1], "test.svm", zero_based=zero_based)
        assert fewfit("predict", "model", "test.svm").out == "row,prediction\n0,1\n"


def test_progress_shows_on_a_terminal_only(fewfit, animals, monkeypatch):
    assert "Encoding" not in fewfit("train", "animals.csv", *KNN).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    result = fewfit("train", "animals.csv", *KNN)
    assert "Encoding" in result.err
    assert "Encoding" not in result.out


def test_demo(fewfit):
    result = fewfit("demo")
    picked, random = re.search(r"\n +400 +([\d.]+) +([\d.]+)", result.out).groups()
    assert float(picked) > float(random)
    assert float(re.search(r"SVM accuracy: ([\d.]+\d)", result.out)[1]) >= 0.97
    assert "David Slate" in result.out
    assert not list(Path().iterdir())
