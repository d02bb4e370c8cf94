"""A linear SVM with the squared hinge loss, on the differences within pairs."""

import numpy as np

from .._data.problem import Problem
from .._typing import Array


def fit_svm(problem: Problem, cost: float) -> tuple[Array, bool]:
    """Return the design's coefficients by Newton's method, and whether it converged."""
    basis, pairs = problem.basis, problem.pairs
    varies = basis.varies
    gaps = (basis.q[pairs.first] - basis.q[pairs.second]) @ basis.r[:, varies]
    unit = np.sqrt(np.mean(gaps**2, axis=0))
    gaps = np.vstack([gaps, -gaps]) / unit
    reliable = 1 - 2 * pairs.flips  # Flips leave the best order as it is.
    weights = np.tile(cost * pairs.count.sum() * reliable * problem.pair_weights, 2)
    weights *= np.r_[pairs.wins + pairs.ties / 2, pairs.losses + pairs.ties / 2]
    gaps, weights = gaps[weights > 0], weights[weights > 0]

    def risk(b: Array) -> float:
        return np.sum((b / unit) ** 2) / 2 + weights @ np.maximum(1 - gaps @ b, 0) ** 2

    coef, converged = np.zeros(len(unit)), False
    for _ in range(200):
        # The risk is quadratic for as long as the same pairs stay inside the margin.
        pull = 2 * weights * (gaps @ coef < 1)
        hessian = (gaps.T * pull) @ gaps + np.diag(unit**-2.0)
        step = np.linalg.solve(hessian, pull @ gaps) - coef
        before = risk(coef)
        if converged := bool(step @ hessian @ step <= 1e-14 * before):
            break
        while risk(coef + step) > before:
            step /= 2
        coef = coef + step
    params = np.zeros(len(varies))
    params[varies] = coef / unit
    return params, converged
