"""Choose the rows that an average is taken over, and their weights."""

from typing import Any

import numpy as np
import pandas as pd

from .._checks.messages import counted
from .._checks.notes import dropped
from .._inputs.checked import Inputs
from .._inputs.columns import as_amounts, each_or_all, named_table
from .._typing import Array
from ..exceptions import InputError
from .record import Record


def require_smooth_link(record: Record, what: str) -> None:
    if record.response.table is not None:
        raise InputError(
            f"{what} cannot be combined with link='logistic', whose predictions go "
            "through the target's quantiles, so that the coefficients' covariance is "
            "only part of their error. Use link='marginal' or method='latent'."
        )


def weights_of(
    record: Record,
    own: Inputs | None,
    exog: Any,
    linear: Array,
    labels: pd.Index,
    agg_weights: Any,
) -> Array:
    """Give each row's part in an average: zero if it is incomplete, and one in all."""
    complete = ~np.isnan(linear)
    if agg_weights is not None:
        table = own.data if exog is None and own is not None else exog
        weights = row_weights(
            agg_weights, frame_of(table, labels), "agg_weights", complete
        )
    elif exog is None and own is not None:
        weights = np.zeros(len(linear))
        weights[own.rows.ranked] = own.equation.subset_weights
    elif record.account.weighted:
        raise InputError(
            "The fit has survey weights, so an average over other rows needs theirs. "
            "Give agg_weights= a column's name or an array, or 1 for equal weights."
        )
    else:
        weights = complete.astype(float)
    if not weights.any():
        raise InputError("There is no complete row, with some weight, to average over.")
    if exog is not None and not complete.all():
        dropped(
            [f"{counted((~complete).sum(), 'row')} (missing values) from the average"]
        )
    return np.asarray(weights / weights.sum())


def frame_of(table: Any, labels: pd.Index) -> pd.DataFrame:
    """Give the rows' named columns, which an array lacks."""
    frame = named_table(table, "exog")
    return pd.DataFrame(index=labels) if frame is None else frame


def row_weights(given: Any, rows: pd.DataFrame, argument: str, used: Array) -> Array:
    """Read a column's name, a Series, an array or one number. Unused rows get zero."""
    weights = np.zeros(len(rows))
    weights[used] = as_amounts(each_or_all(given, rows, argument)[used], argument)
    return weights
