"""Warn of counts that are probably not what they are passed as."""

from collections.abc import Sequence

import numpy as np

from ..._checks.messages import few
from ..._typing import Array
from ...exceptions import InputWarning, _warn

#: Offices round and perturb their rows, which then miss their total by up to this part.
ROUNDING = 0.02
#: This many counts seldom rise all the way, or hold their own sum, by chance.
_MANY_RISING, _MANY_ADDENDS = 4, 5
#: This many values are seldom seen equally often by chance, with few seen once more.
_MANY_COPIED = 20


def is_whole(total: float) -> bool:
    """Tell whether a sum is that of shares or of percentages."""
    return any(abs(total / whole - 1) <= ROUNDING for whole in (1, 100))


def warn_if_cumulative(
    counts: Array, totals: Sequence[float | None], advice: str
) -> bool:
    """Warn of counts that only rise, or that only fall from everyone."""
    wholes = np.array([1, 100, *filter(None, totals)])
    steps = np.diff(counts)
    if len(counts) < 3 or np.isclose(counts.sum(), wholes, rtol=ROUNDING).any():
        return False
    reaches_all = np.isclose(counts.max(), wholes, rtol=ROUNDING / 10).any()
    rising, falling, many = (steps >= 0).all(), (steps <= 0).all(), _MANY_RISING - 1
    suspect = (rising and (steps > 0).sum() >= (2 if reaches_all else many)) or (
        falling and reaches_all and (steps < 0).sum() >= many
    )
    if suspect:
        _warn(
            f"counts looks cumulative, as it only {'rises' if rising else 'falls'}: "
            f"{few(counts, 12)}. Each is read as the people in one bracket. If they "
            f"are running totals, {advice}.",
            InputWarning,
        )
    return bool(suspect)


def warn_if_copied(distinct: Array, times_seen: Array) -> None:
    """Warn of a sample in which most values come the same number of times."""
    if np.allclose(np.diff(distinct, 2), 0, atol=1e-9 * np.ptp(distinct)):
        return  # Such as percentile ranks.
    values_seen = np.bincount(times_seen, minlength=times_seen.max() + 3)
    copies = 2 + int(values_seen[2:].argmax())
    copied = times_seen[times_seen % copies == 0].sum() > times_seen.sum() / 2
    if copied and values_seen[copies] >= _MANY_COPIED * (1 + values_seen[copies + 1]):
        _warn(
            f"Most of the target's values come {copies} times each. If its people are "
            "repeated, as in a file with a row for each imputation, standard errors "
            "are too small: use Marginal.from_sample(values, n="
            f"{times_seen.sum() // copies}). If all are different people, give their "
            "number as n=.",
            InputWarning,
        )


def warn_if_total(counts: Array) -> None:
    """Warn of a first or last count that is the sum of the others."""
    for end in (0, -1) if len(counts) > _MANY_ADDENDS else ():
        is_sum = np.isclose(2 * counts[end], counts.sum(), rtol=ROUNDING / 10)
        if (
            is_sum
            and np.count_nonzero(counts) > _MANY_ADDENDS
            and not is_whole(counts.sum())
        ):
            _warn(
                f"counts has {counts[end]:,.6g}, the sum of the others, which is read "
                "as a bracket. If it is a Total row, leave it out.",
                InputWarning,
            )
