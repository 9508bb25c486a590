"""How many rows are held out, and how many nodes each level has."""

import numpy as np

FOLDS = 5
GRAPH_ROWS = 6000  # of a class; for more, the graph costs more than its nodes gain on a sample

_ONE_LEVEL_ROWS = 1500  # so few are cross-validated whole in a fraction of a second
# About one block of the solver, so that a trial takes milliseconds.
_COARSEST_NODES, _COARSEST_NODES_A_CLASS = 1000, 30
# 8,000 rows put the standard error of a score of 0.95 near 0.002.
_VALIDATION_ROWS, _VALIDATION_ROWS_A_CLASS, _AMPLE_ROWS_A_CLASS = 8000, 50, 1000
_LONE_SHARE = 0.2  # of the rows, that are alone in their class
_LEAST_GROWTH = 2.5  # from one level to the next; a smaller step gains less than validation shows


def validation_sizes(class_sizes: list[int], n_rows: int) -> list[int]:
    """The rows that each class holds out: a fifth, at least one of two, and at most a limit."""
    # The smallest class sets the error of a score, so that more rows of the others buy little.
    most = min(_VALIDATION_ROWS // len(class_sizes), max(_AMPLE_ROWS_A_CLASS, min(class_sizes)))
    most = max(most, _VALIDATION_ROWS_A_CLASS)
    if class_sizes.count(1) > _LONE_SHARE * n_rows:
        most = 0  # tuning would favour the few classes that can spare a row
    return [min(max(n // FOLDS, n > 1), most) for n in class_sizes]


def coarsest_size(n_rows: int, n_classes: int) -> int:
    """The most nodes that a class has on the coarsest level."""
    if n_rows <= _ONE_LEVEL_ROWS:
        return _ONE_LEVEL_ROWS
    return max(_COARSEST_NODES // n_classes, _COARSEST_NODES_A_CLASS)


def level_depths(class_sizes: list[list[int]]) -> list[list[int]]:
    """For each level from coarse to fine, each class's depth, given its size at every depth.

    The largest class sets the levels' sizes, and the others come as near to them as they can.
    """
    sizes = max(class_sizes, key=lambda sizes: sizes[0])
    levels, last = [[0] * len(class_sizes)], sizes[0]
    for size in sizes[1:]:
        if _LEAST_GROWTH * size <= last or size == sizes[-1]:
            levels.append(
                [int(np.abs(np.log(np.array(own) / size)).argmin()) for own in class_sizes]
            )
            last = size
    return levels[::-1]
