"""Roots of covariances, whitening, cross-products, and sums by group."""

from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array
from .blocks import blocks, stacked

#: In whitened units, a direction with less variance than this has none.
NO_VARIANCE = 1e-10


def root(covariance: Array) -> Array:
    """Return the symmetric square root, with any negative eigenvalue taken as zero.

    Unlike other roots, it does not depend on the signs of the eigenvectors.
    """
    sizes, axes = np.linalg.eigh(covariance)
    return (axes * np.sqrt(np.maximum(sizes, 0))) @ axes.T


def null_space(covariance: Array, least: float = NO_VARIANCE) -> Array:
    """Return the directions that have no variance, in columns, the flattest first."""
    sizes, axes = np.linalg.eigh(covariance)
    return np.asarray(axes[:, sizes <= least])


def _relative(matrix: Array, reference: Array) -> tuple[Array, Array, Array]:
    """Return r, A and its inverse, with reference = A A' and matrix = A diag(r) A'."""
    sizes, axes = np.linalg.eigh(reference)
    scale = np.sqrt(np.maximum(sizes, 1e-14 * sizes.max(initial=0) + 1e-200))
    back = axes.T / scale[:, None]
    ratios, inner = np.linalg.eigh(back @ matrix @ back.T)
    return ratios, (axes * scale) @ inner, inner.T @ back


def clipped(matrix: Array, reference: Array, least: float, most: float) -> Array:
    """Keep a symmetric matrix within multiples of a `reference`, in every direction."""
    ratios, forward, _ = _relative(matrix, reference)
    return matrix + (forward * (np.clip(ratios, least, most) - ratios)) @ forward.T


def shrinkage(have: Array, want: Array, least: float) -> Array:
    """Return the map that turns draws of covariance `have` into ones of `want`.

    No direction's variance grows, or falls below `least` times what it was.
    """
    ratios, forward, back = _relative(want, have)
    return (forward * np.sqrt(np.clip(ratios, least, 1))) @ back


def whiten(columns: Array, dtype: type = float) -> tuple[Array, Array, Array]:
    """Centre and whiten by Gram-Schmidt, dropping each column that adds nothing.

    Returns ``white``, ``mean`` and ``rotation``, with
    ``white = (columns - mean) @ rotation``. The columns must be on comparable scales.
    Eigenvectors would not do: where eigenvalues are equal, rounding chooses them.
    """
    mean = np.ones(len(columns)) @ columns / len(columns)
    covariance = columns.T @ columns / len(columns) - np.outer(mean, mean)
    rotation = np.zeros((len(mean), 0))
    for new in np.eye(len(mean)):
        for _ in range(2):  # The second pass removes the rounding error of the first.
            new = new - rotation @ (new @ covariance @ rotation)
        if (variance := new @ covariance @ new) > NO_VARIANCE * (new @ new):
            rotation = np.column_stack([rotation, new / np.sqrt(variance)])

    def white(rows: slice) -> Array:
        return np.asarray((rotation.T @ columns[rows].T).T - mean @ rotation, dtype)

    # By column, for faster vector products.
    return stacked(white, len(columns), "F"), mean, rotation


def summing_matrix(codes: Array, size: int) -> sparse.csr_matrix:
    """Return the matrix that adds values up by their codes, which are under `size`."""
    count = len(codes)
    return sparse.csr_matrix((np.ones(count), (codes, np.arange(count))), (size, count))


def centre(effects: Array, weights: Array) -> None:
    """Make some rows' weighted effects add up to zero, in place."""
    total = np.ones(len(effects)) @ effects
    for rows in blocks(len(effects)):
        effects[rows] -= weights[rows, None] * total


def gram(columns: Any, weights: Array | None = None) -> Array:
    """Return the columns' weighted cross-products, with no full-sized temporary.

    `columns` need only give its rows when it is sliced.
    """
    total = np.zeros((columns.shape[1],) * 2)
    for rows in blocks(columns.shape[0]):
        block = columns[rows]
        left = block.T if weights is None else block.T * weights[rows]
        total += left @ block
    return total
