"""Make up a row on which a saved formula can be checked."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ..._typing import Array
from ...exceptions import InputError
from ..columns import Column
from .patsy_errors import Values
from .terms import evaluate, rounding

#: Builds of numpy and scipy agree to this part, and the row's digits survive a file.
_AGREEMENT = 1e-7
#: A value stands in for a label only if this many of the first rows share it.
_SHARED_BY, _FIRST_ROWS = 3, 1000


@dataclass(frozen=True)
class Probe:
    """A row that is nobody's, and the design's columns in it."""

    columns: list[Column]
    row: dict[str, Any]
    expected: Array

    @classmethod
    def of(
        cls,
        info: patsy.DesignInfo,
        columns: list[Column],
        values: Values,
        in_factor: set[str],
    ) -> "Probe | None":
        for row in _rows(values, in_factor):
            try:
                found = evaluate(info, _read(columns, row), 1)[0]
            except InputError:
                continue
            if np.isfinite(found).all():
                return cls(columns, row, found)
        return None

    def holds(self, info: patsy.DesignInfo) -> bool:
        values = _read(self.columns, self.row)
        tolerance = max(_AGREEMENT, rounding(values))
        found = evaluate(info, values, 1)[0]
        return np.allclose(found, self.expected, tolerance, tolerance)


def _read(columns: list[Column], row: dict[str, Any]) -> Values:
    return {c.name: c.read(pd.Series([row[c.name]])) for c in columns}


def _rows(values: Values, in_factor: set[str]) -> Iterator[dict[str, Any]]:
    """Give rows of each column's rounded mean, or a common label.

    A mean may be no valid level, so the rows differ in what they take as labels.
    """
    means = {
        name: float(f"{column.to_numpy().mean(dtype=float):.6g}")
        for name, column in values.items()
        if column.dtype.kind in "iuf"
    }
    labels = _labels({k: v for k, v in values.items() if k not in means})
    if len(labels) + len(means) < len(values):
        return
    factors = _labels({k: v for k, v in values.items() if k in in_factor})
    yield labels | means | factors
    yield labels | means
    yield labels | means | _labels(values)


def _labels(values: Values) -> dict[str, Any]:
    counts = {name: v.head(_FIRST_ROWS).value_counts() for name, v in values.items()}
    return {
        k: c.index.tolist()[0] for k, c in counts.items() if c.iloc[0] >= _SHARED_BY
    }
