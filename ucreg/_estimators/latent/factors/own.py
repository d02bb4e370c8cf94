"""Own answers. Each is a vector over the cells of its one row."""

import numpy as np

from ...._data.own import Bounds
from ...._numerics.chunks import stacked, table_type
from ...._typing import Array
from ..cells import Cells

#: No answer is certain, so that contradictory ones can be weighed. This is the least
#: chance of an answer in any cell, as a part of their total.
_LEAST_CHANCE = 1e-12


def log_likelihood(bounds: Bounds, ranks: Array, cells: Cells) -> Array:
    """`ranks` are those at which the bounds start, and at which they end."""

    def of_chunk(rows: slice) -> Array:
        (low, high), which = cells.shared_overlaps(*ranks[:, rows])
        own = bounds.at(rows)
        chances = own.likelihood(((high - low) / cells.mass)[which])
        chances[~own.answered] = 1
        chances += _LEAST_CHANCE * np.einsum("ik->i", chances)[:, None]
        return np.log(chances.astype(table_type(ranks.shape[1])))

    return stacked(of_chunk, ranks.shape[1])
