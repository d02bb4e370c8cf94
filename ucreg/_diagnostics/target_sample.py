"""Whether the intervals can show the sampling error of the target."""

from .._inputs.mistakes.target_sample import has_unseen_clusters
from .._variance.designs import FEW_CLUSTERS
from .study import Finding, Outcome, Study

#: A smaller sample of a skewed target usually lacks its tail, and so understates both
#: its spread and the error of that spread.
_FEW_VALUES = 100


def of_size(study: Study) -> Outcome:
    problem, n_values = study.problem, study.account.n_target
    size = problem.target.effective_size
    if 0 < problem.target_df < FEW_CLUSTERS - 1:
        basis = f"its design has only {problem.target_df:g} degrees of freedom"
    elif problem.same_units or n_values is None or round(size) >= _FEW_VALUES:
        return Outcome()
    else:
        basis = f"it rests on only {n_values:,} values"
        if n_values >= _FEW_VALUES:
            basis = f"it is only as precise as {size:.0f} independent values"
    message = (
        f"The target's sample is small: {basis}. Every slope scales with its spread, "
        "which so small a sample tends to understate, and intervals may cover far too "
        "rarely. Use a larger sample, or a published table."
    )
    return Outcome(finding=Finding("small-target", message))


def of_clusters(study: Study) -> Outcome:
    """With a target for each group, the model has refused this already."""
    groups = study.problem.group_targets
    if (groups and groups.targets) or not has_unseen_clusters(study.inputs):
        return Outcome()
    harmed = "differences between the groups" if groups else "the intercept"
    message = (
        "The rows come in clusters, but nothing shows the clustering of the target's "
        f"values, so they are taken as independent. Standard errors of {harmed} may "
        "be half of what they should be. Give each cluster its own target, or give "
        "the target as Marginal.from_sample(values, groups=...)."
    )
    return Outcome(finding=Finding("target-clustering", message))
