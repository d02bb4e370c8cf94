"""Find the cells' intercepts, at which the rows' chances average to some masses."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...._numerics.chunks import total
from ...._numerics.matrices import gram
from ...._typing import Array
from ..cells import exponentials, normalised

#: A lower log chance is nil, and would leave the range of single precision.
_NIL = -25
#: Raking stops within this relative error, after a step this small, or after so many.
_RAKED, SMALL_STEP, _MAX_RAKES = 1e-4, 0.05, 30
#: A step changes the log odds of neighbouring cells by at most about this much.
_MAX_TILT = 0.5


class Raked(NamedTuple):
    chances: Array
    intercepts: Array
    #: The rows' weighted products of their chances of every two cells.
    products: Array


def solve_on_cells(products: Array, right: Array) -> Array:
    """Solve with the weighted covariance of the rows' indicators of the cells."""
    mass = products.sum(axis=1)
    # The indicators add up to one, so their covariance alone is singular.
    covariance = np.diag(mass * (1 + 1e-9) + 1e-14) - products
    return np.linalg.solve(covariance + np.outer(mass, mass), right)


def rake(
    logs: Callable[[slice, Array], Array],
    start: Array,
    places: Array,
    weights: Array,
    wanted: Array,
    chances: Array,
) -> Raked:
    """Fill in the `chances` by Newton's method.

    `logs` gives some rows' log chances, at some intercepts.
    """
    n_rows, intercepts = len(weights), start.copy()

    def anew(rows: slice) -> Array:
        chances[rows] = normalised(exponentials(logs(rows, intercepts), _NIL))
        return gram(chances[rows], weights[rows])

    def tilted(rows: slice) -> Array:
        chances[rows] *= np.exp(step).astype(chances.dtype)
        return gram(normalised(chances[rows]), weights[rows])

    for _ in range(_MAX_RAKES):
        products = total(anew, n_rows)
        errors = np.log(wanted / (mass := products.sum(axis=1)))
        if np.abs(errors).max() < _RAKED:
            break
        step = solve_on_cells(products, mass * (errors - mass @ errors))
        if np.abs(step).max() < SMALL_STEP:  # The next would be about its square.
            return Raked(chances, intercepts + step, total(tilted, n_rows))
        # A step moves no row by much more than the sd of its residual.
        most = _MAX_TILT * (np.diff(places) + 1)
        intercepts[1:] += np.cumsum(np.clip(np.diff(step), -most, most))
    return Raked(chances, intercepts, products)
