"""A guide of classes, corrected by kernel ridge regression on its errors at the true labels.

It serves where the Gaussian process's own fit does not: with too few labels to learn a covariance
from, and on pixels or embeddings, where least squares is the quicker and the more accurate.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.gp import GPClassifier, linalg
from fewfit.gp.coordinates import FeatureLayout, first_coordinates
from fewfit.gp.covariance import Covariance
from fewfit.gp.radial import Radial
from fewfit.guiding.guidance import Guidance
from fewfit.guiding.guide import posterior_on

FEWEST_LABELS = 20  # from which a covariance or a ridge can be learned

_MOST_LABELS = 3_000  # the cost is cubic, and guesses add little to so many
_RIDGES = np.array([1, 0.3, 0.1, 0.03])  # times the prior variance
_FACTOR_SPREAD, _BIAS = 0.3, 0.1
_LEAST_NOISE = 0.1  # of a label: labels of one class leave no error, and yet prove nothing
_MEASURED_ROWS = 1_024
_LEAST_GAIN = 0.01  # of the squared error that the labels alone leave
_PRESUMED_LABELS = 5  # that bear out `trust`, beside the true ones, for the probabilities


def corrected(
    guidance: Guidance, X: Matrix, y: Indices, pool: Matrix, is_needed: bool
) -> GPClassifier | None:
    """The classifier of the labelled rows X. Unless it `is_needed`, None if guesses add nothing."""
    mean = guidance.shown.mean(axis=0)
    shares = guidance.guessed.mean(axis=0) + 1 / len(guidance.guessed)  # which no label moves
    identity, factor = np.eye(len(shares)), guidance.trust * guidance.stretch
    rows = np.flatnonzero(guidance.weights)
    if len(rows) > _MOST_LABELS and not is_needed:
        return None
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_LABELS]
    truth, values, weights = identity[y[rows]], guidance.values[rows] - mean, guidance.weights[rows]
    left_out, posterior = truth, None
    with linalg.serial_blas():
        if len(rows):
            covariance, roots = _round_covariance(pool), np.sqrt(weights)[:, None]
            points = covariance.points(X[rows])
            K = covariance.matrix(points, points) * (roots * roots.T).astype(np.float32)
            factor, alpha, errors, gain = _ridge(
                K, roots * (truth - shares), roots * values, factor, guidance.stretch
            )
            if gain < _LEAST_GAIN and not is_needed:
                return None
            left_out = truth - errors / roots
            posterior = posterior_on(covariance, points, roots * alpha, 0.0)
        base = guidance.function.mapped(factor * identity, shares - factor * mean)
        posterior = base if posterior is None else replace(posterior, base=base)
        presumed = guidance.trust * guidance.guessed + (1 - guidance.trust) * shares
        truth = truth + shares / max(len(rows), 1)  # one more label, so that none is ever certain
        sharpness, shifts = _calibrated(
            np.vstack([left_out, shares + factor * (guidance.shown - mean)]),
            np.vstack([truth * weights[:, None], presumed * _PRESUMED_LABELS / len(presumed)]),
            np.log(shares),
        )
    outputs = identity if len(shares) > 2 else np.array([[-1.0], [1.0]])
    model = GPClassifier()
    model.posterior_ = posterior.mapped(sharpness * outputs, shifts @ outputs)
    model.classes_, model.n_features_in_ = np.arange(len(shares)), X.shape[1]
    return model


def _round_covariance(pool: Matrix) -> Covariance:
    """An RBF on all features as they are, with γ = 1 / their total variance."""
    width, some = pool.shape[1], pool[:: 1 + pool.shape[0] // _MEASURED_ROWS]
    layout = FeatureLayout(None, np.arange(width), np.zeros(width, np.int64))
    ramps = first_coordinates(some, layout, np.ones(width), {}, np.random.default_rng(0)).ramps
    return Covariance([Radial(ramps, np.ones(1), np.ones(1))], _BIAS)


def _ridge(
    K: Floats, targets: Floats, values: Floats, presumed: float, unit: float
) -> tuple[float, Floats, Floats, float]:
    """For targets = factor · values + K·α + noise: the factor, α, the errors of rows that are left
    out, and the share of such errors that the values save."""
    variances, axes = np.linalg.eigh(K)
    both, found = axes.T @ np.hstack([targets, values]).astype(np.float32), []
    for ridge in _RIDGES[: None if len(K) >= FEWEST_LABELS else 1]:
        inverses = 1 / (variances.clip(0) + np.float32(ridge))
        solved = (axes @ (both * inverses[:, None])).astype(np.float64)
        plain, guided = np.hsplit(solved / (np.square(axes) @ inverses)[:, None], 2)
        # The factor under which the errors are least, drawn towards the one that was presumed.
        noise = max(np.mean(np.square(plain - presumed * guided)), _LEAST_NOISE / plain.shape[1])
        doubt = noise / (_FACTOR_SPREAD * unit) ** 2
        factor = (np.vdot(plain, guided) + doubt * presumed) / (np.vdot(guided, guided) + doubt)
        factor = max(float(factor), 0.0)
        alpha = np.subtract(*np.hsplit(solved * np.repeat([1, factor], plain.shape[1]), 2))
        found.append((factor, alpha, plain - factor * guided, np.vdot(plain, plain)))
    factor, alpha, errors, _ = min(found, key=lambda each: np.vdot(each[2], each[2]))
    return factor, alpha, errors, 1 - np.vdot(errors, errors) / min(each[3] for each in found)


def _calibrated(scores: Floats, counts: Floats, logs: Floats) -> tuple[float, Floats]:
    """The s and c · `logs` under which softmax(s · scores + c · logs) explains the counts best."""
    totals = counts.sum(axis=1, keepdims=True)

    def loss(both: Floats) -> tuple[float, Floats]:
        logs_of_chances = special.log_softmax(both[0] * scores + both[1] * logs, axis=1)
        slopes = totals * np.exp(logs_of_chances) - counts
        gradient = [np.vdot(slopes, scores), slopes.sum(axis=0) @ logs + both[1]]
        return both[1] ** 2 / 2 - np.vdot(counts, logs_of_chances), np.array(gradient)

    start, bounds = [np.log(len(logs)) + 1, 0.0], [(0.01, 50), (-2, 2)]
    sharpness, share = optimize.minimize(loss, start, jac=True, bounds=bounds).x
    return float(sharpness), share * logs
