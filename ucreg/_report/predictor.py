"""Predict from features alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._checks import options
from .._estimands.response import MeanModel
from .._inputs.assemble import Inputs
from .._typing import Array
from ..exceptions import InputError
from .record import Record


class Predictor:
    """A fit's predictions. The conditional mean is worked out on first use."""

    def __init__(
        self,
        record: Record,
        mean_model: MeanModel | Callable[[], MeanModel] | None,
        index_columns: Array | None = None,
    ) -> None:
        self._record, self._mean_model = record, mean_model
        #: The index formula's columns in the rows that were fitted.
        self._index_columns = index_columns

    @property
    def mean_model(self) -> MeanModel | None:
        if callable(self._mean_model):
            self._mean_model = self._mean_model()
        return self._mean_model

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the curve, and not the rows' beliefs from which it is made."""
        return vars(self) | {"_mean_model": self.mean_model}

    def rows(self, exog: Any, own: Inputs | None) -> tuple[Array, pd.Index]:
        """Give the design matrix of new rows, or else of the fit's `own` inputs."""
        if exog is not None:
            return self._record.design.transform(exog)
        if own is None:
            raise InputError(
                "A loaded fit has no rows of its own; pass the rows to predict."
            )
        return own.own_rows()

    def predict(self, exog: Any, own: Inputs | None, which: str | None) -> pd.Series:
        options.choice("which", which, (None, "linear", "mean"))
        record, (matrix, labels) = self._record, self.rows(exog, own)
        if which == "mean" and record.account.family == "gaussian":
            return pd.Series(self._conditional_mean(exog, matrix), labels)
        linear = matrix @ record.params
        return pd.Series(
            linear if which == "linear" else record.response(linear), labels
        )

    def _conditional_mean(self, exog: Any, matrix: Array) -> Array:
        record, mean = self._record, self.mean_model
        if record.account.absorbed:
            raise InputError(
                "which='mean' cannot be combined with absorb=, whose effects are not "
                "kept. Use the default prediction, which is at the average effect."
            )
        if mean is None:
            raise InputError(
                f"which='mean' needs method='latent'; this fit is {record.method!r}."
            )
        own, extra = np.split(mean.coef, [len(record.params)])
        index = mean.offset + matrix @ own
        if record.index is not None and exog is None:
            index[~np.isnan(index)] += self._index_columns @ extra
        elif record.index is not None:
            index += record.index.columns(exog) @ extra
        return mean.curve(index) + (0 if mean.shift is None else matrix @ mean.shift)
