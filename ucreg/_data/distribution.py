"""The target's distribution as the estimators see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from .._typing import Array

#: What a fit keeps of the target is averaged over this many people, but for rounding.
_PEOPLE, _NEARLY = 5, 1 - 1e-6


class SampleDesign(NamedTuple):
    """The clusters or strata of a target's own sample."""

    #: Turns the values' weighted terms into those whose squares add up to a variance.
    deviations: Callable[[Array], Array]
    df: float
    weights: Array
    #: Each value's atom. Top-coded ones have `n_points`, where the tail's atoms start.
    atom: Array
    n_points: int


@dataclass(frozen=True)
class Distribution:
    """Sorted atoms with their probabilities.

    A sample has an atom for each distinct value. A continuous distribution is cut
    into thin cells, each an atom at the cell's mean.
    """

    values: Array
    mass: Array
    #: Sampling variance of each mass, before the masses are rescaled to sum to one.
    mass_variance: Array
    #: The chance that two people in an atom have exactly the same value.
    tied: Array
    #: The values before the formula's left side transformed them.
    raw: Array
    #: If this is given, `mass_variance` allows for it only through a design effect.
    design: SampleDesign | None = None

    @classmethod
    def exact(cls, values: Array, mass: Array) -> "Distribution":
        """Make one that has neither sampling error nor ties."""
        none = np.zeros(len(mass))
        return cls(values, mass, none, none, values)

    @classmethod
    def of_table(cls, values: Array, most: int = 1000) -> "Distribution":
        """Stand for some equally likely values by their quantiles."""
        size = min(values.size, most)
        atoms = np.quantile(values, np.linspace(0, 1, size), method="nearest")
        return cls.exact(atoms, np.full(size, 1 / size))

    @property
    def untransformed(self) -> "Distribution":
        """The distribution before the formula's left side."""
        return Distribution(
            self.raw, self.mass, self.mass_variance, self.tied, self.raw, self.design
        )

    @cached_property
    def mean(self) -> float:
        return float(self.mass @ self.values)

    @cached_property
    def centred(self) -> Array:
        return self.values - self.mean

    @cached_property
    def sd(self) -> float:
        return float(np.sqrt(self.mass @ self.centred**2))

    @cached_property
    def under(self) -> Array:
        """The mass below each atom, and then the whole mass."""
        return np.r_[0, np.cumsum(self.mass)]

    @cached_property
    def ranks(self) -> Array:
        """The mid-distribution function at each atom."""
        return np.cumsum(self.mass) - self.mass / 2

    @property
    def tie_share(self) -> float:
        """The chance that a random pair is tied."""
        return float(self.mass**2 @ self.tied)

    @property
    def effective_size(self) -> float:
        """The size of a simple random sample that is as precise; infinite if exact."""
        return (
            float(1 / self.mass_variance.sum()) if self.mass_variance.any() else np.inf
        )

    def atom_at(self, probability: Array) -> Array:
        return np.searchsorted(self.under[1:-1], probability)

    def redrawn(self, rng: np.random.Generator) -> "Distribution":
        """Draw the masses from their Dirichlet posterior: the Bayesian bootstrap."""
        sampled = self.mass_variance > 0
        scale = np.where(sampled, self.mass_variance / self.mass, 1)
        drawn = scale * rng.standard_gamma(sampled * self.mass / scale)
        mass = np.where(sampled, drawn, self.mass) + 1e-30
        return replace(self, mass=mass / mass.sum())

    def sampling_effects(self, of_atoms: Array) -> Array:
        """Turn derivatives in each atom's mass into effects of its sampling error."""
        centred = of_atoms - self.mass @ of_atoms
        sd = np.sqrt(self.mass_variance)[:, None]
        if (design := self.design) is None:
            return np.multiply(centred, sd, out=centred)
        # The design tells who is in a top-coded tail, but not where in it.
        points, tail = slice(design.n_points), slice(design.n_points, None)
        of_tail = self.mass[tail] @ centred[tail] / (self.mass[tail].sum() or 1)
        of_values = np.vstack([centred[points], of_tail])[design.atom]
        between = design.deviations(design.weights[:, None] * of_values)
        return np.vstack([between, (centred[tail] - of_tail) * sd[tail]])

    @cached_property
    def rank_slope(self) -> float:
        """The least-squares slope of the value on the mid-rank."""
        ranks = self.ranks - 0.5
        return float(self.mass * ranks @ self.centred / (self.mass @ ranks**2))

    @cached_property
    def _totals(self) -> Array:
        return np.r_[0, np.cumsum(self.mass * self.centred)]

    def totals_under(self, ranks: Array) -> Array:
        """Integrate the centred quantile function from zero to each rank."""
        return np.asarray(np.interp(ranks, self.under, self._totals))

    def _cell_totals(self, shares: Array) -> Array:
        """Cut the distribution into consecutive cells, and return share times mean.

        Means, not quantiles, so that the last cell keeps the whole of a long tail.
        """
        totals = self.totals_under(np.cumsum(shares))
        totals[1:] -= totals[:-1].copy()
        return totals + shares * self.mean

    def cell_means(self, shares: Array) -> Array:
        """Return the mean of each consecutive cell; an empty cell gets its quantile."""
        ends = np.cumsum(shares)
        low = self.values[self.atom_at(ends - shares)]
        high = self.values[self.atom_at(ends)]
        means = self._cell_totals(shares) / np.maximum(shares, 1e-100)
        return np.clip(means, low, high)

    def coarse(self, most: int) -> "Distribution":
        """Average over equal cells of five people or more, to show nobody's value.

        People are counted by Kish's effective size. So the cells that a heavy weight
        dominates are merged with their neighbours, and share one mean.
        """
        variance = _PEOPLE * self.mass_variance
        # A value that so many share is nobody's.
        variance[self.mass**2 >= variance] = 0
        n_cells = 1 / max(_PEOPLE * self.mass_variance.sum(), 1 / most)
        size = int(np.clip(n_cells, 2, most))
        mass, edges = np.full(size, 1 / size), np.arange(size + 1) / size
        needed = np.interp(edges, *np.cumsum(np.c_[[0, 0], [self.mass, variance]], 1))

        def enough(first: int, end: int) -> bool:
            share = edges[end] - edges[first]
            return bool(share**2 >= _NEARLY * (needed[end] - needed[first]))

        starts = [0]
        for end in range(1, size):
            starts += [end] if enough(starts[-1], end) else []
        while len(starts) > 2 and not enough(starts[-1], size):
            starts.pop()
        if len(starts) < 2 or not enough(starts[-1], size):
            starts = [0, size // 2]  # A target of so few people must still vary.
        counts = np.diff(starts, append=size)
        means = np.add.reduceat(self.cell_means(mass), starts) / counts
        return Distribution.exact(np.repeat(means, counts), mass)

    def has_merged(self, coarse: "Distribution") -> bool:
        """Tell whether `coarse` merged cells that differ, to hide a heavy weight."""
        equal = np.diff(coarse.values) == 0
        return bool((equal & (np.diff(self.cell_means(coarse.mass)) > 0)).any())

    def thin_runs(self, most: int) -> Array:
        """Return the first atoms of about `most` runs, thinnest in the tails.

        A heavy atom is a run by itself, so that its ties are kept.
        """
        size = len(self.mass)
        if size <= most:
            return np.arange(size)
        reach = -special.ndtri(max(min(self.mass[0], self.mass[-1], 1e-4) / 2, 1e-8))
        starts = self.atom_at(special.ndtr(np.linspace(-reach, reach, most)))
        heavy = np.flatnonzero(self.mass > 2 / most)
        starts = np.unique(np.r_[0, starts, heavy, heavy + 1])
        return starts[starts < size]
