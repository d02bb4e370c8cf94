"""Each row's distribution of the target, when some rows have given own answers.

Those answers are about amounts. So a cell stands for a fixed range of the target, and
takes no values by rank. Within its cell and its bounds, a row follows the target.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from ..._data.distribution import Distribution
from ..._data.own import OwnAnswers
from ..._data.quantile_map import QuantileMap
from ..._numerics.chunks import Lazy, Rows, stacked
from ..._typing import Array
from .cells import normalised
from .marginals import Marginals
from .posterior import Posterior


@dataclass(frozen=True)
class BoundedPosterior(Posterior):
    @property
    def own(self) -> OwnAnswers:
        assert self.observed.own is not None
        return self.observed.own

    @cached_property
    def _possible(self) -> Array:
        """The atoms that each row may have. A randomised answer rules out none."""
        every = [[0], [len(self.problem.target.mass)]]
        return np.where(self.own.bounds.flips > 0, every, self.own.atoms)

    def spans(self, rows: Rows) -> tuple[Array, Array]:
        """Return the ranks between which some rows may lie in each cell."""
        ranks = self.problem.target.under[self._possible[:, rows]]
        (low, high), which = self.fit.state.prior.cells.shared_overlaps(*ranks)
        return low[which], high[which]

    @cached_property
    def marginals(self) -> Marginals:
        """Messages leave a trace of chance outside the bounds, which this removes."""

        def of_chunk(rows: Rows) -> Array:
            inside = np.less(*self.spans(rows))
            return normalised(
                np.multiply(self.fit.state.posterior[rows], inside, dtype=float)
            )

        return Marginals(Lazy(of_chunk), self.problem.weights)

    def with_fixed(self, values: Array) -> Array:
        """Put in the rows' known values. The rows are along the last axis."""
        return np.where(self.own.fixed, self.own.values, values)

    def cell_means(self, rows: Rows) -> Array:
        """Return some rows' expected targets, were they in each cell."""
        problem, fixed = self.problem, self.own.fixed[rows]
        ranks = problem.target.under[self._possible[:, rows]] * ~fixed
        spans, which = self.fit.state.prior.cells.shared_overlaps(*ranks)
        means = problem.quantile_map.means_between(*spans)[which]
        means[fixed] = self.own.values[rows][fixed, None]
        return means

    @cached_property
    def matched(self) -> Array:
        return self.with_fixed(self.marginals.mean_of(Lazy(self.cell_means)))

    def _located(self, levels: Array) -> Array:
        """Find each row's quantiles, for sets of `levels` in rows.

        Return the ends of their spans, and the parts of those that lie above them.
        """

        def of_chunk(rows: slice) -> Array:
            cells, under, own = self.marginals.located(rows, levels[:, rows])
            every = np.arange(cells.shape[1])
            ends = [end[every, cells] for end in self.spans(rows)]
            return np.array([*ends, ((under - levels[:, rows]) / own).clip(0, 1)]).T

        return stacked(of_chunk, levels.shape[1], "F").T

    def ranks(self, normal: Array) -> Array:
        """Return each row's quantiles at some normal scores, as ranks in the target."""
        low, high, above = self._located(np.atleast_2d(special.ndtr(normal)))
        return (high - above * (high - low)).reshape(normal.shape)

    def _raw_at(self, ranks: Array, target: Distribution) -> Array:
        values = QuantileMap(target).raw.values_among(ranks, *self._possible)
        return np.where(self.own.fixed, self.own.raw, values)

    def _points(self, count: int) -> Array:
        ranks, onto = self.ranks(self._even_scores(count)), self.problem.quantile_map
        return self.with_fixed(onto.values_among(ranks, *self._possible))

    def own_values_at(self, normal: Array) -> Array:
        return self._raw_at(self.ranks(normal), self.problem.target)

    def draw(self, rng: np.random.Generator) -> Array:
        """Draw the target's sampling error, then the parameters, and then the rows."""
        problem, fit = self.problem, self.fit
        target, prior = problem.target, fit.state.prior
        drawn, estimated = target, self.own.estimated
        if not problem.same_units:
            drawn = estimated.redrawn(target, rng) if estimated else target.redrawn(rng)
        before, after = target.under, drawn.under

        def moved(ranks: Array) -> Array:
            return np.asarray(np.interp(ranks, before, after))

        mass = np.diff(moved(np.r_[0, np.cumsum(prior.cells.mass)]))
        # A cell that the draw has all but emptied could not be raked to.
        mass = np.maximum(mass, 1e-2 * prior.cells.mass)
        prior = prior.changed(mass=mass / mass.sum())
        posterior = replace(self, fit=fit.redrawn(rng, prior=prior))
        level, place = rng.random((2, 1, problem.n_rows))
        low, high = moved(posterior._located(level)[:2])
        return self._raw_at((low + place * (high - low))[0], drawn)
