"""Roots of covariances, whitening, and sums by group."""

import numpy as np
from scipy import sparse

from .._typing import Array


def root(covariance: Array) -> Array:
    """Give a square L with ``L @ L.T`` equal to a covariance, which may be singular."""
    sizes, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(np.maximum(sizes, 0))


def shrinkage(have: Array, want: Array, least: float) -> Array:
    """Give the map that turns draws of covariance `have` into ones of `want`.

    No direction's variance grows, or falls below `least` times what it was.
    """
    sizes, axes = np.linalg.eigh(have)
    scale = np.sqrt(np.maximum(sizes, 1e-14 * sizes.max(initial=0) + 1e-300))
    forward, back = axes * scale, axes.T / scale[:, None]
    ratios, inner = np.linalg.eigh(back @ want @ back.T)
    return forward @ (inner * np.sqrt(np.clip(ratios, least, 1))) @ inner.T @ back


def whiten(columns: Array) -> tuple[Array, Array, Array]:
    """Centre and whiten, dropping redundant directions.

    Returns ``white``, ``mean`` and ``rotation``, with
    ``white = (columns - mean) @ rotation``. The columns must be on comparable scales.
    """
    mean = np.ones(len(columns)) @ columns / len(columns)
    covariance = columns.T @ columns / len(columns) - np.outer(mean, mean)
    variance, directions = np.linalg.eigh(covariance)
    real = variance > 1e-10
    rotation = directions[:, real] / np.sqrt(variance[real])
    white = (rotation.T @ columns.T).T  # By column, for faster vector products.
    white -= mean @ rotation
    return white, mean, rotation


def summing_matrix(codes: Array, size: int) -> sparse.csr_matrix:
    """Give the matrix that adds values up by their codes, which are under `size`."""
    count = len(codes)
    return sparse.csr_matrix((np.ones(count), (codes, np.arange(count))), (size, count))
