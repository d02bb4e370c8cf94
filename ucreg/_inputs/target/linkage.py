"""Find the rows that a weight beside a target value links back to that value."""

import numpy as np

from ..._checks.messages import counted
from ..._checks.notes import caution
from ..._typing import Array

#: Weights that agree to so many decimals of their logarithm are the same one.
_DECIMALS = 9


def _single(weights: Array) -> tuple[Array, Array]:
    """Give the weights' rounded logarithms, and mark those that occur once."""
    keys = np.log(weights).round(_DECIMALS)
    _, level, count = np.unique(keys, return_inverse=True, return_counts=True)
    return keys, count[level] == 1


def linked_by_weights(of_rows: Array, of_target: Array | None) -> Array:
    """Mark the rows whose weight no other row has, and just one target value does."""
    linked, weighted = np.zeros(len(of_rows), dtype=bool), of_rows > 0
    if of_target is None:
        return linked
    (keys, single), of_target = _single(of_rows[weighted]), of_target[of_target > 0]
    for scale in (1, of_rows[weighted].sum() / of_target.sum()):
        others, alone = _single(of_target * scale)
        linked[weighted] |= single & np.isin(keys, others[alone])
    if linked.any():
        caution(
            f"The target is not anonymous: for {counted(linked.sum(), 'row')}, a "
            "survey weight that no other row has stands beside one target value, and "
            "so links it to the row. The fit is valid, but guard the target as you "
            "would linked data; or round its weights coarsely, or use a table of it."
        )
    return linked
