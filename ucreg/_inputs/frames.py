"""Turn other libraries' tables and columns into pandas', without importing them."""

from typing import Any

import numpy as np
import pandas as pd


def _is_foreign(value: Any) -> bool:
    library = type(value).__module__.partition(".")[0]
    return library in ("polars", "pyarrow") and hasattr(type(value), "to_pandas")


def _is_design_matrix(value: Any) -> bool:
    return isinstance(value, np.ndarray) and hasattr(value, "design_info")


def is_foreign_table(value: Any) -> bool:
    """Tell a polars frame, an Arrow table or a patsy matrix, which name columns."""
    return _is_design_matrix(value) or (_is_foreign(value) and hasattr(value, "schema"))


def in_pandas(value: Any) -> Any:
    """Give the same table or column in pandas, and anything else as it is."""
    if _is_design_matrix(value):
        return pd.DataFrame(np.asarray(value), columns=value.design_info.column_names)
    if is_foreign_table(value):
        table = value.to_pandas(date_as_object=False)
        for j, name in enumerate(table.columns):
            table.isetitem(j, _mended(table.iloc[:, j], value, name).array)
        return table
    if _is_foreign(value):
        return _mended(value.to_pandas(date_as_object=False), value)
    if isinstance(value, pd.Series) and _needs_own_dtype(value.dtype):
        return _from_arrow(value)
    if isinstance(value, pd.DataFrame) and any(map(_needs_own_dtype, value.dtypes)):
        value = value.copy(deep=False)
        for j, dtype in enumerate(value.dtypes):
            if _needs_own_dtype(dtype):
                value.isetitem(j, _from_arrow(value.iloc[:, j]).array)
    return value


def _mended(series: pd.Series, source: Any, name: Any = None) -> pd.Series:
    """Undo floats made of integers with a null, and levels in the order of the rows."""
    if not series.hasnans and series.dtype != "category":
        return series
    source = source if name is None else source[str(name)]
    kind = str(source.dtype if hasattr(source, "dtype") else source.type)
    if kind.startswith("Categorical"):
        return series.cat.reorder_categories(sorted(series.cat.categories))
    if kind.lower().startswith(("int", "uint")):
        exact = source.to_pandas(integer_object_nulls=True)
        return pd.Series(pd.array(exact.tolist()), name=series.name)
    return series


def _needs_own_dtype(dtype: Any) -> bool:
    """Tell Arrow's dictionaries and times, which do not act as pandas' own do."""
    arrow = getattr(dtype, "pyarrow_dtype", None)
    return arrow is not None and (hasattr(arrow, "index_type") or dtype.kind in "mM")


def _from_arrow(column: pd.Series) -> pd.Series:
    coded = column.array.__arrow_array__()
    try:
        values = coded.to_pandas(date_as_object=False).array
    except (ValueError, NotImplementedError):  # A null or a repeat among the labels.
        labels = pd.Series([v for c in coded.chunks for v in c.dictionary.to_pylist()])
        values = pd.Categorical(
            coded.to_pylist(), labels.dropna().unique(), coded.type.ordered
        )
    return pd.Series(values, column.index, name=column.name)
