"""The noise with which raters see, and whether the answers can show it."""

import numpy as np

from .._estimators.latent.linearised.fitted import answer_slopes
from .._estimators.latent.solve import LatentFit
from .study import Finding, Outcome, Study

#: Noise shrinks a fit that ignores it by 1 / sqrt(1 + s^2). Less than this is no
#: matter.
_MATTERS = 0.02
#: If the noise's interval moves the slopes by more than this, it is not identified.
_UNSURE = 0.1
#: With more noise than this, most of what raters see is error, and the slopes are
#: largely the model's own enlargement of theirs.
_MOSTLY_NOISE = 1.0


def _kept(noise: float) -> float:
    return float(1 / np.sqrt(1 + noise**2))


def is_evident(fit: LatentFit) -> bool:
    """Tell whether a fit found noise, beyond doubt and enough to matter."""
    if fit.given.noise is not None:
        return _kept(fit.noise) < 1 - _MATTERS
    return _kept(fit.noise_interval(0.99)[0]) < 1 - _MATTERS / 2


def _slope_range(study: Study) -> float:
    """Return how far the noise's 95% interval would scale the slopes."""
    posterior, fit = study.with_free_noise, study.with_free_noise.fit
    if "noise" not in fit.uncertain:
        return 0.0
    coef = posterior.solve(study.equation).coef
    slopes = answer_slopes(posterior, study.equation)
    to_slopes = study.equation.basis.slopes()
    fitted, change = to_slopes @ coef, to_slopes @ slopes["noise"]
    spread = np.ptp(fit.interval("noise", 0.95))
    if np.linalg.norm(fitted) <= 1e-9 * study.equation.target.sd:
        return 0.0
    return float(spread * abs(fitted @ change) / (fitted @ fitted))


def check(study: Study) -> Outcome:
    fit, models = study.with_free_noise.fit, study.method.has_posterior
    assumed = study.estimate.given.noise if models else 0.0
    (low, high), (least, most) = fit.noise_interval(0.95), fit.noise_interval(0.99)
    reach = _slope_range(study)
    values = {
        "noise": assumed if models and assumed is not None else fit.noise,
        "given": models and assumed is not None,
        "interval": [float(low), float(high)],
        "identified": reach < _UNSURE,
    }
    message = (
        f"Raters see with noise of {fit.noise:.2f} sd "
        f"(95% interval {low:.2f} to {high:.2f}). "
    )
    if assumed is not None:
        ratio = _kept(fit.noise) / _kept(assumed)
        if abs(1 - ratio) <= _MATTERS or least <= max(assumed, 0.1) <= most + 0.1:
            return Outcome(values)
        message += (
            f"This fit assumes {f'{assumed:g}' if assumed else 'none'}, which can make "
            f"its slopes up to {abs(1 - ratio):.0%} too "
            f"{'small' if ratio < 1 else 'large'}. {study.advice('noise')}"
        )
        return Outcome(values, Finding("noisy-answers", message))
    if low > _MOSTLY_NOISE:
        message += (
            "This fit enlarges the slopes by a factor of "
            f"{1 / _kept(fit.noise):.1f} for that. Pairs that were chosen for being "
            "close look just as noisy, and then the slopes are far too large. Check "
            "how the pairs were chosen, and that none were left out."
        )
        return Outcome(values, Finding("noisy-answers", message))
    if reach >= _UNSURE:
        message = (
            "Too few rows are compared more than once to tell raters' noise from "
            f"weaker slopes, which may be up to {reach:.0%} larger. The intervals "
            "allow for that."
        )
    elif is_evident(fit):
        message += "This fit allows for that."
    else:
        return Outcome(values)
    return Outcome(values, Finding("noisy-answers", message, "note"))
