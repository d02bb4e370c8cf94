"""The map onto the target, to first order.

The map h sends the mixture of the rows' posteriors onto the target. So more mass in a
cell moves every other row along the target, and so does more of the target. Let
psi_i(y) be row i's score, and m(u) the mean score of the rows at the rank u, as a
function of their value. Both effects are given by one function t of the rank, with

    dt = m'(u) dy.

A target value y adds t(y) to the equation, and a row adds psi_i - t. Groups' means add
a multiple of y to t in each group, such that shifting the group has no further effect.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...._data.group_targets import GroupTargets
from ...._data.problem import Problem
from ...._equations.base import Equation, Linearised
from ...._equations.row_wise import Pointwise
from ...._numerics.chunks import Lazy, Rows, Table
from ...._typing import Array
from .grid import Grid
from .row_functions import Product, RowFunction, linear_scores, weighted

#: A group's mean keeps this fraction of the average slope.
_LEAST_SLOPE = 1e-3
#: A group that lies wholly in one cell has this part of the cells' variance.
_LEAST_VARIANCE = 1e-9


class Split(NamedTuple):
    """An equation's score psi, and the parts of its function t."""

    psi: RowFunction
    #: By pool and cell.
    tables: Array
    #: The multiple of y in each group; zero for one that its mean does not place.
    multiples: Array | None


@dataclass(frozen=True)
class LinearisedMap:
    grid: Grid
    equation: Equation

    @property
    def problem(self) -> Problem:
        return self.grid.posterior.problem

    @property
    def _groups(self) -> GroupTargets:
        assert self.problem.group_targets is not None
        return self.problem.group_targets

    @cached_property
    def _masses(self) -> Array:
        """By pool and cell."""
        return (
            self.grid.totals(self.grid.chances, self.problem.weights[:, None]) + 1e-300
        )

    def _accumulated(self, pool: int, below: Array, above: Array) -> Array:
        """Integrate a pool's t, from its rows' total steps on each side of edges."""
        mass = self._masses[pool]
        steps = below / mass[:-1] + above / mass[1:]
        table = np.cumsum(np.vstack([0 * steps[0], steps]), axis=0)
        return table - mass.T @ table / mass.sum()

    def _within_groups(self, gains: Array) -> Array:
        """Return each value's further effect, through the corrections within groups."""
        problem, groups = self.problem, self._groups
        weights, scale = problem.weights[:, None], self.grid.posterior.stretch[:, None]
        inside = weights * groups.factor.demeaned(gains / weights)
        if problem.same_units:
            return (scale - 1) * inside
        scale = scale * groups.within_scale[:, None]
        to_rows, of_values = groups.deviation_map(problem.basis.filled)
        return (scale - 1) * inside + scale * of_values @ (to_rows.T @ gains)

    def _scores(self, term: Linearised, values: Array, shift: Array) -> Table:
        """Return the scores at some values for each pool, after each row's shift."""
        codes = self.grid.pool_of
        if self.equation.n_points:
            return np.array([term.score(own[codes] + shift) for own in values.T]).T
        table = Lazy(lambda rows: values[codes[rows]] + shift[rows, None])
        return linear_scores(term, table, self.grid.posterior.matched)

    def split(self, stacked: list[Linearised]) -> Split:
        problem, grid, groups = self.problem, self.grid, self.problem.group_targets
        values = zip(*(pool.values() for pool in grid.pools), strict=True)
        (means, edges), matched = map(np.array, values), grid.posterior.matched
        # Each row keeps the expected value that the estimate gave it, unless on atoms.
        shift = matched - grid.marginals.mean_of(Lazy(lambda r: means[grid.pool_of[r]]))
        shift *= not isinstance(self.equation.left, Pointwise)
        terms: list[tuple[Linearised, Table]]
        terms = [(own, weighted(own.loadings, problem.weights)) for own in stacked]
        if groups is not None:
            gains = np.sum([v[:] * own.gain[:, None] for own, v in terms], axis=0)
            centre = groups.factor.means(matched)[groups.factor.codes]
            within = self._within_groups(gains)
            own = Linearised(within, lambda y: y - centre, np.ones(len(centre)))
            terms.append((own, within))
        products = [Product(self._scores(t, means, shift), v) for t, v in terms]
        at_edges = (self._scores(term, edges, shift) for term, _ in terms)
        tables = np.sum(list(map(self._tables, products, at_edges)), axis=0)
        psi, multiples = grid.function(*products), None
        if groups is not None and len(grid.pooled.rows):
            tables[0], multiples = self._with_means(psi, gains, tables[0])
        return Split(psi, tables, multiples)

    def _tables(self, product: Product, at_edges: Table) -> Array:
        """Return each pool's t, for scores at the cells' means and at their edges."""

        def steps(rows: Rows) -> Array:
            chances, scores = self.grid.chances[rows], product.scale[rows]
            between = at_edges[rows]
            below = chances[:, :-1] * (between - scores[:, :-1])
            return np.hstack([below, chances[:, 1:] * (scores[:, 1:] - between)])

        totals = enumerate(self.grid.totals(Lazy(steps), product.vectors))
        return np.array([self._accumulated(k, *np.split(own, 2)) for k, own in totals])

    @cached_property
    def _placing(self) -> tuple[Array, Array, Array]:
        """The groups that means place, and centred y at cells' means and edges."""
        y, edges = self.grid.pooled.values(self._groups.raw)
        centre = self.grid.pooled.shares @ y
        return self._groups.has_mean & self._groups.is_small, y - centre, edges - centre

    def _by_group(self, of_rows: Array) -> Array:
        return (self._groups.factor.summing @ of_rows) * self._placing[0][:, None]

    @cached_property
    def _group_slopes(self) -> tuple[Array, Array]:
        """Each group's total of the `shift` measure, and that of its slopes of y."""
        measure = self._by_group(self.grid.shift[:] * self.problem.weights[:, None])
        slopes = measure @ self._placing[1]
        return measure, np.maximum(slopes, _LEAST_SLOPE * slopes.mean())[:, None]

    def multiples_in(self, function: RowFunction) -> Array:
        """Return the multiple of y that a group's shift moves as it does `function`."""
        return self._by_group(function.over(self.grid.shift)) / self._group_slopes[1]

    def _with_means(
        self, psi: RowFunction, gains: Array, table: Array
    ) -> tuple[Array, Array]:
        """Solve together for the pooled table and the groups' multiples of y."""
        groups, (placed, y, edges) = self._groups, self._placing
        measure, slopes = self._group_slopes
        masses = self._by_group(self.grid.chances[:] * self.problem.weights[:, None])

        def table_of(multiples: Array) -> Array:
            totals = masses.T @ multiples
            below = totals[:-1] * (edges - y[:-1])[:, None]
            above = totals[1:] * (y[1:] - edges)[:, None]
            return self._accumulated(0, below, above)

        def differences(multiples: Array) -> Array:
            """Placing matches only the differences between the groups' means."""
            common = np.average(multiples[placed], 0, slopes[placed, 0])
            return (multiples - common) * placed[:, None]

        # Means of the left side itself are then met exactly, by adding a constant.
        added = self._by_group(gains) / groups.factor.shares[:, None] * (not groups.raw)
        direct = added + differences(self.multiples_in(psi) - added)
        feedback = differences(measure / slopes)
        system = np.eye(len(y)) - table_of(feedback)
        table = np.linalg.lstsq(system, table - table_of(direct), rcond=1e-9)[0]
        return table, direct - feedback @ table

    def on_own_values(self, multiples: Array | None) -> Array | None:
        """Rescale the multiples of y to the spread of each group's own values.

        A small group takes its shape from the pooled target. But its mean is that of
        its own values, and is only as precise as those make it.
        """
        if multiples is None or self._groups.values is None:
            return multiples
        groups, y, mean_of = self._groups, self._placing[1], self.grid.marginals.mean_of
        factor, means = groups.factor, mean_of(y)
        own = groups.dealt(means)[int(groups.raw)]
        fitted = factor.means(mean_of(y**2)) - factor.means(means) ** 2
        fitted = np.maximum(fitted, _LEAST_VARIANCE * y.var())
        ratios = factor.means(factor.demeaned(own) ** 2) / fitted
        return multiples * np.sqrt(ratios)[:, None]

    def function(self, tables: Array, multiples: Array | None) -> RowFunction:
        """Make a function of the rows from the parts of a t."""
        if multiples is None:
            return self.grid.function(tables=tables)
        factor, y = self._groups.factor, self._placing[1]
        means = factor.means(self.grid.marginals.mean_of(y))
        deviations = Lazy(lambda rows: y - means[factor.codes[rows], None])
        of_rows = Lazy(lambda rows: multiples[factor.codes[rows]])
        vectors = weighted(of_rows, self.problem.weights)
        return self.grid.function(Product(deviations, vectors), tables=tables)
