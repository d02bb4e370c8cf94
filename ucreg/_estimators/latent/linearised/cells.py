"""The posterior on cells of the target's ranks, over which influences are summed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ...._data.distribution import Distribution
from ...._data.quantile_map import QuantileMap
from ...._numerics.blocks import by_block, table_type, total
from ...._numerics.mixture import Mixture
from ...._numerics.normal import density
from ...._typing import Array
from ..imputation import shared_noise
from ..imputation.beliefs import Normals
from ..posterior import Posterior

#: Cells are then under a fifth of an sd wide, and lose 0.3% of the variance of z.
_CELLS = 48
#: The outer cells hold at least this fraction of the population.
_LEAST_RANK = 1e-6
#: A left side that is not increasing adds an edge at up to this many of its jumps.
_JUMPS = 24
#: Keeps the mean over a cell's rows defined where it has almost none.
_LEAST_CHANCE = 1e-14
#: Keeps a regression on z defined where a row's posterior has almost no variance.
_LEAST_VARIANCE = 1e-3
#: In units with a larger exponent than this, scores could leave single precision.
_SINGLE_DIGITS = 15
#: Beyond this many sd, a Hermite function is zero to rounding.
_FARTHEST = 10


def chances_between(cuts: Array, beliefs: Normals, dtype: type = float) -> Array:
    """Return each row's chance of each cell of z."""

    def of_block(rows: slice) -> Array:
        under = sum(special.ndtr(scores) for scores, _ in beliefs.of(rows).scores(cuts))
        chance = np.diff(under / len(beliefs.mean), axis=0, prepend=0, append=1)
        return np.maximum(chance, _LEAST_CHANCE)

    return by_block(of_block, beliefs.mean.shape[1], dtype)


class Block(NamedTuple):
    """Rows that are mapped onto one target, and the cells' shares under that map."""

    rows: Array
    target: Distribution
    shares: Array

    def cell_at(self, ranks: Array) -> Array:
        return np.searchsorted(np.cumsum(self.shares)[:-1], ranks)

    def values(self, raw: bool = False) -> tuple[Array, Array]:
        """Return the cells' means, and the values at the edges between them."""
        quantile_map = QuantileMap(self.target).raw if raw else QuantileMap(self.target)
        edges = quantile_map.values_at(np.cumsum(self.shares)[:-1])
        return quantile_map.means_of_levels(self.shares), edges


@dataclass(frozen=True)
class Cells:
    posterior: Posterior

    @property
    def dtype(self) -> type:
        """The type of arrays by cell and row."""
        problem = self.posterior.problem
        in_range = abs(np.log10(problem.target.sd)) < _SINGLE_DIGITS
        return table_type(problem.n_rows) if in_range else float

    def totals(self, measure: Array, rows: Array) -> Array:
        """Return a measure's weighted total in each cell, over some rows."""
        weights = self.posterior.problem.weights
        return total(lambda k: measure[:, rows[k]] @ weights[rows[k]], len(rows))

    def _quantiles(
        self, rows: Array | slice, ranks: Array, exact: bool = False
    ) -> Array:
        """Return quantiles of z, in the mixture of some rows' posteriors."""
        beliefs, weights = self.posterior.beliefs, self.posterior.problem.weights
        assert isinstance(beliefs, Normals)
        beliefs, weights = beliefs.of(rows), weights[rows]
        mean, sd, chance = beliefs.components()
        mixture = Mixture(mean.ravel(), sd.ravel(), (chance * weights).ravel())
        cuts = mixture.quantiles(ranks)
        if beliefs.warp is None or not exact:
            return cuts
        # A warp is only nearly that mixture, so aim off by the miss.
        under = special.ndtr(next(beliefs.scores(cuts))[0])
        return mixture.quantiles(2 * ranks - np.average(under, 1, weights))

    @cached_property
    def _even_cuts(self) -> Array:
        """Values of z at evenly spaced normal scores, out to the lightest row."""
        reach = -special.ndtri(
            max(self.posterior.problem.weights.min() / 2, _LEAST_RANK)
        )
        ranks = special.ndtr(np.linspace(-reach, reach, _CELLS - 1))
        return self._quantiles(slice(None), ranks)

    @cached_property
    def cuts(self) -> Array:
        """The edges of the cells. An indicator gets one at each of its jumps."""
        problem, groups = self.posterior.problem, self.posterior.problem.group_targets
        if problem.quantile_map.increasing:
            return self._even_cuts
        pooled = np.arange(problem.n_rows), problem.target
        parts = [pooled, *(groups.own_shapes() if groups else ())]
        sizes = [np.abs(np.diff(target.values)) * len(rows) for rows, target in parts]
        size = np.concatenate(sizes)
        largest = np.zeros(len(size), dtype=bool)
        largest[np.argsort(-size, kind="stable")[:_JUMPS]] = True
        chosen = np.split(largest & (size > 0), np.cumsum([len(s) for s in sizes])[:-1])
        jumps = [
            self._quantiles(rows, np.cumsum(target.mass)[:-1][at], exact=True)
            for (rows, target), at in zip(parts, chosen, strict=True)
        ]
        return np.sort(np.concatenate([self._even_cuts, *jumps]))

    @cached_property
    def chance(self) -> Array:
        beliefs = self.posterior.beliefs
        if isinstance(beliefs, Normals):
            return chances_between(self.cuts, beliefs, self.dtype)
        return np.maximum(beliefs.chance, _LEAST_CHANCE)

    @cached_property
    def _blurred(self) -> Normals:
        """Beliefs no narrower than half a cell, which do not see the cells' steps."""
        beliefs, least = self.posterior.beliefs, np.median(np.diff(self._even_cuts)) / 2
        assert isinstance(beliefs, Normals)
        return beliefs._replace(sd=np.maximum(beliefs.sd, least))

    @cached_property
    def near(self) -> Array:
        """The chances under which a mean over each cell's rows is taken."""
        beliefs = self.posterior.beliefs
        if isinstance(beliefs, Normals) and (self._blurred.sd > beliefs.sd).any():
            return chances_between(self.cuts, self._blurred, self.dtype)
        return self.chance

    def _normal_slope(self, rows: slice) -> Array:
        beliefs = self._blurred.of(rows)
        heights = sum(density(u) * rate for u, rate in beliefs.scores(self.cuts))
        return -np.diff(heights / len(beliefs.sd), axis=0, prepend=0, append=0)

    @cached_property
    def slope(self) -> Array:
        """The measure whose integral of a function is its posterior regression on z."""
        beliefs, engine = self.posterior.beliefs, self.posterior.fit.final
        if isinstance(beliefs, Normals):
            return by_block(self._normal_slope, beliefs.mean.shape[1], self.dtype)
        levels = engine.level_beliefs()
        assert levels is not None
        residuals = levels.prior.mean_residuals
        residuals = residuals - np.sum(self.chance * residuals, axis=0)
        return self.chance * residuals / (engine.moments().variance + _LEAST_VARIANCE)

    def hermite(self, most: int, rows: slice) -> Iterator[Array]:
        """Yield measures that give a function's Hermite coefficients, from the second.

        They are in the normal score of the engine's own belief, which is correlated
        with that of the target as far as shared noise and blurring allow.
        """
        assert isinstance(self.posterior.seen, Normals)
        beliefs, seen = self._blurred.of(rows), self.posterior.seen.of(rows)
        sd = np.sqrt(np.mean(beliefs.sd**2, axis=0) + beliefs.mean.var(axis=0))
        whole = Normals(beliefs.mean.mean(axis=0)[None], sd[None], beliefs.warp)
        u = np.clip(next(whole.scores(self.cuts))[0], -_FARTHEST, _FARTHEST)
        correlation = np.minimum(
            shared_noise.kept(self.posterior.fit) * seen.sd / sd, 1
        )
        before, heights = density(u), u * density(u)
        for order in range(2, most + 1):
            yield -np.diff(heights, axis=0, prepend=0, append=0) * correlation**order
            before, heights = heights, u * heights - (order - 1) * before

    @cached_property
    def blocks(self) -> list[Block]:
        """The pooled block, and then one for each large group."""
        problem, groups = self.posterior.problem, self.posterior.problem.group_targets
        rows = np.arange(problem.n_rows)

        def shares(rows: Array) -> Array:
            totals = self.totals(self.chance, rows)
            return totals / totals.sum()

        if groups is None:
            return [Block(rows, problem.target, shares(rows))]
        small = rows[groups.is_small[groups.factor.codes]]
        return [Block(small, problem.target, shares(rows))] + [
            Block(own, target, shares(own)) for own, target in groups.own_shapes()
        ]

    @property
    def pooled(self) -> Block:
        """The rows that take the pooled target's shape, which all rows' beliefs map."""
        return self.blocks[0]

    @cached_property
    def block_of(self) -> Array:
        codes = np.zeros(self.chance.shape[1], dtype=np.intp)
        for number, block in enumerate(self.blocks):
            codes[block.rows] = number
        return codes
