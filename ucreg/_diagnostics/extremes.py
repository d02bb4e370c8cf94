"""Whether a few values hold most of the target's variance."""

import numpy as np

from .study import Finding, Outcome, Study

#: If this many people hold this part of the variance, the next sample's extremes would
#: be quite different, and no resampling of this one can show that.
_FEW, _MOST = 5, 0.5
#: In a smaller sample, so few people can hold that much of any distribution.
_LEAST_SIZE = 100


def check(study: Study) -> Outcome:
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
