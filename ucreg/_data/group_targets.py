"""What is known of the target in each group of rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from .._typing import Array
from .distribution import Distribution
from .factor import Factor


@dataclass(frozen=True)
class GroupTargets:
    factor: Factor
    #: Each group's mean, or NaN. With `raw` it is before the formula's left side.
    means: Array = field(repr=False)
    raw: bool
    #: The sample size behind each mean; infinite if it counts as exact.
    sizes: Array
    #: Each group's target, if it has one. The pooled target is then their mixture.
    targets: list[Distribution] = field(default_factory=list, repr=False)
    #: The groups that are large enough to keep the shape of their own target.
    large: tuple[int, ...] = ()
    #: If the targets are the rows' own values: all of them, by group and then by size,
    #: after the left side and before it.
    values: Array | None = field(default=None, repr=False)
    #: The group, if any, whose mean is what the pooled mean leaves for it.
    derived: int | None = None

    @property
    def has_mean(self) -> Array:
        return ~np.isnan(self.means)

    @property
    def is_small(self) -> Array:
        """Mark the groups that take their shape from the pooled target."""
        return ~np.isin(np.arange(len(self.means)), self.large)

    @property
    def untransformed(self) -> "GroupTargets":
        """The same knowledge, before the formula's left side."""
        targets = [target.untransformed for target in self.targets]
        means = np.array([t.mean for t in targets]) if targets else self.means
        values = None if self.values is None else self.values[[1, 1]]
        return replace(self, means=means, raw=False, targets=targets, values=values)

    def own_shapes(self, every: bool = False) -> list[tuple[Array, Distribution]]:
        """Return the rows and the target of each large group, or of `every` one."""
        members = self.factor.summing
        groups = range(len(self.targets)) if every else self.large
        return [(members[group].indices, self.targets[group]) for group in groups]

    def dealt(self, places: Array) -> Array:
        """Deal `values` out to the rows, in the order of their places in each group."""
        assert self.values is not None
        dealt = np.empty(self.values.shape)
        dealt[:, np.lexsort((places, self.factor.codes))] = self.values
        return dealt

    def redrawn(self, rng: np.random.Generator) -> "GroupTargets":
        """Draw the groups' targets again, with their sampling error."""
        if not self.targets:
            return self
        targets = [target.redrawn(rng) for target in self.targets]
        means = [t.mass @ (t.raw if self.raw else t.values) for t in targets]
        return replace(self, targets=targets, means=np.array(means))

    def deviation_map(self, q: Array) -> tuple[Array, Array]:
        """Return the two factors of the linear map behind `sampling_deviations`.

        A group whose rows happen to have high features q has a high mean target too.
        Over all groups, those deviations covary with the mean features as the target
        does within groups, over the group's size.
        """
        factor, has = self.factor, self.has_mean
        weights = factor.weights / factor.weights.sum() * has[factor.codes]
        inside = factor.demeaned(q) * weights[:, None]
        size = np.sum(factor.shares * has / factor.counts) / factor.within_share
        means = np.where(has, self.means, 0) / np.nanstd(np.r_[self.means, 0])
        columns = np.column_stack([np.ones(len(has)), means, factor.means(q)])
        gram = (columns.T * factor.shares * has) @ columns
        # With few groups their mean features are collinear, so they need a ridge.
        gram[2:, 2:] += inside.T @ factor.demeaned(q) * size * len(gram) / has.sum()
        to_groups = columns @ np.linalg.pinv(gram, 1e-10, hermitian=True)[:, 2:]
        return (has[:, None] * to_groups)[factor.codes], size * inside

    def sampling_deviations(self, q: Array, values: Array) -> Array:
        """Return the expected gap from each row's group to its population's mean."""
        to_rows, of_values = self.deviation_map(q)
        return to_rows @ (values @ of_values)

    @property
    def within_scale(self) -> Array:
        """The factor on each row's distance from the mean of its group's sample.

        A sample of m shows only 1 - 1/m of its group's variance about its mean. Large
        groups are mapped onto their own targets, and need no such factor.
        """
        factor, small = self.factor, self.is_small
        if not small.any():
            return np.ones(len(factor.codes))
        shown = np.average(1 - 1 / self.sizes, weights=factor.shares * small)
        return np.where(small, max(shown, 0.5) ** -0.5, 1)[factor.codes]
