"""Every sentence of the card is held against the figures that it shows."""

import re

import numpy as np
import pytest
from sklearn.linear_model import BayesianRidge
from sklearn.naive_bayes import GaussianNB

from fewfit.labelling.advice import FEWEST_CHECKS, score
from fewfit.labelling.scoring import LearningCurve
from fewfit.labelling.wording import Progress, amount, finding_card, percent, score_card

FIGURE = r"(-?\d[\d\u202f]*(?:\.\d+)?(?:e-\d+)?)%?"


class Regressor(BayesianRidge):
    def predict_interval(self, X):
        means, deviations = self.predict(X, return_std=True)
        return means - 1.645 * deviations, means + 1.645 * deviations


def simulated_run(seed, has_amounts):
    """The states of a table that is labelled in order. It may be small, noisy or of one class."""
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([40, 260, 260, 260])
    X = rng.normal(size=(n_rows, rng.choice([1, 25])))
    y = 3 * X[:, 0] + rng.choice([0, 1, 4, 30]) * rng.normal(size=n_rows)
    y = (
        y * 10.0 ** rng.integers(-2, 6)
        if has_amounts
        else y > np.quantile(y, rng.choice([0.5, 0.85, 0.99]))
    )
    y = y if has_amounts else np.where(y, "rare", "usual").astype(object)

    def fit(examples, _):
        rows = [row for row, _ in examples]
        model = Regressor() if has_amounts else GaussianNB(var_smoothing=0.01)
        return model.fit(X[rows], y[rows]) if len(set(y[rows])) > 1 else None

    curve = LearningCurve(X.__getitem__, np.arange(n_rows), fit)
    for n in [0, 3, 5, 39, *range(100, n_rows, 20), n_rows]:
        examples = tuple((row, y[row]) for row in range(n) if row % 5 < 4)
        while curve.catch_up(examples):
            pass
        checks = {row: y[row] for row in range(4, n, 5)}
        is_open = ~np.isin(np.arange(n_rows), [row for row, _ in examples])
        yield score(curve, checks, is_open), Progress(n_rows - n, n_rows // 5 - len(checks))


def figures(pattern, text):
    found = re.search(pattern.replace("#", FIGURE), text)
    return found and [float(each.replace("\u202f", "")) for each in found.groups()]


@pytest.mark.parametrize("has_amounts", [False, True])
def test_the_advice_agrees_with_the_figures_in_every_state(has_amounts):
    states = [state for seed in range(14) for state in simulated_run(seed, has_amounts)]
    cards, sign = [score_card(*state) for state in states], -1 if has_amounts else 1
    trends = {"early", "baseline", "falling", "rising", "expected", "level", "done"}
    assert {card.trend for card in cards} >= trends
    for (found, progress), card in zip(states, cards, strict=True):
        text = card.advice
        assert not re.search(r"None|nan|inf\b|\b1 \w+ checks|\b1 rows", " ".join(card[1:6]))
        assert (card.trend == "done") == (progress.left == 0)
        assert ("Stop if" in text) <= (card.trend == "level")
        if "and you have" in text:
            assert figures("you have #", text) == [found.checks]
            assert found.checks < FEWEST_CHECKS <= found.checks + progress.checks_to_come
        if "too alike" in text or not found.curve:
            assert (card.figure, list(found.curve)) == ("", [])
            continue
        [now], (low, high) = figures("#", card.figure), figures("# to #", card.caption)
        assert low <= now <= high
        assert figures("Scored on #", card.method) == [found.checks]
        if card.trend == "baseline":
            assert sign * now <= sign * figures("scores #", text)[0]
        elif card.trend not in ("early", "done"):
            assert set(figures("From # to # training", text)) <= {p.labels for p in found.curve}
            before, after = figures("went from # to #", text) or 2 * figures("stayed at #", text)
            gain = sign * (after - before) / (before / 100 if has_amounts else 1)
            assert after == now
            most = 100 * found.worthwhile.measured + 1  # the figures are rounded
            assert {"rising": gain > 0, "falling": gain < 0}.get(card.trend, abs(gain) <= most)
        if "Stop if" in text:
            assert figures("Stop if #", text) == [high if has_amounts else low]


def test_figures_are_not_rounded_into_a_claim():
    assert [percent(share) for share in (0, 0.002, 0.5, 0.998, 1)] == [
        "0%",
        "1%",
        "50%",
        "99%",
        "100%",
    ]
    shown = [amount(value, ",") for value in (0.012345, -1.125, 1234567.0)]
    assert shown == ["0,0123", "-1,12", "1\u202f230\u202f000"]


@pytest.mark.parametrize(
    ("left", "words"),
    [
        (None, "cannot be told yet"),
        ((7, None), "at least 7 more"),
        ((0, 0), "none is left"),
        ((0, 40), "at most 40 are left"),
        ((30, 1200), "30 to 1,200 are left"),
    ],
)
def test_what_is_left_to_find_is_a_range(left, words):
    assert words in finding_card("owl", 5, left).advice
