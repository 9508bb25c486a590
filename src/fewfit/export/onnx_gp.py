"""A Gaussian process's latent mean, term by term, as ONNX nodes. `x` names scaled features."""

from collections.abc import Callable

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.export.onnx_graph import Graph, check_size
from fewfit.gp.contrasts import Contrasts
from fewfit.gp.effects import UNSEEN, Categories, Effects
from fewfit.gp.linear import Linear
from fewfit.gp.posterior import Posterior
from fewfit.gp.radial import Radial
from fewfit.gp.ramps import Ramps


def latent(graph: Graph, x: str, posterior: Posterior) -> str:
    """Rows × outputs."""
    parts = zip(posterior.prior.terms, posterior.centres, posterior.coefficients, strict=True)
    wide = widened(graph, x, posterior.prior.contrasts)
    terms = [_PRODUCTS[type(term)](graph, wide, term, *arrays) for term, *arrays in parts]
    if posterior.base is not None:
        terms.append(latent(graph, x, posterior.base))
    return graph("Sum", *terms, posterior.intercepts)


def widened(graph: Graph, x: str, contrasts: Contrasts | None) -> str:
    if contrasts is None:
        return x
    own, others = (graph("Gather", x, at, axis=1) for at in contrasts[:2])
    return graph("Concat", x, graph("Sub", own, graph("Mul", others, contrasts.slopes)), axis=1)


def coordinates(graph: Graph, x: str, ramps: Ramps) -> str:
    rises = graph(
        "Sub",
        graph.clip(graph("Gather", x, ramps.features, axis=1), ramps.lows, ramps.highs),
        ramps.lows,
    )
    # The projection is sparse, so each coordinate is a difference of running sums of its entries.
    projection = ramps.projection
    entries = graph("Gather", rises, np.r_[0, projection.indices], axis=1)
    running = graph("CumSum", graph("Mul", entries, np.r_[0.0, projection.data]), 1)
    ends, starts = (
        graph("Gather", running, at, axis=1)
        for at in (projection.indptr[1:], projection.indptr[:-1])
    )
    return graph("Sub", graph("Sub", ends, starts), ramps.origin)


def category_numbers(graph: Graph, x: str, categories: Categories) -> str:
    """A binary search among the midpoints of each feature's values."""
    features, values, ends, tolerances = categories
    cells, starts = graph("Gather", x, features, axis=1), np.r_[0, ends[:-1]]
    midpoints = graph("Identity", (values + np.roll(values, 1)) / 2)
    found = graph("Identity", starts)
    for power in reversed(range(int((ends - starts).max()).bit_length())):
        tried = graph("Min", graph("Add", found, 1 << power), ends - 1)
        found = graph(
            "Where", graph("Greater", cells, graph("Gather", midpoints, tried)), tried, found
        )
    misses = graph("Abs", graph("Sub", cells, graph("Gather", values, found)))
    return graph("Where", graph("Greater", misses, tolerances), UNSEEN, found)


def _radial(graph: Graph, x: str, term: Radial, centres: Floats, coefficients: Floats) -> str:
    each = term.amplitudes[:, None, None] * coefficients
    check_size(centres.size + each.size, "train on fewer columns")
    z = coordinates(graph, x, term.ramps)
    distances = graph.squared_distances(z, centres.astype(np.float64))
    summands = [
        graph("MatMul", graph("Exp", graph("Mul", distances, -gamma)), own)
        for gamma, own in zip(term.gammas, each, strict=True)
    ]
    return graph("Sum", *summands)


def _linear(graph: Graph, x: str, term: Linear, _centres: Floats, coefficients: Floats) -> str:
    values = graph.clip(graph("Gather", x, term.features, axis=1), term.lows, term.highs)
    return graph("MatMul", graph("Sub", values, term.centre), term.projection @ coefficients)


def _effects(graph: Graph, x: str, term: Effects, _centres: Floats, coefficients: Floats) -> str:
    numbers = category_numbers(graph, x, term.categories)
    return graph.sum(graph("Gather", term.table(coefficients), numbers), 1)


_PRODUCTS: dict[type, Callable[..., str]] = {Radial: _radial, Linear: _linear, Effects: _effects}
