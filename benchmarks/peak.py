"""How near the kernel loop, and a whole fit, come to the rate of NumPy's float32 matrix product."""

from functools import cache

import numpy as np

from benchmarks.common import header, row, run_tables
from benchmarks.replay import best_time
from benchmarks.solver import TWO_CLASSES, warm_up
from fewfit import SVC
from fewfit.compute.kernels import RBF, Kernel, times_vector
from fewfit.compute.rows import RowFormat
from fewfit.compute.threads import workers

SIDE = 4096
# Zeros are skipped, which would flatter the other problems.
DENSE = "letter", "usps", "eeg-eye-state", "protein"


@cache
def peak():
    """Multiply-adds a second, on all cores."""
    square = np.ones((SIDE, SIDE), np.float32)
    return SIDE**3 / best_time(np.matmul, square, square.copy())


def product_seconds(X):
    """Of Σⱼ K(x, xⱼ) for every row x."""
    rows, kernel = RowFormat.of(X).rows(X, np.float32), Kernel(RBF, 1 / X.shape[1])
    with workers(-1) as pool:
        return best_time(times_vector, kernel, rows, np.arange(len(X)), rows, np.ones(len(X)), pool)


def kernel_loop(_options):
    """The RBF kernel among 20,000 Gaussian rows, counting only the dot products"""
    header("features", "billions of values a second", "share of the peak")
    for d in 8, 16, 74, 256:
        X = np.random.default_rng(0).normal(size=(20_000, d))
        values = len(X) ** 2 / product_seconds(X)
        row(d, f"{values / 1e9:.2f}", f"{values * d / peak():.0%}")
    print(f"\nThe peak is {peak() / 1e9:.0f} billion multiply-adds a second.")


def whole_fit(options):
    """A fit, counting only one dot product for each row and support vector"""
    header("problem", "support vectors", "share of the peak")
    for problem in (each for each in TWO_CLASSES if each.file in DENSE):
        X, y, _ = problem.data(options.data)
        model = SVC(C=problem.C, gamma=problem.gamma_d / X.shape[1])
        seconds, n_vectors = best_time(model.fit, X, y), len(model.support_)
        row(problem.file, f"{n_vectors:,}", f"{X.size * n_vectors / seconds / peak():.0%}")


if __name__ == "__main__":
    run_tables(__doc__, [kernel_loop, whole_fit], warm_up)
