"""A model as an ONNX graph in float64, from unscaled features to its outputs."""

import numpy as np

from fewfit.export import onnx_ensemble, onnx_svm
from fewfit.export.onnx_graph import DOUBLE, INT32, STRING, Graph
from fewfit.export.portable import Portable
from fewfit.gp import GPClassifier, GPRegressor
from fewfit.svm.voting import VotingMachine


def onnx_bytes(model: Portable) -> bytes:
    """The graph. It gives `prediction` for amounts, and else `label` and one more output.

    That is `probabilities` where the model has the population's, `votes` for any other SVM of
    classes, and `decision` for one class.
    """
    graph, estimator = Graph(len(model.offset)), model.estimator
    if isinstance(estimator, GPRegressor):
        graph.output("prediction", onnx_ensemble.amounts(graph, model), DOUBLE)
    elif isinstance(estimator, GPClassifier):
        _give_probabilities(graph, model, onnx_ensemble.probabilities(graph, model))
    elif isinstance(estimator, VotingMachine):
        _give_vote(graph, model)
    else:
        _give_value(graph, model)
    return graph.serialised()


def _give_value(graph: Graph, model: Portable) -> None:
    value = graph("Gather", onnx_svm.decisions(graph, model), 0, axis=1)
    if model.labels:
        _give_label(graph, model, graph("Where", graph("Greater", value, 0.0), 0, 1))
    graph.output("decision" if model.labels else "prediction", value, DOUBLE)


def _give_vote(graph: Graph, model: Portable) -> None:
    svm, values = model.estimator, onnx_svm.decisions(graph, model)
    winner, votes = onnx_svm.vote(graph, svm, values)
    if model.gives_probabilities:
        _give_probabilities(
            graph, model, onnx_svm.probabilities(graph, svm, values, winner), winner
        )
    else:
        _give_label(graph, model, winner)
        graph.output(
            "votes", graph("Gather", votes, model.columns, axis=1), INT32, len(model.labels)
        )


def _give_probabilities(graph: Graph, model: Portable, chances: str, winner: str = "") -> None:
    """The label is the arg-max of the weighted probabilities, or without weights the `winner`."""
    if model.decision_weights is not None:
        winner = graph("ArgMax", graph("Mul", chances, model.decision_weights), axis=1, keepdims=0)
    _give_label(graph, model, winner or graph("ArgMax", chances, axis=1, keepdims=0))
    chances = graph("Gather", chances, model.columns, axis=1)
    graph.output("probabilities", chances, DOUBLE, len(model.labels))


def _give_label(graph: Graph, model: Portable, position: str) -> None:
    graph.output("label", graph("Gather", np.array(model.labels, object), position), STRING)
