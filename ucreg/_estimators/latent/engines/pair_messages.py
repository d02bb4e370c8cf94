"""Belief propagation's messages for answers about single pairs.

With b the other row's cavity, the message to a row's state k is

    above * P_b(under k) + below * P_b(over k) + equal * P_b(equal to k),

where the three factors are the answer's likelihoods, and the chances are of how the two
rows *look*.
"""

import copy
from collections.abc import Iterator

import numpy as np

from ...._numerics.matrices import summing_matrix
from ...._typing import Array
from ..answers.evidence import N_SCORES, NOISE, RATE, Sums, margin_sums, tie_counts
from ..answers.model import Tally
from .messages import Cavity, Context, Standing, dot, normalised

#: Pairs updated together: few enough that their arrays stay in the processor's cache.
_BLOCK = 1024


class PairMessages:
    """Inside lists that form no order, the "rows" are looks, in the seen states."""

    def __init__(self, tally: Tally, n_states: int, n_rows: int) -> None:
        self._tally, pairs = tally, tally.pairs
        self._sides = pairs.first, pairs.second
        self._to_rows = [summing_matrix(rows, n_rows) for rows in self._sides]
        self._blocks = [slice(k, k + _BLOCK) for k in range(0, len(pairs), _BLOCK)]
        #: Log messages, by side of the pair, state and pair.
        self._logs = np.zeros((2, n_states, len(pairs)))

    def copy(self) -> "PairMessages":
        other = copy.copy(self)
        other._logs = self._logs.copy()
        return other

    def _cavity(self, belief: Array, side: int, block: slice) -> Cavity:
        rows = self._sides[side][block]
        chance = belief.take(rows, axis=1) * np.exp(-self._logs[side, :, block])
        return Cavity(rows, normalised(chance))

    def cavities(self, belief: Array) -> Iterator[tuple[Cavity, Array]]:
        for block in self._blocks:
            ends = (self._cavity(belief, side, block) for side in (0, 1))
            both = Cavity(*map(np.hstack, zip(*ends, strict=True)))
            yield both, np.tile(np.arange(len(both.rows) // 2), 2)

    def update(
        self, context: Context, belief: Array, index: Array
    ) -> tuple[Sums, Array]:
        scores, sums = np.zeros((2, N_SCORES, self._logs.shape[2])), Sums()
        for block in self._blocks:
            sums += self._update(context, belief, index, block, scores[:, :, block])
        return sums, self._by_row(scores)

    def _update(
        self, context: Context, belief: Array, index: Array, block: slice, scores: Array
    ) -> Sums:
        """Update a block in place, and fill in its `scores`, by side and parameter."""
        (answers, perception, step_size), tally = context, self._tally
        on_looks = tally.looks is not None
        order = perception.of_looks if on_looks else perception.of_rows
        first, second = (self._cavity(belief, side, block) for side in (0, 1))
        of_first, of_second = (Standing.of(c.chance, order) for c in (first, second))
        likelihood = answers.likelihood(tally, block)
        to_first = of_second.message(likelihood)
        to_second = of_first.message(likelihood.reversed())
        total = dot(first.chance, to_first)
        for logs, message in zip(self._logs, (to_first, to_second), strict=True):
            logs[:, block] += step_size * (np.log(message / total) - logs[:, block])

        # The chances that the first row looks above or below: before the answer, and
        # after it.
        was_above = dot(first.chance, of_second.under)
        was_below = dot(second.chance, of_first.under)
        is_above = likelihood.above * was_above / total
        is_below = likelihood.below * was_below / total
        # A logistic approximation to the score for stretching the index.
        stretch = (is_above - is_below) - (was_above - was_below)
        stretch *= index[first.rows] - index[second.rows]
        tied, forward = tally.pairs.tie_shares[block], tally.pairs.net[block] >= 0
        rate, sums = answers.rate_scores(
            tally.outvoted[block],
            (1 - tied) * np.where(forward, is_below, is_above),
            (1 - tied) * np.where(forward, is_above, is_below),
            stretch,
        )
        scores[:, RATE] = rate / 2
        ends = (first, second, likelihood), (second, first, likelihood.reversed())
        for side, (own, other, (above, below, equal)) in enumerate(ends):
            slopes = [] if on_looks else perception.of_rows_slopes
            for k, slope in enumerate(slopes, NOISE):
                change = Standing.of(other.chance, slope)
                scores[side, k] = (above - below) * dot(own.chance, change.under)
                scores[side, k] += (equal - below) * dot(own.chance, change.equal)
                scores[side, k] /= total
        if (wider := perception.of_margin) is not None:
            if not on_looks:
                wider = wider.between(perception.chances, perception.chances)
            rise = Standing.of(second.chance, wider).message(likelihood)
            sums += margin_sums(dot(first.chance, rise - likelihood.below) / total)
        return sums + tie_counts(is_above + is_below, tied)

    def _by_row(self, values: Array) -> Array:
        first, second = self._to_rows
        return np.ascontiguousarray((first @ values[0].T + second @ values[1].T).T)

    def row_totals(self) -> Array:
        return self._by_row(self._logs)
