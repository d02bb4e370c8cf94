"""Send normal beliefs through the marginal, quantile to quantile."""

import numpy as np

from ..._data.distribution import Distribution
from ..._numerics.mixture import Mixture
from ..._typing import Array

_GRID = 4096
#: Neighbouring standard deviations on the grid differ by at most this factor.
_SD_RATIO = 1.2


def expected_target(
    mean: Array, sd: Array, weights: Array, target: Distribution
) -> Array:
    """Give E h(z) for each normal z, where h sends their mixture onto the target."""
    mixture = Mixture(mean, sd, weights)
    expected = target.mean + mixture.expect(
        target.cell_means(mixture.mass) - target.mean
    )
    return np.clip(expected, target.values[0], target.values[-1])
