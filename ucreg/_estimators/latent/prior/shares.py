"""Let the rows revise the shares of common values, if the target is a small sample.

Ties and orders show how many rows hold each value of a rating, say. So the shares
maximise the likelihood of the sample and of the answers together.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...._data.distribution import Distribution
from ...._data.problem import Problem
from ...._typing import Array
from ..cells import Cells
from .tilt import Prior

#: A target's sample is small if the rows are so many times as many.
_SMALL_SAMPLE = 1.5
#: If a level holds fewer people than this, the sample may have missed others. Answers
#: then put the rows' values in order, but cannot tell which is which level.
_COMMON = 0.03
#: A step takes the rows to show at least this much of the shares, and changes none by
#: more than this factor.
_LEAST_SHOWN, _MAX_CHANGE = 0.3, 1.5


@dataclass(frozen=True)
class Shares:
    #: The effective sizes of the target's sample and of the rows.
    n_sampled: float
    n_rows: float
    #: Each level's share, over its share in the sample.
    ratios: Array
    #: The part of a linked row's information on the shares that a row gives.
    shown: float = 0.0

    @classmethod
    def of(cls, problem: Problem, cells: Cells) -> "Shares | None":
        size, weights = problem.target.effective_size, problem.weights
        small = problem.n_rows > _SMALL_SAMPLE * size and not problem.same_units
        common = cells.level_mass.min() >= _COMMON and cells.tied.min() >= 0.5
        if not (small and common) or problem.group_targets or problem.own:
            return None
        return cls(size, float(1 / (weights @ weights)), np.ones(len(cells.level_mass)))

    @property
    def sample_part(self) -> float:
        """The part of the information on the shares that the sample gives."""
        return self.n_sampled / (self.n_sampled + self.n_rows * self.shown)

    def updated(self, posterior: Array, prior: Prior) -> "Shares":
        """Take a Newton step in the shares."""
        sampled, weights = prior.cells.level_mass, prior.weights
        members = prior.cells.level[:, None] == np.arange(len(sampled))
        after, before = posterior @ members, prior.chances @ members
        left, whole = (np.sum(weights @ (c - c * c)) for c in (after, before))
        shown, now = float(np.clip(1 - left / whole, 0, 1)), sampled * self.ratios
        step = self.n_sampled * (sampled - now) + self.n_rows * weights @ (
            after - before
        )
        step /= self.n_sampled + self.n_rows * max(shown, _LEAST_SHOWN)
        new = np.clip(now + step, now / _MAX_CHANGE, now * _MAX_CHANGE)
        return replace(self, ratios=new / new.sum() / sampled, shown=shown)

    def revised(self, sample: Distribution, cells: Cells) -> Distribution:
        """Rescale a target's atoms to the estimated shares of their levels."""
        level = np.searchsorted(np.cumsum(cells.level_mass)[:-1], sample.ranks)
        return replace(sample, mass=sample.mass * self.ratios[level])
