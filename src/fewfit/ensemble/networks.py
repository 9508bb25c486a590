"""Small neural networks on the ramps, one for each fold, trained by AdamW.

They learn which combinations of columns matter, where a radial kernel only weighs single ones.
"""

import time
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.common.progress import report
from fewfit.compute.jit import compiled
from fewfit.compute.panels import PANEL, from_panels
from fewfit.compute.simd import fma, load, maximum, minimum, repeat, splat, store
from fewfit.compute.threads import ThreadPool
from fewfit.ensemble.members import Candidate, Mask, Training, loss_of
from fewfit.gp.likelihoods import Likelihood
from fewfit.gp.ramps import Ramps

_WIDTH, _BATCH_ROWS, _FEWEST_BATCHES = 128, 256, 8
_FEWEST_EPOCHS, _MOST_EPOCHS, _PATIENCE = 3, 60, 6
_TESTED_ROWS = 5_000  # that choose the epoch
_RATE, _DECAY, _MOMENTUM, _MEMORY = 4e-3, 0.3, 0.9, 0.99
_EVENING = 0.4  # 0 keeps the weights that the process learned, and 0.5 makes all variances equal
_DROPPED = 0.2  # of the hidden units, in each step
_TASK_ROWS = 256  # whose activations stay in the cache


class Networks(NamedTuple):
    """The mean of several networks of ReLU layers. Each layer's arrays are networks × its shape."""

    ramps: Ramps
    matrices: list[Floats]
    biases: list[Floats]

    @property
    def title(self) -> str:
        return "neural networks"

    def predict(self, X: Floats, threads: ThreadPool) -> Floats:
        floors = [*[0.0] * (len(self.matrices) - 1), -np.inf]  # the last layer has no ReLU
        panels = self.ramps.panels_for(X)

        def span(start: int, stop: int) -> Floats:
            inputs = panels(X[start:stop])
            total = np.zeros((len(inputs), self.matrices[-1].shape[-1], PANEL))
            for network in range(len(self.matrices[0])):
                values = inputs
                for matrix, bias, floor in zip(self.matrices, self.biases, floors, strict=True):
                    own = np.ascontiguousarray(matrix[network])
                    values = _layer(values, own, bias[network].flatten(), floor)
                total += values
            return from_panels(total, stop - start) / len(self.matrices[0])

        return np.concatenate(threads.spans(span, len(X), _TASK_ROWS))

    def fits(self, n_features: int, n_outputs: int) -> bool:
        if not self.matrices or {own.dtype for own in self.matrices + self.biases} != {
            np.dtype("f4")
        }:
            return False
        n, sizes = len(self.matrices[0]), [own.shape[-1] for own in self.matrices]
        shapes = [(n, *own) for own in pairwise([len(self.ramps.origin), *sizes])]
        shapes += [(n, 1, size) for size in sizes]
        return sizes[-1] == n_outputs and shapes == [
            own.shape for own in self.matrices + self.biases
        ]


@compiled
def _layer(panels: Floats, matrix: Floats, bias: Floats, floor: float) -> Floats:
    """max(rows · matrix + bias, floor), as panels. Unlike with BLAS, no row affects another."""
    (n_inputs, n_units), like = matrix.shape, load(panels, 0, 4)
    out = np.empty((len(panels), n_units, PANEL), np.float32)
    for number in range(len(panels)):
        for first in range(0, n_units, 2):
            second = minimum(first + 1, n_units - 1)
            a, b = repeat(bias, first, like), repeat(bias, second, like)
            for at in range(n_inputs):
                values = load(panels, (number * n_inputs + at) * PANEL, 4)
                a = fma(values, repeat(matrix, at * n_units + first, like), a)
                b = fma(values, repeat(matrix, at * n_units + second, like), b)
            store(out, (number * n_units + first) * PANEL, maximum(a, splat(floor, like)))
            store(out, (number * n_units + second) * PANEL, maximum(b, splat(floor, like)))
    return out


def fit_networks(
    training: Training,
    rng: np.random.Generator,
    threads: ThreadPool,
    work: float,
) -> Candidate | None:
    """Each sees as many rows and epochs as `work` multiply-adds allow, and keeps its best epoch.

    None if the folds leave some rows untrained on, as those in order of time do.
    """
    if not training.trains_on_every_row:
        return None
    X, y, weights = training[:3]
    variances = training.ramps.transform(X[:: 1 + len(X) // 4_000]).var(axis=0)
    factors = (variances + 1e-3 * variances.mean() + 1e-30) ** -_EVENING
    ramps = training.ramps.scaled(factors / np.sqrt(np.mean(variances * factors**2) + 1e-30))
    sizes = len(factors), _WIDTH, _WIDTH, training.n_outputs
    affordable = int(work / (3 * _WIDTH * (sum(sizes) - _WIDTH)))  # rows, in all epochs
    likelihood = loss_of(training.n_classes)

    def fit(task: tuple[tuple[Mask, Mask], np.random.Generator]) -> list[Floats]:
        (is_trained, is_tested), rng = task
        rows = rng.permutation(np.flatnonzero(is_trained))[: affordable // _FEWEST_EPOCHS]
        tested = rng.permutation(np.flatnonzero(is_tested))[:_TESTED_ROWS]
        Z, shares = ramps.transform(X[rows]), weights[tested] / weights[tested].sum()
        network = _Learner(sizes, likelihood, rng)
        least, best, best_epoch = np.inf, network.copied(), 0
        n_epochs = min(affordable // len(rows), _MOST_EPOCHS)
        n_batches = min(max(_FEWEST_BATCHES, len(rows) // _BATCH_ROWS), len(rows))
        for epoch in range(n_epochs):
            threads.check()
            report("Training networks", epoch, n_epochs)
            for done, batch in enumerate(np.array_split(rng.permutation(len(rows)), n_batches)):
                rate = _RATE * min(1.0, 2 - 2 * (epoch + done / n_batches) / n_epochs)
                network.step(Z[batch], y[rows[batch]], weights[rows[batch]], rate)
            f = mean_of([network.copied()]).predict(X[tested], threads)
            if (loss := likelihood.losses(f, y[tested])[0] @ shares) < least:
                least, best, best_epoch = loss, network.copied(), epoch
            if epoch > 1.5 * best_epoch + _PATIENCE or time.monotonic() > training.deadline:
                break
            if epoch >= _PATIENCE and training.is_hopeless(least, epoch / n_epochs):
                break
        return best

    def mean_of(networks: list[list[Floats]]) -> Networks:
        arrays = [np.array(own) for own in zip(*networks, strict=True)]
        return Networks(ramps, arrays[::2], arrays[1::2])

    found = threads.map(fit, zip(training.folds, rng.spawn(len(training.folds)), strict=True))
    held_out = training.held_out([mean_of([network]) for network in found], X, threads)
    return Candidate(mean_of(found), held_out)


class _Learner:
    """One network, whose arrays are views of one vector, so that a step is a few operations."""

    def __init__(
        self, sizes: tuple[int, ...], likelihood: Likelihood, rng: np.random.Generator
    ) -> None:
        shapes = [shape for left, right in pairwise(sizes) for shape in ((left, right), (1, right))]
        ends = np.cumsum([left * right for left, right in shapes])
        self._state = np.zeros((4, ends[-1]), np.float32)  # values, slopes, and two running means
        self._arrays, self._slopes = (
            list(map(np.reshape, np.split(line, ends[:-1]), shapes)) for line in self._state[:2]
        )
        for matrix in self._arrays[:-2:2]:
            matrix[:] = rng.normal(0, len(matrix) ** -0.5, matrix.shape)
        self._likelihood, self._rng, self._n_steps = likelihood, rng, 0

    def copied(self) -> list[Floats]:
        return [array.copy() for array in self._arrays]

    def step(self, Z: Floats, y: Floats, weights: Floats, rate: float) -> None:
        matrices, biases, inputs, gates = self._arrays[::2], self._arrays[1::2], [Z], []
        for matrix, bias in zip(matrices[:-1], biases[:-1], strict=True):
            hidden = inputs[-1] @ matrix + bias
            is_open = (hidden > 0) & (self._rng.random(hidden.shape, np.float32) > _DROPPED)
            gates.append(is_open * np.float32(1 / (1 - _DROPPED)))
            inputs.append(hidden * gates[-1])
        slope = self._likelihood.losses(inputs[-1] @ matrices[-1] + biases[-1], y)[1]
        slope = (slope * weights[:, None] / len(y)).astype(np.float32)
        for layer in reversed(range(len(matrices))):
            np.matmul(inputs[layer].T, slope, out=self._slopes[2 * layer])
            self._slopes[2 * layer + 1][:] = slope.sum(axis=0)
            if layer:
                slope = slope @ matrices[layer].T * gates[layer - 1]
        values, slopes, mean, mean_square = self._state
        self._n_steps += 1
        mean += (1 - _MOMENTUM) * (slopes + 1e-12 - mean)
        mean_square += (1 - _MEMORY) * (slopes**2 + 1e-14 - mean_square)
        values *= 1 - rate * _DECAY
        values -= rate * (1 - _MEMORY**self._n_steps) ** 0.5 * mean / np.sqrt(mean_square)
