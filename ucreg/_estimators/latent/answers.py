"""The chance of an answer given the latent values, and how to simulate one.

A pair's majority is reversed by slips (see `votes`), or by a shared mistake at rate a.
With c the chance of just one of these,

    P(i is called higher than j | z) = c + (1 - 2 c) [z_i > z_j].

On a target with many ties, equals are called tied at one rate and unequals at another,
and equals that are not called tied are ordered at random.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._data.pairs import Pairs
from ..._data.problem import Problem
from ..._numerics.normal import density
from ..._typing import Array
from .evidence import Evidence
from .votes import Votes, either

#: No answer is ever certain: contradictory ones would otherwise overflow.
LEAST_RATE = 1e-4
#: Beyond this many standard deviations the normal density underflows.
_FARTHEST = 30
#: The search starts by doubting that all equals, and only equals, are called tied.
_FIRST_MARKED, _FIRST_STRAY = 0.95, 0.02
#: Imaginary untied answers between unequals, so that a few ties cannot all be strays.
_PRIOR_UNTIED = 10
#: With more stray ties than this, no answer would order anything.
_MOST_STRAY = 0.9


class Tilted(NamedTuple):
    """A normal gap times an answer's likelihood, with Z the product's integral."""

    #: d log Z / d mean. The tilted mean is ``mean + variance * slope``.
    slope: Array
    #: The share of the variance that the answer removes; negative if it surprises.
    narrowing: Array
    #: The posterior chance that the answer is wrong.
    wrong: Array


class Likelihood(NamedTuple):
    """An answer's chance if its first row is truly above, below or equal."""

    above: Array
    below: Array
    equal: Array


@dataclass(frozen=True)
class AnswerModel:
    """The answers, with the current values of the rates that explain them."""

    pairs: Pairs
    votes: Votes
    #: The rate a of wrong answers, apart from the slips that `votes` has measured.
    rate: float
    #: The chance that a tie is reported between equals, and between unequals.
    marked: float
    stray: float

    @classmethod
    def of(cls, problem: Problem, error_rate: float | None) -> "AnswerModel":
        """Measure what needs no fit. An `error_rate` that is given caps the slips."""
        pairs, implied = problem.pairs, problem.target.tie_share
        observed = float(pairs.tie_shares.mean())
        marked = observed / max(implied, LEAST_RATE)
        return cls(
            pairs,
            Votes.of(pairs, implied, error_rate),
            LEAST_RATE,
            float(np.clip(marked, LEAST_RATE, _FIRST_MARKED)),
            _FIRST_STRAY * observed + LEAST_RATE,
        )

    @property
    def error_rate(self) -> float:
        """The chance rho that one answer is flipped."""
        return float(either(self.rate, self.votes.slips))

    def flipped(self, outvoted: Array) -> Array:
        """Give the chance c that a majority is wrong, from its `Votes.outvoted`."""
        return either(outvoted, self.rate)

    def tilt(self, mean: Array, variance: Array, outvoted: Array) -> Tilted:
        """Weigh a normal belief about a gap by the answer that it is positive."""
        sd, flipped = np.sqrt(variance), self.flipped(outvoted)
        t = np.clip(mean / sd, -_FARTHEST, _FARTHEST)
        positive = special.ndtr(t)
        total = flipped + (1 - 2 * flipped) * positive
        hazard = (1 - 2 * flipped) * density(t) / total
        return Tilted(
            hazard / sd, hazard * (hazard + t), flipped * (1 - positive) / total
        )

    def likelihood(self, block: slice) -> Likelihood:
        """Give some pairs' likelihoods, each scaled so that its largest is one.

        A pair with both ties and orders has their geometric mean, as one answer.
        """
        tied = self.pairs.tie_shares[block]
        flipped = self.flipped(self.votes.outvoted[block])
        if_below = np.where(self.pairs.net[block] >= 0, flipped, 1 - flipped)
        unequal = (1 - self.stray) * np.array([1 - if_below, if_below])
        logs = np.vstack(
            [
                tied * np.log(self.stray) + (1 - tied) * np.log(unequal),
                tied * np.log(self.marked) + (1 - tied) * np.log((1 - self.marked) / 2),
            ]
        )
        return Likelihood(*np.maximum(np.exp(logs - logs.max(axis=0)), LEAST_RATE))

    def evidence(
        self, outvoted: Array, wrong: Array, right: Array, stretch: Array
    ) -> Evidence:
        """Sum up what some answers say about the rate, by Louis's identity.

        `wrong` and `right` are each majority's posterior chances; for equals it is
        neither. `stretch` is each answer's score for scaling the index up.
        """
        flipped = self.flipped(outvoted)
        spread = flipped * (1 - flipped)
        # From the log odds of c to those of a.
        gain = self.rate * (1 - self.rate) * (1 - 2 * outvoted) / spread
        if_wrong, if_right = wrong * (1 - flipped), right * flipped
        score = if_wrong - if_right
        missing = if_wrong * (1 - flipped) + if_right * flipped - score * score
        curvature = gain * gain * ((wrong + right) * spread - missing)
        return Evidence.of(gain * score, stretch, float(curvature.sum()))

    def with_tie_rates(self, evidence: Evidence) -> "AnswerModel":
        """Take an EM step in the rates at which ties are reported."""
        if evidence.n_unequal is None:
            return self
        stray = evidence.n_stray / (evidence.n_unequal + _PRIOR_UNTIED)
        n_equal = max(len(self.pairs) - evidence.n_unequal, 0) + 1e-9
        marked = (self.pairs.tie_shares.sum() - evidence.n_stray) / n_equal
        return replace(
            self,
            marked=float(np.clip(marked, LEAST_RATE, 1 - LEAST_RATE)),
            stray=float(np.clip(stray, LEAST_RATE, _MOST_STRAY)),
        )


def simulate(
    first: Array, second: Array, error_rate: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Answer for pairs of values: whether the second is called higher, and any tie."""
    return (first < second) ^ (rng.random(len(first)) < error_rate), first == second
