"""Correct any method with a few measured rows: the survey regression estimator.

On the measured rows V, y is regressed on the features and on the method's stand-in a,
which never saw those values. With f the prediction, the estimand is fitted to

    f + (y - f) / (the chance of being measured)   on V,   and to f elsewhere.

Whatever the raters ranked, that has the linked fit as its mean over random choices of
V.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from .._data.known import Known
from .._data.problem import Problem
from .._estimands import estimand_of
from .._estimands.families import FAMILIES
from .._estimands.response import MeanModel
from .._numerics.gram import Gram
from .._numerics.leverage import left_out_residuals
from .._numerics.matrices import whiten
from .._typing import Array
from .base import Estimate, NodeInfluence

#: Below this many degrees of freedom Student's t has no variance to speak of.
_LEAST_DF = 4


@dataclass(frozen=True)
class Correction:
    problem: Problem
    known: Known
    #: The columns, other than the design's, on which y is regressed.
    stand_ins: list[Array]

    @classmethod
    def of(cls, problem: Problem, stand_in: Array | None) -> "Correction":
        """With no `stand_in`, this is what the measured rows give without any pair."""
        assert problem.known is not None
        known, stand_ins = problem.known, [] if stand_in is None else [stand_in]
        if problem.family != "gaussian":
            # A straight line would predict worse than the measured rows' own GLM.
            shares = np.bincount(known.rows, known.shares, problem.n_rows)
            totals = np.bincount(
                known.rows, known.shares * known.values, problem.n_rows
            )
            coef, found = estimand_of(problem).fit(totals, shares)
            mean = FAMILIES[problem.family].response(problem.basis.q @ coef)
            ends = problem.target.values[[0, -1]]
            stand_ins += [np.clip(mean, *ends)] if found else []
        return cls(problem, known, stand_ins)

    @cached_property
    def _regressors(self) -> Array:
        """Give the columns, orthonormal among the measured rows, with a constant."""
        scaled = [(a - a.mean()) / self.problem.target.sd for a in self.stand_ins]
        columns = np.column_stack([self.problem.basis.q, *scaled])
        _, centre, rotation = whiten(columns[self.known.rows])
        columns = np.column_stack(
            [np.ones(len(columns)), (columns - centre) @ rotation]
        )
        gram = Gram(columns[self.known.rows])(self.known.shares[None])[0]
        return columns @ np.linalg.inv(np.linalg.cholesky(gram)).T

    @cached_property
    def _predicted(self) -> Array:
        known, columns = self.known, self._regressors
        return columns @ (known.shares * known.values @ columns[known.rows])

    @property
    def _residuals(self) -> Array:
        return self.known.values - self._predicted[self.known.rows]

    @cached_property
    def _totals(self) -> Array:
        totals = self.problem.shares * self._predicted
        totals[self.known.rows] += self.known.shares * self._residuals
        return totals

    @cached_property
    def solution(self) -> tuple[Array, bool]:
        """The coefficients, and whether the estimand has a minimum."""
        return estimand_of(self.problem).fit(self._totals)

    def influence(self, *, given_rows: bool = False) -> NodeInfluence:
        """Give each node's effect on the coefficients, through both regressions.

        `given_rows` counts only the choice of V, as against these rows' linked fit.
        """
        problem, known, q = self.problem, self.known, self.problem.basis.q
        estimand, coef, columns = (
            estimand_of(problem),
            self.solution[0],
            self._regressors,
        )
        linear = estimand.linearise(coef, problem.shares * self._predicted)
        bread = np.linalg.pinv(
            estimand.linearise(coef, self._totals).hessian, hermitian=True
        )
        # A measured value acts through its own residual, and through every prediction.
        imbalance = problem.shares - np.bincount(known.rows, known.shares, len(q))
        through_f = columns.T @ (q * (imbalance * linear.gain)[:, None])
        loadings = q[known.rows] * linear.gain[known.rows, None]
        loadings += columns[known.rows] @ through_f
        nodes, root = problem.nodes[known.rows], np.sqrt(known.shares)
        residuals = left_out_residuals(
            columns[known.rows] * root[:, None], self._residuals * root, nodes
        )
        effects = q * linear.scores[:, None] * (not given_rows)
        counted = known.shares - given_rows * problem.shares[known.rows]
        effects[known.rows] += (
            loadings * (np.sqrt(np.abs(counted)) * residuals)[:, None]
        )
        members = sparse.csr_matrix(
            (np.ones(len(q)), (problem.nodes, np.arange(len(q))))
        )
        df = min(len(known.rows) - columns.shape[1], len(np.unique(nodes)) - 1)
        return NodeInfluence(members @ effects @ bread, max(df, _LEAST_DF))


def correct(problem: Problem, estimate: Estimate) -> Estimate:
    """Give the corrected estimate, which keeps the `uncorrected` one."""
    correction = Correction.of(problem, estimate.stand_in())
    coef, found = correction.solution

    def mean_model() -> MeanModel:
        """Add to the model's curve what the correction adds to its linear fit."""
        assert estimate.mean_model is not None
        shift = problem.basis.to_params(coef - estimate.coef)
        return replace(estimate.mean_model(), shift=shift)

    return replace(
        estimate,
        coef=coef,
        converged=found and not estimand_of(problem).separated(coef),
        influence=None,
        node_influence=correction.influence,
        mean_model=mean_model if estimate.mean_model else None,
        uncorrected=estimate,
    )
