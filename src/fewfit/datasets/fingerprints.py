"""Remembers which rows a model was trained on, without keeping the rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

_KEPT = 10_000
_BLOCK_CELLS = 1 << 18


@dataclass(eq=False)
class Fingerprints:
    """The smallest hashes of the training rows, which are a fair sample of them all."""

    hashes: Any
    ceiling: int  # every training row that hashes to at most this is in `hashes`
    repeated: float  # the share of training rows that have a twin among them

    @classmethod
    def of(cls, X: Any) -> "Fingerprints":
        return cls._of_counts(*np.unique(row_hashes(X), return_counts=True))

    @classmethod
    def of_parts(cls, parts: Iterable[tuple[Any, Any]]) -> "Fingerprints":
        """From each part's `smallest_hashes`. The share of twins is that of this sample."""
        hashes: Any = np.empty(0, np.uint64)
        counts: Any = np.empty(0)
        for own, own_counts in parts:
            hashes, places = np.unique(np.concatenate([hashes, own]), return_inverse=True)
            counts = np.bincount(places, np.concatenate([counts, own_counts]))
            hashes, counts = hashes[: _KEPT + 1], counts[: _KEPT + 1]
        return cls._of_counts(hashes, counts)

    @classmethod
    def _of_counts(cls, hashes: Any, counts: Any) -> "Fingerprints":
        ceiling = int(hashes[_KEPT - 1]) if len(hashes) > _KEPT else 2**64 - 1
        return cls(
            hashes[:_KEPT].copy(), ceiling, float(counts[counts > 1].sum() / max(counts.sum(), 1))
        )

    def overlap(self, hashes: Any) -> float:
        """The share of rows that are training rows, or 0 if duplicates in the data explain it.

        A fresh row equals some training row about as often as a training row equals another.
        """
        sample = hashes[hashes <= np.uint64(self.ceiling)]
        if not (len(sample) and len(self.hashes)):
            return 0.0
        share = float(np.isin(sample, self.hashes).mean())
        noise = math.sqrt(
            self.repeated * (1 - self.repeated) * (1 / len(sample) + 2 / len(self.hashes))
        )
        return share if share == 1 or share > 1.1 * self.repeated + 4 * noise else 0.0


def smallest_hashes(X: Any) -> tuple[Any, Any]:
    """As many distinct hashes as fingerprints could need, and how many rows have each."""
    hashes, counts = np.unique(row_hashes(X), return_counts=True)
    return hashes[: _KEPT + 1].copy(), counts[: _KEPT + 1].astype(np.int32)


def row_hashes(X: Any) -> Any:
    """64 bits a row: the sum of its float32 bit patterns, each times its column's odd weight."""
    weights = _mixed(np.arange(1, X.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    if sparse.issparse(X):
        sums = np.zeros(len(X.data) + 1, np.uint64)
        np.cumsum(_bits(X.data) * weights[X.indices], out=sums[1:])
        return _mixed(np.diff(sums[X.indptr]))
    step = max(1, _BLOCK_CELLS // X.shape[1])
    blocks = [
        np.einsum("ij,j", _bits(X[at : at + step]), weights) for at in range(0, len(X) or 1, step)
    ]
    return _mixed(np.concatenate(blocks))


def _bits(values: Any) -> Any:
    return np.asarray(values, np.float32).view(np.uint32)


def _mixed(values: Any) -> Any:
    """The finaliser of SplitMix64."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
