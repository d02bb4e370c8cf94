"""Whether groups' means must be converted through spreads that nothing shows."""

import numpy as np

from .study import Finding, Outcome, Study

#: With a larger share of pairs inside groups, too few compare the groups' spreads.
_MOSTLY_INSIDE = 0.9
#: A conversion of less than this, in sd of the left side, is no matter.
_SLIGHT = 0.02


def check(study: Study) -> Outcome:
    problem, groups = study.problem, study.problem.group_targets
    if groups is None or not groups.raw or problem.absorbed:
        return Outcome()
    factor, converted = groups.factor, groups.has_mean & groups.is_small
    if not converted.any() or factor.inside(problem.pairs).mean() < _MOSTLY_INSIDE:
        return Outcome()
    at_means = np.interp(groups.means, problem.target.raw, problem.target.values)
    gaps = np.abs(factor.means(study.posterior.matched) - at_means)[converted]
    gap = np.average(gaps, weights=factor.shares[converted])
    if gap < _SLIGHT * problem.target.sd:
        return Outcome()
    message = (
        "The groups' means are of the target itself. Turning them into means of the "
        f"left side moves them by {gap:.2g} on average, which depends on each group's "
        "spread, and pairs inside groups cannot tell that spread. If it differs "
        "between kinds of group, such as rural and urban, then all slopes are biased, "
        "and most of all those that compare the kinds. Add pairs across groups, give "
        "each group's target, or measure some rows."
    )
    return Outcome(finding=Finding("group-spread", message))
