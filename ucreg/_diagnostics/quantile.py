"""Whether the fitted quantile lies where the target can show it."""

import numpy as np

from .._checks.messages import few
from .study import Finding, Outcome, Study

#: A value that this share of people have makes a step in the quantile function that
#: is wider than the usual standard error of a quantile.
_LUMP = 0.05
#: The fitted quantiles that count: all but this share of the rows at each end.
_ENDS = 0.05
#: The usual rule for normal inference on a quantile: rows beyond it, for each term.
_BEYOND = 5
#: Outside the quartiles, a quantile rests on an assumed shape with fewer pairs a row.
_OUTER, _PAIRS_A_ROW = 0.25, 5


def check(study: Study) -> Outcome:
    problem, target, tau = study.problem, study.equation.target, study.equation.tau
    if tau is None:
        return Outcome()
    basis = study.equation.basis
    line = study.equation.linear(study.estimate.coef)[basis.inside]
    low, high = np.quantile(line, [_ENDS, 1 - _ENDS])
    # A line that lies on a lump is there only to rounding.
    slack = 1e-6 * target.sd
    # A left side such as a floor can give many atoms one value.
    values, atom, count = np.unique(
        target.values, return_inverse=True, return_counts=True
    )
    shared = np.bincount(atom, target.mass * np.where(count[atom] > 1, 1, target.tied))
    lumps = (low - slack <= values) & (values <= high + slack) & (shared >= _LUMP)
    size = study.account.n_known or min(
        study.account.n_rows, study.account.n_target or np.inf
    )
    beyond = size * min(tau, 1 - tau)
    pairs_a_row = study.account.n_pairs / problem.n_rows
    assumed = study.estimate.given.shape == "normal" and problem.known is None
    if lumps.any():
        message = (
            "The fitted quantile meets a lump: "
            f"{np.bincount(atom, target.mass)[lumps].sum():.0%} of the target is at "
            f"{few(values[lumps])}. There a small change in the data moves the slopes "
            "far or not at all, and intervals can be wrong. Estimate a share "
            "instead: a poverty rate, or a left side such as I(y <= value)."
        )
    elif beyond < _BEYOND * len(basis.r):
        message = (
            f"Only about {beyond:.0f} values lie beyond the {tau:g} quantile, for "
            f"{len(basis.r)} coefficients, so intervals may be too narrow. Use a "
            "less extreme q, or fewer terms."
        )
    elif min(tau, 1 - tau) < _OUTER and pairs_a_row < _PAIRS_A_ROW and assumed:
        message = (
            f"With {pairs_a_row:.2g} pairs a row, the {tau:g} quantile comes partly "
            "from the latent model, in which the features do not change the spread. "
            "If they do, the slopes are biased, and intervals do not allow for that. "
            'Use shape="auto".'
        )
    else:
        return Outcome()
    return Outcome(finding=Finding("fragile-quantile", message))
