"""The index's group effects a_g, for z = a_g + x'g + e."""

from dataclasses import dataclass

import numpy as np

from ...._data.factor import Factor
from ...._data.problem import Problem
from ...._typing import Array
from ....exceptions import InputError

#: With under this share of pairs inside groups, a_g can stay a part of e: the rows of
#: a pair are then nearly always independent.
_MOSTLY_ACROSS = 0.2


@dataclass(frozen=True)
class GroupEffects:
    """Normal effects, with the precision that pairs across groups have sent to each."""

    factor: Factor
    value: Array
    precision: Array
    prior_variance: float

    @classmethod
    def of(cls, factor: Factor) -> "GroupEffects":
        return cls(factor, np.zeros(len(factor)), np.zeros(len(factor)), 0.0)

    @property
    def variance(self) -> Array:
        return self.prior_variance / (1 + self.prior_variance * self.precision)

    def score(self) -> tuple[float, float]:
        """Return the score and the information for the prior variance."""
        weight = self.precision / (1 + self.prior_variance * self.precision)
        pull = self.value / self.prior_variance
        return float(np.sum(pull**2 - weight) / 2), float(weight @ weight / 2)


def needs_random_effects(problem: Problem, has_levels: bool) -> bool:
    """Tell whether the engine must estimate a_g, and refuse where it cannot."""
    grouping, groups = problem.grouping, problem.group_targets
    if grouping is None:
        return False
    inside = grouping.inside(problem.pairs).mean()
    if not has_levels:
        return bool(inside < 1 or problem.between_share is not None)
    by_means = groups is not None and groups.factor.nested_in(grouping.codes)
    few_inside = inside < _MOSTLY_ACROSS + grouping.inside_by_chance
    if groups is not None and not groups.has_mean.all():
        refused = "group_means= with some means missing"
    elif problem.between_share is not None:
        refused = "between_share="
    elif not (by_means or few_inside or problem.known):
        refused = "target_by= or absorb= with levels from a few pairs across groups"
    else:
        return False
    raise InputError(
        f"A target with many ties cannot be combined with {refused}. Give each group's "
        "target or mean, or measured rows with known=."
    )
