"""Comparisons with vignettes or amounts, whose values are known."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array
from .lists import Lists
from .pairs import Answered, Pairs


@dataclass(frozen=True)
class Anchors:
    """Anchors are numbered as further rows, after the last real one."""

    #: The shares of the target that lie under each anchor, and up to it.
    ranks: Array
    #: The answers between a row, as the first, and an anchor.
    pairs: Pairs
    #: All of the study's answers, with the anchors in their places.
    lists: Lists

    def contrasts(self, keys: Array) -> Pairs:
        """Join the rows in a ring, by their anchors' ranks and then by their `keys`."""
        rows, anchor = self.pairs.first, self.pairs.second - len(keys)
        rows = rows[np.lexsort((keys[rows], self.ranks[0, anchor]))]
        return Answered.plain(rows, np.roll(rows, 1)).tally(len(keys))
