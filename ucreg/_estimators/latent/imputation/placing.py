"""Place each group on the latent scale, so that its expected target is its mean."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...._data.factor import Factor
from ...._data.problem import Problem
from ...._typing import Array
from ..prior.index import Index
from .beliefs import Normals

#: Moving groups changes h, so the shifts settle at about the between share a round.
_MOST_ROUNDS = 150
#: They have settled when a round moves the average row by this many sd of z.
_SETTLED = 1e-3
#: In sd of z. A mean is far from linear in a shift, and one at the very end of the
#: target's range would move for ever.
_LONGEST_MOVE, _FARTHEST = 0.5, 6
#: The shift over which a mean's slope is measured, in the same unit.
_SLOPE_STEP = 0.1


@dataclass(frozen=True)
class BetweenRegression:
    """Predicts the latent position of groups that lack a mean, from mean features."""

    #: The groups' mean features, about their average in the groups that have a mean.
    features: Array
    has_mean: Array
    positions: Array

    @cached_property
    def _coefficient_map(self) -> Array:
        own = self.features[self.has_mean]
        gram = own.T @ own
        # A ridge of one group's worth, so that a few means cannot be fitted exactly.
        ridge = np.trace(gram) / len(gram) / len(own)
        return np.linalg.pinv(gram + ridge * np.eye(len(gram))) @ own.T

    @cached_property
    def predicted(self) -> Array:
        known = self.positions[self.has_mean]
        slopes = self._coefficient_map @ (known - known.mean())
        return known.mean() + self.features @ slopes

    @property
    def residuals(self) -> Array:
        return (self.positions - self.predicted) * self.has_mean

    @property
    def variance(self) -> float:
        used = np.trace(self._coefficient_map @ self.features[self.has_mean])
        return float(np.sum(self.residuals**2) / max(self.has_mean.sum() - 1 - used, 1))

    def through_predictions(self, slopes: Array) -> Array:
        """Carry derivatives in the predictions back to the known positions."""
        has, passed = self.has_mean, np.zeros(slopes.shape)
        passed[has] = self._coefficient_map.T @ (self.features[~has].T @ slopes[~has])
        passed[has] += slopes[~has].sum(axis=0) / has.sum()
        return passed


class Placement(NamedTuple):
    beliefs: Normals
    #: What each row's group was moved by.
    shift: Array
    #: The variance of each group's position, which all of its rows share.
    shared: list[tuple[Factor, Array]]
    converged: bool = True
    between: BetweenRegression | None = None


def _match_means(problem: Problem, beliefs: Normals, unplaced: bool) -> Placement:
    """Shift the groups. Those that lack a mean are predicted if they are `unplaced`."""
    groups = problem.group_targets
    assert groups is not None
    factor, has, codes = groups.factor, groups.has_mean, groups.factor.codes
    quantile_map = problem.quantile_map.raw if groups.raw else problem.quantile_map
    weights = factor.shares * has / (factor.shares @ has)
    centres = factor.means(beliefs.mean.mean(axis=0))
    features = factor.means(problem.basis.filled)
    features -= features[has].mean(axis=0)
    shift, further = np.zeros((2, len(factor)))
    moved, between = beliefs, None
    for _ in range(_MOST_ROUNDS):
        unit = np.sqrt(moved.mean.var() + np.mean(moved.sd**2))
        mean, sd, chance = moved.components()
        of_rows = quantile_map.means_and_slopes(
            mean, sd, chance * problem.weights, _SLOPE_STEP * unit
        )
        values, slopes = (factor.means(np.sum(chance * part, 0)) for part in of_rows)
        # The pooled target fixes the overall mean, so only differences can be matched.
        gaps = np.where(has, groups.means - values, 0)
        gaps -= slopes * (weights @ gaps) / (weights @ slopes)
        step = has * gaps / np.maximum(slopes, 1e-3 * (weights @ slopes))
        new = shift + np.clip(step, -_LONGEST_MOVE * unit, _LONGEST_MOVE * unit)
        new = np.clip(new - has * (weights @ new), -_FARTHEST * unit, _FARTHEST * unit)
        if unplaced and not has.all():
            between = BetweenRegression(features, has, centres + new)
            new[~has] = (between.predicted - centres)[~has]
            further[~has] = between.variance
        settled = factor.shares @ np.abs(new - shift) < _SETTLED * unit
        shift = new
        sd = np.sqrt(beliefs.sd**2 + further[codes])
        moved = Normals(beliefs.mean + shift[codes], sd, beliefs.warp)
        if settled:
            break
    return Placement(moved, shift[codes], [(factor, further)], bool(settled), between)


def place(
    problem: Problem, beliefs: Normals, index: Index, narrowing: float
) -> Placement:
    """Add the uncertainty about any group effects, and meet any groups' means."""
    groups, effects = problem.group_targets, index.effects
    variance, shared = beliefs.sd**2, []
    placed = (
        effects is not None and groups is not None and effects.factor is groups.factor
    )
    if effects is not None:
        of_effects = effects.variance * narrowing**2
        if groups is not None and placed:
            of_effects = of_effects * ~groups.has_mean
        shared.append((effects.factor, of_effects))
        variance = variance + of_effects[effects.factor.codes]
    if groups is None:
        beliefs = beliefs._replace(sd=np.sqrt(variance))
        return Placement(beliefs, np.zeros(problem.n_rows), shared)
    # A row is now uncertain only about its own group's average.
    factor = groups.factor
    own_part = (groups.has_mean / factor.counts)[factor.codes]
    variance = variance * (1 - own_part)
    if not problem.same_units:  # That average is not quite the population's.
        variance += own_part * (1 + factor.within_variance(index.value))
    matched = _match_means(problem, beliefs._replace(sd=np.sqrt(variance)), not placed)
    return matched._replace(shared=shared + matched.shared)
