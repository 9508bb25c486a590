"""The commands and Python read a table alike, and answer for each row on its own."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewfit import AutoClassifier, load, read_table

pytestmark = pytest.mark.filterwarnings("ignore::fewfit.common.messages.Notice")


def test_a_model_of_the_frame_is_the_model_of_the_file(fewfit):
    random = np.random.default_rng(0)
    lines = [
        f"{price // 1000}.{price % 1000:03};{random.integers(99)},5;{random.integers(1, 29)}/03/24;"
        + ("007" if price > 50_000 else "b")
        for price in random.integers(1000, 99_000, 80)
    ]
    header = "price;size;day;label"
    Path("data.csv").write_text("\n".join([header, *lines]))
    assert fewfit("fit", "data.csv", "-o", "model", "--seed", 0).status == 0
    frame = read_table("data.csv")
    model = AutoClassifier(random_state=0).fit(frame.drop(columns="label"), frame["label"])
    expected = model.predict_proba(frame)
    np.testing.assert_allclose(load("model").predict_proba(frame), expected, atol=1e-6)

    Path("one.csv").write_text(f"{header}\n75.000;2;04/03/24;\n")
    assert fewfit("predict", "model", "one.csv").out == "row,prediction\n0,007\n"
    for row in range(5):
        record = dict(zip(frame, lines[row].split(";"), strict=True))
        np.testing.assert_allclose(model.predict_proba(record)[0], expected[row], atol=1e-5)


def test_a_weekend_is_learned_from_200_labels():
    hours = np.random.default_rng(0).integers(3 * 365 * 24, size=1000)
    when = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(hours, unit="h"))
    frame, y = pd.DataFrame({"when": when.astype(str)}), when.dt.weekday > 4
    assert AutoClassifier(random_state=0).fit(frame[:200], y[:200]).score(frame, y) > 0.99


def test_commands_write_over_their_own_outputs_and_over_no_other_table(fewfit, animals):
    Path("labels.csv").write_text("id,label\n1,cat\n")
    for _ in range(2):
        assert fewfit("train", "animals.csv", "--method", "knn", "-o", "model").status == 0
        assert fewfit("predict", "model", "animals.csv", "-o", "out.csv").status == 0
    assert "may hold" in fewfit("predict", "model", "animals.csv", "-o", "labels.csv").err
