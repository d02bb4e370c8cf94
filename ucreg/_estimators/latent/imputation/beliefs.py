"""Each row's marginal posterior on a scale that orders the rows as the target does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from ...._data.quantile_map import QuantileMap
from ...._numerics.blocks import by_block
from ...._numerics.normal import density
from ...._typing import Array
from ..engines.marginals import quantile_scores, standard_moments

#: A warp is linear between these normal scores, and beyond the outer ones.
_KNOTS = np.linspace(-3.6, 3.6, 13)
_STEP = _KNOTS[1] - _KNOTS[0]
#: Keeps it strictly increasing where the marginal's table has run out.
_LEAST_SLOPE = 0.01


def _pieces() -> tuple[Array, Array, Array]:
    """Return a standard normal's chance, mean and sd in each piece of a warp."""
    inner = _KNOTS[1:-1]
    chance = np.diff(special.ndtr(inner), prepend=0, append=1)
    mean = -np.diff(density(inner), prepend=0, append=0) / chance
    square = 1 - np.diff(inner * density(inner), prepend=0, append=0) / chance
    return chance[:, None], mean[:, None], np.sqrt(square - mean**2)[:, None]


_CHANCES, _MEANS, _SDS = _pieces()


class Warp(NamedTuple):
    """An increasing function of a standard normal, by its values at the `_KNOTS`."""

    values: Array

    def __call__(self, normal: Array) -> Array:
        place = np.atleast_2d((normal - _KNOTS[0]) / _STEP)
        piece = np.clip(place, 0, len(_KNOTS) - 2).astype(np.intp)
        low, high = (np.take_along_axis(self.values, k, 0) for k in (piece, piece + 1))
        return low + (place - piece) * (high - low)

    def inverse(self, values: Array) -> tuple[Array, Array]:
        """Return the normal scores of some values, and the derivatives of those."""
        piece = np.zeros(values.shape, dtype=np.int8)
        for knot in self.values[1:-1]:
            piece += values > knot
        low, high = (np.take_along_axis(self.values, k, 0) for k in (piece, piece + 1))
        slopes = _STEP / (high - low)
        return _KNOTS[piece] + (values - low) * slopes, slopes

    @property
    def pieces(self) -> tuple[Array, Array]:
        """The mean and the standard deviation in each piece."""
        return self(_MEANS), np.diff(self.values, axis=0) / _STEP * _SDS

    def standardised(self) -> "Warp":
        means, sds = self.pieces
        mean = np.sum(_CHANCES * means, axis=0)
        variance = np.sum(_CHANCES * ((means - mean) ** 2 + sds**2), axis=0)
        return Warp((self.values - mean) / np.sqrt(variance))


class Normals(NamedTuple):
    """A mixture of equally likely normals, by component and row.

    With a `warp`, there is one component, and it is mean + sd * warp(a normal).
    """

    mean: Array
    sd: Array
    warp: Warp | None = None

    def of(self, rows: Array | slice) -> "Normals":
        warp = self.warp and Warp(self.warp.values[:, rows])
        return Normals(self.mean[:, rows], self.sd[:, rows], warp)

    def warped(self, chances: Array) -> "Normals":
        """Give EP's normals the whole marginals that it has tabulated at its nodes."""
        shift, variance = standard_moments(chances)
        scores = by_block(lambda r: quantile_scores(chances[:, r], _KNOTS), len(shift))
        warp = Warp(scores + _LEAST_SLOPE * _KNOTS[:, None])
        sd = self.sd * np.sqrt(variance)
        return Normals(self.mean + self.sd * shift, sd, warp.standardised())

    def components(self) -> tuple[Array, Array, Array]:
        """Return the means, sds and chances of normals that make up each belief."""
        if self.warp is None:
            return self.mean, self.sd, np.full((len(self.sd), 1), 1 / len(self.sd))
        means, sds = self.warp.pieces
        return self.mean + self.sd * means, self.sd * sds, _CHANCES

    def through(self, quantile_map: QuantileMap, weights: Array) -> Array:
        """Return each row's expected target."""
        mean, sd, chance = self.components()
        return np.sum(
            chance * quantile_map.means_of_normals(mean, sd, chance * weights), 0
        )

    def places(self, normal: Array) -> Array:
        """Return the quantiles at some normal scores, taking each mixture as normal."""
        if self.warp is not None:
            warped = self.mean + self.sd * self.warp(normal)
            return warped if normal.ndim > 1 else warped[0]
        variance = np.mean(self.sd**2, axis=0) + self.mean.var(axis=0)
        return self.mean.mean(axis=0) + np.sqrt(variance) * normal

    def scores(self, cuts: Array) -> Iterator[tuple[Array, Array]]:
        """Yield each component's normal scores at some cuts, and their derivatives."""
        for mean, sd in zip(self.mean, self.sd + 1e-100, strict=True):
            standard = (cuts[:, None] - mean) / sd
            scores, slopes = self.warp.inverse(standard) if self.warp else (standard, 1)
            yield scores, slopes / sd


class Chances(NamedTuple):
    """A chance for each level of a tied target, and each row."""

    chance: Array

    def of(self, rows: Array) -> "Chances":
        return Chances(self.chance[:, rows])

    def through(self, quantile_map: QuantileMap, weights: Array) -> Array:
        shares = self.chance @ weights / weights.sum()
        return quantile_map.means_of_levels(shares) @ self.chance

    def places(self, normal: Array) -> Array:
        """Return each quantile as its level's number, plus how far through it it is."""
        left = special.ndtr(normal) * self.chance.sum(axis=0)
        places = np.zeros(normal.shape)
        for level in self.chance + 1e-300:
            places += np.clip(left, 0, level) / level
            left -= level
        return places


Beliefs = Normals | Chances
