"""Convert the options that have a value for each row of data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from .._checks.messages import few
from .._data.own import Bounds
from .._typing import Array
from ..exceptions import InputError
from .bounds import read_bounds
from .columns import (
    as_amounts,
    as_floats,
    as_series,
    each_or_all,
    kind_of,
    named_table,
    per_row,
    require,
    require_labels,
)
from .comparisons.pairs import find_rows
from .mistakes.codes import check_codes
from .mistakes.disguises import check_spellings
from .offsets import read_offsets
from .settings import Settings


def read_labels(value: Any, data: pd.DataFrame, argument: str) -> pd.Series:
    """Read a column that sorts the rows. Its name is the one for messages."""
    if _lists_columns(value, len(data), argument) and len(value):
        raise InputError(
            f"{argument} takes one column; got {value!r:.60}. For the combinations of "
            "several, make a column of them, as with data.groupby(columns).ngroup()."
        )
    column = per_row(value, data, argument)
    require_labels(column, argument)
    name = value if isinstance(value, str) else column.name
    return column.rename(name if isinstance(name, str) else argument)


def _lists_columns(value: Any, n_rows: int, argument: str) -> bool:
    """Tell a list of columns, or of their names, from a list of the rows' labels."""
    return (
        isinstance(value, list | tuple | pd.Index)
        and (len(value) != n_rows or argument == "replicate_weights")
        and all(isinstance(part, str) or is_list_like(part) for part in value)
    )


def _several(value: Any, data: pd.DataFrame, argument: str) -> list[pd.Series]:
    """Read one column, a table of them, or a list of columns or of their names."""
    if value is None:
        return []
    if isinstance(value, np.ndarray) and value.ndim == 2:
        value = list(value.T)
    elif (table := named_table(value, argument)) is not None:
        by_label = isinstance(value, pd.DataFrame)
        value = [column if by_label else column.array for _, column in table.items()]
    elif not _lists_columns(value, len(data), argument):
        value = [value]
    if not len(value) and argument != "absorb":
        raise InputError(f"{argument} must have a column; it has none.")
    return [read_labels(part, data, argument) for part in value]


def read_cells(value: Any, data: pd.DataFrame, argument: str) -> pd.Series | None:
    """Number the combinations of some columns' labels; NaN where any is missing."""
    columns = _several(value, data, argument)
    if len(columns) < 2:
        return columns[0] if columns else None
    for column in columns:
        check_spellings(column.name, column.dropna())
    codes = np.column_stack([pd.factorize(column)[0] for column in columns])
    cells = pd.DataFrame(codes).groupby(list(range(len(columns))), sort=False).ngroup()
    cells = cells.where((codes >= 0).all(axis=1))
    return cells.set_axis(data.index).rename(argument)


def _read_replicates(value: Any, data: pd.DataFrame) -> pd.DataFrame:
    """Keep the columns' own names, or else number them."""
    argument = "replicate_weights"
    columns, table = _several(value, data, argument), named_table(value, argument)
    names = [k if c.name == argument else c.name for k, c in enumerate(columns)]
    values = np.array([as_floats(column, argument) for column in columns])
    return pd.DataFrame(values.T, data.index, names if table is None else table.columns)


def _for_some_rows(value: Any, data: pd.DataFrame, argument: str) -> Array | None:
    """Read values for some of the rows, by label, with NaN for the rest."""
    if value is None:
        return None
    by_label = isinstance(value, dict | pd.Series | pd.DataFrame)
    value = pd.Series(value, dtype=object) if isinstance(value, dict) else value
    series = as_series(value, argument) if by_label else per_row(value, data, argument)
    given = as_floats(series, argument)
    require(~np.isinf(given), series, argument, "finite numbers, or NaN for none")
    if not by_label:
        return given
    labels = series.index.to_flat_index()[~np.isnan(given)]
    if labels.has_duplicates:
        twice = labels[labels.duplicated()].unique()
        raise InputError(f"{argument} has more than one value for {few(twice)}.")
    values = np.full(len(data), np.nan)
    values[find_rows(labels, data.index, argument)] = given[~np.isnan(given)]
    return values


@dataclass(frozen=True)
class RowOptions:
    """Each has an entry for every row of data, and is None if it was not given."""

    weights: Array
    #: 1, 0 or NaN.
    subset: Array
    offsets: dict[str, Array]
    clusters: list[pd.Series]
    strata: pd.Series | None
    fpc: Array | None
    replicates: pd.DataFrame | None
    target_by: pd.Series | None
    absorbed: list[pd.Series]
    known: Array | None
    known_weights: Array | None
    bounds: Bounds | None

    @classmethod
    def read(cls, settings: Settings, data: pd.DataFrame) -> "RowOptions":
        weights, subset = np.ones(len(data)), np.ones(len(data))
        fpc = replicates = target_by = None
        if settings.weights is not None:
            column = per_row(settings.weights, data, "weights")
            weights = as_amounts(column, "weights", missing_ok=True)
            check_codes("weights", weights)
        if settings.subset is not None:
            column = per_row(settings.subset, data, "subset")
            subset = as_floats(column, "subset")
            right = np.isin(subset, (0, 1)) | np.isnan(subset)
            require(right, column, "subset", "True or False for every row")
        if settings.fpc is not None:
            column = each_or_all(settings.fpc, data, "fpc")
            if kind_of(column) == "bool":
                raise InputError(
                    "fpc takes each row's sampling fraction, or its population's count "
                    "of first-stage units, and not True or False."
                )
            fpc = as_amounts(column, "fpc")
        if settings.replicate_weights is not None:
            replicates = _read_replicates(settings.replicate_weights, data)
        if settings.target_by is not None:
            target_by = read_labels(settings.target_by, data, "target_by")
        return cls(
            weights,
            subset,
            read_offsets(settings.offsets, data, subset == 1),
            _several(settings.groups, data, "groups"),
            read_cells(settings.strata, data, "strata"),
            fpc,
            replicates,
            target_by,
            _several(settings.absorb, data, "absorb"),
            _for_some_rows(settings.known, data, "known"),
            _for_some_rows(settings.known_weights, data, "known_weights"),
            None if settings.bounds is None else read_bounds(settings.bounds, data),
        )

    @property
    def missing(self) -> dict[str, Array]:
        """Mark, for each option that a regressed row needs, the rows that lack it."""
        needed: dict[str, Any] = {"target_by": self.target_by, **self.offsets}
        needed |= {"weights": self.weights, "subset": self.subset}
        masks = {f"{k}=": pd.isna(v) for k, v in needed.items() if v is not None}
        for name, columns in {
            "groups=": self.clusters,
            "absorb=": self.absorbed,
        }.items():
            masks[name] = np.any([column.isna() for column in columns], axis=0)
        return {name: np.asarray(mask) for name, mask in masks.items() if mask.any()}
