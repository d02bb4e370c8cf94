"""Read a sample of target values."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._checks.messages import counted
from ..._data.distribution import SampleDesign
from ..._typing import Array
from ..._variance.designs import SamplingDesign
from ...exceptions import DroppedDataWarning, InputError, _warn
from ..columns import as_amounts, as_floats, as_series, require
from ..mistakes.codes import check_codes, check_total_label
from ..mistakes.misreads import check_one_column
from ..strata import check_nesting, stratified
from .brackets import check_not_a_table
from .cells import Cells
from .means import fill_top
from .provenance import Provenance
from .suspicions import check_not_copied


def read_values(series: pd.Series, what: str) -> Array:
    """Read a sample's numbers, unless they are the counts of a table."""
    values = as_floats(series, what)
    require(~np.isinf(values), series, what, "finite numbers")
    check_not_a_table(series.index, what)
    return values


def missing_phrase(n_missing: int) -> str:
    return f"{counted(n_missing, 'target value')} (missing)"


def warn_of_missing(n_missing: int) -> None:
    """The model's summary counts them, over all of its groups."""
    if n_missing:
        _warn(f"Dropped {missing_phrase(n_missing)}.", DroppedDataWarning)


def _beside(values: Any, column: Any, argument: str, size: int) -> pd.Series | None:
    """Read an option that has an entry for each of the target's values."""
    if column is None:
        return None
    labelled, series = pd.Series | pd.DataFrame, as_series(column, argument)
    both_labelled = isinstance(values, labelled) and isinstance(column, labelled)
    if len(series) != size or (both_labelled and not column.index.equals(values.index)):
        raise InputError(
            f"{argument} ({len(series):,}) must have the length, and any labels, of "
            f"the target values ({size:,}). Take both from one frame."
        )
    return series


def _read(
    values: Any, weights: Any, top_code: float | None
) -> tuple[Array, Array, Array, int]:
    """Give the usable values, their weights, their mask, and how many were missing."""
    series = as_series(values, "target")
    sample = read_values(series, "target")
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
    warn_of_missing(missing.sum())
    return sample[keep], weight[keep], keep, int(missing.sum())


class Drawn(NamedTuple):
    """What was said of how a sample was drawn."""

    weights: Any = None
    groups: Any = None
    strata: Any = None
    n: int | None = None


def _design_of(
    values: Any, drawn: Drawn, keep: Array, sample: Array
) -> SamplingDesign | None:
    groups = _beside(values, drawn.groups, "groups", len(keep))
    strata = _beside(values, drawn.strata, "strata", len(keep))
    if groups is None and strata is None:
        return None
    if drawn.n is not None:
        raise InputError(
            "n= cannot be combined with groups= or strata=, which already tell how "
            "precise the sample is."
        )
    if groups is not None:
        require(groups.notna() | ~keep, groups, "groups", "a cluster for every value")
    design = stratified(groups, strata, None, keep, keep)
    if groups is not None and strata is not None:
        ranks = pd.Series(sample).rank(pct=True).to_numpy()
        check_nesting(groups[keep], design, ranks[:, None] - 0.5)
    return design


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
    design = _design_of(values, drawn, keep, sample)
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
