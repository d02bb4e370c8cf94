"""Expectation propagation under a shape.

It goes on from the normal model's fixed point, with g held, as the shape has terms for
the location too. Each row's prior of e gets one more Gaussian site. A sweep first takes
a step in the shape, by scores from the rows' whole `marginals`, then in those sites.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...._numerics.blocks import by_block
from ...._numerics.matrices import gram
from ...._typing import Array
from ..answers.evidence import Evidence
from ..answers.model import AnswerModel
from ..prior.index import Index
from ..prior.shape import Shape
from ..prior.shape_terms import ByCoefficient
from .base import total_information
from .ep import ROUGH_SOLVE, ExpectationPropagation
from .marginals import Marginals, log_skews, standard_moments
from .sites import ResidualSite

#: The answers' skews cost much and change little, so they last this many sweeps.
_SKEW_SWEEPS = 2


class ShapedPropagation(ExpectationPropagation):
    def __init__(self, normal: ExpectationPropagation, index: Index) -> None:
        vars(self).update(vars(normal.copy(index)))
        self._skews, self._n_sweeps = np.zeros(1), 0
        self._in_answers = np.isin(np.arange(len(index.x)), self._compared)

    @property
    def _shape(self) -> Shape:
        assert self.index.shape is not None
        return self.index.shape

    def _of_marginals(
        self, function: Callable[[Marginals, Shape, Array], Array], shape: Shape
    ) -> Array:
        """Join a function of each block of rows' marginals, shape and skews."""
        mean, variance = self.moments()
        residual, sd = mean - self.index.value, np.sqrt(variance)

        def of_block(rows: slice) -> Array:
            own, site = (
                shape.of_rows(rows),
                ResidualSite(*(s[rows] for s in self._site)),
            )
            marginals = Marginals.of(own.tilts, residual[rows], sd[rows], site)
            return function(marginals, own, self._skews[:, rows])

        return by_block(of_block, len(mean))

    def _log_skews(self, answers: AnswerModel) -> Array:
        effects = self.index.effects.variance if self.index.effects else None
        links = (
            link._replace(rows=self._compared[link.rows])
            for sites in self._sites
            for link in sites.links(answers, self._rows, effects)
        )
        return log_skews(links, len(self.index.x))

    def sweep(self, answers: AnswerModel, step_size: float) -> Evidence:
        if self._n_sweeps % _SKEW_SWEEPS == 0:
            self._skews = self._log_skews(answers)
        self._n_sweeps += 1
        shape = self._shape
        if not shape.held:
            scores = self._pull()
            shape = shape.step(scores.totals, scores, step_size)
        self.index = replace(self.index, shape=shape)
        matched = self._of_marginals(lambda m, s, _: m.matched(s, step_size), shape)
        self._site = ResidualSite(*matched)
        update = self._update(answers, step_size)
        self._solve_means(update, ROUGH_SOLVE, with_index=False)
        return self._evidence(answers, update)[0]

    def node_chances(self) -> Array:
        """Return each row's whole posterior, at the nodes of `marginals`."""
        return self._of_marginals(Marginals.chances, self._shape).astype(
            float, copy=False
        )

    def _pull(self) -> ByCoefficient:
        """Return the rows' scores for the shape."""
        pulls = self._of_marginals(Marginals.pulls, self._shape)
        return self._shape.terms.by_coefficient(pulls * self._in_answers)

    @cached_property
    def _scores(self) -> ByCoefficient:
        """The same, once the sweeps have ended."""
        return self._pull()

    def parameter_scores(self) -> ByCoefficient:
        return self._scores

    @cached_property
    def _slopes(self) -> Array:
        return self._of_marginals(Marginals.slopes, self._shape)

    def parameter_slopes(self) -> ByCoefficient:
        return self._shape.terms.by_coefficient(self._slopes)

    def parameter_information(self) -> Array:
        scores, slopes = self.parameter_scores(), self.parameter_slopes()
        (whole, omitted), variance = self._of_parameters, self.moments().variance
        between = whole + omitted.T @ omitted - gram(slopes, variance)
        # For the location, the exact curvature replaces the scores' outer product, as
        # little of either may be left. Other scores follow by their regression on it.
        x, by_row = self.index.x, gram(scores)
        own = by_row[: x.shape[1], : x.shape[1]]
        left = standard_moments(self.node_chances())[1] * variance
        excess = own - gram(x, (self.index.variance - left) * self._in_answers)
        follow = np.linalg.pinv(own, hermitian=True) @ by_row[: len(own)]
        return total_information(by_row, between + follow.T @ excess @ follow)

    def shifted(self, change: Array) -> ExpectationPropagation:
        other, (mean, precision) = super().shifted(change), self._site
        rise = self.parameter_slopes() @ change
        other._site = ResidualSite(mean + rise / precision, precision)
        return other
