"""A Gaussian process's latent mean, probabilities and amounts as ONNX nodes."""

import numpy as np

from fewfit.export.onnx_graph import FEATURES, Graph, check_size
from fewfit.export.portable import Portable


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
    check_size(posterior.centres.size + posterior.coefficients.size, "train on fewer columns")
    distances = graph.squared_distances(_ramps(graph, model), posterior.centres.astype(np.float64))
    terms = [
        graph("MatMul", graph("Exp", graph("Mul", distances, -gamma)), coefficients)
        for gamma, coefficients in zip(posterior.gammas, posterior.coefficients, strict=True)
    ]
    return graph("Sum", *terms, posterior.intercepts)


def _ramps(graph: Graph, model: Portable) -> str:
    """The rows in the kernel's space."""
    ramps = model.estimator.ramps_
    x = graph("Div", graph("Sub", FEATURES, model.offset), model.scale)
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
