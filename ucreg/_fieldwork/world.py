"""A population in which to try a survey out."""

from dataclasses import dataclass

import numpy as np

from .._data.basis import Basis
from .._data.distribution import Distribution
from .._data.quantile_map import QuantileMap
from .._numerics.mixture import Mixture
from .._typing import Array
from ..exceptions import InputError


@dataclass(frozen=True)
class World:
    """A latent model that has the given marginal, and the guesses as its linked fit."""

    index: Array
    mixture: Mixture

    @classmethod
    def of(cls, basis: Basis, target: Distribution, guesses: Array) -> "World":
        q, ones = basis.q, np.ones(len(basis.q))
        wanted = q @ (basis.r @ guesses)
        wanted -= wanted.mean()
        index = np.zeros(len(q))
        # A left side such as I(y < line) falls as the index rises.
        direction = np.sign(target.rank_slope)
        for _ in range(300):
            mean = QuantileMap(target).means_of_normals(index, ones) - target.mean
            gap = wanted - q @ (mean @ q) / len(q)
            if gap.std() < 1e-3 * wanted.std() + 1e-9 * target.sd:
                return cls(index, Mixture(index, ones))
            index = index + direction * gap / target.sd * np.sqrt(
                1 + min(index.var(), 400)
            )
        raise InputError(
            f"These effects would explain {wanted.var() / target.sd**2:.0%} of the "
            "target's variance, more than its distribution allows. Check that they "
            "are in the units of the formula's left side, or guess smaller ones."
            + " A left side that both rises and falls may not be plannable."
            * (not QuantileMap(target).increasing)
        )

    def draw(self, groups: Array | None, icc: float, rng: np.random.Generator) -> Array:
        """Return each row's z, where e has the intraclass correlation `icc`."""
        residual = rng.standard_normal(len(self.index))
        if groups is not None and icc:
            shared = rng.standard_normal(groups.max() + 1)[groups]
            residual = np.sqrt(1 - icc) * residual + np.sqrt(icc) * shared
        return self.index + residual

    def ranks(self, latent: Array) -> Array:
        mass = self.mixture.mass
        return np.interp(latent, self.mixture.grid, np.cumsum(mass) - mass / 2)
