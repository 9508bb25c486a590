"""A learner and a simulation read a messy table as the models and the commands do."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context

from fewfit import ActiveLearner, simulate

pytestmark = pytest.mark.filterwarnings("ignore::fewfit.common.messages.Notice")


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": np.where(random.random(150) < 0.1, np.nan, random.normal(size=150).round(3)),
            "colour": random.choice(["red", "blue", None], 150),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(99, size=150), "D"),
            "zone": random.integers(4, size=150),
        },
        index=random.integers(9, size=150),
    )


def labels_of(frame):
    return np.where(frame["colour"] == "red", "yes", "no")


def picks(X, y, **settings):
    learner = ActiveLearner(X, random_state=0, **settings)
    learner.teach(range(25), y[:25])
    return learner.query(8).tolist()


def test_every_form_of_a_table_gives_the_same_picks(frame):
    y = labels_of(frame)
    expected = picks(frame, y)
    assert picks(frame.to_dict("records"), y) == expected
    assert picks(frame.assign(noise=np.arange(150) % 7), y, ignore="noise") == expected
    polars = pytest.importorskip("polars")
    assert picks(polars.from_pandas(frame), y) == expected


def test_a_stated_kind_is_used(frame):
    y, as_text = labels_of(frame), frame.assign(zone=frame["zone"].map("z{}".format))
    typed = picks(frame, y, strategy="coverage", types={"zone": "category"})
    assert typed == picks(as_text, y, strategy="coverage") != picks(frame, y, strategy="coverage")


@pytest.mark.parametrize("strategy", ["auto", "coverage", "farthest_first"])
def test_a_frame_of_numbers_is_read_as_any_table(blobs, strategy):
    X, y = blobs([40, 40])
    numbers = pd.DataFrame(X).add_prefix("x")
    with_id = numbers.assign(id=np.arange(80))
    assert picks(with_id, y, strategy=strategy) == picks(numbers, y, strategy=strategy)


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("settings", [{}, {"metric": "cosine"}, {"find": "yes"}], ids=str)
def test_scikit_learns_choice_of_output_changes_nothing(frame, output, settings):
    def run(X):
        learner = ActiveLearner(X, random_state=0, **settings)
        learner.teach(range(25), y[:25])
        return learner.query(8).tolist(), learner.predict(X).tolist()

    y, pools = labels_of(frame), [frame, np.random.default_rng(0).normal(size=(150, 3))]
    expected = list(map(run, pools))
    with config_context(transform_output=output):
        assert list(map(run, pools)) == expected


def test_new_rows_are_read_by_name(frame):
    learner, y = ActiveLearner(frame, random_state=0), labels_of(frame)
    learner.teach(range(50), y[:50])
    np.testing.assert_array_equal(learner.predict(frame[frame.columns[::-1]]), y)
    assert learner.predict(frame.iloc[70].to_dict()).tolist() == [y[70]]


def test_a_simulation_leaves_out_rows_without_a_label(frame):
    y = [None] * 30 + labels_of(frame)[30:].tolist()
    result = simulate(frame, y, "coverage", n_labels=30, batch_size=30, n_seeds=1, ignore=["day"])
    assert (result.pool_size, result.test_size) == (90, 30)
    assert result.scores["coverage"][0, 0] > result.baseline


def test_an_unknown_column_names_its_parameter(frame):
    with pytest.raises(ValueError, match="ignore="):
        ActiveLearner(frame, ignore=["weight"])
