"""Vector-valued functions of each row's cell.

In full they would be arrays by row, cell and column. Each is a sum of a few products,
so it is kept as those. A *measure* has a weight for each row and cell: the row's
posterior, say, or its derivative.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...._typing import Array
from ..cells import dot
from ..marginals import Transition


class Product(NamedTuple):
    """``scale[row, cell] * vectors[row]``."""

    scale: Array
    vectors: Array


@dataclass(frozen=True)
class RowFunction:
    """Some products, plus each row's weight times the table of its block of rows."""

    blocks: list[Array]
    weights: Array
    #: By block, cell and column.
    tables: Array
    products: tuple[Product, ...] = ()

    def __add__(self, other: "RowFunction") -> "RowFunction":
        products = self.products + other.products
        return replace(self, tables=self.tables + other.tables, products=products)

    def __sub__(self, other: "RowFunction") -> "RowFunction":
        negated = tuple(Product(scale, -vectors) for scale, vectors in other.products)
        return self + replace(other, tables=-other.tables, products=negated)

    def integral(self, measure: Array) -> Array:
        """Sum over each row's cells."""
        total = np.zeros((len(measure), self.tables.shape[2]))
        for rows, table in zip(self.blocks, self.tables, strict=True):
            total[rows] = self.weights[rows, None] * (measure[rows] @ table)
        for scale, vectors in self.products:
            total += dot(measure, scale)[:, None] * vectors
        return total

    def totals(self, measure: Array) -> Array:
        """Sum over each block's rows instead, by block and cell."""
        totals = np.zeros(self.tables.shape)
        for total, rows, table in zip(totals, self.blocks, self.tables, strict=True):
            own = measure[rows]
            total += (self.weights[rows] @ own)[:, None] * table
            for scale, vectors in self.products:
                total += (own * scale[rows]).T @ vectors[rows]
        return totals

    def variance(self, chances: Array) -> Array:
        """Add up each row's own covariance matrix."""
        means, weighted = self.integral(chances), chances * self.weights[:, None]
        squares = np.vstack(list(self.tables)).T @ np.vstack(
            list(self.totals(weighted))
        )
        for scale, vectors in self.products:
            squares += vectors.T @ self.integral(chances * scale)
        return squares - means.T @ means

    def before(self, steps: list[Transition]) -> "RowFunction":
        """Return its mean given the cell from which each row takes a transition."""
        blocks, tables, shape = [], [], (len(self.weights), len(steps[0].matrix))
        products = tuple(Product(np.empty(shape), own.vectors) for own in self.products)
        for rows, matrix in steps:
            taken = np.zeros(len(self.weights), dtype=bool)
            taken[rows] = True
            blocks += [block[taken[block]] for block in self.blocks]
            tables += list(matrix @ self.tables)
            for new, old in zip(products, self.products, strict=True):
                new.scale[rows] = old.scale[rows] @ matrix.T
        return RowFunction(blocks, self.weights, np.array(tables), products)
