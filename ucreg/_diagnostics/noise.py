"""The noise with which raters see, and whether the answers can show it."""

import numpy as np

from .._estimators.latent.answers.evidence import NOISE
from .._estimators.latent.linearised.influence import answer_slopes
from .._estimators.latent.solve import LatentFit
from .study import Finding, Outcome, Study

#: Noise shrinks a fit that ignores it by 1 / sqrt(1 + s^2). Less than this is no
#: matter.
_MATTERS = 0.02
#: If the noise's interval moves the slopes by more than this, it is not identified.
_UNSURE = 0.1
_LEVELS = np.array([0.005, 0.025, 0.975, 0.995])


def _kept(noise: float) -> float:
    return float(1 / np.sqrt(1 + noise**2))


def is_evident(fit: LatentFit) -> bool:
    """Tell whether a fit found noise, beyond doubt and enough to matter."""
    if not fit.search.free[NOISE]:
        return _kept(fit.noise) < 1 - _MATTERS
    return _kept(fit.noise_quantiles(_LEVELS)[0]) < 1 - _MATTERS / 2


def _slope_range(study: Study) -> float:
    """Return how far the noise's 95% interval would scale the slopes."""
    posterior, fit = study.with_free_noise, study.with_free_noise.fit
    coef = posterior.normal.solve(study.equation).coef
    slopes = answer_slopes(posterior, study.equation)
    to_slopes = fit.problem.basis.slopes()
    fitted, change = to_slopes @ coef, to_slopes @ slopes[NOISE]
    spread = np.ptp(fit.parameter_posterior.quantiles(NOISE, _LEVELS[1:3]))
    if np.linalg.norm(fitted) <= 1e-9 * fit.problem.target.sd:
        return 0.0
    return float(spread * abs(fitted @ change) / (fitted @ fitted))


def check(study: Study) -> Outcome:
    fit, models = study.with_free_noise.fit, study.method.has_posterior
    assumed = study.estimate.given.noise if models else 0.0
    least, low, high, most = fit.noise_quantiles(_LEVELS)
    low, high, reach = min(low, fit.noise), max(high, fit.noise), _slope_range(study)
    values = {
        "noise": assumed if models and assumed is not None else fit.noise,
        "given": models and assumed is not None,
        "interval": [float(low), float(high)],
        "identified": reach < _UNSURE,
    }
    found = (
        f"Raters seem to see with noise of {fit.noise:.2f} sd (95%: {low:.2f} to "
        f"{high:.2f}), so they confuse close values."
    )
    unsure = (
        "Too few rows are in several lists or pairs to tell raters' noise from weaker "
        f"slopes, which may be up to {reach:.0%} larger for it. The intervals are "
        "wider to match. Have rows compared more than once, or state noise=."
    )
    parts = []
    if assumed is None:
        if is_evident(fit):
            parts.append(f"{found} This fit allows for that.")
        if reach >= _UNSURE:
            parts.append(unsure)
    else:
        ratio = _kept(fit.noise) / _kept(assumed)
        if abs(1 - ratio) > _MATTERS and not least <= max(assumed, 0.1) <= most + 0.1:
            parts.append(
                f"{found} This fit assumes {f'{assumed:g}' if assumed else 'none'}, "
                f"which can make its slopes up to {abs(1 - ratio):.0%} too "
                f"{'small' if ratio < 1 else 'large'}. "
                'Use method="latent" with noise="auto".'
            )
    return Outcome(values, Finding("noisy-answers", " ".join(parts)) if parts else None)
