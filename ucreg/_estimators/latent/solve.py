"""Iterate the beliefs, the index and the answer model to a fixed point."""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from ..._data.problem import Problem
from ..._typing import Array
from . import rates
from .answers import AnswerModel
from .engines.base import Engine, Progress
from .engines.ep import ExpectationPropagation
from .engines.ordinal import Ordinal
from .evidence import Evidence
from .imputation import Imputation, impute
from .index import Index
from .levels import Levels, has_many_ties
from .votes import either

#: Ordinary fits take a few dozen. One that needs more than this will not settle.
MOST_SWEEPS = 500
#: The part of its update that a message takes. Whole steps in parallel overshoot.
_MOST_DAMPING, _LEAST_DAMPING = 0.8, 0.1
#: An answer that may or may not be wrong can flip to and fro. After the first sweeps,
#: a growing change cuts the step sharply, and a shrinking one restores it slowly.
_FREE_SWEEPS, _CUT, _RESTORE = 8, 0.7, 1.03
#: A fit has converged when an undamped sweep would move these by less, in rough
#: standard errors: an average row's value, the coefficients, and the answer model.
_ROWS_SETTLED, _INDEX_SETTLED, _ANSWERS_SETTLED = 2e-3, 0.015, 0.05
#: A few rows can circle between two readings for ever, to no effect on the fit. It
#: also counts as converged if it stays this near one point for this many sweeps.
_CIRCLE_SWEEPS, _CIRCLE_INDEX, _CIRCLE_ANSWERS = 30, 0.03, 0.3


@dataclass(frozen=True)
class LatentFit:
    problem: Problem
    engine: Engine
    answers: AnswerModel
    evidence: Evidence
    converged: bool

    @cached_property
    def imputation(self) -> Imputation:
        return impute(self.problem, self.engine, self.answers)

    @cached_property
    def imputed(self) -> Array:
        """Each row's expected target."""
        return self.imputation.expected()

    @cached_property
    def nearby(self) -> "LatentFit":
        """The refit, from here, at a somewhat higher rate of wrong answers."""
        rate = rates.probe(self.answers.rate, self.evidence)
        answers = replace(self.answers, rate=rate)
        return _iterate(self.problem, self.engine.copy(), answers, rates.Search(rate))

    @cached_property
    def rate_posterior(self) -> rates.RatePosterior:
        fits = ((fit.answers.rate, fit.evidence) for fit in (self, self.nearby))
        return rates.RatePosterior.of(*fits)

    def error_rate_quantiles(self, levels: Array) -> Array:
        votes = self.answers.votes
        flipped = either(self.rate_posterior.quantile(levels), votes.slips)
        return np.clip(flipped + votes.margin * special.ndtri(levels) / 2, 0, 0.5)


class _Monitor:
    """Watches the sweeps, to set their damping and to say when to stop."""

    def __init__(self, start: Progress) -> None:
        self.damping, self._last, self._last_change = _MOST_DAMPING, start, np.inf
        self._recent: deque[Array] = deque(maxlen=_CIRCLE_SWEEPS)
        self._n_sweeps = 0

    def settled(self, now: Progress, answers_distance: float) -> bool:
        root_n, last, recent = np.sqrt(len(now.means)), self._last, self._recent
        rows = float(np.abs(now.means - last.means).mean()) / self.damping
        index = np.linalg.norm(now.sums - last.sums) / root_n / self.damping
        recent.append(now.sums / root_n)
        self._n_sweeps += 1
        if self._n_sweeps > _FREE_SWEEPS:
            factor = _CUT if rows > self._last_change else _RESTORE
            self.damping = min(
                max(factor * self.damping, _LEAST_DAMPING), _MOST_DAMPING
            )
        self._last, self._last_change = now, rows
        if len(recent) == _CIRCLE_SWEEPS:
            radius = np.linalg.norm(recent - recent[-1], axis=1).max()
            if radius < _CIRCLE_INDEX:
                return answers_distance < _CIRCLE_ANSWERS
        still = rows < _ROWS_SETTLED and index < _INDEX_SETTLED
        return bool(still and answers_distance < _ANSWERS_SETTLED)


def _iterate(
    problem: Problem, engine: Engine, following: AnswerModel, search: rates.Search
) -> LatentFit:
    monitor = _Monitor(engine.progress())
    for sweep in range(MOST_SWEEPS):
        evidence = engine.sweep(following, monitor.damping)
        answers = following.with_tie_rates(evidence)
        following, distance = search.advance(answers, evidence, sweep == 0)
        if converged := bool(monitor.settled(engine.progress(), distance)):
            break
    return LatentFit(problem, engine, answers, evidence, converged)


def solve(problem: Problem, error_rate: float | None = None) -> LatentFit:
    """Fit the latent model, estimating the rate of wrong answers unless it is given."""
    search, answers = rates.Search.start(
        AnswerModel.of(problem, error_rate), error_rate
    )
    index, target = Index.of(problem), problem.target
    engine: Engine = (
        Ordinal(index, answers, Levels.of(target, problem.weights))
        if has_many_ties(target)
        else ExpectationPropagation(index, answers)
    )
    return _iterate(problem, engine, answers, search)
