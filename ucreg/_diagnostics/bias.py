"""The approximation bias of RA and TT: its cause, a bound on it, and its estimate."""

from dataclasses import replace

import numpy as np

from .._data.distribution import Distribution
from .._data.quantile_map import QuantileMap
from .._estimators import pseudo
from .._numerics.matrices import gram, root
from .._typing import Array
from .._variance.influence import Influence
from .._variance.sandwich import Sandwich
from .pairing import stay_in_grouping
from .study import Finding, Outcome, Study

_SKEWED = 0.9


def rank_linearity(target: Distribution) -> float:
    slope = target.rank_slope
    return min(
        float(slope**2 * (target.mass @ (target.ranks - 0.5) ** 2)) / target.sd**2, 1.0
    )


def of_line(study: Study) -> Outcome:
    """Tell how well a straight line in the rank describes the target."""
    target = study.problem.target
    mean, slope = target.mean, target.rank_slope
    w1, w2 = study.estimate.w or (mean + slope / 2, mean - slope / 2)
    residual = target.values - w2 - (w1 - w2) * target.ranks
    return Outcome(
        {
            "w1": w1,
            "w2": w2,
            "err": float(target.mass @ np.abs(residual)),
            "rank_linearity": rank_linearity(target),
            "curve": target.coarse(50).values,
        }
    )


def of_bound(study: Study) -> Outcome:
    """Bound RA's bias by Cauchy-Schwarz, and add this fit's distance from RA."""
    problem, estimate, target = study.problem, study.estimate, study.problem.target
    equation = study.equation
    if equation.family != "gaussian" or equation.n_points or estimate.scale is not None:
        return Outcome({"bound": None})
    if problem.known is not None:
        return Outcome({"bound": np.zeros(len(study.names))})
    # The bound is that of random pairs.
    if problem.own or problem.anchors or stay_in_grouping(problem):
        return Outcome({"bound": None})
    weights, net, _ = pseudo.tallies(problem.at_random)
    level = np.full(problem.n_rows, target.mean)
    loadings, score, gain = equation.linearise_in_target(estimate.coef, level)
    # A row's target moves the coefficients by its loadings times its gain, times this.
    to_params = problem.basis.to_params(np.eye(len(estimate.coef)))
    totals = np.array([net * gain, weights * score(level), weights * gain])
    of_wins, to_level, centre = totals @ loadings @ to_params
    # No row is paired with itself, which a sample's own covariance would count.
    with_rank = of_wins * (1 - weights @ weights) / (4 - 8 * estimate.error_rate)
    to_ra = to_level + target.rank_slope * with_rank
    squares = gram(loadings, weights * gain**2)
    spread = np.einsum("kj,kl,lj->j", to_params, squares, to_params) - centre**2
    spread -= with_rank**2 / (target.mass @ (target.ranks - 0.5) ** 2)
    unexplained = target.sd * np.sqrt(1 - rank_linearity(target))
    bound = unexplained * np.sqrt(np.maximum(spread, 0)) + np.abs(to_ra)
    return Outcome({"bound": bound})


def sandwich_errors(study: Study, influence: Influence) -> Array:
    """Return the coefficients' standard errors, whatever the fit's own `cov_type`."""
    covariance = Sandwich.of(influence, study.sampling).covariance
    return np.linalg.norm(study.problem.basis.to_params(root(covariance)), axis=0)


def _standard_errors(study: Study) -> Array:
    if study.uncertainty.root is not None:
        return study.uncertainty.standard_errors()
    study = study.whole or study
    return sandwich_errors(study, study.estimate.influence(study.sampling))


def _limit_of_ra(study: Study) -> Array:
    """Return RA's coefficients without the noise of its pairs, by the latent model.

    On a part of a study that noise would be several of the whole's standard errors.
    """
    target, fit = study.problem.target, study.latent
    w1, w2 = (of_line(study).values[end] for end in ("w1", "w2"))
    mean, slope = (w1 + w2) / 2, w1 - w2
    slope *= (1 - 2 * fit.error_rate) / (1 - 2 * study.estimate.error_rate)
    line = mean + slope / np.sqrt(1 + fit.noise**2) * (target.ranks - 0.5)
    onto = QuantileMap(replace(target, values=line))
    return study.equation.fit(study.posterior.marginals.means(onto)).coef


def of_skewness(study: Study) -> Finding | None:
    """Give what can be said of the bias of RA or TT without the latent fit."""
    problem, linearity = study.problem, rank_linearity(study.problem.target)
    if linearity >= _SKEWED or problem.known or not problem.basis.varies.any():
        return None
    message = (
        f"The target is skewed or long-tailed (rank linearity {linearity:.2f}), so "
        f"method={study.method.name!r} is biased. The summary estimates by how much. "
        'Use method="latent".'
    )
    return Finding("approximation-bias", message)


def of_latent(study: Study) -> Outcome:
    """Measure the distance to the latent fit, which aims at the linked one."""
    problem, estimate, basis = study.problem, study.estimate, study.problem.basis
    if study.method.has_posterior or problem.known is not None:
        none = np.zeros(len(study.names))
        return Outcome(
            {"bias": none, "in_se": none, "slope_gap": None, "settled": True}
        )
    reference, found = study.posterior.solve(study.equation)
    coef = estimate.coef if study.whole is None else _limit_of_ra(study)
    bias = np.full(len(reference), np.nan)
    if estimate.response is None:
        bias = basis.to_params(coef - reference)
    else:  # Compare the straight line through the predictions instead.
        predicted = estimate.response(basis.q @ coef)
        coef = study.equation.solve(predicted * problem.weights).coef
    se = _standard_errors(study)
    in_se = bias / np.where(se > 0, se, np.inf)
    # The target fixes the mean of all rows, but that of a subset is estimated.
    of_level, slopes = basis.n_rows < problem.n_rows, basis.slopes()
    slopes = np.eye(1) if of_level and not len(slopes) else slopes
    spread, gap = np.linalg.norm(slopes @ reference), None
    if spread > 1e-12 * np.linalg.norm(reference):
        gap = float(np.linalg.norm(slopes @ (coef - reference)) / spread)
    values = {
        "bias": bias,
        "in_se": in_se,
        "slope_gap": gap,
        "settled": study.latent.converged and found,
    }
    if study.whole is not None:
        values["part"] = len(problem.pairs)
    if gap is None:
        return Outcome(values)

    linearity = rank_linearity(problem.target)
    sizes = np.nan_to_num(np.abs(in_se))
    largest = sizes.max()
    varies = basis.varies
    worst = int(np.argmax(sizes * (varies | of_level)))
    far = sizes[worst]
    if not (linearity < _SKEWED or largest > 2.6 or (largest > 2.1 and gap > 0.15)):
        return Outcome(values)
    subject = "The slopes are" if varies.any() else "The mean is"
    message = f"{subject} {gap:.0%} from the latent estimate of the linked fit"
    if estimate.scale is None:
        message += f"; {study.names[worst]} by {bias[worst]:+.3g} ({far:.1f} s.e.). "
    else:
        message += ", judged by this fit's predictions. "
    if linearity < _SKEWED:
        message += (
            f"The target is skewed or long-tailed (rank linearity {linearity:.2f}). "
        )
    if study.latent.error_rate > estimate.error_rate + 0.05:
        message += "Wrong answers add to the gap. "
    message += (
        "Part of the gap may be noise, but more pairs will not remove the bias"
        if far < 2
        else "More pairs will not remove this bias"
    ) + ': use method="latent".'
    return Outcome(values, Finding("approximation-bias", message))
