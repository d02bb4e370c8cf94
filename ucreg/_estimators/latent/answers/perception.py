"""What a rater sees of a target with many ties: the answer model's part for levels.

Each level is cut into cells of z. In standard deviations of z, a rater sees

    p = (1 - d) * (the level's mean z) + d * (the cell's mean z) + s u.

With the *detail* d at 0 she judges the target's own value, and at 1 the latent value
behind it. The scale of p is cut at the same quantiles as that of z. If raters report
ties, they report p's level, and otherwise a thin slice, so that they order everyone.
With a margin, two different levels also look alike if they are within it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ...._numerics.normal import density
from ...._typing import Array
from ..prior.levels import LEAST_TIED, Levels
from .model import AnswerModel

#: Far less than a cell's width, and enough that equals are ordered at random.
LEAST_SD = 0.03
#: The quantiles of p are interpolated between these normal scores about each cell.
_GRID = np.linspace(-8, 8, 65)
#: In sd. Chances further out are nil, and would be subnormal numbers, which are slow.
_FAR = 15
#: Raters who order everyone see this many slices of each cell, so that few neighbours
#: in a list share one.
_SLICES = 3
#: A level with more ties than this is one value; a sample only understates them.
_ONE_VALUE = 0.9
#: The margin's coefficient of variation. With none, its likelihood would be a step
#: function on a target such as a rating.
_MARGIN_VARIES = 0.3
#: A relative change in the margin that is small, and far above rounding.
_STEP = 1e-4


class Order(NamedTuple):
    """The chance that the row in a column's state is under, or equal to, a row's."""

    under: Array
    equal: Array

    @classmethod
    def of(cls, tied: Array) -> "Order":
        """Order states as they are numbered. Unequals within one go either way."""
        return cls(np.tri(len(tied)) - np.diag(1 + tied) / 2, np.diag(tied))

    @classmethod
    def near(cls, share: Array, tied: Array, margin: float) -> "Order":
        """Order levels on the scale of z, with a margin that varies a little."""
        edges = np.r_[0, np.cumsum(share)]
        low, mean, high = special.ndtri(edges[:-1] + np.c_[[0.16, 0.5, 0.84]] * share)
        variance = (1 - tied) * (high - low) ** 2 / 4
        sd = np.sqrt(variance + variance[:, None] + (_MARGIN_VARIES * margin) ** 2)
        under = special.ndtr((mean[:, None] - mean - margin) / sd)
        under *= 1 - np.diag(tied)
        return cls(under, 1 - under - under.T)

    def between(self, left: Array, right: Array) -> "Order":
        return Order(left @ self.under @ right.T, left @ self.equal @ right.T)


@dataclass(frozen=True)
class Perception:
    #: The chance of each seen state, in columns, for each cell of z.
    chances: Array
    #: Their derivatives in the noise and in the detail; none if there is no noise.
    slopes: list[Array]
    #: The order of two seen states.
    of_looks: Order
    #: Its derivative in the margin, if there is one.
    of_margin: Order | None = None

    @classmethod
    def _of_levels(
        cls, chances: Array, slopes: list[Array], share: Array, tied: Array, t: float
    ) -> "Perception":
        if not t:
            return cls(chances, slopes, Order.of(tied))
        now, wider = (Order.near(share, tied, t * k) for k in (1, 1 + _STEP))
        return cls(chances, slopes, now, Order(*np.subtract(wider, now) / (t * _STEP)))

    @classmethod
    def of(cls, levels: Levels, answers: AnswerModel) -> "Perception":
        share, margin = levels.share, answers.parameters.margin
        if not answers.noisy:
            return cls._of_levels(np.eye(len(share)), [], share, levels.tied, margin)
        noise, detail = answers.parameters.noise, answers.parameters.detail
        offsets = levels.cell_means - levels.level_means
        centres = levels.level_means + detail * offsets
        sd = np.sqrt(answers.noise_variance + LEAST_SD**2)
        tops = np.cumsum(np.repeat(levels.share / _SLICES, _SLICES))[:-1]
        tied = np.full(len(tops) + 1, LEAST_TIED)
        if levels.ties_reported:
            last = np.diff(levels.level) > 0
            tops, tied = (
                np.cumsum(levels.share)[:-1][last],
                levels.tied[np.r_[last, True]],
            )
            tied = np.where(tied > _ONE_VALUE, 1, tied)

        grid = np.sort((centres[:, None] + sd * _GRID).ravel())
        cdf = special.ndtr((grid[:, None] - centres) / sd) @ levels.share
        t = np.clip((np.interp(tops, cdf, grid) - centres[:, None]) / sd, -_FAR, _FAR)
        heights = density(t)
        weights = levels.share[:, None] * heights

        def slope(moves: Array) -> Array:
            """Differentiate, given how p moves at each cut. The cuts move with it."""
            cuts = (weights * moves).sum(axis=0) / weights.sum(axis=0)
            return np.diff(heights * (cuts - moves) / sd, prepend=0, append=0)

        slopes = [slope(t / (2 * sd * (1 - noise) ** 2)), slope(offsets[:, None])]
        chances = np.diff(special.ndtr(t), prepend=0, append=1)
        seen = np.diff(tops, prepend=0, append=1)
        return cls._of_levels(chances, slopes, seen, tied, margin)

    @cached_property
    def of_rows(self) -> Order:
        """The order of two cells of z, each seen once."""
        return self.of_looks.between(self.chances, self.chances)

    @cached_property
    def of_rows_slopes(self) -> list[Order]:
        """The derivatives of `of_rows` through the look at the row's state alone."""
        return [self.of_looks.between(slope, self.chances) for slope in self.slopes]
