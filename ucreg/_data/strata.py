"""What is known of the target in each group of rows."""

from dataclasses import dataclass, field

import numpy as np

from .._typing import Array
from .distribution import Distribution
from .factor import Factor


@dataclass(frozen=True)
class Strata:
    factor: Factor
    #: Each group's mean, or NaN. With `raw` it is before the formula's left side.
    means: Array = field(repr=False)
    raw: bool
    #: The sample size behind each mean; infinite if it counts as exact.
    sizes: Array
    #: Whether each group has a target, of which the pooled one is only the mixture.
    has_targets: bool = False
    #: The targets of groups large enough to keep their own shape.
    own: dict[int, Distribution] = field(default_factory=dict, repr=False)
    #: If they are the rows' own values: all of them, by group and then by size, after
    #: the left side and before it.
    values: Array | None = field(default=None, repr=False)
    #: The group, if any, whose mean is what the pooled mean leaves for it.
    derived: int | None = None

    @property
    def has_mean(self) -> Array:
        return ~np.isnan(self.means)

    def own_rows(self) -> list[tuple[Array, Distribution]]:
        """Give the rows and the target of each group that keeps its own shape."""
        members = self.factor.summing
        return [(members[group].indices, target) for group, target in self.own.items()]
