"""Iterate the beliefs, the index and the answer model to a fixed point."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from ..._data.problem import Problem
from ..._estimands import estimand_of
from ..._typing import Array
from ...exceptions import InputError
from ..base import Given
from .answers import AnswerModel, Parameters
from .doubt import Doubt, probe
from .effects import MeanOffsets
from .engines.base import Engine
from .engines.ep import ExpectationPropagation
from .engines.ordinal import Ordinal
from .evidence import NOISE, RATE, Evidence
from .imputation import Imputation, impute
from .in_groups import InGroups
from .index import Index
from .levels import Levels, has_many_ties
from .points import points
from .search import Search
from .selection import Selector
from .shared_noise import WithSharedNoise
from .shares import RevisedShares
from .stopping import Monitor
from .votes import either

#: Ordinary fits take a few dozen. One that needs more than this will not settle.
MOST_SWEEPS = 500
#: Repeats that show more slips than this have already measured much of the noise.
_MANY_SLIPS = 0.02
#: A target's sample is small, and the rows revise its shares, if they are so many times
#: as many.
_SMALL_SAMPLE = 1.5
#: The index is chosen at most this often, and no more once a choice changes the
#: variance of z by less than this part.
_CHOICES, _CHOSEN = 5, 0.1


@dataclass(frozen=True)
class LatentFit:
    #: As it was given; `problem` may have a revised target.
    study: Problem
    given: Given
    search: Search
    engine: Engine
    answers: AnswerModel
    evidence: Evidence
    converged: bool

    @cached_property
    def revised(self) -> RevisedShares | None:
        if isinstance(self.engine, Ordinal) and self.engine.levels.sampled is not None:
            return RevisedShares(self.study.target, self.engine.levels)
        return None

    @cached_property
    def problem(self) -> Problem:
        return (
            replace(self.study, target=self.revised.target)
            if self.revised
            else self.study
        )

    def _refit(self, parameters: Parameters, index: Index | None = None) -> "LatentFit":
        """Sweep on from here, with these parameters held."""
        search, answers = self.search.holding(parameters), self.answers.at(parameters)
        return _iterate(
            self.study, self.given, search, self.engine.copy(index), answers
        )

    @cached_property
    def with_looser_penalties(self) -> "LatentFit | None":
        index = self.engine.index.with_looser_penalties()
        return None if index is None else self._refit(self.answers.parameters, index)

    @cached_property
    def _noise(self) -> float:
        return float(np.sqrt(self.answers.noise_variance / self.engine.latent_variance))

    @cached_property
    def _within_groups(self) -> Imputation:
        seen, shared = (
            impute(self.problem, self.engine, self.answers, self._noise),
            self.given.shared_noise,
        )
        return (
            WithSharedNoise(self.problem, seen, self.engine.index, shared)
            if shared
            else seen
        )

    @cached_property
    def imputation(self) -> Imputation:
        problem, index, within = self.problem, self.engine.index, self._within_groups
        if problem.strata is None and index.effects is None:
            return within
        return InGroups(problem, within, index, self.answers, self._noise)

    @cached_property
    def at_share_ends(self) -> list["LatentFit"]:
        """Refits at both ends of a range given as `between_share`."""
        ends, index = set(self.problem.between_share or ()), self.engine.index
        indexes = [replace(index, between_share=share) for share in sorted(ends)]
        return [
            self._refit(self.answers.parameters, i) for i in indexes if len(ends) > 1
        ]

    @cached_property
    def imputed(self) -> Array:
        """Each row's expected target."""
        return self.imputation.expected()

    @cached_property
    def points(self) -> Array:
        """Equally likely targets for each row, as many as the estimand needs."""
        return points(self.problem, self.imputation, estimand_of(self.problem).n_points)

    @cached_property
    def solution(self) -> tuple[Array, bool]:
        """The coefficients, and whether the estimand has a minimum."""
        estimand = estimand_of(self.problem)
        response = self.points if estimand.n_points else self.imputed
        return estimand.fit(response * self.problem.shares)

    @cached_property
    def nearby(self) -> dict[int, "LatentFit"]:
        """Refits, from here, with each estimated parameter moved in turn."""
        free, now = np.flatnonzero(self.search.free).tolist(), self.answers.parameters
        return {k: self._refit(probe(now, self.evidence, k)) for k in free}

    @cached_property
    def doubt(self) -> Doubt:
        nearby = {k: (f.answers.parameters, f.evidence) for k, f in self.nearby.items()}
        return Doubt.of((self.answers.parameters, self.evidence), nearby)

    def error_rate_quantiles(self, levels: Array) -> Array:
        if not self.search.free[RATE]:
            return np.zeros(len(levels))
        votes = self.answers.votes
        flipped = either(self.doubt.quantiles(RATE, levels), votes.slips)
        flipped += votes.margin * special.ndtri(levels) / 2
        return self.answers.can_slip * np.clip(flipped, 0, 0.5)

    @property
    def noise(self) -> float:
        """s, in standard deviations of z."""
        return float(self._in_sd_of_z(np.array(self.answers.parameters.noise)))

    def noise_quantiles(self, levels: Array) -> Array:
        return self._in_sd_of_z(self.doubt.quantiles(NOISE, levels))

    def _in_sd_of_z(self, noise: Array) -> Array:
        """Convert the engine's noise. The index grows with it, as the refit shows."""
        now, variance = self.answers.parameters.noise, self.engine.latent_variance
        odds = noise / (1 - noise)
        if self.search.free[NOISE] and (noise != now).any():
            other = self.nearby[NOISE]
            growth = other.engine.latent_variance - variance
            growth /= other.answers.noise_variance - self.answers.noise_variance
            variance += max(growth, 0) * (odds - self.answers.noise_variance)
        return np.sqrt(
            odds / np.maximum(variance, 1) * (1 + self.given.shared_noise**2)
        )


def _iterate(
    problem: Problem,
    given: Given,
    search: Search,
    engine: Engine,
    following: AnswerModel,
) -> LatentFit:
    monitor = Monitor(engine.progress())
    for sweep in range(MOST_SWEEPS):
        evidence = engine.sweep(following, monitor.step_size)
        answers = following.with_tie_rates(evidence.ties)
        following, distance = search.advance(answers, evidence, engine, sweep == 0)
        if converged := bool(monitor.settled(engine.progress(), distance)):
            break
    return LatentFit(problem, given, search, engine, answers, evidence, converged)


def _choose_index(fit: LatentFit, compared: Array) -> LatentFit:
    """Alternate between choosing the index's blocks and sweeping with them."""
    choose = Selector.of(fit.study, fit.engine.index, compared)
    for _ in range(_CHOICES):
        index = choose(fit.engine.index, fit.engine.moments())
        if index is None:
            break
        before, engine = fit.engine.index.latent_variance, fit.engine.copy(index)
        fit = _iterate(
            fit.study, fit.given, fit.search.restarted(), engine, fit.answers
        )
        if abs(np.log(engine.index.latent_variance / before)) < _CHOSEN:
            break
    return fit


def solve(problem: Problem, given: Given) -> LatentFit:
    """Fit the latent model, estimating whatever is not `given`."""
    has_levels, auto = has_many_ties(problem.target), given.index == "auto"
    answers = AnswerModel.of(problem, given.error_rate, noisy=given.noise != 0)
    if given.noise and answers.votes.slips > _MANY_SLIPS:
        raise InputError(
            f"noise={given.noise:g} is the noise of one look, but many pairs have "
            "repeated answers that disagree, and each pair's majority is less noisy. "
            "Give each look its own list_id, or use noise='auto'."
        )
    index, compared = (
        Index.of(problem, has_levels, auto),
        answers.looks(problem.n_rows) > 0,
    )
    search, answers = Search.start(given, answers, has_levels, index)
    engine: Engine
    if has_levels:
        levels = Levels.of(problem.target, problem.weights)
        levels = levels.in_cells(answers.marked) if answers.noisy else levels
        noise = problem.target.noise.sum()
        small = noise * problem.n_rows > _SMALL_SAMPLE and not problem.same_units
        if answers.noisy and small and problem.strata is None:
            levels = levels.estimated(1 / noise)
        offsets = MeanOffsets(problem, levels) if problem.strata else None
        engine = Ordinal(index, answers, compared, levels, offsets)
        if problem.unchosen is not None:
            # Chosen pairs tie equals into tight clusters, which from a cold start can
            # settle together in the wrong level. The random pairs anchor them.
            first = solve(problem.at_random, replace(given, index="linear"))
            assert isinstance(first.engine, Ordinal)
            engine.start_from(first.engine)
    else:
        engine = ExpectationPropagation(index, answers, compared)
    fit = _iterate(problem, given, search, engine, answers)
    fit = _choose_index(fit, compared) if auto else fit
    if isinstance(fit._within_groups, WithSharedNoise):
        fit._within_groups.require_room()
    return fit
