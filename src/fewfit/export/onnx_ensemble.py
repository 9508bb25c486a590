"""The probabilities or amounts of a Gaussian process and any other members, as ONNX nodes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewfit.ensemble.cells import Cells
from fewfit.ensemble.centres import BORDER, LEAST_SHARE, MOST_SHARERS, Centres
from fewfit.ensemble.networks import Networks
from fewfit.ensemble.trees import LEAF, Trees
from fewfit.export.onnx_gp import category_numbers, coordinates, latent, widened
from fewfit.export.onnx_graph import DOUBLE, FEATURES, Graph, check_size
from fewfit.export.portable import Portable
from fewfit.gp.amounts import Warp
from fewfit.models.repeats import FARTHEST, TOLERANCE


def probabilities(graph: Graph, model: Portable) -> str:
    """What the estimator's `predict_proba` gives."""
    x = _scaled(graph, model)
    f = _blend(graph, x, model.estimator, latent(graph, x, model.estimator.posterior_))
    if len(model.labels) == 2:  # the one output is the second class's log odds
        f = graph("Mul", f, [0.0, 1.0])
    return _recalled(graph, x, model, graph("Softmax", f, axis=1))


def amounts(graph: Graph, model: Portable) -> str:
    """What the estimator's `predict` gives."""
    estimator, x = model.estimator, _scaled(graph, model)
    warp = estimator.warp_

    def standard(rows: str) -> str:
        t = graph("Add", latent(graph, rows, estimator.posterior_), float(estimator.shift_))
        return _unbent(graph, t, warp)

    u = standard(x)
    if getattr(estimator, "members_", None):
        within = standard(inside := graph.clip(x, estimator.extent_.lows, estimator.extent_.highs))
        u = graph("Add", _blend(graph, inside, estimator, within), graph("Sub", u, within))
        if warp.bend:
            ends = warp.standard.latent(np.array([-np.inf, np.inf]))
            u = graph.clip(u, *warp.standard.amounts(ends))
    amount = graph("Add", graph("Mul", u, float(warp.scale)), float(warp.offset))
    amount = graph.clip(amount, *map(float, estimator.bounds_))
    return graph("Gather", _recalled(graph, x, model, amount), 0, axis=1)


def _recalled(graph: Graph, x: str, model: Portable, answers: str) -> str:
    if not (repeats := model.repeats):
        return answers
    known = repeats.answers.toarray()[:, getattr(model.estimator, "classes_", [0])]
    beyond = graph("Log", graph("Max", graph("Div", graph("Abs", x), FARTHEST), 1.0))
    near = graph("Add", graph.clip(x, -FARTHEST, FARTHEST), graph("Mul", graph("Sign", x), beyond))
    keys = graph("MatMul", near, repeats.axes)
    distances = graph.squared_distances(keys, repeats.keys)
    is_repeat = graph("Less", graph("ReduceMin", distances, axes=[1]), TOLERANCE**2)
    recalled = graph("Gather", known, graph("ArgMin", distances, axis=1, keepdims=0))
    move = graph(
        "Mul", graph("Sub", recalled, answers), graph("Where", is_repeat, repeats.trust, 0.0)
    )
    return graph("Add", answers, move)


def _scaled(graph: Graph, model: Portable) -> str:
    return graph("Div", graph("Sub", FEATURES, model.offset), model.scale)


def _unbent(graph: Graph, t: str, warp: Warp) -> str:
    t = graph.clip(t, float(warp.low), float(warp.high))
    bend = float(warp.bend)
    return graph("Div", graph("Sub", graph("Exp", graph("Mul", t, bend)), 1.0), bend) if bend else t


def _blend(graph: Graph, x: str, estimator: Any, own: str) -> str:
    if not (members := getattr(estimator, "members_", None)):
        return own
    x = widened(graph, x, estimator.posterior_.prior.contrasts)
    answers = [own, *(_ANSWERS[type(member)](graph, x, member) for member in members)]
    pairs = zip(answers, estimator.weights_.tolist(), strict=True)
    return graph("Sum", *(graph("Mul", *pair) for pair in pairs))


def _trees(graph: Graph, x: str, trees: Trees) -> str:
    """Each row walks all trees at once. A leaf leads to itself."""
    if trees.categories is not None:
        means = graph("Gather", trees.means, category_numbers(graph, x, trees.categories))
        x = graph("Concat", x, graph("Flatten", means), axis=1)
    is_leaf = trees.features == LEAF
    features, thresholds, lefts = (
        graph("Identity", np.where(is_leaf, at_a_leaf, own))
        for at_a_leaf, own in (
            (0, trees.features),
            (np.inf, trees.numbers),
            (np.arange(len(is_leaf)), trees.lefts),
        )
    )
    shape = graph("Concat", graph("Shape", x, end=1), [len(trees.roots)], axis=0)
    nodes, splits = graph("Expand", trees.roots, shape), trees.roots
    while len(splits := splits[~is_leaf[splits]]):
        values = graph("GatherElements", x, graph("Gather", features, nodes), axis=1)
        goes_right = graph("Greater", values, graph("Gather", thresholds, nodes))
        nodes = graph("Add", graph("Gather", lefts, nodes), graph("Where", goes_right, 1, 0))
        splits = np.r_[trees.lefts[splits], trees.lefts[splits] + 1]
    membership = np.eye(trees.means.shape[1])[trees.outputs]
    return graph("MatMul", graph("Gather", trees.numbers, nodes), membership)


def _cells(graph: Graph, x: str, cells: Cells) -> str:
    """A row at a time, since each needs the rows of its own cells."""
    check_size(
        cells.rows.shape[0] * len(cells.ramps.origin) // 2 + 2 * cells.coefficients.size,
        "pass effort='fast'",
    )
    z = coordinates(graph, x, cells.ramps)
    rows = graph.single(cells.ramps.transform(cells.rows))
    starts, ends = (graph("Identity", own) for own in (np.r_[0, cells.ends], cells.ends))
    members, coefficients = (graph("Identity", own) for own in (cells.members, cells.coefficients))

    def answer(row: str, cell: str) -> str:
        start, end = graph("Gather", starts, cell), graph("Gather", ends, cell)
        own = graph("Cast", graph("Gather", rows, graph("Slice", members, start, end)), to=DOUBLE)
        apart = graph("ReduceL2", graph("Sub", own, row), axes=[1], keepdims=0)
        kernel = graph("Exp", graph("Neg", apart))
        return graph("MatMul", kernel, graph("Slice", coefficients, start, end))

    terms = []
    for cell, share in _shares(graph, z, cells.centres):
        mean = graph("Gather", cells.means, graph("Squeeze", cell, [1]))
        terms.append(graph("Mul", graph("Add", graph.for_each_row(answer, z, cell), mean), share))
    values = graph("Sum", *terms)
    if not (least := float(cells.least_probability)):
        return values
    values = graph.clip(values, 0.0, 1.0)
    logs = graph("Log", graph("Add", values, least))
    return (
        logs
        if cells.means.shape[1] > 1
        else graph("Sub", logs, graph("Log", graph("Sub", 1 + least, values)))
    )


def _shares(graph: Graph, z: str, centres: Centres) -> list[tuple[str, str]]:
    """Columns of each row's nearest cells, and of their shares in it."""
    n_cells, cells, squared = len(centres.points), [], []
    left = graph.squared_distances(graph("MatMul", z, centres.axes), centres.points.astype(float))
    for _ in range(min(n_cells, MOST_SHARERS + 1)):
        cells.append(graph("ArgMin", left, axis=1))
        squared.append(graph("Max", graph("ReduceMin", left, axes=[1]), 0.0))
        left = graph("Where", graph("Equal", cells[-1], np.arange(n_cells)), np.inf, left)
    edge = graph("Min", graph("Mul", squared[0], 1 + BORDER), *squared[MOST_SHARERS:])
    weights = [graph("Max", graph("Sub", edge, own), 0.0) for own in squared[:MOST_SHARERS]]
    weights[0] = graph("Add", weights[0], LEAST_SHARE)
    total = graph("Sum", *weights)
    return [(cell, graph("Div", own, total)) for cell, own in zip(cells, weights, strict=False)]


def _networks(graph: Graph, x: str, networks: Networks) -> str:
    values = coordinates(graph, x, networks.ramps)
    for layer, (matrix, bias) in enumerate(zip(networks.matrices, networks.biases, strict=True)):
        values = graph("Max", values, 0.0) if layer else values
        values = graph("Add", graph("MatMul", values, matrix), bias)
    return graph("Div", graph.sum(values, 0), float(len(networks.matrices[0])))


_ANSWERS: dict[type, Callable[..., str]] = {Trees: _trees, Cells: _cells, Networks: _networks}
