"""Spot tables that read_csv has misread without complaint.

When the rows of a file have one field more than its header, read_csv makes the first
field an index with no name, and shifts the others to the left.
"""

import re

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._typing import Array
from ...exceptions import InputError, InputWarning, _warn

ID_NAME = re.compile(
    r"id$|^id|(?:^|[\W_])(?:no|nr|number|key|code)$|^(?:index|person|respondent)$",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"-?[A-Z]{0,2}[$€£¥₹] ?-?[\d.]+|-?\d{1,3}(?:[. ]\d{3})+")


def _counts_up(index: pd.Index) -> bool:
    """Whether an index runs 0, 1, 2, ..., perhaps with gaps, repeats or restarts."""
    if index.dtype.kind not in "iu":
        return False
    return bool(np.isin(np.diff(index.to_numpy(dtype=float)), (0, 1)).mean() > 0.7)


def _are_row_numbers(index: pd.Index) -> bool:
    """Whether an index may be what stacking, filtering or sampling rows leaves."""
    if index.dtype.kind not in "iu" or index.min() < 0:
        return False
    labels = np.sort(index.to_numpy(dtype=float))
    if labels[-1] == 0:
        return False
    if labels[-1] - labels[0] >= len(labels) / 20 and _counts_up(index):
        return True
    even = np.linspace(0, 1, len(labels))
    uneven = np.abs((labels + 0.5) / (labels[-1] + 1) - even).max()
    starts_low = labels[0] - 1 <= 12 * labels[-1] / len(labels)
    return bool(starts_low and uneven < 0.05 + 1.7 / np.sqrt(len(labels)))


def refuse_shifted(frame: pd.DataFrame, argument: str) -> None:
    """Catch rows that end in a separator, in a table whose first field repeats."""
    index = frame.index
    if (
        frame.size
        and not any(index.names)
        and index.has_duplicates
        and not (_counts_up(index) and not index.is_monotonic_increasing)
        and frame.iloc[:, -1].isna().all()
    ):
        raise InputError(_shifted(frame, argument))


def warn_of_shifted_features(data: pd.DataFrame) -> None:
    """Catch rows that end in a separator, in a table whose first field is the id."""
    if (
        data.size
        and not any(data.index.names)
        and not data.index.equals(pd.RangeIndex(len(data)))
        and ID_NAME.search(str(data.columns[0]))
        and data.iloc[:, -1].isna().all()
        and not (data.iloc[:, 0].dtype.kind != "f" and data.iloc[:, 0].is_unique)
    ):
        _warn(_shifted(data, "data"), InputWarning)


def _shifted(frame: pd.DataFrame, argument: str) -> str:
    return (
        f"The columns of {argument} look shifted: {frame.columns[-1]!r} is empty and "
        f"the index holds {few(frame.index, 3)}. If the file's rows end in a "
        "separator, use read_csv(..., index_col=False). Otherwise drop that column."
    )


def check_one_column(series: pd.Series, sample: Array) -> None:
    """Catch a table of counts, a first value as header, and numbers split at commas."""
    name = series.name
    if not isinstance(name, str):
        return
    if (
        name in ("count", "proportion")
        and not isinstance(series.index, pd.RangeIndex)
        and series.index.is_unique
        and (np.diff(sample) <= 0).all()
    ):
        _warn(
            "target looks like the result of value_counts(), but is read as a sample. "
            "For a table, use Marginal.from_sample(table.index, weights=table). If the "
            "values are right, pass target.to_numpy().",
            InputWarning,
        )
        return
    is_year = re.fullmatch(r"(19|20)\d\d", name)
    if re.fullmatch(r"-?\d*\.?\d+([eE][-+]?\d+)?", name.strip()) and (
        sample.min() <= float(name) <= sample.max() or not is_year
    ):
        _warn(
            f"target is named {name!r}, which looks like its first value. If the file "
            "has no header, use read_csv(..., header=None). Otherwise rename it.",
            InputWarning,
        )
    if not any(series.index.names) and sample.min() >= 0:
        _check_commas(series, sample)


def _check_commas(series: pd.Series, sample: Array) -> None:
    """Under a one-name header, "3,25" becomes index 3 and value 25."""
    index = series.index
    if isinstance(index, pd.RangeIndex) or _are_row_numbers(index):
        return
    ceiling = 10.0 ** len(str(int(sample.max())))
    like_digits = (
        sample.max() >= 0.7 * ceiling
        and sample.min() <= 0.2 * ceiling
        and sample.mean() >= 0.25 * ceiling
        and sample.std() >= 0.24 * ceiling
    )
    # Only a comma between thousands can have a fraction after it.
    if (sample != sample.round()).any() and not (like_digits and ceiling == 1000):
        return
    if isinstance(index, pd.MultiIndex):
        # Two commas, as in "1,250,000", make two levels.
        likely = like_digits and ceiling == 1000 and index.dtypes.iloc[-1].kind in "if"
    elif index.dtype.kind in "iuf":
        distinct = index.nunique()
        repeats = 2 < distinct < 0.55 * len(index)
        sparse = float(index.max()) - float(index.min()) > 3 * distinct
        likely = (
            (like_digits and (sparse or index.has_duplicates))
            or (repeats and not index.is_monotonic_increasing)
            or (index.min() == index.max() == 0 and ceiling > 10)
        )
    else:
        likely = all(map(_AMOUNT.fullmatch, map(str, index[:20])))
    if not likely:
        return
    joined = (f"{a},{b:g}" for a, b in series.head(3).astype(float).items())
    _warn(
        "target looks like numbers split at a comma, with the first part in the index: "
        f"{few(joined)}. Read the file with read_csv(..., sep=';'), and decimal=',' or "
        "thousands=','. If the values are right, pass target.to_numpy().",
        InputWarning,
    )
