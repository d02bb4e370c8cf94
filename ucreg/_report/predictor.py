"""Predict from features alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._checks import options
from .._estimands.response import MeanModel, Response
from .._inputs.assemble import Inputs
from .._inputs.design.base import spread
from .._typing import Array
from ..exceptions import InputError
from .record import Record

#: In sd of e: the step over which the curve's slope is measured, and the most that the
#: target's own noise adds where that curve is flat.
_SLOPE_STEP, _WIDEST = 0.25, 1.0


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

    def _mean_columns(self, exog: Any, matrix: Array) -> tuple[MeanModel, Array]:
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
        if record.index is not None and exog is None:
            assert self._index_columns is not None
            matrix = np.hstack(
                [matrix, spread(self._index_columns, ~np.isnan(matrix[:, 0]))]
            )
        elif record.index is not None:
            matrix = np.hstack([matrix, record.index.columns(exog)])
        if mean.curves is not None:
            matrix = np.hstack([matrix, mean.curves(matrix[:, mean.curves.columns])])
        return mean, matrix

    def _conditional_mean(self, exog: Any, matrix: Array) -> Array:
        mean, columns = self._mean_columns(exog, matrix)
        values = mean.curve(columns @ mean.coef + mean.offset)
        return values if mean.shift is None else values + matrix @ mean.shift

    def with_errors(
        self, exog: Any, own: Inputs | None, which: str | None
    ) -> tuple[Array, Array, Response, pd.Index]:
        """Give a linear predictor, its errors, its link and the rows' index."""
        options.choice("which", which, (None, "linear", "mean"))
        record, (matrix, labels) = self._record, self.rows(exog, own)
        se = record.uncertainty.standard_errors(matrix)
        if which != "mean" or record.account.family != "gaussian":
            return (
                matrix @ record.params,
                se,
                Response() if which == "linear" else record.response,
                labels,
            )
        mean, columns = self._mean_columns(exog, matrix)
        if mean.spread is None or mean.noise is None:
            raise InputError(
                "Intervals for which='mean' cannot be combined with known= or with "
                "groups' levels, and files of the first release do not record them. "
                "Use predict."
            )
        index = columns @ mean.coef + mean.offset
        se = np.linalg.norm(
            columns @ mean.spread[:, :-1].T + mean.spread[:, -1], axis=1
        )
        # Noise in the target's units goes back through the curve's own slope.
        centre, of_mean, of_scale = mean.noise
        outside = np.sqrt(of_mean + of_scale * (mean.curve(index) - centre) ** 2)
        slope = (
            mean.curve.standard_error(index, np.full(len(index), _SLOPE_STEP))
            / _SLOPE_STEP
        )
        outside = np.minimum(outside / np.maximum(slope, 1e-300), _WIDEST)
        return index, np.hypot(se, outside), mean.curve, labels
