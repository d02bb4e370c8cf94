"""Impute when all raters share some noise about each row.

The engine then finds z + w, not z. With w's standard deviation c times that of z, and
the engine's residual e + w of variance one, the part of that residual which is e's is

    k = 1 - (1 + var x'g) c^2 / (1 + c^2),

and e given e + w is normal, with mean k (e + w) and variance k (1 - k).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._data.problem import Problem
from ..._numerics.normal import even_scores, scrambled
from ..._typing import Array
from ...exceptions import EstimationError
from .engines.base import Moments
from .imputation import Normals, OfEngine, Sampler
from .index import Index

#: Points for each row's z + w. Each is blurred by a normal, so few are needed.
_POINTS = 16
#: A replicate whose index leaves less than this to e is held there.
_LEAST_KEPT = 0.01
#: Any large odd number.
_SCRAMBLE = 101


@dataclass(frozen=True)
class WithSharedNoise:
    problem: Problem
    seen: OfEngine
    index: Index
    shared_noise: float

    def _kept(self, coef: Array) -> Array:
        share = self.shared_noise**2 / (1 + self.shared_noise**2)
        return np.asarray(1 - share * self.index.at_variance(coef))

    def require_room(self) -> None:
        if self._kept(self.index.coef) < _LEAST_KEPT:
            most = (self.index.latent_variance - 1) ** -0.5
            raise EstimationError(
                f"shared_noise={self.shared_noise:g} is more than the answers allow: "
                "the features already explain so much of what raters ranked that it "
                f"must be under about {most:.2f}."
            )

    def _given_seen(self, places: Array, shifts: Array) -> Moments:
        coef = self.index.coef + shifts
        kept = np.maximum(self._kept(coef), _LEAST_KEPT)[:, None]
        mean = (
            self.index.value
            + shifts @ self.index.x.T
            + kept * self.seen.residuals(places, shifts)
        )
        return Moments(mean, kept * (1 - kept))

    def _no_shifts(self, normal: Array) -> Array:
        return np.zeros((len(normal), len(self.index.coef)))

    def moments(self) -> Moments:
        (mean, variance), kept = self.seen.moments(), self._kept(self.index.coef)
        shrunk = self.index.value + kept * (mean - self.index.value)
        return Moments(shrunk, kept**2 * variance + kept * (1 - kept))

    def beliefs(self) -> Normals:
        normal = even_scores(_POINTS, self.seen.moments().mean)
        mean, variance = self._given_seen(
            self.seen.places(normal), self._no_shifts(normal)
        )
        return Normals(mean, np.broadcast_to(np.sqrt(variance), mean.shape))

    def expected(self) -> Array:
        return self.beliefs().through(self.problem.margins, self.problem.weights)

    def _blurred(self, places: Array, shifts: Array, normal: Array) -> Array:
        mean, variance = self._given_seen(places, shifts)
        return mean + np.sqrt(variance) * scrambled(normal, _SCRAMBLE)

    def places(self, normal: Array) -> Array:
        return self._blurred(self.seen.places(normal), self._no_shifts(normal), normal)

    def _draw(self, sampler: Sampler, shifts: Array, normal: Array) -> Array:
        return self._blurred(sampler(shifts, normal), shifts, normal)

    def sampler(self, covariance: Array) -> Sampler:
        return partial(self._draw, self.seen.sampler(covariance))
