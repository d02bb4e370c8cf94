"""The group effects of a tied target, which the groups' means determine."""

from dataclasses import replace

import numpy as np

from ...._data.problem import Problem
from .effects import GroupEffects
from .levels import LevelPrior, Levels

#: An offset moves at most this many sd of e in a sweep, as a mean is far from linear.
_LONGEST_MOVE = 0.5
#: A group's offset is shrunk as if by this many more rows at the overall mean, so that
#: a group wholly in an end level stays finite.
_PRIOR_ROWS = 0.25


class MeanOffsets:
    """Sets a_g for the ordinal engine, so that each group expects its own mean."""

    def __init__(self, problem: Problem, levels: Levels) -> None:
        assert problem.group_targets is not None
        self._groups, onto = problem.group_targets, problem.quantile_map
        self._values = (onto.raw if self._groups.raw else onto).means_of_levels(
            levels.share
        )

    def __call__(self, effects: GroupEffects, prior: LevelPrior) -> GroupEffects:
        factor = self._groups.factor
        gaps = self._groups.means - factor.means(self._values @ prior.chance)
        slopes = factor.means(np.diff(self._values) @ prior.density)
        ridge = _PRIOR_ROWS * (factor.shares @ slopes) / factor.counts
        step = (gaps - factor.shares @ gaps - ridge * effects.value) / (slopes + ridge)
        value = effects.value + np.clip(step, -_LONGEST_MOVE, _LONGEST_MOVE)
        return replace(effects, value=value - factor.shares @ value)
