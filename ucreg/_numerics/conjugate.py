"""Preconditioned conjugate gradients, for several right sides at once.

scipy's solver takes one right side, and stops on a norm that ignores the
preconditioner. The method is Hestenes and Stiefel's (1952).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._checks.progress import tick
from .._typing import Array
from .chunks import for_chunks, total

#: Callers take a rough step and come back, so an unfinished solve does no harm.
_MOST_STEPS = 1000
#: A squared residual this small is rounding, whatever it started from.
_SOLVED = 1e-26


def conjugate_gradients(
    apply: Callable[[Array, Array], Any],
    diagonal: Array,
    right: Array,
    reduction: float,
) -> Array:
    """Solve A x = right until the residual has shrunk by `reduction`.

    The columns are scaled to one size, and solved as one long vector, in the precision
    of `right`. That is overwritten. ``apply(x, out)`` must put A x in `out`, and A's
    `diagonal` is the preconditioner.
    """
    n_rows, inverse = len(right), 1 / diagonal[:, None]
    sizes = np.einsum("ij,ij,ik->j", right, right, inverse)
    scales = np.where(sizes > _SOLVED, np.sqrt(sizes), np.inf)
    residual = np.divide(right, scales, out=right)
    direction = residual * inverse
    solution, image = np.zeros_like(right), np.empty_like(right)

    def along(rows: slice) -> Array:
        return np.einsum("ij,ij", direction[rows], image[rows])

    def advance(rows: slice) -> Array:
        solution[rows] += step * direction[rows]
        residual[rows] -= step * image[rows]
        image[rows] = residual[rows] * inverse[rows]
        return np.einsum("ij,ij", residual[rows], image[rows])

    def turn(rows: slice) -> None:
        direction[rows] = image[rows] + size / previous * direction[rows]

    size = float(np.isfinite(scales).sum())
    enough = size * reduction**2
    for _ in range(_MOST_STEPS):
        if size <= enough:
            break
        tick()
        apply(direction, image)
        if (curvature := float(total(along, n_rows))) <= 0:
            break  # What is left is rounding, which a singular matrix cannot reach.
        step = size / curvature
        size, previous = float(total(advance, n_rows)), size
        for_chunks(turn, n_rows)
    solution *= np.where(np.isinf(scales), 0, scales)
    return solution
