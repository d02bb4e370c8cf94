"""The equation's score psi and the target's function t, when cells have fixed values.

With own answers no row is mapped onto the target, so no row moves another along it.
A target value then acts in two ways. It adds to its cell's mass, which moves the prior
(see `fitted`). It also shifts, within that cell, the rows whose values are unknown.
"""

from typing import NamedTuple

import numpy as np

from ...._equations.base import Linearised
from ...._numerics.matrices import summing_matrix
from ...._typing import Array
from ..bounded import BoundedPosterior
from .row_functions import Product, RowFunction

#: A score that is not linear in the target is taken at so many points in each cell.
_POINTS = 4


class Scores(NamedTuple):
    psi: RowFunction
    #: The effect of more mass at each atom, through the values within its cell.
    within: Array


def _cell_of_atoms(posterior: BoundedPosterior) -> Array:
    ends = np.cumsum(posterior.fit.state.prior.cells.mass)
    return np.searchsorted(ends[:-1], posterior.problem.target.ranks)


def at_atoms(posterior: BoundedPosterior, table: Array) -> Array:
    """Read a table by cell at the target's atoms. A heap has the mean of its cells."""
    cells = posterior.fit.state.prior.cells
    totals = summing_matrix(cells.level, len(cells.level_mass)) @ (
        cells.mass[:, None] * table
    )
    return (totals / cells.level_mass[:, None])[cells.level[_cell_of_atoms(posterior)]]


def scores_of(
    posterior: BoundedPosterior, linearised: Linearised, is_linear: bool
) -> Scores:
    problem, cells = posterior.problem, posterior.fit.state.prior.cells
    target, cell = problem.target, _cell_of_atoms(posterior)
    vectors = problem.weights[:, None] * linearised.loadings
    unknown = posterior.marginals.chances * ~posterior.own.fixed[:, None] / cells.mass
    if is_linear:
        scores = linearised.score(posterior.cell_means.T).T
        slopes = unknown.T @ (linearised.gain[:, None] * vectors)
        of_atoms = slopes[cell] * target.centred[:, None]
    else:
        (low, high), onto = posterior.spans, problem.quantile_map
        scores, by_point = np.zeros(low.shape), []
        for place in (np.arange(_POINTS) + 0.5) / _POINTS:
            values = onto.values_at(low + place * (high - low))
            own = linearised.score(posterior.with_fixed(values.T)).T
            scores += own / _POINTS
            by_point.append((unknown * own).T @ vectors)
        above = (np.cumsum(cells.mass)[cell] - target.ranks) / cells.mass[cell]
        point = ((1 - above) * _POINTS).astype(int).clip(0, _POINTS - 1)
        of_atoms = np.array(by_point)[point, cell]
    totals = summing_matrix(cell, len(cells)).multiply(target.mass).tocsr()
    means = (totals @ of_atoms)[cell] / (totals @ np.ones(len(cell)))[cell, None]
    tables = np.zeros((1, len(cells), vectors.shape[1]))
    psi = RowFunction(
        [np.arange(problem.n_rows)],
        problem.weights,
        tables,
        (Product(scores, vectors),),
    )
    return Scores(psi, of_atoms - means)
