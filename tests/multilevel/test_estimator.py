import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import balanced_accuracy_score, f1_score, make_scorer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fewfit import SVC, MultilevelSVC


def chequers(n, seed=0):
    """A 4 × 4 board in uneven units, which needs a narrow kernel. One row in eight is True."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 4, (2 * n, 2))
    y = X.astype(int).sum(axis=1) % 2 == 1
    kept = np.flatnonzero(~y | (rng.random(2 * n) < 0.15))[:n]
    return X[kept] * [1, 1000], y[kept]


def gaussians(n, share, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < share
    return rng.normal(size=(n, 3)) + np.outer(y, [2, 0, 0]), y


def quality(model):
    X, y = chequers(4000, seed=1)
    return balanced_accuracy_score(y, model.predict(X))


@pytest.mark.parametrize("refinement", ["margin", "support_vectors"])
@pytest.mark.parametrize(
    "coarsening", ["label_propagation", "low_diameter", "independent_set", "amg"]
)
def test_every_variant_learns_a_hard_boundary(coarsening, refinement):
    model = MultilevelSVC(coarsening=coarsening, refinement=refinement, random_state=0)
    assert quality(model.fit(*chequers(8000))) > 0.95
    sizes = [level["size"] for level in model.levels_]
    assert len(sizes) > 1
    assert sizes == sorted(sizes)
    (chosen,) = (level for level in model.levels_ if level["chosen"])
    assert (chosen["C"], chosen["gamma"]) == (model.C_, model.gamma_)


def test_fast_stops_at_the_coarsest_level():
    model = MultilevelSVC("fast", random_state=0).fit(*chequers(20_000))
    assert [level["size"] <= 1000 for level in model.levels_] == [True]
    assert quality(model) > 0.9


def test_auto_stops_when_more_rows_buy_nothing():
    model = MultilevelSVC(random_state=0).fit(*gaussians(100_000, 0.5))
    assert model.levels_[-1]["size"] < 50_000
    assert model.score(*gaussians(20_000, 0.5, seed=1)) > 0.83


@pytest.mark.parametrize("n_classes", [2, 3])
def test_full_is_the_exact_svm(n_classes):
    X, y = chequers(3000)
    y = y + (X[:, 0] > 3) * (n_classes - 2)
    model = MultilevelSVC("full", random_state=0).fit(X, y)
    exact = SVC(model.C_, gamma=model.gamma_, class_weight=model.class_weight_)
    scaled = model.scaler_.transform(X)
    assert_allclose(model.decision_function(X), exact.fit(scaled, y).decision_function(scaled))
    assert model.levels_[-1]["size"] == 3000


@pytest.mark.parametrize(
    "settings", [{}, {"scoring": "accuracy"}, {"effort": "full"}, {"class_weight": {True: 30}}]
)
def test_probabilities_are_the_populations_whatever_the_class_weights(settings):
    share = 0.1
    model = MultilevelSVC(**settings, random_state=0).fit(*gaussians(5_000, share))
    X, _ = gaussians(10_000, share, seed=1)
    truth = 1 / (1 + (1 - share) / share * np.exp(2 - 2 * X[:, 0]))
    probabilities = model.predict_proba(X)[:, 1]
    assert probabilities.mean() == pytest.approx(share, abs=0.015)
    assert np.abs(probabilities - truth).mean() < 0.08


def test_the_decision_stays_balanced():
    model = MultilevelSVC(random_state=0).fit(*gaussians(5_000, 0.05))
    X, y = gaussians(10_000, 0.05, seed=1)
    flagged = model.predict(X)
    assert min(flagged[y].mean(), 1 - flagged[~y].mean()) > 0.75


@pytest.mark.parametrize("counts", [(25, 5), (3, 9), (400, 20), (2, 2, 2), (10, 10, 10)])
@pytest.mark.parametrize("seed", range(3))
def test_predict_is_the_arg_max_of_probability_times_class_weight(counts, seed):
    rng, y = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    model = MultilevelSVC(random_state=0).fit(rng.normal(size=(len(y), 2)) + y[:, None] / 2, y)
    X, weights = 2 * rng.normal(size=(500, 2)), list(model.class_weight_.values())
    assert_array_equal((model.predict_proba(X) * weights).argmax(axis=1), model.predict(X))


@pytest.mark.parametrize("sizes", [(3000, 30), (1500, 300, 30)])
def test_a_rare_class_that_lies_apart_is_sure(sizes):
    X, y = make_blobs(list(sizes), centers=12 * np.eye(len(sizes)), random_state=0)
    probabilities = MultilevelSVC(random_state=0).fit(X[::2], y[::2]).predict_proba(X[1::2])
    assert probabilities[y[1::2] == y.max(), -1].mean() > 0.9


@pytest.mark.parametrize("scoring", ["f1", "roc_auc", "neg_log_loss", make_scorer(f1_score)])
def test_any_scorer_can_guide_the_search(scoring):
    model = MultilevelSVC(scoring=scoring, random_state=0).fit(*chequers(2500))
    assert quality(model) > 0.85
    assert (model.levels_[-1]["score"] < 0) == (scoring == "neg_log_loss")


def test_rows_without_weight_do_not_count():
    X, y = chequers(5000)
    spoiled = np.arange(5000) % 2 == 0
    model = MultilevelSVC(random_state=0).fit(X, y ^ spoiled, sample_weight=~spoiled)
    assert quality(model) > 0.9


def test_wide_sparse_input_stays_sparse():
    X, y = chequers(4000)
    X = sparse.hstack([sparse.csr_array(X / [1, 1000]), sparse.csr_array((4000, 100_000))], "csr")
    model = MultilevelSVC(random_state=0).fit(X[:3000], y[:3000])
    assert sparse.issparse(model.svc_.support_vectors_)
    assert balanced_accuracy_score(y[3000:], model.predict(X[3000:])) > 0.9


def test_many_classes():
    X, y = make_blobs(2400, 10, centers=40, cluster_std=2.5, random_state=0)
    model = MultilevelSVC(random_state=0).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.95


def test_many_classes_that_are_mostly_missed():
    X, y = make_blobs(1250, 100, centers=25, cluster_std=22, random_state=0)
    peer = svm.SVC().fit(X[:250], y[:250]).score(X[250:], y[250:])
    assert MultilevelSVC(random_state=0).fit(X[:250], y[:250]).score(X[250:], y[250:]) >= peer


def test_a_few_dozen_rows_do_as_well_as_the_default_svc():
    gains = []
    for load in (load_iris, load_wine, load_breast_cancer, load_digits):
        for seed in range(3):
            X, X_test, y, y_test = train_test_split(
                *load(return_X_y=True), train_size=40, random_state=seed
            )
            peer = make_pipeline(StandardScaler(), svm.SVC())
            ours, theirs = (
                balanced_accuracy_score(y_test, model.fit(X, y).predict(X_test))
                for model in (MultilevelSVC(random_state=0), peer)
            )
            gains.append(ours - theirs)
    assert np.mean(gains) >= 0


@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 1], [0, 1, 2, 2, 2], [*range(21), 0, 1, 2, 3]])
def test_classes_with_one_row(labels):
    X = np.random.default_rng(0).normal(size=(30, 3))[labels]
    assert_array_equal(MultilevelSVC(random_state=0).fit(X, labels).predict(X), labels)


@pytest.mark.parametrize("seed", range(5))
def test_lone_rows_are_not_sacrificed_to_the_classes_that_have_two(seed):
    X, y = make_blobs(800, 30, centers=8, cluster_std=5, random_state=seed)
    rows = [*np.unique(y, return_index=True)[1], *range(790, 792)]
    assert MultilevelSVC(random_state=0).fit(X[rows], y[rows]).score(X, y) > 0.7


def test_time_limit_leaves_a_usable_model():
    model = MultilevelSVC(time_limit=1e-6, random_state=0).fit(*gaussians(30_000, 0.5))
    assert len(model.levels_) == 1
    assert model.score(*gaussians(5000, 0.5, seed=1)) > 0.78
    with pytest.warns(ConvergenceWarning, match="in time"):
        model.set_params(effort="full").fit(*gaussians(30_000, 0.5))
    assert model.score(*gaussians(5000, 0.5, seed=1)) > 0.78


def test_verbose_prints_each_level(capsys):
    model = MultilevelSVC(verbose=True).fit(*chequers(2000))
    assert capsys.readouterr().out.count("gamma=") == len(model.levels_)


@pytest.mark.parametrize(
    "name", ["effort", "scoring", "coarsening", "refinement", "scale", "time_limit", "class_weight"]
)
def test_bad_parameter_is_named(name):
    with pytest.raises(ValueError, match=name):
        MultilevelSVC(**{name: "best"}).fit(*chequers(50))


@pytest.mark.parametrize("names", [("fine", "fraud"), ("ok", "fraud"), (2, 1), (10, 2), (2, 10)])
def test_a_scorer_sees_the_labels_and_renaming_them_changes_only_names(names):
    X, y = gaussians(600, 0.15)
    names, seen = np.array(names), set()

    def f1(truth, predicted, sample_weight=None):
        seen.update(truth.tolist(), predicted.tolist())
        return f1_score(truth, predicted, pos_label=names[1], sample_weight=sample_weight)

    by_name, by_scorer = (
        MultilevelSVC(scoring=scoring, random_state=0).fit(X, names[1 * y])
        for scoring in ("f1", make_scorer(f1))
    )
    assert seen == set(names.tolist())
    assert by_name.levels_[-1]["score"] == pytest.approx(by_scorer.levels_[-1]["score"])
    plain = MultilevelSVC(scoring="f1", random_state=0).fit(X, y)
    assert np.mean(by_name.predict(X) == names[1 * plain.predict(X)]) > 0.97
