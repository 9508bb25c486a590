import dask.array as da
import numpy as np
import pytest

import fewfit
from fewfit import SVC, ActiveLearner, KNNClassifier, LSHIndex, MultilevelSVC, TableEncoder
from fewfit.compute import partitions


@pytest.mark.parametrize(("n_classes", "effort"), [(2, "auto"), (2, "fast"), (3, "auto")])
def test_training_is_as_accurate_and_gives_an_ordinary_model(
    tmp_path, n_classes, effort, rings, spread
):
    (X, y), (X_test, y_test) = rings(30_000, n_classes), rings(20_000, n_classes, seed=1)
    names = np.array(["x", "y", "z"])
    here = MultilevelSVC(effort, random_state=0).fit(X, names[y])
    there = MultilevelSVC(effort, random_state=0).fit(spread(X), da.from_array(names[y], 7000))
    fewfit.save(there, tmp_path / "model")
    predicted = fewfit.load(tmp_path / "model").predict(X_test)

    def score(predicted):
        return np.mean([np.mean(predicted[y_test == k] == names[k]) for k in range(n_classes)])

    assert score(predicted) > score(here.predict(X_test)) - 0.01
    assert there.class_weight_ == pytest.approx(here.class_weight_)
    assert np.array_equal(there.scaler_.scale_, here.scaler_.scale_)
    assert np.array_equal(there.predict(spread(X_test)).compute(), predicted)
    assert there.predict_proba(spread(X_test)).compute().shape == (20_000, n_classes)
    if effort == "auto":
        assert there.levels_[-1]["trained"] < there.levels_[-1]["size"]


def test_few_rows_give_the_model_of_one_machine(rings, spread):
    X, y = rings(300)
    here, there = (MultilevelSVC(random_state=0).fit(rows, y) for rows in (X, spread(X)))
    assert np.array_equal(here.decision_function(X), there.decision_function(X))


def test_a_class_of_one_row_and_an_empty_chunk(client, rings):
    X, y = rings(8000)
    y[17] = 2
    lazy = da.from_array(X, chunks=((5000, 0, 3000), 3))
    model = MultilevelSVC(random_state=0, time_limit=60).fit(lazy, y)
    assert model.classes_.tolist() == [0, 1, 2]
    assert np.mean(model.predict(lazy).compute() == y) > 0.9


def test_refinement_stops_at_the_limit_on_rows_near_the_margin(monkeypatch, rings, spread):
    monkeypatch.setattr(partitions, "_MOST_ROWS", 1500)
    X, y = rings(60_000)
    with pytest.warns(UserWarning, match="Over 1,500 rows .* refinement stops"):
        model = MultilevelSVC(random_state=0).fit(spread(X), y)
    assert max(level["trained"] for level in model.levels_) <= 1500
    assert model.score(X, y) > 0.9
    with pytest.raises(ValueError, match="takes up to 1,500"):
        ActiveLearner(spread(X), scale=False).skip(np.arange(1501))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda X, y: SVC().fit(X, y), "gather"),
        (lambda X, y: KNNClassifier().fit(X, y), "gather"),
        (lambda X, y: LSHIndex().fit(X), "gather"),
        (lambda X, y: TableEncoder().fit(X), "gather"),
        (lambda X, y: fewfit.simulate(X, y), "gather"),
        (lambda X, y: ActiveLearner(X, "minimax"), "gather"),
        (lambda X, y: MultilevelSVC("full").fit(X, y), "gather"),
        (lambda X, y: MultilevelSVC(refinement="support_vectors").fit(X, y), "gather"),
        (lambda X, y: MultilevelSVC().fit(X, y, sample_weight=y), "class_weight"),
        (lambda X, y: MultilevelSVC().fit(X, y[1:]), "one label for each"),
        (lambda X, y: MultilevelSVC().fit(X * np.nan, y), "NaN"),
        (lambda X, y: ActiveLearner(X[:, 0]), "2-D"),
    ],
)
def test_refusals(use, message, rings, spread):
    X, y = rings(100)
    with pytest.raises(ValueError, match=message):
        use(spread(X), y)


def test_many_partitions_each_coarsen_only_a_share(rings, spread):
    (X, y), (X_test, y_test) = rings(60_000), rings(20_000, seed=1)
    here, there = (
        MultilevelSVC("fast", scoring="accuracy", random_state=0).fit(rows, y)
        for rows in (X, spread(X, 50))
    )
    assert there.score(X_test, y_test) > here.score(X_test, y_test) - 0.01
