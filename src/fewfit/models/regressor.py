"""`AutoRegressor`: from a messy table to amounts."""

from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from fewfit.common.arrays import Floats, Matrix
from fewfit.common.checks import check_count
from fewfit.common.messages import InputError, notify
from fewfit.datasets import Dataset, LabelledData, TrainingSet
from fewfit.gp.wild import UNBOUNDED
from fewfit.models import inspection
from fewfit.models.base import AutoModel
from fewfit.models.methods import Fitted

_NAMED_ROWS = 5


class AutoRegressor(RegressorMixin, AutoModel):
    """A model of amounts, which reads a table as it is and says how sure it is.

    X, the parameters and the attributes are as in `AutoClassifier`, but `method` is "auto" or
    "gp". None or NaN in y marks a row with no amount.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        text: str | Sequence[str] = (),
        ignore: str | Sequence[str] = (),
        keep: str | Sequence[str] = (),
        types: Mapping[str, str] | None = None,
        embedding: str | Path | None = None,
        guesses: Any = None,
        effort: str = "auto",
        time_limit: float | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.text = text
        self.ignore = ignore
        self.keep = keep
        self.types = types
        self.embedding = embedding
        self.guesses = guesses
        self.effort = effort
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Each row's amount, and with `return_std` its standard deviation, noise included."""
        scaled = self._scaled(X)
        if not return_std:
            return self._recalled(scaled, self.estimator_.predict(scaled))
        amounts, deviations = self._with_intervals().predict(scaled, return_std=True)
        return self._recalled(scaled, amounts), deviations

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """The low and the high end of a range that holds each row's amount with chance `level`."""
        if not (isinstance(level, Real) and 0 < float(level) < 1):
            raise InputError(f"level must be above 0 and below 1, got {level!r}.")
        scaled = self._scaled(X)
        low, high = self._with_intervals().predict_interval(scaled, level)
        if self.repeats_ is None:
            return low, high
        amounts = self._recalled(scaled, self.estimator_.predict(scaled))
        return np.minimum(low, amounts), np.maximum(high, amounts)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows that have an amount."""
        target, weights = self._truth(X, y, sample_weight)
        rows = target.rows
        return float(r2_score(target.y[rows], self.predict(X)[rows], sample_weight=weights))

    def top(self, X: Any, n: int) -> pd.Series:
        """The `n` highest predictions, by their rows' positions in X."""
        check_count("n", n)
        return pd.Series(self.predict(X), name="prediction").nlargest(n).rename_axis("row")

    def _adopt(self, data: LabelledData, training: TrainingSet, fitted: Fitted) -> None:
        super()._adopt(data, training, fitted)
        if (bounds := fitted.estimator.tame_) == UNBOUNDED:
            return
        if isinstance(data, Dataset):
            y = data.target.y
            rows = np.flatnonzero(data.target.is_labelled & (y != y.clip(*bounds)))
            named = ", ".join(f"{y[row]:.10g} in row {row}" for row in rows[:_NAMED_ROWS])
            named += f" and {len(rows) - _NAMED_ROWS:,} more" * (len(rows) > _NAMED_ROWS)
        else:
            named = "those beyond " + " and ".join(f"{b:.6g}" for b in bounds if b not in UNBOUNDED)
        notify(
            f"Left out of training, as they lie far from all other values of {data.target.name!r} "
            f"and no column says why: {named}. Correct them, or add a column that explains them."
        )

    def _recalled(self, scaled: Matrix, amounts: Floats) -> Floats:
        return self.repeats_.recalled(scaled, amounts[:, None])[:, 0] if self.repeats_ else amounts

    def _with_intervals(self) -> Any:
        if not self.has_intervals:
            raise InputError("This model gives no intervals; train one with `fewfit fit`.")
        return self.estimator_

    def _inspected(self) -> inspection.Inspected:
        return inspection.Inspected(
            self.transform_, self._reference(), lambda X: self.estimator_.predict(X)[:, None]
        )
