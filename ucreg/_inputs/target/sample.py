"""Read a sample of target values."""

from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_amounts, as_floats, as_series
from ..mistakes.codes import warn_of_codes, warn_of_total_label
from ..mistakes.misreads import check_one_column
from . import tables
from .brackets import are_brackets, notice_table
from .cells import Cells
from .distributions import is_distribution
from .provenance import Provenance


def as_sample(values: Any, what: str) -> tuple[pd.Series, Array]:
    """Read numbers, unless they are a table, its labels, or several distributions."""
    if (
        isinstance(values, pd.DataFrame)
        and values.shape[1] > 1
        and are_brackets(values.iloc[:, 0])
    ):
        raise InputError(
            f"{what} looks like a table of brackets. Use Marginal.from_table("
            f"frame.set_index({values.columns[0]!r})[{values.columns[1]!r}])."
        )
    series = as_series(values, what)
    if isinstance(getattr(series.index, "categories", series.index), pd.IntervalIndex):
        raise InputError(
            f"{what} looks like a table of brackets, {few(series.index, 3)}, and not a "
            "sample of values. Use Marginal.from_table(counts), or from_brackets. If "
            "these are the values, pass target.to_numpy()."
        )
    try:
        sample = as_floats(series, what)
    except InputError:
        if any(map(is_distribution, series)):
            raise InputError(
                f"{what} is a list of Marginals or distributions, which does not say "
                "whose each is. Pass one for everyone, or a dict {level: Marginal} "
                "with target_by=."
            ) from None
        if are_brackets(series):
            raise InputError(
                f"{what} holds the labels of brackets, such as {few(series, 3)}. Use "
                "Marginal.from_table(target.value_counts(), n=target.count())."
            ) from None
        raise
    notice_table(series.index, what)
    return series, sample


def _read(
    values: Any, weights: Any, top_code: float | None
) -> tuple[Array, Array, int]:
    """Give the usable values, their shares, and how many were missing."""
    series, sample = as_sample(values, "target")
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
    warn_of_total_label("target", series.index[keep])
    # Weights on values that never repeat are likely to be a table's counts.
    tabulated = (
        weights is not None
        and not (weight[keep] % 1).any()
        and pd.Index(sample[keep]).is_unique
    )
    warn_of_codes("target", sample[keep], weight[keep] if tabulated else None, top_code)
    return sample[keep], weight[keep] / weight[keep].sum(), int(missing.sum())


def fill_sample(
    values: Any, weights: Any, top_code: float | None, mean: float | None
) -> tuple[Cells, Provenance, tuple[Array, Array], float | None]:
    """Give cells, their origin, the points' noise and ties, and the tail's size."""
    sample, weight, n_missing = _read(values, weights, top_code)
    mass: Array
    noise: Array
    if weights is None:
        distinct, count = np.unique(sample, return_counts=True)
        mass, noise = count / len(sample), count / len(sample) ** 2
    else:
        distinct, atom, count = np.unique(
            sample, return_inverse=True, return_counts=True
        )
        mass, noise = np.bincount(atom, weight), np.bincount(atom, weight**2)
    source = f"{'' if weights is None else 'weighted '}sample of {len(sample):,}"
    below = len(distinct)
    cells, tails = Cells.points(distinct, mass), []
    if top_code is not None:
        below = int(np.searchsorted(distinct, top_code))
        if below < 2 or below == len(distinct):
            raise InputError(
                f"top_code={top_code!r} must have values at or above it, and two "
                f"different ones below; the sample runs from {distinct[0]:g} to "
                f"{float(distinct[-1])!r}."
            )
        body = Cells.points(distinct[:below], mass[:below])
        cells, tail = tables.fill_top(body, top_code, mean)
        source, tails = f"top-coded {source}", [tail]
    provenance = Provenance(
        source,
        len(sample),
        tuple(tails),
        known_mean=mean is not None,
        is_sample=True,
        weighted=weights is not None,
        n_missing=n_missing,
    )
    points = noise[:below], 1 - 1 / count[:below]
    effective_n = mass[below:].sum() / noise[below:].sum() if tails else None
    return cells, provenance, points, effective_n
