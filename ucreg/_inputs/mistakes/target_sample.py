"""Refuse a sample of the target that seems top-coded or clustered."""

import numpy as np
from scipy import special

from ..._checks.notes import ambiguous
from ..._data.factor import Factor
from ..checked import Inputs
from ..target.cells import Cells, Tail

#: A target with fewer distinct values is a scale, whose top may be the commonest.
_MANY_VALUES = 12
#: A heap has at least so many people, and more than so many values below it together.
_HEAPED, _NEIGHBOURS = 5, 3
#: The log of the odds at which the ties show that people at the maximum are equal.
_CLEAR = np.log(20)


def _ties_show_equality(inputs: Inputs, at_top: float) -> bool:
    """Weigh the ties that a real heap would bring against those without it."""
    problem = inputs.problem.at_random
    pairs, with_heap = problem.pairs, problem.target.tie_share
    expected = pairs.count.sum() * np.array(
        [max(with_heap - at_top**2, 1e-9), with_heap]
    )
    odds = np.diff(special.xlogy(pairs.ties.sum(), expected) - expected)[0]
    return bool(odds > _CLEAR and not problem.excess_ties)


def check_top_code(inputs: Inputs) -> None:
    """Refuse a heap at the maximum, if a tail in its place would move the slopes."""
    origin, target = inputs.origin, inputs.problem.target
    raw, mass, top = target.raw, target.mass, target.mass[-1]
    if not origin.is_sample or origin.tails or len(raw) < _MANY_VALUES:
        return
    many = target.tied[-1] >= 1 - 1 / _HEAPED - 1e-9
    if not (many and mass[-1 - _NEIGHBOURS : -1].sum() < top < 0.5):
        return
    if target.values[-1] == target.values[-2] or _ties_show_equality(inputs, top):
        return
    excess = Tail.guess(Cells.points(raw[:-1], mass[:-1]), raw[-1], top, 1).excess
    plain = target.untransformed
    widening = top * excess * (plain.centred[-1] + excess) / plain.sd**2
    # Slopes scale with the sd, and have a relative error of about 2 / sqrt(rows).
    if widening > 2 / np.sqrt(inputs.problem.n_rows):
        ambiguous(
            "top-coded",
            "the target",
            f"{top:.1%} of the target's values are at its maximum, {raw[-1]:.12g}. If "
            "larger ones were recorded as that, the slopes would be too flat: use "
            f"Marginal.from_sample(values, top_code={raw[-1]:.12g}).",
        )


def has_unseen_clusters(inputs: Inputs) -> bool:
    """Tell whether the target's values come from clusters that nothing shows."""
    problem, sampling, origin = inputs.problem, inputs.sampling, inputs.origin
    groups = problem.group_targets
    if problem.target_clustered or not sampling.clustered:
        return False
    if groups is not None and sampling.samples(groups.factor):
        return False
    if problem.same_units:
        has_levels = groups is not None or problem.basis.has_constant
        return has_levels and sampling.hides(problem.pairs)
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
