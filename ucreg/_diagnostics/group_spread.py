"""Whether groups' means must be converted through spreads that nothing shows."""

import numpy as np

from .._data.group_targets import GroupTargets
from .._typing import Array
from .study import Finding, Outcome, Study

#: With a larger share of pairs inside groups, too few compare the groups' spreads.
_MOSTLY_INSIDE = 0.9
#: A conversion of less than this, in sd of the left side, is no matter.
_SLIGHT = 0.02


def _conversion(study: Study, groups: GroupTargets, converted: Array) -> float:
    """Return how far the left side's means are from the left side of the means."""
    target, factor = study.problem.target, groups.factor
    at_means = np.interp(groups.means, target.raw, target.values)
    gaps = np.abs(factor.means(study.posterior.matched) - at_means)[converted]
    return float(np.average(gaps, weights=factor.shares[converted]))


def _compares_groups(study: Study, groups: GroupTargets) -> bool:
    """Tell whether a level is estimated, or a column varies mostly between groups."""
    basis = study.equation.basis
    columns = basis.standard[basis.varies].T.astype(float)
    if not columns.size or study.problem.domains is not None:
        return True
    return min(map(groups.factor.within_variance, columns.T)) < 0.5


def check(study: Study) -> Outcome:
    problem, groups = study.problem, study.problem.group_targets
    if groups is None or study.equation.absorbed:
        return Outcome()
    factor, converted = groups.factor, groups.has_mean & groups.is_small
    if not converted.any() or factor.inside(problem.contrasts).mean() < _MOSTLY_INSIDE:
        return Outcome()
    if groups.raw and (gap := _conversion(study, groups, converted)) >= (
        _SLIGHT * problem.target.sd
    ):
        cause = (
            "The groups' means are of the target itself. Turning them into means of "
            f"the left side moves them by {gap:.2g} on average, which"
        )
    elif study.equation.n_points and not groups.targets:
        cause = "Only the groups' means are given, but a quantile, share or Gini also"
    else:
        return Outcome()
    targets = "" if groups.targets else "give each group's target, "
    message = (
        f"{cause} depends on each group's spread, and pairs inside groups cannot tell "
        "that spread. If it differs between kinds of group, such as rural and urban, "
        "then the estimates are biased, and most of all those that compare the kinds. "
        f"Add pairs across groups, {targets}or measure some rows."
    )
    severity = "warning" if _compares_groups(study, groups) else "note"
    return Outcome(finding=Finding("group-spread", message, severity))
