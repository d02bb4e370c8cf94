"""Roots of covariances, whitening, cross-products, and sums by group."""

import numpy as np
from scipy import sparse

from .._typing import Array
from .chunks import for_chunks, stacked, total
from .products import cross, product, scaled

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
    changes = np.clip(ratios, least, most) - ratios
    moved = forward[:, changes != 0]
    return matrix + (moved * changes[changes != 0]) @ moved.T


def shrinkage(have: Array, want: Array, least: float) -> Array:
    """Return the map that turns draws of covariance `have` into ones of `want`.

    No direction's variance grows, or falls below `least` times what it was.
    """
    ratios, forward, back = _relative(want, have)
    return (forward * np.sqrt(np.clip(ratios, least, 1))) @ back


def whitening(columns: Array) -> tuple[Array, Array, Array]:
    """Return the columns' means, the rotation that whitens them, and their covariance.

    It is Gram-Schmidt's, and drops each column that adds nothing. They must be on
    comparable scales. Eigenvectors would not do: where eigenvalues are equal, rounding
    chooses them.
    """
    mean = np.ones(len(columns)) @ columns / len(columns)
    covariance = columns.T @ columns / len(columns) - np.outer(mean, mean)
    axes, count = np.empty(covariance.shape), 0
    for new in np.eye(len(mean)):
        for _ in range(2):  # The second pass removes the rounding error of the first.
            new = new - axes[:count] @ (covariance @ new) @ axes[:count]
        if (variance := new @ covariance @ new) > NO_VARIANCE * (new @ new):
            axes[count], count = new / np.sqrt(variance), count + 1
    return mean, axes[:count].T, covariance


def whiten(columns: Array, dtype: type = float) -> tuple[Array, Array, Array]:
    """Return ``(columns - mean) @ rotation``, with that mean and rotation."""
    mean, rotation, _ = whitening(columns)

    def white(rows: slice) -> Array:
        return np.asarray(product(columns[rows], rotation) - mean @ rotation, dtype)

    # By column, for faster vector products.
    return stacked(white, len(columns), "F"), mean, rotation


def summing_matrix(codes: Array, size: int) -> sparse.csr_matrix:
    """Return the matrix that adds values up by their codes, which are under `size`."""
    count = len(codes)
    return sparse.csr_matrix((np.ones(count), (codes, np.arange(count))), (size, count))


def centre(effects: Array, weights: Array) -> None:
    """Make some rows' weighted effects add up to zero, in place."""
    sums = np.ones(len(effects)) @ effects

    def move(rows: slice) -> None:
        effects[rows] -= weights[rows, None] * sums

    for_chunks(move, len(effects))


def gram(columns: Array, weights: Array | None = None) -> Array:
    """Return the columns' weighted cross-products, with no full-sized temporary."""

    def of_chunk(rows: slice) -> Array:
        own = columns[rows]
        return cross(own if weights is None else scaled(own, weights[rows]), own)

    return total(of_chunk, len(columns))


def as_few(errors: Array) -> Array:
    """Return no more independent errors than columns, with the same covariance."""
    return root(gram(errors))
