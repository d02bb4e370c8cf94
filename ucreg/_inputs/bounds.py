"""Read the rows' own answers: exact values, brackets, thresholds and refusals."""

from typing import Any

import numpy as np
import pandas as pd

from .._checks.messages import counted, few
from .._data.own import Bounds
from .._typing import Array
from ..exceptions import InputError
from .columns import (
    as_floats,
    column_of,
    in_pandas,
    is_blank,
    named_table,
    per_row,
    require,
)
from .target.labels import Bracket, read_labels
from .target.published import Line, in_order

#: The columns with which `randomize_brackets` marks its answers.
RANDOMISED = ["flip_rate", "n_brackets"]
_FORMS = (
    "bounds takes the names of two columns, such as ('low', 'high'); a frame with the "
    "columns lower and upper; or one column of intervals or of brackets' labels. For "
    "exact values alone, name their column twice."
)


def _just_above(value: Any) -> float:
    return float(np.nextafter(float(value), np.inf))


def _of_interval(interval: pd.Interval) -> tuple[float, float]:
    low, high = as_floats([interval.left, interval.right], "bounds")
    if low == high:
        return low, high
    # An infinite end stays as it is.
    return (
        _just_above(low) if interval.open_left and low > -np.inf else low,
        _just_above(high) if interval.closed_right else high,
    )


def _of_label(bracket: Bracket, others: list[Bracket]) -> tuple[float, float]:
    """A printed top is inclusive, unless another bracket starts there."""
    low, high = bracket[:2]
    lower = _just_above(low) if bracket.above_low else float(low)
    following = [
        b for b in others if high <= b.low <= high + bracket.unit and b.low > low
    ]
    if low == high or bracket.below_high:
        return lower, float(high)
    if not following:
        return lower, float(high + bracket.unit)
    first = min(following)
    return lower, _just_above(first.low) if first.above_low else float(first.low)


def _of_labels(column: pd.Series) -> Array:
    """Read one column of intervals or labels, in which a blank is no answer."""
    column = column.mask(is_blank(column))
    categorical = column.astype("category")
    labels = list(categorical.cat.categories)
    if all(isinstance(label, pd.Interval) for label in labels):
        ends = dict(enumerate(map(_of_interval, labels)))
    elif all(isinstance(label, str) for label in labels):
        rows = read_labels(labels)
        lines = [Line(row, k) for k, row in enumerate(rows) if isinstance(row, Bracket)]
        unstated = [k for k, row in enumerate(rows) if row == "unstated"]
        read = [-1, *unstated, *(line.label for line in lines)]
        expected = "labels of brackets, such as '10,000 to 19,999', or NaN"
        require(categorical.cat.codes.isin(read), column, "bounds", expected)
        brackets = {line.label: line.bracket for line in in_order(lines)}
        ends = {k: _of_label(b, list(brackets.values())) for k, b in brackets.items()}
    else:
        raise InputError(f"{_FORMS} Got one column with {few(labels, 4)}.")
    table = [ends.get(k, (np.nan, np.nan)) for k in range(len(labels) + 1)]
    return np.array(table)[categorical.cat.codes].T


def _as_table(value: Any, data: pd.DataFrame) -> pd.DataFrame | None:
    """Find the columns lower and upper, and any that mark them as randomised."""
    if isinstance(value, tuple | list) and len(value) == 2 and len(data) != 2:
        ends = {
            end: per_row(part, data, "bounds")
            for end, part in zip(("lower", "upper"), value, strict=True)
        }
        named = all(isinstance(part, str) for part in value)
        if named and set(RANDOMISED) & set(data.columns):
            ends |= {name: column_of(data, name, "bounds: data") for name in RANDOMISED}
        return pd.DataFrame({k: part.array for k, part in ends.items()}, data.index)
    if isinstance(value, np.ndarray) and value.shape[1:] == (2,):
        return _as_table(tuple(value.T), data)
    table = named_table(value, "bounds")
    if table is None or table.shape[1] == 1:
        return None
    by_label = isinstance(value, pd.DataFrame)
    names = ["lower", "upper", *RANDOMISED * bool(set(RANDOMISED) & set(table.columns))]
    parts = (column_of(table, name, "bounds") for name in names)
    rows = (per_row(part if by_label else part.array, data, "bounds") for part in parts)
    return pd.DataFrame(
        dict(zip(names, (r.array for r in rows), strict=True)), data.index
    )


def _randomised(bounds: Bounds, table: pd.DataFrame) -> Bounds:
    flips, counts = (as_floats(table[name], f"bounds: {name}") for name in RANDOMISED)
    plain = ~bounds.answered | np.isnan(flips) & np.isnan(counts) | (flips == 0)
    whole = (counts >= 2) & (counts % 1 == 0)
    require(plain | whole, table["n_brackets"], "n_brackets", "whole numbers from 2")
    flips, counts = np.where(plain, 0, flips), np.where(plain, 2, counts)
    possible = (flips >= 0) & (flips < 1 - 1 / counts) & (plain | ~bounds.exact)
    expected = "a chance under 1 - 1 / n_brackets, and 0 for an exact value"
    require(possible, table["flip_rate"], "flip_rate", expected)
    return Bounds(bounds.lower, bounds.upper, flips, counts)


def _as_cells(bounds: Bounds, labels: pd.Index) -> pd.Series:
    """Give each row's two ends, for an error to quote."""
    return pd.Series(
        list(zip(bounds.lower.tolist(), bounds.upper.tolist(), strict=True)), labels
    )


def read_bounds(value: Any, data: pd.DataFrame) -> Bounds:
    table = _as_table(value, data)
    if table is None:
        lower, upper = _of_labels(per_row(in_pandas(value), data, "bounds"))
    else:
        lower, upper = (as_floats(table[end], "bounds") for end in ("lower", "upper"))
    bounds = Bounds.as_told(lower, upper)
    right = (bounds.lower <= bounds.upper) & ~(bounds.exact & np.isinf(bounds.lower))
    if not right.all():
        expected = "the lower end first, and then one that is no smaller"
        require(right, _as_cells(bounds, data.index), "bounds", expected)
    if table is None or RANDOMISED[0] not in table:
        return bounds
    return _randomised(bounds, table)


def read_edges(edges: Any) -> Array:
    """Read the edges of the brackets that people are asked to choose among."""
    values = as_floats(edges, "edges")
    if len(values) < 3 or not (values[1:] > values[:-1]).all():
        raise InputError(
            "edges must be three or more rising numbers, such as [0, 20, 40, "
            f"float('inf')] for three brackets; got {few(values, 20)}."
        )
    return values


def bracket_of(values: Array, edges: Array) -> Array:
    """Number each value's bracket. The error quotes none, as they may be secret."""
    if n_outside := np.sum((values < edges[0]) | (values >= edges[-1])):
        raise InputError(
            f"edges run from {edges[0]:g} to under {edges[-1]:g}, which leaves out "
            f"{counted(n_outside, 'value')}. Use -inf and inf for open ends."
        )
    return np.searchsorted(edges[1:-1], values, "right")
