"""The standard normal distribution, and ranks."""

import numpy as np
from scipy import special

from .._typing import Array

#: Its multiples fill the unit interval as evenly as any sequence does.
_GOLDEN_RATIO = (np.sqrt(5) - 1) / 2


def density(t: Array) -> Array:
    return np.exp(-0.5 * t * t) / np.sqrt(2 * np.pi)


def even_scores(count: int, order: Array) -> Array:
    """Return evenly spaced normal quantiles for each row, staggered along `order`."""
    stagger = np.empty(len(order))
    stagger[np.argsort(order)] = (np.arange(1, len(order) + 1) * _GOLDEN_RATIO) % 1
    return special.ndtri((np.arange(count)[:, None] + stagger) / count)


def mid_ranks(values: Array) -> Array:
    """Return each value's rank between zero and one, equals alike."""
    _, place, count = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(count) - count / 2)[place] / len(values)
