"""Correct a fit of means by the survey regression estimator.

On the measured rows V, y is regressed on the features and on the method's stand-in a,
which never saw those values. With f the prediction, the estimand is fitted to

    f + (y - f) / (the chance of being measured)   on V,   and to f elsewhere.

Whatever the raters ranked, that has the linked fit as its mean over random choices of
V.

Where a group's mean is known, y and the regressors are deviations from the groups'
means, and the residuals y - f sum to zero in the group. Where only the groups are
known, the other measured rows of a row's group predict its effect.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._data.factor import Factor, sweep
from ..._data.known import Known
from ..._data.problem import Problem
from ..._estimands import of_means
from ..._estimands.families import FAMILIES
from ..._numerics.gram import Gram
from ..._numerics.leverage import left_out_residuals
from ..._numerics.matrices import summing_matrix
from ..._typing import Array
from ..base import NodeInfluence
from ..latent.placing import sampling_deviations

#: Below this many degrees of freedom Student's t has no variance to speak of.
LEAST_DF = 4
#: In whitened units, less spread than this among the measured rows is none.
_NO_SPREAD = 1e-10


@dataclass(frozen=True)
class Correction:
    problem: Problem
    known: Known
    #: The columns, other than the design's, on which y is regressed.
    stand_ins: list[Array]
    #: Each stratum's mean of y, if it has one.
    levels: Array | None = None

    @classmethod
    def of(
        cls, problem: Problem, stand_in: Array | None, levels: Array | None = None
    ) -> "Correction":
        """With no `stand_in`, this is what the measured rows give without any pair."""
        assert problem.known is not None
        known, stand_ins = problem.known, [] if stand_in is None else [stand_in]
        if problem.family != "gaussian":
            # A straight line would predict worse than the measured rows' own GLM.
            coef, found = of_means(problem).fit(*known.on_rows(problem.n_rows))
            mean = FAMILIES[problem.family].response(problem.linear(coef))
            values = problem.target.values
            stand_ins += [np.clip(mean, values.min(), values.max())] * found
        correction = cls(problem, known, stand_ins, levels)
        if levels is None and problem.grouping is not None:
            effects = correction._effects_of_others(problem.grouping)
            return replace(correction, stand_ins=[*stand_ins, effects])
        return correction

    def _effects_of_others(self, factor: Factor) -> Array:
        """Average the residuals of the other measured rows in each row's group.

        The average is shrunk as it would be if half of the variance were shared.
        """
        size, rows = self.problem.n_rows, self.known.rows
        own = np.column_stack(
            [np.bincount(rows, v, size) for v in (self._residuals, None)]
        )
        total, count = ((factor.summing @ own)[factor.codes] - own).T
        return np.asarray(total / (count + 1))

    @cached_property
    def _anchored(self) -> Array:
        """Mark the rows whose group's mean is known."""
        strata = self.problem.strata
        if strata is None or self.levels is None:
            return np.zeros(self.problem.n_rows, dtype=bool)
        return strata.has_mean[strata.factor.codes]

    def _group_means(self, values: Array) -> Array:
        """Give each anchored row its group's mean of some columns, and others zero."""
        strata = self.problem.strata
        if strata is None or self.levels is None:
            return np.zeros((1, 1))
        return (
            strata.factor.means(values)[strata.factor.codes] * self._anchored[:, None]
        )

    @cached_property
    def _base(self) -> Array:
        strata = self.problem.strata
        if strata is None or self.levels is None:
            return np.zeros(self.problem.n_rows)
        return self.levels[strata.factor.codes] * self._anchored

    @cached_property
    def _regressors(self) -> Array:
        """Give the columns, orthonormal among the measured rows."""
        problem, known, ones = self.problem, self.known, np.ones(self.problem.n_rows)
        scaled = [(a - a.mean()) / problem.target.sd for a in self.stand_ins]
        columns = np.column_stack([ones, problem.basis.q, *scaled])
        columns -= self._group_means(columns)
        sizes, axes = np.linalg.eigh(Gram(columns[known.rows])(known.shares[None])[0])
        return columns @ (
            axes[:, sizes > _NO_SPREAD] / np.sqrt(sizes[sizes > _NO_SPREAD])
        )

    @cached_property
    def _predicted(self) -> Array:
        known, columns = self.known, self._regressors
        left = known.values - self._base[known.rows]
        return self._base + columns @ (known.shares * left @ columns[known.rows])

    @property
    def _residuals(self) -> Array:
        return self.known.values - self._predicted[self.known.rows]

    @cached_property
    def _totals(self) -> Array:
        problem, known, values = self.problem, self.known, self._predicted.copy()
        residuals = np.zeros(len(values))
        residuals[known.rows] = (
            known.shares * self._residuals / problem.shares[known.rows]
        )
        values += residuals - self._group_means(residuals[:, None])[:, 0]
        if problem.strata and self.levels is not None and not problem.same_units:
            values += sampling_deviations(problem, problem.strata, values)
        return problem.shares * values

    @cached_property
    def solution(self) -> tuple[Array, bool]:
        """The coefficients, and whether the estimand has a minimum."""
        return of_means(self.problem).fit(self._totals)

    def _noise_of_means(self) -> Array:
        """Give the part of its rows' own sampling noise that a row's mean carries."""
        problem, strata = self.problem, self.problem.strata
        if strata is None or self.levels is None:
            return np.zeros(problem.n_rows)
        if problem.groups is not None and strata.factor.nested_in(problem.groups):
            return np.zeros(problem.n_rows)  # The clusters' own spread shows it.
        ratio = 1 if problem.same_units else strata.factor.counts / strata.sizes
        return np.sqrt(ratio * strata.has_mean)[strata.factor.codes]

    def influence(self, *, given_rows: bool = False) -> NodeInfluence:
        """Give each node's effect on the coefficients, through both regressions.

        `given_rows` counts only the choice of V, as against these rows' linked fit.
        """
        problem, known, q = self.problem, self.known, self.problem.basis.q
        estimand, coef, columns = (
            of_means(problem),
            self.solution[0],
            self._regressors,
        )
        predicted = (
            sweep(problem.absorbed, self._predicted)
            if problem.absorbed
            else self._predicted
        )
        linear = estimand.linearise(coef, problem.shares * predicted)
        bread = np.linalg.pinv(
            estimand.linearise(coef, self._totals).hessian, hermitian=True
        )
        # A measured value acts through its own residual, and through every prediction.
        gains = q * linear.gain[:, None]
        by_means = self._group_means(gains)
        gains -= by_means
        imbalance = problem.shares - np.bincount(known.rows, known.shares, len(q))
        loadings = gains[known.rows] + columns[known.rows] @ (
            (columns.T * imbalance) @ gains
        )
        nodes, root = problem.nodes[known.rows], np.sqrt(known.shares)
        residuals = left_out_residuals(
            columns[known.rows] * root[:, None], self._residuals * root, nodes
        )
        counted = np.abs(known.shares - given_rows * problem.shares[known.rows])
        effects = np.zeros(q.shape)
        effects[known.rows] = loadings * (np.sqrt(counted) * residuals)[:, None]
        if not given_rows:
            effects += q * linear.scores[:, None] * problem.lost_to_effects
            # A row moves its group's mean only as far as that mean is itself noisy.
            noise, inside = self._noise_of_means(), self._predicted - self._base
            of_rows = problem.shares * inside * (noise - 1)
            of_rows[known.rows] += (noise * np.sqrt(problem.shares))[
                known.rows
            ] * residuals
            effects += by_means * of_rows[:, None]
        df = min(len(known.rows) - columns.shape[1], len(np.unique(nodes)) - 1)
        by_node = summing_matrix(problem.nodes, problem.n_nodes) @ effects
        return NodeInfluence(by_node @ bread, max(df, LEAST_DF))
