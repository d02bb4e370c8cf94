"""The influences when own answers fix the cells' values.

With own answers no row is mapped onto the target, so no row moves another along it.
A target value then acts in two ways. It adds to its cell's mass, which moves the prior
(see `fitted`). It also shifts, within that cell, the rows whose values are unknown.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...._equations.base import Linearised
from ...._numerics.chunks import Lazy, Table, fill, total
from ...._numerics.matrices import summing_matrix
from ...._numerics.products import cross
from ...._typing import Array
from ..bounded import BoundedPosterior
from ..marginals import Transitions
from .grid import Grid
from .row_functions import Product, linear_scores, weighted
from .targets import TargetInfluence

#: A score that is not linear in the target is taken at so many points in each cell.
_POINTS = 4


@dataclass(frozen=True)
class FixedGrid(Grid):
    """The fitted cells themselves, as they already stand for ranges of the target."""

    posterior: BoundedPosterior

    @cached_property
    def transitions(self) -> Transitions:
        return self.posterior.transitions


def _cell_of_atoms(posterior: BoundedPosterior) -> Array:
    ends = np.cumsum(posterior.fit.state.prior.cells.mass)
    return np.searchsorted(ends[:-1], posterior.problem.target.ranks)


def _add_at_atoms(posterior: BoundedPosterior, table: Array, to: Array) -> Array:
    """Add a table by cell at the target's atoms. A heap has the mean of its cells."""
    cells = posterior.fit.state.prior.cells
    to_levels = summing_matrix(cells.level, len(cells.level_mass))
    by_level = to_levels @ (cells.mass[:, None] * table) / cells.level_mass[:, None]
    level = cells.level[_cell_of_atoms(posterior)]
    return fill(to, lambda atoms: to[atoms] + by_level[level[atoms]])


def scores_of(
    posterior: BoundedPosterior, linearised: Linearised, is_linear: bool
) -> tuple[Product, Array]:
    """Return psi, and the effect of more mass at each atom, within its own cell."""
    problem, cells = posterior.problem, posterior.fit.state.prior.cells
    target, cell = problem.target, _cell_of_atoms(posterior)
    vectors = weighted(linearised.loadings, problem.weights)
    unknown = weighted(posterior.marginals.chances, ~posterior.own.fixed)
    scores: Table
    if is_linear:
        scores = linear_scores(
            linearised, Lazy(posterior.cell_means), posterior.matched
        )
        gains = weighted(vectors, linearised.gain)
        slopes = total(lambda rows: cross(unknown[rows], gains[rows]), problem.n_rows)
        of_atoms = slopes[cell]
        of_atoms *= target.centred[:, None]
    else:
        (low, high), onto = posterior.spans(slice(None)), problem.quantile_map
        scores, by_point = np.zeros(low.shape), []
        for place in (np.arange(_POINTS) + 0.5) / _POINTS:
            values = onto.values_at(low + place * (high - low))
            own = linearised.score(posterior.with_fixed(values.T)).T
            scores += own / _POINTS
            by_point.append((unknown[:] * own).T @ vectors[:])
        above = (np.cumsum(cells.mass)[cell] - target.ranks) / cells.mass[cell]
        point = ((1 - above) * _POINTS).astype(int).clip(0, _POINTS - 1)
        of_atoms = np.array(by_point)[point, cell]
    totals = summing_matrix(cell, len(cells)).multiply(target.mass).tocsr()
    masses = totals @ np.ones(len(cell)) + 1e-300
    means = totals @ of_atoms / masses[:, None]
    fill(
        of_atoms,
        lambda at: (of_atoms[at] - means[cell[at]]) / cells.mass[cell[at], None],
    )
    return Product(scores, vectors), of_atoms


def of_target(grid: FixedGrid, within: Array, table: Array) -> TargetInfluence:
    """Add up the target's effects `within` cells, and those by the prior's `table`."""
    problem, own = grid.posterior.problem, grid.posterior.own
    target, weights = problem.target, problem.weights
    if problem.same_units and not problem.target_clustered:
        rows = (weights * own.fixed)[:, None] * within[own.atoms[0] * own.fixed]
        errors = np.sqrt(target.mass * (weights**2 @ ~own.fixed))[:, None] * within
        return TargetInfluence(errors, rows, h=grid.function(tables=table))
    of_atoms = _add_at_atoms(grid.posterior, table, within)
    if own.estimated is None:
        return TargetInfluence(target.sampling_effects(of_atoms))
    rows, errors = own.estimated.effects(target, of_atoms)
    return TargetInfluence(errors, rows)
