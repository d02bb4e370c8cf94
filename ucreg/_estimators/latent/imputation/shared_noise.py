"""Remove noise that all raters share about each row.

The engine then finds z + w, not z. With w's standard deviation c times that of z, and
the engine's residual e + w of variance one, the fraction of it that is e's is

    k = 1 - (1 + var x'g) c^2 / (1 + c^2),

and e given e + w is normal, with mean k (e + w) and variance k (1 - k).
"""

import numpy as np
from scipy import special

from ...._numerics.normal import even_scores
from ...._typing import Array
from ....exceptions import EstimationError
from ..engines.base import Moments
from ..solve import LatentFit
from .beliefs import Beliefs, Normals

#: Points for each row's z + w. Each is blurred by a normal, so few are needed.
_POINTS = 16
#: With a smaller k, the answers would say nothing of e.
_LEAST_KEPT = 0.01
#: Keeps a probability off the ends of the unit interval.
_EDGE = 1e-12


def _shared_fraction(fit: LatentFit) -> float:
    return fit.given.shared_noise**2 / (1 + fit.given.shared_noise**2)


def kept(fit: LatentFit) -> float:
    """Return k, which is 1 with no shared noise."""
    return max(
        1 - _shared_fraction(fit) * fit.engine.index.latent_variance, _LEAST_KEPT
    )


def kept_slopes(fit: LatentFit) -> Array:
    """Differentiate k in the index's coefficients."""
    return -2 * _shared_fraction(fit) * fit.engine.index.coef


def require_room(fit: LatentFit) -> None:
    if kept(fit) == _LEAST_KEPT:
        most = (fit.engine.index.latent_variance - 1) ** -0.5
        raise EstimationError(
            f"shared_noise={fit.given.shared_noise:g} is more than the answers allow: "
            "the features already explain so much of what raters ranked that it "
            f"must be under about {most:.2f}."
        )


def moments(fit: LatentFit) -> Moments:
    (mean, variance), k, index = fit.final.moments(), kept(fit), fit.final.index.mean
    return Moments(index + k * (mean - index), k**2 * variance + k * (1 - k))


def _residuals(fit: LatentFit, places: Array) -> Array:
    """Turn places in the engine's beliefs into values of e + w."""
    index, levels = fit.final.index.mean, fit.final.level_beliefs()
    if levels is None:
        return places - index
    cuts = np.r_[-np.inf, levels.prior.thresholds, np.inf]
    level = np.minimum(places.astype(np.intp), len(cuts) - 2)
    low, high = cuts[level] - index, cuts[level + 1] - index
    under = special.ndtr(low)
    under = under + (places - level) * (special.ndtr(high) - under)
    return np.clip(special.ndtri(np.clip(under, _EDGE, 1 - _EDGE)), low, high)


def without_shared_noise(fit: LatentFit, seen: Beliefs) -> Normals:
    places, k = seen.places(even_scores(_POINTS, fit.final.moments().mean)), kept(fit)
    mean = fit.final.index.mean + k * _residuals(fit, places)
    return Normals(mean, np.full(mean.shape, np.sqrt(k * (1 - k))))
