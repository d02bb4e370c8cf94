"""Iterate the beliefs, the index and the rate of wrong answers to a fixed point."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ..._data.problem import Problem
from ..._numerics.matrices import whiten
from ..._typing import Array
from .continuous import Continuous
from .ordinal import Ordinal, has_many_ties
from .posterior import LEAST_RATE, Evidence, Posterior
from .votes import Votes, either

MOST_SWEEPS = 500
_FIRST_RATE, _MOST_RATE = 0.08, 0.45
#: The rate's prior, as imaginary wrong and right answers.
_PRIOR_WRONG, _PRIOR_RIGHT = 0.5, 10.0
#: Intervals use a flatter prior, to cover rates that few pairs cannot rule out.
_DOUBT_RIGHT = 2.0
_FULL_STEP = 0.8


@dataclass(frozen=True)
class RateUncertainty:
    """The posterior of the rate of wrong answers, and the fit at a nearby rate."""

    rates: Array
    chances: Array
    nearby: "LatentFit"

    def quantile(self, level: Array) -> Array:
        return np.interp(level, np.cumsum(self.chances) - self.chances / 2, self.rates)


@dataclass(frozen=True)
class LatentFit:
    posterior: Posterior
    votes: Votes
    #: The rate of wrong answers, apart from the slips that `votes` has measured.
    rate: float
    evidence: Evidence
    converged: bool
    n_sweeps: int

    @property
    def error_rate(self) -> float:
        """The chance that one answer is wrong."""
        return float(either(self.rate, self.votes.slips))

    def error_rate_quantiles(self, levels: Array) -> Array:
        rates = either(self.rate_uncertainty.quantile(levels), self.votes.slips)
        return np.clip(rates + self.votes.margin * special.ndtri(levels) / 2, 0, 0.5)

    @cached_property
    def imputed(self) -> Array:
        return self.posterior.impute()

    @cached_property
    def rate_uncertainty(self) -> RateUncertainty:
        """Profile the likelihood by refitting, from here, at a higher rate."""
        rate, evidence = self.rate, self.evidence
        guess = rate * (1 - rate) / np.sqrt(evidence.information + _PRIOR_WRONG)
        gap = min(max(1.5 * guess, 0.002), 0.06, (0.5 - rate) / 2)
        nearby = _iterate(self.posterior.copy(), self.votes, rate + gap, rate + gap)
        slope, later = (
            fit.evidence.score / (fit.rate * (1 - fit.rate)) for fit in (self, nearby)
        )
        curvature = max((slope - later) / gap, 0)
        reach = 8 / np.sqrt(curvature + 1)
        edges = np.linspace(
            max(rate - reach, 0), min(rate + reach, _MOST_RATE + 0.01), 401
        )
        rates = (edges[1:] + edges[:-1]) / 2
        logs = slope * (rates - rate) - curvature * (rates - rate) ** 2 / 2
        chances = np.exp(logs - logs.max()) * np.diff(
            special.betainc(_PRIOR_WRONG, _DOUBT_RIGHT, edges)
        )
        return RateUncertainty(rates, chances / chances.sum(), nearby)


def feature_columns(problem: Problem) -> Array:
    """Give the columns of the index that a new row would also have."""
    extra = problem.index_columns
    return problem.basis.q if extra is None else np.hstack([problem.basis.q, extra])


def _index_columns(problem: Problem) -> Array:
    z = whiten(feature_columns(problem))[0]
    if not problem.weighted:
        return z
    # Sampling that depends on the target makes a row's weight evidence about it. The
    # products make the weighted residuals balance, as the weighted regression needs.
    weights = problem.weights
    standard = np.column_stack([np.log(weights), weights])
    standard = (standard - standard.mean(axis=0)) / standard.std(axis=0)
    return whiten(np.hstack([z, standard, z * standard[:, 1:]]))[0]


def _rate_step(rate: float, evidence: Evidence) -> tuple[float, float]:
    """Give a Newton step in the log odds, and its size in standard errors."""
    total = _PRIOR_WRONG + _PRIOR_RIGHT
    information = evidence.information + max(total * rate * (1 - rate), _PRIOR_WRONG)
    step = (evidence.score + _PRIOR_WRONG - total * rate) / information
    lowest, highest = special.logit([LEAST_RATE, _MOST_RATE]) - special.logit(rate)
    step, precision = float(np.clip(step, -1, 0.7)), np.sqrt(information)
    if step * precision < -5:
        # Newton steps in the log odds crawl towards a rate of zero. With evidence this
        # strong, it is safe to go most of the way that the rate's own scale suggests.
        step = min(step, float(np.log1p(0.85 * step)))
    step = float(np.clip(step, lowest, highest))
    return step, abs(step) * precision


def _iterate(
    posterior: Posterior, votes: Votes, rate: float, given: float | None
) -> LatentFit:
    means, sums = posterior.progress()
    recent: deque[Array] = deque(maxlen=30)
    step, pace, last_change, last_move = _FULL_STEP, 1.0, np.inf, 0.0
    for n_sweeps in range(1, MOST_SWEEPS + 1):
        evidence = posterior.sweep(rate, step)
        (means, sums), (old_means, old_sums) = posterior.progress(), (means, sums)
        # Changes per undamped step, in rough standard errors: of one row's value, of
        # the coefficients, and of the rate.
        local = np.abs(means - old_means).mean() / step
        overall = np.linalg.norm(sums - old_sums) / np.sqrt(len(means)) / step
        if given is None:
            move, off = _rate_step(rate, evidence) if n_sweeps > 1 else (0.0, 1.0)
            pace = pace / 2 if move * last_move < 0 else min(1.2 * pace, 1)
            new = float(special.expit(special.logit(rate) + pace * move))
            last_move = move
        else:
            # Trusting the answers only gradually keeps early mistakes from setting.
            new = max(given, rate / 2.7)
            off = float(new != rate)
        # A few rows can circle between two readings for ever, to no effect on the fit.
        recent.append(sums / np.sqrt(len(means)))
        circling = (
            len(recent) == recent.maxlen
            and np.linalg.norm(recent - recent[-1], axis=1).max() < 0.03
        )
        converged = bool(
            (circling or (local < 2e-3 and overall < 0.015))
            and off < 0.05 + 0.25 * circling
        )
        if converged or n_sweeps == MOST_SWEEPS:
            break
        # An answer that may or may not be wrong can flip to and fro: damp it harder.
        if n_sweeps > 8:
            step = (
                max(0.7 * step, 0.1)
                if local > last_change
                else min(1.03 * step, _FULL_STEP)
            )
        rate, last_change = new, local
    return LatentFit(posterior, votes, rate, evidence, converged, n_sweeps)


def solve(problem: Problem, error_rate: float | None = None) -> LatentFit:
    """Fit the latent model, estimating the rate of wrong answers unless it is given."""
    kind = Ordinal if has_many_ties(problem.target) else Continuous
    votes = Votes.of(problem, error_rate)
    given = None if error_rate is None else max(votes.shared(error_rate), LEAST_RATE)
    posterior = kind(problem, votes, _index_columns(problem))
    return _iterate(posterior, votes, max(given or 0, _FIRST_RATE), given)
