"""Estimate the answer model's parameters, by Newton steps between sweeps."""

import numpy as np
from scipy import special

from ..._typing import Array
from .answers.evidence import BETWEEN, DETAIL, NOISE, RATE, Evidence
from .answers.model import LEAST_RATE, AnswerModel, Parameters
from .answers.perception import LEAST_SD
from .engines.base import Engine
from .given import Given
from .prior.index import Index

#: The search starts from a distrust of the answers, so that early mistakes do not set.
_FIRST = Parameters(rate=0.08, noise=0.15, detail=0.25, between=0.3)
#: A rate that is given is approached from there, by this factor a sweep.
_APPROACH = 2.7
#: Beyond these the answers say next to nothing, and the index is not identified.
LARGEST = Parameters(rate=0.45, noise=0.99, detail=1.0, between=0.99, margin=20.0)
#: Less noise than this is none: it cannot swap neighbours among a thousand rows.
_NO_NOISE = 1e-8
#: Group effects keep this much variance, so that their precision is finite.
_LEAST_BETWEEN = 1e-4
#: A tie keeps this margin, so that it has some chance.
_LEAST_MARGIN = 1e-3
#: The noise settles slowly. Beyond this many rows it need get no nearer than it would
#: with this many, which is a small part of a coefficient's standard error.
_MANY_ROWS = 20_000
#: A stated share moves with the index, and this change in it counts as an s.e.
_BETWEEN_UNIT = 0.02

#: The rate's prior, as imaginary wrong and right answers.
PRIOR_WRONG = 0.5
_RATE_PRIOR = PRIOR_WRONG, 10.0
#: Under known flips the answers often say next to nothing of the rate. That prior would
#: then put it at 5%, and steepen every slope by a tenth. This one puts it near zero.
_RATE_PRIOR_UNDER_FLIPS = 0.1, 40.0
#: The noise's log prior falls with this slope. Where the answers say nothing it is then
#: zero; where they say much, the pull is a small part of a standard error.
NOISE_PRIOR = 2.0
#: With no noise, the detail's log prior falls with this slope: equals are taken to be
#: ordered at random. From this much noise on, it only keeps the detail near a half.
DETAIL_PRIOR, _AMPLE_NOISE = 4.0, 0.1
#: With less noise than this, in sd, no look strays into another level unless its detail
#: takes it near one.
_WITHIN_LEVELS = 0.1
#: The information on them is at least that of a uniform distribution.
_LEAST_INFORMATION = 12.0

#: The trust region of a step in the rate's log odds. Too high is the harder to leave.
_LONGEST_FALL, _LONGEST_RISE = 1.0, 0.7
#: Newton steps in the log odds crawl towards a rate of zero. At this many standard
#: errors it is safe to go this part of the way that the rate's own scale suggests.
_OVERWHELMING, _BOLD_PART = 5, 0.85
#: Lists that contradict each other need some noise, so one step takes away at most
#: this part of it. It adds at most this part of what is left below one.
_NOISE_FALL, _NOISE_RISE = 0.8, 0.25
_LONGEST_DETAIL = 0.2
#: One step changes the margin by at most this fraction of itself.
_MARGIN_STEP = 0.3
#: A step that reverses the last halves the pace, which then recovers by this factor.
_RECOVERY = 1.2
#: The scores lag the noise by some sweeps, so it can swing slowly for ever. Each of its
#: reversals shortens all later steps by this factor, down to this part.
_CAUTION, _MOST_CAUTION = 0.85, 0.1
#: Rounds of coordinate descent, which solve a few correlated equations within bounds.
_ROUNDS = 25


class Search:
    """Moves the parameters that are `free`, and brings the others to their values."""

    def __init__(self, given: Given, held: Parameters, free: Array) -> None:
        self._given, self._held, self.free = given, held, free
        self._pace, self._last_step = np.ones(len(free)), np.zeros(len(free))
        self._caution = 1.0

    @classmethod
    def start(
        cls, given: Given, answers: AnswerModel, has_levels: bool, index: Index
    ) -> tuple["Search", AnswerModel]:
        rate = max(answers.votes.shared(given.error_rate or 0), LEAST_RATE)
        has_effects = index.effects is not None and not has_levels
        free = np.array(
            [
                given.error_rate is None and bool(answers.tallies),
                given.noise is None,
                answers.noisy and has_levels,
                has_effects and index.between_share is None,
                bool(answers.excess_ties),
            ]
        )
        first = Parameters(
            max(rate, _FIRST.rate * bool(answers.tallies)),
            _FIRST.noise * answers.noisy,
            _FIRST.detail * free[DETAIL],
            _FIRST.between * has_effects,
            np.sqrt(2) * special.ndtri((1 + answers.excess_ties) / 2),
        )
        return cls(given, Parameters(rate), free), answers.at(first)

    def restarted(self) -> "Search":
        return Search(self._given, self._held, self.free)

    def off_the_plateau(self, now: Parameters) -> Parameters | None:
        """Return a new start, if raters were found to see some detail but no noise.

        Where both are small, only their ratio matters: it says how well equals are
        ordered. The likelihood then has no slope that leads to the larger values with
        that ratio, at which levels are confused too. From those, it has one back.
        """
        small = now.noise < _WITHIN_LEVELS**2 and LEAST_SD < now.detail < 0.5
        if not (small and self.free[NOISE] and self.free[DETAIL]):
            return None
        return now._replace(noise=_FIRST.noise, detail=LARGEST.detail)

    def holding(self, parameters: Parameters) -> "Search":
        """Return a search that estimates nothing."""
        return Search(self._given, parameters, np.zeros_like(self.free))

    def advance(
        self,
        answers: AnswerModel,
        evidence: Evidence,
        engine: Engine,
        first: bool,
    ) -> tuple[AnswerModel, float]:
        """Return the next model, and how far this one is off, in standard errors.

        The `first` sweep's evidence comes before any message, and is not used.
        """
        now = answers.parameters
        held = self._held._replace(rate=max(self._held.rate, now.rate / _APPROACH))
        if self._given.noise:
            # What raters share is part of the engine's z, and so of its variance.
            variance = self._given.noise**2 / (1 + self._given.shared_noise**2)
            variance *= engine.latent_variance
            held = held._replace(noise=min(variance / (1 + variance), LARGEST.noise))
        if engine.index.between_share is not None:
            variance = max(engine.index.stated_effect_variance(), _LEAST_BETWEEN)
            held = held._replace(between=variance / (1 + variance))
        step, distance = np.zeros(len(now)), float(first and self.free.any())
        if self.free.any() and not first:
            step, distance = _newton_step(answers, evidence, self.free)
            if self.free[NOISE]:
                distance /= np.sqrt(max(len(engine.index.x) / _MANY_ROWS, 1))
        reversed_ = step * self._last_step < 0
        self._pace = np.where(
            reversed_, self._pace / 2, np.minimum(_RECOVERY * self._pace, 1)
        )
        if reversed_[NOISE]:
            self._caution = max(_CAUTION * self._caution, _MOST_CAUTION)
        self._last_step, step = step, self._caution * self._pace * step
        moved = np.array(now) + step
        moved[RATE] = special.expit(special.logit(now.rate) + step[RATE])
        new = Parameters(*np.where(self.free, moved, held).tolist())
        if not self.free[RATE] and new.rate != now.rate:
            distance = max(distance, 1.0)
        if not self.free[NOISE]:
            se = evidence.information[NOISE, NOISE] ** -0.5
            distance = max(distance, abs(new.noise - now.noise) / se)
        if not self.free[BETWEEN]:
            distance = max(distance, abs(new.between - now.between) / _BETWEEN_UNIT)
        return answers.at(new), distance


def ample_noise(now: Parameters) -> float:
    """Return how far, from 0 to 1, the noise hides what raters see within a level."""
    return min(now.noise / _AMPLE_NOISE, 1)


def _newton_step(
    answers: AnswerModel, evidence: Evidence, free: Array
) -> tuple[Array, float]:
    """Return a step, in log odds for the rate, and its size in standard errors."""
    wrong, right = _RATE_PRIOR_UNDER_FLIPS if answers.randomised else _RATE_PRIOR
    now, total = answers.parameters, wrong + right
    score, ample = evidence.score.copy(), ample_noise(now)
    score[NOISE] -= NOISE_PRIOR
    score[DETAIL] -= DETAIL_PRIOR * (1 - ample + ample * (now.detail - 0.5))
    score[RATE] += wrong - total * now.rate
    of_rate = max(total * now.rate * (1 - now.rate), PRIOR_WRONG)
    information = evidence.information + np.diag([of_rate, *[_LEAST_INFORMATION] * 4])
    root = np.sqrt(np.diag(information))
    least, most = special.logit([LEAST_RATE, LARGEST.rate]) - special.logit(now.rate)
    fall = now.noise if now.noise < _NO_NOISE else _NOISE_FALL * now.noise
    lowest = [
        max(least, -_LONGEST_FALL),
        -fall,
        -min(now.detail, _LONGEST_DETAIL),
        -_NOISE_FALL * max(now.between - _LEAST_BETWEEN, 0),
        -_MARGIN_STEP * max(now.margin - _LEAST_MARGIN, 0),
    ]
    highest = [
        min(most, _LONGEST_RISE),
        _NOISE_RISE * (LARGEST.noise - now.noise),
        min(LARGEST.detail - now.detail, _LONGEST_DETAIL),
        _NOISE_RISE * (LARGEST.between - now.between),
        _MARGIN_STEP * now.margin,
    ]
    step = np.zeros(len(now))
    for k in np.flatnonzero(free).tolist() * _ROUNDS:
        wanted = step[k] + (score[k] - information[k] @ step) / information[k, k]
        step[k] = min(max(wanted, lowest[k]), highest[k])
    if step[RATE] * root[RATE] < -_OVERWHELMING:
        bold = min(step[RATE], float(np.log1p(_BOLD_PART * step[RATE])))
        step[RATE] = max(bold, least)
    distance = float(np.abs(step * root).max())
    return step, distance
