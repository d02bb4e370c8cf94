"""Reduce repeated answers about one pair to a single, more reliable one.

An answer can be wrong in two ways: by a *slip* of its own, or by a mistake that all
answers about its pair share. Disagreement among repeats measures the slips. The model
has to find the shared mistakes, and its `rate` is theirs. With no repeats the two
cannot be told apart, and that rate holds both.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..._data.problem import Problem
from ..._typing import Array

_MOST_SLIPS = 0.4


def either(first: Array | float, second: float) -> Array:
    """Give the chance that just one of two independent flips happens."""
    return np.asarray(first * (1 - 2 * second) + second)


@dataclass(frozen=True)
class Votes:
    slips: float
    #: How far the sampling noise of `slips` could move the rate of wrong answers.
    margin: float
    #: Each pair's chance that slips reversed its majority.
    doubt: Array

    @classmethod
    def of(cls, problem: Problem, most: float | None = None) -> "Votes":
        pairs = problem.pairs
        answers = pairs.wins + pairs.losses
        repeated = np.flatnonzero(answers > 1)
        slips = margin = 0.0
        if len(repeated):
            n = answers[repeated]
            splits = 2 * pairs.wins[repeated] / n * pairs.losses[repeated] / (n - 1)
            noise = 2 * np.sqrt((splits.var() + 1 / len(n)) / len(n))
            # Equals whose tie is broken at random disagree without anyone being wrong.
            marked = np.mean(pairs.ties / pairs.count)
            equal = max(problem.target.tie_share - marked, 0) / (1 - marked)
            split = (splits.mean() - equal / 2 + np.array([-noise, 0, noise])) / (
                1 - equal
            )
            low, best, high = (1 - np.sqrt(1 - 2 * np.clip(split, 0, 0.5))) / 2
            # Repeated pairs may be the hard ones, so they speak only for themselves.
            # The model's own rate makes up the rest.
            share = len(n) / np.count_nonzero(answers)
            slips, margin = share * best, share * (high - low) / 2
        slips = min(slips, _MOST_SLIPS if most is None else most)
        doubt = special.expit(np.abs(pairs.net) * special.logit(max(slips, 1e-12)))
        return cls(float(slips), float(margin), doubt)

    def shared(self, error_rate: float) -> float:
        """Give the rate of shared mistakes that makes up a rate of wrong answers."""
        return (error_rate - self.slips) / (1 - 2 * self.slips)
