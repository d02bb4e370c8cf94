"""Estimate the answer model's rate, and say how sure that estimate is."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..._typing import Array
from .answers import LEAST_RATE, AnswerModel
from .evidence import Evidence

#: The search starts from a distrust of the answers, so that early mistakes do not set.
_FIRST_RATE = 0.08
#: A rate that is given is approached from there, by this factor a sweep.
_APPROACH = 2.7
#: Nearer to a half the answers say nothing, and the index is not identified.
_MOST_RATE = 0.45
#: The estimate's prior, as imaginary wrong and right answers.
_PRIOR_WRONG, _PRIOR_RIGHT = 0.5, 10.0
#: Intervals use a flatter prior, to cover rates that few pairs cannot rule out.
_FLAT_RIGHT = 2.0
#: The trust region of a step in the log odds. Too high a rate is the harder to leave.
_LONGEST_FALL, _LONGEST_RISE = 1.0, 0.7
#: Newton steps in the log odds crawl towards a rate of zero. At this many standard
#: errors it is safe to go this part of the way that the rate's own scale suggests.
_OVERWHELMING, _BOLD_PART = 5, 0.85
#: A step that reverses the last halves the pace, which then recovers by this factor.
_RECOVERY = 1.2
#: The likelihood is probed this many standard errors away, within these limits: near
#: enough to be quadratic, and far enough that the stopping rule's slack is small.
_PROBE, _NEAREST_PROBE, _FARTHEST_PROBE = 1.5, 0.002, 0.06
#: The posterior is tabulated in this many cells, out to this many standard errors.
_CELLS, _REACH = 400, 8


class Search:
    """Moves the rate between sweeps: by damped Newton steps, or to a given value."""

    def __init__(self, given: float | None) -> None:
        self._given, self._pace, self._last_step = given, 1.0, 0.0

    @classmethod
    def start(
        cls, answers: AnswerModel, error_rate: float | None
    ) -> tuple["Search", AnswerModel]:
        given = None
        if error_rate is not None:
            given = max(answers.votes.shared(error_rate), LEAST_RATE)
        return cls(given), replace(answers, rate=max(given or 0, _FIRST_RATE))

    def advance(
        self, answers: AnswerModel, evidence: Evidence, first: bool
    ) -> tuple[AnswerModel, float]:
        """Give the next model, and how far this one is off, in standard errors.

        The `first` sweep's evidence comes before any message, and is not used.
        """
        rate = answers.rate
        if self._given is not None:
            new = max(self._given, rate / _APPROACH)
            return replace(answers, rate=new), float(new != rate)
        step, distance = (0.0, 1.0) if first else _newton_step(rate, evidence)
        reversed_ = step * self._last_step < 0
        self._pace = self._pace / 2 if reversed_ else min(_RECOVERY * self._pace, 1)
        self._last_step = step
        new = float(special.expit(special.logit(rate) + self._pace * step))
        return replace(answers, rate=new), distance


def _newton_step(rate: float, evidence: Evidence) -> tuple[float, float]:
    """Give a step in the log odds, and its size in standard errors."""
    total = _PRIOR_WRONG + _PRIOR_RIGHT
    information = evidence.information + max(total * rate * (1 - rate), _PRIOR_WRONG)
    step = (evidence.score + _PRIOR_WRONG - total * rate) / information
    step = float(np.clip(step, -_LONGEST_FALL, _LONGEST_RISE))
    if step * np.sqrt(information) < -_OVERWHELMING:
        step = min(step, float(np.log1p(_BOLD_PART * step)))
    lowest, highest = special.logit([LEAST_RATE, _MOST_RATE]) - special.logit(rate)
    step = float(np.clip(step, lowest, highest))
    return step, abs(step) * np.sqrt(information)


def probe(rate: float, evidence: Evidence) -> float:
    """Choose the higher rate at which a refit measures the likelihood's curvature."""
    se = rate * (1 - rate) / np.sqrt(evidence.information + _PRIOR_WRONG)
    step = np.clip(_PROBE * se, _NEAREST_PROBE, _FARTHEST_PROBE)
    return rate + min(float(step), (0.5 - rate) / 2)


@dataclass(frozen=True)
class RatePosterior:
    """The rate's posterior, in cells."""

    rates: Array
    chances: Array

    @classmethod
    def of(cls, *fits: tuple[float, Evidence]) -> "RatePosterior":
        """Take the log likelihood as quadratic, from the scores at two rates."""
        (rate, _), (higher, _) = fits
        slope, later = (evidence.score / (at * (1 - at)) for at, evidence in fits)
        curvature = max((slope - later) / (higher - rate), 0)
        reach = _REACH / np.sqrt(curvature + 1)
        top = min(rate + reach, _MOST_RATE + 0.01)  # A cell beyond the search's limit.
        edges = np.linspace(max(rate - reach, 0), top, _CELLS + 1)
        rates = (edges[1:] + edges[:-1]) / 2
        logs = slope * (rates - rate) - curvature * (rates - rate) ** 2 / 2
        prior = np.diff(special.betainc(_PRIOR_WRONG, _FLAT_RIGHT, edges))
        chances = np.exp(logs - logs.max()) * prior
        return cls(rates, chances / chances.sum())

    def quantile(self, level: Array) -> Array:
        return np.interp(level, np.cumsum(self.chances) - self.chances / 2, self.rates)
