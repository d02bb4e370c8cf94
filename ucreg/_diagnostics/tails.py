"""Whether part of the marginal is a guess."""

import numpy as np

from .study import Finding, Outcome, Study

#: Fitted quantiles in a tail for fewer rows than this hardly move the line.
_FEW_ROWS = 0.02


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


def check(study: Study) -> Outcome:
    account, stretched, parts = study.account, study.problem.longer_tails, []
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
