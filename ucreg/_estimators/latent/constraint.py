"""Hold a replicate's values to the groups' means and spreads, with their own noise.

Placing every group again would cost a fit. To first order it moves each group to its
mean, and scales the deviations from that mean to the variance that is left for them.
"""

import numpy as np

from ..._data.margins import Margins
from ..._data.problem import Problem
from ..._typing import Array
from ..base import redrawn_masses

#: A replicate keeps at least this part of the variance within groups.
_LEAST_WITHIN = 0.05


class GroupConstraint:
    def __init__(self, problem: Problem, levels: Array, typical: Array) -> None:
        """`levels` are the groups' means, and `typical` is one draw of the values."""
        strata = problem.strata
        assert strata is not None
        factor, clusters = strata.factor, problem.groups
        self._codes, self._has, self._levels = factor.codes, strata.has_mean, levels
        #: Groups in one class share a variance. Class 0 has the pooled shape.
        self._class = np.zeros(len(factor), dtype=np.intp)
        self._class[list(strata.own)] = 1 + np.arange(len(strata.own))
        totals, means, inside, self._variance = self._split(typical, problem.shares)
        #: A mean derived from another sample's pooled mean takes up all of its noise.
        self._derived = None if problem.same_units else strata.derived
        self._gap = np.nansum(totals * (means - levels))
        self._variance[1:] = [target.sd**2 for target in strata.own.values()]
        #: Whether the variance within groups is known apart from the pooled target.
        self._own_variance = strata.has_targets or problem.same_units

        # Row weights carry the sampling noise of the rows' own values. Cluster weights
        # carry that of means, if they reweight whole groups, but not that of spreads.
        sizes = strata.sizes
        if problem.same_units:
            sizes = factor.counts * (np.inf if clusters is None else 1.0)
        nested = clusters is not None and factor.nested_in(clusters)
        self._mean_sd = np.sqrt(self._variance[self._class] / sizes) * (not nested)
        weights = problem.shares * self._has[factor.codes]
        second, fourth = (
            np.average(np.mean(inside**k, 0), weights=weights) for k in (2, 4)
        )
        shares = factor.shares * self._has
        shares = shares / np.bincount(self._class, shares)[self._class].clip(1e-300)
        noise = np.bincount(self._class, shares**2 / np.maximum(sizes - 1, 1))
        self._log_sd = np.sqrt(
            np.log1p(max(fourth / (second**2 + 1e-300) - 1, 0) * noise)
        )

    def _split(self, values: Array, shares: Array) -> tuple[Array, Array, Array, Array]:
        """Give the groups' shares and means, the deviations, and classes' variances."""
        totals = np.bincount(self._codes, shares)
        means = np.bincount(self._codes, shares * values.mean(axis=0)) / totals
        inside = values - means[self._codes]
        squares = np.bincount(self._codes, shares * np.mean(inside**2, axis=0))
        squares, of_class = (
            np.bincount(self._class, part * self._has) for part in (squares, totals)
        )
        return (
            totals * self._has,
            means,
            inside,
            (squares + 1e-300) / (of_class + 1e-300),
        )

    def __call__(self, values: Array, shares: Array, rng: np.random.Generator) -> Array:
        """Adjust equally likely points, one set in each row."""
        totals, means, inside, variance = self._split(values, shares)
        levels = self._levels + self._mean_sd * rng.standard_normal(len(means))
        if self._derived is not None:
            gap = totals @ (means - levels) - self._gap
            levels[self._derived] += gap / totals[self._derived]
        wanted = self._variance * np.exp(
            self._log_sd * rng.standard_normal(len(variance))
        )
        if not self._own_variance:
            drawn, held = (
                np.cov(v, aweights=totals, bias=True) for v in (means, levels)
            )
            wanted = np.maximum(variance + drawn - held, _LEAST_WITHIN * variance)
        scale = np.where(self._has, np.sqrt(wanted / variance)[self._class], 1)
        return (
            np.where(self._has, levels, means)[self._codes]
            + inside * scale[self._codes]
        )


class OwnTargets:
    """Redraw each group's whole target, where its mean and spread are not enough."""

    def __init__(self, problem: Problem) -> None:
        assert problem.strata is not None
        self._groups = [(r, Margins(t)) for r, t in problem.strata.own_rows()]

    def __call__(
        self, places: Array, shares: Array, effect: float, rng: np.random.Generator
    ) -> Array:
        values = np.empty(places.shape)
        for rows, margins in self._groups:
            merged = margins.target.merged
            mass = redrawn_masses(merged.mass, merged.noise * effect, 1, rng)[0]
            values[:, rows] = margins.redrawn_by_rank(
                places[:, rows], shares[rows] / shares[rows].sum(), mass, pointwise=True
            )
        return values
