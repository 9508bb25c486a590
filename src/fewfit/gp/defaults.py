"""The prior that a fit starts from: which terms the covariance has, and how far each may move.

A first look at the labels sets the medians: a screen of the features, a ridge regression, and
tests for steps and categories. The constants were compared on everyday tables, where doubling one
moves mean AUC by about 0.001.
"""

from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.gp.batches import BATCH_ROWS
from fewfit.gp.contrasts import find_contrasts, widened
from fewfit.gp.coordinates import MEMBER, Coordinates, FeatureLayout, first_coordinates
from fewfit.gp.covariance import Covariance, Term
from fewfit.gp.effects import Categories, Effects, find_effects, find_flag_effects
from fewfit.gp.lines import find_line
from fewfit.gp.prior import Loadings, Prior
from fewfit.gp.radial import Radial
from fewfit.gp.relevance import relevance
from fewfit.gp.rows import dense_columns, is_wide_sparse
from fewfit.gp.steps import sharp_steps

_GAMMAS = np.array([1.0, 24.0])
_KIND_SPREAD, _OVERALL_SPREAD = 0.6, 1.0
_LINEAR_SPREAD, _SLOPE_SPREAD, _EFFECT_SPREAD = 1.0, 0.7, 0.5
_LOOKED_ROWS, _LOOKED_CELLS = 4_096, 1 << 21
_MOST_LINES = 512
_NONLINEAR_ROOM = 3.0  # times what a line leaves unexplained: the radial term's and the noise's


class Beliefs(NamedTuple):
    """The medians of the hyperparameters, and the spreads of the terms of their logarithms."""

    amplitudes: tuple[float, ...]  # one for each of the first γ
    bias: float
    variance: float  # of all coordinates together
    amplitude_spread: float
    column_spread: float
    own_spread: float
    noise: float = 1.0
    noise_spread: float = 0.0  # 0 for classes, which have no noise to learn

    @property
    def are_of_amounts(self) -> bool:
        return bool(self.noise_spread)


_CLASSES = Beliefs((8.0, 2.0), 4.0, 0.3, amplitude_spread=0.7, column_spread=0.85, own_spread=0.6)
# A few hundred class labels say nothing of fine structure, so they get no short-range term.
_FEW_CLASS_LABELS = _CLASSES._replace(amplitudes=(8.0,), column_spread=1.0, own_spread=0.35)
# An amount says more than a class, and so overfits the weights sooner.
AMOUNTS = Beliefs((1.2, 0.1), 1.0, 0.2, 1.0, 0.6, 0.25, noise=0.15, noise_spread=1.0)
_LOG_ODDS_UNIT = 4.0  # the variance in log odds that a unit of the targets' variance stands for


def for_class_labels(n_rows: int) -> Beliefs:
    return _CLASSES if n_rows > BATCH_ROWS else _FEW_CLASS_LABELS


def default_prior(
    beliefs: Beliefs, X: Matrix, targets: Floats, layout: FeatureLayout, rng: np.random.Generator
) -> Prior:
    """For labelled rows X. `targets` has centred columns of variance 1."""
    chances, others = np.ones(X.shape[1]), list[tuple[Term, Loadings]]()
    steps: dict[int, tuple[float, float]] = {}
    contrasts = None
    if not is_wide_sparse(X):
        size = int(np.clip(_LOOKED_CELLS // X.shape[1], 2 * _MOST_LINES, _LOOKED_ROWS))
        rows = np.sort(rng.permutation(X.shape[0])[:size])
        some = dense_columns(X[rows], slice(None))
        contrasts = find_contrasts(some, targets[rows], layout.blocks)
        X, some = widened(X, contrasts), widened(some, contrasts)
        chances = relevance(some, targets[rows])
        if beliefs.are_of_amounts:  # class labels look like a step under smooth log odds too
            steps = sharp_steps(some, targets[rows], chances)
        beliefs, others = _beside_radial(beliefs, X, targets, rows, chances, layout)
    layout = layout.widened(contrasts) if contrasts else layout
    radial = _radial(beliefs, first_coordinates(X, layout, chances, steps, rng))
    terms, loadings = zip(radial, *others, strict=True)
    covariance = Covariance(list(terms), beliefs.bias, contrasts)
    return Prior(covariance, list(loadings), beliefs.noise, beliefs.noise_spread)


def _radial(beliefs: Beliefs, coordinates: Coordinates) -> tuple[Term, Loadings]:
    """A coordinate's log weight sums an overall term, its kind's, its column's and its own."""
    ramps, groups, kinds = coordinates
    n, n_gammas = len(groups), len(beliefs.amplitudes)
    levels = (
        (0 * groups, _OVERALL_SPREAD),
        (kinds, _KIND_SPREAD),
        (groups, beliefs.column_spread),
        (np.arange(n), np.where(kinds == MEMBER, 0.0, beliefs.own_spread)),  # a block is one weight
    )
    # The amplitudes come first, and share no level with the weights.
    weights = [
        (np.pad(own, (n_gammas, 0)), np.pad(spread + 0.0 * own, (n_gammas, 0)))
        for own, spread in levels
    ]
    amplitudes = (
        np.pad(np.arange(n_gammas), (0, n)),
        np.repeat([beliefs.amplitude_spread, 0], [n_gammas, n]),
    )
    ramps = ramps.scaled(np.full(n, beliefs.variance**0.5))
    term = Radial(ramps, np.array(beliefs.amplitudes), _GAMMAS[:n_gammas])
    return term, Loadings.of(amplitudes, *weights)


def _beside_radial(
    beliefs: Beliefs,
    X: Matrix,
    targets: Floats,
    rows: Indices,
    chances: Floats,
    layout: FeatureLayout,
) -> tuple[Beliefs, list[tuple[Term, Loadings]]]:
    """The linear term and the effects, where the labels show a need, and what they leave.

    X may have contrasts after the features of `layout`. Those are never categories.
    """
    some = dense_columns(X[rows], slice(None))
    is_number = ((some > some.min(axis=0)) & (some < some.max(axis=0))).any(axis=0)
    order = np.argsort(-chances, kind="stable")
    features = np.sort(order[is_number[order]][:_MOST_LINES])
    terms, is_amount = list[tuple[Term, Loadings]](), beliefs.are_of_amounts
    values, unit = dense_columns(X, features), 1.0 if is_amount else _LOG_ODDS_UNIT
    if features.size and (
        line := find_line(values, features, chances[features], targets, rows, is_amount)
    ):
        each, targets = np.arange(len(line.term.features)), line.errors
        loadings = Loadings.of((0 * each, _LINEAR_SPREAD), (each, _SLOPE_SPREAD))
        terms.append((line.with_prior(unit if is_amount else unit / line.ridge.noise), loadings))
        if is_amount:
            left = float(np.clip(_NONLINEAR_ROOM * line.unexplained, 1e-3, 1))
            amplitudes = tuple(left * amplitude for amplitude in beliefs.amplitudes)
            beliefs = beliefs._replace(amplitudes=amplitudes, noise=left * beliefs.noise)
    loose = np.flatnonzero(layout.blocks < 0)
    features, variances = find_effects(X, np.intersect1d(features, loose), targets)
    if len(features):
        loadings = Loadings.of((np.arange(len(features)), _EFFECT_SPREAD))
        terms.append((Effects(Categories.of(X, features), unit * variances), loadings))
    if flags := find_flag_effects(some[:, : len(layout.columns)], layout.columns, targets[rows]):
        columns = np.unique(layout.columns[flags.features], return_inverse=True)[1]
        terms.append((flags.times(unit), Loadings.of((columns, _EFFECT_SPREAD))))
    return beliefs, terms
