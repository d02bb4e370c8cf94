"""Split a left side into a function of the target alone, and one of each row."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .._data.distribution import Distribution
from .._data.quantile_map import QuantileMap
from .._data.unordered import Unordered
from .._equations.row_wise import Affine, Pointwise, RowWise, of_some_rows
from .._numerics.normal import even_scores
from .._typing import Array
from .design.left_side import LeftSide
from .rows import Rows

#: Each row is tried at so many quantiles of the target.
_QUANTILES = 16
#: A left side is affine if it is so to this fraction of its standard deviation.
_ROUNDING = 1e-9


def _affine(each: LeftSide, typical: LeftSide, raw: Distribution) -> Affine | None:
    """Fit each row's line in a typical row's left side, and return it if it is exact.

    The values differ from row to row, so that between them they try the whole target.
    """
    if isinstance(typical.apply(raw), Unordered):
        return None
    ranks = special.ndtr(even_scores(_QUANTILES, np.arange(len(each.columns))))
    ranks[0], ranks[-1] = 0, 1
    values = QuantileMap(raw).values_at(ranks)
    f, g = each.evaluate(values), typical.evaluate(values)
    scale = (f[-1] - f[0]) / (g[-1] - g[0])
    affine = Affine(f[0] - scale * g[0], scale)
    return affine if np.abs(affine(g) - f).max() <= _ROUNDING * f.std() else None


@dataclass(frozen=True)
class Left:
    """The left side is ``by_row(of_target(y))``, where either may be absent."""

    of_target: LeftSide | None
    by_row: RowWise | None = None
    #: With `by_row`: what each row's columns do to its left side, on average over the
    #: target, and the left side's distribution if they were unrelated to the target.
    effect: Array | None = None
    rough: Distribution | None = None

    @classmethod
    def of(cls, left: LeftSide | None, rows: Rows, raw: Distribution) -> "Left":
        if left is None or not len(left.columns.columns):
            return cls(left)
        own = np.flatnonzero(rows.regressed)
        ranks = np.r_[0, (np.arange(_QUANTILES) + 0.5) / _QUANTILES, 1]
        values = QuantileMap(raw).values_at(ranks)[:, None] * np.ones(len(own))
        table = left.in_rows(own).at(values, "target values")
        effects = table[1:-1].mean(axis=0)
        distances = np.abs(effects - np.median(effects))
        middle = np.lexsort((effects, distances, np.ptp(table, axis=0) == 0))[0]
        # A row that is not regressed on takes a typical row's columns.
        source = np.full(len(rows.inside), middle)
        source[rows.inside] = np.arange(len(own))
        each, typical = left.in_rows(own[source]), left.in_rows(own[[middle]])
        rough = Distribution.of_table(table)
        if (affine := _affine(each, typical, raw)) is not None:
            return cls(typical, affine, effects[source], rough)
        return cls(None, Pointwise(each.evaluate), effects[source], rough)

    def apply(self, raw: Distribution) -> Distribution:
        return raw if self.of_target is None else self.of_target.apply(raw)

    def of_measured(self, raw: Array, rows: Array) -> Array:
        """Return the left side of some rows, from their own values."""
        if self.of_target is not None:
            raw = self.of_target.at(raw, "values of known")
        if self.by_row is None or self.effect is None:
            return raw
        return of_some_rows(self.by_row, raw, rows, len(self.effect))
