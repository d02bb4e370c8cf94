"""Minimise many weighted risks at once."""

from collections.abc import Callable

import numpy as np

from .._typing import Array
from .gram import Gram

#: The risks and derivatives of the chosen replicates, given their linear predictors.
Risk = Callable[[Array, Array | slice], tuple[Array, Array, Array]]

#: In whitened coefficients. A longer step could overflow an exponential link.
_LONGEST_STEP = 2.0


def _direction(hessian: Array, gradient: Array) -> tuple[Array, Array]:
    """Give a downhill Newton step, and whether the risk curves up all round."""
    try:
        pivots = np.einsum("bjj->bj", np.linalg.cholesky(hessian)) ** 2
        if (pivots.min(axis=1) > 1e-6 * pivots.max(axis=1) + 1e-100).all():
            step = -np.linalg.solve(hessian, gradient[..., None])[..., 0]
            return step, np.ones(len(step), dtype=bool)
    except np.linalg.LinAlgError:
        pass
    sizes, axes = np.linalg.eigh(hessian)
    floor = 1e-11 * np.abs(sizes).max(axis=1, keepdims=True) + 1e-100
    along = np.einsum("bjk,bj->bk", axes, gradient) / np.maximum(np.abs(sizes), floor)
    return -np.einsum("bjk,bk->bj", axes, along), (sizes > floor).all(axis=1)


def minimise(
    risk: Risk, gram: Gram, start: Array, n_sets: int, *, rough: bool = False
) -> tuple[Array, Array]:
    """Run Newton's method with backtracking, from the linear predictor `start`.

    Returns each set's change in coefficients, and whether it reached a minimum. With
    `rough`, as for replicates, it stops at a step that is small beside that change.
    """
    q = gram.q
    change = np.zeros((n_sets, q.shape[1]))
    step, best = np.zeros_like(change), np.full(n_sets, np.inf)
    converged, active = np.zeros(n_sets, dtype=bool), np.arange(n_sets)
    for _ in range(40 if rough else 200):
        linear = (change[active] + step[active]) @ q.T
        linear += start
        value, slope, bend = risk(
            linear, slice(None) if len(active) == n_sets else active
        )
        lower = value <= best[active] + 1e-13 * np.abs(value)
        step[active[~lower]] /= 3
        moved = active[lower]
        if not len(moved):
            continue
        if not lower.all():
            value, slope, bend = value[lower], slope[lower], bend[lower]
        change[moved] += step[moved]
        best[moved] = value
        step[moved], convex = _direction(gram(bend), slope @ q)
        length = np.linalg.norm(step[moved], axis=1)
        step[moved] *= (_LONGEST_STEP / np.maximum(length, _LONGEST_STEP))[:, None]
        enough = 1e-7 + rough * np.minimum(
            0.05 * np.linalg.norm(change[moved], axis=1), 0.02
        )
        done = length < enough
        change[moved[done]] += step[moved[done]]
        converged[moved[done]] = convex[done]
        active = np.setdiff1d(active, moved[done], assume_unique=True)
        if not len(active):
            break
    return change, converged
