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
    if _is_foreign(value):
        try:
            return value.to_pandas()
        except ImportError:  # polars converts by way of pyarrow, which it may lack.
            if hasattr(value, "schema"):
                return pd.DataFrame({c.name: _polars_column(c) for c in value})
            return _polars_column(value)
    if isinstance(value, pd.Series) and _is_dictionary(value.dtype):
        return _categories(value)
    if isinstance(value, pd.DataFrame) and any(map(_is_dictionary, value.dtypes)):
        value = value.copy(deep=False)
        for j, dtype in enumerate(value.dtypes):
            if _is_dictionary(dtype):
                value.isetitem(j, _categories(value.iloc[:, j]).array)
    return value


def _polars_column(column: Any) -> pd.Series:
    series = pd.Series(column.to_numpy(), name=column.name)
    kind = type(column.dtype).__name__
    if kind == "Enum":
        return series.astype(pd.CategoricalDtype(list(column.dtype.categories), True))
    return series.astype("category") if kind == "Categorical" else series


def _is_dictionary(dtype: Any) -> bool:
    return hasattr(getattr(dtype, "pyarrow_dtype", None), "index_type")


def _categories(column: pd.Series) -> pd.Series:
    coded = column.array.__arrow_array__()
    try:
        values = coded.to_pandas().array
    except (ValueError, NotImplementedError):  # A null or a repeat among the labels.
        labels = pd.Series([v for c in coded.chunks for v in c.dictionary.to_pylist()])
        values = pd.Categorical(
            coded.to_pylist(), labels.dropna().unique(), coded.type.ordered
        )
    return pd.Series(values, column.index, name=column.name)
