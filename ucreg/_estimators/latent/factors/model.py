"""The chance of an answer, given the cells of its rows.

A rater sees p = z + s u, for a row's normal score z and a standard normal u that is
drawn anew for each *look*: each row of each pair or list. In a heap she sees the heap's
mean z, and only the fraction `detail` of the row's distance from it. The scale of p is
cut at the same quantiles as that of z, and she reports the order of the cells she saw.

Equals are called tied, unless they are `unmarked`. With a `margin` t, an order needs a
gap in p of over t, as in TrueSkill (Herbrich, Minka and Graepel, 2007). The row that is
shown first may gain a constant in p, the effect of the `order`. An answer about a pair
may also be reversed, at the `rate`, or be a `stray` tie that says nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from ...._typing import Array
from ..cells import Cells
from ..parameters import Values, odds, order_effect
from .votes import either

#: No answer about a pair is certain, so that contradictory ones can be weighed.
LEAST_RATE = 1e-4
#: In cell widths. A look always has this much noise, as a row may be at a cell's edge.
_LEAST_NOISE = 0.25
#: Even a cell of distinct values allows a tie, so that rounding is no contradiction.
_LEAST_TIED = 0.02
#: The margin's coefficient of variation between values such as ratings. With none, its
#: likelihood would be a step function there.
_MARGIN_VARIES = 0.3
#: A change in a parameter that is small, and far above rounding.
_STEP = 1e-5
#: A mixture's quantiles are interpolated between these normal scores about each cell.
_NODES = np.linspace(-4.5, 4.5, 13)


@lru_cache(maxsize=16)
def blur(cells: Cells, variance: float, detail: float = 1.0) -> Array:
    """Return, for each cell in rows, the chance of seeming to be in each cell."""
    unseen = cells.tied * (1 - detail) * (cells.scores - cells.level_scores)
    centres, sd = cells.scores - unseen, np.sqrt(variance) + 1e-4
    grid = np.sort(np.r_[cells.edges, (centres[:, None] + sd * _NODES).ravel()])
    under = special.ndtr((grid[:, None] - centres) / sd) @ cells.mass
    # A trace of the normal distribution puts a cut in an empty gap at the cell's edge.
    under += 1e-3 * (special.ndtr(grid) - under)
    cuts = np.interp(special.ndtr(cells.edges), under, grid)
    under = special.ndtr((cuts - centres[:, None]) / sd)
    return np.diff(under, prepend=0, append=1).round(12)


@dataclass(frozen=True)
class AnswerModel:
    cells: Cells
    values: Values
    #: The parameters for which scores are wanted.
    free: tuple[str, ...]
    #: With that of the residual e as the unit, the variances of: the scale that the
    #: cells cut, the true z, and what is unknown of a group's effect.
    scale_variance: float
    total_variance: float
    effect_variance: float

    def widened(self, variance: float) -> "AnswerModel":
        """Return the model for a scale to which this much variance has been added."""
        return replace(self, scale_variance=self.scale_variance + variance)

    @cached_property
    def _moved(self) -> list["AnswerModel"]:
        return [
            replace(self, values=self.values | {name: self.values[name] + _STEP})
            for name in self.free
        ]

    @cached_property
    def _kernels(self) -> dict[tuple, tuple[Array, dict[int, Array]]]:
        return {}

    def shared(
        self, key: tuple, matrix: Callable[["AnswerModel"], Array]
    ) -> tuple[Array, dict[int, Array]]:
        """Return a matrix, and its slope in each free parameter that it depends on.

        That is done once for all factors with one key.
        """
        if key not in self._kernels:
            now = matrix(self)
            changes = enumerate(matrix(moved) - now for moved in self._moved)
            self._kernels[key] = now, {k: c / _STEP for k, c in changes if c.any()}
        return self._kernels[key]

    @property
    def _noise_variance(self) -> float:
        return odds(self.values["noise"]) * self.total_variance / self.scale_variance

    @property
    def perception(self) -> Array:
        """The chance that a look at each cell, in rows, sees each cell."""
        variance = self._noise_variance + (_LEAST_NOISE * self.cells.width) ** 2
        return blur(self.cells, variance, self.values["detail"])

    @cached_property
    def _order(self) -> Array:
        """The chance that a look in a row's cell is over one in a column's."""
        return np.tri(len(self.cells)) - np.eye(len(self.cells)) / 2

    def _called_higher(self, lead: int, strict: bool) -> Array:
        """Do so beyond any margin, if it was shown first (`lead` 1) or second (-1)."""
        cells, margin = self.cells, 0 if strict else odds(self.values["margin"])
        if not (margin or lead):
            return self._order
        unit = self.total_variance / self.scale_variance / (1 + self._noise_variance)
        margin *= np.sqrt(unit)
        shift = lead and lead * order_effect(self.values["order"]) * np.sqrt(unit)
        scores, tied = (cells.level_scores, cells.tied) if margin else (cells.scores, 0)
        variance = np.full(len(cells), cells.inner_variance) * (1 - tied)
        variance = variance[:, None] + variance
        variance += (_MARGIN_VARIES * margin) ** 2 * np.outer(tied, tied)
        return special.ndtr(
            (scores[:, None] - scores + shift - margin) / np.sqrt(variance)
        )

    @cached_property
    def _equal(self) -> Array:
        return np.maximum(self.cells.equal, _LEAST_TIED * np.eye(len(self.cells)))

    def pair_kernel(self, tie: bool, outvoted: float, strict: bool, lead: int) -> Array:
        """Return the chance of an answer about two looks, by the cells that they saw.

        The answer is a `tie`, or else that the first is higher. Its chance of having
        been `outvoted` is known from repeats. A `strict` question allows no tie.
        """
        untied: Array | float = 1.0
        if not strict:
            marked = (1 - self.values["unmarked"]) * self._equal
            untied = (1 - self.values["stray"]) * (1 - marked)
        higher = untied * self._called_higher(lead, strict)
        lower = untied * self._called_higher(-lead, strict).T
        if tie:
            return 1 - higher - lower + LEAST_RATE
        wrong = either(outvoted, self.values["rate"])
        return (1 - wrong) * higher + wrong * lower + LEAST_RATE

    def link_kernel(self, tie: bool, strict: bool) -> Array:
        """Do so for neighbours in a ranked list, which has no slips and no strays."""
        if strict:
            return self._order
        return self._equal if tie else self._order * (1 - self._equal)
