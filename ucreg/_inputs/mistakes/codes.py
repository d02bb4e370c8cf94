"""Spot missing-value codes and Total rows among numbers.

Any value is suspect if it is repeated far beyond the rest. One that is spelt like a
code needs less: it lies beyond a gap, is a heap, or is negative where nothing else is.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import counted, few
from ..._typing import Array
from ...exceptions import InputError, InputWarning, _warn
from ..columns import as_floats, kind_of

#: Runs of one digit, such as 99998, 999.9 and 777, and the limits of integer types.
_SPELLING = re.compile(
    r"-[1-9]|[7-9]|-?(?:9[5-9]|99+\d|999+0+|99+\.9+\d?|999+\.\d\d?|66+6|77+|88+"
    r"|3276[78]|65535|214748364[78])|-(?:66|2222+|3333+|5555+)"
)
#: The first three digits of the long ones, besides 999.
_LEADS = (214, 222, 327, 333, 555, 655, 666, 777, 888)
_TOTAL = re.compile(r"\W*(?:(?:grand|sub)\W?)?totals?\W*", re.IGNORECASE)
#: A value is judged against this many of the nearest distinct values.
_NEIGHBOURS = 10
#: A gap is this many times the widest step between those, so it skips a value.
_GAP = 2
#: Minus the log of the chance that an exponential tail puts the suspects so far out.
#: A value of three digits or more is seldom spelt like a code by chance, and needs
#: none.
_SURPRISE = 7
#: A count whose last value is this much rarer than its commonest has a thin tail. So
#: many strays at 9 belong to such a tail.
_THIN, _STRAYS = 0.2, 2
#: So many at a scale's last value would lead to some at the next, if it had one.
_CROWD = 10
#: A value over this number's square, and this many times the median size, is refused.
#: Nothing is measured on so long a scale.
_ABSURD = 1e15
#: A heap is this many times as common as any of its neighbours.
_HEAP = 5
#: Real negative values are seldom this many times smaller than the positive ones.
_LOPSIDED = 5
#: Nor is a real one this many times smaller, and yet spelt like a code.
_FAR_SMALLER = 100
#: With fewer values that are not zero, one is too often the sum of others by chance.
_FEWEST_ADDENDS = 6
#: In a group this large, that chance stays small over hundreds of groups.
_LARGE_GROUP = 20
#: A printed total differs by this part from the sum of its rounded rows.
_ROUNDING = 5e-4
#: Among values of both signs, a total is this many times the size of any other.
_STANDS_OUT = 2


def _spelt(value: float) -> str:
    """Write a value as it was typed, even if it has been through a float32."""
    if abs(value) > _ABSURD:
        return f"{value:.6g}"
    if value == round(value):
        return f"{value:.0f}"
    return str(np.float32(value)) if np.float32(value) == value else f"{value:.12g}"


def _may_hold_codes(values: Array) -> bool:
    """Save sorting a column of small fractions: a code is whole, or else over 99."""
    large = max(values.max(initial=0), -values.min(initial=0)) > 99
    return bool(large or (values == np.rint(values)).any())


def _like_codes(values: Array) -> Array:
    """Mark the sorted, distinct values that are spelt like codes."""
    # Matching is slow, so first pass over all that start with the wrong digits.
    size = np.clip(np.abs(values), 1, 1e16)
    lead = (size * 100 / 10 ** np.floor(np.log10(size))).astype(int)
    whole = values == values.round()
    possible = (lead >= 999) | (whole & ((size < 1000) | np.isin(lead, _LEADS)))
    found = np.zeros(len(values), dtype=bool)
    found[possible] = [bool(_SPELLING.fullmatch(_spelt(v))) for v in values[possible]]
    return found


def _beyond_a_gap(values: Array, counts: Array, spelt: Array) -> int:
    """Count the last values that are cut off from the rest. Either order will do."""
    found = 0
    for k in range(1, min(len(values) - 2, _NEIGHBOURS) + 1):
        if not spelt[-k]:
            break
        near, people = values[:-k][-_NEIGHBOURS:], counts[:-k][-_NEIGHBOURS:]
        gap, suspects = abs(values[-k] - near[-1]), values[-k:]
        scale = people[:-1] @ np.abs(near[:-1] - near[-1]) / people.sum()
        scale = min(scale, people @ np.abs(near - near[0]) / people.sum())
        # Whole numbers that fall fast have a longer tail than their spread shows.
        scale += np.abs(np.diff(near)).min() / 2
        steps = gap / np.abs(np.diff(near)).max()
        surprising = counts[-k:].sum() * gap > _SURPRISE * scale
        if 0 < suspects[-1] < 10 and people[-1] < _THIN * people.max():
            surprising &= counts[-k:].sum() > max(people[-1], _STRAYS)
        elif 0 < suspects[-1] < 10:  # A rating scale stops short, with no tail at all.
            surprising |= people[-1] >= _CROWD
        # A scale through zero may skip a value, as -2, 0, 1 does.
        skips = _GAP + (suspects[0] < 0 and near[-1] <= 0)
        if (
            steps >= skips
            and (surprising or steps >= _NEIGHBOURS or np.abs(suspects).min() > 99)
            and not np.isin(suspects, (7, 8)).all()  # Those come with a 9.
        ):
            found = k
    return found


def _far_out(values: Array, counts: Array) -> int:
    """Count the last values, if they are repeated far beyond the rest, in either order.

    The gap must dwarf the steps between the nearest values, and exceed half the range.
    """
    found = 0
    for k in range(1, min(len(values) - _HEAP, _HEAP) + 1):
        near, gap = values[:-k][-_NEIGHBOURS:], abs(values[-k] - values[-k - 1])
        apart = max(_NEIGHBOURS * np.abs(np.diff(near)).max(), np.ptp(values[:-k]) / 2)
        if gap > apart and _STRAYS < counts[-k:].sum() < counts.sum() / _HEAP:
            found = k if counts[-k:].sum() > k and not (values[-k:] % 1).any() else 0
    return found


def _refuse_absurd(what: str, values: Array) -> None:
    sizes = np.abs(values)
    if (
        sizes.max(initial=0) > _ABSURD**2
        and (absurd := sizes / _ABSURD > max(np.median(sizes), _ABSURD)).any()
    ):
        raise InputError(
            f"{what} has {few(np.unique(values[absurd]))}, far beyond its other "
            "values. Some programs write a missing value so. Set it to NaN."
        )


def _heaps(values: Array, counts: Array, spelt: Array) -> Array:
    """Mark long codes that are far more common than the values around them."""
    found, others = np.zeros(len(values), dtype=bool), np.flatnonzero(~spelt)
    for k in np.flatnonzero(spelt & (np.abs(values) > 90) & (counts >= _HEAP)):
        place = int(np.searchsorted(others, k))
        near = others[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]
        found[k] = len(near) >= _NEIGHBOURS and counts[k] >= _HEAP * counts[near].max()
    return found


def _below_a_floor(values: Array, counts: Array, spelt: Array) -> bool:
    """Tell whether the negative values are codes, and not a tail that crosses zero."""
    negative = values < 0
    if not negative.any() or not spelt[negative].all() or (~negative).sum() < 2:
        return False
    depth, below = -values[0], counts[negative].sum()
    if values[-1] < _LOPSIDED * depth or negative.sum() > _NEIGHBOURS / 2:
        return False
    just_above = counts[~negative & (values <= _GAP * (depth + 1))].sum()
    crowded_at_zero = 2 * counts[values == 0].sum() >= max(counts.max(), 2 * _HEAP)
    return bool(
        (values[~negative] % 1).any()
        or crowded_at_zero
        or values[-1] > _FAR_SMALLER * depth
        or below > just_above + 2 * np.sqrt(just_above + 1)
    )


def _are_prices(values: Array) -> bool:
    """Tell whether values mostly end in 9, as 999 then may."""
    some = values[:: len(values) // 100 + 1]
    return len(some) > 1 and 2 * sum(_spelt(v)[-1] == "9" for v in some) > len(some)


def codes_among(values: Array, counts: Array) -> Array:
    """Mark the likely codes among sorted, distinct values, each seen so many times."""
    spelt, found = _like_codes(values), np.zeros(len(values), dtype=bool)
    found[len(values) - _far_out(values, counts) :] = True
    found[: _far_out(values[::-1], counts[::-1])] = True
    found &= values != 0
    if found.any():
        found[~found] = codes_among(values[~found], counts[~found])
    if found.any() or not spelt.any() or np.array_equal(values, -values[::-1]):
        return found
    found[len(values) - _beyond_a_gap(values, counts, spelt) :] = True
    found |= _heaps(values, counts, spelt)
    if _are_prices(values[~spelt]):
        found &= values > _HEAP * values[~spelt][-1]
    rest = ~found
    low = spelt & ((values < 0) | (values > 90))
    n_low = _beyond_a_gap(*(a[rest][::-1] for a in (values, counts, low)))
    found[np.flatnonzero(rest)[:n_low]] = True
    rest = ~found
    if _below_a_floor(values[rest], counts[rest], spelt[rest]):
        found |= values < 0
    return found


def total_among(values: Array) -> float | None:
    """Give the value that is the sum of the others, with any subtotals or without."""
    if len(values) <= _FEWEST_ADDENDS:
        return None
    largest = float(max(values.max(), values.min(), key=abs))
    with np.errstate(all="ignore"):
        times = values.sum() / np.float64(largest) - 1
    is_sum = abs(times - 1) < _ROUNDING
    with_subtotals = abs(times - 2) < _ROUNDING and len(values) >= _LARGE_GROUP
    if not (is_sum or with_subtotals) or np.count_nonzero(values) <= _FEWEST_ADDENDS:
        return None
    # Values of both signs cancel, so their sum may be any one of them by chance.
    rivals = 1 if (values / largest).min() >= 0 else _STANDS_OUT
    if (rivals * np.abs(values) >= abs(largest)).sum() > 1:
        return None
    # Whole numbers with a small sum hit it by chance, unless it dwarfs them.
    if abs(largest) < 1 / _ROUNDING and not (values % 1).any():
        dwarfs = (_HEAP * np.abs(values) > abs(largest)).sum() == 1
        return largest if is_sum and dwarfs else None
    return largest


def _warn_of_totals(what: str, totals: Sequence[float]) -> None:
    _warn(
        f"{what} has {', '.join(map(_spelt, totals[:5]))}, the sum of its other "
        "values. If that is a Total row, leave it out.",
        InputWarning,
    )


def warn_of_codes(
    what: str,
    values: Array,
    frequencies: Array | None = None,
    top_code: float | None = None,
) -> None:
    """Warn of codes and of a total. A declared `top_code` is neither."""
    values = np.ascontiguousarray(values)
    finite = np.isfinite(values)
    values = values if finite.all() else values[finite]
    _refuse_absurd(what, values)
    if frequencies is None:
        if (total := total_among(values)) is not None:
            _warn_of_totals(what, [total])
            values = values[values != total]
        if not _may_hold_codes(values):
            return
        distinct, counts = np.unique(values, return_counts=True)
    else:
        distinct, atom = np.unique(values, return_inverse=True)
        counts = np.bincount(atom, frequencies[finite])
    found = codes_among(distinct, counts)
    named = found & (distinct != top_code)
    if named.any():
        listed = ", ".join(
            f"{_spelt(value)} ({counted(count, 'time')})"
            for value, count in zip(distinct[named], counts[named], strict=True)
        )
        rest = distinct[~found]
        _warn(
            f"{what} has {listed}, unlike its other values, which run from "
            f"{rest[0]:,.6g} to {rest[-1]:,.6g}. Each is used as a real value. Set "
            "any missing-value code to NaN.",
            InputWarning,
        )


def warn_of_codes_in_groups(what: str, samples: Sequence[Array]) -> None:
    """Look for a total in each group, and for codes in all of them together."""
    totals = [total_among(sample) for sample in samples]
    usual = 2 * sum(total is not None for total in totals) > len(samples)
    found, kept = [], []
    for sample, total in zip(samples, totals, strict=True):
        if total is not None and (usual or len(sample) >= _LARGE_GROUP):
            found.append(total)
            sample = sample[sample != total]
        kept.append(sample)
    if found:
        _warn_of_totals(f"A group's {what}", found)
    if kept:
        warn_of_codes(what, np.concatenate(kept))


def warn_of_total_label(what: str, index: pd.Index) -> None:
    """Warn of a row that is labelled as a total, whatever it holds."""
    if isinstance(index, pd.MultiIndex) or index.dtype.kind in "biufmM":
        return
    labels = [v for v in index.tolist() if isinstance(v, str) and _TOTAL.fullmatch(v)]
    if labels:
        _warn(
            f"{what} has a row labelled {few(labels, 1)}, which is used like any "
            "other. If it is a total, leave it out.",
            InputWarning,
        )


def warn_of_codes_in_features(
    data: pd.DataFrame, names: Iterable[Hashable], keep: Array, formula: Any = None
) -> None:
    """Check the kept rows of each numeric column, unless it only names levels."""
    warn_of_total_label("data", data.index[keep])
    for name in names:
        column = data[name] if keep.all() else data[name][keep]
        if kind_of(column) in ("int", "float") and not _only_levels(name, formula):
            warn_of_codes(f"Column {name!r}", as_floats(column, f"Column {name!r}"))


def _only_levels(name: Hashable, formula: str | None) -> bool:
    """Tell whether a formula uses a column only in C(), where a code is one level."""
    word = rf"(?<![\w.]){re.escape(str(name))}(?!\w)"
    as_levels = rf"\bC\(\s*(?:{word}|Q\(['\"]{word}['\"]\))\s*[,)]"
    uses = len(re.findall(word, formula or ""))
    return 0 < uses == len(re.findall(as_levels, formula or ""))
