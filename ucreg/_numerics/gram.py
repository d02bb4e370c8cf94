"""Weighted cross-products."""

import numpy as np

from .._typing import Array

#: The most memory that products of columns may take, to speed up repeated use.
_PRODUCT_BYTES = 2**28


class Gram:
    """Weighted cross-products of a matrix, for many sets of weights."""

    def __init__(self, q: Array, *, reused: bool = False) -> None:
        self.q = q
        self._upper = np.triu_indices(q.shape[1])
        self._products = None
        if reused and 8 * len(q) * len(self._upper[0]) <= _PRODUCT_BYTES:
            # With every product of two columns at hand, a batch is one matrix product.
            self._products = np.empty((len(self._upper[0]), len(q)))
            columns = np.ascontiguousarray(q.T)
            for row, j, k in zip(self._products, *self._upper, strict=True):
                np.multiply(columns[j], columns[k], out=row)

    def __call__(self, weights: Array) -> Array:
        q, (j, k) = self.q, self._upper
        gram = np.zeros((len(weights), q.shape[1], q.shape[1]))
        if self._products is not None:
            gram[:, j, k] = gram[:, k, j] = weights @ self._products.T
            return gram
        for start in range(0, len(q), 1024):
            block = q[start : start + 1024]
            for total, row in zip(gram, weights[:, start : start + 1024], strict=True):
                total += (block.T * row) @ block
        return gram

    def least_squares(self, shares: Array, totals: Array) -> Array:
        return np.linalg.solve(self(shares), (totals @ self.q)[..., None])[..., 0]
