"""The answers, tallied by pair of rows."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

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
    #: The share of them in which the first row was shown first, less that in which it
    #: was shown second.
    lead: Array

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

    def joined(self, other: "Pairs") -> "Pairs":
        names = [field.name for field in fields(self)]
        return Pairs(*(np.r_[getattr(self, k), getattr(other, k)] for k in names))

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


class Answered(NamedTuple):
    """Answers about rows, before they are tallied."""

    higher: Array
    lower: Array
    tie: Array
    count: Array  # type: ignore[assignment]
    flips: Array
    #: 1 if the higher was shown first, -1 if the lower was, and 0 if that is unknown.
    lead: Array

    @classmethod
    def plain(cls, higher: Array, lower: Array) -> "Answered":
        none = np.zeros(len(higher))
        return cls(higher, lower, none > 0, none + 1, none, none)

    def at(self, which: Array) -> "Answered":
        return Answered(*(part[which] for part in self))

    def renumbered(self, ends: Array) -> "Answered":
        """Replace the higher rows, and then the lower ones."""
        higher, lower = ends.reshape(2, -1)
        return self._replace(higher=higher, lower=lower)

    def tally(self, n_rows: int) -> Pairs:
        higher, lower, tie, count, flips, lead = self
        first, second = np.minimum(higher, lower), np.maximum(higher, lower)
        # Sorting these keys also brings each pair's kind of answer along.
        kind = np.where(tie, 2, higher > lower)
        keys = (first.astype(np.int64) * n_rows + second) * 4 + kind
        if (count == 1).all() and not (flips.any() or lead.any()):
            keys.sort()
        else:
            order, lead = np.argsort(keys), np.where(higher < lower, lead, -lead)
            keys, count, flips, lead = (a[order] for a in (keys, count, flips, lead))
        new = np.diff(keys >> 2, prepend=-1) > 0
        pair, size = np.cumsum(new) - 1, new.sum()
        counts = np.bincount((keys & 3) * size + pair, count, 3 * size).reshape(3, size)
        means = (
            np.bincount(pair, count * a) / counts.sum(axis=0) for a in (flips, lead)
        )
        return Pairs(*np.divmod(keys[new] >> 2, n_rows), *counts, *means)
