"""Preconditioned conjugate gradients, for several right sides at once.

scipy's solver takes one right side, and stops on a norm that ignores the
preconditioner. The method is Hestenes and Stiefel's (1952).
"""

from collections.abc import Callable

import numpy as np

from .._checks.progress import tick
from .._typing import Array

#: Callers take a rough step and come back, so an unfinished solve does no harm.
_MOST_STEPS = 1000
#: A squared residual this small is rounding, whatever it started from.
_SOLVED = 1e-26


def conjugate_gradients(
    apply: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    right: Array,
    reduction: float,
) -> Array:
    """Solve ``apply(x) = right`` until the residual has shrunk by `reduction`.

    The columns are scaled to one size, and solved as one long vector, in the precision
    of `right`.
    """
    sizes = np.einsum("i...,i...->...", right, precondition(right))
    scales = np.where(sizes > _SOLVED, np.sqrt(np.abs(sizes)), np.inf).astype(
        right.dtype
    )
    residual = np.divide(right, scales, order="C")
    solution, direction = np.zeros_like(residual), precondition(residual).copy()
    size = np.vdot(residual, direction)
    enough = size * reduction**2
    for _ in range(_MOST_STEPS):
        if size <= enough:
            break
        tick()
        image = apply(direction)
        if (curvature := np.vdot(direction, image)) <= 0:
            break  # What is left is rounding, which a singular matrix cannot reach.
        residual -= np.multiply(image, size / curvature, out=image)
        solution += np.multiply(direction, size / curvature, out=image)
        scaled = precondition(residual)
        size, previous = np.vdot(residual, scaled), size
        direction *= size / previous
        direction += scaled
    solution *= np.where(np.isinf(scales), 0, scales)
    return solution
