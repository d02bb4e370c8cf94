"""Read a sample of target values."""

from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_amounts, as_floats, as_series
from ..mistakes.misreads import check_one_column


def read_sample(values: Any, weights: Any) -> tuple[Array, Array, int]:
    """Give the usable values, their shares, and how many were missing."""
    series = as_series(values, "target")
    if isinstance(getattr(series.index, "categories", series.index), pd.IntervalIndex):
        raise InputError(
            f"target looks like a table of brackets, {few(series.index, 3)}, and not a "
            "sample of values. Use Marginal.from_brackets(edges, counts). If these "
            "are the values, pass target.to_numpy()."
        )
    sample = as_floats(series, "target")
    if np.isinf(sample).any():
        raise InputError(
            f"target has infinite values: {few(sample[np.isinf(sample)])}. Set them "
            "to NaN to drop them, or use Marginal.from_sample(..., top_code=...)."
        )
    weight = np.ones(len(sample))
    if weights is not None:
        labelled = pd.Series | pd.DataFrame
        both_labelled = isinstance(values, labelled) and isinstance(weights, labelled)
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
    check_one_column(series, sample[keep])
    return sample[keep], weight[keep] / weight[keep].sum(), int(missing.sum())
