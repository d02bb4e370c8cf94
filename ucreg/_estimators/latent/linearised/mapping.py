"""The map onto the target, to first order.

The map h sends the mixture of the rows' posteriors onto the target. So more mass in a
cell moves every other row along the target, and so does more of the target. Let
psi_i(y) be row i's score, and m(u) the mean score of the rows at the rank u, as a
function of their value. Both effects are given by one function t of the rank, with

    dt = m'(u) dy.

A target value y adds t(y) to the equation, and a row adds psi_i - t. Groups' means add
a multiple of y to t in each group, such that shifting the group has no further effect.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...._data.problem import Problem
from ...._equations.base import Linearised
from ...._numerics.blocks import blocks, by_block, total
from ...._typing import Array
from ..row_functions import ByRow, ByState, RowFunction
from .cells import Cells

#: A group's mean keeps this fraction of the average slope, as it does when placed.
_LEAST_SLOPE = 1e-3
#: Scores are evaluated at about so many values at a time.
_VALUES = 2**18


class Split(NamedTuple):
    """An equation's score psi, and the parts of its function t."""

    psi: RowFunction
    #: By block and cell.
    tables: Array
    #: The multiple of y in each group; zero for one that its mean does not place.
    multiples: Array | None


@dataclass(frozen=True)
class LinearisedMap:
    cells: Cells

    @property
    def problem(self) -> Problem:
        return self.cells.posterior.problem

    def _accumulated(self, rows: Array, below: Array, above: Array) -> Array:
        """Integrate a block's t, from its rows' total steps on each side of edges."""
        cells = self.cells
        near, mass = (
            cells.totals(c, rows) + 1e-300 for c in (cells.near, cells.chance)
        )
        steps = below / near[:-1, None] + above / near[1:, None]
        table = np.cumsum(np.vstack([0 * steps[0], steps]), axis=0)
        return table - mass @ table / mass.sum()

    def _through_other_samples(self, gains: Array) -> Array:
        """Return each value's further effect, where means come from other samples."""
        problem, groups = self.problem, self.problem.group_targets
        assert groups is not None
        weights, scale = problem.weights[:, None], groups.within_scale[:, None]
        to_rows, of_values = groups.deviation_map(problem.basis.filled)
        inside = weights * groups.factor.demeaned(gains / weights)
        return (scale - 1) * inside + scale * of_values @ (to_rows.T @ gains)

    def split(self, linearised: Linearised, on_atoms: bool = False) -> Split:
        problem, cells, shift = self.problem, self.cells, np.zeros(1)
        values = zip(*(block.values() for block in cells.blocks), strict=True)
        means, edges = (np.array(part).T for part in values)

        def expected(rows: slice) -> Array:
            chance = cells.chance[:, rows].astype(float)
            own = means[:, cells.block_of[rows]]
            return np.einsum("ki,ki->i", chance, own) / chance.sum(axis=0)

        def at(table: Array, score: Callable[[Array], Array]) -> Array:
            scores: Array = np.empty((len(table), problem.n_rows), cells.dtype)
            for some in blocks(len(table), -(-_VALUES // problem.n_rows)):
                scores[some] = score(table[some].take(cells.block_of, 1) + shift)
            return scores

        if not on_atoms:  # Each row keeps the expected value that the estimate gave it.
            shift = cells.posterior.matched - by_block(expected, problem.n_rows)
        loadings = problem.weights[:, None] * linearised.loadings
        terms, groups = [(linearised.score, loadings)], problem.group_targets
        gains = loadings if groups is None else loadings * linearised.gain[:, None]
        if groups is not None and not problem.same_units:
            centre = groups.factor.means(cells.posterior.matched)[groups.factor.codes]
            terms.append((lambda y: y - centre, self._through_other_samples(gains)))
        psi = RowFunction(tuple(ByRow(at(means, s), vectors) for s, vectors in terms))
        tables = np.sum(
            [
                self._tables(term.scale, at(edges, score), vectors)
                for term, (score, vectors) in zip(psi.terms, terms, strict=True)
            ],
            axis=0,
        )
        if problem.group_targets is None or not len(self.cells.pooled.rows):
            return Split(psi, tables, None)
        tables[0], multiples = self._with_means(psi, gains, tables[0])
        return Split(psi, tables, multiples)

    def _tables(self, scores: Array, at_edges: Array, vectors: Array) -> list[Array]:
        """Return each block's t, for scores at the cells' means and at their edges."""

        def steps(rows: Array) -> Array:
            near, own, edges = (
                a.take(rows, axis=1) for a in (self.cells.near, scores, at_edges)
            )
            both = near[:-1] * (edges - own[:-1]), near[1:] * (own[1:] - edges)
            return np.array(both, float) @ vectors[rows]

        def of_block(rows: Array) -> Array:
            return self._accumulated(rows, *total(lambda k: steps(rows[k]), len(rows)))

        return [of_block(block.rows) for block in self.cells.blocks]

    @cached_property
    def _placing(self) -> tuple[Array, Array, Array]:
        """The groups that means place, and centred y at cells' means and edges."""
        groups = self.problem.group_targets
        assert groups is not None
        y, edges = self.cells.pooled.values(groups.raw)
        centre = self.cells.pooled.shares @ y
        return groups.has_mean & groups.is_small, y - centre, edges - centre

    def _by_group(self, of_rows: Array) -> Array:
        groups = self.problem.group_targets
        assert groups is not None
        return (groups.factor.summing @ of_rows) * self._placing[0][:, None]

    @cached_property
    def _group_slopes(self) -> tuple[Array, Array]:
        """Each group's total of the `slope` measure, and that of its slopes of y."""
        measure = self._by_group((self.cells.slope * self.problem.weights).T)
        slopes = measure @ self._placing[1]
        return measure, np.maximum(slopes, _LEAST_SLOPE * slopes.mean())[:, None]

    def multiples_in(self, function: RowFunction) -> Array:
        """Return the multiple of y that a group's shift moves as it does `function`."""
        return (
            self._by_group(function.integral(self.cells.slope)) / self._group_slopes[1]
        )

    def _with_means(
        self, psi: RowFunction, gains: Array, table: Array
    ) -> tuple[Array, Array]:
        """Solve together for the pooled table and the groups' multiples of y."""
        problem, (placed, y, edges) = self.problem, self._placing
        groups, (measure, slopes) = problem.group_targets, self._group_slopes
        assert groups is not None
        masses = self._by_group((self.cells.near * problem.weights).T)

        def table_of(multiples: Array) -> Array:
            totals = masses.T @ multiples
            below = totals[:-1] * (edges - y[:-1])[:, None]
            above = totals[1:] * (y[1:] - edges)[:, None]
            return self._accumulated(self.cells.pooled.rows, below, above)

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

    @cached_property
    def group_means(self) -> Array:
        """Each group's expected y, centred as in `_placing`."""
        groups = self.problem.group_targets
        assert groups is not None
        return groups.factor.means(self._placing[1] @ self.cells.chance)

    def function(self, tables: Array | None, multiples: Array | None) -> RowFunction:
        """Make a function of the rows from either or both of the parts of a t."""
        problem, function = self.problem, RowFunction()
        if tables is not None:
            blocks = self.cells.block_of if len(tables) > 1 else None
            function += RowFunction((ByState(problem.weights[None], tables, blocks),))
        if multiples is not None and problem.group_targets is not None:
            codes = problem.group_targets.factor.codes
            deviations = self._placing[1][:, None] - self.group_means[codes]
            vectors = problem.weights[:, None] * multiples[codes]
            function += RowFunction((ByRow(deviations, vectors),))
        return function
