"""Fine structure of amounts, between the centres: a short-range Gaussian process on every row.

It models what the centres left unexplained. The rows are split into compact blocks, and block
Gauss-Seidel solves one after another exactly, given the others.
"""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from fewfit.common.arrays import Floats, Indices
from fewfit.common.progress import report
from fewfit.compute.kernels import RBF, Kernel, times_vector
from fewfit.compute.rows import RowFormat
from fewfit.compute.threads import ThreadPool
from fewfit.gp import linalg
from fewfit.gp.fitting import Fit
from fewfit.gp.posterior import Posterior
from fewfit.gp.radial import Radial

_BLOCK_ROWS = 1_024
_ROWS_A_CENTRE = 2  # at least, or the centres leave nothing between them
_MOST_WORK = 3e11  # rows² × coordinates: some seconds, and tens of MB of model
_SWEEPS = 2  # a third adds a fifth of what the second does
_TRIAL_BLOCKS = 4
_LEAST_GAIN = 0.03  # of the squared error: less does not pay for a model that keeps every row
_LEAST_NOISE = 0.02  # of the amplitude: with less, the sweeps converge slowly
_AXES = 8
_REACH = 7.0  # γ · distance², beyond which a kernel value is under 0.001 and left out of the sweeps


class LocalFit(NamedTuple):
    """For each row: its coefficient, and the error that would be left if it had no label."""

    coefficients: Floats
    left_out_errors: Floats


class _Block(NamedTuple):
    rows: Indices
    whitening: Floats  # L⁻¹, where L Lᵀ = K + the noise

    def solve(self, targets: Floats) -> LocalFit:
        W = self.whitening
        alpha = W.T @ (W @ targets.astype(W.dtype))
        return LocalFit(alpha, alpha / np.einsum("ij,ij->j", W, W))


def with_fine_structure(
    fit: Fit, posterior: Posterior, noise: float
) -> tuple[Posterior, Floats, Floats] | None:
    """The posterior with all rows of the sample as centres of its shortest RBF, if that pays.

    Also returns each row's error before, and after had that row had no label.
    """
    job, Z, radial = fit.job, fit.points.arrays[0], posterior.prior.terms[0]
    assert isinstance(radial, Radial)
    if len(Z) < _ROWS_A_CENTRE * len(fit.chosen) or len(Z) * Z.size > _MOST_WORK:
        return None
    errors = job.sample.y - fit.model.latent(fit.beta)[:, 0]
    short = Radial(radial.ramps, radial.amplitudes[-1:], radial.gammas[-1:])
    if not (local := _fit(Z, errors, noise / job.sample.weights, short, job.deadline, job.threads)):
        return None
    order = np.append(fit.chosen, np.delete(np.arange(len(Z)), fit.chosen))
    padded = np.pad(posterior.coefficients[0], [(0, len(Z) - len(fit.chosen)), (0, 0)])
    each = np.array([padded, padded + local.coefficients[order, None]])
    centres, coefficients = [Z[order], *posterior.centres[1:]], [each, *posterior.coefficients[1:]]
    posterior = replace(posterior, centres=centres, coefficients=coefficients)
    return posterior, errors, local.left_out_errors


def _fit(
    Z: Floats, errors: Floats, noises: Floats, short: Radial, deadline: float, threads: ThreadPool
) -> LocalFit | None:
    """Fit `errors` with the one term of `short`. None if that gains little, or time is up."""

    def gains(rows: Indices, left: Floats) -> bool:
        after, before = np.square([left, errors[rows]]) @ (1 / noises[rows])
        return bool(after < (1 - _LEAST_GAIN) * before)

    def factorise(rows: Indices) -> _Block:
        centred = Z[rows] - Z[rows].mean(axis=0)  # so that float32 resolves short distances
        K = short.matrix(centred, centred)
        linalg.add_to_diagonal(K, noises[rows] + _LEAST_NOISE * short.amplitudes.sum())
        return _Block(rows, linalg.inverse_factor(K))

    places = _principal_components(Z)
    groups = _compact_groups(places, np.arange(len(Z)))
    tried = range(0, len(groups), -(-len(groups) // _TRIAL_BLOCKS))
    made = dict(zip(tried, threads.map(factorise, [groups[at] for at in tried]), strict=True))
    rows = np.concatenate([block.rows for block in made.values()])
    left = np.concatenate([b.solve(errors[b.rows]).left_out_errors for b in made.values()])
    if not gains(rows, left):
        return None
    blocks = threads.map(lambda at: made.get(at) or factorise(groups[at]), range(len(groups)))
    found = _sweep(Z, places, blocks, errors, short, deadline, threads)
    return found if found and gains(np.arange(len(Z)), found.left_out_errors) else None


def _sweep(
    Z: Floats,
    places: Floats,
    blocks: list[_Block],
    errors: Floats,
    short: Radial,
    deadline: float,
    threads: ThreadPool,
) -> LocalFit | None:
    """Sweep forth and back, so that each sweep needs only half of the kernel matrix."""
    everything = RowFormat.of(Z).rows(Z, np.float32)
    kernel, found = Kernel(RBF, float(short.gammas[0])), None
    behind = np.zeros(len(Z))  # what the blocks that a sweep has passed add to each row
    for sweep in range(_SWEEPS):
        ahead, behind = behind, np.zeros(len(Z))
        coefficients, left = np.empty((2, len(Z)))
        waiting = np.concatenate([block.rows for block in blocks])
        for done, block in enumerate(blocks):
            if time.monotonic() > deadline:
                return found
            report("Fitting the fine structure", sweep * len(blocks) + done, _SWEEPS * len(blocks))
            rows, waiting = block.rows, waiting[len(block.rows) :]
            alpha, left[rows] = block.solve(errors[rows] - ahead[rows] - behind[rows])
            coefficients[rows], pulls = alpha, alpha * short.amplitudes
            if len(near := waiting[_within_reach(places[waiting], places[rows], kernel.gamma)]):
                sources = everything.take(rows)
                behind[near] += times_vector(kernel, everything, near, sources, pulls, threads)
        found, blocks = LocalFit(coefficients, left), blocks[::-1]
    return found


def _principal_components(Z: Floats) -> Floats:
    """The rows along a few orthogonal axes, on which no distance is longer than it is in Z."""
    some = Z[:: len(Z) // _BLOCK_ROWS + 1]
    axes = randomized_svd(some - some.mean(axis=0), _AXES, n_iter=2, random_state=0)[2]
    return Z @ axes.T


def _compact_groups(places: Floats, rows: Indices) -> list[Indices]:
    """`rows`, halved across their widest axis until each group fits a block."""
    if len(rows) <= _BLOCK_ROWS:
        return [rows]
    along = places[rows, places[rows].var(axis=0).argmax()]
    halves = np.array_split(rows[np.argsort(along, kind="stable")], 2)
    return [group for half in halves for group in _compact_groups(places, half)]


def _within_reach(places: Floats, box: Floats, gamma: float) -> NDArray[np.bool_]:
    """Which `places` are near enough to the bounds of `box` for a kernel value that counts."""
    gaps = places - np.clip(places, box.min(axis=0), box.max(axis=0))
    return gamma * np.einsum("ij,ij->i", gaps, gaps) < _REACH
