"""Every kind of model, run by the real onnxruntime and svm-predict."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewfit
from fewfit import SVC, AutoClassifier, AutoRegressor
from fewfit.cli import main
from fewfit.export import export_model
from fewfit.features import Transform

N = 150


def problem(n_classes):
    """Overlapping classes, of which the first is much the commonest."""
    shares = np.r_[3, np.ones(n_classes - 1)] / (n_classes + 2)
    return make_classification(
        700, 6, n_informative=4, n_classes=n_classes, weights=shares, class_sep=0.7, random_state=0
    )


def texts(labels):
    return np.asarray(labels).astype(str).tolist()


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("name", ["NuSVC", "OneClassSVM", "SVR", "NuSVR"])
def test_the_other_four_machines(name, kernel, by_onnx, by_libsvm):
    X, y = make_classification(500, 6, n_informative=4, n_classes=3, random_state=0)
    settings = {"kernel": kernel, "coef0": 0.3, "gamma": 0.02} | (
        {"nu": 0.8} if "C" in name else {}
    )
    model = getattr(fewfit, name)(**settings).fit(X[:N], y[:N])
    X = X[N:]  # a support vector of one class can lie on the boundary
    expected, outputs = model.predict(X), by_onnx(model, X)
    if "SVR" in name:
        np.testing.assert_allclose(outputs.prediction, expected, atol=1e-8)
        np.testing.assert_allclose(by_libsvm(model, X), expected, atol=1e-8)
    else:
        assert texts(outputs.label) == by_libsvm(model, X) == texts(expected)
        assert len(set(expected)) > 1
    if name == "OneClassSVM":
        np.testing.assert_allclose(outputs.decision, model.decision_function(X), atol=1e-8)


def test_a_regressor_without_support_vectors(by_onnx, by_libsvm):
    X, y = problem(2)
    model = fewfit.SVR(epsilon=9).fit(X[:N], y[:N])
    np.testing.assert_allclose(by_onnx(model, X).prediction, model.predict(X))
    np.testing.assert_allclose(by_libsvm(model, X), model.predict(X))


def test_an_svm_from_train_has_just_the_two_released_outputs(by_onnx):
    X, y = problem(3)
    outputs = by_onnx(AutoClassifier("svm", random_state=0).fit(X[:N], y[:N]), X)
    assert list(vars(outputs)) == ["label", "votes"]
    assert outputs.votes.dtype == np.int32
    assert texts(outputs.votes.argmax(axis=1)) == texts(outputs.label)


def test_broken_ties_are_kept_in_onnx_and_refused_for_libsvm(export, by_onnx):
    X, y = problem(5)
    model = SVC(kernel="linear").fit(X[:N], y[:N])
    by_order = model.predict(X)
    model.set_params(break_ties=True)
    assert (model.predict(X) != by_order).any()
    assert "cannot break tied votes" in export(model, "libsvm")
    assert texts(by_onnx(model, X).label) == texts(model.predict(X))


def test_libsvm_gives_the_probabilities(by_libsvm, libsvm):
    X, y = problem(2)
    model = SVC(probability=True, class_weight="balanced", random_state=0).fit(X[:N], y[:N])
    by_libsvm(model, X)
    libsvm("svm-predict -b 1 DATA out OUT")
    np.testing.assert_allclose(np.loadtxt("OUT", skiprows=1)[:, 1:], model.predict_proba(X), 1e-4)


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("method", ["gp", "svm"])
def test_the_automatic_model_keeps_its_probabilities_and_its_rule(
    method, n_classes, scoring, export, by_onnx, by_libsvm
):
    X, y = problem(n_classes)
    X = X * [1, 100, 0.01, 1, 1, 1] + [0, 5, 0, 1e6, 0, 0] if method == "gp" else np.maximum(X, 0)
    X[-1, 0] = 1e9
    model = AutoClassifier("gp" if method == "gp" else "auto", scoring=scoring, random_state=0)
    model.fit(X[:N] if method == "gp" else sparse.csr_array(X[:N]), np.array(list("dcba"))[y[:N]])
    assert model.method_ == method
    expected, chances = model.predict(X), model.predict_proba(X)
    is_weighted = scoring != "accuracy"
    assert (expected != model.classes_[chances.argmax(axis=1)]).any() == is_weighted
    if method == "gp":
        assert "--format onnx, or train with --method svm" in export(model, "libsvm")
    elif is_weighted and n_classes > 2:
        assert "can only count votes" in export(model, "libsvm")
    else:
        assert by_libsvm(model, X) == texts(expected)
    outputs = by_onnx(model, X)
    np.testing.assert_allclose(outputs.probabilities, chances, atol=1e-4)
    assert texts(outputs.label) == texts(expected)


@pytest.mark.parametrize("is_skewed", [False, True])
def test_amounts(is_skewed, export, by_onnx):
    X, _ = problem(2)
    y = np.exp(X[:, 0] + X[:, 1] / 2) if is_skewed else 1e4 + X[:, 0] * X[:, 1]
    model = AutoRegressor(random_state=0).fit(X[:N], y[:N])
    assert export(model, "libsvm").endswith("export it with --format onnx.\n")
    expected = model.predict(X)
    np.testing.assert_allclose(by_onnx(model, X).prediction, expected, atol=1e-3 * expected.std())


def test_indices_unseen_in_training_are_in_the_steps(export, libsvm):
    X, y = problem(2)
    dump_svmlight_file(X[:N, :4], y[:N], "train.svm", zero_based=False)
    dump_svmlight_file(X, y, "wide.svm", zero_based=False)
    assert main(["train", "train.svm", "-o", "trained"]) == 0
    assert main(["predict", "trained", "wide.svm", "-o", "ours.csv"]) == 0
    assert "any index outside 1 to 4" in export(fewfit.load("trained"), "libsvm")["steps"][1]
    dump_svmlight_file(X[:, :4], y, "DATA", zero_based=False)
    libsvm("svm-predict DATA out OUT")
    np.testing.assert_array_equal(np.loadtxt("OUT"), pd.read_csv("ours.csv")["prediction"])


def test_a_pipeline_is_flattened(by_onnx):
    X, y = problem(3)
    frame = pd.DataFrame(X + 1e5, columns=list("uvwxyz"))
    steps = (
        fewfit.TableEncoder(),
        "passthrough",
        make_pipeline(fewfit.MultilevelSVC(random_state=0)),
    )
    model = make_pipeline(*steps).fit(frame[:N], y[:N])
    assert texts(by_onnx(model, frame).label) == texts(model.predict(frame))


def test_an_unknown_step_is_refused_and_not_skipped(tmp_path, monkeypatch):
    X, y = problem(2)
    with pytest.raises(ValueError, match="step StandardScaler"):
        export_model(make_pipeline(StandardScaler(), SVC()).fit(X, y), "onnx", tmp_path / "out")
    model = AutoClassifier("svm", C=1).fit(X[:N], y[:N])
    monkeypatch.setattr(Transform, "steps", [*model.transform_.steps, StandardScaler()])
    with pytest.raises(ValueError, match="step StandardScaler"):
        export_model(model, "libsvm", tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("model", [SVC(), AutoClassifier(), fewfit.TableEncoder()], ids=repr)
def test_what_predicts_nothing_is_refused(model, export):
    assert "can be exported" in export(model, "onnx")


@pytest.mark.parametrize("n_classes", [2, 4])
def test_libsvm_gives_the_tuned_svms_probabilities(n_classes, by_libsvm, libsvm):
    X, y = problem(n_classes)
    model = fewfit.MultilevelSVC(scale=False, random_state=0).fit(X[:N], y[:N])
    assert by_libsvm(model, X) == texts(model.predict(X))
    libsvm("svm-predict -b 1 DATA out OUT")
    given = np.loadtxt("OUT", skiprows=1)[:, 1:]
    np.testing.assert_allclose(given, model.predict_proba(X), atol=3e-3)
    assert given[:, 0].mean() == pytest.approx(np.mean(y == 0), abs=0.05)


@pytest.mark.parametrize(
    "model",
    [SVC(), fewfit.OneClassSVM(), fewfit.SVR(), AutoClassifier(), AutoRegressor()],
    ids=repr,
)
def test_onnx_answers_each_finite_row_alike_in_any_batch_and_no_other(model, by_onnx):
    X, y = problem(3)
    model.fit(X[:N], y[:N])
    whole, spoiled = vars(by_onnx(model, X)), X.copy()
    spoiled[[1, 2, 300], [0, 5, 2]] = np.nan, np.inf, -np.inf
    session, is_void = onnxruntime.InferenceSession("out"), ~np.isfinite(spoiled).all(axis=1)
    for n in (0, 1, 2, 127, 128, 129, 700):
        outputs = session.run(None, {"features": spoiled[:n]})
        for (name, expected), given in zip(whole.items(), outputs, strict=True):
            expected = expected.copy()
            expected[is_void] = {"label": "", "votes": 0}.get(name, np.nan)
            assert given.shape == expected[:n].shape
            if name == "label":
                assert texts(given) == texts(expected[:n])
            else:
                np.testing.assert_allclose(given, expected[:n], atol=1e-9)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory in /proc")
def test_onnx_needs_no_matrix_of_all_rows_and_vectors(export):
    random = np.random.default_rng(0)
    export(SVC().fit(random.normal(size=(1500, 2)), random.integers(2, size=1500)), "onnx")
    program = """if True:
        import re, numpy, onnxruntime
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        session, before = onnxruntime.InferenceSession("out"), peak()
        session.run(None, {"features": numpy.zeros((20_000, 2))})
        print(peak() - before)
    """
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 30_000  # kB, of 240 MB


@pytest.mark.parametrize("method", ["gp", "svm"])
def test_columns_follow_the_sorted_classes_whichever_is_commonest(method, export, by_onnx):
    X, y = problem(3)
    y = np.array(["c", "a", "b"])[y]
    model = AutoClassifier(method, scoring="balanced_accuracy", random_state=0).fit(X[:N], y[:N])
    label, values = vars(by_onnx(model, X)).values()
    assert export(model, "onnx")["labels"] == ["a", "b", "c"]
    assert texts(label) == texts(model.predict(X))
    if method == "gp":
        np.testing.assert_allclose(values, model.predict_proba(X), atol=1e-4)
    else:
        assert (values[label[:, None] == model.classes_] == values.max(axis=1)).all()
