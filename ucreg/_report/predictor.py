"""Predict from features alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._checks import options
from .._checks.progress import steps_of
from .._equations.response import MeanModel, Response
from .._inputs.checked import Inputs
from .._inputs.design.arrays import ArrayDesign
from .._inputs.design.base import spread
from .._inputs.design.variables import require_stable
from .._inputs.offsets import offset_of, offsets_among
from .._typing import Array
from ..exceptions import InputError
from .averages import Surface, frame_of, require_smooth_link, weights_of
from .record import Record

#: In sd of e: the step over which the curve's slope is measured, and the most that the
#: target's own noise adds where that curve is flat.
_SLOPE_STEP, _WIDEST = 0.25, 1.0


class Predictions(NamedTuple):
    """A linear predictor, its errors, its link and the rows' index."""

    linear: Array
    se: Array
    response: Response
    labels: pd.Index


class Predictor:
    """A fit's predictions. The conditional mean is worked out on first use."""

    def __init__(
        self,
        record: Record,
        mean_model: MeanModel | Callable[[], MeanModel] | None,
        index_columns: Array | None = None,
        progress: bool | None = None,
    ) -> None:
        self._record, self._mean_model, self._progress = record, mean_model, progress
        #: The index formula's columns in the rows that were fitted.
        self.index_columns = index_columns
        self._offsets: dict[str, Any] = {}

    @property
    def mean_model(self) -> MeanModel | None:
        if callable(self._mean_model):
            with steps_of("conditional mean", self._progress):
                self._mean_model = self._mean_model()
        return self._mean_model

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the curve, and not the rows' beliefs from which it is made."""
        return vars(self) | {"_mean_model": self.mean_model}

    def rows(
        self, exog: Any, own: Inputs | None, transform: bool = True
    ) -> tuple[Array, pd.Index]:
        """Give the design matrix of new rows, or else of the fit's `own` inputs."""
        design = self._record.design
        if not options.flag("transform", transform) and exog is not None:
            if self._record.account.absorbed:
                raise InputError(
                    "transform=False cannot be combined with absorb=, which centres "
                    "the columns. Pass the rows' variables instead."
                )
            design = design if self._from_arrays else ArrayDesign(design.names, True)
        if exog is not None:
            require_stable(design)
            return design.transform(exog)
        if own is None:
            raise InputError(
                "A loaded fit has no rows of its own; pass the rows as exog."
            )
        return replace(own, design=design).own_rows()

    @property
    def _from_arrays(self) -> bool:
        return self._record.account.formula is None

    def given(self, offset: Any, exposure: Any) -> "Predictor":
        """Give a predictor for rows that have this offset and exposure, if not None."""
        if offset is None and exposure is None:
            return self
        other = Predictor(
            self._record, None
        )  # Only a GLM, with no such curve, has one.
        other._offsets = offsets_among(offset, exposure)
        if unused := set(other._offsets) - set(self._record.account.offsets):
            raise InputError(f"This model has no {unused.pop()}, so leave that out.")
        return other

    def linear(
        self, matrix: Array, labels: pd.Index, exog: Any, own: Inputs | None
    ) -> Array:
        """Form the linear predictor: for predictions, averages, margins and scores."""
        linear, names = matrix @ self._record.params, self._record.account.offsets
        if not names:
            return linear
        if exog is None and own is not None:
            return linear + offset_of(own.data, own.offsets | self._offsets, names)
        return linear + offset_of(frame_of(exog, labels), self._offsets, names)

    def _is_curved(self, which: str | None, exog: Any, transform: bool) -> bool:
        """Tell whether `which` asks for the latent model's conditional mean."""
        options.choice("which", which, (None, "linear", "mean"))
        family = self._record.account.family
        if which == "mean" and family == "quantile":
            raise InputError(
                "A quantile regression has no which='mean'. Leave which out for the "
                "fitted quantile, or fit UncoupledOLS."
            )
        if which != "mean" or family != "gaussian":
            return False
        as_given = not (transform or exog is None or self._from_arrays)
        if as_given and self._record.index is not None:
            raise InputError(
                "transform=False cannot be combined with which='mean' after "
                "index_formula, which needs the rows' variables."
            )
        return True

    def _link(self, which: str | None) -> Response:
        response = self._record.response
        if which != "linear":
            return response
        # Least squares with absorbed effects gives the distance from the mean.
        return Response(offset=0.0 if response.kind == "identity" else response.offset)

    def predict(
        self, exog: Any, own: Inputs | None, which: str | None, transform: bool = True
    ) -> pd.Series:
        curved = self._is_curved(which, exog, transform)
        matrix, labels = self.rows(exog, own, transform)
        if curved:
            return pd.Series(self._conditional_mean(exog, matrix), labels)
        return pd.Series(
            self._link(which)(self.linear(matrix, labels, exog, own)), labels
        )

    def average(
        self,
        exog: Any,
        own: Inputs | None,
        which: str | None,
        transform: bool,
        agg_weights: Any,
    ) -> Predictions:
        """Give the mean prediction, on the link's scale so as to stay in its range."""
        record, link = self._record, self._link(which)
        if self._is_curved(which, exog, transform):
            raise InputError(
                "average=True cannot be combined with which='mean', whose curve has "
                "intervals for one row at a time. Average predict(which='mean'), with "
                "any survey weights."
            )
        if which != "linear":
            require_smooth_link(record, "average=True")
        matrix, labels = self.rows(exog, own, transform)
        linear = self.linear(matrix, labels, exog, own)
        weights = weights_of(record, own, exog, linear, labels, agg_weights)
        used = weights > 0
        mean, gradient = Surface(
            link, record.params, matrix[used], linear[used], weights[used]
        ).level()
        centre = link.inverse(np.array([mean]))
        se = record.uncertainty.standard_errors(gradient[None])
        slope = link.standard_error(centre, np.ones(1))
        return Predictions(centre, se / slope, link, pd.RangeIndex(1))

    def _mean_columns(self, exog: Any, matrix: Array) -> tuple[MeanModel, Array]:
        record, mean = self._record, self.mean_model
        if record.account.absorbed:
            raise InputError(
                "which='mean' cannot be combined with absorb=, whose effects are not "
                "kept. Use the default prediction, which is at the average effect."
            )
        if mean is None:
            raise InputError(
                "which='mean' needs method='latent', with no instruments and no "
                "columns on the left side."
            )
        if record.index is not None and exog is None:
            assert self.index_columns is not None
            matrix = np.hstack(
                [matrix, spread(self.index_columns, ~np.isnan(matrix[:, 0]))]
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
        self, exog: Any, own: Inputs | None, which: str | None, transform: bool = True
    ) -> Predictions:
        curved = self._is_curved(which, exog, transform)
        matrix, labels = self.rows(exog, own, transform)
        se = self._record.uncertainty.standard_errors(matrix)
        if not curved:
            return Predictions(
                self.linear(matrix, labels, exog, own), se, self._link(which), labels
            )
        mean, columns = self._mean_columns(exog, matrix)
        if mean.spread is None or mean.noise is None:
            raise InputError(
                "Intervals for which='mean' cannot be combined with known=, groups' "
                "levels or a left side that is not increasing, and files of the first "
                "release do not record them. Use predict."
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
        return Predictions(index, np.hypot(se, outside), mean.curve, labels)
