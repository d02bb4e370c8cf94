"""Spot missing-value codes and totals among numbers, wherever numbers enter.

Real values thin out gradually. A code does not follow from the others: it is repeated
beyond a gap at either end of them. A run of one digit, such as 9999 or -9, is seldom a
real value by chance, so it needs less: any gap, or a heap among the others.
"""

import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from ..._checks.messages import counted, few
from ..._checks.notes import ambiguous
from ..._typing import Array
from ..columns import as_floats, kind_of

_TOTAL = re.compile(r"\W*(?:(?:grand|sub)\W?)?totals?\W*", re.IGNORECASE)
#: With fewer values that are not zero, one is too often the sum of others by chance.
_FEWEST_ADDENDS = 6
#: With this many, that chance stays small over hundreds of groups, or with subtotals.
_MANY_ADDENDS = 20
#: A printed total differs by this part from the sum of its rounded rows.
_ROUNDING = 5e-4
#: One digit throughout. After nines the last may differ, as 997 and 998 go with 999.
_RUN = re.compile(r"([6-9])\1*|(\d)\2\2+|9[5-9]|99+\d")
#: A value is judged against so many distinct neighbours, and an end has so many codes.
_NEIGHBOURS, _MOST_CODES = 10, 5
#: A gap is this many times the widest step between those neighbours.
_GAP = 1.5
#: Values are far out if their gap, in such steps, times how much more often they are
#: seen than their neighbours, is over this. A heap is so many times as common as those.
_FAR, _HEAP = 10, 5
#: One run is far out if its size times its gap is over this, as for 999 and 2 steps.
_LONG_RUN = 1900
#: Up to this many equal values may be strays, unless they are so many ranges away.
_STRAYS, _ABSURD = 2, 1000


def _total_among(values: Array) -> float | None:
    """Give the value that is the sum of the others, with any subtotals or without."""
    if np.count_nonzero(values) <= _FEWEST_ADDENDS:
        return None
    largest = float(max(values.max(), values.min(), key=abs))
    with np.errstate(all="ignore"):
        times = values.sum() / largest - 1
    is_sum = abs(times - 1) < _ROUNDING
    if not (is_sum or abs(times - 2) < _ROUNDING and len(values) >= _MANY_ADDENDS):
        return None
    # Small whole numbers hit a sum by chance, and so do values of both signs, which
    # cancel. A total must then be several times the size of any other value.
    small = abs(largest) < 1 / _ROUNDING and not (values % 1).any()
    margin = 5 if small else 1 if (values / largest).min() >= 0 else 2
    stands_out = (margin * np.abs(values) >= abs(largest)).sum() == 1
    return largest if stands_out and (is_sum or not small) else None


def _refuse_total(what: str, total: float) -> None:
    ambiguous(
        "far-out-values",
        what,
        f"{what} has {total:.12g}, the sum of its other values. If that is a Total "
        "row, leave it out.",
    )


def check_total_label(what: str, index: pd.Index) -> None:
    """Refuse a row that is labelled as a total, whatever it holds."""
    if isinstance(index, pd.MultiIndex) or index.dtype.kind in "biufmM":
        return
    labels = [v for v in index.tolist() if isinstance(v, str) and _TOTAL.fullmatch(v)]
    if labels:
        ambiguous(
            "far-out-values",
            what,
            f"{what} has a row labelled {few(labels, 1)}. If it is a total, leave it "
            "out.",
        )


def _written(value: float) -> str:
    """Write a value as it was typed, even if it has been through a float32."""
    if value == round(value) and abs(value) < 1e15:
        return f"{value:.0f}"
    with np.errstate(over="ignore"):
        return str(np.float32(value)) if np.float32(value) == value else f"{value:.12g}"


def is_run(value: float) -> bool:
    """Tell whether a value is written as codes are."""
    if value % 1 and abs(value) < 99:
        return False
    digits = re.sub("[-.]", "", _written(value))
    return -10 < value < 0 or bool(_RUN.fullmatch(digits))


def _steps(values: Array) -> float:
    """Measure the gap before the last of some values, in the widest other step."""
    steps = np.abs(np.diff(values))
    return float(steps[-1] / steps[:-1].max())


def _runs_stand_apart(rest: Array, n_rest: Array, runs: Array, n_runs: float) -> bool:
    """Judge runs that come after the other values, which are in either order."""
    near, n_near = rest[-_NEIGHBOURS:], n_rest[-_NEIGHBOURS:]
    steps, size = _steps(np.r_[near, runs[0]]), np.abs(runs).max()
    if all(_written(value).endswith("9") for value in near):  # They are prices.
        return False
    if runs[0] < 0 <= rest.min() and rest.max() > 2 * size:
        # Whole numbers that thin out towards zero may well cross it.
        thin = n_near[-1] < _HEAP * np.median(n_near) and not (near % 1).any()
        beyond_a_gap = (steps - 1) * n_runs > _GAP * _HEAP
        return bool(not thin or beyond_a_gap or rest.max() > _FAR**2 * size)
    if size < 10 and runs[-1] < 0:
        return steps > _HEAP
    if size < 10:  # A count has strays after its thin tail. A rating scale stops short.
        stops = n_near[-1] >= max(n_near.max() / _HEAP, _FAR)
        if steps >= _HEAP - 1 and n_near[-1] >= _FAR:
            return True
        return bool(steps > _GAP and runs[-1] == 9 and (stops or n_runs > _FAR))
    # The longer a run is, the less often a real value is one.
    return bool(steps > _GAP and steps * n_runs**2 * size > _LONG_RUN)


def _stand_apart(rest: Array, n_rest: Array, last: Array, n_last: Array) -> bool:
    """Judge any values that come after the others."""
    chain = np.r_[rest[-_NEIGHBOURS:], last[0]]
    ranges = abs(last[0] - rest[-1]) / abs(rest[-1] - rest[0])
    if ranges > _ABSURD and len(rest) >= _NEIGHBOURS:
        return True
    steps, is_scale = _steps(chain), (np.abs(np.diff(chain[:-1])) == 1).all()
    outwards = (chain * chain[-1] > 0).all() and abs(chain[-1]) > abs(chain[0])
    if outwards and not is_scale:  # A long tail has its gaps on the scale of logs.
        steps = min(steps, _steps(np.log(np.abs(chain))))
    repeats = max(n_last.min() / n_rest[-_NEIGHBOURS:].mean(), 1)
    return bool(
        n_last.min() > _STRAYS
        and n_last.sum() < n_rest.sum() / (_HEAP - 1)
        and (is_scale or len(rest) >= _HEAP)
        and ranges > (_FAR if (last % 1).any() else 0.5)
        and steps > _GAP
        and (steps * repeats > _FAR or ranges > _FAR**2)
    )


def _at_the_end(values: Array, counts: Array) -> int:
    """Count the last values that stand apart. Zero is taken to be real."""
    for k in range(min(len(values) - 2, _MOST_CODES), 0, -1):
        rest, last, n_last = (values[:-k], counts[:-k]), values[-k:], counts[-k:]
        # "Not applicable" may be the commonest answer, but never beside only a few.
        if not last.all() or 2 * n_last.sum() >= counts.sum() and len(rest[0]) < _HEAP:
            continue
        if all(map(is_run, last)) and _runs_stand_apart(*rest, last, n_last.sum()):
            return k
        if _stand_apart(*rest, last, n_last):
            return k
    return 0


def _heaps(values: Array, counts: Array) -> list[int]:
    """Find the long runs that are far more common than the values around them."""
    found = []
    for k in np.flatnonzero(counts >= _HEAP).tolist():
        if abs(values[k]) > 90 and is_run(values[k]):
            near = range(max(k - _NEIGHBOURS, 0), min(k + _NEIGHBOURS + 1, len(values)))
            others = [counts[j] for j in near if not is_run(values[j])]
            if len(others) >= _NEIGHBOURS / 2 and counts[k] >= _HEAP * max(others):
                found.append(k)
    return found


def codes_among(values: Array, counts: Array) -> Array:
    """Mark the likely codes among sorted, distinct values, each seen so many times."""
    found = np.zeros(len(values), dtype=bool)
    with np.errstate(over="ignore"):
        found[(end := len(values) - _at_the_end(values, counts)) :] = True
        found[: _at_the_end(values[:end][::-1], counts[:end][::-1])] = True
    if found.any():  # One code may have hidden another.
        found[~found] = codes_among(values[~found], counts[~found])
    else:
        found[_heaps(values, counts)] = True
    return found


def _matter(values: Array, counts: Array, found: Array) -> bool:
    """Tell whether some values move the mean or the sd by a standard error.

    A formula may take logarithms, so that scale is tried too.
    """

    def moments(scaled: Array, times: Array) -> Array:
        mean = np.average(scaled, weights=times)
        return np.array([mean, np.average((scaled - mean) ** 2, weights=times) ** 0.5])

    for scaled in (values / np.abs(values).max(), np.arcsinh(values)):
        clean = moments(scaled[~found], counts[~found])
        if (
            np.abs(moments(scaled, counts) - clean).max()
            > clean[1] / counts.sum() ** 0.5
        ):
            return True
    return False


def check_codes(
    what: str,
    values: Array,
    frequencies: Array | None = None,
    top_code: float | None = None,
) -> None:
    """Refuse codes and a total. A declared `top_code` is neither."""
    finite = np.isfinite(values)
    values = values[finite]
    if frequencies is not None:
        distinct, atom = np.unique(values, return_inverse=True)
        counts = np.bincount(atom, frequencies[finite])
    elif (total := _total_among(values)) is not None:
        return _refuse_total(what, total)
    else:
        distinct, counts = np.unique(values, return_counts=True)
    found = codes_among(distinct, counts)
    named = found & (distinct != top_code)
    if named.any() and _matter(distinct, counts, named):
        listed = ", ".join(
            f"{_written(value)} ({counted(count, 'time')})"
            for value, count in zip(distinct[named], counts[named], strict=True)
        )
        rest = distinct[~found]
        cap = " If it is a cap, use Marginal.from_sample(values, top_code=)."
        cap = cap if what == "target" and named[-1] else ""
        ambiguous(
            "far-out-values",
            what,
            f"{what} has {listed}, unlike its other values, which run from "
            f"{rest[0]:,.6g} to {rest[-1]:,.6g}. Set any missing-value code to NaN."
            + cap,
        )


def check_codes_in_groups(samples: Sequence[Array]) -> None:
    """Look for a total in each group, and for codes in all of them together."""
    totals = [_total_among(sample) for sample in samples]
    usual = 2 * sum(total is not None for total in totals) > len(samples)
    for sample, total in zip(samples, totals, strict=True):
        if total is not None and (usual or len(sample) >= _MANY_ADDENDS):
            _refuse_total("A group's target", total)
    if samples:
        check_codes("target", np.concatenate(samples))


def check_codes_in_features(
    data: pd.DataFrame,
    names: Iterable[Hashable],
    keep: Array,
    formula: str | None = None,
) -> None:
    """Check the kept rows of each numeric column, unless it only names levels."""
    check_total_label("data", data.index[keep])
    for name in names:
        column = data[name] if keep.all() else data[name][keep]
        if kind_of(column) in ("int", "float") and not _only_levels(name, formula):
            check_codes(f"Column {name!r}", as_floats(column, f"Column {name!r}"))


def _only_levels(name: Hashable, formula: str | None) -> bool:
    """Tell whether a formula uses a column only in C(), where a code is one level."""
    word = rf"(?<![\w.]){re.escape(str(name))}(?!\w)"
    as_levels = rf"\bC\(\s*(?:{word}|Q\(['\"]{word}['\"]\))\s*[,)]"
    uses = len(re.findall(word, formula or ""))
    return 0 < uses == len(re.findall(as_levels, formula or ""))
