"""Minimise a risk of a linear predictor, by Newton's method with backtracking."""

from collections.abc import Callable

import numpy as np

from .._checks.progress import tick
from .._typing import Array
from .matrices import gram

#: The risk, and its first two derivatives in each row's linear predictor.
Risk = Callable[[Array], tuple[Array, Array, Array]]

#: In whitened coefficients. A longer step could overflow an exponential link.
_LONGEST_STEP, _SETTLED = 2.0, 1e-7
_MOST_STEPS = 200


def _direction(hessian: Array, gradient: Array) -> tuple[Array, bool]:
    """Return a downhill Newton step, and whether the Hessian is positive definite."""
    sizes, axes = np.linalg.eigh(hessian)
    floor = 1e-11 * np.abs(sizes).max() + 1e-100
    step = -axes @ (gradient @ axes / np.maximum(np.abs(sizes), floor))
    return step, bool(sizes[0] > floor)


def minimise(risk: Risk, q: Array, start: Array) -> tuple[Array, bool]:
    """Return the change in the coefficients of q, and whether it reached a minimum.

    `start` is the linear predictor from which the search begins.
    """
    change, step = np.zeros((2, q.shape[1]))
    best = np.inf
    for _ in range(_MOST_STEPS):
        tick()
        value, slope, bend = risk(start + q @ (change + step))
        if not value <= best + 1e-13 * abs(value):
            step = step / 3
            continue
        change, best = change + step, float(value)
        step, convex = _direction(gram(q, bend), slope @ q)
        length = float(np.linalg.norm(step))
        if length < _SETTLED:
            return change + step, convex
        step *= _LONGEST_STEP / max(length, _LONGEST_STEP)
    return change, False
