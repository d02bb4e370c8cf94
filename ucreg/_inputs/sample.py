"""Read a sample of target values."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .._typing import Array
from ..exceptions import InputError, InputWarning, _warn
from .columns import as_amounts, as_floats, as_series
from .messages import few


def read_sample(values: Any, weights: Any) -> tuple[Array, Array, int]:
    """Give the usable values, their shares, and how many were missing."""
    series = as_series(values, "target")
    sample = as_floats(series, "target")
    if np.isinf(sample).any():
        raise InputError(
            f"target has infinite values: {few(sample[np.isinf(sample)])}. Set them "
            "to NaN to drop them, or use Marginal.from_sample(..., top_code=...)."
        )
    weight = np.ones(len(sample))
    if weights is not None:
        both_labelled = isinstance(values, pd.Series) and isinstance(weights, pd.Series)
        weight = as_amounts(weights, "weights", missing_ok=True)
        if len(weight) != len(sample) or (
            both_labelled and not weights.index.equals(values.index)
        ):
            raise InputError(
                f"weights ({len(weight):,}) must have the length, and any index, of "
                f"the target values ({len(sample):,}). Take both from one frame."
            )
    missing = np.isnan(sample) | np.isnan(weight)
    keep = ~missing & (weight > 0)
    if keep.sum() < 2:
        raise InputError(
            f"target needs at least two usable values; it has {keep.sum()} of "
            f"{len(sample)}. Pass the whole sample, or a Marginal."
        )
    _check_file_was_read(series, sample[keep])
    return sample[keep], weight[keep] / weight[keep].sum(), int(missing.sum())


def _check_file_was_read(series: pd.Series, sample: Array) -> None:
    """Catch the two ways in which read_csv silently misreads a one-column file."""
    if isinstance(series.name, str) and re.fullmatch(r"-?\d+\.\d+|\d{2,}", series.name):
        _warn(
            f"target is named {series.name!r}, which looks like its first value. If "
            "the file has no header, use read_csv(..., header=None).",
            InputWarning,
        )
    # "3,25" under a one-name header becomes index 3 and value 25.
    index = series.index
    if (
        isinstance(index, pd.RangeIndex)
        or index.name is not None
        or not isinstance(series.name, str)
        or not pd.api.types.is_numeric_dtype(index)
        or sample.min() < 0
        or (sample != sample.round()).any()
    ):
        return
    ceiling = 10 ** len(str(int(sample.max())))
    like_digits = sample.max() >= 0.7 * ceiling and sample.min() <= 0.2 * ceiling
    if (
        not like_digits
        or sample.mean() < 0.25 * ceiling
        or sample.std() < 0.24 * ceiling
    ):
        return
    message = (
        "target looks like numbers split at a comma, with the first part in the "
        "index: "
        f"{few(f'{a},{b:.0f}' for a, b in series.head(3).astype(float).items())}. "
        "Read the file with read_csv(..., sep=';', decimal=',') or thousands=','. If "
        "the values are right, pass target.to_numpy()."
    )
    distinct = index.nunique()
    if 2 < distinct < 0.55 * len(index):
        raise InputError(message)
    if index.max() - index.min() > 3 * distinct or index.has_duplicates:
        _warn(message, InputWarning)
