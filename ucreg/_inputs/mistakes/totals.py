"""Spot a Total row, by its value or by its label."""

import re

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._checks.notes import ambiguous
from ..._typing import Array

_TOTAL = re.compile(r"\W*(?:(?:grand|sub)\W?)?totals?\W*", re.IGNORECASE)
#: With fewer values that are not zero, one is too often the sum of others by chance.
_FEWEST_ADDENDS = 6
#: With this many, that chance stays small over hundreds of groups, or with subtotals.
MANY_ADDENDS = 20
#: A printed total differs by this part from the sum of its rounded rows.
_ROUNDING = 5e-4


def total_among(values: Array, rounding: float = _ROUNDING) -> float | None:
    """Give the value that is the sum of the others, with any subtotals or without."""
    if np.count_nonzero(values) <= _FEWEST_ADDENDS:
        return None
    largest = float(max(values.max(), values.min(), key=abs))
    with np.errstate(all="ignore"):
        times = values.sum() / largest - 1
    is_sum = abs(times - 1) < rounding
    if not (is_sum or abs(times - 2) < rounding and len(values) >= MANY_ADDENDS):
        return None
    # Small whole numbers hit a sum by chance, and so do values of both signs, which
    # cancel. A total must then be several times the size of any other value.
    small = abs(largest) < 1 / _ROUNDING and not (values % 1).any()
    margin = 5 if small else 1 if (values / largest).min() >= 0 else 2
    stands_out = (margin * np.abs(values) >= abs(largest)).sum() == 1
    return largest if stands_out and (is_sum or not small) else None


def refuse_total(what: str, total: float) -> None:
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
