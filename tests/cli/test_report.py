"""The report: what it says, that it loads nothing, and that users' text stays text."""

import json
import pickle
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier

import fewfit as library
from fewfit.workflow.dependence import dependence

HOSTILE = '<img src=x onerror="alert(1)"> $x^$ {{7*7}}'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def loans(fewfit):
    random = np.random.default_rng(0)
    debt, kind = random.normal(size=150).round(3), random.choice([HOSTILE, "a\u202eb"], 150)
    risk = debt + (kind == HOSTILE) + random.normal(0, 0.3, 150)
    frame = pd.DataFrame({"id": range(150), "debt": debt, "</td><script>": kind, "risk": risk})
    frame.assign(label=np.where(risk > 1, HOSTILE, "fine")).to_csv("loans.csv", index=False)
    return frame


def test_the_page_of_a_fit(fewfit, loans):
    fit = "fit", "loans.csv", "--ignore", "risk", "-o", "model", "--json"
    score = fewfit(*fit, "--report", "page.html").json["score"]
    page = Page(html := Path("page.html").read_text("utf-8"))
    assert f"On 150 held-out rows, the model was right {score['accuracy']:.1%}" in page.text
    assert f"would be right {score['baseline']['accuracy']:.1%}" in page.text
    assert "Left out as IDs or free text: 'id'. Confirm with --ignore" in page.text
    assert f"debt The probability of “{HOSTILE}” rises" in page.text
    assert "</td><script>" in page.text
    assert r"a\u202eb" in page.text
    assert not page.tags & {"script", "link", "iframe", "a"}
    assert [address[:19] for address in page.addresses] == ["data:image/svg+xml;"] * 3
    assert not re.search(r"url\(|@import|https?:", html)

    fewfit("evaluate", "model", "loans.csv", "--report", "page.html")
    assert "The model was trained on 100% of these rows" in Path("page.html").read_text("utf-8")


def test_the_page_says_how_far_guesses_were_trusted(fewfit, loans):
    rows = loans[["debt"]].assign(rule=loans["debt"] > 0.5, label=(loans["risk"] > 1)[:12])
    rows.to_csv("few.csv", index=False)
    fit = fewfit(
        "fit", "few.csv", "--guesses", "rule", "-o", "m", "--report", "page.html", "--json"
    )
    assert fit.json["guesses"]["sentence"] in Page(Path("page.html").read_text("utf-8")).text


def test_a_notebook_shows_the_same_page(loans, tmp_path):
    X, path = loans[["debt"]].assign(noise=loans["id"] * 37 % 11), tmp_path / "page.html"
    model = library.AutoRegressor(random_state=0)
    result = library.cross_validate(model, X, -loans["risk"], folds=2, repeats=1, report=path)
    assert (shown := result._repr_html_()) in path.read_text("utf-8")
    assert re.search("debt The predicted amount falls.*Residuals", Page(shown).text)
    assert type(copy := pickle.loads(pickle.dumps(result))) is dict
    assert copy == result == json.loads(json.dumps(result))


def test_a_model_of_noise_with_no_probabilities(loans):
    y = np.random.default_rng(1).integers(20, size=150)
    result = library.cross_validate(RidgeClassifier(), loans[["debt"]], y, folds=2, repeats=1)
    text = Page(result._repr_html_()).text
    assert "does not show that it is better than doing nothing" in text
    assert "Of the 20 classes, these have the lowest recall" in text


@pytest.mark.parametrize("name", ["debt", "day", "shop"])
def test_dependence_is_the_mean_prediction_with_that_value(name):
    random = np.random.default_rng(0)
    days, debt = random.integers(900, size=80), random.normal(size=80)
    X = pd.DataFrame(
        {"debt": np.where(debt > 1, np.nan, debt), "shop": np.where(days % 3, "A", "b")}
    )
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    model = library.AutoRegressor(random_state=0).fit(X, debt + days / 300 + (days % 3 > 0))
    column = model.columns_[model.columns_.index(name)]
    found = dependence(model, model.transform_.encode(X), column, None)
    expected = [model.predict(X.assign(**{name: value})).mean() for value in found.values]
    np.testing.assert_allclose(found.means, expected, atol=1e-3)
    assert (found.if_missing is not None) == (name == "debt")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("loans.csv", "ends in .html"), ("no/page.html", "no folder"), ("m.html", "its own name")],
)
def test_a_bad_name_is_refused_before_any_work(fewfit, loans, name, cause):
    refused = fewfit("fit", "loans.csv", "-o", "m.html", "--report", name)
    assert (refused.status, Path("m.html").exists()) == (2, False)
    assert cause in refused.err
