"""The answers, tallied by pair of rows."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .._typing import Array

#: Values this close, as a part of the largest, are equal but for rounding.
_EQUAL = 1e-13


@dataclass(frozen=True)
class Pairs:
    """Each compared pair of rows once, with `first` < `second`, and its answers."""

    first: Array
    second: Array
    #: How often the first row was called higher, lower, and the same.
    wins: Array
    losses: Array
    ties: Array
    #: The known chance that each of its answers was flipped, for privacy.
    flips: Array

    @classmethod
    def tally(
        cls,
        higher: Array,
        lower: Array,
        tie: Array,
        count: Array,
        flips: Array,
        n_rows: int,
    ) -> "Pairs":
        first, second = np.minimum(higher, lower), np.maximum(higher, lower)
        # Sorting these keys also brings each pair's kind of answer along.
        kind = np.where(tie, 2, higher > lower)
        keys = (first.astype(np.int64) * n_rows + second) * 4 + kind
        if (count == 1).all() and not np.ptp(flips):
            keys.sort()
        else:
            order = np.argsort(keys)
            keys, count, flips = keys[order], count[order], flips[order]
        new = np.r_[True, np.diff(keys >> 2) > 0]
        cell = (keys & 3) * new.sum() + np.cumsum(new) - 1
        wins, losses, ties = np.bincount(cell, count, 3 * new.sum()).reshape(3, -1)
        first, second = np.divmod(keys[new] >> 2, n_rows)
        flips = np.add.reduceat(count * flips, np.flatnonzero(new))
        return cls(first, second, wins, losses, ties, flips / (wins + losses + ties))

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def count(self) -> Array:
        return self.wins + self.losses + self.ties

    @cached_property
    def net(self) -> Array:
        return self.wins - self.losses

    @cached_property
    def unflipped_net(self) -> Array:
        """An unbiased estimate of the net wins before the flips."""
        return self.net / (1 - 2 * self.flips)

    @cached_property
    def tie_shares(self) -> Array:
        return self.ties / self.count

    def concordance(self, values: Array, weights: Array | None = None) -> float:
        """Return the fraction of untied answers that the values order as reported."""
        gaps = values[self.first] - values[self.second]
        order = np.sign(gaps) * (np.abs(gaps) > _EQUAL * np.abs(values).max())
        weights = np.ones(len(self)) if weights is None else weights
        agreement = weights @ (order * self.net) / (weights @ (self.wins + self.losses))
        return float(1 + agreement) / 2

    def at(self, which: Array | slice) -> "Pairs":
        return Pairs(*(getattr(self, field.name)[which] for field in fields(self)))

    def components(self, n_rows: int) -> Array:
        """Number the sets of rows that pairs link together."""
        graph = sparse.csr_matrix(
            (self.count, (self.first, self.second)), (n_rows, n_rows)
        )
        return np.asarray(csgraph.connected_components(graph, directed=False)[1])

    def row_totals(self, values: Array, n_rows: int, sign: int = 1) -> Array:
        """Add each pair's value to its first row, and `sign` times it to its second."""
        second = np.bincount(self.second, values, n_rows)
        return np.bincount(self.first, values, n_rows) + sign * second
