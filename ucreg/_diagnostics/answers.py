"""The rate of wrong answers, and how well the latent model predicts the answers."""

import numpy as np

from .._checks.messages import counted
from .._typing import Array
from .study import Finding, Outcome, Study

_MATTERS = 0.03


def _calibration(study: Study) -> Array:
    """Bin the pairs by the favourite's chance: predicted, observed, and answers."""
    pairs, latent = study.problem.pairs, study.latent
    chances = latent.engine.win_chances(pairs.first, pairs.second)
    edge = (1 - 2 * latent.answers.error_rate) * (chances - 0.5)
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


def check(study: Study) -> Outcome:
    problem, estimate, fit = study.problem, study.estimate, study.free_latent
    pairs, rate = problem.pairs, fit.answers.error_rate
    least, low, high, most = fit.error_rate_quantiles(
        np.array([0.005, 0.025, 0.975, 0.995])
    )
    low, high = min(low, rate), max(high, rate)
    contradictions = int(((pairs.wins > 0) & (pairs.losses > 0)).sum())
    partners = pairs.row_totals(np.ones(len(pairs)), problem.n_rows)
    unrepeated = partners.max() == 1
    values = {
        "error_rate": estimate.error_rate if study.method.models_answers else rate,
        "given": study.method.models_answers and not estimate.rate_estimated,
        "interval": [float(low), float(high)],
        "identified": bool(high - low < 0.1 and not unrepeated),
        "contradictions": contradictions,
        "calibration": _calibration(study),
    }
    assumed = 0.0 if estimate.rate_estimated else estimate.error_rate
    if abs(rate - assumed) < _MATTERS or least - 0.01 <= assumed <= most + 0.01:
        return Outcome(values)
    message = (
        f"About {rate:.0%} of the answers look wrong (95%: {low:.0%} to {high:.0%})"
    )
    if contradictions:
        message += f", and {counted(contradictions, 'pair')} got both orders"
    if rate > 0.35:
        message += (
            ". That is close to guessing, so no slope can be trusted: check the ids "
            "and the question."
        )
    elif estimate.rate_estimated:
        message += ". This fit allows for them as random slips."
    elif assumed or study.method.models_answers:
        message += (
            f', but this fit assumes {assumed:.0%}. Use method="latent" with '
            'error_rate="auto".'
        )
    else:
        message += (
            f". That rate shrinks the slopes by about {2 * rate:.0%}. Use "
            f'method="latent", or RA with error_rate={rate:.2f}.'
        )
    message += " Errors that raters share cannot be seen or corrected."
    return Outcome(values, Finding("wrong-answers", message))
