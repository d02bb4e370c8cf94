"""Place each group on the latent scale, so that its expected target is its mean."""

import numpy as np

from ..._data.margins import Margins
from ..._data.problem import Problem
from ..._data.strata import Strata
from ..._typing import Array
from .engines.base import Moments

#: Moving groups changes h, so the shifts settle at about the between share a round.
_MOST_ROUNDS = 150
#: They have settled when a round moves the average row by this many sd of z.
_SETTLED = 1e-3
#: In sd of z. A mean is far from linear in a shift, and one at the very end of the
#: target's range would move for ever.
_LONGEST_MOVE, _FARTHEST = 0.5, 6
#: The shift over which a mean's slope is measured, in the same unit.
_SLOPE_STEP = 0.1


def _predicted_levels(
    problem: Problem, strata: Strata, levels: Array
) -> tuple[Array, float]:
    """Regress the groups' levels on their mean features; also give what is left."""
    has, features = strata.has_mean, strata.factor.means(problem.basis.q)
    features -= features[has].mean(axis=0)
    centre, n_groups = levels[has].mean(), has.sum()
    gram = features[has].T @ features[has]
    # A ridge of one group's worth, so that a handful of means cannot be fitted exactly.
    inverse = np.linalg.pinv(
        gram + np.eye(len(gram)) * np.trace(gram) / len(gram) / n_groups
    )
    predicted = centre + features @ (inverse @ features[has].T @ (levels[has] - centre))
    left = n_groups - 1 - np.trace(inverse @ gram)
    return predicted, float(np.sum((levels - predicted)[has] ** 2) / max(left, 1))


def place(
    problem: Problem, normals: Moments, unplaced: bool
) -> tuple[Array, Array, bool]:
    """Give each group's shift and further variance, and whether they settled.

    If no answer has placed the groups that lack a mean, they are `unplaced`, and are
    taken to be like the groups that have one.
    """
    strata, (mean, variance) = problem.strata, normals
    assert strata is not None
    factor, has = strata.factor, strata.has_mean
    margins: Margins = problem.margins.raw if strata.raw else problem.margins
    weights = factor.shares * has / (factor.shares @ has)
    centres = factor.means(mean.mean(axis=0))
    shift, further = np.zeros((2, len(factor)))
    for _ in range(_MOST_ROUNDS):
        moved, sd = (
            mean + shift[factor.codes],
            np.sqrt(variance + further[factor.codes]),
        )
        unit = np.sqrt(moved.var() + np.mean(sd**2))
        values, slopes = margins.means_and_slopes(
            moved, sd, problem.weights, _SLOPE_STEP * unit
        )
        values, slopes = (factor.means(part.mean(axis=0)) for part in (values, slopes))
        # The pooled target fixes the overall mean, so only differences can be matched.
        gaps = np.where(has, strata.means - values, 0)
        gaps -= slopes * (weights @ gaps) / (weights @ slopes)
        step = has * gaps / np.maximum(slopes, 1e-3 * (weights @ slopes))
        new = shift + np.clip(step, -_LONGEST_MOVE * unit, _LONGEST_MOVE * unit)
        new = np.clip(new - has * (weights @ new), -_FARTHEST * unit, _FARTHEST * unit)
        if unplaced and not has.all():
            predicted, left = _predicted_levels(problem, strata, centres + new)
            new[~has], further[~has] = (predicted - centres)[~has], left
        change, shift = factor.shares @ np.abs(new - shift), new
        if change < _SETTLED * unit:
            return shift, further, True
    return shift, further, False


def sampling_deviations(problem: Problem, strata: Strata, values: Array) -> Array:
    """Give how far each row's group is expected to lie from its population mean.

    A group whose rows happen to have high features has a high mean target too. Over all
    groups, those deviations covary with the mean features as y does within groups.
    """
    factor, has, q = strata.factor, strata.has_mean, problem.basis.q
    inside = factor.demeaned(q) * (problem.shares * has[factor.codes])[:, None]
    size = np.sum(factor.shares * has / factor.counts) / factor.within_share
    levels = np.where(has, strata.means, 0) / np.nanstd(np.r_[strata.means, 0])
    columns = np.column_stack([np.ones(len(has)), levels, factor.means(q)])
    gram = (columns.T * factor.shares * has) @ columns
    # With few groups their mean features are collinear, and this ridge holds the fit.
    gram[2:, 2:] += inside.T @ factor.demeaned(q) * size * len(gram) / has.sum()
    wanted = np.r_[0, 0, size * values @ inside]
    return (has * (columns @ np.linalg.lstsq(gram, wanted, rcond=1e-10)[0]))[
        factor.codes
    ]
