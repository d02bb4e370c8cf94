"""Refuse tables that read_csv has misread without complaint.

When the rows of a file have one field more than its header, read_csv makes the first
field an index with no name, and shifts the others to the left.
"""

import re

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._checks.notes import ambiguous
from ..._typing import Array


def _has_own_labels(index: pd.Index) -> bool:
    """Tell whether an index with no name holds more than the rows' numbers."""
    return not (any(index.names) or index.equals(pd.RangeIndex(len(index))))


def _counts_up(index: pd.Index) -> bool:
    """Tell whether an index mostly rises by ones, as that of stacked frames does."""
    return index.dtype.kind in "iu" and np.isin(np.diff(index), (0, 1)).mean() > 0.7


def check_not_shifted(frame: pd.DataFrame, argument: str) -> None:
    """Catch rows that end in a separator."""
    if min(frame.shape) < 2 or not frame.iloc[:, -1].isna().all():
        return
    index = frame.index
    stacked = _counts_up(index) and index[0] == 0 and (np.diff(index) < 0).any()
    if _has_own_labels(index) and not stacked:
        ambiguous(
            "shifted-columns",
            argument,
            f"The columns of {argument} look shifted: {frame.columns[-1]!r} is empty "
            f"and the index holds {few(frame.index, 3)}. If the file's rows end in a "
            "separator, use read_csv(..., index_col=False). If not, drop that column.",
        )


def _split_at_commas(index: pd.Index, sample: Array) -> bool:
    """Under a one-name header, "3,25" becomes index 3 and value 25.

    The values are then last digits, or the index repeats a few first ones.
    """
    if not _has_own_labels(index) or sample.min() < 0:
        return False
    ceiling = 10.0 ** len(str(int(sample.max())))
    if ceiling != 1000 and (sample % 1).any():  # Only thousands have a fraction too.
        return False
    first = index.get_level_values(-1)
    if first.dtype.kind in "iu" and index.nlevels == 1:
        # The numbers of sampled rows cover their range evenly.
        spread = np.sort(first) / max(first.max(), 1) - np.linspace(0, 1, len(first))
        sampled = np.abs(spread).max() < 0.05 + 1.7 / np.sqrt(len(first))
        if (
            _counts_up(first) and np.ptp(first.to_numpy()) >= len(first) / 20
        ) or sampled:
            return False
    elif not all(
        re.fullmatch(r"\W*([A-Z]+\$)?\W*[\d. ]+", str(label)) for label in first[:20]
    ):
        return False
    like_digits = min(sample.mean(), sample.std()) >= 0.24 * ceiling
    return bool(
        like_digits or 1 < index.nunique() < 0.55 * len(index) or (first == 0).all()
    )


def check_one_column(series: pd.Series, sample: Array) -> None:
    """Catch a table of counts, and numbers split at commas."""
    name, index = series.name, series.index
    if not isinstance(name, str):
        return
    counts = name in ("count", "proportion") and (np.diff(sample) <= 0).all()
    if counts and index.is_unique and not isinstance(index, pd.RangeIndex):
        doubt = (
            "looks like the result of value_counts(), and not a sample. For a "
            "table, use Marginal.from_sample(table.index, weights=table)"
        )
    elif _split_at_commas(index, sample):
        doubt = (
            "looks like numbers split at a comma, with the first parts as row labels: "
            f"{few(index, 3)}. Read the file with read_csv(..., sep=';'), and "
            "decimal=',' or thousands=','"
        )
    else:
        return
    ambiguous("not-a-sample", "target", f"target {doubt}.")
