"""How many answers are inconsistent with the others, and how well they are fitted."""

import numpy as np

from .._checks.messages import counted
from .._equations.two_stage import TwoStage
from .._estimators.latent.cells import dot
from .._estimators.latent.factors.votes import either
from .._estimators.latent.solve import LatentFit
from .._numerics.chunks import stacked
from .._numerics.products import product
from .._typing import Array
from .noise import is_evident
from .study import Finding, Outcome, Study

#: A rate this far from the assumed one moves the slopes by about 6%.
_MATTERS = 0.03
#: A 95% interval wider than this says little.
_UNSURE = 0.1
#: If the rate is surely over this, the raters plainly disagree.
_PLAINLY = 0.075
#: Beyond this rate, answers are hardly better than coin flips.
_GUESSING = 0.35


def of_concordance(study: Study) -> Outcome:
    """Tell how well the fit predicts the answers."""
    problem, pairs = study.problem.at_random, study.problem.at_random.pairs
    linear = study.equation.linear(study.estimate.coef)
    regressed = problem.basis.regressed
    weights = problem.pair_weights * regressed[pairs.first] * regressed[pairs.second]
    # The fitted values may not order the rows, or there may be no answer among them.
    orders = study.account.increasing and not isinstance(study.equation, TwoStage)
    if not (orders and weights @ (pairs.wins + pairs.losses)):
        linear, weights = study.latent.state.prior.index, problem.pair_weights
    return Outcome({"concordance": pairs.concordance(linear, weights)})


def _calibration(study: Study) -> Array:
    """Bin the pairs by the favourite's chance: predicted, observed, and answers."""
    pairs, latent = study.problem.at_random.pairs, study.latent
    latent = study.with_free_rate.fit if study.problem.own else latent
    model, chances = latent.state.model, latent.state.prior.chances
    signs = np.sign(np.subtract.outer(*[model.cells.level] * 2))
    ahead = model.perception @ signs @ model.perception.T / 2

    def edges(part: slice) -> Array:
        first, second = (chances[ends[part]] for ends in (pairs.first, pairs.second))
        return dot(product(first, ahead), second).astype(float)

    edge = stacked(edges, len(pairs))
    edge *= 1 - 2 * latent.error_rate
    edge *= 1 - 2 * pairs.flips
    bins = np.minimum(np.abs(edge) * 20, 9).astype(int)
    count, predicted, observed = (
        np.bincount(bins, amount)
        for amount in (
            pairs.count,
            np.abs(edge) * pairs.count,
            np.sign(edge) * pairs.net / 2,
        )
    )
    used = count >= 10
    return np.array(
        [
            0.5 + predicted[used] / count[used],
            0.5 + observed[used] / count[used],
            count[used],
        ]
    )


def _by_noise(fit: LatentFit) -> Array:
    """Return the share of answers that evident noise reverses, and its 95% interval."""
    if not is_evident(fit):
        return np.zeros(3)
    noise = np.r_[fit.noise, fit.noise_interval(0.95)]
    pairs, (mean, variance) = fit.problem.at_random.pairs, fit.state.moments
    gaps = (mean[pairs.first] - mean[pairs.second]) ** 2
    gaps += variance[pairs.first] + variance[pairs.second]
    whole = mean.var() + variance.mean()
    gaps = gaps if len(pairs) else 2 * whole  # All answers are about anchors.
    # A normal gap and the same gap with noise differ in sign this often.
    return np.arctan(noise * np.sqrt(2 * whole / gaps.mean())) / np.pi


def _advice(study: Study, slips: float) -> str:
    """Say what a rate of slips that differs from the assumed one does to this fit."""
    assumed = study.estimate.given.error_rate
    if assumed or study.method.has_posterior:
        return (
            f"Slips reverse {slips:.0%}, but this fit assumes {assumed:.0%}. "
            f"{study.advice('error_rate')}"
        )
    return (
        f"A rate of {slips:.0%} of slips shrinks the slopes by about {2 * slips:.0%}. "
        f'Use method="latent", or RA with error_rate={slips:.2f}.'
    )


def check(study: Study) -> Outcome:
    problem, fit = study.problem, study.with_free_rate.fit
    stated = study.estimate.given.error_rate
    pairs, slips = problem.all_pairs, fit.error_rate
    (low, high), (least, most) = map(fit.error_rate_interval, (0.95, 0.99))
    by_noise = _by_noise(fit)
    rate, low, high = either(np.array([slips, low, high]), by_noise).tolist()
    # However the model explains them, a pair's minority cannot be right too.
    minorities = np.minimum(pairs.wins, pairs.losses) * (pairs.flips == 0)
    proved = float(minorities.sum() / pairs.count.sum())
    rate = max(rate, proved)
    low, high = max(min(low, rate), proved), max(high, rate)
    contradictions = int(np.count_nonzero(minorities))
    unrepeated = bool(fit.state.unidentified)
    given = study.method.has_posterior and stated is not None
    values = {
        "error_rate": stated if given else rate,
        "slip_rate": stated if given else float(slips),
        "given": given,
        "interval": [low, high],
        "identified": bool(high - low < _UNSURE and not unrepeated),
        "contradictions": contradictions,
        "calibration": _calibration(study),
    }
    assumed = stated or 0.0
    plausible = least - 0.01 <= assumed <= most + 0.01 or not fit.answers.can_slip
    slips_matter = abs(slips - assumed) >= _MATTERS and not plausible
    if not (slips_matter or by_noise[0] >= _MATTERS):
        return Outcome(values)
    message = (
        f"About {rate:.0%} of the answers are inconsistent with the others "
        f"(95% interval {low:.0%} to {high:.0%})"
    )
    if contradictions:
        message += f", and {counted(contradictions, 'pair')} got both orders"
    if rate > _GUESSING:
        message += (
            ". That is close to guessing, so no slope can be trusted: check the ids "
            "and the question."
        )
    elif slips_matter and stated is not None:
        message += f". {_advice(study, slips)}"
    elif low > _PLAINLY and problem.own is None:
        message += (
            ". This fit allows for their disagreement, but raters who differ so much "
            "usually share errors too, and nothing here checks them. So the estimates "
            "describe what raters perceive, which can be far from the target. Measure "
            "a random few rows (known=), or ask people for their own bracket (bounds=)."
        )
    else:  # The check of the noise says whether this fit allows for that.
        message += ". Errors that raters share are not counted: only known= shows them."
        return Outcome(values, Finding("wrong-answers", message, "note"))
    return Outcome(values, Finding("wrong-answers", message))
