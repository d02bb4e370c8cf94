"""The error from not knowing who holds a target's very largest and smallest values.

A few answers cannot tell the top thousandth from the top hundredth, so the shape just
carries its tails on from the outer deciles. The population may have a further ramp at
each outer percentile. Its coefficients are left at zero, and taken to be of the size
that the first ramps' were found to have.

Such a tilt moves the estimand by its whole covariance with the equation's score. It
moves the estimate by the part that the answers show, and through the fitted shape.
"""

import numpy as np
from scipy import special

from ...._typing import Array
from ..prior.shape import Shape
from ..prior.tilts import OUTER_PERCENTILE, ramps
from ..row_functions import ByRow, RowFunction
from .cells import Cells

#: Keeps the normal score of an empty outer cell finite.
_LEAST_RANK = 1e-9


def effects(
    cells: Cells, shape: Shape, score: RowFunction, through_shape: Array
) -> Array:
    """Return the effect of one sd in each coefficient.

    `through_shape` has each row's influence through the shape's own coefficients.
    """
    shares, chance = cells.pooled.shares, cells.chance
    ranks = np.clip(np.cumsum(shares) - shares / 2, _LEAST_RANK, 1 - _LEAST_RANK)
    columns = shape.terms.like_the_tails(shape.coef)
    tilts = (
        RowFunction((ByRow(np.broadcast_to(ramp[:, None], chance.shape), columns),))
        for ramp in ramps(special.ndtri(ranks), OUTER_PERCENTILE)
    )
    return np.vstack(
        [
            tilt.covariance(score, chance) - tilt.integral(chance).T @ through_shape
            for tilt in tilts
        ]
    )
