"""A Gaussian process's latent mean, probabilities and amounts as ONNX nodes."""

from collections.abc import Callable

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.export.onnx_graph import FEATURES, Graph, check_size
from fewfit.export.portable import Portable
from fewfit.gp.radial import Radial
from fewfit.gp.ramps import Ramps


def probabilities(graph: Graph, model: Portable) -> str:
    """What `GPClassifier.predict_proba` gives."""
    f = _latent(graph, model)
    if len(model.labels) == 2:  # the one output is the second class's log odds
        f = graph("Mul", f, [0.0, 1.0])
    return graph("Softmax", f, axis=1)


def amounts(graph: Graph, model: Portable) -> str:
    """What `GPRegressor.predict` gives."""
    warp = model.estimator.warp_
    t = graph(
        "Add", graph("Gather", _latent(graph, model), 0, axis=1), float(model.estimator.shift_)
    )
    t = graph("Clip", t, float(warp.low), float(warp.high))
    if bend := float(warp.bend):
        t = graph("Div", graph("Sub", graph("Exp", graph("Mul", t, bend)), 1.0), bend)
    return graph("Add", graph("Mul", t, float(warp.scale)), float(warp.offset))


def _latent(graph: Graph, model: Portable) -> str:
    """The posterior mean: rows × outputs."""
    posterior = model.estimator.posterior_
    x = graph("Div", graph("Sub", FEATURES, model.offset), model.scale)
    parts = zip(posterior.prior.terms, posterior.centres, posterior.coefficients, strict=True)
    terms = [_PRODUCTS[type(term)](graph, x, term, *arrays) for term, *arrays in parts]
    return graph("Sum", *terms, posterior.intercepts)


def _radial(graph: Graph, x: str, term: Radial, centres: Floats, coefficients: Floats) -> str:
    each = term.amplitudes[:, None, None] * coefficients
    check_size(centres.size + each.size, "train on fewer columns")
    distances = graph.squared_distances(_ramps(graph, x, term.ramps), centres.astype(np.float64))
    summands = [
        graph("MatMul", graph("Exp", graph("Mul", distances, -gamma)), own)
        for gamma, own in zip(term.gammas, each, strict=True)
    ]
    return graph("Sum", *summands)


def _ramps(graph: Graph, x: str, ramps: Ramps) -> str:
    """The coordinates of the scaled features x."""
    read = graph("Gather", x, ramps.features, axis=1)
    rises = graph("Sub", graph("Min", graph("Max", read, ramps.lows), ramps.highs), ramps.lows)
    # The projection is sparse, so each coordinate is a difference of running sums of its entries.
    projection = ramps.projection
    entries = graph("Gather", rises, np.r_[0, projection.indices], axis=1)
    running = graph("CumSum", graph("Mul", entries, np.r_[0.0, projection.data]), 1)
    ends, starts = (
        graph("Gather", running, at, axis=1)
        for at in (projection.indptr[1:], projection.indptr[:-1])
    )
    return graph("Sub", graph("Sub", ends, starts), ramps.origin)


_PRODUCTS: dict[type, Callable[..., str]] = {Radial: _radial}
