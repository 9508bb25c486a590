import numpy as np
import pytest

from fewfit.common.messages import Notice

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def labelled(write, dataset):
    return lambda labels: (
        dataset(write([["x", "label"], *([1.5, y] for y in labels)])).target.labels
    )


def test_labels_stay_as_written_and_numbers_sort_by_value(labelled):
    labels = labelled(["007", "NA", "None", "", "10", "-2", "?", "9"])
    assert labels.classes == ["-2", "007", "9", "10", "NA", "None"]
    assert labels.codes.tolist() == [1, 4, 5, -1, 3, 0, -1, 2]


@pytest.mark.parametrize("twin", ["Hot Dog", "hotdog", "hot dog.", "ｈｏｔ dog"])
def test_look_alikes_stay_apart_with_a_warning(labelled, twin):
    with pytest.warns(Notice, match="separate classes"):
        assert len(labelled(["hot dog", twin]).classes) == 2


def test_spaces_around_a_label_do_not_make_a_class(labelled):
    with pytest.warns(Notice, match="differ only in spaces"):
        assert labelled(["cat", " cat "]).classes == ["cat"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.linspace(0, 1, 30), "continuous"),
        (np.linspace(0, 1, 20_000), "continuous"),
        ([f"name {n}" for n in range(200)], "nearly all distinct"),
        (list(range(1001)) * 2, "limit is 1,000"),
    ],
    ids=["few", "many", "names", "limit"],
)
def test_what_is_no_class_is_refused(labelled, labels, message):
    with pytest.raises(ValueError, match=message):
        labelled(labels)


def test_ratings_in_halves_are_classes(labelled):
    assert len(labelled([n % 10 / 2 for n in range(40)]).classes) == 10


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["1", "0", "1.0", "0.0"], ["0", "1"]),
        (["+1", "-1", "1", "-1,00"], ["-1", "1"]),
        (["True", "False", "TRUE", "FALSE"], ["False", "True"]),
    ],
)
def test_what_programs_write_for_one_value_is_one_class(labelled, written, classes):
    labels = labelled(written)
    assert (labels.classes, labels.codes.tolist()) == (classes, [1, 0, 1, 0])


def test_a_class_that_marks_gaps_elsewhere_is_announced(write, dataset):
    dataset(write("x,label\n1,None\nNA,a\n"))
    with pytest.warns(Notice, match="'NA' counts as a class, but in column 'x'"):
        dataset(write("x,label\n1,NA\nNA,a\n"))
