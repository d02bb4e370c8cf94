"""A mixture of many normal distributions of variance one, on a grid."""

import numpy as np
from scipy import fft, special

from .._typing import Array
from .smoothing import linear_bins

#: Points on the grid: about 300 to a standard deviation of the mixture.
_GRID = 4096
#: The grid reaches so many standard deviations beyond the means.
_REACH = 6


class Mixture:
    """The components are binned by their means, so that memory stays O(rows)."""

    def __init__(self, means: Array, weights: Array) -> None:
        self._means = means
        self.grid = np.linspace(means.min() - _REACH, means.max() + _REACH, _GRID)
        step = self.grid[1] - self.grid[0]
        # The kernel is even, so its transform is the cosine transform of one half.
        half = -np.diff(special.ndtr(step * (0.5 - np.arange(_GRID + 2))))
        self._kernel = fft.dct(half, type=1)
        left, up = linear_bins((means - self.grid[0]) / step, _GRID)
        parts = np.r_[weights * (1 - up), weights * up]
        mass = self._blur(np.bincount(np.r_[left, left + 1], parts, _GRID)).clip(0)
        #: The mixture's probability at each grid point.
        self.mass = mass / mass.sum()

    def _blur(self, values: Array) -> Array:
        return fft.irfft(fft.rfft(values, 2 * _GRID) * self._kernel)[:_GRID]

    def expect(self, values: Array) -> Array:
        """Return each component's mean of a function on the grid."""
        return np.interp(self._means, self.grid, self._blur(values))
