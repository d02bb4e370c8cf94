"""Read a sample of target values."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._data.distribution import SampleDesign
from ..._typing import Array
from ..._variance.designs import SamplingDesign
from ...exceptions import InputError
from ..columns import as_amounts, as_floats, as_series
from ..mistakes.codes import check_codes
from ..mistakes.misreads import check_one_column
from ..mistakes.totals import check_total_label
from ..sampling import stratified
from .brackets import are_brackets, notice_table
from .cells import Cells
from .distributions import is_distribution
from .means import fill_top
from .provenance import Provenance
from .suspicions import check_not_copied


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


def _beside(values: Any, column: Any, argument: str, size: int) -> pd.Series | None:
    """Read an option that has an entry for each of the target's values."""
    if column is None:
        return None
    labelled, series = pd.Series | pd.DataFrame, as_series(column, argument)
    both_labelled = isinstance(values, labelled) and isinstance(column, labelled)
    if len(series) != size or (both_labelled and not column.index.equals(values.index)):
        raise InputError(
            f"{argument} ({len(series):,}) must have the length, and any index, of "
            f"the target values ({size:,}). Take both from one frame."
        )
    return series


def _read(
    values: Any, weights: Any, top_code: float | None
) -> tuple[Array, Array, Array, int]:
    """Give the usable values, their weights, their mask, and how many were missing."""
    series, sample = as_sample(values, "target")
    if np.isinf(sample).any():
        raise InputError(
            f"target has infinite values: {few(sample[np.isinf(sample)])}. Set them "
            "to NaN to drop them, or use Marginal.from_sample(..., top_code=...)."
        )
    weight = np.ones(len(sample))
    if weights is not None:
        column = _beside(values, weights, "weights", len(sample))
        weight = as_amounts(column, "weights", missing_ok=True)
    missing = np.isnan(sample) | np.isnan(weight)
    keep = ~missing & (weight > 0)
    if keep.sum() < 2:
        raise InputError(
            f"target needs at least two usable values; it has {keep.sum()} of "
            f"{len(sample)}. Pass the whole sample, or a Marginal."
        )
    check_one_column(series, sample[keep])
    check_total_label("target", series.index[keep])
    # Weights on values that never repeat are likely to be a table's counts.
    tabulated = (
        weights is not None
        and not (weight[keep] % 1).any()
        and pd.Index(sample[keep]).is_unique
    )
    if weights is not None and not tabulated:
        check_codes("The target's weights", weight[keep])
    check_codes("target", sample[keep], weight[keep] if tabulated else None, top_code)
    return sample[keep], weight[keep], keep, int(missing.sum())


class Drawn(NamedTuple):
    """What was said of how a sample was drawn."""

    weights: Any = None
    groups: Any = None
    strata: Any = None
    n: int | None = None


def _design_of(values: Any, drawn: Drawn, keep: Array) -> SamplingDesign | None:
    groups = _beside(values, drawn.groups, "groups", len(keep))
    strata = _beside(values, drawn.strata, "strata", len(keep))
    if groups is None and strata is None:
        return None
    if drawn.n is not None:
        raise InputError(
            "n= cannot be combined with groups= or strata=, which already tell how "
            "precise the sample is."
        )
    if groups is not None and groups[keep].hasnans:
        raise InputError(
            f"groups is missing for {groups[keep].isna().sum():,} of the target's "
            "values. Every sampled value has a cluster; fill it."
        )
    return stratified(groups, strata, None, keep, keep)


class Points(NamedTuple):
    """What a sample knows of its cells that are single values, and of its tail."""

    noise: Array
    tied: Array
    tail_size: float | None
    design: SampleDesign | None


def fill_sample(
    values: Any, drawn: Drawn, top_code: float | None, mean: float | None
) -> tuple[Cells, Provenance, Points]:
    weights, n = drawn.weights, drawn.n
    sample, given, keep, n_missing = _read(values, weights, top_code)
    weight = given / given.sum()
    design = _design_of(values, drawn, keep)
    distinct, atom, count = np.unique(sample, return_inverse=True, return_counts=True)
    if n is None and drawn.groups is None:
        check_not_copied(distinct, count)
    mass: Array
    noise: Array
    mass, noise = count / len(sample), count / len(sample) ** 2
    if weights is not None:
        mass, noise = np.bincount(atom, weight), np.bincount(atom, weight**2)
    if n is not None and n > len(sample):  # The values are a table of so many people.
        noise, count = mass / n, np.maximum(count, mass * n)
    elif n is not None:  # Unequal weights may already be worth fewer.
        noise = noise / min(n * noise.sum(), 1)
    if design is not None:
        ranks = weight * (np.cumsum(mass) - mass / 2 - 0.5)[atom]
        noise *= max(
            np.sum(design.deviations(ranks) ** 2) / (ranks @ ranks + 1e-100), 1
        )
    source = f"{'' if weights is None else 'weighted '}sample of {len(sample):,}"
    source += "" if n is None else f", counted as {n:,}"
    source += "" if design is None else f", whose design has {design.df:,} df"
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
        cells, tail = fill_top(body, top_code, mean, len(sample))
        source, tails = f"top-coded {source}", [tail]
    provenance = Provenance(
        source,
        max(n or 0, len(sample)),
        tuple(tails),
        known_mean=mean is not None,
        is_sample=True,
        weights=None if weights is None else given,
        n_missing=n_missing,
        clustered=drawn.groups is not None or n is not None,
    )
    tail_size = mass[below:].sum() / noise[below:].sum() if tails else None
    own = None
    if design is not None:
        atom = np.minimum(atom, below)
        own = SampleDesign(design.deviations, design.df, weight, atom, below)
    return (
        cells,
        provenance,
        Points(noise[:below], 1 - 1 / count[:below], tail_size, own),
    )
