"""Wald tests of linear constraints."""

import numpy as np
from scipy import special

from .._typing import Array
from ..exceptions import InputError
from .uncertainty import Uncertainty


def wald(
    params: Array, uncertainty: Uncertainty, matrix: Array, values: Array
) -> tuple[float, float, int]:
    """Give the chi-squared statistic, its p-value and its degrees of freedom."""
    se = uncertainty.standard_errors()
    unit = np.where(se > 0, se, 1)
    size = np.linalg.norm(matrix * unit, axis=1)
    matrix, values = matrix / size[:, None], values / size
    rank = int(np.linalg.matrix_rank(matrix * unit))
    solution = np.linalg.lstsq(matrix * unit, values, rcond=None)[0]
    if not np.allclose((matrix * unit) @ solution, values):
        raise InputError("The constraints contradict each other; leave one out.")
    axes, spreads, _ = np.linalg.svd(matrix @ uncertainty.factor(), full_matrices=False)
    too_few = uncertainty.draws is not None and len(uncertainty.draws) <= rank
    if too_few or spreads[rank - 1] <= 1e-13:
        raise InputError(
            f"The covariance cannot support a joint test of {rank} constraints. Use "
            "more replicates or clusters, or test fewer."
        )
    scores = (matrix @ params - values) @ axes[:, :rank] / spreads[:rank]
    statistic = float(scores @ scores)
    return statistic, float(special.chdtrc(rank, statistic)), rank
