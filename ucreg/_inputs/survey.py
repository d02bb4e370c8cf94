"""Read options that have a value for each row, such as clusters and weights."""

from typing import Any

import numpy as np
import pandas as pd

from .._checks.messages import few
from .._checks.notes import ambiguous
from .._typing import Array
from ..exceptions import InputError
from .columns import as_amounts, as_frame, as_series, column_of, require_labels
from .frames import is_foreign_table
from .mistakes.codes import check_codes
from .mistakes.disguises import check_spellings

#: No survey has more stages; a longer list is rows' labels, of the wrong length.
_MOST_CLUSTER_COLUMNS = 10


def per_row(
    value: Any, data: pd.DataFrame, argument: str, pairs: Any
) -> pd.Series | None:
    """Read a column name, a Series matched by label, or an array in row order.

    For `groups` and `strata`, each combination of several columns' labels is one.
    """
    if value is None:
        return None
    if isinstance(value, str):
        if value in data.index.names and value not in data.columns:
            return pd.Series(data.index.get_level_values(value))
        return column_of(data, value, f"{argument}: data")
    if argument in ("groups", "strata") and (parts := _several(value, len(data))):
        columns = [per_row(part, data, argument, pairs) for part in parts]
        return _combined(columns, argument)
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


def _several(value: Any, n_rows: int) -> list[Any]:
    """Give the columns or their names, if a value lists those and not rows' labels."""
    if isinstance(value, pd.DataFrame) and value.shape[1] > 1:
        return [column for _, column in value.items()]
    if is_foreign_table(value):
        return [column.array for _, column in as_frame(value, "groups").items()]
    listed = isinstance(value, list | tuple | pd.Index) and len(value) != n_rows
    if listed and all(isinstance(part, str | pd.Series) for part in value):
        return list(value) if len(value) <= _MOST_CLUSTER_COLUMNS else []
    return []


def _combined(columns: list[Any], argument: str) -> pd.Series:
    """Number the combinations of some columns' labels; NaN where any is missing."""
    if len(columns) == 1:
        return columns[0]
    for column in columns:
        require_labels(column, argument)
        check_spellings(column.name or argument, column.dropna())
    codes = np.column_stack([pd.factorize(column)[0] for column in columns])
    cells = pd.DataFrame(codes).groupby(list(range(len(columns))), sort=False).ngroup()
    cells = cells.where((codes >= 0).all(axis=1))
    if argument == "groups" and cells.nunique() > codes.max() + 1:
        ambiguous(
            "crossed-groups",
            "groups",
            "The columns of groups cross. A cluster for each combination of their "
            "labels is not two-way clustering, whose standard errors can be far "
            "larger. For clusters that are numbered within strata, use strata=; "
            "otherwise make one column of the clusters.",
        )
    return cells


def read_weights(weights: pd.Series | None, n_rows: int) -> Array:
    if weights is None:
        return np.ones(n_rows)
    amounts = as_amounts(weights, "weights", missing_ok=True)
    check_codes("weights", amounts)
    return amounts


def read_groups(groups: pd.Series) -> Array:
    require_labels(groups, "groups")
    codes, labels = pd.factorize(groups)
    check_spellings("groups", pd.Series(labels))
    if len(labels) < 2:
        raise InputError(
            f"groups has only one cluster, {few(labels)}; cluster inference needs many."
        )
    return codes.astype(np.int64)
