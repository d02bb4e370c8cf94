"""What the measured rows say of the raters, and what the pairs add to those rows."""

from dataclasses import replace

import numpy as np

from .._checks.messages import counted
from .._estimators.base import Draws, Estimate
from .._estimators.corrected import correction_of
from .._estimators.latent import estimate_of
from .._inference.contrasts import hotelling
from .._inference.measure import whitened_covariance
from .._inference.settings import InferenceSettings
from .._typing import Array
from .pairing import stay_in_any_groups
from .study import Finding, Outcome, Study

#: Under one in 20, as the latent model's own small misfit adds to the false alarms.
_LEVEL = 0.02
#: Enough replicates for a covariance that is the smaller part of the test's.
_REPLICATES = 199


def _covariance(study: Study, estimate: Estimate) -> Array:
    """Measure an uncorrected fit's covariance, the same way on every run."""
    cov_type = "sandwich" if estimate.influence else "bootstrap"
    size = max(_REPLICATES, 3 * len(estimate.coef))
    settings = InferenceSettings(cov_type, size, np.random.default_rng(0), False, 1)
    return whitened_covariance(study.problem, estimate, settings)


def _given_rows(estimate: Estimate) -> Estimate:
    """Stop replicates from reweighting the rows, whose sampling cancels in the test."""
    replicator = estimate.replicator()

    def fixed(draws: Draws) -> Array:
        return replicator(replace(draws, nodes=np.ones_like(draws.nodes)))

    return replace(estimate, replicator=lambda: fixed)


def _pvalue(gap: Array, covariance: Array, df: int) -> float:
    """Refer a Wald statistic to Hotelling's T^2, as its covariance is estimated."""
    statistic = gap @ np.linalg.pinv(covariance, hermitian=True) @ gap
    return hotelling(float(statistic), len(gap), df)


def check(study: Study) -> Outcome:
    problem, estimate, basis = study.problem, study.estimate, study.problem.basis
    uncorrected = estimate.uncorrected
    if uncorrected is None:
        return Outcome()
    # RA and TT have a bias of their own, so raters are always judged by the latent fit.
    reference = estimate_of(study.latent)
    own = _covariance(study, uncorrected)
    if problem.groups is None:
        reference = _given_rows(reference)
    same = uncorrected.latent and problem.groups is not None
    of_reference = own if same else _covariance(study, reference)
    both, alone = (
        correction_of(problem, uncorrected, with_pairs) for with_pairs in (True, False)
    )

    def errors(covariance: Array) -> Array:
        to_params = basis.to_params(np.eye(len(covariance)))
        return np.sqrt(np.einsum("kj,kl,lj->j", to_params, covariance, to_params))

    slopes = basis.slopes()
    with_pairs, without = both.influence().covariance, alone.influence().covariance
    values = {
        "uncorrected": basis.to_params(uncorrected.coef),
        "uncorrected_se": errors(own),
        "alone": basis.to_params(alone.solution[0]),
        "alone_se": errors(without),
        "pvalue": 1.0,
        "worth": 1.0,
    }
    if not uncorrected.converged:
        values["uncorrected"] = values["uncorrected_se"] = np.nan * estimate.coef
    if not len(slopes):
        return Outcome(values)
    values["worth"] = float(
        np.trace(slopes @ without @ slopes.T)
        / (np.trace(slopes @ with_pairs @ slopes.T) + 1e-300)
    )
    # Both fits aim at these rows' linked fit. Their errors about it are uncorrelated.
    choice = both.influence(given_rows=True)
    covariance, gap = choice.covariance + of_reference, reference.coef - estimate.coef
    pvalue = _pvalue(slopes @ gap, slopes @ covariance @ slopes.T, choice.df)
    values["pvalue"] = pvalue
    if pvalue >= _LEVEL:
        return Outcome(values)
    varies = np.array([basis.column(j).any() for j in range(len(gap))])
    worst = int(np.argmax(varies * np.abs(basis.to_params(gap)) / errors(covariance)))
    distance = np.linalg.norm(slopes @ gap) / np.linalg.norm(slopes @ estimate.coef)
    cause = "Raters may rank something other than the target"
    if (
        stay_in_any_groups(problem)
        and problem.strata is None
        and reference.latent
        and reference.latent.engine.index.effects is None
    ):
        cause += ", but pairs that stay inside groups do this even if raters are right"
    message = (
        "The answers disagree with the "
        f"{counted(study.account.n_known, 'measured row')} (p = "
        f"{max(pvalue, 1e-99):.1g}). By themselves they put the slopes {distance:.0%} "
        f"away, and {study.names[worst]} at "
        f"{basis.to_params(reference.coef)[worst]:.3g}. {cause}. The coefficients "
        "above are corrected for that; do not report the uncorrected ones."
    )
    return Outcome(values, Finding("rater-bias", message))
