"""Choose the rows that an average is taken over, and their weights."""

from typing import Any

import numpy as np
import pandas as pd

from .._checks.messages import counted
from .._inputs.checked import Inputs
from .._inputs.columns import as_amounts, as_frame, is_table
from .._inputs.survey import per_row
from .._typing import Array
from ..exceptions import DroppedDataWarning, InputError, _warn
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
        weights = row_weights(agg_weights, table, labels, "agg_weights", complete)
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
        _warn(
            f"The average leaves out {counted((~complete).sum(), 'row')} with missing "
            "values.",
            DroppedDataWarning,
        )
    return np.asarray(weights / weights.sum())


def frame_of(table: Any, labels: pd.Index) -> pd.DataFrame:
    """Give the rows' named columns, which an array lacks."""
    return as_frame(table, "exog") if is_table(table) else pd.DataFrame(index=labels)


def row_weights(
    given: Any, table: Any, labels: pd.Index, argument: str, used: Array
) -> Array:
    """Read a column's name, a Series, an array or one number. Unused rows get zero."""
    if isinstance(given, int | float):
        given = np.full(len(labels), given)
    frame = frame_of(table, labels)
    column = per_row(given, frame, argument, None)
    assert column is not None
    weights = np.zeros(len(labels))
    weights[used] = as_amounts(column[used], argument)
    return weights
