"""Models from the real svm-train, against the real svm-predict."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, make_classification

import fewfit
from fewfit import load, save
from fewfit.cli import main

FIXTURES = Path(__file__).parents[1] / "fixtures"
KINDS = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"]
N_TRAINING = 150


def write_problem(labels=(7, -2, 30, 3), zero_based=False, density=1.0):
    """Writes `train` and `new`, and returns the new rows. Labels first appear out of order."""
    X, codes = make_classification(
        450, 6, n_informative=4, n_classes=len(labels), class_sep=0.7, random_state=0
    )
    X *= np.random.default_rng(0).random(X.shape) < density
    codes[: len(labels)] = range(len(labels))
    y = np.array(labels)[codes]
    dump_svmlight_file(X[:N_TRAINING], y[:N_TRAINING], "train", zero_based=zero_based)
    dump_svmlight_file(X[N_TRAINING:], y[N_TRAINING:], "new", zero_based=zero_based)
    return X[N_TRAINING:]


def predicted_by(libsvm):
    libsvm("svm-predict new model out")
    return np.loadtxt("out")


@pytest.mark.parametrize("kernel", range(4))
@pytest.mark.parametrize("kind", range(5), ids=KINDS)
def test_every_type_and_kernel(libsvm, kind, kernel):
    X = write_problem()
    libsvm(f"svm-train -s {kind} -t {kernel} -r 0.3 -d 2 -g 0.1 train model")
    model, expected = load("model"), predicted_by(libsvm)
    assert isinstance(model, getattr(fewfit, KINDS[kind]))
    save(model, "saved")
    for each in (model, load("saved"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(each.predict(X), expected, atol=1e-8)
    np.testing.assert_allclose(model.predict(sparse.csr_matrix(X)), expected, atol=1e-8)


def test_tied_votes_go_as_in_libsvm_although_the_classes_are_sorted(libsvm):
    X = write_problem()
    libsvm("svm-train -t 0 -c 10 train model")
    model = load("model")
    assert model.classes_.tolist() == [-2, 3, 7, 30]
    expected = predicted_by(libsvm)
    np.testing.assert_array_equal(model.predict(X), expected)
    assert (model.classes_[model.decision_function(X).round().argmax(axis=1)] != expected).any()


@pytest.mark.parametrize("labels", [(1, -1), (0, 1), (5, 2), (7, -2, 30, 3)])
def test_probabilities(libsvm, labels):
    X = write_problem(labels)
    libsvm("svm-train -b 1 train model && svm-predict -b 1 new model chances")
    order = np.argsort(list(map(int, Path("chances").read_text().split("\n")[0].split()[1:])))
    expected, model = np.loadtxt("chances", skiprows=1)[:, 1:][:, order], load("model")
    # LIBSVM couples more than two classes by an iteration that it stops early.
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=3e-3 if labels[2:] else 1e-5)
    np.testing.assert_array_equal(model.predict(X), predicted_by(libsvm))
    if not labels[2:]:
        assert ((model.decision_function(X) > 0) == (model.predict(X) == max(labels))).all()


def test_a_regressors_error_scale_is_kept(libsvm):
    write_problem()
    libsvm("svm-train -s 3 -b 1 train model")
    printed = libsvm("svm-predict -b 1 new model out").stdout.decode()
    assert f"sigma={load('model').probA_[0]:g}" in printed


def test_one_class_probabilities():
    """The files are from LIBSVM 3.37, since Debian's 3.24 has no such probabilities."""
    model = load(FIXTURES / "libsvm-one-class.model")
    *columns, expected = np.loadtxt(FIXTURES / "libsvm-one-class.txt").T
    np.testing.assert_allclose(model.predict_proba(np.column_stack(columns))[:, 1], expected)


@pytest.mark.parametrize("density", [1.0, 0.15])
@pytest.mark.parametrize("zero_based", [False, True])
def test_features_that_no_vector_has_count_as_in_libsvm(libsvm, zero_based, density):
    X = write_problem(zero_based=zero_based, density=density)
    libsvm("svm-train -s 3 train model")
    model = load("model")
    for rows in (np.c_[X, 0 * X, X[:, :2]], X[:, :4]):
        dump_svmlight_file(rows, np.zeros(len(rows)), "new", zero_based=zero_based)
        expected = predicted_by(libsvm)
        np.testing.assert_allclose(model.predict(sparse.csr_array(rows)), expected, atol=1e-8)
        if rows.shape[1] > 6:
            np.testing.assert_allclose(model.predict(rows), expected, atol=1e-8)
    with pytest.raises(ValueError, match="needs at least 6"):
        model.predict(X[:, :4])


@pytest.mark.parametrize("options", ["-b 1", "-s 1 -t 1", "-s 2", "-s 3", "-s 4 -t 0"])
@pytest.mark.parametrize("zero_based", [False, True])
def test_the_command_predicts_and_exports_it(libsvm, options, zero_based):
    X = write_problem(zero_based=zero_based)
    libsvm(f"svm-train {options} train model")
    assert main(["export", "model", "--format", "libsvm", "-o", "again"]) == 0
    np.save("new.npy", X)
    cases = [("new.npy", X, zero_based), ("new", X[:, :3], zero_based), ("new", np.c_[X, X], True)]
    for data, rows, is_from_0 in cases:
        dump_svmlight_file(rows, np.zeros(len(rows)), "new", zero_based=is_from_0)
        expected = predicted_by(libsvm)
        assert main(["predict", "model", data, "--novelty", "-o", "ours.csv"]) == 0
        np.testing.assert_allclose(pd.read_csv("ours.csv")["prediction"], expected, atol=1e-6)
        libsvm("svm-predict new again out")
        np.testing.assert_allclose(np.loadtxt("out"), expected, atol=1e-9)


@pytest.mark.parametrize("kernel", [0, 2])
def test_a_model_without_vectors(libsvm, kernel):
    X = write_problem()
    libsvm(f"svm-train -s 3 -t {kernel} -p 100 train model")
    np.testing.assert_allclose(load("model").predict(X), predicted_by(libsvm))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kernel_type rbf", "kernel_type precomputed", "precomputed kernel"),
        ("c_svc", "d_svc", "svm_type is 'd_svc'"),
        ("nr_class 4", "nr_class 1", "1 class"),
        ("nr_class 4", "nr_class 2000000000", "needs a line 'rho'"),
        ("total_sv ", "total_sv 9", "support vectors of 9"),
        ("label 7 -2", "label 7 7", "do not add up"),
        ("\nSV\n", "\n", "no line 'SV'"),
        (" 6:", " 99999999999:", "rising indices"),
        (" 6:", " 1:", "rising indices"),
    ],
)
def test_what_cannot_be_read_is_named(libsvm, old, new, message):
    write_problem()
    libsvm("svm-train train model")
    Path("model").write_text(Path("model").read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        load("model")


def test_windows_line_ends_are_read_and_a_cut_last_line_is_announced(libsvm):
    X = write_problem()
    libsvm("svm-train train model")
    expected, text = predicted_by(libsvm), Path("model").read_bytes()
    Path("model").write_bytes(text.replace(b"\n", b"\r\n"))
    np.testing.assert_array_equal(load("model").predict(X), expected)
    Path("model").write_bytes(text[:-4])
    with pytest.warns(UserWarning, match="truncated"):
        load("model")


@pytest.mark.parametrize("options", ["-s 0", "-s 1", "-s 2", "-s 0 -t 0", "-s 0 -b 1"])
@pytest.mark.parametrize("labels", [(1, -1), (0, 1), (3, 1, 2), (2, 7, -1, 4)])
def test_a_decision_of_zero_goes_where_it_does_in_libsvm(libsvm, labels, options):
    """The training rows are far apart and balanced, so rho is 0 and kernel values underflow."""
    random, y = np.random.default_rng(0), np.tile(labels, 10)
    X = 100 * np.eye(len(y))
    new = np.vstack([X[:10], X + random.normal(size=X.shape) * np.arange(len(y))[:, None]])
    new = new[:10] if "-t 0" in options else new
    dump_svmlight_file(X, y, "train", zero_based=False)
    dump_svmlight_file(new, np.zeros(len(new)), "new", zero_based=False)
    libsvm(f"svm-train {options} train model")
    expected = predicted_by(libsvm)
    save(load("model"), "saved")
    np.testing.assert_array_equal(load("saved").predict(new), expected)
    assert main(["export", "saved", "--format", "libsvm", "-o", "model"]) == 0
    np.testing.assert_array_equal(predicted_by(libsvm), expected)


@pytest.mark.parametrize(
    "options", ["-w7 0", "-w-2 0 -t 0", "-w3 0 -w30 0", "-w30 0 -b 1", "-s 2 -n 1"]
)
def test_an_infinite_rho_settles_its_pair(libsvm, options):
    X = write_problem()
    libsvm(f"svm-train {options} train model")
    assert "inf" in Path("model").read_text()
    model = load("model")
    np.testing.assert_array_equal(model.predict(X), predicted_by(libsvm))
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("1 1:1\n1 1:2\n", "-s 0", "trained on 1 class"),
        ("1 1:1\n1 1:2\n", "-s 1 -b 1", "trained on 1 class"),
        ("1 1:1\n2 1:2\n3 1:5\n", "-s 1 -n 1", "found no solution"),
    ],
)
def test_a_whole_file_that_learned_nothing_is_not_called_damaged(libsvm, rows, options, message):
    Path("train").write_text(rows)
    libsvm(f"svm-train {options} train model")
    with pytest.raises(ValueError, match=message):
        load("model")
