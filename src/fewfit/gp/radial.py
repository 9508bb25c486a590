"""The radial term of the covariance: a sum of RBF kernels on weighted ramps."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Matrix
from fewfit.compute.jit import compiled
from fewfit.compute.kernels import RBF, Kernel, times_matrix, times_vector
from fewfit.compute.rows import RowFormat
from fewfit.compute.simd import exp2_negative, lanes, load, splat, store
from fewfit.compute.threads import ThreadPool
from fewfit.gp import linalg
from fewfit.gp.covariance import Backward
from fewfit.gp.ramps import Ramps

# Shares of the term's variance. They bound the coefficients, so that float32 can sum them.
_JITTERS = (5e-5, 1e-3, 3e-2, 1.0)


class Radial(NamedTuple):
    """k(z, z′) = Σ amplitude · exp(-γ‖z - z′‖²), with one summand for each γ.

    Its factors are the amplitudes', and then those of each coordinate's squared differences (ARD).
    Its functions are spanned by the centres: exactly if every training row is one, and otherwise
    as inducing points.
    """

    ramps: Ramps
    amplitudes: Floats
    gammas: Floats

    def coordinates(self, X: Matrix) -> Floats:
        return self.ramps.transform(X)

    def matrix(self, A: Floats, B: Floats) -> Floats:
        K, *others = self._summands(A, B, self.amplitudes)
        for other in others:
            K += other
        return K

    def diagonal(self, Z: Floats) -> Floats:
        return np.full(len(Z), self.amplitudes.sum())

    def differentiated(self, Z: Floats, factors: Floats) -> tuple[Floats, Backward]:
        gains, weights = np.split(factors, [len(self.gammas)])
        Z = Z * np.sqrt(weights).astype(Z.dtype)
        summands = self._summands(Z, Z, self.amplitudes * gains)

        def backward(sensitivity: Floats) -> Floats:
            ones, by_gains = np.ones(len(Z), Z.dtype), []
            for summand, gamma in zip(summands, self.gammas.tolist(), strict=True):
                summand *= sensitivity
                by_gains.append((summand @ ones).sum(dtype=np.float64) / 2)
                summand *= gamma
            M = sum(summands[1:], summands[0])
            # ∂K/∂log wₖ = -Σ γ·summand·(zᵢₖ - zⱼₖ)², and the square expands into two products.
            return np.append(by_gains, np.einsum("ik,ik->k", Z, M @ Z - (M @ ones)[:, None] * Z))

        return sum(summands[1:], summands[0].copy()), backward

    def scaled(self, factors: Floats) -> "Radial":
        gains, weights = np.split(factors, [len(self.gammas)])
        return Radial(self.ramps.scaled(np.sqrt(weights)), self.amplitudes * gains, self.gammas)

    def times(self, factor: float) -> "Radial":
        return self._replace(amplitudes=self.amplitudes * factor)

    def design(self, Z: Floats, centres: Floats) -> Floats:
        return self.matrix(Z, centres)

    def whitening(self, centres: Floats) -> Floats:
        """L⁻¹, where L Lᵀ is the centres' matrix. Where rounding outweighs the jitter, that grows.

        Each whitened feature is what its centre adds to those before it, so the first few carry
        most of the variance.
        """
        K = self.matrix(centres, centres)
        for jitter in _JITTERS:
            with suppress(np.linalg.LinAlgError):
                jittered = linalg.add_to_diagonal(K.copy(), jitter * self.amplitudes.sum())
                return linalg.inverse_factor(jittered)
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")

    def product(self, centres: Floats, coefficients: Floats) -> Callable[..., Floats]:
        """Each γ may have coefficients of its own, along a first axis."""
        layout, summands = RowFormat.of(centres), []
        each = self.amplitudes[:, None, None] * coefficients
        for gamma, own in zip(self.gammas.tolist(), each, strict=True):
            if len(used := np.flatnonzero(own.any(axis=1))):
                sources = layout.rows(centres, np.float32, used)
                weights = own[used, 0] if own.shape[1] == 1 else sparse.csr_array(own[used])
                summands.append((Kernel(RBF, gamma), sources, weights))

        def values(Z: Floats, threads: ThreadPool) -> Floats:
            rows, positions = layout.rows(Z, np.float32), np.arange(len(Z))
            f = np.zeros((len(Z), each.shape[2]))
            for function, sources, weights in summands:
                times = times_vector if weights.ndim == 1 else times_matrix
                f += times(function, rows, positions, sources, weights, threads).reshape(f.shape)
            return f

        return values

    def _summands(self, A: Floats, B: Floats, amplitudes: Floats) -> list[Floats]:
        closeness = linalg.negative_squared_distances(A, B)
        summands: list[Floats] = []
        for amplitude, gamma in zip(amplitudes.tolist(), self.gammas.tolist(), strict=True):
            is_last = len(summands) == len(self.gammas) - 1
            summands.append(closeness if is_last else np.empty_like(closeness))
            exponential(closeness.reshape(-1), gamma, amplitude, summands[-1].reshape(-1))
        return summands


@compiled
def exponential(values: Floats, gamma: float, amplitude: float, out: Floats) -> None:
    """out = amplitude · exp(γ · min(values, 0)), for flat arrays, at five times NumPy's speed."""
    whole = len(values) - len(values) % lanes(values, 4)
    for at in range(0, whole, lanes(values, 4)):
        some = load(values, at, 4)
        powers = exp2_negative(some * splat(gamma / math.log(2), some))
        store(out, at, powers * splat(amplitude, some))
    for at in range(whole, len(values)):
        out[at] = amplitude * math.exp(gamma * min(values[at], 0.0))
