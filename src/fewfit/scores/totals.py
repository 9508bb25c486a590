"""How many rows are of each class, or what their amounts add up to, from a random sample of labels.

A model's outputs are summed over the rows with no label, and corrected by its mean error on the
random rows: the regression estimator of survey statistics. The interval comes from those errors
alone, so a poor model only makes it as wide as it would be with none.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from fewfit.common.arrays import Floats, Indices

FEWEST_RANDOM = 20

# The narrower of two intervals is given, so the one that a model helps is held to a higher level.
_PLAIN_LEVEL, _HELPED_LEVEL, _HELPED_AMOUNT_LEVEL = 0.975, 0.98, 0.985
_STEEPEST = 1.5  # factor on the outputs, which few labels leave too timid
_FARTHEST = 20  # times the labels' range: an output beyond is that of a wild cell
_FEW_SEEN = 3  # rows of a class, up to which a score interval's low end is too high
_TAIL_SHARE, _TAIL_REACH = 0.1, 3.0


class Totals(NamedTuple):
    """One entry for each class, or one for the amount. `low` and `high` bound a 95% interval."""

    estimate: Floats
    low: Floats
    high: Floats


def estimate_totals(
    outputs: Floats,
    truth: NDArray[Any],
    rows: Indices,
    is_random: NDArray[np.bool_],
    copies: Indices | None = None,
    is_earlier: Any = False,
    n_rows: int | None = None,
) -> Totals:
    """The totals over all rows.

    Parameters
    ----------
    outputs : for every row, each class's probability or the amount in one column. Those of labelled
        rows must come from a model that did not see them.
    truth, rows, is_random : the class codes (integers) or amounts of the labelled rows, their
        positions, and which of them were drawn at random.
    copies : each row's first copy, if the draw passed over copies of labelled rows, as `pick` does.
    is_earlier : the labelled rows that are known to have been left out of that draw.
    n_rows : of the table, where `outputs` has the labelled rows and a large sample of the rest.
    """
    are_counts = truth.dtype.kind in "iu"
    y = (truth[:, None] == np.arange(outputs.shape[1])) * 1.0 if are_counts else truth[:, None]
    sizes, is_left, n_copies = _settled(len(outputs), rows, is_random, copies)
    known, n_left = sizes @ y, (n_rows or len(outputs)) - np.count_nonzero(~is_left)
    if not n_left:
        return Totals(known, known, known)
    # A row with m copies is drawn with chance 1 − exp(−tm), and stands for those that were not.
    weights = n_copies / np.expm1(np.minimum(n_copies * np.log1p(len(n_copies) / n_left), 50))
    weights /= weights.sum()
    sample = _Sample(weights, 1 / (weights @ weights + 1 / n_left))
    # Other labels may have been picked after the draw, which then stood for those rows as well.
    in_doubt = sizes * ~(is_random | is_earlier) / n_left
    means, lows, highs = np.transpose(
        [
            _mean_left(own, said[rows], said[is_left], is_random, in_doubt, sample, are_counts)
            for own, said in zip(y.T, outputs.T, strict=True)
        ]
    )
    if are_counts:
        means = (means + 1e-12) / (means + 1e-12).sum()
    estimate, low, high = known + n_left * np.array([means, lows, highs])
    low, high = np.minimum(low, estimate), np.maximum(high, estimate)
    if are_counts:
        low, high = np.floor(low + 1e-6), np.ceil(high - 1e-6)
    return Totals(estimate.clip(low, high), low, high)


def most_unseen(n_random: int) -> float:
    """The share of the rows that a class can have, though so many random labels all missed it."""
    sample = _Sample(np.full(n_random, 1 / n_random), n_random)
    return sample.reach(np.zeros(n_random), 1.0, _PLAIN_LEVEL)


class _Sample(NamedTuple):
    """The random rows."""

    weights: Floats  # they sum to 1
    size: float  # so many independent rows would tell the mean of the rows left as well

    def reach(self, errors: Floats, largest: float, level: float) -> float:
        """How far the mean of the rows left may lie above that of these errors.

        This is the score interval, with the variance of the likeliest distribution that has the
        higher mean and nothing above `largest`. That weighs an error e by 1 / (pole − e). For
        zeros and ones it is Wilson's interval, and it leans towards a long tail.
        """
        pull = special.stdtrit(len(self.weights) - 1, level) ** 2 / self.size
        mean = self.weights @ errors
        if (nearest := float(np.maximum(largest, errors.max()) - mean) * (1 + 1e-9)) <= 0:
            return 0.0
        deviations = (errors - mean) / nearest

        def excess(inverse_pole: float) -> float:
            return self.weights @ (1 / (1 - inverse_pole * deviations)) - 1 - pull

        pole = nearest if excess(1) <= 0 else nearest / optimize.brentq(excess, 0, 1)
        return float(pole * pull / (1 + pull))


def _settled(
    n_rows: int, rows: Indices, is_random: NDArray[np.bool_], copies: Indices | None
) -> tuple[Floats, NDArray[np.bool_], Indices]:
    """How many rows each label settles, the rows that none does, and the random rows' copies."""
    copies = np.arange(n_rows) if copies is None else copies
    n_copies, n_labels = (np.bincount(own, minlength=n_rows) for own in (copies, copies[rows]))
    sizes, is_left = n_copies[copies[rows]] / n_labels[copies[rows]], n_labels[copies] == 0
    return sizes, is_left, n_copies[copies[rows[is_random]]]


def _mean_left(
    y: Floats,
    said: Floats,
    said_of_left: Floats,
    is_random: NDArray[np.bool_],
    in_doubt: Floats,
    sample: _Sample,
    is_share: bool,
) -> tuple[float, float, float]:
    """The mean of the rows left, and its interval. `y` and `said` are of the labelled rows."""
    weights, seen = sample.weights, (0.0, 1.0) if is_share else (y.min(), y.max())
    # No error on the random rows tests an output far beyond them, so that only widens the range.
    said, tame = said.clip(*seen).astype(float), said_of_left.clip(*seen).astype(float)
    farthest = _FARTHEST * (seen[1] - seen[0])
    beyond = float(np.mean(np.clip(said_of_left - tame, -farthest, farthest)))
    centred = said[is_random] - weights @ said[is_random]
    slope = weights @ (centred * y[is_random]) / (float(weights @ centred**2) or 1)

    def at(factor: float, level: float) -> Floats:
        errors = y - factor * said
        own = errors[is_random]
        if is_share:
            ends = factor * tame.max(), 1 - factor * tame.min()
        else:
            ends = _unseen_error(-errors, is_random), _unseen_error(errors, is_random)
        reaches = np.array([sample.reach(-own, ends[0], level), sample.reach(own, ends[1], level)])
        # Had the draw come first, the mean would be lower by twice this: take the middle.
        doubt = in_doubt @ (errors - weights @ own) / 2
        reaches *= 1 + in_doubt.sum() / 2
        reaches = np.minimum(np.hypot(reaches, 2 * doubt), reaches + abs(doubt))
        reaches += factor * np.maximum([-beyond, beyond], 0)
        return factor * tame.mean() + weights @ own - doubt + np.array([0, -reaches[0], reaches[1]])

    bounds = 0 if y.min() >= 0 else -np.inf, 1 if is_share else np.inf
    level = _HELPED_LEVEL if is_share else _HELPED_AMOUNT_LEVEL
    helped = at(float(np.clip(slope, 0, _STEEPEST)), level).clip(*bounds)
    plain = at(0, _PLAIN_LEVEL).clip(*bounds)
    if is_share:  # Brown, Cai and DasGupta's repair, at either end
        n, hits = len(weights), y[is_random].sum()
        if 0 < hits <= _FEW_SEEN:
            plain[1] = min(plain[1], special.betaincinv(hits, n - hits + 1, 0.05))
        if 0 < n - hits <= _FEW_SEEN:
            plain[2] = max(plain[2], special.betaincinv(hits + 1, n - hits, 0.95))
    _, low, high = min(plain, helped, key=lambda own: own[2] - own[1])
    return helped[0].clip(low, high), low, high


def _unseen_error(errors: Floats, is_random: NDArray[np.bool_]) -> float:
    """An amount has no bound, so allow for an error past the largest, by how long the tail is.

    Picked rows are the odd ones, and count only where the random ones show no such tail at all.
    """
    size = 2 + int(_TAIL_SHARE * np.count_nonzero(is_random))
    tail, of_all = np.sort(errors[is_random])[-size:], np.sort(errors)[-size:]
    return float(max(tail[-1] + _TAIL_REACH * (tail[1:].mean() - tail[0]), of_all.mean()))
