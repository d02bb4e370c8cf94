"""What the measured rows say of the raters, and what the pairs add to those rows."""

from typing import Any

import numpy as np

from .._checks.messages import counted, p_value
from .._equations.augmented import Augmented
from .._estimators.latent.linearised.influence import influence
from .._typing import Array
from .._variance.influence import Influence
from .._variance.sandwich import Sandwich
from .._variance.wald import hotelling
from .bias import sandwich_errors
from .pairing import stay_in_any_groups
from .study import Finding, Outcome, Study

#: Under one in 20, as the latent model's own small misfit adds to the false alarms.
_LEVEL = 0.02


def check(study: Study) -> Outcome:
    problem, estimate, basis = study.problem, study.estimate, study.problem.basis
    equation, sampling = study.equation, study.sampling
    if (uncorrected := estimate.uncorrected) is None:
        return Outcome()
    both, alone = (
        Augmented(problem, equation, uncorrected.stand_in(), use_stand_in)
        for use_stand_in in (True, False)
    )
    slopes, without_pairs = basis.slopes(), alone.influence(sampling)

    def of_slopes(influence: Influence) -> Array:
        return slopes @ Sandwich.of(influence, sampling).covariance @ slopes.T

    values: dict[str, Any] = {
        "uncorrected": basis.to_params(uncorrected.coef),
        "uncorrected_se": sandwich_errors(study, uncorrected.influence(sampling)),
        "alone": basis.to_params(alone.solution.coef),
        "alone_se": sandwich_errors(study, without_pairs),
        "pvalue": 1.0,
        "worth": 1.0,
    }
    if equation.tau:  # A fitted quantile could be one person's exact value.
        points = problem.quantile_map.averaged(study.posterior.values_for(equation))
        values["uncorrected"] = basis.to_params(equation.fit(points).coef)
    if estimate.trust is not None:
        values["trust"] = estimate.trust
    if not uncorrected.converged:
        values["uncorrected"] = values["uncorrected_se"] = np.nan * estimate.coef
    if not len(slopes):
        return Outcome(values)
    with_pairs = np.trace(of_slopes(both.influence(sampling))) + 1e-300
    values["worth"] = float(np.trace(of_slopes(without_pairs)) / with_pairs)

    # RA and TT have a bias of their own, so raters are always judged by the latent fit.
    # Both fits aim at these rows' linked fit. Their errors about it are uncorrelated.
    reference = study.posterior.solve(equation).coef
    errors = (
        both.influence(sampling, given_rows=True),
        influence(study.posterior, equation, reference, sampling, given_rows=True),
    )
    gap, covariance = reference - both.solution.coef, sum(map(of_slopes, errors))
    statistic = slopes @ gap @ np.linalg.pinv(covariance, hermitian=True) @ slopes @ gap
    values["pvalue"] = pvalue = hotelling(float(statistic), len(slopes), errors[0].df)
    if pvalue >= _LEVEL:
        return Outcome(values)
    varies = basis.varies
    se = np.hypot(*(sandwich_errors(study, part) for part in errors))
    worst = int(np.argmax(varies * np.abs(basis.to_params(gap)) / se))
    distance = np.linalg.norm(slopes @ gap) / np.linalg.norm(slopes @ (reference - gap))
    cause = "Raters may rank something other than the target"
    placed = bool(study.latent.state.effects)
    if stay_in_any_groups(study) and not placed:
        cause += ", but pairs that stay inside groups do this even if raters are right"
    message = (
        "The answers disagree with the "
        f"{counted(study.account.n_known, 'measured row')} ({p_value(pvalue)}). From "
        f"the answers alone, the slopes would be {distance:.0%} away, and "
        f"{study.names[worst]!r} would be {basis.to_params(reference)[worst]:.3g}. "
        f"{cause}. This fit is corrected for that"
    )
    message += (
        f', but keeps {estimate.trust:.0%} trust in them; correction="full" keeps none.'
        if estimate.trust
        else "."
    )
    return Outcome(values, Finding("rater-bias", message, "note"))
