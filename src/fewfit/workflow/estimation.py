"""How many rows are of each class, or the mean amount, from few labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, stats
from sklearn.base import clone

from fewfit.active.inputs import first_copies
from fewfit.common.arrays import Floats, Indices
from fewfit.common.checks import draw_seed
from fewfit.common.messages import InputError, collecting_notices, notify, parameter
from fewfit.common.progress import report
from fewfit.compute.partitions import refuse_lazy
from fewfit.datasets import Dataset, Task, dataset_of
from fewfit.datasets.dataset import PART_ROWS
from fewfit.datasets.kinds import holds_amounts
from fewfit.features import ColumnChoices, table_of
from fewfit.models import MODELS, AutoClassifier, AutoModel
from fewfit.scores.totals import FEWEST_RANDOM, estimate_totals
from fewfit.tables import Batch, Table

Mask = NDArray[np.bool_]

_FOLDS = 3
_FALSE_ALARM = 1e-3  # the chance that a random sample is taken for none
_TESTED_FEATURES = 300
_MANY_COPIES = 0.05  # of the rows


class TooFewRandomError(InputError):
    """Its message says why, and the caller adds how to draw more."""


def estimate(
    X: Any, y: Any, random: Any = None, *, guesses: Any = None, model: AutoModel | None = None
) -> pd.DataFrame:
    """How many rows of X are of each class, or their mean amount, with a 95% interval.

    Every label trains a model, and the random ones correct it. So the interval holds however poor
    the model is, and is narrower the better it is.

    Parameters
    ----------
    X, y : as for `AutoClassifier.fit`
        All rows, with None or NaN in y for those that have no label.
    random : a truth value for each row, or positions
        The labels that are a random sample. By default all are.
    guesses : as for `AutoClassifier`
        Good ones narrow the interval, and bad ones do no harm.
    model : AutoClassifier or AutoRegressor
        The one to copy for each fold, where the task, columns or the seed need saying.

    Returns
    -------
    DataFrame
        `estimate`, `low` and `high`: in rows, indexed by class, or for amounts in one line, "mean".
    """
    refuse_lazy(X, "estimate")
    table = table_of(X)
    if model is None:
        model = model_for_estimate("regression" if _are_amounts(y, table) else "classification")
    elif not isinstance(model, AutoModel):
        raise InputError(f"The model must be an AutoClassifier or an AutoRegressor, got {model!r}.")
    data = dataset_of(table, y, model.task, guesses=model.guesses if guesses is None else guesses)
    assert isinstance(data, Dataset)
    data = data.encoded(model.choices)
    is_random = data.target.is_labelled if random is None else _as_mask(random, len(table))
    if random is None and (doubt := _unlike_chance(data, is_random)):
        notify(
            f"The labels were taken for a random sample, but {doubt}. If they are none, the "
            f"interval does not hold: mark those that are with {parameter('random')}."
        )
    try:
        return estimated(model, data, is_random)
    except TooFewRandomError as error:
        cure = "label the rows of ActiveLearner(X, 'random').query(100), and mark them with"
        raise InputError(f"{error}; {cure} {parameter('random')}.") from None


def model_for_estimate(task: Task, seed: int = 0, **settings: Any) -> AutoModel:
    return MODELS[task](effort="fast", random_state=seed, **settings)


def estimated(
    model: AutoModel, data: Dataset, is_random: Mask, is_earlier: Mask | None = None
) -> pd.DataFrame:
    """The result of `estimate` for encoded data. `is_earlier` marks labels older than the draw."""
    if len(data.target.classes) > 1:
        data = data.for_training(getattr(model, "positive", None))
    target, rows, n_rows, copies = data.target, data.target.rows, len(data.table), _copies(data)
    outputs = np.zeros((n_rows, len(target.classes) or 1), np.float32 if target.classes else float)
    if len(np.unique(copies[rows[is_random[rows]]])) < np.count_nonzero(is_random[rows]):
        copies = np.arange(n_rows)  # this draw did not pass over copies
    if (n_settled := np.count_nonzero(np.isin(copies, copies[rows]))) < n_rows:
        _check_sample(data, is_random)
        _fill_with_unseen(outputs, model, data, is_random)
        _blend_with_guesses(outputs, data)
    if n_settled - len(rows) > _MANY_COPIES * n_rows:
        notify(
            f"{n_settled - len(rows):,} rows equal a labelled row in every column that is used, "
            "and count with its label. If they may differ, add the columns that tell them apart."
        )
    earlier = False if is_earlier is None else is_earlier[rows]
    totals = estimate_totals(outputs, target.y[rows], rows, is_random[rows], copies, earlier)
    if not target.classes:
        return pd.DataFrame(totals._asdict(), ["mean"]) / n_rows
    frame = pd.DataFrame(totals._asdict(), pd.Index(target.classes_, name=target.name))
    return frame.astype({"low": np.int64, "high": np.int64})


def random_rows(data: Dataset, batches: Sequence[Batch]) -> Mask:
    """The rows that label files mark as drawn at random.

    Where those are too few, labels of unknown origin join them, unless they look like no such draw.
    """
    is_marked, is_labelled = np.zeros(len(data.table), bool), data.target.is_labelled
    copies, is_picked = _copies(data), data.is_picked.copy()
    left = copies[~np.isin(copies, copies[is_labelled])]
    for batch in batches:
        drawn = batch.rows[np.broadcast_to(batch.at_random, len(batch.rows))]
        if _stop_short(copies[drawn[is_labelled[drawn]]], left):
            notify(
                f"The random rows of {batch.name} do not reach the end of the table, as if rows "
                "were added since, and so count as picked."
            )
            is_picked[drawn] = True
        else:
            is_marked[drawn] = True
    is_unknown = is_labelled & ~is_picked & ~is_marked
    n_marked, n_unknown = (np.count_nonzero(own) for own in (is_marked & is_labelled, is_unknown))
    if is_labelled.all() or not n_marked < FEWEST_RANDOM <= n_marked + n_unknown:
        return is_marked
    if doubt := _unlike_chance(data, is_unknown):
        raise TooFewRandomError(f"The {n_unknown:,} labels are no random sample, since {doubt}")
    notify(
        f"Nothing records how {n_unknown:,} labelled rows were chosen. They are spread like a "
        "random sample, and count as one. If they were chosen for what they are, the interval "
        "does not hold: also label a batch from `fewfit pick --strategy random`."
    )
    return is_marked | is_unknown


def _are_amounts(y: Any, table: Table) -> bool:
    """As in a file, or if any has a fraction: many zeros and a few claims are no classes."""
    if np.shape(y) != (len(table),):
        return False
    values = pd.Series(list(y)).infer_objects()
    has_fractions = values.dtype.kind == "f" and (values % 1).any()
    return has_fractions or holds_amounts(y, None, table, np.arange(len(table)))


def _as_mask(random: Any, n_rows: int) -> Mask:
    given = np.asarray(random)
    if given.shape == (n_rows,) and np.isin(given, (0, 1)).all():
        return given.astype(bool)
    are_positions = given.ndim == 1 and (given.dtype.kind in "iu" or not len(given))
    if not (are_positions and ((given >= 0) & (given < n_rows)).all()):
        raise InputError(
            f"Give {parameter('random')} True or False for each of the {n_rows:,} rows, or the "
            "positions of the random ones."
        )
    return np.isin(np.arange(n_rows), given)


def _check_sample(data: Dataset, is_random: Mask) -> None:
    target = data.target
    count, blank = (
        np.count_nonzero(is_random & (target.is_labelled == own)) for own in (True, False)
    )
    if count < FEWEST_RANDOM:
        found = f"{count} of the {data.n_labelled:,} labels {'is' if count == 1 else 'are'} such"
        if not data.n_labelled:
            found = f"no row has one in column {target.name!r}"
        found += f" ({blank:,} random rows are still blank)" * bool(blank)
        raise TooFewRandomError(
            f"An estimate needs at least {FEWEST_RANDOM} labels of random rows, and {found}"
        )
    if not target.classes and not np.ptp(target.y[target.rows]):
        raise TooFewRandomError(
            "All labels are one amount, which says nothing of how far others go"
        )
    if blank:
        notify(
            f"{blank:,} of the random rows have no label. The estimate takes them to be like the "
            f"other {count:,}; if they were passed over for a reason, label them."
        )


def _copies(data: Dataset) -> Indices:
    features = data.features(ColumnChoices())
    return first_copies(features.matrix, features.transform.feature_columns)


def _stop_short(drawn: Indices, left: Indices) -> bool:
    """Whether chance would hardly have left so many rows after the last one drawn."""
    n_after, n_rows = np.count_nonzero(left > drawn.max(initial=0)), len(drawn) + len(left)
    return bool(stats.hypergeom.pmf(0, n_rows, n_after, len(drawn)) < _FALSE_ALARM / 100)


def _unlike_chance(data: Dataset, is_drawn: Mask) -> str | None:
    """How these rows differ from those with no label by more than a random sample would."""
    features, copies = data.features(ColumnChoices()), _copies(data)
    rows = np.flatnonzero(is_drawn | ~data.target.is_labelled)
    is_drawn, n_drawn = is_drawn[rows], np.count_nonzero(is_drawn)
    if not 1 < n_drawn < len(rows) - 1:
        return None
    places = copies[rows[is_drawn]], copies[rows[~is_drawn]]
    if stats.ks_2samp(*places, method="asymp").pvalue < _FALSE_ALARM / 2:
        return "they crowd into a part of the table"
    tested = np.arange(0, width := features.matrix.shape[1], 1 + width // _TESTED_FEATURES)
    values = features.matrix[:, tested][rows]
    is_high = values > (0 if sparse.issparse(values) else values.mean(axis=0))
    n_high, hits = np.ravel(is_high.sum(axis=0)), np.ravel(is_high[is_drawn].sum(axis=0))
    draws = stats.hypergeom(len(rows), n_high, n_drawn)
    chances = 2 * np.minimum(draws.cdf(hits), draws.sf(hits - 1))
    if chances.min() * len(tested) >= _FALSE_ALARM / 2:
        return None
    transform = features.transform
    column = transform.columns_[transform.feature_columns[tested[chances.argmin()]]]
    return f"they differ from the other rows in column {column.name!r}"


def _fill_with_unseen(outputs: Floats, model: AutoModel, data: Dataset, is_random: Mask) -> None:
    """Every row, labelled or not, gets a fold, and the outputs of a model of the other folds.

    The folds owe nothing to the labels, so each one's random rows are a fair sample of it.
    """
    target, features = data.target, data.features(model.choices)
    order = np.random.default_rng(draw_seed(model.random_state)).permutation(len(outputs))
    order = order[np.lexsort((is_random[order], target.is_labelled[order]))]
    for fold in range(_FOLDS):
        report("Folds", fold, _FOLDS)
        own = np.sort(order[fold::_FOLDS])
        if not np.ptp(target.y[training := np.setdiff1d(target.rows, own)]):
            continue
        with collecting_notices():
            fitted = clone(model).fit(data.labelled_only_at(training))
        answer = fitted.predict_proba if isinstance(fitted, AutoClassifier) else fitted.predict
        for part in np.array_split(own, 1 + len(own) // PART_ROWS):
            outputs[part] = answer(features.take(part)).reshape(len(part), -1)


def _blend_with_guesses(outputs: Floats, data: Dataset) -> None:
    """A row's own guess may know what its columns do not, so outputs move to it as far as helps."""
    if not data.guesses:
        return
    target, guessed = data.target, data.guesses.read(data.target)

    def as_outputs(y: NDArray[Any]) -> Floats:
        return y[:, None] == np.arange(outputs.shape[1]) if target.classes else y[:, None]

    truth, rows = target.y[target.rows], guessed.rows
    steps, guesses = np.zeros_like(outputs), guessed.y[rows]
    guesses = guesses if target.classes else guesses.clip(truth.min(), truth.max())
    steps[rows] = as_outputs(guesses) - outputs[rows]
    tried, errors = steps[target.rows], as_outputs(truth) - outputs[target.rows]
    outputs += np.clip(np.vdot(tried, errors) / (np.vdot(tried, tried) or 1), 0, 1) * steps
