"""A target with many ties, as the levels of an ordered probit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ...._data.distribution import Distribution
from ...._numerics.blocks import by_block
from ...._numerics.mixture import Mixture
from ...._numerics.normal import density
from ...._typing import Array
from .index import Index
from .shape import Shape
from .shape_terms import Terms

#: Once ties hide this part of the ranks' variance, Gaussian sites shrink the slopes.
_MANY_TIES = 0.005
#: A sweep's cost grows with the levels, and more than these gain nothing visible.
_MOST_LEVELS = 24
#: Merging is quadratic in the atoms, so it starts from this many runs of them.
_FIRST_RUNS = 300
#: Even a level of distinct values allows a tie, so that rounding is no contradiction.
LEAST_TIED = 0.02
#: Beyond this many sd a level's chance is held at a floor, and has no slope.
_FARTHEST, _LEAST_CHANCE = 7, 1e-12
#: A cell holds at most one in so many people, so that it loses 3% of z's variance.
_CELLS = 12
#: If fewer equals than this are called tied, raters are taken to order everyone.
_REPORTED = 0.1
#: A step in the levels' shares takes the rows to show at least this much of them, and
#: changes none by more than this factor.
_LEAST_SHOWN, _LARGEST_CHANGE = 0.3, 1.5
#: If a level holds fewer people than this, the sample may have missed others. Answers
#: then put the rows' values in order, but cannot tell which is which level.
_COMMON = 0.03
#: Newton's method for the thresholds stops after a step this short, as the next would
#: be about its square.
_NEAR, _MOST_STEPS = 0.02, 10


def has_many_ties(target: Distribution) -> bool:
    return bool(target.mass**3 @ target.tied**2 > _MANY_TIES)


@dataclass(frozen=True)
class LevelPrior:
    """The rows' chances of each level before any answer, by level and row."""

    chance: Array
    #: The density of the row's z at each threshold between levels.
    density: Array
    thresholds: Array
    weights: Array

    def merged(self, starts: Array) -> "LevelPrior":
        """Join the states from each of `starts` up to the next."""
        cuts = starts[1:] - 1
        chance = np.add.reduceat(self.chance, starts)
        return LevelPrior(
            chance, self.density[cuts], self.thresholds[cuts], self.weights
        )

    @property
    def mean_residuals(self) -> Array:
        """The mean of each row's e, were it in each level."""
        return -np.diff(self.density, axis=0, prepend=0, append=0) / self.chance

    def threshold_scores(self, belief: Array) -> Array:
        """Differentiate each row's log likelihood in its height over each threshold."""
        return self.density * np.diff(belief / self.chance, axis=0)

    def threshold_slopes(self, columns: Array) -> Array:
        """Return how the thresholds move with coefficients, to keep the shares."""
        mass = self.density * self.weights
        return mass @ columns / (mass.sum(axis=1, keepdims=True) + 1e-300)

    def in_shape(self, shape: Shape, index: Array) -> "ShapeSlopes":
        gaps = np.clip(self.thresholds[:, None] - index, -_FARTHEST, _FARTHEST)
        rises = by_block(
            lambda r: -shape.of_rows(r).under_slopes(gaps[:, r]), len(index)
        )
        terms = shape.terms
        totals = rises @ (self.weights[:, None] * terms.columns)
        totals = totals[terms.function, :, terms.column]
        mass = self.density @ self.weights + 1e-300
        return ShapeSlopes(terms, self.density, rises, totals.T / mass[:, None])


class ShapeSlopes(NamedTuple):
    """The derivatives of a `LevelPrior` in the shape."""

    terms: Terms
    density: Array
    #: Of the rows' chances of being over each threshold, in each function's multiple.
    rises: Array
    #: Of the thresholds in the coefficients, as they keep the levels' shares.
    thresholds: Array

    def of_means(self, values: Array) -> Array:
        """Differentiate each row's prior mean of some values, by level and row."""
        steps = np.diff(values, axis=0)
        own = self.terms.by_coefficient(np.einsum("jki,ki->ji", self.rises, steps))[:]
        return own - (self.density * steps).T @ self.thresholds


@dataclass(frozen=True)
class Levels:
    """The ordinal engine's states: the levels, or with noise, cells within them."""

    #: Each state's probability, and the chance that two people in its level are equal.
    share: Array
    tied: Array
    #: Each state's level.
    level: Array
    #: The rows' survey weights, under which the states have those probabilities.
    weights: Array
    ties_reported: bool = True
    #: If the levels' shares are to be estimated too: those in the target's sample, its
    #: size, and the part of a linked row's information on them that a row gives.
    sampled: Array | None = None
    sample_size: float = np.inf
    shown: float = 0.0

    @classmethod
    def of(cls, target: Distribution, weights: Array) -> "Levels":
        """Merge neighbouring atoms by Ward's rule, on the value and on the rank."""
        mass, starts = target.mass, target.thin_runs(_FIRST_RUNS)
        standard = np.array([target.centred / target.sd, target.ranks * np.sqrt(12)])
        while len(starts) > _MOST_LEVELS:
            share = np.add.reduceat(mass, starts)
            means = np.add.reduceat(standard * mass, starts, axis=1) / share
            loss = (np.diff(means) ** 2).sum(axis=0) / (1 / share[1:] + 1 / share[:-1])
            starts = np.delete(starts, loss.argmin() + 1)
        share = np.add.reduceat(mass, starts)
        tied = np.add.reduceat(mass**2 * target.tied, starts) / share**2
        return cls(share, np.clip(tied, LEAST_TIED, 1), np.arange(len(share)), weights)

    def in_cells(self, marked: float) -> "Levels":
        """Cut the levels up, given the share of equals that are reported as tied."""
        parts = np.ceil(self.share * _CELLS).astype(int)
        level = np.repeat(self.level, parts)
        share = (self.share / parts)[level]
        return Levels(share, self.tied[level], level, self.weights, marked > _REPORTED)

    def estimated(self, sample_size: float) -> "Levels":
        """Let the rows revise the shares, which came from a separate sample."""
        if self.level_shares.min() < _COMMON or self.tied.min() < 0.5:
            return self
        return replace(self, sampled=self.level_shares, sample_size=sample_size)

    def revised(self, sample: Distribution) -> Distribution:
        """Rescale a target's atoms to the estimated shares of their levels."""
        assert self.sampled is not None
        level = np.searchsorted(np.cumsum(self.sampled)[:-1], sample.ranks)
        mass = sample.mass * (self.level_shares / self.sampled)[level]
        return replace(sample, mass=mass)

    @property
    def level_shares(self) -> Array:
        return np.bincount(self.level, self.share)

    @property
    def n_rows(self) -> float:
        """The rows' effective number, under their weights."""
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights))

    def updated(self, belief: Array, prior: LevelPrior) -> "Levels":
        """Take a Newton step in the shares, on the sample and the rows together."""
        if self.sampled is None:
            return self
        starts, weights = np.unique(self.level, return_index=True)[1], self.weights
        after, before = (np.add.reduceat(c, starts) for c in (belief, prior.chance))
        left, whole = (np.sum((c - c * c) @ weights) for c in (after, before))
        shown, now = float(np.clip(1 - left / whole, 0, 1)), self.level_shares
        step = (
            self.sample_size * (self.sampled - now)
            + self.n_rows * (after - before) @ weights
        )
        step /= self.sample_size + self.n_rows * max(shown, _LEAST_SHOWN)
        new = np.clip(now + step, now / _LARGEST_CHANGE, now * _LARGEST_CHANGE)
        return replace(
            self, share=self.share * (new / new.sum() / now)[self.level], shown=shown
        )

    @cached_property
    def cell_means(self) -> Array:
        """The mean of a standard normal in each state."""
        heights = density(special.ndtri(np.cumsum(self.share)[:-1]))
        return -np.diff(heights, prepend=0, append=0) / self.share

    @cached_property
    def level_means(self) -> Array:
        """Its mean in each state's whole level."""
        totals = np.bincount(self.level, self.share * self.cell_means)
        return (totals / np.bincount(self.level, self.share))[self.level]

    @property
    def normal_scores(self) -> Array:
        return special.ndtri(np.cumsum(self.share) - self.share / 2)

    def prior(self, index: Index, near: Array | None = None) -> LevelPrior:
        """Set the thresholds at which z = index + e gives the levels their shares.

        Under a shape, Newton's method finds them. It may start from some `near` them.
        """
        ranks, value, shape = np.cumsum(self.share)[:-1], index.value, index.shape
        if shape is None or near is None:
            sd = np.sqrt(index.variance) * np.ones(len(value))
            near = Mixture(index.mean, sd, self.weights).quantiles(ranks)
        prior = self._cut_at(near, index)
        for _ in range(_MOST_STEPS if shape else 0):
            now = np.clip(np.cumsum(prior.chance @ self.weights)[:-1], 1e-12, 1 - 1e-12)
            now = special.ndtri(now)
            slopes = (prior.density @ self.weights + 1e-100) / density(now)
            step = np.clip((special.ndtri(ranks) - now) / slopes, -0.5, 0.5)
            prior = self._cut_at(np.sort(prior.thresholds + step), index)
            if np.abs(step).max() < _NEAR:
                break
        return prior

    def _cut_at(self, thresholds: Array, index: Index) -> LevelPrior:
        def of_block(rows: slice) -> Array:
            gaps = np.clip(
                thresholds[:, None] - index.value[rows], -_FARTHEST, _FARTHEST
            )
            shape = index.shape and index.shape.of_rows(rows)
            under = shape.under(gaps) if shape else special.ndtr(gaps)
            heights = shape.density(gaps) if shape else density(gaps)
            chance = np.diff(under, axis=0, prepend=0, append=1)
            heights *= np.abs(gaps) < _FARTHEST
            return np.vstack([np.maximum(chance, _LEAST_CHANCE), heights])

        chance, heights = np.split(by_block(of_block, len(index.x)), [len(self.share)])
        return LevelPrior(chance, heights, thresholds, self.weights)
