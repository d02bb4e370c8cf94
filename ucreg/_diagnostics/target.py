"""What the target leaves in doubt: its extremes, its tails, its size and clusters."""

import numpy as np

from .._inputs.mistakes.target_sample import has_unseen_clusters
from .._variance.designs import FEW_CLUSTERS
from .study import Finding, Outcome, Study

#: If this many people hold this part of the variance, the next sample's extremes would
#: be quite different, and no resampling of this one can show that.
_FEW, _MOST = 5, 0.5
#: In a smaller sample, so few people can hold that much of any distribution.
_LEAST_SIZE = 100
#: Fitted quantiles in a tail for fewer rows than this hardly move the line.
_FEW_ROWS = 0.02
#: A smaller sample of a skewed target usually lacks its tail, and so understates both
#: its spread and the error of that spread.
_FEW_VALUES = 100


def of_extremes(study: Study) -> Outcome:
    """Tell whether a few values hold most of the variance."""
    target = study.problem.target
    size = min(study.account.n_target or np.inf, study.problem.n_rows)
    squares = (target.centred / target.sd) ** 2
    order = np.argsort(-squares)
    people, held = (
        np.r_[0, np.cumsum(part[order])]
        for part in (target.mass, target.mass * squares)
    )
    share = float(np.interp(_FEW / size, people, held))
    # A left side that is averaged over points may well be bounded, as a share is.
    bounded = study.equation.tau or (study.account.by_row and study.equation.n_points)
    if bounded or size < _LEAST_SIZE or share < _MOST:
        return Outcome()
    message = (
        f"The most extreme {_FEW} in {size:,} values hold {share:.0%} of the target's "
        "variance. The estimates hang on who has them, and intervals cover too rarely, "
        "as they would for a linked fit. Check those values; then consider quantiles"
    )
    is_raw = np.array_equal(target.values, target.raw) and not study.account.by_row
    is_raw &= study.problem.domains is None  # A table has no left side.
    message += ", or a left side such as np.log(y) or np.arcsinh(y)." if is_raw else "."
    return Outcome(finding=Finding("extreme-values", message))


def _reaches_a_tail(study: Study) -> bool:
    """Tell whether the fit depends on the outer values. A median need not."""
    problem, guessed = study.problem, study.account.guessed_share
    target = problem.target
    if study.equation.tau is not None and study.account.increasing:
        low, high = problem.quantile_map.values_at(np.array([guessed, 1 - guessed]))
        line = study.equation.linear(study.estimate.coef)[study.equation.basis.inside]
        return bool(np.mean((line < low) | (line > high)) > _FEW_ROWS)
    ends = target.ranks < guessed, target.ranks > 1 - guessed
    return not study.equation.pointwise or any(
        len(np.unique(target.values[e])) > 1 for e in ends
    )


def _of_guessed_brackets(study: Study) -> Outcome:
    if not study.problem.longer_tails:
        return Outcome()
    message = (
        "With no target, where people lie inside a bracket is a guess, and so is any "
        "open end. The intervals allow for that. A sample or a finer table of the "
        "target would narrow them."
    )
    return Outcome(finding=Finding("assumed-tail", message, "note"))


def of_tails(study: Study) -> Outcome:
    """Tell whether part of the marginal is a guess."""
    account, stretched, parts = study.account, study.problem.longer_tails, []
    if not study.problem.has_target:
        return _of_guessed_brackets(study)
    if account.guessed_share and _reaches_a_tail(study):
        allowed = "allow for it only roughly" if stretched else "do not allow for it"
        parts.append(
            f"The values of {100 * account.guessed_share:.3g}% of people are a guess: "
            f"{'; '.join(account.tails)}. The slopes scale with that guess, and the "
            f"intervals {allowed}. Give the Marginal the target's mean=."
        )
    if "bottom" in stretched and study.inputs.origin.closed_bottom:
        parts.append(
            f"{account.endog_name} is sensitive to where people lie in the table's "
            "lowest bracket, which is a guess. The intervals allow for it only "
            "roughly. Use a finer table, or a left side that is less steep there."
        )
    if not parts:
        return Outcome()
    severity = "note" if list(stretched) == ["top"] else "warning"
    return Outcome(finding=Finding("assumed-tail", " ".join(parts), severity))


def of_size(study: Study) -> Outcome:
    problem, n_values = study.problem, study.account.n_target
    size = problem.target.effective_size
    if 0 < problem.target_df < FEW_CLUSTERS - 1:
        basis = f"its design has only {problem.target_df:g} degrees of freedom"
    elif (
        problem.same_units
        or problem.own
        or n_values is None
        or round(size) >= _FEW_VALUES
    ):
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
        "the target as Marginal.from_sample(values, groups=...). If you cannot, rely "
        "only on the other coefficients."
    )
    return Outcome(finding=Finding("target-clustering", message))
