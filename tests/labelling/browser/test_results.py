"""Guesses, scores, reviews and downloads."""

import re

import numpy as np
import pandas as pd
import pytest

from fewfit import load
from fewfit.cli import main
from fewfit.common.messages import Notice
from fewfit.label_files import store_beside


def test_classes_from_the_first_guess_to_the_downloads(pets, serve, open_tab, tmp_path):
    tab, X = open_tab(serve(pets.path)), pd.read_csv(pets.path)
    for _ in range(15):
        tab.answer(pets.truth[tab.look()])
    tab.expect("#method").to_contain_text("3 spot checks")
    tab.expect("#curve circle").to_have_count(3)
    tab.expect("#figure").to_have_text("100%")
    tab.expect("#counts li").to_have_count(3)
    tab.page.reload()
    tab.expect("#guess button").to_contain_text(pets.truth[tab.look()])
    tab.press("Enter")
    labels = tab.stored(pets.path)
    assert labels == {row: pets.truth[row] for row in labels}

    batch = tab.download("labels", tmp_path)
    assert pd.read_csv(batch, index_col="row")["label"].to_dict() == labels
    predictions = pd.read_csv(tab.download("predictions", tmp_path))["prediction"]
    assert (predictions == pets.truth).mean() > 0.95
    model = load(tab.download("model", tmp_path))
    assert model.predict(X).tolist() == predictions.tolist()
    for command, downloaded in ("fit", model), ("train", load(tab.download("svm", tmp_path))):
        for given in batch, store_beside(pets.path):
            assert main([command, str(pets.path), str(given), "-o", str(tmp_path / "again")]) == 0
            again = load(tmp_path / "again").predict_proba(X)
            np.testing.assert_array_equal(again, downloaded.predict_proba(X))

    tab.page.select_option("#find", "owl")
    tab.expect("#caption").to_have_text("“owl” found")
    tab.expect("#curve").to_be_hidden()


def test_amounts_from_the_first_guess_to_the_downloads(prices, serve, open_tab, tmp_path):
    prices.label_first(40)
    tab = open_tab(serve(prices.path))
    tab.expect("#guess button").to_contain_text("likely")
    row, shown = tab.look(), tab.page.inner_text("#guess button")
    guess, low, high = map(float, re.findall(r"-?[\d.]+", shown))
    assert low < guess < high < low + 10
    assert guess == pytest.approx(float(prices.truth[row]), abs=5)
    tab.answer("twelve")
    tab.expect("#choices").to_have_text("That is not a number.")
    tab.keyboard.press("Escape")
    expected = {tab.press("Enter"): f"{guess:g}"}
    for _ in range(4):
        tab.answer(label := prices.truth[row := tab.look()])
        expected[row] = label
    assert tab.stored(prices.path) == expected
    tab.expect("#caption").to_contain_text("mean error, likely")
    tab.expect("#curve").to_contain_text("always the median")

    assert "MAE" in tab.download("report", tmp_path).read_text("utf-8")
    X, model = pd.read_csv(prices.path), load(tab.download("model", tmp_path))
    for given in tab.download("labels", tmp_path), store_beside(prices.path):
        assert main(["fit", str(prices.path), str(given), "-o", str(tmp_path / "again")]) == 0
        np.testing.assert_array_equal(load(tmp_path / "again").predict(X), model.predict(X))


def test_a_labelled_table_opens_in_a_review_that_remembers(
    pets, serve, open_tab, tmp_path, monkeypatch
):
    monkeypatch.setattr("fewfit.labelling.views._REVIEW_CARDS", 2)
    labels = pets.truth[:90]
    for row in 10, 40, 70:
        labels[row] = "owl" if labels[row] != "owl" else "cat"
    pd.read_csv(pets.path)[:90].assign(label=labels).to_csv(pets.path, index=False)
    with pytest.warns(Notice, match="opens in review"):
        tab = open_tab(serve(pets.path))
    tab.expect("#why").to_have_text("Doubtful: 3 left")
    tab.expect("#history .tag").to_have_count(30)
    kept = tab.press("ArrowRight")
    tab.keyboard.press("ArrowRight")  # too soon
    tab.keyboard.press("ArrowLeft")
    assert tab.press("ArrowRight") == kept
    corrected = [tab.press("Enter"), tab.press("Enter")]
    assert sorted([kept, *corrected]) == [10, 40, 70]
    tab.expect("#toast").to_have_text("No label is left that looks doubtful.")
    assert tab.stored(pets.path) == {row: pets.truth[row] for row in corrected}
    given = pd.read_csv(tab.download("predictions", tmp_path))["given"]
    assert np.flatnonzero(given != pets.truth[:90]).tolist() == [kept]
    tab.page.reload()
    tab.expect("#toast").to_have_text("No label is left that looks doubtful.")
