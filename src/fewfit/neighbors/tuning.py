"""Chooses an index's settings, and whether to hash at all, from the data and never from a clock.

Two rows at distance x agree on one hash value with a known probability p(r / x), so they meet in
about Poisson(L · p^K) of L tables with keys of length K. A few probe rows supply the distances,
both to their nearest neighbours and to all rows. From these follow the recall and the work of
every setting on a grid, and the cheapest that reaches the recall wins.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.nearest import ExactIndex, task_rows
from fewfit.compute.projection import Projection
from fewfit.compute.rows import RowFormat
from fewfit.compute.threads import ThreadPool
from fewfit.neighbors.buckets import HashTables
from fewfit.neighbors.hashing import Hashing

INDEXES = ("auto", "exact", "lsh")
DEFAULT_RECALL = 0.95

_PROBES = 256
_BIN_SHIFT = 20  # a float32 without its low 20 bits is one of eight bins an octave
_WIDTHS = np.array([1.5, 2, 3, 4, 5, 6, 8])  # in median nearest-neighbour distances
_KEY_LENGTHS = np.array([1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 17, 20])
_TABLE_COUNTS = np.array([4, 8, 16, 24, 32, 48, 64, 96, 128])
_MOST_MEETINGS = 6
_SKETCH_LENGTH = 256
_WORTH_PAYING = 0.15  # of the work, for more recall than was asked

# Work, in multiply-adds of the exact search: fitted to the times of `benchmarks.neighbors`.
_PAIR_COST = 10  # a pair in the exact search, beyond its dot product
_HASH_COST = 40  # a hash value, beyond its dot product
_TABLE_COST = 900  # filing a row in a table, or looking a query up
_MEETING_COST = 85
_MEASURE_COST, _DENSE_COLUMN_COST = 500, 10
_ESTIMATE_COST, _MEASURED_AFTER_ESTIMATE = 800, 0.1
_SPARSE_COLUMN_COST = 200  # a merge of two sparse rows branches at every entry
_PROBE_COST = 150  # one distance from a probe, beyond its dot product
_SETUP_COST = 1e9
_PROJECTED_SHARE = 0.4  # a quarter for the tiles, and the rest for the added survivors


class _ProbeDistances(NamedTuple):
    """What a few random rows show of the distances in the data."""

    probes: Indices
    neighbours: Indices  # each probe's nearest row that is not a copy of it
    nearest: Floats
    distances: Floats  # the middles of bins...
    rows_at: Floats  # ...and how many rows lie that far from an average probe


class _PricedHashing(NamedTuple):
    hashing: Hashing
    cost: float  # of building the tables and answering the queries


def open_index(
    X: Matrix, index: str, n_queries: int, seed: int, threads: ThreadPool
) -> ExactIndex | HashTables:
    """The search over `X` that `index` names, or for "auto" the one that should finish first."""
    if index == "lsh":
        return tuned_tables(X, DEFAULT_RECALL, seed, threads)
    n = X.shape[0]
    # Below this, even a free search could not repay the probes.
    if index == "auto" and n_queries > 4 * _PROBES and n > 8 * _PROBES:
        pair_cost = _columns(X) + _PAIR_COST
        exact_cost = n_queries * n * pair_cost * _projected_share(X)
        if exact_cost > 4 * (_PROBES * n * (pair_cost + _PROBE_COST) + _SETUP_COST):
            probed = _probe(X, seed, threads)
            cheapest = _cheapest(X, probed, DEFAULT_RECALL, n_queries, seed)
            if cheapest.cost < exact_cost:
                return _calibrated(X, cheapest.hashing, probed, DEFAULT_RECALL, threads)
    return ExactIndex(X)


def tuned_tables(X: Matrix, recall: float, seed: int, threads: ThreadPool) -> HashTables:
    """Tables over `X` in which about `recall` of queries find their true nearest row."""
    probed = _probe(X, seed, threads)
    cheapest = _cheapest(X, probed, recall, X.shape[0], seed)
    return _calibrated(X, cheapest.hashing, probed, recall, threads)


def _columns(X: Matrix) -> float:
    """The multiply-adds in a tile's dot product with an average row."""
    sample = X[:: max(1, X.shape[0] // _PROBES)]
    return RowFormat.of(X).rows(sample, np.float32).cost


def _projected_share(X: Matrix) -> float:
    """The share of its work that is left to the exact search by projecting the rows."""
    sample = X[:: max(1, X.shape[0] // (4 * _PROBES))]
    rows = RowFormat.of(X).rows(sample, np.float32)
    return 1.0 if Projection.of(rows) is None else _PROJECTED_SHARE


def _probe(X: Matrix, seed: int, threads: ThreadPool) -> _ProbeDistances:
    n, n_bins = X.shape[0], 1 << (31 - _BIN_SHIFT)
    probes = np.sort(np.random.default_rng(seed).choice(n, min(n, _PROBES), replace=False))
    entries = ExactIndex(X[probes])

    def span(start: int, stop: int) -> tuple[Indices, Floats, Indices]:
        distances = entries.distances(X[start:stop], threads)
        bins = distances.view(np.int32) >> _BIN_SHIFT
        distances[bins == 0] = np.inf
        counts = np.bincount(bins.ravel(), minlength=n_bins)
        return start + distances.argmin(axis=1), distances.min(axis=1), counts

    step = min(2048, task_rows(n, X, _PROBES * entries.cost, threads))
    rows, nearest, counts = map(np.array, zip(*threads.spans(span, n, step), strict=True))
    best = nearest.argmin(axis=0), np.arange(len(probes))
    has_neighbour = np.isfinite(nearest[best])
    bins = np.flatnonzero(counts.any(axis=0))
    middles = ((2 * bins + 1) << (_BIN_SHIFT - 1)).astype(np.int32).view(np.float32)
    return _ProbeDistances(
        probes[has_neighbour],
        rows[best][has_neighbour],
        nearest[best][has_neighbour].astype(np.float64),
        middles.astype(np.float64),
        counts.sum(axis=0)[bins] / len(probes),
    )


def agreement(ratio: Floats) -> Floats:
    """The chance that two rows get one hash value, given the bucket width over their distance."""
    spill = np.sqrt(2 / np.pi) * -np.expm1(-(ratio**2) / 2) / ratio
    return special.erf(ratio / np.sqrt(2)) - spill


def _cheapest(
    X: Matrix, probed: _ProbeDistances, recall: float, n_queries: int, seed: int
) -> _PricedHashing:
    n = X.shape[0]
    if not len(probed.probes):  # every row is the same
        return _PricedHashing(Hashing(1.0, 1, 1, 1, 0, n, seed), np.inf)
    widths = _WIDTHS * np.median(probed.nearest)
    key_lengths, table_counts = _KEY_LENGTHS[:, None], _TABLE_COUNTS

    def meetings(distances: Floats) -> Floats:
        """The mean, by width, key length, table count and distance."""
        chance = agreement(widths[:, None] / distances)[:, None, None, :]
        return table_counts[:, None] * chance ** key_lengths[..., None]

    nearest = np.quantile(probed.nearest, np.linspace(0.005, 0.995, 40))
    recalls = _poisson_tails(meetings(nearest)).mean(axis=-1)
    everywhere = meetings(probed.distances)
    candidates = _poisson_tails(everywhere) @ probed.rows_at

    hashing = table_counts * (key_lengths * (_columns(X) + _HASH_COST) + _TABLE_COST)
    sketch_length, candidate_cost = _sketching(X)
    searching = _MEETING_COST * (everywhere @ probed.rows_at) + candidate_cost * candidates
    costs = (n + n_queries) * hashing + n_queries * searching

    # The tables aim higher than asked, which leaves room to cut the candidates to a fixed number.
    aim = min(1 - 0.6 * (1 - recall), recalls.max())
    best = np.unravel_index(np.where(recalls >= aim, costs, np.inf).argmin(), costs.shape)
    key_length, n_tables = int(_KEY_LENGTHS[best[2]]), int(_TABLE_COUNTS[best[3]])
    affordable = 1 + int(_WORTH_PAYING * costs[best] / n_queries / candidate_cost)
    sketch_length = min(sketch_length, key_length * n_tables)
    settings = float(widths[best[1]]), key_length, n_tables, affordable, sketch_length
    return _PricedHashing(Hashing(*settings, n, seed), float(costs[best]))


def _sketching(X: Matrix) -> tuple[int, float]:
    """The length of a sketch, which is 0 where rows are no dearer, and the cost of a candidate."""
    column_cost = _DENSE_COLUMN_COST if isinstance(X, np.ndarray) else _SPARSE_COLUMN_COST
    measuring = _MEASURE_COST + column_cost * X.size / X.shape[0]
    estimating = _ESTIMATE_COST + _MEASURED_AFTER_ESTIMATE * measuring
    return (_SKETCH_LENGTH, estimating) if 1.5 * estimating < measuring else (0, measuring)


def _poisson_tails(mean: Floats) -> Floats:
    """P(count ≥ t) for t = 1, 2, …, along a new first axis."""
    terms = [np.exp(-mean)]
    for count in range(1, _MOST_MEETINGS):
        terms.append(terms[-1] * mean / count)
    return 1 - np.cumsum(terms, axis=0)


def _calibrated(
    X: Matrix, hashing: Hashing, probed: _ProbeDistances, recall: float, threads: ThreadPool
) -> HashTables:
    """Tables that measure as many candidates as the probes turn out to need."""
    tables = HashTables(X, hashing, threads)
    if len(probed.probes):
        ranks = tables.ranks(X[probed.probes], probed.neighbours)
        reached = np.sort(ranks[ranks > 0])
        error = np.sqrt(recall * (1 - recall) / len(ranks))
        enough = reached[: int(np.ceil((recall + error) * len(ranks)))]
        tables.hashing = hashing._replace(
            n_candidates=int(enough.max(initial=hashing.n_candidates))
        )
    return tables
