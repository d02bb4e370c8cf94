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
        """Join each anchor's rows in a ring, in the order of their `keys`."""
        order = np.lexsort((keys[self.pairs.first], self.pairs.second))
        rows, anchor = self.pairs.first[order], self.pairs.second[order]
        following = np.arange(1, len(rows) + 1)
        last = np.diff(anchor, append=-1) != 0
        following[last] = np.searchsorted(anchor, anchor[last])
        return Answered.plain(rows, rows[following]).tally(len(keys))
