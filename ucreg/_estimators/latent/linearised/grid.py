"""The posterior on the cells over which influences are summed."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...._data.distribution import Distribution
from ...._data.quantile_map import QuantileMap
from ...._numerics.chunks import Lazy, Rows, Table, total
from ...._numerics.products import cross_by_kind
from ...._typing import Array
from ..cells import Integral
from ..marginals import Marginals, Transitions
from ..posterior import Posterior
from .row_functions import Product, RowFunction

#: A left side that is not increasing splits the cells at up to this many of its jumps.
_JUMPS = 24


class Pool(NamedTuple):
    """Rows that are mapped onto one target, and the cells' shares under that map."""

    rows: Array
    target: Distribution
    shares: Array

    def cell_at(self, ranks: Array) -> Array:
        return np.searchsorted(np.cumsum(self.shares)[:-1], ranks)

    def values(self, raw: bool = False) -> tuple[Array, Array]:
        """Return the cells' means, and the values at the edges between them."""
        quantile_map = QuantileMap(self.target).raw if raw else QuantileMap(self.target)
        edges = quantile_map.values_at(np.cumsum(self.shares)[:-1])
        return quantile_map.means_of_levels(self.shares), edges


def _pools(posterior: Posterior, marginals: Marginals) -> list[Pool]:
    """Return the rows that take the pooled target's shape, then each large group."""
    problem, groups = posterior.problem, posterior.problem.group_targets
    rows = np.arange(problem.n_rows)
    if groups is None:
        return [Pool(rows, problem.target, marginals.shares)]
    pooled = Pool(
        rows[groups.is_small[groups.factor.codes]], problem.target, marginals.shares
    )
    large = groups.own_shapes()
    return [pooled, *(Pool(own, t, marginals.among(own).shares) for own, t in large)]


def _splits(posterior: Posterior) -> Array:
    """Return the part of each cell, in rows, that falls in each finer one."""
    whole = np.arange(len(posterior.marginals.shares) + 1.0)
    places, sizes = [whole[:0]], [whole[:0]]
    if not posterior.problem.quantile_map.increasing:
        for rows, target, shares in _pools(posterior, posterior.marginals):
            ends = np.r_[0, np.cumsum(shares)]
            places.append(np.interp(np.cumsum(target.mass)[:-1], ends, whole))
            sizes.append(np.abs(np.diff(target.values)) * len(rows))
    size = np.concatenate(sizes)
    largest = np.argsort(-size, kind="stable")[: min(_JUMPS, np.count_nonzero(size))]
    cuts = np.union1d(whole, np.concatenate(places)[largest].round(6))
    return (whole[:-1, None] == np.floor(cuts[:-1])) * np.diff(cuts)


@dataclass(frozen=True)
class Grid:
    posterior: Posterior

    @cached_property
    def transitions(self) -> Transitions:
        """From the fitted cells to these."""
        step = self.posterior.transitions
        return Transitions(step.kinds, step.matrices @ _splits(self.posterior))

    @cached_property
    def marginals(self) -> Marginals:
        if self.transitions.are_trivial:
            return self.posterior.marginals
        chances = self.transitions.carried(self.posterior.fit.state.posterior)
        return Marginals.of(chances, self.posterior.problem.weights)

    @property
    def chances(self) -> Lazy:
        return self.marginals.chances

    @property
    def fitted_shift(self) -> Lazy:
        """The derivative of each row's chances of the fitted cells, in a shift of e."""
        state = self.posterior.fit.state
        gaps = np.maximum(np.diff(state.prior.places) / state.prior.unit, 1e-6)

        def of_chunk(rows: Rows) -> Array:
            own = state.posterior[rows]
            return -np.diff((own[:, 1:] + own[:, :-1]) / 2 / gaps, prepend=0, append=0)

        return Lazy(of_chunk)

    @property
    def shift(self) -> Table:
        """The same on these cells. A function's sum over it is its mean slope in z."""
        return self.transitions.carried(self.fitted_shift)

    def on_fitted(self, function: RowFunction) -> Integral:
        return function.before(self.transitions).integral

    @cached_property
    def pools(self) -> list[Pool]:
        return _pools(self.posterior, self.marginals)

    @property
    def pooled(self) -> Pool:
        return self.pools[0]

    @cached_property
    def pool_of(self) -> Array:
        codes = np.zeros(len(self.marginals.weights), dtype=np.intp)
        for number, pool in enumerate(self.pools):
            codes[pool.rows] = number
        return codes

    def function(self, *products: Product, tables: Array | None = None) -> RowFunction:
        """`tables` has one for each pool, or one that they share."""
        if tables is None:
            tables = np.zeros(
                (len(self.pooled.shares), products[0].vectors[:1].shape[1])
            )
        tables = np.broadcast_to(tables, (len(self.pools), *tables.shape[-2:]))
        return RowFunction(self.pool_of, self.marginals.weights, tables, products)

    def totals(self, table: Table, vectors: Table) -> Array:
        """Return the cross-products of two tables' rows, in each pool."""

        def of_rows(rows: slice) -> Array:
            codes = self.pool_of[rows]
            return cross_by_kind(table[rows], vectors[rows], codes, len(self.pools))

        return total(of_rows, len(self.pool_of))

    def variance(self, function: RowFunction) -> Array:
        """Return the posterior variance of a function's total."""
        between = self.posterior.fit.response.between_rows(self.on_fitted(function))
        return function.variance(self.chances) + between

    def table_of(self, by_fitted_cell: Array) -> Array:
        """Read a table by fitted cell at the ranks of these cells."""
        state, shares = self.posterior.fit.state, self.pooled.shares
        ends = np.cumsum(Marginals.of(state.posterior, self.marginals.weights).shares)
        return by_fitted_cell[
            np.searchsorted(ends[:-1], np.cumsum(shares) - shares / 2)
        ]
