"""Convert a user's table or column to pandas, once, and read its cells."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .._checks.messages import few
from .._typing import Array
from ..exceptions import InputError

#: An error quotes so many of the cells at fault.
_QUOTED = 3


def require(right: Any, cells: pd.Series, what: str, expected: str) -> None:
    """Refuse the cells that are not `right`, and quote the first few."""
    if len(wrong := cells[~np.asarray(right)]):
        found = [
            f"{few([v]):.80} in row {few([k])}" for k, v in wrong.head(_QUOTED).items()
        ]
        more = f", and {len(wrong) - _QUOTED:,} more" if len(wrong) > _QUOTED else ""
        raise InputError(
            f"{what} must hold {expected}; found {', '.join(found)}{more}."
        )


def _has_arrow_dtype(dtype: Any) -> bool:
    """Tell Arrow's dictionaries and times, which do not act as pandas' own do."""
    arrow = getattr(dtype, "pyarrow_dtype", None)
    return arrow is not None and (hasattr(arrow, "index_type") or dtype.kind in "mM")


def _native(column: pd.Series, from_polars: bool) -> pd.Series:
    """Give categories their right order, which decides a factor's contrasts."""
    if _has_arrow_dtype(column.dtype):
        values = column.array.__arrow_array__().to_pandas(date_as_object=False).array
        return pd.Series(values, column.index, name=column.name)
    if from_polars and column.dtype == "category" and not column.cat.ordered:
        return column.cat.reorder_categories(sorted(column.cat.categories))
    return column


def in_pandas(value: Any) -> Any:
    """Convert a table or column of polars, Arrow or patsy, and leave anything else."""
    if isinstance(value, np.ndarray) and hasattr(value, "design_info"):
        return pd.DataFrame(np.asarray(value), columns=value.design_info.column_names)
    library = type(value).__module__.partition(".")[0]
    if library in ("polars", "pyarrow") and hasattr(value, "to_pandas"):
        value = value.to_pandas(date_as_object=False, integer_object_nulls=True)
    from_polars = library == "polars"
    if isinstance(value, pd.Series):
        return _native(value, from_polars)
    if isinstance(value, pd.DataFrame) and (
        from_polars or any(map(_has_arrow_dtype, value.dtypes))
    ):
        value = value.copy(deep=False)
        for j in range(value.shape[1]):
            value.isetitem(j, _native(value.iloc[:, j], from_polars).array)
    return value


def named_table(value: Any, argument: str) -> pd.DataFrame | None:
    """Convert a table, a dict of columns or of one row, or a list of such rows.

    Anything whose columns have no names gives None.
    """
    value = in_pandas(value)
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, list) and value and all(isinstance(v, dict) for v in value):
        return pd.DataFrame(value)
    if not isinstance(value, dict):
        return None
    try:
        one_row = all(np.ndim(entry) == 0 for entry in value.values())
        columns = {name: in_pandas(entry) for name, entry in value.items()}
        return pd.DataFrame([value] if one_row else columns)
    except ValueError as error:
        raise InputError(f"{argument} cannot be read as a table: {error}.") from None


def as_frame(value: Any, argument: str) -> pd.DataFrame:
    if (frame := named_table(value, argument)) is None:
        raise InputError(f"{argument} must be a DataFrame; got {type(value).__name__}.")
    return frame


def column_of(frame: pd.DataFrame, name: Any, argument: str) -> pd.Series:
    if not types.is_hashable(name) or name not in frame.columns:
        found = few(frame.columns, 12) or f"none, and the index {frame.index.name!r}"
        raise InputError(f"{argument} has no column {name!r}. It has {found:.500}.")
    column = frame[name]
    if isinstance(column, pd.DataFrame):
        raise InputError(f"{argument} has more than one column {name!r}; rename one.")
    return column


def as_series(values: Any, what: str) -> pd.Series:
    """Convert anything that holds one column."""
    if not isinstance(values, np.ndarray):
        values = in_pandas(values)
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, pd.Index):
        return pd.Series(values.to_flat_index())
    is_nested = isinstance(values, list) and all(isinstance(v, list) for v in values)
    if getattr(values, "ndim", 1) == 2 or is_nested and values:
        frame = pd.DataFrame(values)
        if frame.shape[1] != 1:
            raise InputError(f"{what} must be one column; it has {few(frame.columns)}.")
        return frame.iloc[:, 0]
    is_flat = types.is_list_like(values) and getattr(values, "ndim", 1) == 1
    if not is_flat or isinstance(values, dict | set):
        raise InputError(f"{what} must be a Series, array or list; got {values!r:.60}.")
    return pd.Series(values, dtype=None if hasattr(values, "dtype") else object)


def per_row(value: Any, data: pd.DataFrame, argument: str) -> pd.Series:
    """Read a column's name, a Series matched by label, or an array in row order."""
    if isinstance(value, str):
        if value in data.index.names and value not in data.columns:
            return pd.Series(data.index.get_level_values(value), data.index)
        return column_of(data, value, f"{argument}: data")
    series, index = as_series(value, argument), data.index
    if isinstance(value, pd.Series | pd.DataFrame) and not series.index.equals(index):
        absent = index[~index.isin(series.index)]
        repeated = series.index[series.index.duplicated()]
        if len(absent) or len(repeated):
            raise InputError(
                f"{argument} is matched to data.index, so it needs each row's label "
                f"once; check {few([*absent[:6], *repeated[:6]])}."
            )
        return series.reindex(index)
    if len(series) != len(data):
        raise InputError(
            f"{argument} has {len(series):,} values for {len(data):,} rows of data."
        )
    return series.set_axis(index)


def each_or_all(value: Any, data: pd.DataFrame, argument: str) -> pd.Series:
    """Read as `per_row` does, or one number for all the rows."""
    if not isinstance(value, str) and np.ndim(value) == 0:
        value = np.full(len(data), value)
    return per_row(value, data, argument)


def is_missing(column: pd.Series) -> Array:
    """Mark missing values, with the NaN that nullable floats keep apart from NA."""
    if types.is_float_dtype(column):
        return np.isnan(column.to_numpy(dtype=float, na_value=np.nan))
    return column.isna().to_numpy()


def is_blank(column: pd.Series) -> Array:
    """Mark text with nothing in it, which is how Stata and SPSS write none."""
    labels = column.unique() if column.dtype.kind not in "biufmM" else ()
    blanks = [v for v in labels if isinstance(v, str) and not v.strip()]
    return column.isin(blanks).to_numpy()


def require_labels(values: pd.Series, what: str) -> None:
    """Refuse lists and the like, which cannot be matched with one another."""
    if values.dtype == object:
        hashable = np.fromiter(map(types.is_hashable, values), bool, len(values))
        require(hashable, values, what, "numbers, text or tuples")


def labels_index(labels: Any) -> pd.Index:
    """Index labels as the objects that they are, so that 1 matches 1.0, and not "1"."""
    return pd.Index(labels, dtype=object, tupleize_cols=False)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal | np.bool_)


def as_floats(values: Any, what: str) -> Array:
    """Read numbers, with NaN for missing ones. Text is never parsed."""
    series = as_series(values, what)
    if types.is_numeric_dtype(series) and not types.is_complex_dtype(series):
        return series.to_numpy(dtype=float, na_value=np.nan)
    cells = series.astype(object).where(series.notna(), np.nan)
    if not (numbers := np.fromiter(map(_is_number, cells), bool, len(cells))).all():
        # One unreadable cell turns a file's whole column into text, so it comes first.
        readable = pd.to_numeric(cells.map(str), errors="coerce").notna()
        require(numbers | readable, cells, what, "numbers")
        require(numbers, cells, what, "numbers, and not text")
    return cells.to_numpy(dtype=float)


def as_amounts(values: Any, what: str, *, missing_ok: Any = False) -> Array:
    """Read weights or counts. `missing_ok` may be a mask of the cells."""
    series = as_series(values, what)
    floats = as_floats(series, what)
    right = (floats >= 0) & (floats < np.inf) | np.isnan(floats) & missing_ok
    require(right, series, what, "finite numbers that are not negative")
    return floats


def as_counts(column: pd.Series, what: str, missing_ok: Any) -> Array:
    """Read numbers of answers, with NaN for a blank."""
    counts = as_amounts(column, what, missing_ok=missing_ok)
    require(~(counts % 1 > 0), column, what, "whole numbers of answers")
    return counts


def kind_of(series: pd.Series) -> str:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return "category"
    if types.is_bool_dtype(series):
        return "bool"
    if types.is_integer_dtype(series):
        return "int"
    if types.is_numeric_dtype(series):
        return "float"
    values = series.to_numpy(dtype=object)
    inferred = types.infer_dtype(values)
    if inferred.startswith(("date", "time", "period")):
        return "time"
    if inferred in ("boolean", "integer"):
        return "bool" if inferred == "boolean" else "int"
    return "float" if all(map(_is_number, values)) else "text"
