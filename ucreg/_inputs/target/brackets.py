"""Read brackets or quantiles whose edges are given as numbers."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._checks.notes import ambiguous
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_amounts, as_floats
from .labels import INF, Bracket, Row, read_labels
from .published import Line, edges_of, in_order
from .suspicions import check_no_total, check_not_cumulative

#: An edge within this part of a bracket's width is the one that its label means.
_SAME_EDGE = 0.5
#: With more rows than this, a Series passed as a sample is no published table.
_LONGEST_TABLE = 1000


def _rows(labels: list[Any]) -> list[Row | None]:
    """Read labels that need not be those of brackets."""
    if any(isinstance(label, str | pd.Interval) for label in labels):
        try:
            return read_labels(labels)
        except InputError:
            pass  # Thousands points keep their order whichever way they are read.
        try:
            return read_labels([str(label).replace(".", "") for label in labels])
        except InputError:
            pass
    return [None] * len(labels)


def _lines(rows: list[Row | None]) -> list[Line]:
    """Sort the brackets among some rows, each labelled by its position."""
    return in_order([Line(r, k) for k, r in enumerate(rows) if isinstance(r, Bracket)])


def _joined(lines: list[Line]) -> Array | None:
    try:
        return edges_of(lines) if len(lines) > 1 else None
    except InputError:
        return None


def _ranges_follow_on(labels: list[Any]) -> bool:
    """Tell, in any language, whether most labels are ranges that meet end to end."""
    texts = (
        re.sub(r"(?<=\d)[.,'\s](?=\d{3}(?!\d))", "", str(label)) for label in labels
    )
    numbers = [re.findall(r"\d+(?:\.\d+)?", text.replace(",", ".")) for text in texts]
    ranges = sorted(
        [float(a), float(b)] for a, b in (n for n in numbers if len(n) == 2)
    )
    if 2 * len(ranges) < max(len(labels), 4):
        return False
    low, high = np.transpose(ranges)
    meet = np.abs(low[1:] - high[:-1]) < _SAME_EDGE * (high - low)[1:]
    return bool(meet.mean() > 0.5)


def notice_table(labels: pd.Index, what: str) -> None:
    """Notice counts on the labels of brackets, where a sample belongs."""
    labels = labels.get_level_values(-1)
    if len(labels) > _LONGEST_TABLE or labels.dtype.kind != "O" or not labels.is_unique:
        return
    rows = _rows(labels.tolist())
    lines = _lines(rows)
    has_open_end = any(x.bracket.high - x.bracket.low == INF for x in lines)
    joins = _joined(lines) is not None
    read = 2 * len(lines) >= max(len(rows), 3) and (has_open_end or joins)
    if not read and not _ranges_follow_on(labels.tolist()):
        return
    message = (
        f"{what} looks like a table of brackets, {few(labels, 3)}, and not a sample of "
        "values. Use Marginal.from_table(counts), or from_brackets with their edges. "
        "If these are the values, pass target.to_numpy()."
    )
    if read and has_open_end and joins:
        raise InputError(message)
    ambiguous("not-a-sample", "target", message)


def are_brackets(values: pd.Series) -> bool:
    """Tell whether a column mostly holds the labels of brackets."""
    if values.dtype.kind != "O":
        return False
    labels = list(dict.fromkeys(map(str, values.iloc[:_LONGEST_TABLE])))
    return 2 * len(_lines(_rows(labels))) >= max(len(labels), 3)


def _in_label_order(counts: pd.Series, edges: Array) -> pd.Series:
    """Put counts in the order of the edges, if their labels show it."""
    index = counts.index
    rows = _rows(index.tolist())
    lines = _lines(rows)
    extra = [
        x for x, row in zip(index, rows, strict=True) if row in ("total", "statistic")
    ]
    if lines and len(counts) != len(edges) - 1:
        extra += [x for x, row in zip(index, rows, strict=True) if row == "unstated"]
    if extra:
        raise InputError(
            f"counts has {few(extra)}, which is not a bracket. Leave out totals and "
            "the like, or use Marginal.from_table(counts), which reads the labels."
        )
    order, labelled = [line.label for line in lines], _joined(lines)
    if isinstance(index, pd.IntervalIndex):
        return counts.sort_index()
    if labelled is not None and len(lines) == len(counts):
        _compare_edges(edges, labelled)
        return counts.iloc[order]
    if getattr(index, "ordered", False) and not index.is_monotonic_increasing:
        return _in_label_order(counts.sort_index(), edges)
    if "unstated" in rows or order != sorted(order):
        problem = "has labels that are not brackets in rising order"
    elif not getattr(index, "ordered", False) and _sorted_by_size(counts):
        problem = "looks sorted by size"
    elif _sorted_as_text(index) and len(lines) < len(counts):
        problem = "looks sorted by the alphabet"
    else:
        return counts
    ambiguous(
        "table-counts",
        "the target",
        f"counts {problem}: {few(index, 12)}. If that is not the order of the edges, "
        "reorder it with .reindex([...]); if it is, pass counts.to_numpy().",
    )
    return counts


def _sorted_by_size(counts: pd.Series) -> bool:
    """Tell whether this looks like the value_counts of unordered labels."""
    rising = counts.index.dtype.kind in "iuf" and counts.index.is_monotonic_increasing
    return len(counts) > 2 and counts.is_monotonic_decreasing and not rising


def _sorted_as_text(index: pd.Index) -> bool:
    """Tell whether labels are in the alphabet's order, and their numbers are not."""
    labels = index.tolist()
    if not all(isinstance(x, str) for x in labels) or labels != sorted(labels):
        return False
    digits = pd.Series(labels, dtype=object).str.replace(
        r"(?<=\d)[,.' ](?=\d{3})", "", regex=True
    )
    first = digits.str.extract(r"([0-9]+)")[0].dropna().astype(float)
    return not first.is_monotonic_increasing


def _compare_edges(given: Array, labelled: Array) -> None:
    """Refuse inner edges that are not those of the labels, in any unit."""
    if (
        len(given) != len(labelled)
        or len(given) < 5
        or not np.isfinite(given[1:-1]).all()
    ):
        return
    given, labelled = given[1:-1], labelled[1:-1]
    scaled = labelled * (given @ labelled) / (labelled @ labelled)
    widths = np.abs(np.gradient(scaled))
    if (np.abs(given - scaled) > _SAME_EDGE * widths).any():
        ambiguous(
            "table-counts",
            "the target",
            f"The labels of counts meet at {few(labelled, 12)}, but edges has "
            f"{few(given, 12)} there. To go by the labels, use "
            "Marginal.from_table(counts); to go by the edges, pass counts.to_numpy().",
        )


def read_brackets(edges: Any, counts: Any, n: int | None) -> tuple[Array, Array]:
    """Give checked edges, and the people between them."""
    bounds = as_floats(edges, "edges")
    if isinstance(counts, pd.DataFrame) and counts.shape[1] == 1:
        counts = counts.iloc[:, 0]
    if isinstance(counts, pd.Series):
        counts = _in_label_order(counts, bounds)
    amounts = as_amounts(counts, "counts")
    if len(bounds) != len(amounts) + 1:
        raise InputError(
            f"There must be one more edge than counts; got {len(bounds)} edges and "
            f"{len(amounts)} counts. End an open top bracket with float('inf'), and "
            "leave out any Total row."
        )
    if not (rises := bounds[1:] > bounds[:-1]).all():
        raise InputError(
            f"edges must be increasing; got {few(bounds, 20)}."
            + " If the top edge was blank, give float('inf')." * bool(rises[:-1].all())
        )
    advice = "pass np.diff(counts, prepend=0), or use from_table(..., cumulative=True)"
    if not check_not_cumulative(amounts, [n], advice):
        check_no_total(amounts)
    return bounds, amounts


def read_quantiles(quantiles: Any) -> tuple[Array, Array, str]:
    """Give the edges and shares that quantiles imply, and a phrase for them."""
    if not isinstance(quantiles, Mapping | pd.Series) or len(quantiles) < 2:
        raise InputError(
            "quantiles must map at least two probabilities to values, such as "
            f"{{0.1: 14.0, 0.5: 33.0, 0.9: 71.0}}; got {quantiles!r:.60}."
        )
    keys, entries = zip(*quantiles.items(), strict=True)
    levels = as_floats(keys, "The keys of quantiles")
    order = np.argsort(levels)
    levels, values = levels[order], as_floats(entries, "quantiles")[order]
    if not (levels[0] >= 0 and levels[-1] <= 1 and (np.diff(levels) > 0).all()):
        raise InputError(
            "The keys of quantiles must be different probabilities from 0 to 1, "
            f"such as 0.9 for the 90th percentile; got {few(levels)}."
        )
    if not np.isfinite(values).all() or (np.diff(values) < 0).any():
        raise InputError(
            "quantiles must be finite, and not decrease as the probability "
            f"increases; got {few(values, 20)}."
        )
    edges, shares = np.r_[-np.inf, values, np.inf], np.diff(np.r_[0, levels, 1])
    source = f"{len(values)} quantiles"
    if values[0] == 0 and levels[0] > 0:
        edges[0], source = 0, f"{source}, none below 0"
    return edges, shares, source
