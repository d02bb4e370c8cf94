"""Put the labelled rows of a published table together as edges and counts."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._checks.notes import dropped
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_amounts, as_series
from .labels import INF, ZERO, Bracket, Row, read_labels
from .suspicions import ROUNDING, check_not_cumulative, doubt_counts, is_whole

#: A gap under this part of the brackets beside it hides no row, as 19,999 to 20,000.
_SLIVER = Decimal("0.01")


class Line(NamedTuple):
    bracket: Bracket
    label: Any
    people: float = 0.0


def in_order(rows: Sequence[Row | None]) -> list[Line]:
    """Sort the brackets among some rows upwards, with a subtotal before its parts.

    Each is labelled by its position among the rows.
    """
    brackets = {k: row for k, row in enumerate(rows) if isinstance(row, Bracket)}
    # Beside a row for losses or for nil, "under 5" starts at zero.
    if any(b.high <= 0 and b.low in (0, -INF) for b in brackets.values()):
        for k, bracket in brackets.items():
            if bracket.from_zero and bracket.high > 0:
                brackets[k] = bracket._replace(low=ZERO)

    def place(line: Line) -> tuple[Decimal, bool, Decimal]:
        low, high = line.bracket[:2]
        return low, low != high, -high

    return sorted((Line(bracket, k) for k, bracket in brackets.items()), key=place)


def _without_subtotals(lines: list[Line]) -> list[Line]:
    """Drop each line that finer ones make up, as "100 and over" may be."""
    pairs = zip(lines, lines[1:], strict=False)
    holds_next = [
        a.bracket.high >= b.bracket.high > b.bracket.low for a, b in pairs
    ] + [False]
    parts = [line for line, whole in zip(lines, holds_next, strict=True) if not whole]
    starts = {line.bracket.low: k for k, line in enumerate(parts)}
    stops = {line.bracket.high: k + 1 for k, line in enumerate(parts)}
    running = np.cumsum([0, *(line.people for line in parts)])

    def is_subtotal(line: Line) -> bool:
        start = starts.get(line.bracket.low, len(parts))
        stop = stops.get(line.bracket.high, 0)
        gap = running[stop] - running[start] - line.people
        return bool(stop - start > 1 and abs(gap) <= ROUNDING * running[-1])

    marked = zip(lines, holds_next, strict=True)
    return [line for line, whole in marked if not (whole and is_subtotal(line))]


def _roundness(value: Decimal) -> int:
    """Count the tens that divide a number twice, and a last five once."""
    _, digits, exponent = value.normalize().as_tuple()
    return 2 * int(exponent) + (digits[-1] == 5) if value else 0


def edges_of(lines: Sequence[Line]) -> Array:
    """Join ordered brackets, each of which must end where the next starts."""
    brackets = [line.bracket for line in lines]
    joins = list(zip(brackets, brackets[1:], strict=False))
    # If "0-1" meets "1-2", the table does not count in whole units, as "0-1, 2-3" does.
    touching = any(
        -INF < a.low < a.high == b.low < b.high < INF
        and not (a.below_high or b.above_low)
        for a, b in joins
    )
    for k, (a, b) in enumerate(joins):
        gap = b.low - a.high
        widths = [
            c.high - max(c.low, ZERO) if c.from_zero else c.high - c.low for c in (a, b)
        ]
        narrow = gap <= _SLIVER * min(w if w > 0 else INF for w in widths)
        inclusive = not (a.below_high or b.above_low or touching)
        unit = min(a.unit, b.unit) if a.low != a.high else min(b.unit, Decimal(1))
        if gap and not (0 < gap <= unit and (narrow or inclusive)) or a[:2] == b[:2]:
            raise InputError(
                f"The brackets {lines[k].label!r} and {lines[k + 1].label!r} of counts "
                + (
                    "leave a gap. Add the missing row, with 0 if nobody is in it."
                    if gap > 0
                    else "overlap, and neither is the sum of finer rows. Keep one row "
                    "for each bracket. If rows include others, pass cumulative=True."
                )
            )
    # Both "10-19, 20-29" and "11-20, 21-30" meet at 20.
    upper = sum(_roundness(b.low) - _roundness(a.high) for a, b in joins if a.high) >= 0
    inner = [b.low if b.low == 0 or (upper and a.high) else a.high for a, b in joins]
    first, last = brackets[0], brackets[-1]
    low = 0 if first.from_zero and first.high > 0 else first.low
    high = last.high
    if joins and upper and not last.below_high and last.low != high:
        high += joins[-1][1].low - joins[-1][0].high
    return np.array([low, *inner, high], dtype=float)


def _whole_of(running: float, totals: list[float], end: str) -> float:
    """Give the number of people in all, for rows that each count to one end."""
    for whole in (1.0, 100.0):
        if abs(running - whole) < 1e-9:
            return whole
    if not totals:
        raise InputError(
            f"counts does not say how many people are {end} bracket. Add a row "
            "labelled 'Total', with 100 for percentages."
        )
    return min(totals)


def _from_thresholds(lines: list[Line], totals: list[float]) -> tuple[Array, Array]:
    """Read rows such as "under 5", "under 10", or "5 and over", "10 and over"."""
    under = sorted((x for x in lines if x.bracket.low == -INF), key=lambda x: x[0].high)
    over = [x for x in lines if x.bracket.high == INF]
    upwards = len(under) > len(over)
    main, other = (under, over) if upwards else (over[::-1], under)
    cuts = [x.bracket.high if upwards else x.bracket.low for x in main]
    running = [x.people for x in main]
    if len(other) > 1 or len(set(cuts)) < len(cuts):
        raise InputError(
            f"counts has overlapping rows: {few(x.label for x in other or main)}. "
            "Cumulative rows must all count from the same end, each to its own edge."
        )
    if other:
        edges_of([main[-1], other[0]] if upwards else [other[0], main[-1]])
        own = other[0].people < running[-1] or (
            bool(totals) and other[0].people < (1 - ROUNDING) * min(totals)
        )
        whole = other[0].people + own * running[-1]
    elif not upwards and cuts[-1] == 0 and not totals:
        whole = running[-1]
    else:
        end = "above the last" if upwards else "below the first"
        whole = _whole_of(running[-1], totals, end)
    counts = _differences(np.array([*running, whole]))
    cuts = cuts if upwards else cuts[::-1]
    edges = np.array([0 if cuts[0] > 0 else -INF, *cuts, INF], dtype=float)
    return edges, counts if upwards else counts[::-1]


def _differences(running: Array) -> Array:
    counts = np.diff(running, prepend=0)
    if (counts < 0).any():
        raise InputError(
            "With cumulative=True, each row of counts must include all that come "
            f"before it, from one end; got {few(running, 20)}."
        )
    return counts


def _check_total(
    label: Any, total: float, counts: Array, nil: float, unstated: float
) -> None:
    """A total may hold those who stated nothing, and may lack those with nothing."""
    summed = counts.sum()
    slack = ROUNDING * summed
    if total in (1, 100):  # Then the rows miss it only by their own rounding.
        unit = next(10.0**-d for d in range(9) if np.allclose(counts, counts.round(d)))
        slack = min(slack, len(counts) * max(unit, 1e-5 * total) / 2)
    fits = summed - nil - slack <= total <= summed + unstated + slack
    # Percentages may be printed over the number of people that they are of.
    if not fits and not (is_whole(summed + unstated) and total > 2 * summed):
        doubt_counts(
            f"The brackets of counts add up to {summed:,.6g}, but its total is "
            f"{total:,.6g}, in the row {label!r}. Check that no row is missing, and "
            "that none is a subtotal. If that row is a bracket, label it with its "
            "edges, such as '100 or more'.",
        )


def read_table(counts: Any, cumulative: bool, n: int | None) -> tuple[Array, Array]:
    """Give the edges of a labelled table, and the people between them."""
    series = as_series(
        pd.Series(counts) if isinstance(counts, dict) else counts, "counts"
    )
    labels = series.index.tolist()
    rows = read_labels(labels)
    unread = [label for label, row in zip(labels, rows, strict=True) if row is None]
    if unread:
        raise InputError(
            "counts.index must hold brackets, such as 'Under 10', '10 to 19' "
            f"and '20 or more'; found {few(unread):.300}. Or give the edges as "
            "numbers, to Marginal.from_brackets."
        )

    if not (lines := in_order(rows)):
        raise InputError(f"counts has no brackets, only {few(labels) or 'nothing'}.")

    def people(kind: str) -> pd.Series:
        chosen = series[np.array([row == kind for row in rows], dtype=bool)].dropna()
        return pd.Series(as_amounts(chosen, "counts"), chosen.index)

    amounts = as_amounts(series.iloc[[line.label for line in lines]], "counts")
    lines = [
        Line(line.bracket, labels[line.label], amount)
        for line, amount in zip(lines, amounts, strict=True)
    ]
    totals, unstated = people("total"), people("unstated")
    if n_unstated := unstated.sum():
        dropped([f"{n_unstated:,.6g} of counts, labelled {few(unstated.index)}"])
    if cumulative:
        return _cumulative(lines, totals.tolist(), n_unstated)
    lines = _without_subtotals(lines)
    edges, found = edges_of(lines), np.array([line.people for line in lines])
    if not check_not_cumulative(found, [*totals, n], "pass cumulative=True"):
        nil = found[np.diff(edges) == 0].sum()
        for label, total in totals.items():
            _check_total(label, total, found, nil, n_unstated)
    return edges, found


def _cumulative(
    lines: list[Line], totals: list[float], unstated: float
) -> tuple[Array, Array]:
    if len(lines) > 2 and all(x.bracket.high - x.bracket.low == INF for x in lines):
        if unstated and totals:
            raise InputError(
                "With cumulative=True, it is unclear whether the total of counts holds "
                "those who stated no value. Leave them out of both."
            )
        return _from_thresholds(lines, totals)
    running = np.array([line.people for line in lines])
    step = 1 if running[0] <= running[-1] else -1
    return edges_of(lines), _differences(running[::step])[::step]
