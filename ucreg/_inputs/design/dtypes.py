"""Read a formula's variables in dtypes that patsy handles, and new rows alike."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ..._checks.messages import few
from ..._typing import Array
from ..columns import as_floats, kind_of, labels_index, require, require_labels

#: The variables' columns, by name, with a plain index.
Values = dict[str, pd.Series]


def as_levels(
    cells: pd.Series, levels: Any, what: str, ordered: bool = False
) -> pd.Categorical:
    """Code some cells by the levels of a fit."""
    known = labels_index(levels)
    codes = known.get_indexer(labels_index(cells.astype(object)))
    require(codes >= 0, cells, what, f"the levels that the fit saw, {few(known, 10)}")
    return pd.Categorical.from_codes(codes, known, ordered)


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
        if self.kind in ("category", "text"):
            require_labels(series, what)
        if self.kind == "category":
            return pd.Series(as_levels(series, self.categories, what, self.ordered))
        if self.kind == "text":
            return pd.Series(series.to_numpy(dtype=object), dtype=object)
        if self.kind == "time":
            times = pd.Series(series.tolist())
            has_unit = self.dtype and times.dtype.kind in "mM"
            return times.dt.as_unit(self.dtype) if has_unit else times
        if self.kind == "int" and (whole := _integers(series)) is not None:
            return pd.Series(whole, copy=False)
        floats = as_floats(series, what)
        if self.kind == "bool":
            require(np.isin(floats, (0, 1)), series, what, "True or False")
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
