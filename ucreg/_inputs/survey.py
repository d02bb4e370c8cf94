"""Read the rows' clusters and survey weights."""

from typing import Any

import numpy as np
import pandas as pd

from .._checks.messages import few
from .._typing import Array
from ..exceptions import InputError
from .columns import as_amounts, as_series, column_of, require_labels
from .mistakes.disguises import warn_of_lookalikes


def per_row(
    value: Any, data: pd.DataFrame, argument: str, pairs: Any
) -> pd.Series | None:
    """Read a column name, a Series matched by label, or an array in row order."""
    if value is None:
        return None
    if isinstance(value, str):
        if value in data.index.names and value not in data.columns:
            return pd.Series(data.index.get_level_values(value))
        return column_of(data, value, f"{argument}: data")
    series = as_series(value, argument)
    of_pairs = isinstance(pairs, pd.DataFrame) and len(series) != len(data)
    if of_pairs and len(series) == len(pairs) and series.index.equals(pairs.index):
        raise InputError(
            f"{argument} has a value for each of the {len(pairs):,} pairs, but needs "
            f"one for each of the {len(data):,} rows of data. Pairs cannot be "
            "clustered or weighted by rater."
        )
    if isinstance(value, pd.Series | pd.DataFrame) and not series.index.equals(
        data.index
    ):
        absent = data.index[~data.index.isin(series.index)]
        repeated = series.index[series.index.duplicated()]
        if len(absent) or len(repeated):
            raise InputError(
                f"{argument} is matched to data by index, so it needs each row's "
                "label once; check "
                f"{few([*absent[:6], *repeated[:6]])}. "
                f"To match by position, pass {argument}.to_numpy()."
            )
        series = series.reindex(data.index)
    if len(series) != len(data):
        raise InputError(
            f"{argument} has {len(series):,} values for {len(data):,} rows of data."
        )
    return series


def read_weights(weights: pd.Series | None, n_rows: int) -> Array:
    if weights is None:
        return np.ones(n_rows)
    return as_amounts(weights, "weights", missing_ok=True)


def read_groups(groups: pd.Series) -> Array:
    require_labels(groups, "groups")
    codes, labels = pd.factorize(groups)
    warn_of_lookalikes("groups", pd.Series(labels))
    if len(labels) < 2:
        raise InputError(
            f"groups has only one cluster, {few(labels)}; cluster inference needs many."
        )
    return codes.astype(np.int64)
