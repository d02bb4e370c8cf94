"""Impute when rows lie in groups that have effects, means or targets of their own."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..._data.factor import Factor
from ..._data.margins import Margins
from ..._data.problem import Problem
from ..._data.strata import Strata
from ..._numerics.normal import scrambled
from ..._typing import Array
from .answers import AnswerModel
from .engines.base import Moments
from .imputation import (
    Chances,
    Imputation,
    Normals,
    Sampler,
    exact_weight,
    reversal_chances,
)
from .index import Index
from .placing import place, sampling_deviations

#: Any large odd number but the one that shared noise uses.
_SCRAMBLE = 211


@dataclass(frozen=True)
class _Common:
    """Doubt about groups' levels, which all of a group's rows share."""

    factor: Factor
    sd: Array

    def draw(self, normal: Array) -> Array:
        members = self.factor.summing
        first = members.indices[members.indptr[:-1]]
        return (self.sd * scrambled(normal[:, first], _SCRAMBLE))[:, self.factor.codes]


class InGroups:
    def __init__(
        self,
        problem: Problem,
        within: Imputation,
        index: Index,
        answers: AnswerModel,
        noise: float,
    ) -> None:
        self._problem, self._within, self._answers = problem, within, answers
        self._noise, self._shift, self.converged = noise, np.zeros(problem.n_rows), True
        self._beliefs, strata, effects = within.beliefs(), problem.strata, index.effects
        self._common: list[_Common] = []
        if not isinstance(self._beliefs, Normals):
            return  # The ordinal engine has placed the groups itself.
        mean, variance = self._beliefs.mean, self._beliefs.sd**2
        if effects is not None:
            doubt = effects.variance * self._beliefs.narrowing**2
            if strata is not None and strata.factor is effects.factor:
                doubt = doubt * ~strata.has_mean
            self._common.append(_Common(effects.factor, np.sqrt(doubt)))
            variance = variance + doubt[effects.factor.codes]
        if strata is not None:
            factor = strata.factor
            part = (strata.has_mean / factor.counts)[factor.codes]
            variance = variance * (1 - part)  # About the group's own average.
            if not problem.same_units:  # That average is not quite the population's.
                variance += part * (1 + factor.within_variance(index.value))
            unplaced = effects is None or effects.factor is not factor
            shift, further, self.converged = place(
                problem, Moments(mean, variance), unplaced
            )
            self._shift, variance = (
                shift[factor.codes],
                variance + further[factor.codes],
            )
            self._common.append(_Common(factor, np.sqrt(further)))
        self._common = [common for common in self._common if common.sd.any()]
        self._beliefs = Normals(mean + self._shift, np.sqrt(variance))

    def beliefs(self) -> Normals | Chances:
        return self._beliefs

    def moments(self) -> Moments:
        mean, variance = self._within.moments()
        doubt = sum(common.sd[common.factor.codes] ** 2 for common in self._common)
        return Moments(mean + self._shift, variance + doubt)

    @cached_property
    def _about_means(self) -> Array:
        """Give expected targets that average, in each group, to what is known of it."""
        problem, strata = self._problem, self._problem.strata
        values = (
            self._within.expected()
            if isinstance(self._beliefs, Chances)
            else self._beliefs.through(problem.margins, problem.weights)
        )
        if strata is None:
            return values
        factor, small = strata.factor, np.ones(len(strata.factor), dtype=bool)
        for group, target in strata.own.items():
            rows, small[group] = factor.summing[group].indices, False
            values[rows] = self._beliefs.of(rows).through(
                Margins(target), problem.weights[rows]
            )
        levels, inside = factor.means(values), factor.demeaned(values)
        if not strata.raw:
            levels = np.where(strata.has_mean, strata.means, levels)
        if small.any() and not problem.same_units:
            # A sample of m shows only 1 - 1/m of its group's variance about its mean.
            shown = np.average(1 - 1 / strata.sizes, weights=factor.shares * small)
            inside /= np.where(small, np.sqrt(max(shown, 0.5)), 1)[factor.codes]
        values = levels[factor.codes] + inside
        if strata.values is not None:
            exact = _by_rank(strata, self._within.moments().mean)[0]
            values += self._exactness(strata)[factor.codes] * (exact - values)
        return values

    def _exactness(self, strata: Strata) -> Array:
        """Give how nearly the answers settle the whole order within each group."""
        factor, pairs = strata.factor, self._problem.pairs
        inside, group = factor.inside(pairs), factor.codes[pairs.first]
        wrong = reversal_chances(
            pairs, self._answers, self._noise, factor.counts[group]
        )
        asked = np.bincount(group, inside, len(factor))
        wrong = np.bincount(group, inside * wrong, len(factor)) / np.maximum(asked, 1)
        return exact_weight(asked, wrong, factor.counts)

    @property
    def levels(self) -> Array:
        """Each stratum's mean, after the formula's left side."""
        assert self._problem.strata is not None
        return self._problem.strata.factor.means(self._about_means)

    def expected(self) -> Array:
        problem, values = self._problem, self._about_means
        if problem.strata is None or problem.same_units:
            return values
        return values + sampling_deviations(problem, problem.strata, values)

    def _moved(self, places: Array, normal: Array) -> Array:
        return (
            places + self._shift + sum(common.draw(normal) for common in self._common)
        )

    def places(self, normal: Array) -> Array:
        return self._moved(self._within.places(normal), normal)

    def _draw(self, sampler: Sampler, shifts: Array, normal: Array) -> Array:
        return self._moved(sampler(shifts, normal), normal)

    def sampler(self, covariance: Array) -> Sampler:
        return partial(self._draw, self._within.sampler(covariance))

    def own_draws(self, normal: Array) -> Array | None:
        """Deal each group's own raw values out by rank, if the study holds them."""
        strata = self._problem.strata
        if strata is None or strata.values is None:
            return None
        settled = self._exactness(strata)[strata.factor.codes]
        places = self._within.places(normal * (1 - settled))
        return np.array([_by_rank(strata, place)[1] for place in places])


def _by_rank(strata: Strata, places: Array) -> Array:
    assert strata.values is not None
    return Margins.dealt(strata.values, strata.factor.codes, places)
