"""The distance from a fit to the latent fit, which aims at the linked one."""

import numpy as np

from .._estimands import estimand_of
from .._inference.sandwich import sandwich
from .._typing import Array
from .line import rank_linearity
from .study import Finding, Outcome, Study

_SKEWED = 0.9


def _standard_errors(study: Study) -> Array:
    if study.uncertainty.root is not None or study.estimate.influence is None:
        return study.uncertainty.standard_errors()
    root = sandwich(study.problem, study.estimate.influence()).root()
    return np.linalg.norm(study.problem.basis.to_params(root.T), axis=0)


def check(study: Study) -> Outcome:
    problem, estimate, basis = study.problem, study.estimate, study.problem.basis
    if study.method.aims_at_linked or problem.known is not None:
        none = np.zeros(len(study.names))
        return Outcome(
            {"bias": none, "in_se": none, "slope_gap": None, "settled": True}
        )
    shares, regress = problem.shares, estimand_of(problem).fit
    reference, found = study.latent.solution
    coef, bias = estimate.coef, np.full(len(reference), np.nan)
    if estimate.scale is None:
        bias = basis.to_params(coef - reference)
    else:  # Compare the straight line through the predictions instead.
        coef = regress(estimate.response(basis.q @ coef) * shares)[0]
    se = _standard_errors(study)
    in_se = bias / np.where(se > 0, se, np.inf)
    spread = (basis.q @ reference).std()
    has_slopes = spread > 1e-12 * np.linalg.norm(reference)
    gap = float((basis.q @ (coef - reference)).std() / spread) if has_slopes else None
    values = {
        "bias": bias,
        "in_se": in_se,
        "slope_gap": gap,
        "settled": study.latent.converged and found,
    }
    if gap is None:
        return Outcome(values)

    linearity = rank_linearity(problem.target)
    sizes = np.nan_to_num(np.abs(in_se))
    largest = sizes.max()
    worst = int(np.argmax(sizes * [basis.column(j).any() for j in range(len(sizes))]))
    far = sizes[worst]
    if not (linearity < _SKEWED or largest > 2.6 or (largest > 2.1 and gap > 0.15)):
        return Outcome(values)
    message = f"The slopes are {gap:.0%} from the latent estimate of the linked fit"
    if estimate.scale is None:
        message += f"; {study.names[worst]} by {bias[worst]:+.3g} ({far:.1f} s.e.). "
    else:
        message += ", judged by this fit's predictions. "
    if linearity < _SKEWED:
        message += (
            f"The target is skewed or long-tailed (rank linearity {linearity:.2f}). "
        )
    if study.latent.answers.error_rate > estimate.error_rate + 0.05:
        message += "Wrong answers add to the gap. "
    message += (
        "Part of the gap may be noise, but more pairs will not remove the bias"
        if far < 2
        else "More pairs will not remove this bias"
    ) + ': use method="latent".'
    return Outcome(values, Finding("approximation-bias", message))
