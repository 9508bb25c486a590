import io
import re

import numpy as np
import pandas as pd
import pytest

from fewfit import ActiveLearner


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    size, colour = random.normal(size=300).round(3), random.choice(["red", "blue", "grey"], 300)
    return pd.DataFrame({"size": size, "colour": colour, "noise": random.random(300).round(3)})


def saved(frame, y, n=60):
    frame.assign(label=pd.Series(y[:n], dtype=object)).to_csv("data.csv", index=False)


def rows_of(result):
    return pd.read_csv(io.StringIO(result.out))["row"].tolist()


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({}, "class"),
        ({}, "amount"),
        ({"strategy": "coverage"}, "class"),
        ({"find": "big"}, "class"),
    ],
)
def test_the_command_picks_what_python_picks(fewfit, frame, settings, kind):
    y = (
        frame["size"].to_numpy()
        if kind == "amount"
        else np.where(frame["size"] > 1, "big", "small")
    )
    saved(frame, y)
    learner = ActiveLearner(frame, random_state=0, **settings)
    learner.teach(range(60), y[:60])
    flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
    assert rows_of(fewfit("pick", "data.csv", "-n", 10, *flags)) == learner.query(10).tolist()


def test_find_gives_the_class_and_says_how_many_are_left(fewfit, frame):
    y = np.where(frame["size"] > 1, "big", "small")
    saved(frame, y)
    result = fewfit("pick", "data.csv", "-n", 10, "--find", "big")
    assert np.count_nonzero(y[rows_of(result)] == "big") >= 9
    said = re.search(r"(\d+) rows are labelled 'big'. Probably (\d+) to (\d+) are left", result.err)
    found, low, high = map(int, said.groups())
    assert found == np.count_nonzero(y[:60] == "big")
    assert low <= np.count_nonzero(y[60:] == "big") <= high


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--find", "huge"], "give --find one of: 'big', 'small'"),
        (["--find", "big", "--strategy", "margin"], "--find ranks rows"),
        (["--find", "3", "--target", "size"], "amounts"),
        (["--strategy", "margin", "--task", "regression", "--target", "size"], "--strategy auto"),
    ],
)
def test_mistakes_get_one_line(fewfit, frame, options, message):
    saved(frame, np.where(frame["size"] > 1, "big", "small"))
    result = fewfit("pick", "data.csv", "-n", 10, *options)
    assert result.status == 2
    assert message in result.err
    assert len(result.err.splitlines()) == 1
