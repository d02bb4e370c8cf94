"""Read whatever was given as the target: one for everyone, or one for each group."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.core.groupby import SeriesGroupBy

from ..._checks.messages import counted
from ..._checks.notes import dropped, keep
from ..._data.distribution import Distribution
from ..._typing import Array
from ..columns import as_series, require
from ..mistakes.codes import check_codes_in_groups
from .distributions import is_distribution
from .marginal import Marginal
from .provenance import Provenance
from .sample import read_values, warn_of_missing


def as_marginal(target: Any) -> Marginal:
    if isinstance(target, Marginal):
        return target
    if is_distribution(target):
        return Marginal.from_distribution(target)
    return Marginal.from_sample(target)


class Target(NamedTuple):
    """A marginal as the rest of the package reads it."""

    distribution: Distribution
    provenance: Provenance
    #: The least and the greatest value that it holds or allows.
    ends: tuple[float, float]

    @classmethod
    def of(cls, target: Any) -> "Target":
        """Read a sample, a distribution or a marginal."""
        marginal = as_marginal(target)
        keep(marginal._provenance.notes)
        ends = float(marginal._cells.low.min()), float(marginal._cells.high.max())
        return cls(marginal._distribution, marginal._provenance, ends)

    @property
    def n_values(self) -> int:
        """The size of a sample. A table has no values."""
        return (self.provenance.n or 0) if self.provenance.is_sample else 0

    @property
    def sample(self) -> Array:
        """The values of a sample that has no weights."""
        counts = np.rint(self.distribution.mass * self.n_values).astype(int)
        return np.repeat(self.distribution.raw, counts)

    def with_longer_top(self, factor: float) -> Distribution | None:
        """Stretch a top tail as far as its length is in doubt. A known mean stays."""
        origin = self.provenance
        values, mass = self.distribution.values, self.distribution.mass
        tail = next((t for t in origin.tails if t.side > 0 and t.doubt), None)
        if tail is None:
            return None
        change = (factor**tail.doubt - 1) * np.maximum(values - tail.edge, 0)
        if origin.known_mean:
            room = (values - values[0]) * (values < tail.edge)
            change -= room * min(mass @ change / (mass @ room), 0.5)
        return replace(self.distribution, values=values + change, raw=values + change)

    def with_longer_bottom(self, factor: float) -> Distribution | None:
        """Stretch a table's lowest bracket towards its floor, on a log scale."""
        if self.provenance.brackets is None:
            return None
        (edges, shares), values = self.provenance.brackets, self.distribution.values
        floor, edge = edges[np.flatnonzero(shares)[0] :][:2]
        floor = 0 if np.isinf(floor) and values[0] > 0 else floor
        under = np.minimum(values, edge)
        if np.isinf(floor):
            moved = edge + factor * (under - edge)
        elif floor < edge:
            moved = (
                floor + (edge - floor) * ((under - floor) / (edge - floor)) ** factor
            )
        else:
            return None
        values = np.where(values < edge, moved, values)
        return replace(self.distribution, values=values, raw=values)

    def with_even_ranges(self) -> Distribution | None:
        """Spread people evenly over each range whose shape is a guess."""
        if self.provenance.filled is None or not len(self.provenance.filled):
            return None
        values, mass = self.distribution.values.copy(), self.distribution.mass
        for low, high in self.provenance.filled:
            own = slice(*np.searchsorted(self.distribution.values, [low, high]))
            places = (np.cumsum(mass[own]) - mass[own] / 2) / mass[own].sum()
            values[own] = low + (high - low) * places
        values = np.where(self.distribution.tied > 0, self.distribution.values, values)
        values = np.maximum.accumulate(values)
        return replace(self.distribution, values=values, raw=values)


def is_by_group(target: Any) -> bool:
    return isinstance(target, Mapping | SeriesGroupBy)


def name_of(target: Any) -> str | None:
    if isinstance(target, pd.DataFrame) and target.shape[1] == 1:
        target = target.iloc[:, 0]
    target = target.obj if isinstance(target, SeriesGroupBy) else target
    name = target.name if isinstance(target, pd.Series) else None
    return name if isinstance(name, str) else None


def _as_sample(values: Any, what: str, missing: str) -> pd.Series:
    series = as_series(values, what)
    if missing == "raise":
        require(series.notna(), series, what, "no missing value")
    return series


def _of_one_group(values: Array) -> Target:
    """A group's sample may be tiny, and need not vary."""
    atoms, count = np.unique(values[~np.isnan(values)], return_counts=True)
    size = int(count.sum())
    return Target(
        Distribution(atoms, count / size, count / size**2, 1 - 1 / count, atoms),
        Provenance("sample", size, is_sample=True, n_missing=len(values) - size),
        (atoms[0], atoms[-1]),
    )


def read_target(target: Any, missing: str) -> Target | dict[Any, Target]:
    """Give the target, or that of each level which has one."""
    if is_distribution(target):
        return Target.of(target)
    if not is_by_group(target):
        return Target.of(_as_sample(target, "target", missing))
    if isinstance(target, SeriesGroupBy):
        if n_lost := target.ngroup().isna().sum():
            dropped([f"{counted(n_lost, 'target value')} (missing group)"])
        # A list of one column gives tuples as levels.
        target = {
            k[0] if isinstance(k, tuple) and len(k) == 1 else k: v for k, v in target
        }
    targets, samples = {}, []
    for level, given in target.items():
        if is_distribution(given):
            targets[level] = Target.of(given)
            continue
        what = f"The target of {level!r}"
        values = read_values(_as_sample(given, what, missing), what)
        if not np.isnan(values).all():
            targets[level] = _of_one_group(values)
            samples.append(values)
    check_codes_in_groups([values[~np.isnan(values)] for values in samples])
    warn_of_missing(sum(np.isnan(values).sum() for values in samples))
    return targets
