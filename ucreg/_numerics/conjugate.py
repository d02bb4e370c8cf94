"""Preconditioned conjugate gradients, for several right sides at once.

scipy's solver takes one right side, and stops on a norm that ignores the
preconditioner. The method is Hestenes and Stiefel's (1952).
"""

from collections.abc import Callable

import numpy as np

from .._typing import Array

#: Callers take a rough step and come back, so an unfinished solve does no harm.
_MOST_STEPS = 1000
#: A squared residual this small is rounding, whatever it started from.
_SOLVED = 1e-26
#: Keeps a column that is already solved from dividing zero by zero.
_TINY = 1e-300


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("i...,i...->...", a, b)


def conjugate_gradients(
    apply: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    residual: Array,
    reduction: float,
) -> Array:
    """Solve ``apply(x) = residual`` until the residual has shrunk by `reduction`.

    Each column is a system of its own. `residual` is overwritten.
    """
    solution, direction = np.zeros_like(residual), precondition(residual)
    size = _dot(residual, direction)
    enough = size * reduction**2 + _SOLVED
    for _ in range(_MOST_STEPS):
        if (size <= enough).all():
            break
        image = apply(direction)
        step = size / (_dot(direction, image) + _TINY)
        solution += step * direction
        residual -= step * image
        scaled = precondition(residual)
        size, previous = _dot(residual, scaled), size
        direction *= size / (previous + _TINY)
        direction += scaled
    return solution
