"""Vector-valued functions of each row's cell.

In full they would be arrays by row, cell and column. Each is a sum of a few products,
so it is kept as those.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...._equations.base import Linearised
from ...._numerics.chunks import Lazy, Rows, Table, stacked, total
from ...._numerics.products import cross, cross_by_kind, product_by_kind, scaled
from ...._typing import Array
from ..cells import Integral, dot
from ..marginals import Transitions


class Product(NamedTuple):
    """``scale[row, cell] * vectors[row]``."""

    scale: Table
    vectors: Table


def weighted(table: Table, weights: Array) -> Lazy:
    return Lazy(lambda rows: table[rows] * weights[rows, None])


def linear_scores(linearised: Linearised, values: Table, near: Array) -> Lazy:
    """Tabulate a score that is linear in the target, about a value for each row."""
    start, gain = linearised.score(near)[:, None], linearised.gain[:, None]
    return Lazy(
        lambda rows: start[rows] + gain[rows] * (values[rows] - near[rows, None])
    )


def added(*integrals: Integral) -> Integral:
    def integral(rows: Rows, measures: list[Array]) -> list[Array]:
        parts = (own(rows, measures) for own in integrals)
        return [sum(own[1:], own[0]) for own in zip(*parts, strict=True)]

    return integral


def over(integral: Integral, measure: Table, n_rows: int) -> Array:
    """Sum over the cells of every row."""
    return stacked(lambda rows: integral(rows, [measure[rows]])[0], n_rows)


@dataclass(frozen=True)
class RowFunction:
    """Some products, plus each row's weight times the table of its kind of row."""

    kinds: Array
    weights: Array
    #: By kind, cell and column.
    tables: Array
    products: tuple[Product, ...] = ()

    @classmethod
    def of_table(cls, weights: Array, table: Array) -> "RowFunction":
        return cls(np.zeros(len(weights), np.int8), weights, table[None])

    def __add__(self, other: "RowFunction") -> "RowFunction":
        products = self.products + other.products
        return replace(self, tables=self.tables + other.tables, products=products)

    def __sub__(self, other: "RowFunction") -> "RowFunction":
        signs = np.broadcast_to(-1.0, len(self.weights))
        negated = tuple(Product(s, weighted(v, signs)) for s, v in other.products)
        return self + replace(other, tables=-other.tables, products=negated)

    def _products_at(self, rows: Rows) -> list[tuple[Array, Array]]:
        return [(scale[rows], vectors[rows]) for scale, vectors in self.products]

    def integral(self, rows: Rows, measures: list[Array]) -> list[Array]:
        products, totals = self._products_at(rows), []
        for measure in measures:
            totals.append(product_by_kind(measure, self.kinds[rows], self.tables))
            totals[-1] *= self.weights[rows, None]
            for scale, vectors in products:
                totals[-1] += dot(measure, scale)[:, None] * vectors
        return totals

    def over(self, measure: Table) -> Array:
        return over(self.integral, measure, len(self.weights))

    def against(self, rows: Rows, parts: list[tuple[Array, Array]]) -> Array:
        """Stack its sums over some measures, each crossed with some rows' columns."""
        products, kinds, totals = self._products_at(rows), self.kinds[rows], []
        for measure, columns in parts:
            own = scaled(columns, self.weights[rows])
            by_kind = cross_by_kind(own, measure, kinds, len(self.tables))
            totals.append(np.tensordot(by_kind, self.tables, ((0, 2), (0, 1))))
            for scale, vectors in products:  # These are in the target's units.
                own = scaled(columns.astype(float), dot(measure, scale))
                totals[-1] += cross(own, vectors)
        return np.vstack(totals)

    def totals(self, rows: Rows, measure: Array) -> Array:
        """Sum over some rows instead of their cells, by kind and cell."""
        kinds = self.kinds[rows], len(self.tables)
        totals = cross_by_kind(measure, self.weights[rows, None], *kinds) * self.tables
        for scale, vectors in self._products_at(rows):
            totals += cross_by_kind(measure * scale, vectors, *kinds)
        return totals

    def variance(self, chances: Table) -> Array:
        """Add up each row's own covariance matrix."""

        def of_chunk(rows: slice) -> Array:
            own, products = chances[rows], self._products_at(rows)
            means, *others = self.integral(rows, [own, *(own * s for s, _ in products)])
            totals = self.totals(rows, own * self.weights[rows, None])
            squares = np.tensordot(self.tables, totals, ((0, 1), (0, 1)))
            for (_, vectors), other in zip(products, others, strict=True):
                squares += cross(vectors, other)
            return squares - cross(means, means)

        return total(of_chunk, len(self.weights))

    def before(self, step: Transitions) -> "RowFunction":
        """Return its mean given the cell from which each row takes a transition."""
        if step.are_trivial:
            return self
        back = replace(step, matrices=step.matrices.swapaxes(1, 2))
        products = tuple(
            Product(back.carried(s), vectors) for s, vectors in self.products
        )
        kinds = step.kinds.astype(int) * len(self.tables) + self.kinds
        tables = np.concatenate(step.matrices[:, None] @ self.tables)
        return RowFunction(kinds, self.weights, tables, products)
