"""Iterate the beliefs, the index and the answer model to a fixed point."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from ..._checks.progress import tick
from ..._data.problem import Problem
from ..._numerics.matrices import clipped, gram, root
from ..._typing import Array
from ...exceptions import InputError
from .answers.evidence import NOISE, RATE, Evidence
from .answers.model import AnswerModel, Parameters
from .answers.votes import either
from .engines.base import Engine
from .engines.ep import ExpectationPropagation
from .engines.ordinal import Ordinal
from .engines.shaped_ep import ShapedPropagation
from .engines.stopping import Monitor
from .given import Given
from .parameter_posterior import ParameterPosterior, probe
from .prior.index import Index
from .prior.levels import Levels, has_many_ties
from .prior.offsets import MeanOffsets
from .prior.selection import Selector
from .prior.shape import Shape
from .search import Search

#: Ordinary fits take a few dozen. One that needs more than this will not settle.
MOST_SWEEPS = 500
#: Repeats that show more slips than this have already measured much of the noise.
_MANY_SLIPS = 0.02
#: A target's sample is small, and the rows revise its shares, if they are so many times
#: as many.
_SMALL_SAMPLE = 1.5
#: An index that orders nearly every pair says nothing of its own length, on which the
#: estimates then hardly depend. So that the ratio of those two small numbers stays
#: small, it keeps this fraction of the information that independent rows would give.
_LEAST_INFORMATION = 0.1
#: The index is chosen at most this often, and no more once a choice changes the
#: variance of z by less than this part.
_CHOICES, _CHOSEN = 5, 0.1


@dataclass(frozen=True)
class LatentFit:
    """The model with normal residuals, and its beliefs about what raters saw.

    It fixes the index's columns and the answer model. `final` then adds any shape.
    """

    problem: Problem
    given: Given
    search: Search
    engine: Engine
    answers: AnswerModel
    evidence: Evidence
    converged: bool

    def _refit(self, parameters: Parameters) -> "LatentFit":
        """Sweep on from here, with these parameters held."""
        search, answers = self.search.holding(parameters), self.answers.at(parameters)
        return _iterate(self.problem, self.given, search, self.engine.copy(), answers)

    def _with_shape(self, like: Shape | None = None) -> "LatentFit":
        """Sweep on from here under a shape, which is estimated if there is no other."""
        engine, index = self.engine, self.engine.index.with_shape(self.problem)
        if like is not None and index.shape is not None:
            index = replace(index, shape=index.shape.holding(like.coef))
        if isinstance(engine, ExpectationPropagation):
            engine = ShapedPropagation(engine, index)
        else:
            engine = engine.copy(index)
        search = self.search.holding(self.answers.parameters)
        return _iterate(self.problem, self.given, search, engine, self.answers)

    @cached_property
    def _shaped(self) -> "LatentFit":
        return self if self.given.shape == "normal" else self._with_shape()

    @property
    def final(self) -> Engine:
        """The engine whose beliefs the estimates use."""
        return self._shaped.engine

    @property
    def all_converged(self) -> bool:
        return self.converged and self._shaped.converged

    @cached_property
    def normal(self) -> "LatentFit":
        """The same fit, with no shape to follow."""
        return replace(self, given=replace(self.given, shape="normal"))

    @cached_property
    def prior_covariance(self) -> Array:
        """The posterior covariance of the prior's parameters: g, or the shape's."""
        engine = self.final
        scores, information = engine.parameter_scores(), engine.parameter_information()
        information = clipped(information, gram(scores), _LEAST_INFORMATION, np.inf)
        return np.linalg.inv(information + np.diag(engine.index.parameter_penalty))

    @cached_property
    def score_scale(self) -> float:
        """The factor that undoes the shrinking of their scores by their fit (HC3)."""
        index, pairs = self.final.index, self.problem.pairs
        df = np.sum(1 - np.diag(self.prior_covariance) * index.parameter_penalty)
        n_compared = np.count_nonzero(self.answers.looks(len(index.x)))
        return float(1 / max(1 - df / min(len(pairs), n_compared), 0.5))

    def redrawn(self, rng: np.random.Generator) -> "LatentFit":
        """Return the beliefs under parameters that are drawn from their posterior."""
        fit, shape = self._shaped, self.final.index.shape
        if self.search.free.any():
            drawn = self.parameter_posterior.draw(self.answers.parameters, rng)
            fit = self._refit(drawn)
            fit = fit if shape is None else fit._with_shape(shape)
        normal = rng.standard_normal(len(self.prior_covariance))
        engine = fit.engine.shifted(root(self.prior_covariance) @ normal)
        return replace(fit.normal, engine=engine)

    @cached_property
    def nearby(self) -> dict[int, "LatentFit"]:
        """Refits, from here, with each estimated parameter moved in turn."""
        free, now = np.flatnonzero(self.search.free).tolist(), self.answers.parameters
        return {k: self._refit(probe(now, self.evidence, k)).normal for k in free}

    @cached_property
    def parameter_posterior(self) -> ParameterPosterior:
        nearby = {k: (f.answers.parameters, f.evidence) for k, f in self.nearby.items()}
        return ParameterPosterior.of((self.answers.parameters, self.evidence), nearby)

    def error_rate_quantiles(self, levels: Array) -> Array:
        if not self.search.free[RATE]:
            return np.zeros(len(levels))
        votes = self.answers.votes
        flipped = either(self.parameter_posterior.quantiles(RATE, levels), votes.slips)
        flipped += votes.margin * special.ndtri(levels) / 2
        return self.answers.can_slip * np.clip(flipped, 0, 0.5)

    @property
    def noise(self) -> float:
        """s, in standard deviations of z."""
        return float(self._in_sd_of_z(np.array(self.answers.parameters.noise)))

    @property
    def margin(self) -> float:
        """The margin t of "about the same", in standard deviations of z."""
        return self.answers.parameters.margin / np.sqrt(self.engine.latent_variance)

    def noise_quantiles(self, levels: Array) -> Array:
        return self._in_sd_of_z(self.parameter_posterior.quantiles(NOISE, levels))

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
    monitor = Monitor(engine.progress(), engine.index.shape is not None)
    for sweep in range(MOST_SWEEPS):
        tick()
        evidence = engine.sweep(following, monitor.step_size)
        answers = following.with_tie_rates(evidence.ties)
        following, distance = search.advance(answers, evidence, engine, sweep == 0)
        if engine.index.shape is not None:
            distance = max(distance, engine.index.shape.last.distance)
        if converged := bool(monitor.settled(engine.progress(), distance)):
            break
    return LatentFit(problem, given, search, engine, answers, evidence, converged)


def _choose_index(fit: LatentFit, compared: Array) -> LatentFit:
    """Alternate between choosing the index's blocks and sweeping with them."""
    choose = Selector.of(fit.problem, fit.engine.index, compared)
    for _ in range(_CHOICES):
        index = choose(fit.engine.index, fit.engine.moments())
        if index is None:
            break
        before, engine = fit.engine.index.latent_variance, fit.engine.copy(index)
        fit = _iterate(
            fit.problem, fit.given, fit.search.restarted(), engine, fit.answers
        )
        if abs(np.log(engine.index.latent_variance / before)) < _CHOSEN:
            break
    return fit


def solve(problem: Problem, given: Given) -> LatentFit:
    """Fit the latent model, estimating whatever is not `given`."""
    has_levels, auto = has_many_ties(problem.target), given.index == "auto"
    answers = AnswerModel.of(problem, given.error_rate, noisy=given.noise != 0)
    if not (has_levels or answers.excess_ties):
        answers = answers.without_ties(problem.distinct_keys)
    if given.noise and answers.votes.slips > _MANY_SLIPS:
        raise InputError(
            f"noise={given.noise:g} is the noise of one answer, but many pairs have "
            "repeated answers that disagree, and each pair's majority is less noisy. "
            "Give each rater's answers their own list_id, or use noise='auto'."
        )
    index = Index.of(problem, has_levels, auto)
    compared = answers.looks(problem.n_rows) > 0
    search, answers = Search.start(given, answers, has_levels, index)
    engine: Engine
    if has_levels:
        levels = Levels.of(problem.target, problem.weights)
        levels = levels.in_cells(answers.marked) if answers.noisy else levels
        variance = problem.target.mass_variance.sum()
        small = variance * problem.n_rows > _SMALL_SAMPLE and not problem.same_units
        if small and problem.group_targets is None:
            levels = levels.estimated(1 / variance)
        offsets = MeanOffsets(problem, levels) if problem.group_targets else None
        engine = Ordinal(index, answers, compared, levels, offsets, problem.row_keys)
        if problem.unchosen is not None:
            # Chosen pairs tie equals into tight clusters, which from a cold start can
            # settle together in the wrong level. The random pairs anchor them.
            first = solve(
                problem.at_random, replace(given, index="linear", shape="normal")
            )
            assert isinstance(first.engine, Ordinal)
            engine.start_from(first.engine)
    else:
        engine = ExpectationPropagation(index, answers, compared)
    fit = _iterate(problem, given, search, engine, answers)
    if start := search.off_the_plateau(fit.answers.parameters):
        fit = _iterate(
            problem, given, search.restarted(), engine, fit.answers.at(start)
        )
    return _choose_index(fit, compared) if auto else fit
