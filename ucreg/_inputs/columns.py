"""Read one column of any dtype as plain numpy values."""

import difflib
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .._checks.messages import few
from .._typing import Array
from ..exceptions import InputError
from .frames import in_pandas, is_foreign_table

_TIMES = {
    "date",
    "datetime",
    "datetime64",
    "time",
    "timedelta",
    "timedelta64",
    "period",
}
PARSING_ADVICE = (
    "Convert it with pandas.to_numeric, or read the file with read_csv's decimal=, "
    "thousands= or na_values=."
)


def is_records(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(row, dict) for row in value)
    )


def is_table(value: Any) -> bool:
    """Tell whether `as_frame` takes a value: whether it has named columns."""
    return (
        isinstance(value, pd.DataFrame | dict)
        or is_records(value)
        or is_foreign_table(value)
    )


def as_frame(value: Any, argument: str) -> pd.DataFrame:
    """Accept any library's table, a dict of columns or of one row, or such rows."""
    value = in_pandas(value)
    if isinstance(value, pd.DataFrame):
        return value
    if is_records(value):
        return pd.DataFrame(value)
    if not isinstance(value, dict):
        advice = " Call its collect() first." if hasattr(value, "collect") else ""
        raise InputError(
            f"{argument} must be a pandas DataFrame; got "
            f"{type(value).__name__}.{advice}"
        )
    try:
        one_row = all(np.ndim(entry) == 0 for entry in value.values())
        columns = {name: in_pandas(entry) for name, entry in value.items()}
        return pd.DataFrame([value] if one_row else columns)
    except ValueError as error:
        raise InputError(f"{argument} cannot be read as a table: {error}.") from None


def layout_of(frame: pd.DataFrame) -> str:
    """Show what a table holds, from which a misread file can be recognised."""
    columns = [f"{name!r:.60} ({dtype})" for name, dtype in frame.dtypes[:8].items()]
    shown = ", ".join(columns + ["..."] * (frame.shape[1] > 8)) or "no columns"
    header = str(frame.columns[0] if columns else frame.index.name)
    if len(columns) < 2 and (
        mark := re.search(r"[;\t|,]", header) or re.search(" ", header)
    ):
        shown += f". If {header!r:.60} is a header, use read_csv(..., sep={mark[0]!r})"
    return f"It has {shown}."


def absent_column(
    name: Any, frame: pd.DataFrame, argument: str, taken: Collection[Any] = ()
) -> str:
    """Say that a column is absent, and offer the nearest one that is not `taken`."""
    folded = {str(c).strip().lower(): c for c in frame.columns if c not in taken}
    close = difflib.get_close_matches(str(name).lower(), folded, n=1)
    offer = f" Did you mean {folded[close[0]]!r}?" if close else ""
    return f"{argument} has no column {name!r}. {layout_of(frame)}{offer}"


def column_of(
    frame: pd.DataFrame, name: Any, argument: str, taken: Collection[Any] = ()
) -> pd.Series:
    if not types.is_hashable(name) or name not in frame.columns:
        raise InputError(absent_column(name, frame, argument, taken))
    column = frame[name]
    if isinstance(column, pd.DataFrame):
        raise InputError(f"{argument} has more than one column {name!r}; rename one.")
    return column


def as_series(values: Any, what: str) -> pd.Series:
    """Accept anything that holds one column."""
    if not isinstance(values, np.ndarray):
        values = in_pandas(values)
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, pd.Index):
        return pd.Series(values.to_flat_index())
    nested = isinstance(values, list) and bool(values) and isinstance(values[0], list)
    if (
        nested
        and all(isinstance(row, list) for row in values)
        or (isinstance(values, np.ndarray) and values.ndim == 2)
    ):
        values = pd.DataFrame(values)
    if isinstance(values, pd.DataFrame):
        if values.shape[1] == 1:
            return values.iloc[:, 0]
        raise InputError(
            f"{what} must be one column, but has {values.shape[1]}: "
            f"{few(values.columns)}. Select the one that you mean."
        )
    if not types.is_list_like(values) or isinstance(values, dict | set):
        raise InputError(f"{what} must be a Series, array or list; got {values!r:.60}.")
    if getattr(values, "ndim", 1) != 1:
        raise InputError(
            f"{what} must have one dimension; its shape is {values.shape}."
        )
    return pd.Series(values, dtype=None if hasattr(values, "dtype") else object)


def is_missing(column: pd.Series) -> Array:
    """Mark missing values, with the NaN that nullable floats keep apart from NA."""
    if types.is_float_dtype(column):
        return np.isnan(column.to_numpy(dtype=float, na_value=np.nan))
    return column.isna().to_numpy()


def require_labels(values: pd.Series, what: str) -> None:
    """Refuse lists and the like, which cannot be matched with one another."""
    if values.dtype == object:
        try:
            values.unique()
        except TypeError:
            wrong = (value for value in values if not types.is_hashable(value))
            raise InputError(
                f"{what} must hold numbers, text or tuples; found {few(wrong, 3)}."
            ) from None


def is_blank(column: pd.Series) -> Array:
    """Mark text with nothing in it, which is how Stata and SPSS write none."""
    labels = column.unique() if column.dtype.kind not in "biufmM" else ()
    blanks = [v for v in labels if isinstance(v, str) and not v.strip()]
    return column.isin(blanks).to_numpy()


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal | np.bool_)


def as_floats(values: Any, what: str) -> Array:
    """Read numbers, with NaN for missing ones. Text is never parsed."""
    series = as_series(values, what)
    if types.is_numeric_dtype(series) and not types.is_complex_dtype(series):
        return series.to_numpy(dtype=float, na_value=np.nan)
    present = series.notna().to_numpy()
    objects = series.to_numpy(dtype=object)[present]
    wrong = [value for value in objects if not _is_number(value)]
    if wrong:
        # Values that no parser would take point at the cause best.
        unreadable = [v for v in wrong if not re.fullmatch(r"-?\d*\.?\d+", str(v))]
        raise InputError(
            f"{what} must hold numbers, but holds text or other values: "
            f"{few(dict.fromkeys(map(str, unreadable or wrong)))}. "
            f"{PARSING_ADVICE}"
        )
    floats = np.full(len(series), np.nan)
    floats[present] = objects.astype(float)
    return floats


def as_amounts(values: Any, what: str, *, missing_ok: bool = False) -> Array:
    """Read weights or counts: finite numbers that are not negative."""
    floats = as_floats(values, what)
    wrong = (floats < 0) | (np.isinf(floats) if missing_ok else ~np.isfinite(floats))
    if wrong.any():
        raise InputError(
            f"{what} must be finite and not negative; found {few(floats[wrong])}."
        )
    return floats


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
    if inferred in _TIMES:
        return "time"
    if inferred in ("boolean", "integer"):
        return "bool" if inferred == "boolean" else "int"
    return "float" if all(map(_is_number, values)) else "text"


@dataclass(frozen=True)
class Column:
    """How a variable was read when fitting, so that new rows are read alike."""

    name: str
    kind: str
    categories: tuple[Any, ...] = ()
    ordered: bool = False
    #: The dtype in which floats are evaluated, with "own" for the one that they come
    #: in; or the unit of times. Earlier files have none, and their floats are float64.
    dtype: str = ""

    @classmethod
    def infer(
        cls, name: str, series: pd.Series, *, computed: bool, alone: bool
    ) -> "Column":
        """Choose the reading of a column that has no missing values."""
        kind = kind_of(series)
        if kind == "category":
            # Empty levels count in codes and positions. Elsewhere they are not kept.
            known = (series if computed else series.cat.remove_unused_categories()).cat
            return cls(
                name, kind, tuple(known.categories.tolist()), bool(known.ordered)
            )
        if kind == "time" and alone and not isinstance(series.dtype, np.dtype):
            return cls(name, "text")  # patsy takes periods and zoned times as objects.
        if kind == "time" and series.dtype.kind in "mM":
            return cls(name, kind, dtype=getattr(series.array, "unit", ""))
        if kind == "float":
            narrow = _narrow_dtype(series) if computed else ""
            return cls(name, kind, dtype=narrow or "own")
        return cls(name, kind)

    def read(self, series: pd.Series) -> pd.Series:
        """Convert values, none missing, to a dtype that patsy handles."""
        what = f"Column {self.name!r}"
        if self.kind == "category":
            known = labels_index(self.categories)
            require_labels(series, what)
            codes = known.get_indexer(labels_index(series.astype(object)))
            if (codes < 0).any():
                raise unseen_levels(self.name, series[codes < 0].unique(), known)
            return pd.Series(pd.Categorical.from_codes(codes, known, self.ordered))
        if self.kind == "text":
            require_labels(series, what)
            return pd.Series(series.to_numpy(dtype=object), dtype=object)
        if self.kind == "time":
            times = pd.Series(series.tolist())
            has_unit = self.dtype and times.dtype.kind in "mM"
            return times.dt.as_unit(self.dtype) if has_unit else times
        if self.kind == "int" and (whole := _integers(series)) is not None:
            return pd.Series(whole, copy=False)
        floats = as_floats(series, what)
        if self.kind == "bool":
            wrong = (floats != 0) & (floats != 1)
            if wrong.any():
                raise unseen_levels(self.name, np.unique(floats[wrong]), [False, True])
            return pd.Series(floats == 1)
        if self.kind == "int":
            fits = (np.abs(floats) < 2.0**63) & (floats == floats.round())
            return pd.Series(floats.astype(np.int64) if fits.all() else floats)
        dtype = _narrow_dtype(series) if self.dtype == "own" else self.dtype
        with np.errstate(over="ignore"):
            return pd.Series(floats.astype(dtype or float, copy=False), copy=False)


def _narrow_dtype(series: pd.Series) -> str:
    """Name float16 or float32, however pandas stores it; empty for anything else."""
    dtype = getattr(series.dtype, "subtype", series.dtype)
    dtype = getattr(dtype, "numpy_dtype", dtype)
    narrow = isinstance(dtype, np.dtype) and dtype.kind == "f" and dtype.itemsize < 8
    return dtype.name if narrow else ""


def _integers(series: pd.Series) -> Array | None:
    """Give integers exactly, in 64 bits; None for other values, or larger ones."""
    if types.is_unsigned_integer_dtype(series):
        whole = series.to_numpy(dtype=np.uint64)
        return whole if (whole >> 63).any() else whole.astype(np.int64)
    if types.is_integer_dtype(series) or types.infer_dtype(series) == "integer":
        with suppress(OverflowError):
            return series.to_numpy(dtype=np.int64)
    return None


def labels_index(labels: Any) -> pd.Index:
    """Index labels as the objects that they are."""
    return pd.Index(labels, dtype=object, tupleize_cols=False)


def unseen_levels(name: str, values: Any, known: Any) -> InputError:
    return InputError(
        f"{name!r} has levels that the fit never saw: {few(values)}. The fitted "
        f"levels are {few(known, 10)}. Recode or leave out those rows."
    )
