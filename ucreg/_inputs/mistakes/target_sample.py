"""Refuse a sample of the target that seems top-coded or clustered."""

import numpy as np
from scipy import special

from ..._checks.notes import ambiguous
from ..._data.distribution import Distribution
from ..._data.factor import Factor
from ..._typing import Array
from ..checked import Inputs
from ..target.cells import Cells, Tail

#: A target with fewer distinct values is a scale, whose top may be the commonest.
_MANY_VALUES = 12
#: A heap has at least so many people, and more than so many values below it together.
_HEAPED, _NEIGHBOURS = 5, 3
#: A cap holds over one in so many of the people from it upwards, and they reach under
#: this part of the way that a tail would, and of the target's sd.
_MOST_CAPS, _SHORT = 5, 1 / 4
#: The log of the odds at which the ties show that people at the maximum are equal.
_CLEAR = np.log(20)


def _ties_show_equality(inputs: Inputs, heaps: Array) -> bool:
    """Weigh the ties that a real heap would bring against those without it."""
    problem = inputs.problem.at_random
    pairs, with_heap = problem.pairs, problem.target.tie_share
    expected = pairs.count.sum() * np.array(
        [max(with_heap - heaps @ heaps, 1e-9), with_heap]
    )
    odds = np.diff(special.xlogy(pairs.ties.sum(), expected) - expected)[0]
    return bool(odds > _CLEAR and problem.ties_are_equal)


def _hidden_excess(target: Distribution, k: int) -> tuple[float, float]:
    """Give the mean excess over atom k that the rest leads up to, and that is seen."""
    raw, mass = target.raw, target.mass
    guess = Tail.guess(Cells.points(raw[:k], mass[:k]), raw[k], mass[k:].sum(), 1)
    return guess.excess, float(np.average(raw[k:] - raw[k], weights=mass[k:]))


def check_top_code(inputs: Inputs) -> None:
    """Refuse a heap at the top, if a tail in its place would move the slopes.

    Some values may lie just above the heap, as when the cap differs by year.
    """
    origin, target = inputs.origin, inputs.problem.target
    raw, mass, plain = target.raw, target.mass, target.untransformed
    if not origin.is_sample or origin.tails or len(raw) < _MANY_VALUES:
        return
    above = np.cumsum(mass[::-1])[::-1]
    below = np.convolve(mass, np.r_[0, np.ones(_NEIGHBOURS)])[: len(mass)]
    below[:-1] *= _HEAPED  # Under the maximum, a heap may come of rounding.
    is_heap = (target.tied >= 1 - 1 / _HEAPED - 1e-9) & (mass > below) & (above < 0.5)
    for k in np.flatnonzero(is_heap & (mass > above / _MOST_CAPS)).tolist():
        if k < _NEIGHBOURS or target.values[-1] == target.values[k - 1]:
            continue
        excess, seen = _hidden_excess(target, k)
        if seen > _SHORT * min(excess, plain.sd):
            continue
        if _ties_show_equality(inputs, mass[k:]):
            continue
        widening = (
            above[k] * (excess - seen) * (plain.centred[k] + excess) / plain.sd**2
        )
        # Slopes scale with the sd, and have a relative error of about 2 / sqrt(rows).
        if widening > 2 / np.sqrt(inputs.problem.n_rows):
            ambiguous(
                "top-coded",
                "the target",
                f"{mass[k]:.1%} of the target's values are {raw[k]:.12g}, at or near "
                "its maximum. If larger ones were recorded as that, the slopes would "
                "be too flat: use Marginal.from_sample(values, "
                f"top_code={raw[k]:.12g}).",
            )


def has_unseen_clusters(inputs: Inputs) -> bool:
    """Tell whether the target's values come from clusters that nothing shows."""
    problem, sampling, origin = inputs.problem, inputs.sampling, inputs.origin
    groups = problem.group_targets
    if problem.target_clustered or problem.own or not sampling.clustered:
        return False
    if groups is not None and sampling.samples(groups.factor):
        return False
    if problem.same_units:
        has_levels = groups is not None or problem.basis.has_constant
        return has_levels and sampling.hides(problem.contrasts)
    if groups is None or not groups.targets or origin.n is None:
        return False
    clusters = Factor(sampling.clusters, problem.weights)
    return clusters.nested_in(groups.factor.codes) or origin.n == problem.n_rows


def check_clustering(inputs: Inputs) -> None:
    groups = inputs.problem.group_targets
    if groups is not None and groups.targets and has_unseen_clusters(inputs):
        ambiguous(
            "target-clustering",
            "the target",
            "The rows come in clusters, but nothing shows the clustering of the "
            "target's values. Standard errors of differences between the groups could "
            "be half of what they should be. Give each cluster its own target, "
            "which also tells its level. Or else give each target as "
            "Marginal.from_sample(values, groups=...), or with its effective size as "
            "n=.",
        )
